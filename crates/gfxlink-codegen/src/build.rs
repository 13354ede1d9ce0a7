//! The order of work: read, choose, compile apart, try the link, tighten, and fall back.

use gfxlink_abi::magic::is_bitcode;
use gfxlink_abi::target::Processor;
use gfxlink_linker::{Cause, Input};

use crate::compiled::{Compiled, Object};
use crate::error::{Error, Result};
use crate::events::{Event, Observer};
use crate::generating::{Generator, Task};
use crate::ir::Linkage;
use crate::liveness::Liveness;
use crate::options::{Options, WholeProgram};
use crate::program::Program;
use crate::session::Session;
use crate::steering::Steering;
use crate::trial::{self, Verdict};
use crate::{WHOLE_PROGRAM, planning, reading};

/// A tighter function may spill to AGPRs and so leave less to the others, but not for long.
const TIGHTENING_ROUNDS: usize = 3;

/// Compiles the bitcode among `inputs`, for a link with the options `link`.
///
/// Success does not mean that the link will succeed: its refusals are the linker's to report.
///
/// # Errors
/// If no suitable compiler is found, it rejects a file, two files define one symbol, or the
/// observer interrupts. No child process or temporary file outlives the call.
pub fn compile(
    inputs: &[Input],
    link: &gfxlink_linker::Options,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Compiled, Error> {
    if !inputs.iter().any(|input| is_bitcode(input.bytes())) {
        return Ok(Compiled::new(Vec::new(), trial::chosen_objects(inputs, &link.roots)));
    }
    let session = Session::start(options, observer)?;
    let units = trial::chosen(reading::read_units(&session, inputs)?, inputs, &link.roots);
    let kept = units.iter().map(|unit| unit.input).collect();
    if units.iter().all(|unit| unit.bitcode.is_none()) {
        return Ok(Compiled::new(Vec::new(), kept));
    }
    let processor = planning::processor(&units, options)?;
    let build = Build { session: &session, inputs, link, processor, kept };
    let program = Program::resolve(&units, &link.roots)?;
    planning::check_wave_sizes(&program, &Liveness::mark(&program), processor)?;
    if units.len() == 1 {
        return build.lone(&program);
    }
    let needs_whole = units.iter().find_map(|unit| {
        Some(format!("{} uses {}", unit.label(), unit.summary.needs_whole_program.as_ref()?))
    });
    match (options.whole_program, needs_whole) {
        (WholeProgram::Always, _) => Ok(build.whole(&program)?.0),
        (WholeProgram::Never, None) => Ok(build.attempt(&program, true)?.0),
        (WholeProgram::Never, Some(cause)) => Err(Error::NeedsWholeProgram(cause)),
        (WholeProgram::Auto, None) => build.apart_or_whole(&program),
        (WholeProgram::Auto, Some(cause)) => {
            observer.event(Event::FellBack(&cause));
            Ok(build.whole(&program)?.0)
        }
    }
}

struct Build<'a> {
    session: &'a Session<'a>,
    inputs: &'a [Input<'a>],
    link: &'a gfxlink_linker::Options,
    processor: Processor,
    kept: Vec<usize>,
}

impl Build<'_> {
    /// A lone file is the whole program, unless it lacks a symbol. Then the link is lost anyway,
    /// and only resource records let the refusal and `why` show the calls.
    fn lone(&self, program: &Program) -> Result<Compiled> {
        let (whole, verdict) = self.attempt(program, false)?;
        if !matches!(verdict, Verdict::MayLinkWhole(Cause::UndefinedSymbol, _)) {
            return Ok(whole);
        }
        match self.attempt(program, true) {
            Ok((apart, Verdict::MayLinkWhole(Cause::UndefinedSymbol, _))) => Ok(apart),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            _ => Ok(whole),
        }
    }

    /// If both ways fail, the first one's result stands: it names the files at fault.
    fn apart_or_whole(&self, program: &Program) -> Result<Compiled> {
        let apart = self.attempt(program, true);
        let cause = match &apart {
            Ok((_, Verdict::MayLinkWhole(_, cause))) => Some(cause.clone()),
            Err(Error::Compiler { file, diagnostics, status }) => {
                let first_error = diagnostics.lines().find(|line| line.contains("error"));
                Some(format!("{file} does not compile alone: {}", first_error.unwrap_or(status)))
            }
            _ => None,
        };
        if let Some(cause) = cause {
            match self.whole(program) {
                Ok((compiled, Verdict::Links)) => {
                    self.session.observer.event(Event::FellBack(&cause));
                    return Ok(compiled);
                }
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                _ => {}
            }
        }
        Ok(apart?.0)
    }

    fn whole(&self, program: &Program) -> Result<(Compiled, Verdict)> {
        let (bitcode, objects): (Vec<_>, Vec<_>) =
            program.units.iter().partition(|u| u.bitcode.is_some());
        let mut numbered = bitcode.iter().filter(|unit| unit.summary.numbered_formats);
        if let (Some(first), Some(second)) = (numbered.next(), numbered.next()) {
            let cause = "its `printf` formats are numbered already, and so are those of";
            let cause = format!("{cause} {}: compile both with -flto", first.label());
            return Err(Error::input(second.label(), cause));
        }
        let liveness = Liveness::mark(program);
        let live = (0..program.len()).filter(|&n| liveness.keeps(n) && program.winners[n] == n);
        let inline = live
            .map(|node| program.symbol(node))
            .filter(|symbol| matches!(symbol.linkage, Linkage::LinkOnce | Linkage::Borrowed));
        let overtaking = planning::overtaking(program, &liveness, bitcode[0].input)?;
        let merged = reading::merge(self.session, &bitcode, inline.map(|symbol| &*symbol.name))?;
        let merged = [Input::object(WHOLE_PROGRAM, &merged)];
        let mut units = reading::read_units(self.session, &merged)?;
        for unit in &mut units {
            unit.input = bitcode[0].input;
            unit.summary.source.clear();
            let symbols = unit.summary.symbols.iter_mut();
            for symbol in symbols.filter(|symbol| overtaking.contains(&*symbol.name)) {
                symbol.linkage = Linkage::Borrowed;
            }
        }
        // Code that objects may call, or that calls them, needs resource records too.
        let separate = objects.iter().any(|unit| unit.summary.has_records);
        units.extend(objects.into_iter().cloned());
        units.sort_by_key(|unit| unit.input);
        self.attempt(&Program::resolve(&units, &self.link.roots)?, separate)
    }

    /// Compiles each module, and again with tighter limits while a kernel is over its budget.
    fn attempt(&self, program: &Program, separate: bool) -> Result<(Compiled, Verdict)> {
        let Self { session, processor, .. } = *self;
        if separate {
            session.compiler.require_object_linking()?;
        }
        let generator = Generator::new(session, processor, separate)?;
        let liveness = Liveness::mark(program);
        let modes = planning::modes(program.units, session.options, processor);
        let mut steering = separate.then(|| Steering::new(program, &liveness, processor, modes));
        let planned = planning::tasks(program, &liveness, steering.as_ref());
        planned
            .skipped
            .iter()
            .for_each(|unit| session.observer.event(Event::Skipped(unit.label())));
        let mut tasks = planned.tasks;
        let mut objects = generator.generate(&tasks.iter().collect::<Vec<_>>())?;

        let mut rounds = 0..TIGHTENING_ROUNDS;
        loop {
            let compiled = Compiled::new(objects.clone(), self.kept.clone());
            let (verdict, excesses) = trial::try_link(compiled.placed(self.inputs), self.link);
            let Some(steering) = steering.as_mut().filter(|_| rounds.next().is_some()) else {
                return Ok((compiled, verdict));
            };
            if !trial::tighten(&excesses, program, steering, session.observer) {
                return Ok((compiled, verdict));
            }
            let tighter = planning::tasks(program, &liveness, Some(steering)).tasks;
            match regenerate(&generator, &tasks, &tighter, &mut objects) {
                // Inline assembly may need the registers that were taken away.
                Err(Error::Compiler { .. }) => return Ok((compiled, verdict)),
                result => result?,
            }
            tasks = tighter;
        }
    }
}

/// Replaces the objects whose tasks have changed. Limits never add or remove a task.
fn regenerate(
    generator: &Generator,
    old: &[Task],
    new: &[Task],
    objects: &mut [Object],
) -> Result<()> {
    let changed: Vec<_> = (0..new.len()).filter(|&at| old[at].plan() != new[at].plan()).collect();
    let tasks: Vec<_> = changed.iter().map(|&at| &new[at]).collect();
    for (at, object) in changed.into_iter().zip(generator.generate(&tasks)?) {
        objects[at] = object;
    }
    Ok(())
}
