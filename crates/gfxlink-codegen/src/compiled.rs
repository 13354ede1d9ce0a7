//! The result: objects, and their places in the link.

use gfxlink_abi::sort::Sort;
use gfxlink_linker::Input;

/// An object that was made from one unit of the bitcode.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// The position of the input whose place it takes in the link.
    pub input: usize,
    /// What messages should call it: the source of its first definition, where that is known.
    pub name: String,
    /// What it holds, such as "kernel `step` and 3 more (main.hip)".
    pub unit: String,
    /// The symbol and the source of each function that came from another source, sorted.
    pub sources: Vec<(String, String)>,
    /// The object file.
    pub bytes: Vec<u8>,
    /// The compiler's warnings and remarks, from now or from when the cache was filled.
    pub diagnostics: String,
    /// Its part of the optimisation record, if the options ask for one.
    pub optimization_record: Vec<u8>,
}

/// The objects that replace a link's bitcode.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// In the order of the inputs.
    objects: Vec<Object>,
    /// The inputs that are objects and belong to the link.
    kept: Vec<usize>,
    emitted: Option<Vec<u8>>,
}

impl Compiled {
    pub(crate) fn new(objects: Vec<Object>, kept: Vec<usize>) -> Self {
        Self { objects, kept, emitted: None }
    }

    pub(crate) fn of_objects(kept: Vec<usize>) -> Self {
        Self::new(Vec::new(), kept)
    }

    pub(crate) fn of_emitted(bytes: Vec<u8>) -> Self {
        Self { emitted: Some(bytes), ..Self::of_objects(Vec::new()) }
    }

    /// The new objects.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    /// The whole program as bitcode or assembly, if an LTO option asked for that in place of objects.
    pub fn emitted(&self) -> Option<&[u8]> {
        self.emitted.as_deref()
    }

    /// What to link in place of `inputs`, which must be those that were compiled: the new objects
    /// and the inputs that were objects, in order.
    pub fn link_inputs<'a>(&'a self, inputs: &[Input<'a>]) -> Vec<Input<'a>> {
        let kept = self.kept.iter().filter_map(|&at| Some((at, inputs.get(at)?)));
        // With bitcode in the link, the archive members are already chosen.
        let kept = kept.map(|(at, input)| match self.kept.len() == inputs.len() {
            true => (at, input.clone()),
            false => (at, Input::object(input.name(), input.bytes())),
        });
        let made = self
            .objects
            .iter()
            .map(|new| (new.input, Input::compiled(&new.name, &new.bytes, &new.sources)));
        let mut all: Vec<_> = kept.chain(made).collect();
        all.order_by(|(at, _)| *at);
        all.into_iter().map(|(_, input)| input).collect()
    }
}
