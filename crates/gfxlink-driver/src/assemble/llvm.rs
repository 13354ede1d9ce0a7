//! Running an LLVM assembler: `llvm-mc` or `clang`, of any release that knows the GPU.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::Feature;
use gfxlink_codegen::Error;
use gfxlink_codegen::tools::{self, Tool};
use gfxlink_text::Outcome;
use gfxlink_text::asm::{Assembler, Settings};

use super::messages::locate_messages;
use crate::Observer;

const TRIPLE: &str = "amdgcn-amd-amdhsa";
/// What LLVM's messages call the text.
const INPUT: &str = "<stdin>";

pub(super) struct Llvm<'s> {
    /// At least one. Choosing may run them, so it waits until an assembler is needed.
    candidates: Vec<Tool>,
    chosen: OnceCell<PathBuf>,
    include_dirs: &'s [PathBuf],
    /// LLVM loops for ever on some inputs.
    time_limit: Duration,
    observer: &'s dyn Observer,
}

impl Assembler for Llvm<'_> {
    fn assemble(&self, text: &str, settings: &Settings) -> Outcome<Vec<u8>> {
        self.run(text, settings).unwrap_or_else(|message| Outcome {
            output: None,
            problems: vec![Problem::error(0, message)],
        })
    }
}

impl<'s> Llvm<'s> {
    /// The program that is named, or else the newest on `PATH`, if there is any.
    pub(super) fn find(
        named: Option<&Path>,
        include_dirs: &'s [PathBuf],
        time_limit: Duration,
        observer: &'s dyn Observer,
    ) -> Option<Self> {
        let candidates = named.map_or_else(
            || tools::on_path(&["clang", "llvm-mc"]).collect(),
            |path| vec![Tool::at(path)],
        );
        let llvm = Self { candidates, chosen: OnceCell::new(), include_dirs, time_limit, observer };
        (!llvm.candidates.is_empty()).then_some(llvm)
    }

    /// Whether a run that starts now has gone on for too long.
    fn deadline(&self) -> impl Fn() -> bool {
        let started = Instant::now();
        move || started.elapsed() > self.time_limit || self.observer.interrupted()
    }

    fn program(&self) -> &Path {
        self.chosen
            .get_or_init(|| tools::newest(&self.candidates, &self.deadline()).unwrap_or_default())
    }

    fn run(&self, text: &str, settings: &Settings) -> Result<Outcome<Vec<u8>>, String> {
        let mut command = self.command(settings);
        self.include_dirs.iter().for_each(|folder| _ = command.arg("-I").arg(folder));
        command.args(["-", "-o", "-"]);
        let program = self.program().display();
        let (done, object) = tools::filter(command, text.as_bytes(), &self.deadline()).map_err(|error| match error {
            Error::Interrupted => format!(
                "the assembler {program} did not finish in {} s; --assembler-timeout allows more",
                self.time_limit.as_secs()
            ),
            Error::Io { cause, .. } => format!("cannot run the assembler {program}: {cause}"),
            error => error.to_string(),
        })?;
        let mut problems = locate_messages(&done.output, INPUT, text);
        // llvm-mc goes on with a generic processor if it does not know the one named.
        let is_done =
            done.status.success() && !done.output.contains("is not a recognized processor");
        if !is_done && !problems.iter().any(Problem::is_error) || is_done && object.is_empty() {
            let said = done.output.lines().next().unwrap_or("it gave no reason");
            return Err(format!("cannot run the assembler {program}: {said} ({})", done.status));
        }
        problems.dedup();
        Ok(Outcome { output: is_done.then_some(object), problems })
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
