//! Finds the code objects in any file that holds AMD GPU code.
//!
//! Each format has a module that splits its bytes into parts. Containers nest, so [`walk`] looks
//! at every part's content again. Damage to one part never hides its neighbours.

mod archive;
pub(crate) mod bundle;
pub(crate) mod compressed;
mod error;
pub(crate) mod format;
mod host;
pub(crate) mod inflate;
mod kpack;
pub(crate) mod offload;
pub(crate) mod part;
pub(crate) mod search;
#[cfg(test)]
mod tests;
mod walker;
mod zip;

use std::fmt;
use std::ops::Deref;
use std::sync::{Mutex, PoisonError};

use gfxlink_abi::code_object::CodeObject;

use crate::ReadError;
pub use error::ContainerError;
use format::Format;
use part::Label;
pub(crate) use walker::LARGE_PART;
use walker::Walker;

/// The default of [`Options::max_inflated`].
const DEFAULT_MAX_INFLATED: u64 = 8 << 30;

/// A file's bytes, and whatever keeps them in memory.
pub type View = Box<dyn Deref<Target = [u8]>>;

/// How to walk a file.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Options<'a> {
    /// The most bytes that a compressed part, with the parts around it, may inflate to. All the
    /// parts of a file may together inflate to this plus 1,000 times the file's size.
    pub max_inflated: u64,
    /// Gives another view of the same file. Large code objects are then each read through one that
    /// is dropped afterwards, so that the pages of a mapped file do not pile up in memory.
    pub reopen: &'a (dyn Fn() -> Option<View> + Sync),
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { max_inflated: DEFAULT_MAX_INFLATED, reopen: &|| None }
    }
}

/// Where something is in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The members of archives and wheels that lead to it, outermost first.
    pub members: Vec<String>,
    /// The way from the last member on: sections, offsets and entries.
    pub steps: Vec<String>,
    /// The innermost entry that it is in, of a container that has code for several targets.
    pub entry: Option<Entry>,
}

/// One of the alternatives in a container that has code for several targets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The kind of container.
    pub packing: Packing,
    /// What the container says that it is for, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`.
    pub id: String,
    /// Its position in a bundle; otherwise 0.
    pub index: usize,
    /// How many of the place's steps lead to the container.
    pub depth: usize,
    /// In a bundle, the offset at which its row of the table ends; otherwise 0.
    pub table_end: u64,
}

/// A kind of container that has code for several targets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Packing {
    /// A bundle.
    Bundle,
    /// A compressed bundle of this version.
    Compressed(u16),
    /// The images of one host file: offload binaries, or the sections of an `-fgpu-rdc` object.
    Images,
    /// The code in a kpack archive for the bundle of this name.
    Kpack(String),
}

impl Place {
    pub(crate) fn child(&self, label: Label) -> Self {
        let mut place = self.clone();
        match label {
            Label::None => {}
            Label::Member(name) => {
                place.members.push(name);
                place.steps.clear();
                place.entry = None;
            }
            Label::Step(step) => place.steps.push(step),
            Label::Entry(step, entry) => {
                place.entry = Some(Entry { depth: place.steps.len(), ..entry });
                place.steps.push(step);
            }
        }
        place
    }
}

/// Something that holds or stands for GPU code, but has no kernels to read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skipped {
    /// LLVM bitcode.
    Bitcode,
    /// SPIR-V.
    SpirV,
    /// A code object for a graphics runtime.
    Graphics,
    /// A pointer to the kpack archives with these paths, to which the code was moved.
    KpackReference(Vec<String>),
    /// A thin archive's reference to the file with this path.
    ThinMember(String),
    /// A bundle in which no entry has any bytes.
    EmptyBundle,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bitcode => f.write_str("LLVM bitcode, which has no resources until it is linked"),
            Self::SpirV => f.write_str("SPIR-V, which has no resources until it is compiled"),
            Self::Graphics => f.write_str("code for a graphics runtime, which has no HSA kernels"),
            Self::KpackReference(paths) => {
                write!(f, "a reference to code in kpack archives: {}", paths.join(", "))
            }
            Self::ThinMember(path) => write!(f, "a reference to the file {path}"),
            Self::EmptyBundle => f.write_str("a bundle without code"),
        }
    }
}

/// What is at a [`Place`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found<T> {
    /// A code object, and what the visitor made of it.
    Code(T),
    /// No machine code.
    Skipped(Skipped),
    /// Something that cannot be read, and why.
    Unreadable(ReadError),
}

/// Whether a file that starts with these bytes is of a kind that can hold GPU code.
pub fn is_recognised(start: &[u8]) -> bool {
    Format::of(start).is_some()
}

/// Whether bytes are of no known format and, read as UTF-8 or after a byte-order mark as UTF-16,
/// have no control character that text lacks.
pub(crate) fn is_text(start: &[u8]) -> bool {
    let is_binary = |c: char| c.is_control() && !c.is_whitespace() && c != '\x1b';
    !is_recognised(start) && !gfxlink_text::source::decode(start).0.contains(is_binary)
}

/// Calls `visit` on every code object in `bytes`, on all cores. The results are in file order.
///
/// An error from `visit` becomes [`Found::Unreadable`].
pub fn walk<T: Send>(
    bytes: &[u8],
    options: &Options,
    visit: impl Fn(&CodeObject) -> Result<T, ReadError> + Sync,
) -> Vec<(Place, Found<T>)> {
    // The walker handles only the results' indices, so that it is compiled once.
    let results = Mutex::new(Vec::new());
    let findings = walk_indices(bytes, options, &|object| {
        let result = visit(object)?;
        let mut results = results.lock().unwrap_or_else(PoisonError::into_inner);
        results.push(Some(result));
        Ok(results.len() - 1)
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut restore = |found| match found {
        Found::<usize>::Code(index) => {
            Found::Code(results[index].take().expect("it is found once"))
        }
        Found::Skipped(what) => Found::Skipped(what),
        Found::Unreadable(cause) => Found::Unreadable(cause),
    };
    findings.into_iter().map(|(place, found)| (place, restore(found))).collect()
}

#[inline(never)]
fn walk_indices(
    bytes: &[u8],
    options: &Options,
    visit: &(dyn Fn(&CodeObject) -> Result<usize, ReadError> + Sync),
) -> Vec<(Place, Found<usize>)> {
    Walker::new(bytes, options, visit).run()
}

/// The device code that still awaits a link, as `-fgpu-rdc` objects hold it: bitcode and
/// relocatable code objects. A linked code object is `None`.
pub fn unlinked(bytes: &[u8], options: &Options) -> Vec<(Place, Found<Option<Vec<u8>>>)> {
    let copy = |object: &CodeObject| Ok((!object.is_linked()).then(|| object.bytes().to_vec()));
    let mut walker = Walker::new(bytes, options, &copy);
    walker.bitcode = |bytes| Found::Code(Some(bytes.to_vec()));
    walker.run()
}
