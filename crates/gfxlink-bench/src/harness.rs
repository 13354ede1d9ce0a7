//! Times commands, and prints contenders side by side.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

#[derive(clap::Args)]
pub(crate) struct Harness {
    /// The folder with the gfxlink programs [default: this program's]
    #[arg(long, global = true, value_name = "DIR")]
    bin: Option<PathBuf>,
    /// How many times each contender is measured, after one run to warm the caches
    #[arg(long, global = true, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) runs: u32,
}

/// What one or more commands took.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    pub(crate) wall_seconds: f64,
    pub(crate) cpu_seconds: f64,
    pub(crate) peak_bytes: u64,
}

impl Cost {
    /// The cost of running another command afterwards.
    pub(crate) fn then(self, next: Self) -> Self {
        Self {
            wall_seconds: self.wall_seconds + next.wall_seconds,
            cpu_seconds: self.cpu_seconds + next.cpu_seconds,
            peak_bytes: self.peak_bytes.max(next.peak_bytes),
        }
    }
}

/// Runs a command to its end, which must be a success.
pub(crate) fn measure(command: &mut Command) -> Result<Cost> {
    let program = command.get_program().display().to_string();
    let start = Instant::now();
    let used = command.spawn().with_context(|| format!("cannot run {program}"))?.wait4()?;
    let wall_seconds = start.elapsed().as_secs_f64();
    ensure!(used.status.success(), "{program} failed: {}", used.status);
    let cpu_seconds = (used.rusage.utime + used.rusage.stime).as_secs_f64();
    Ok(Cost { wall_seconds, cpu_seconds, peak_bytes: used.rusage.maxrss })
}

/// A name, and a function that does the job once.
pub(crate) type Contender<'a> = (&'a str, &'a dyn Fn() -> Result<Cost>);

impl Harness {
    /// The path of `gfxlink` or `ld-gfxlink`.
    pub(crate) fn program(&self, name: &str) -> Result<PathBuf> {
        let path = match &self.bin {
            Some(folder) => folder.join(name),
            None => std::env::current_exe()?.with_file_name(name),
        };
        path.canonicalize().with_context(|| format!("{}: build it, or give --bin", path.display()))
    }

    /// Prints a Markdown table of each contender's median times and highest peak, with ratios to the
    /// first, and returns them. They take turns, so that other load on the machine hits all alike.
    pub(crate) fn compare(&self, contenders: &[Contender]) -> Result<Vec<Cost>> {
        let mut samples = vec![Vec::new(); contenders.len()];
        for _ in 0..=self.runs {
            for ((name, run), samples) in contenders.iter().zip(&mut samples) {
                samples.push(run().context(name.to_string())?);
            }
        }
        let costs: Vec<_> = samples.iter().map(|samples| summarise(&samples[1..])).collect();
        println!(
            "| | Wall | CPU | Peak memory | Wall ratio | CPU ratio |\n|---|--:|--:|--:|--:|--:|"
        );
        for ((name, _), cost) in contenders.iter().zip(&costs) {
            println!(
                "| {name} | {:.3} s | {:.3} s | {:.0} MB | {:.1} | {:.1} |",
                cost.wall_seconds,
                cost.cpu_seconds,
                cost.peak_bytes as f64 / 1e6,
                cost.wall_seconds / costs[0].wall_seconds,
                cost.cpu_seconds / costs[0].cpu_seconds,
            );
        }
        Ok(costs)
    }
}

pub(crate) fn summarise(samples: &[Cost]) -> Cost {
    let median = |of: fn(&Cost) -> f64| {
        let mut values: Vec<_> = samples.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    Cost {
        wall_seconds: median(|cost| cost.wall_seconds),
        cpu_seconds: median(|cost| cost.cpu_seconds),
        peak_bytes: samples.iter().map(|cost| cost.peak_bytes).max().unwrap_or(0),
    }
}
