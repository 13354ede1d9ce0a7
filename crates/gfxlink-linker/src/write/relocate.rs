//! An input section's bytes in the output: copied, with its relocations applied.

use gfxlink_abi::relocation::{Base, Part, Type};

use super::Image;
use super::values::{UNUSUAL, Value, value};
use crate::Analysis;
use crate::diagnostic::{Cause, Diagnostic, quoted};
use crate::ids::{FileId, VariableId};
use crate::parse::relocation::Relocation;
use crate::parse::sections::Role;
use crate::parse::symbols::{Place, Spot};
use crate::prefetch::fetch_pages;
use crate::resolve::Resolved;

/// What debug sections hold for code that is not linked. In the two old list formats, all ones
/// starts a new base address, so they get the next value down.
fn tombstone(section: &[u8]) -> u64 {
    if matches!(section, b".debug_ranges" | b".debug_loc") { u64::MAX - 1 } else { u64::MAX }
}

impl Image<'_, '_> {
    pub(super) fn render_section(
        &self,
        file: FileId,
        index: u32,
        out: &mut Vec<u8>,
    ) -> Result<(), Box<Diagnostic>> {
        let object = &self.analysis.program.objects[file];
        let (section, start) = (object.section(index), out.len());
        let is_unloaded = section.role == Role::Unloaded;
        if is_unloaded && let Some(strings) = self.strings.bytes(file, index) {
            out.extend_from_slice(strings);
            return Ok(());
        }
        let trimmed = self.frames.of(file, index);
        fetch_pages(&section.bytes);
        match trimmed {
            Some(trimmed) => trimmed.render(&section.bytes, out),
            None => out.extend_from_slice(&section.bytes),
        }
        let bytes = &mut out[start..];
        self.descriptors.patch(self.analysis, (file, index), bytes);
        let address = self.layout.placed[file][index as usize].address;
        // Fetched in a loop of their own, the values' cache misses overlap.
        let globals = self.analysis.program.symbols.globals_of(file);
        let fetched = if globals.len() <= section.relocations.len() { globals } else { &[] };
        let fetched: Vec<_> = fetched.iter().map(|&id| self.values.globals[id]).collect();
        let (first_global, is_code) = (object.symbols.first_global, section.role == Role::Code);
        for relocation in object.relocations(index) {
            let relocation = relocation?;
            let Relocation { offset, kind, symbol, addend } = relocation;
            let fetched = fetched.get(symbol.wrapping_sub(first_global) as usize);
            let fetched = fetched.filter(|&&it| it != UNUSUAL).map(|&it| u64::from(it));
            // A shortcut for most relocations: the two halves of a call.
            if let (Type::Rel32Lo | Type::Rel32Hi, Some(target), true) = (kind, fetched, is_code) {
                let distance = target.wrapping_add_signed(addend).wrapping_sub(address + offset);
                let half = distance >> (32 * u32::from(kind == Type::Rel32Hi));
                put(&mut bytes[offset as usize..], (half as u32).to_le_bytes());
                continue;
            }
            let spot = Spot { section: index, offset };
            let Some(offset) =
                trimmed.map_or(Some(offset), |t| t.moved(offset, kind.part().size()))
            else {
                continue;
            };
            let target = match section.role {
                // A frame describes its own file's code, whichever file's symbol wins.
                Role::Frames if let Place::Section(own) = object.symbols.place(symbol) => {
                    value(&self.layout, Resolved::In(file, own))
                }
                _ if is_unloaded && let Some(value) = self.string_value(file, relocation) => value,
                _ => fetched.map_or_else(|| self.value(file, symbol), Value::Number),
            };
            let field = &mut bytes[offset as usize..];
            let target = match (kind.base(), target) {
                (Base::Got, _) => {
                    self.values.got_address + self.got.offset(self.analysis, file, symbol)
                }
                (_, Value::Number(number)) => number,
                (_, Value::Lds(variable)) => self.lds_value(file, spot, variable),
                (Base::Absolute, Value::Absent) if section.role.is_loaded() => 0,
                (_, Value::Absent) => {
                    let filler = if section.role.is_loaded() { 0 } else { tombstone(section.name) };
                    let size = kind.part().size();
                    field[..size].copy_from_slice(&filler.to_le_bytes()[..size]);
                    continue;
                }
            };
            let origin = if kind.base() == Base::Absolute { 0 } else { address + offset };
            let result = target.wrapping_add_signed(addend).wrapping_sub(origin);
            if store(field, kind.base(), kind.part(), result).is_none() {
                return Err(self.out_of_range(file, spot, relocation, result));
            }
        }
        Ok(())
    }

    /// What a symbol in merged strings is worth, for this relocation alone.
    #[inline]
    fn string_value(&self, file: FileId, relocation: Relocation) -> Option<Value> {
        let program = &self.analysis.program;
        let Resolved::In(owner, spot) = program.resolve(file, relocation.symbol) else {
            return None;
        };
        if !program.objects[owner].section(spot.section).has_mergeable_strings() {
            return None;
        }
        // With a section's symbol, it is the addend that names the string.
        let kind = program.objects[file].symbols.get(relocation.symbol).st_type();
        let distance = if kind == object::elf::STT_SECTION { relocation.addend } else { 0 };
        let (holder, spot) = self.strings.moved(owner, spot.plus(distance))?;
        self.layout.address(holder, spot.plus(distance.wrapping_neg())).map(Value::Number)
    }

    fn lds_value(&self, file: FileId, spot: Spot, variable: VariableId) -> u64 {
        let Analysis { program, placement, .. } = self.analysis;
        let functions = &program.functions.of_file[file];
        let user = || functions.node(functions.owner(functions.containing(spot)));
        placement.value(variable, &program.symbols.variables[variable], user).into()
    }

    #[cold]
    fn out_of_range(
        &self,
        file: FileId,
        spot: Spot,
        relocation: Relocation,
        value: u64,
    ) -> Box<Diagnostic> {
        let object = &self.analysis.program.objects[file];
        let target = match object.symbols.name(relocation.symbol) {
            [] => String::new(),
            name => format!(" for {}", quoted(name)),
        };
        let (kind, place) = (relocation.kind, object.describe(spot));
        let message = format!("{place}: the {}{target} cannot hold {}", kind.name(), value as i64);
        let help = match (kind.part(), object.section(spot.section).role) {
            (Part::Branch, _) => {
                "a branch reaches 128 KiB; jump through s_getpc and s_setpc instead"
            }
            (_, Role::Unloaded) => "link with --strip-debug, or compile with -gdwarf64",
            _ => "use a pair of @lo and @hi relocations, or a 64-bit one",
        };
        Diagnostic::in_file(Cause::Relocation, object.name, message).help(help).into()
    }
}

/// `None` if the value does not fit.
#[inline]
fn store(field: &mut [u8], base: Base, part: Part, value: u64) -> Option<()> {
    let signed = value as i64;
    let word = match part {
        Part::Low => value as u32,
        Part::High => (value >> 32) as u32,
        Part::Word => match base {
            Base::Relative => i32::try_from(signed).ok()? as u32,
            Base::Absolute if signed < 0 => i32::try_from(signed).ok()? as u32,
            _ => u32::try_from(value).ok()?,
        },
        Part::Double => return put(field, value.to_le_bytes()),
        Part::Branch if signed % 4 != 0 => return None,
        Part::Branch => {
            return put(field, i16::try_from(signed / 4 - 1).ok()?.to_le_bytes());
        }
        _ => return Some(()),
    };
    put(field, word.to_le_bytes())
}

#[inline]
fn put<const N: usize>(field: &mut [u8], bytes: [u8; N]) -> Option<()> {
    *field.first_chunk_mut()? = bytes;
    Some(())
}
