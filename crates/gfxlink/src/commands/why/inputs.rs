//! Explains a kernel from a link's inputs, by analysing the link without writing it.

use std::collections::HashMap;
use std::path::Path;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::container::{self, Found, Options, Skipped};
use gfxlink_inspect::kernel::{Kernel, kernels};
use gfxlink_inspect::source::function_lines;
use gfxlink_linker::{Analysis, Input, Severity};

use super::choice::Choice;
use super::{Answer, Args};
use crate::binaries::Origin;
use crate::commands::link;
use crate::failure::{Failure, Outcome};
use crate::story::Story;
use crate::{input, terminal, words};

/// Whether this is a response file, device code that is not linked yet, or an archive of such.
pub(super) fn is_link_input(path: &Path) -> bool {
    // A pipe can be read only once.
    if !path.is_file() {
        return path.as_os_str().as_encoded_bytes().starts_with(b"@");
    }
    let Ok(contents) = input::open(path) else { return false };
    let found = container::walk(&contents, &Options::default(), |object| Ok(object.is_linked()));
    let is_unlinked = |found: &Found<bool>| {
        matches!(
            found,
            Found::Code(false) | Found::Skipped(Skipped::Bitcode | Skipped::ThinMember(_))
        )
    };
    found.iter().any(|(place, found)| place.steps.is_empty() && is_unlinked(found))
}

pub(super) fn explain(args: &Args, print: impl FnOnce(Answer) -> Outcome) -> Outcome {
    let files = args.files.iter().map(|file| file.clone().into_os_string());
    link::analyzed(files.chain(args.link_words.iter().cloned()).collect(), |inputs, analysis| {
        if !args.selection.includes(&analysis.target().to_string()) {
            return Err(Failure::Error(format!("these inputs are for {}", analysis.target())));
        }
        let names = || analysis.kernels().iter().map(|kernel| &*kernel.name);
        let name = Choice::settle(&args.kernel, [Choice::new(&args.kernel, names())].iter())?;
        let position = names().position(|other| other == name).expect("it was chosen from these");
        print(answer(analysis, inputs, position)?)?;
        if analysis.report().is_refusal() {
            let errors = words::count(analysis.report().count(Severity::Error), "error");
            terminal::note(format_args!(
                "this link is refused with {errors}, which `gfxlink link` prints"
            ));
        }
        Ok(())
    })
}

fn answer(analysis: &Analysis, inputs: &[Input], position: usize) -> Outcome<Answer> {
    let linked = &analysis.kernels()[position];
    let home = &inputs[linked.input];
    let path = Path::new(home.name());
    let object = CodeObject::parse(home.bytes()).map_err(|error| Failure::at(path, error))?;
    let own = kernels(&object).map_err(|error| Failure::at(path, error))?;
    let own = own.into_iter().find(|kernel| kernel.name == linked.name);
    let own = own
        .ok_or_else(|| Failure::at(path, "its metadata and its symbols name different kernels"))?;
    let kernel = own.with(|kernel: &mut Kernel| {
        kernel.target = analysis.target().to_string();
        (kernel.vgprs, kernel.agprs, kernel.sgprs) = (linked.vgprs, linked.agprs, linked.sgprs);
        (kernel.lds, kernel.scratch) = (linked.lds, linked.stack);
        kernel.dynamic_stack = Some(linked.dynamic_stack);
        kernel.workgroup_max = kernel.workgroup_max.min(Some(linked.max_workgroup_size));
    });
    let mut why = analysis.explainer().explain(position).map(|it| Story::new(&kernel, it));
    why.iter_mut().for_each(|story| add_lines(story, inputs));
    Ok(Answer {
        origin: Origin::whole_file(path),
        kernel,
        why,
        vgpr_budget: Some(linked.vgpr_budget),
        refused: Some(analysis.report().is_refusal()),
    })
}

fn add_lines(story: &mut Story, inputs: &[Input]) {
    let mut by_file = HashMap::<_, Vec<_>>::new();
    story.frames().for_each(|frame| by_file.entry(frame.file.clone()).or_default().push(frame));
    for input in inputs {
        let Some(frames) = by_file.get_mut(input.name()) else { continue };
        let Ok(object) = CodeObject::parse(input.bytes()) else { continue };
        let lines = function_lines(&object, |_| true).into_iter();
        let lines: HashMap<_, _> = lines.map(|(symbol, line)| (symbol.name, line)).collect();
        for frame in frames.iter_mut().filter(|frame| frame.source.is_none()) {
            frame.source = lines.get(frame.function.as_bytes()).cloned();
        }
    }
}
