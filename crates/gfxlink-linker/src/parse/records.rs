//! An object's `.amdgpu.info`: what each function needs, calls and uses.

use gfxlink_abi::info::{self, Kind, Payload, flags};

use super::Damage;
use super::relocation::{ByOffset, Relocation};
use super::sections::{Role, Section};
use super::symbols::{Place, SymbolTable};
use crate::diagnostic::quoted;
use crate::needs::{Needs, Traits};
use crate::prefetch::{fetch, fetch_with};

/// A symbol and an addend: local functions are named by their section and offset.
#[derive(Clone, Copy)]
pub(crate) struct Named {
    pub(crate) symbol: u32,
    pub(crate) addend: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Link {
    Call(Named),
    /// An LDS symbol.
    Use(u32),
    /// The offset of a type ID.
    IndirectCall(u32),
    /// The offset of a type ID.
    TypeId(u32),
}

pub(crate) struct Record {
    pub(crate) function: Named,
    /// Absent if the record only adds links to a function.
    pub(crate) needs: Option<Needs>,
    links: std::ops::Range<u32>,
}

#[derive(Default)]
pub(crate) struct Records<'a> {
    pub(crate) list: Vec<Record>,
    links: Vec<Link>,
    strings: &'a [u8],
}

const PARTIAL_LINK: &str = "`ld -r` does this: give gfxlink the original objects";

impl<'a> Records<'a> {
    pub(super) fn read(
        sections: &[Section<'a>],
        symbols: &SymbolTable<'_>,
    ) -> Result<Self, Damage> {
        let named = |name: &'static str| {
            sections.iter().filter(move |s| s.role == Role::Records && s.name == name.as_bytes())
        };
        let mut string_sections = named(info::STRING_SECTION).filter_map(Section::borrowed_bytes);
        let mut records =
            Self { strings: string_sections.next().unwrap_or(&[]), ..Self::default() };
        if string_sections.next().is_some() {
            return Err(format!("there are several {} sections", info::STRING_SECTION));
        }
        named(info::SECTION).try_for_each(|section| records.read_section(section, symbols))?;
        records.list.shrink_to_fit();
        Ok(records)
    }

    /// Only before [`Self::forget_links`].
    pub(crate) fn links(&self, record: &Record) -> &[Link] {
        &self.links[record.links.start as usize..record.links.end as usize]
    }

    /// Once the scan has read them, their memory serves the later phases.
    pub(crate) fn forget_links(&mut self) {
        self.links = Vec::new();
    }

    pub(crate) fn fetch_list(&self) {
        fetch_with(&self.list, |record| record.function);
    }

    pub(crate) fn fetch_links(&self) {
        fetch(&self.links);
    }

    pub(crate) fn link_count(&self) -> usize {
        self.links.len()
    }

    pub(crate) fn type_id(&self, offset: u32) -> &'a [u8] {
        info::string_at(self.strings, offset).unwrap_or_default()
    }

    fn read_section(
        &mut self,
        section: &Section<'_>,
        table: &SymbolTable<'_>,
    ) -> Result<(), Damage> {
        fetch(&section.bytes);
        section.fetch_relocations();
        let mut relocations = ByOffset::new(section.relocations);
        self.links.reserve(section.relocations.len());
        for entry in info::entries(&section.bytes) {
            let entry = entry.map_err(|error| error.to_string())?;
            let fault = |what: &str| format!("the entry at offset {} {what}", entry.offset);
            let Some(kind) = entry.kind() else { continue };
            let mut named = Named { symbol: 0, addend: 0 };
            if kind.payload() == Payload::Symbol {
                let raw = relocations.find(entry.payload_offset() as u64);
                let raw = raw.ok_or_else(|| fault("has no relocation to name its symbol"))?;
                let Relocation { symbol, addend, .. } =
                    Relocation::read(raw, section.bytes.len(), table.len())?;
                let addend = addend.try_into().map_err(|_| fault("points outside a section"))?;
                named = Named { symbol, addend };
            }
            let string = || match info::string_at(self.strings, entry.number()) {
                Ok(_) => Ok(entry.number()),
                Err(error) => Err(format!("{error}; {PARTIAL_LINK}")),
            };
            let end = self.links.len() as u32;
            if kind == Kind::Function {
                self.list.push(Record { function: named, needs: None, links: end..end });
                continue;
            }
            let record = self.list.last_mut().ok_or_else(|| fault("belongs to no function"))?;
            self.links.push(match kind {
                Kind::Call => Link::Call(named),
                Kind::Use => match named.symbol {
                    symbol if matches!(table.place(symbol), Place::Lds | Place::Undefined) => {
                        Link::Use(symbol)
                    }
                    symbol => {
                        let name = quoted(table.name(symbol));
                        return Err(fault(&format!(
                            "uses {name}, no LDS variable; {PARTIAL_LINK}"
                        )));
                    }
                },
                Kind::IndirectCall => Link::IndirectCall(string()?),
                Kind::TypeId => Link::TypeId(string()?),
                _ => {
                    if let Some(stated) = stated_needs(kind, entry.number()) {
                        record.needs = Some(record.needs.unwrap_or_default().or(stated));
                    }
                    continue;
                }
            });
            record.links.end = end + 1;
        }
        Ok(())
    }
}

#[inline]
fn stated_needs(kind: Kind, number: u32) -> Option<Needs> {
    let mut needs = Needs::default();
    let count = u16::try_from(number).unwrap_or(u16::MAX);
    match kind {
        Kind::Sgprs => needs.sgprs = count,
        Kind::Vgprs => needs.vgprs = count,
        Kind::Agprs => needs.agprs = count,
        Kind::PrivateSize => needs.stack = number,
        Kind::WaveSize if number == 32 => needs.traits = Traits::WAVE32,
        Kind::WaveSize if number == 64 => needs.traits = Traits::WAVE64,
        Kind::Flags => {
            for (flag, meaning) in [
                (flags::VCC, Traits::VCC),
                (flags::FLAT_SCRATCH, Traits::FLAT_SCRATCH),
                (flags::DYNAMIC_STACK, Traits::DYNAMIC_FRAME),
                (flags::WAVE32, Traits::WAVE32),
            ] {
                if number & flag != 0 {
                    needs.traits |= meaning;
                }
            }
        }
        _ => return None,
    }
    Some(needs)
}
