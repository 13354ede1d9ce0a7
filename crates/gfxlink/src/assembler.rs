//! Finding and running an LLVM assembler: `llvm-mc` or `clang`, of any release that knows the GPU.

use std::cmp::Reverse;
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
        let program = self.assembler.clone().or_else(newest_on_path)?;
        let own = input.parent().filter(|folder| folder.is_dir()).map(PathBuf::from);
        let include_dirs = own.into_iter().chain(self.include_dirs.clone()).collect();
        Some(Box::new(Llvm { program, include_dirs }))
    }
}

/// A name without a release comes before those with one, and `llvm-mc` before `clang`.
fn newest_on_path() -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let files = env::split_paths(&folders).filter_map(|folder| fs::read_dir(folder).ok()).flatten();
    let ranked = files.filter_map(|file| {
        let path = file.ok()?.path();
        let name = path.file_name()?.to_str()?;
        let mut stems = ["llvm-mc", "clang"].into_iter().enumerate();
        let (kind, suffix) =
            stems.find_map(|(kind, stem)| Some((kind, name.strip_prefix(stem)?)))?;
        let release =
            if suffix.is_empty() { u32::MAX } else { suffix.strip_prefix('-')?.parse().ok()? };
        path.is_file().then_some(((Reverse(release), kind), path))
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, path)| path)
}

struct Llvm {
    program: PathBuf,
    include_dirs: Vec<PathBuf>,
}

impl Assembler for Llvm {
    fn assemble(&self, text: &str, target: Target, version: u8) -> Outcome<Vec<u8>> {
        self.run(text, target, version).unwrap_or_else(|error| {
            let message = format!("cannot run the assembler {}: {error}", self.program.display());
            Outcome { output: None, problems: vec![Problem::error(0, message)] }
        })
    }
}

impl Llvm {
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
        let mut command = Command::new(&self.program);
        if self.program.file_name().is_some_and(|name| name.to_string_lossy().contains("clang")) {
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
