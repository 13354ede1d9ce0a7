//! The steps that need no compiler, run on IR text, for fuzzing and for tests.

use gfxlink_abi::target::Processor;
use gfxlink_linker::Input;

use crate::error::{Error, Result};
use crate::ir::Module;
use crate::options::Options;
use crate::plan::{Cut, Planner, Settings, Unit};
use crate::read::File;
use crate::resolve::{Program, Target};
use crate::slice::{Modules, slice};

/// Reads, resolves, plans and slices the text, under every cut. Says whether it made a program.
pub fn exercise(text: &str) -> bool {
    let run = |cut, has_open_units| {
        with_program(&[text], |program, target| {
            let planner = Planner::new(
                program,
                target,
                Settings { cut, has_open_units, has_trials: true, inlines: true },
            )?;
            all_units(&planner)
                .iter()
                .try_for_each(|unit| text_of(program, target, unit).map(|_| _ = unit.key(program)))
        })
    };
    [(Cut::Batches, true), (Cut::Kernels, false), (Cut::Files, true), (Cut::Nowhere, true)]
        .into_iter()
        .all(|(cut, has_open_units)| run(cut, has_open_units).is_ok())
}

/// Calls `then` with the program that these modules make for gfx90a.
pub(crate) fn with_program<T>(
    texts: &[&str],
    then: impl FnOnce(&Program, &Target) -> Result<T>,
) -> Result<T> {
    let files = texts.iter().enumerate().map(|(input, text)| File::of_text(input, "text", text));
    let files: Vec<_> = files.collect::<Result<_>>()?;
    let inputs = vec![Input::object("text", &[]); texts.len()];
    let program = Program::resolve(&files, &inputs, &gfxlink_linker::Options::default(), false)?;
    let options = Options { processor: Processor::from_name("gfx90a"), ..Options::default() };
    then(&program, &Target::of(&program, &options)?)
}

/// The plan if every trial succeeds, and every import of a closed unit is still needed.
pub(crate) fn all_units(planner: &Planner) -> Vec<Unit> {
    let (mut units, open) = planner.closed_units();
    let members = units.iter().flat_map(|unit| &unit.members);
    let imports =
        members.filter(|it| it.needs_owner()).filter_map(|it| planner.lookup(it.name.as_bytes()));
    units.extend(planner.other_units(&open, &imports.collect::<Vec<_>>()));
    units
}

pub(crate) fn text_of(program: &Program, target: &Target, unit: &Unit) -> Result<String> {
    let texts: Vec<_> = program.files.iter().map(|file| file.text()).collect::<Result<_>>()?;
    let modules =
        texts.iter().map(|text| Module::parse(text).map_err(|error| Error::input("text", error)));
    let modules: Modules =
        (0..).zip(modules).map(|(at, module)| Ok((at, module?))).collect::<Result<_>>()?;
    Ok(slice(program, target, unit, &modules))
}
