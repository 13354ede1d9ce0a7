//! Linking a program's bitcode: clean, unchanged and after an edit, beside LTO.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::harness::{Contender, Cost, Harness, measure, summarise};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The device bitcode of one program
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The folder with LLVM 23's clang, ld.lld, llvm-as, llvm-dis and llvm-size
    #[arg(long, value_name = "DIR")]
    llvm: PathBuf,
    /// The processor that the bitcode is for
    #[arg(long, default_value = "gfx90a")]
    mcpu: String,
    /// The optimisation level
    #[arg(short = 'O', default_value_t = 3)]
    level: u8,
    /// The values of --lto-partitions to try
    #[arg(long, value_delimiter = ',', default_value = "1,2,4,8")]
    partitions: Vec<u32>,
}

struct Workload<'a> {
    args: &'a Args,
    linker: PathBuf,
    folder: TempDir,
    /// Makes each edit one that the cache has not seen.
    edits: Cell<u32>,
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let linker = harness.program("ld-gfxlink")?;
    let work = &Workload { args, linker, folder: TempDir::new()?, edits: Cell::new(0) };
    let live = work.files_with_live_code()?;
    let clean = || {
        fs::remove_dir_all(work.path("cache"))?;
        measure(&mut work.gfxlink(&args.files))
    };
    let unchanged = || measure(&mut work.gfxlink(&args.files));
    let edited = || {
        let costs: Result<Vec<_>> = live.iter().map(|&file| work.edit_and_link(file)).collect();
        Ok(summarise(&costs?))
    };
    let lto = |&count: &u32| {
        (format!("`ld.lld --lto-partitions={count}`"), move || measure(&mut work.lto(count)))
    };
    let peers: Vec<_> = args.partitions.iter().map(lto).collect();
    let mut contenders: Vec<Contender> = vec![
        ("gfxlink, clean", &clean),
        ("gfxlink, one file edited", &edited),
        ("gfxlink, nothing changed", &unchanged),
    ];
    contenders.extend(peers.iter().map(|(name, run)| (name.as_str(), run as _)));
    let costs = harness.compare(&contenders)?;

    let best = |of: fn(&Cost) -> f64| costs[3..].iter().map(of).fold(f64::INFINITY, f64::min);
    let (wall, cpu) = (best(|cost| cost.wall_seconds), best(|cost| cost.cpu_seconds));
    println!("\n{} of {} files have live code. Beside LTO's best:", live.len(), args.files.len());
    println!("- nothing changed: {:.0} times faster", wall / costs[2].wall_seconds);
    println!("- one file edited: {:.1} times faster", wall / costs[1].wall_seconds);
    println!("- clean: {:.2} times the CPU time", costs[0].cpu_seconds / cpu);
    measure(&mut work.lto(1))?;
    println!("- {:.2} times the code", work.code_size("ours")? / work.code_size("lto")?);
    work.compare_kernels(&harness.program("gfxlink")?)
}

/// What a command prints on both streams. It must succeed.
fn printed(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{command:?} failed: {text}");
    Ok(text)
}

impl Workload<'_> {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn tool(&self, name: &str) -> Command {
        Command::new(self.args.llvm.join(name))
    }

    /// The line that clang's offload driver gives a linker.
    fn link_line(&self, mut linker: Command, files: &[PathBuf], output: &str) -> Command {
        let Args { mcpu, level, .. } = self.args;
        linker.args(["--no-undefined", "-shared", &format!("-plugin-opt=mcpu={mcpu}")]);
        linker.args([format!("-plugin-opt=O{level}"), format!("--lto-CGO{level}")]);
        linker.args(files).arg("-o").arg(self.path(output));
        linker
    }

    fn lto(&self, partitions: u32) -> Command {
        let mut command = self.link_line(self.tool("ld.lld"), &self.args.files, "lto");
        command.arg(format!("--lto-partitions={partitions}"));
        command
    }

    fn gfxlink(&self, files: &[PathBuf]) -> Command {
        let mut command = self.link_line(Command::new(&self.linker), files, "ours");
        command.arg("--whole-program=never").arg("--cache-dir").arg(self.path("cache"));
        command.arg("--clang").arg(self.args.llvm.join("clang"));
        command
    }

    fn text(&self, file: usize) -> Result<String> {
        printed(self.tool("llvm-dis").arg(&self.args.files[file]).args(["-o", "-"]))
    }

    fn files_with_live_code(&self) -> Result<Vec<usize>> {
        let log = printed(self.gfxlink(&self.args.files).arg("--verbose"))?;
        let mut live = Vec::new();
        for file in 0..self.args.files.len() {
            let text = self.text(file)?;
            let source = text.lines().find_map(|line| line.strip_prefix("source_filename = "));
            let source = source.context("a file has no source name")?.trim_matches('"');
            live.extend((!log.contains(&format!("skipping {source}:"))).then_some(file));
        }
        ensure!(!live.is_empty(), "no file has live code");
        Ok(live)
    }

    /// Adds an instruction to every function of one file, so that no part of it stays cached.
    fn edit_and_link(&self, file: usize) -> Result<Cost> {
        let number = self.edits.replace(self.edits.get() + 1);
        let instruction = format!("\n  call void asm sideeffect \"s_nop 0 ; {number}\", \"\"()");
        let text = self.text(file)?.replace("\n  ret ", &format!("{instruction}\n  ret "));
        fs::write(self.path("edited.ll"), format!("{text}\n!edit{number} = !{{}}\n"))?;
        printed(self.tool("llvm-as").arg(self.path("edited.ll")))?;
        let mut files = self.args.files.clone();
        files[file] = self.path("edited.bc");
        measure(&mut self.gfxlink(&files))
    }

    fn code_size(&self, output: &str) -> Result<f64> {
        let sections = printed(self.tool("llvm-size").arg("-A").arg(self.path(output)))?;
        let code = sections.lines().find_map(|line| line.strip_prefix(".text"));
        Ok(code.and_then(|row| row.split_whitespace().next()).context("no code")?.parse()?)
    }

    fn compare_kernels(&self, gfxlink: &Path) -> Result<()> {
        printed(Command::new(gfxlink).arg("check").arg(self.path("ours")))?;
        let kernels = |output| -> Result<Vec<serde_json::Value>> {
            let json =
                printed(Command::new(gfxlink).args(["kernels", "--json"]).arg(self.path(output)))?;
            let mut listing: serde_json::Value = serde_json::from_str(&json)?;
            Ok(serde_json::from_value(listing["kernels"].take())?)
        };
        let ours = kernels("ours")?;
        let ours: HashMap<_, _> = ours.iter().map(|kernel| (&kernel["name"], kernel)).collect();
        println!("\n| Kernel | Registers | LTO's | Waves | LTO's |\n|---|--:|--:|--:|--:|");
        for theirs in kernels("lto")? {
            let name = &theirs["name"];
            let ours = ours.get(name).with_context(|| format!("gfxlink lost the kernel {name}"))?;
            let [vgprs, waves] =
                ["vgprs", "occupancy"].map(|key| format!("{} | {}", ours[key], theirs[key]));
            println!("| {name} | {vgprs} | {waves} |");
            ensure!(
                ours["occupancy"].as_u64() >= theirs["occupancy"].as_u64(),
                "{name} lost waves"
            );
        }
        Ok(())
    }
}
