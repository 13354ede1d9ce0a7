//! Finding and running an LLVM assembler: `llvm-mc` or `clang`, of any release that knows the GPU.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::Feature;
use gfxlink_text::Outcome;
use gfxlink_text::asm::{Assembler, Settings};

use super::messages::locate_messages;

const TRIPLE: &str = "amdgcn-amd-amdhsa";
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Each of these programs, with or without a release in its name, in the order of `PATH`.
pub(crate) fn on_path(programs: &[&str]) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let suffix = programs.iter().find_map(|program| name.strip_prefix(program));
        let is_release =
            |suffix: &str| suffix.strip_prefix('-').is_some_and(|n| n.parse::<u32>().is_ok());
        suffix.is_some_and(|suffix| suffix.is_empty() || is_release(suffix)) && path.is_file()
    };
    let in_folder = |folder| {
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        files.map(|file| file.path()).filter(is_wanted).collect::<BTreeSet<_>>()
    };
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).flat_map(in_folder).collect()
}

/// The major release, from the name or else from the program: a plain `llvm-mc` is often old.
pub(crate) fn release(program: &Path, limit: Duration) -> Option<u32> {
    let name = program.file_name()?.to_str()?;
    name.rsplit('-').next()?.parse().ok().or_else(|| {
        let said = run_within(Command::new(program).arg("--version"), limit).ok()?.stdout;
        let said = String::from_utf8_lossy(&said);
        said.split_once(" version ")?.1.split('.').next()?.parse().ok()
    })
}

/// As [`Command::output`], with a time limit: LLVM loops for ever on some inputs.
pub(crate) fn run_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    // Unlike a pipe, a file needs no reader while we wait.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let (mut child, started) = (command.spawn()?, Instant::now());
    while child.try_wait()?.is_none() {
        if started.elapsed() > limit {
            child.kill().and_then(|()| child.wait())?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        thread::sleep(POLL_INTERVAL);
    }
    let read = |mut file: fs::File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Output { status: child.wait()?, stdout: read(stdout)?, stderr: read(stderr)? })
}

pub(super) struct Llvm {
    /// At least one. Choosing may run them, so it waits until an assembler is needed.
    candidates: Vec<PathBuf>,
    chosen: OnceCell<PathBuf>,
    include_dirs: Vec<PathBuf>,
    time_limit: Duration,
}

impl Assembler for Llvm {
    fn assemble(&self, text: &str, settings: &Settings) -> Outcome<Vec<u8>> {
        self.run(text, settings).unwrap_or_else(|error| {
            let (program, limit) = (self.program().display(), self.time_limit.as_secs());
            let message = match error.kind() {
                io::ErrorKind::TimedOut => format!(
                    "the assembler {program} did not finish in {limit} s; \
                     --assembler-timeout allows more"
                ),
                _ => format!("cannot run the assembler {program}: {error}"),
            };
            Outcome { output: None, problems: vec![Problem::error(0, message)] }
        })
    }
}

impl Llvm {
    /// The program that is named, or else the newest on `PATH`, if there is any.
    pub(super) fn find(
        named: Option<PathBuf>,
        include_dirs: Vec<PathBuf>,
        time_limit: Duration,
    ) -> Option<Self> {
        let candidates =
            named.map_or_else(|| on_path(&["llvm-mc", "clang"]), |program| vec![program]);
        let llvm = Self { candidates, chosen: OnceCell::new(), include_dirs, time_limit };
        (!llvm.candidates.is_empty()).then_some(llvm)
    }

    fn program(&self) -> &Path {
        self.chosen.get_or_init(|| match &self.candidates[..] {
            [only] => only.clone(),
            several => several
                .iter()
                .min_by_key(|path| Reverse(release(path, self.time_limit)))
                .cloned()
                .unwrap_or_default(),
        })
    }

    fn run(&self, text: &str, settings: &Settings) -> io::Result<Outcome<Vec<u8>>> {
        let folder = tempfile::tempdir()?;
        let (input, object) = (folder.path().join("in.s"), folder.path().join("out.o"));
        fs::write(&input, text)?;
        let mut command = self.command(settings);
        self.include_dirs.iter().for_each(|folder| _ = command.arg("-I").arg(folder));
        let Output { status, stderr, .. } =
            run_within(command.arg(&input).arg("-o").arg(&object), self.time_limit)?;
        let messages = String::from_utf8_lossy(&stderr);
        let mut problems = locate_messages(&messages, &input.to_string_lossy(), text);
        // llvm-mc goes on with a generic processor if it does not know the one named.
        let is_done = status.success() && !messages.contains("is not a recognized processor");
        if !is_done && !problems.iter().any(Problem::is_error) {
            let said = messages.lines().next().unwrap_or("it gave no reason");
            return Err(io::Error::other(format!("{said} ({status})")));
        }
        problems.dedup();
        Ok(Outcome { output: is_done.then(|| fs::read(&object)).transpose()?, problems })
    }

    fn command(&self, settings: &Settings) -> Command {
        let &Settings { target, version, wave_size, .. } = settings;
        let features = [("sramecc", target.sramecc), ("xnack", target.xnack)];
        let features = features.into_iter().filter_map(|(name, state)| match state {
            Feature::On => Some(format!("+{name}")),
            Feature::Off => Some(format!("-{name}")),
            _ => None,
        });
        let features =
            features.chain(wave_size.map(|size| format!("+wavefrontsize{}", size.lanes())));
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
            command.arg(format!("-mattr={}", features.collect::<Vec<_>>().join(",")));
        }
        command
    }
}
