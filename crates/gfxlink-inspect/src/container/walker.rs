//! The descent from a file to its code objects, whatever the formats on the way.

use gfxlink_abi::code_object::{CodeObject, CodeObjectError};
use gfxlink_abi::threads::{self, Grain};

use super::format::Format;
use super::inflate::{Inflater, Packed};
use super::part::{self, Content, Expect, Part};
use super::{ContainerError, Found, Options, Packing, Place, Skipped, View, is_text};
use super::{archive, bundle, host, kpack, offload, search, zip};
use crate::ReadError;

/// A wheel around an archive of objects with compressed bundles is seven levels deep.
const MAX_DEPTH: usize = 16;
/// Parts that inflate to more than this are taken one at a time, whatever the number of cores.
pub(crate) const LARGE_PART: u64 = 256 << 20;
/// Smaller parts share their pages with their neighbours.
pub(super) const WORTH_A_VIEW: usize = 64 << 10;
/// The OS ABIs of old Mesa, PAL and Mesa. Any other that is not HSA's is damage.
const GRAPHICS_ABIS: [u8; 3] = [0, 65, 66];

type Findings<T> = Vec<(Place, Found<T>)>;

pub(super) struct Walker<'w, T> {
    visit: &'w (dyn Fn(&CodeObject) -> Result<T, ReadError> + Sync),
    pub(super) bitcode: fn(&[u8]) -> Found<T>,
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

impl<'w, T: Send> Walker<'w, T> {
    pub(super) fn new(
        file: &'w [u8],
        options: &Options<'w>,
        visit: &'w (dyn Fn(&CodeObject) -> Result<T, ReadError> + Sync),
    ) -> Self {
        let inflater = Inflater::new(options.max_inflated, file.len());
        let bitcode = |_: &[u8]| Found::Skipped(Skipped::Bitcode);
        Self { visit, bitcode, file, reopen: options.reopen, inflater }
    }

    pub(super) fn run(&self) -> Findings<T> {
        self.bytes(self.file, Expect::Anything, Level::default())
    }

    fn bytes(&self, bytes: &[u8], expect: Expect, level: Level) -> Findings<T> {
        let parts = match (expect, Format::of(bytes)) {
            (Expect::Embedded, _) | (Expect::Anything, None) => Ok(search::embedded(bytes)),
            (Expect::Bundle, _) => bundle::parts(bytes, Packing::Bundle),
            (Expect::Inflated(version), _) => bundle::parts(bytes, Packing::Compressed(version)),
            (Expect::OffloadBinary, _) => offload::parts(bytes),
            (Expect::OffloadBody(table), _) => table.parts(bytes),
            (Expect::Series, _) | (_, Some(Format::Series)) => {
                Ok(search::series(bytes, &self.inflater))
            }
            (_, Some(Format::CodeObject)) => return level.only(self.code_object(bytes)),
            (_, Some(Format::Bitcode)) => return level.only((self.bitcode)(bytes)),
            (_, Some(Format::SpirV)) => return level.only(Found::Skipped(Skipped::SpirV)),
            (Expect::Code, None | Some(Format::Host)) => {
                Err(ContainerError::damaged("code object", "it does not start like one"))
            }
            (_, Some(Format::Host)) => Ok(host::parts(bytes)),
            (_, Some(Format::Archive)) => archive::parts(bytes),
            (_, Some(Format::Kpack)) => kpack::parts(bytes),
            (_, Some(Format::Zip)) => zip::parts(bytes),
            (Expect::Recognised, None) => Ok(Vec::new()),
        };
        match parts.and_then(|parts| part::without_overlap(parts, bytes)) {
            Ok(parts) => self.parts(parts, &level),
            Err(cause) => level.only(Found::Unreadable(cause.into())),
        }
    }

    fn code_object(&self, bytes: &[u8]) -> Found<T> {
        match CodeObject::parse(bytes) {
            Ok(object) => (self.visit)(&object).map_or_else(Found::Unreadable, Found::Code),
            Err(CodeObjectError::NotHsa(abi)) if GRAPHICS_ABIS.contains(&abi) => {
                Found::Skipped(Skipped::Graphics)
            }
            Err(error) => Found::Unreadable(error.into()),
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
            threads::consume(parts, Grain::Items, visit).into_iter().flatten().collect()
        }
    }

    fn part(&self, part: Part, parent: &Level) -> Findings<T> {
        let place = parent.place.child(part.label);
        let level = Level { place, depth: parent.depth + 1, inflated: parent.inflated };
        match part.content {
            _ if level.depth > MAX_DEPTH => {
                level.only(Found::Unreadable(ContainerError::TooDeep(MAX_DEPTH).into()))
            }
            Content::Plain(bytes, expect) => match self.reopened(bytes, expect) {
                Some((view, start)) => self.bytes(&view[start..][..bytes.len()], expect, level),
                None => self.bytes(bytes, expect, level),
            },
            Content::Packed(packed, expect) => self.packed(&packed, expect, level),
            Content::Skipped(skipped) => level.only(Found::Skipped(skipped)),
            Content::Unreadable(cause) => level.only(Found::Unreadable(cause.into())),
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
        // Most members of a wheel are text, which holds no code object.
        let is_barren = |start: Vec<u8>| is_text(&start);
        if expect == Expect::Anything && packed.start().is_ok_and(is_barren) {
            return Vec::new();
        }
        match self.inflater.inflate(packed, level.inflated) {
            Ok(bytes) => {
                let inflated = level.inflated + packed.size;
                self.bytes(&bytes, expect, Level { inflated, ..level })
            }
            Err(cause) => level.only(Found::Unreadable(cause.into())),
        }
    }
}
