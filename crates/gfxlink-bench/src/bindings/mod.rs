//! A JIT compiler's link of two objects: a call from C, a call from Python, or a process.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::harness::{Harness, measure};
use crate::link::workload::Shape;

/// How many calls a program times in each run.
const CALLS: &str = "200";
const OBJECTS: [&str; 2] = ["0.o", "1.o"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where `scripts/install-c` has put the C library
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// A Python that has the module
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The ld.lld to compare with
    #[arg(long, default_value = "ld.lld")]
    lld: PathBuf,
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let folder = TempDir::new()?;
    let file = |name: &str| folder.path().join(name);
    for (index, name) in OBJECTS.into_iter().enumerate() {
        fs::write(file(name), Shape::Plain(OBJECTS.len()).object(index))?;
    }
    fs::write(file("link.c"), include_str!("link.c"))?;
    fs::write(file("link.py"), include_str!("link.py"))?;
    let mut compile = Command::new("cc");
    compile.args(["-O2", "-I"]).arg(args.prefix.join("include")).arg(file("link.c"));
    measure(
        compile.arg(args.prefix.join("lib/libgfxlink.a")).args(["-lm", "-o"]).arg(file("link")),
    )?;

    let objects = OBJECTS.map(file);
    let (mut c, mut python, mut lld) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..harness.runs {
        c.extend(times(Command::new(file("link")).arg(CALLS).args(&objects))?);
        python.extend(times(
            Command::new(&args.python).arg(file("link.py")).arg(CALLS).args(&objects),
        )?);
        let mut process = Command::new(&args.lld);
        lld.push(
            measure(process.arg("-shared").args(&objects).arg("-o").arg(file("out")))?.wall_seconds,
        );
    }
    let [c, python, lld] = [c, python, lld].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    });
    println!("| | Wall | Times as fast as `ld.lld` |\n|---|--:|--:|");
    for (name, time) in [("C", c), ("Python", python), ("`ld.lld`, as a process", lld)] {
        println!("| {name} | {:.2} ms | {:.0} |", time * 1e3, lld / time);
    }
    Ok(())
}

/// The numbers that a program prints.
fn times(command: &mut Command) -> Result<Vec<f64>> {
    let program = command.get_program().display().to_string();
    let done = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(done.status.success(), "{program} failed: {}", String::from_utf8_lossy(&done.stderr));
    Ok(String::from_utf8(done.stdout)?.lines().map(str::parse).collect::<Result<_, _>>()?)
}
