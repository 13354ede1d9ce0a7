//! Finds the code objects in any file that holds AMD GPU code.
//!
//! Each format has a module that splits its bytes into parts. Containers nest, so [`walk`] looks
//! at every part's content again. Damage to one part never hides its neighbours.

mod archive;
mod bundle;
mod compressed;
mod format;
mod host;
pub(crate) mod inflate;
mod kpack;
mod offload;
mod part;
mod search;
#[cfg(test)]
mod tests;
mod zip;

use std::fmt;
use std::ops::Deref;

use gfxlink_abi::code_object::{CodeObject, CodeObjectError};
use rayon::prelude::*;

use format::Format;
use inflate::{Inflater, Packed};
use part::{Content, Expect, Label, Part};

/// A wheel around an archive of objects with compressed bundles is seven levels deep.
const MAX_DEPTH: usize = 16;
/// Parts that inflate to more than this are taken one at a time, whatever the number of cores.
const LARGE_PART: u64 = 256 << 20;
/// Smaller parts share their pages with their neighbours.
const WORTH_A_VIEW: usize = 64 << 10;

/// The default of [`Options::max_inflated`].
pub const DEFAULT_MAX_INFLATED: u64 = 8 << 30;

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
}

impl Place {
    fn child(&self, label: Label) -> Self {
        let mut place = self.clone();
        match label {
            Label::None => {}
            Label::Member(name) => {
                place.members.push(name);
                place.steps.clear();
            }
            Label::Step(step) => place.steps.push(step),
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
    Unreadable(String),
}

/// Whether a file that starts with these bytes is of a kind that can hold GPU code.
pub fn is_recognised(start: &[u8]) -> bool {
    Format::of(start).is_some()
}

/// Calls `visit` on every code object in `bytes`, on all cores. The results are in file order.
///
/// An error from `visit` becomes [`Found::Unreadable`].
pub fn walk<T: Send>(
    bytes: &[u8],
    options: &Options,
    visit: impl Fn(&CodeObject) -> Result<T, String> + Sync,
) -> Vec<(Place, Found<T>)> {
    let inflater = Inflater::new(options.max_inflated, bytes.len());
    let walker = Walker { visit: &visit, file: bytes, reopen: options.reopen, inflater };
    walker.bytes(bytes, Expect::Anything, Level::default())
}

type Findings<T> = Vec<(Place, Found<T>)>;

struct Walker<'w, T> {
    visit: &'w (dyn Fn(&CodeObject) -> Result<T, String> + Sync),
    file: &'w [u8],
    reopen: &'w (dyn Fn() -> Option<View> + Sync),
    inflater: Inflater,
}

#[derive(Default)]
struct Level {
    place: Place,
    depth: usize,
    /// The bytes that the enclosing parts have inflated to.
    inflated: u64,
}

impl Level {
    fn only<T>(self, found: Found<T>) -> Findings<T> {
        vec![(self.place, found)]
    }
}

impl<T: Send> Walker<'_, T> {
    fn bytes(&self, bytes: &[u8], expect: Expect, level: Level) -> Findings<T> {
        let parts = match (expect, Format::of(bytes)) {
            (Expect::Embedded, _) | (Expect::Anything, None) => Ok(search::embedded(bytes)),
            (Expect::Bundle, _) => bundle::parts(bytes),
            (Expect::OffloadBinary, _) => offload::parts(bytes),
            (Expect::Series, _) | (_, Some(Format::Series)) => {
                Ok(search::series(bytes, &self.inflater))
            }
            (_, Some(Format::CodeObject)) => return level.only(self.code_object(bytes)),
            (_, Some(Format::Bitcode)) => return level.only(Found::Skipped(Skipped::Bitcode)),
            (_, Some(Format::SpirV)) => return level.only(Found::Skipped(Skipped::SpirV)),
            (Expect::Code, None | Some(Format::Host)) => {
                Err("damaged code object: it does not start like one".into())
            }
            (_, Some(Format::Host)) => Ok(host::parts(bytes)),
            (_, Some(Format::Archive)) => archive::parts(bytes),
            (_, Some(Format::Kpack)) => kpack::parts(bytes),
            (_, Some(Format::Zip)) => zip::parts(bytes),
            (Expect::Recognised, None) => Ok(Vec::new()),
        };
        match parts.and_then(|parts| part::without_overlap(parts, bytes)) {
            Ok(parts) => self.parts(parts, &level),
            Err(cause) => level.only(Found::Unreadable(cause)),
        }
    }

    fn code_object(&self, bytes: &[u8]) -> Found<T> {
        match CodeObject::parse(bytes) {
            Ok(object) => (self.visit)(&object).map_or_else(Found::Unreadable, Found::Code),
            Err(CodeObjectError::NotHsa(_)) => Found::Skipped(Skipped::Graphics),
            Err(error) => Found::Unreadable(error.to_string()),
        }
    }

    fn parts(&self, parts: Vec<Part>, parent: &Level) -> Findings<T> {
        let is_large = |part: &Part| match &part.content {
            Content::Packed(packed, _) => packed.size > LARGE_PART,
            _ => false,
        };
        let visit = |part| self.part(part, parent);
        if parts.iter().any(is_large) {
            parts.into_iter().flat_map(visit).collect()
        } else {
            parts.into_par_iter().with_max_len(1).flat_map_iter(visit).collect()
        }
    }

    fn part(&self, part: Part, parent: &Level) -> Findings<T> {
        let place = parent.place.child(part.label);
        let level = Level { place, depth: parent.depth + 1, inflated: parent.inflated };
        match part.content {
            _ if level.depth > MAX_DEPTH => level.only(Found::Unreadable(format!(
                "containers are nested more than {MAX_DEPTH} deep"
            ))),
            Content::Plain(bytes, expect) => match self.reopened(bytes, expect) {
                Some((view, start)) => self.bytes(&view[start..][..bytes.len()], expect, level),
                None => self.bytes(bytes, expect, level),
            },
            Content::Packed(packed, expect) => self.packed(&packed, expect, level),
            Content::Skipped(skipped) => level.only(Found::Skipped(skipped)),
            Content::Unreadable(cause) => level.only(Found::Unreadable(cause)),
        }
    }

    /// A new view of the file and the place of `part` in it, if `part` is worth one.
    fn reopened(&self, part: &[u8], expect: Expect) -> Option<(View, usize)> {
        let is_worth_it =
            part.len() >= WORTH_A_VIEW && matches!(expect, Expect::Code | Expect::Embedded);
        let start = self.file.element_offset(part.first()?).filter(|_| is_worth_it)?;
        Some(((self.reopen)().filter(|view| view.len() == self.file.len())?, start))
    }

    fn packed(&self, packed: &Packed, expect: Expect, level: Level) -> Findings<T> {
        if expect == Expect::Recognised && packed.start().is_ok_and(|start| !is_recognised(&start))
        {
            return Vec::new();
        }
        match self.inflater.inflate(packed, level.inflated) {
            Ok(bytes) => {
                let inflated = level.inflated + packed.size;
                self.bytes(&bytes, expect, Level { inflated, ..level })
            }
            Err(cause) => level.only(Found::Unreadable(cause)),
        }
    }
}
