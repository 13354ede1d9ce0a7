//! The result: objects, and their places in the link.

use gfxlink_abi::magic::is_bitcode;
use gfxlink_linker::Input;

/// An object that was made from bitcode.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// The position of the input whose place it takes in the link.
    pub input: usize,
    /// What messages should call it: its source's name, where that is known.
    pub name: String,
    /// The object file.
    pub bytes: Vec<u8>,
    /// The compiler's warnings and remarks, from now or from when the cache was filled.
    pub diagnostics: String,
}

/// The objects that replace a link's bitcode.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// In the order of the inputs.
    objects: Vec<Object>,
    /// The inputs that are objects and belong to the link.
    kept: Vec<usize>,
}

impl Compiled {
    pub(crate) fn new(mut objects: Vec<Object>, kept: Vec<usize>) -> Self {
        objects.sort_by_key(|object| object.input);
        Self { objects, kept }
    }

    /// The new objects. Files with no live code have none.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    /// What to link in place of `inputs`, which must be those that were compiled: the new objects
    /// and the inputs that were objects, in order. Archive members are already chosen.
    pub fn link_inputs<'a>(&'a self, inputs: &[Input<'a>]) -> Vec<Input<'a>> {
        self.placed(inputs).into_iter().map(|(_, input)| input).collect()
    }

    /// The same, each with its position among the original inputs.
    pub(crate) fn placed<'a>(&'a self, inputs: &[Input<'a>]) -> Vec<(usize, Input<'a>)> {
        let kept = self.kept.iter().filter_map(|&at| Some((at, inputs.get(at)?)));
        let kept = kept.filter(|(_, input)| !is_bitcode(input.bytes()));
        let kept = kept.map(|(at, input)| (at, Input::object(input.name(), input.bytes())));
        let made = self.objects.iter().map(|new| (new.input, Input::object(&new.name, &new.bytes)));
        let mut all: Vec<_> = kept.chain(made).collect();
        all.sort_by_key(|(at, _)| *at);
        all
    }
}
