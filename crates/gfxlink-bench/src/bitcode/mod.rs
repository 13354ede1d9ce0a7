//! Linking a program's bitcode: clean, unchanged and after edits, beside LTO.

mod edits;
pub(crate) mod scaling;

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::harness::{Contender, Cost, Harness, measure, summarise};
use edits::References;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The device bitcode of one program
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The folder with LLVM 23's clang, ld.lld and tools
    #[arg(long, value_name = "DIR")]
    llvm: PathBuf,
    /// The processor that the bitcode is for
    #[arg(long, default_value = "gfx90a")]
    mcpu: String,
    /// The optimisation level
    #[arg(short = 'O', default_value_t = 3)]
    level: u8,
    /// The values of --lto-partitions to try
    #[arg(long, value_delimiter = ',', default_value = "1")]
    partitions: Vec<u32>,
    /// Put each file into a host object, and time clang's whole link step
    #[arg(long)]
    driver: bool,
}

struct Workload<'a> {
    args: &'a Args,
    linker: PathBuf,
    folder: TempDir,
    references: References,
    /// The files, or the host objects that hold them.
    inputs: Vec<PathBuf>,
    /// Makes each edit one that the cache has not seen.
    edits: Cell<u32>,
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let work = &Workload::new(args, harness.program("ld-gfxlink")?)?;
    let (common, kernels) = work.references.most_reached().context("no kernel calls a function")?;
    let unchanged = || measure(&mut work.gfxlink(&work.inputs));
    let clean = || {
        fs::remove_dir_all(work.path("cache"))?;
        unchanged()
    };
    let kernel_edited = || {
        let costs = work.references.some_kernels().into_iter().map(|it| work.edit_and_link(it));
        Ok(summarise(&costs.collect::<Result<Vec<_>>>()?))
    };
    let common_edited = || work.edit_and_link(common);
    let lto = |&count: &u32| {
        (format!("LTO, `--lto-partitions={count}`"), move || measure(&mut work.lto(count)))
    };
    let peers: Vec<_> = args.partitions.iter().map(lto).collect();
    let mut contenders: Vec<Contender> = vec![
        ("gfxlink, clean", &clean),
        ("gfxlink, a kernel edited", &kernel_edited),
        ("gfxlink, the most reached function edited", &common_edited),
        ("gfxlink, nothing changed", &unchanged),
    ];
    contenders.extend(peers.iter().map(|(name, run)| (name.as_str(), run as _)));
    let costs = harness.compare(&contenders)?;

    let best = |of: fn(&Cost) -> f64| costs[4..].iter().map(of).fold(f64::INFINITY, f64::min);
    let (wall, cpu) = (best(|cost| cost.wall_seconds), best(|cost| cost.cpu_seconds));
    println!("\nBeside LTO's best, where {kernels} kernels reach {common}:");
    for ((name, _), cost) in contenders.iter().zip(&costs[..4]) {
        let [cpu, wall] = [cost.cpu_seconds / cpu, cost.wall_seconds / wall];
        println!(
            "- {name}: CPU {cpu:.2} (1/{:.1}), wall {wall:.2} (1/{:.1})",
            1.0 / cpu,
            1.0 / wall
        );
    }
    if !args.driver {
        println!("- {:.2} times the code", work.code_size("ours")? / work.code_size("lto")?);
    }
    let mut diff = Command::new(harness.program("gfxlink")?);
    let changes = printed(diff.arg("diff").args(["lto", "ours"].map(|name| work.path(name))))?;
    println!("- {}", changes.lines().last().unwrap_or_default());
    Ok(())
}

/// What a command prints. It must succeed.
fn printed(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl<'a> Workload<'a> {
    fn new(args: &'a Args, linker: PathBuf) -> Result<Self> {
        let (references, inputs, edits) = Default::default();
        let mut work = Self { args, linker, folder: TempDir::new()?, references, inputs, edits };
        fs::create_dir(work.path("cache"))?;
        for (file, path) in args.files.iter().enumerate() {
            work.references.add(file, &work.text(file)?);
            work.inputs.push(work.input(path, &format!("{file}.o"))?);
        }
        Ok(work)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn tool(&self, name: &str) -> Command {
        Command::new(self.args.llvm.join(name))
    }

    /// What the link takes for this bitcode: itself, or a host object of this name.
    fn input(&self, bitcode: &Path, name: &str) -> Result<PathBuf> {
        if !self.args.driver {
            return Ok(bitcode.into());
        }
        let (package, mcpu) = (self.path("package"), &self.args.mcpu);
        let image = format!(
            "--image=file={},triple=amdgcn-amd-amdhsa,arch={mcpu},kind=hip",
            bitcode.display()
        );
        printed(self.tool("llvm-offload-binary").arg(image).arg("-o").arg(&package))?;
        let embed = format!("-fembed-offload-object={}", package.display());
        printed(
            self.tool("clang")
                .args(["-c", "-x", "c", "/dev/null", "-Xclang", &embed, "-o"])
                .arg(self.path(name)),
        )?;
        Ok(self.path(name))
    }

    /// Clang's link step, or else the line that it gives the device linker.
    fn link_line(
        &self,
        linker: &Path,
        options: &[String],
        inputs: &[PathBuf],
        output: &str,
    ) -> Command {
        let Args { mcpu, level, driver, .. } = self.args;
        let mut command = if *driver { self.tool("clang") } else { Command::new(linker) };
        if *driver {
            command.args(["--hip-link", "-fgpu-rdc", "-no-hip-rt", "-nogpulib", "-shared"]);
            command.args([format!("--offload-arch={mcpu}"), format!("-O{level}")]);
            command.args(["-Xoffload-compiler".into(), format!("--ld-path={}", linker.display())]);
            command.args(options.iter().flat_map(|option| ["-Xoffload-linker", option]));
        } else {
            command.args(["--no-undefined", "-shared", &format!("-plugin-opt=mcpu={mcpu}")]);
            command
                .args([format!("-plugin-opt=O{level}"), format!("--lto-CGO{level}")])
                .args(options);
        }
        command.args(inputs).arg("-o").arg(self.path(output)).stderr(Stdio::null());
        command
    }

    fn lto(&self, partitions: u32) -> Command {
        let options = [format!("--lto-partitions={partitions}")];
        self.link_line(&self.args.llvm.join("ld.lld"), &options, &self.inputs, "lto")
    }

    fn gfxlink(&self, inputs: &[PathBuf]) -> Command {
        let options = [
            "--whole-program=never".into(),
            format!("--cache-dir={}", self.path("cache").display()),
            format!("--clang={}", self.args.llvm.join("clang").display()),
        ];
        self.link_line(&self.linker, &options, inputs, "ours")
    }

    fn text(&self, file: usize) -> Result<String> {
        printed(self.tool("llvm-dis").arg(&self.args.files[file]).args(["-o", "-"]))
    }

    /// Adds an instruction to a function, in every file that defines it, as an edit to a header does.
    fn edit_and_link(&self, function: &str) -> Result<Cost> {
        let (number, mut inputs) = (self.edits.replace(self.edits.get() + 1), self.inputs.clone());
        for &file in self.references.files_defining(function) {
            let path = self.path(&format!("edited{file}.ll"));
            fs::write(&path, edits::edited(&self.text(file)?, function, number))?;
            printed(self.tool("llvm-as").arg(&path))?;
            inputs[file] = self.input(&path.with_extension("bc"), &format!("edited{file}.o"))?;
        }
        measure(&mut self.gfxlink(&inputs))
    }

    fn code_size(&self, output: &str) -> Result<f64> {
        let sections = printed(self.tool("llvm-size").arg("-A").arg(self.path(output)))?;
        let code = sections.lines().find_map(|line| line.strip_prefix(".text"));
        Ok(code.and_then(|row| row.split_whitespace().next()).context("no code")?.parse()?)
    }
}
