//! A parsed file, and its passes through the built-in assembler or an outside one.

use std::collections::HashSet;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::Machine;
use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::Feature;

use super::lowered::Lowered;
use super::parse::{self, File};
use super::platform::Platform;
use super::probe::{self, Run};
use super::unit::Unit;
use super::{Assembler, Options, Settings, include, native};

pub(super) struct Job<'a> {
    pub(super) file: File,
    pub(super) platform: Platform,
    options: Options,
    assembler: Option<&'a dyn Assembler>,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        text: &str,
        options: &Options,
        assembler: Option<&'a dyn Assembler>,
    ) -> Result<Self, Vec<Problem>> {
        let file = parse::parse(text)?;
        let platform = Platform::of(&file, options, |_| true).map_err(|problem| vec![problem])?;
        Ok(Self { file, platform, options: *options, assembler })
    }

    /// Unless the runs of the directives are known, a trial assembly finds them.
    pub(super) fn understand(&mut self, known: Option<Vec<Run>>) -> Result<Unit, Vec<Problem>> {
        let runs = known.map_or_else(|| self.find_runs(), Ok)?;
        Unit::new(&self.file, &runs, &self.platform)
    }

    /// A source for two generations has the directives of one in a branch that is not taken. So the
    /// first trial takes it that all directives run, and a second corrects that if need be.
    fn find_runs(&mut self) -> Result<Vec<Run>, Vec<Problem>> {
        let first = self.trial();
        let assumed = self.platform;
        self.platform = match &first {
            Ok(runs) => self.platform_with(runs)?,
            Err(_) => self.platform_with(&[])?,
        };
        if self.platform == assumed {
            return first;
        }
        match (first, self.trial()) {
            (_, Ok(runs)) if self.platform_with(&runs)? == self.platform => Ok(runs),
            (Err(problems), Ok(_)) => Err(problems),
            (Err(problems), Err(_)) if self.file.first_descriptor.is_none() => Err(problems),
            (_, Err(problems)) => Err(problems),
            (Ok(_), Ok(_)) => {
                let message = "the directives that run depend on the code object version: \
                               give one with --code-object-version";
                Err(vec![Problem::error(0, message)])
            }
        }
    }

    fn trial(&self) -> Result<Vec<Run>, Vec<Problem>> {
        // The real assembly repeats any warning.
        let object = self.run(&probe::lower(&self.file, &self.platform), &mut Vec::new())?;
        probe::read(&self.file, &object).map_err(|problem| vec![problem])
    }

    /// The platform if, of the directives in macros and conditions, only these run.
    fn platform_with(&self, runs: &[Run]) -> Result<Platform, Vec<Problem>> {
        let ran: HashSet<_> = runs.iter().map(|run| run.index).collect();
        let runs = |index: usize| !self.file.directives[index].is_nested || ran.contains(&index);
        Platform::of(&self.file, &self.options, runs).map_err(|problem| vec![problem])
    }

    /// Only an assembler knows what `.amdhsa_kernel` blocks come to.
    pub(super) fn add_descriptors(&self, machine: &mut Machine) -> Result<(), String> {
        if self.assembler.is_none() || self.platform.target.is_none() {
            return Err("that needs llvm-mc or clang, and a processor".into());
        }
        let bytes = self.run(&probe::lower(&self.file, &self.platform), &mut Vec::new());
        let bytes = bytes.map_err(|problems| {
            let first = problems.iter().find(|problem| problem.is_error());
            format!("the file does not assemble: {}", first.map_or("", |first| &first.message))
        })?;
        let object = CodeObject::parse(&bytes).map_err(|cause| cause.to_string())?;
        for kernel in object.kernels().map_err(|cause| cause.to_string())? {
            machine.add_kernel(&kernel.name, kernel.setup);
        }
        Ok(())
    }

    pub(super) fn run(
        &self,
        lowered: &Lowered,
        warnings: &mut Vec<Problem>,
    ) -> Result<Vec<u8>, Vec<Problem>> {
        let needs = |at, what: &str| {
            vec![lowered.locate(Problem::error(at, format!("this line needs {what}")))]
        };
        let at = match native::assemble(&lowered.text, &self.platform) {
            Ok(object) => return Ok(object),
            Err(native::Stop::Mistake(problem)) => return Err(vec![lowered.locate(problem)]),
            Err(native::Stop::NeedsLlvm(at)) => at,
        };
        let assembler = self.assembler.ok_or_else(|| {
            needs(
                at,
                "an LLVM assembler: put llvm-mc or clang on PATH, or name one with --assembler",
            )
        })?;
        let mut target = (self.platform.target).ok_or_else(|| {
            needs(at, "an LLVM assembler, and that a processor: give one with --mcpu")
        })?;
        if self.platform.version < 4 && target.xnack == Feature::Any {
            // Before version 4 a feature that was not on was off, which frees registers.
            target.xnack = Feature::Off;
        }
        let Platform { version, wave_size, .. } = self.platform;
        let settings = Settings { target, version: version.max(4), wave_size };
        let guards = include::guards(self.file.has_includes);
        let outcome = assembler.assemble(&format!("{guards}{}", lowered.text), &settings);
        let problems = outcome.problems.into_iter().map(|mut problem| {
            problem.at = problem.at.saturating_sub(guards.len());
            lowered.locate(problem)
        });
        match outcome.output {
            Some(object) => {
                warnings.extend(problems);
                Ok(object)
            }
            None => Err(problems.collect()),
        }
    }
}
