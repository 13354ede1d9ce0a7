//! Finding and running an LLVM assembler: `llvm-mc` or `clang`, of any release that knows the GPU.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::{Feature, Target};
use gfxlink_text::Outcome;
use gfxlink_text::asm::{self, Assembler};

const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// The flags of the commands that read assembly.
#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The processor, such as gfx90a, gfx90a:xnack- or fiji [default: what the file says]
    #[arg(long, value_name = "CPU")]
    pub(crate) mcpu: Option<Target>,
    /// The llvm-mc or clang for instructions and macros [default: the newest on PATH]
    #[arg(long, value_name = "PROGRAM")]
    assembler: Option<PathBuf>,
    /// A folder in which to look for `.include` files, after the input's own
    #[arg(short = 'I', long = "include-dir", value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
}

impl Flags {
    pub(crate) fn options(&self) -> asm::Options {
        let mut options = asm::Options::default();
        options.target = self.mcpu;
        options
    }

    /// The assembler for the file at `input`, if there is one.
    pub(crate) fn find(&self, input: &Path) -> Option<Box<dyn Assembler>> {
        let candidates = self.assembler.clone().map_or_else(on_path, |program| vec![program]);
        let own = input.parent().filter(|folder| folder.is_dir()).map(PathBuf::from);
        let include_dirs = own.into_iter().chain(self.include_dirs.clone()).collect();
        let llvm = Llvm { candidates, chosen: OnceCell::new(), include_dirs };
        (!llvm.candidates.is_empty()).then(|| Box::new(llvm) as _)
    }
}

/// Each `llvm-mc` and `clang`, with or without a release in its name, in the order of `PATH`.
fn on_path() -> Vec<PathBuf> {
    let is_assembler = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let suffix = name.strip_prefix("llvm-mc").or(name.strip_prefix("clang"));
        let is_release =
            |suffix: &str| suffix.strip_prefix('-').is_some_and(|n| n.parse::<u32>().is_ok());
        suffix.is_some_and(|suffix| suffix.is_empty() || is_release(suffix)) && path.is_file()
    };
    let in_folder = |folder| {
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        files.map(|file| file.path()).filter(is_assembler).collect::<BTreeSet<_>>()
    };
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).flat_map(in_folder).collect()
}

/// The major release, from the name or else from the program: a plain `llvm-mc` is often old.
fn release(program: &Path) -> Option<u32> {
    let name = program.file_name()?.to_str()?;
    name.rsplit('-').next()?.parse().ok().or_else(|| {
        let said = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?;
        String::from_utf8_lossy(&said.stdout)
            .split_once(" version ")?
            .1
            .split('.')
            .next()?
            .parse()
            .ok()
    })
}

struct Llvm {
    /// At least one. Choosing may run them, so it waits until an assembler is needed.
    candidates: Vec<PathBuf>,
    chosen: OnceCell<PathBuf>,
    include_dirs: Vec<PathBuf>,
}

impl Assembler for Llvm {
    fn assemble(&self, text: &str, target: Target, version: u8) -> Outcome<Vec<u8>> {
        self.run(text, target, version).unwrap_or_else(|error| {
            let message = format!("cannot run the assembler {}: {error}", self.program().display());
            Outcome { output: None, problems: vec![Problem::error(0, message)] }
        })
    }
}

impl Llvm {
    fn program(&self) -> &Path {
        self.chosen.get_or_init(|| match &self.candidates[..] {
            [only] => only.clone(),
            several => several
                .iter()
                .min_by_key(|path| Reverse(release(path)))
                .cloned()
                .unwrap_or_default(),
        })
    }

    fn run(&self, text: &str, target: Target, version: u8) -> io::Result<Outcome<Vec<u8>>> {
        let folder = tempfile::tempdir()?;
        let (input, object) = (folder.path().join("in.s"), folder.path().join("out.o"));
        fs::write(&input, text)?;
        let mut command = self.command(target, version);
        self.include_dirs.iter().for_each(|folder| _ = command.arg("-I").arg(folder));
        let run = command.arg(&input).arg("-o").arg(&object).stdin(Stdio::null()).output()?;
        let messages = String::from_utf8_lossy(&run.stderr);
        let mut problems = locate_messages(&messages, &input.to_string_lossy(), text);
        // llvm-mc goes on with a generic processor if it does not know the one named.
        let is_done = run.status.success() && !messages.contains("is not a recognized processor");
        if !is_done && !problems.iter().any(Problem::is_error) {
            let said = messages.lines().next().unwrap_or("it gave no reason");
            return Err(io::Error::other(format!("{said} ({})", run.status)));
        }
        problems.dedup();
        Ok(Outcome { output: is_done.then(|| fs::read(&object)).transpose()?, problems })
    }

    fn command(&self, target: Target, version: u8) -> Command {
        let features = [("sramecc", target.sramecc), ("xnack", target.xnack)];
        let features = features.into_iter().filter_map(|(name, state)| match state {
            Feature::On => Some(format!("+{name}")),
            Feature::Off => Some(format!("-{name}")),
            _ => None,
        });
        let version = format!("--amdhsa-code-object-version={version}");
        let processor = target.processor.name();
        let mut command = Command::new(self.program());
        if self.program().file_name().is_some_and(|name| name.to_string_lossy().contains("clang")) {
            command.args([
                "-cc1as",
                "-triple",
                TRIPLE,
                "-target-cpu",
                processor,
                "-filetype",
                "obj",
            ]);
            command.args(["-mllvm", &version]);
            features.for_each(|feature| _ = command.args(["-target-feature", &feature]));
        } else {
            command.args(["-triple", TRIPLE, "-mcpu", processor, "-filetype", "obj", &version]);
            command.args(features.map(|feature| format!("-mattr={feature}")));
        }
        command
    }
}

/// The assembler's errors and warnings, at their offsets in `text`, which it read from `path`.
///
/// A message from inside a macro or an included file gets the place that led there.
fn locate_messages(messages: &str, path: &str, text: &str) -> Vec<Problem> {
    let starts: Vec<_> =
        [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let offset = |place: &str| {
        let mut numbers = place.strip_prefix(path)?.split(':').skip(1).map(str::parse::<usize>);
        let start = starts.get(numbers.next()?.ok()?.checked_sub(1)?)?;
        Some(start + numbers.next().and_then(Result::ok).unwrap_or(1).saturating_sub(1))
    };
    let (mut problems, mut included_at) = (Vec::<(Problem, bool)>::new(), None);
    for line in messages.lines() {
        included_at = line.strip_prefix("Included from ").and_then(offset).or(included_at);
        let mut levels = ["error", "warning", "note"].into_iter();
        let found =
            levels.find_map(|level| Some((level, line.split_once(&format!(": {level}: "))?)));
        let Some((level, (place, message))) = found else { continue };
        let at = offset(place).or(included_at.take());
        let message = match offset(place) {
            None if !place.starts_with('<') => format!("{place}: {message}"),
            _ => message.into(),
        };
        match (level, problems.last_mut(), at) {
            ("note", Some((problem, is_placed @ false)), Some(at)) => {
                (problem.at, *is_placed) = (at, true)
            }
            ("note", ..) => {}
            ("error", ..) => {
                problems.push((Problem::error(at.unwrap_or(0), message), at.is_some()))
            }
            _ => problems.push((Problem::warning(at.unwrap_or(0), message), at.is_some())),
        }
    }
    problems.into_iter().map(|(problem, _)| problem).collect()
}
