//! A code object's instructions in one address space, with the symbols that bound its functions.
//!
//! A linked file keeps its own addresses. A relocatable one is linked as far as calls need it: its
//! sections are laid end to end, its code is relocated, and each undefined symbol and each slot of
//! the GOT gets a made-up address.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use gfxlink_abi::code_object::{
    CodeObject, CodeObjectError, KernelCode, Relocation, Section, Setup, Symbol, SymbolTable,
};
use gfxlink_abi::descriptor::Descriptor;
use gfxlink_abi::header::{self, Header};
use gfxlink_abi::relocation::{Base, Part, Type};
use gfxlink_abi::sort::Sort;
use object::elf;

use crate::function::Function;

/// Code must end below this address, where the made-up ones start.
const SLOTS: u32 = 0x8000_0000;
const UNDEFINED: u32 = 0xc000_0000;

/// A place in a code object, as its symbols and `llvm-objdump` give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The index of the section.
    pub section: usize,
    /// An address in a linked file; an offset in the section in a relocatable one.
    pub address: u64,
}

/// One section of code.
struct Region<'a> {
    start: u32,
    bytes: Cow<'a, [u8]>,
    origin: Location,
    /// How many words the regions before it have.
    words_before: usize,
}

impl Region<'_> {
    fn end_without_padding(&self) -> u32 {
        // `s_nop 0` and `s_code_end`.
        let is_padding =
            |word: &&[u8; 4]| [0xbf80_0000, 0xbf9f_0000].contains(&u32::from_le_bytes(**word));
        let padding = self.bytes.as_chunks().0.iter().rev().take_while(is_padding).count();
        self.start + (self.bytes.len() - 4 * padding) as u32
    }
}

struct FunctionSymbol<'a> {
    start: u32,
    /// 0 if it is not stated.
    size: u32,
    name: &'a [u8],
}

/// The code that may belong to a function.
pub(crate) struct Extent<'i> {
    pub(crate) range: Range<u32>,
    pub(crate) bytes: &'i [u8],
    /// The same, and the rest of their section.
    pub(crate) onward: &'i [u8],
    /// The index of its first word among all words of code.
    pub(crate) first_word: usize,
    pub(crate) bound: Bound,
}

/// What tells where a function ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bound {
    Size,
    /// Its symbol has no size, as is usual in assembly.
    NextSymbol,
    /// It has no symbol, and others without one may follow it.
    Nothing,
}

/// The machine code of one code object.
///
/// Addresses in it have 32 bits; [`locate`](Self::locate) gives the file's own.
pub struct Image<'a> {
    /// Sorted, and apart.
    regions: Vec<Region<'a>>,
    /// Sorted, and one to an address.
    functions: Vec<FunctionSymbol<'a>>,
    /// The functions without instructions, as a compiler leaves one that cannot be reached.
    empty: HashSet<&'a [u8]>,
    /// For a relocatable file, the address of each section.
    bases: Option<HashMap<usize, u32>>,
    /// What the pointers that never change hold.
    pointers: HashMap<u32, u32>,
    /// For a relocatable file, where each descriptor and each relocated branch leads.
    leads: HashMap<u32, u32>,
    undefined: HashMap<u32, &'a [u8]>,
}

fn has(section: &Section, flag: elf::SectionFlags) -> bool {
    section.flags & flag.0 != 0
}

impl<'a> Image<'a> {
    /// Finds the code. Sections that overlap, or that end above 2 GiB, are left out.
    ///
    /// # Errors
    /// If the symbols cannot be read.
    pub fn new(object: &CodeObject<'a>) -> Result<Self, CodeObjectError> {
        let (regions, functions, empty, pointers, leads, undefined) = Default::default();
        let bases = (!object.is_linked()).then(|| lay_out(object));
        let mut image = Self { regions, functions, empty, bases, pointers, leads, undefined };
        image.add_regions(object);
        let symbols = object.best_symbols()?;
        image.add_functions(&symbols);
        if object.is_linked() {
            image.read_pointers(object)?;
        } else {
            image.relocate(object, &symbols);
        }
        Ok(image)
    }

    /// Bare instructions from address 0 on, without symbols. Only their first 2 GiB count.
    pub fn of_code(bytes: &'a [u8]) -> Self {
        let bytes = bytes[..bytes.len().min(SLOTS as usize) & !3].into();
        let origin = Location { section: 0, address: 0 };
        let regions = vec![Region { start: 0, bytes, origin, words_before: 0 }];
        let (functions, empty, pointers, leads, undefined) = Default::default();
        Self { regions, functions, empty, bases: None, pointers, leads, undefined }
    }

    fn add_regions(&mut self, object: &CodeObject<'a>) {
        // Version 1 marks its code with a flag of its own.
        let is_code = |it: &Section| has(it, elf::SHF_EXECINSTR) || it.is_named(".hsatext");
        let mut sections: Vec<_> = object.sections().filter(is_code).collect();
        sections.order_by(|section| section.address);
        let (mut end, mut words_before) = (0, 0);
        for section in sections {
            let address = if object.is_linked() { section.address } else { 0 };
            let origin = Location { section: section.index, address };
            let Some(start) = self.address_of(origin) else { continue };
            let bytes = &section.data[..section.data.len() & !3];
            let fits = u64::from(start) + bytes.len() as u64 <= SLOTS.into()
                && 4 * words_before + bytes.len() <= object.bytes().len();
            if fits && start % 4 == 0 && !bytes.is_empty() && (start >= end || !object.is_linked())
            {
                self.regions.push(Region { start, bytes: bytes.into(), origin, words_before });
                (end, words_before) = (start + bytes.len() as u32, words_before + bytes.len() / 4);
            }
        }
        self.regions.order_by(|region| region.start);
    }

    fn add_functions(&mut self, symbols: &[Symbol<'a>]) {
        for symbol in
            symbols.iter().filter(|it| [elf::STT_FUNC.0, Header::SYMBOL_TYPE].contains(&it.kind))
        {
            if let Some(start) = self.address_of_symbol(symbol) {
                let size = symbol.size.try_into().unwrap_or(u32::MAX);
                self.functions.push(FunctionSymbol { start, size, name: symbol.name });
            }
        }
        // Global symbols come last, and are better names than their local aliases.
        self.functions.reverse();
        self.functions.order_by(|function| (function.start, function.size == 0));
        let ends: Vec<_> = self.regions.iter().map(Region::end_without_padding).collect();
        for aliases in self.functions.chunk_by(|a, b| a.start == b.start) {
            let start = aliases[0].start;
            if aliases[0].size > 0
                || self.region_index(start).is_none_or(|region| start >= ends[region])
            {
                self.empty.extend(aliases.iter().filter(|it| it.size == 0).map(|it| it.name));
            }
        }
        self.functions.dedup_by_key(|function| function.start);
    }

    /// Whether a function's symbol has no size, and only padding or another function follows it.
    pub(crate) fn is_empty(&self, name: &str) -> bool {
        self.empty.contains(name.as_bytes())
    }

    /// The address of a symbol that a relocation refers to. An undefined one is given one.
    fn target(&mut self, symbols: &[Symbol<'a>], relocation: &Relocation) -> Option<u32> {
        let symbol = symbols.get(relocation.symbol as usize)?;
        if symbol.shndx != elf::SHN_UNDEF.0 {
            return self.address_of_symbol(symbol);
        }
        let address = UNDEFINED.checked_add(relocation.symbol.checked_mul(8)?)?;
        self.undefined.insert(address, symbol.name);
        Some(address)
    }

    fn read_pointers(&mut self, object: &CodeObject<'a>) -> Result<(), CodeObjectError> {
        let Some(got) = object.section_named(".got") else { return Ok(()) };
        let is_dynamic = |it: &Section| it.kind == elf::SHT_RELA.0 && has(it, elf::SHF_ALLOC);
        let Some(table) = object.sections().find(is_dynamic) else { return Ok(()) };
        let symbols = object.symbols(SymbolTable::Dynamic)?;
        for relocation in
            table.relocations().filter(|it| it.offset.wrapping_sub(got.address) < got.size)
        {
            let base = match Type::from_number(relocation.kind) {
                Some(Type::Relative64) => Some(0),
                Some(Type::Abs64) => self.target(&symbols, &relocation),
                _ => None,
            };
            let value = base.map(|base| base.wrapping_add(relocation.addend as u32));
            self.pointers.extend(value.map(|value| (relocation.offset as u32, value)));
        }
        Ok(())
    }

    fn relocate(&mut self, object: &CodeObject<'a>, symbols: &[Symbol<'a>]) {
        // Tables that share their bytes must not multiply the work.
        let mut budget = object.bytes().len();
        for table in object.sections() {
            let Some(base) = self.address_of(Location { section: table.info as usize, address: 0 })
            else {
                continue;
            };
            for relocation in table.relocations().take(budget) {
                budget -= 1;
                self.apply(base.wrapping_add(relocation.offset as u32), symbols, &relocation);
            }
        }
    }

    fn apply(&mut self, place: u32, symbols: &[Symbol<'a>], relocation: &Relocation) -> Option<()> {
        let kind = Type::from_number(relocation.kind)?;
        let mut target = self.target(symbols, relocation)?;
        match kind.base() {
            Base::Relative => {}
            Base::Got => {
                let slot = SLOTS.checked_add(relocation.symbol.checked_mul(8)?)?;
                self.pointers.insert(slot, std::mem::replace(&mut target, slot));
            }
            _ => return None,
        }
        let distance = (i64::from(target) - i64::from(place)).wrapping_add(relocation.addend);
        let Some(region) = self.region_index(place) else {
            let descriptor = place.wrapping_sub(Descriptor::ENTRY_OFFSET_AT as u32);
            self.leads.insert(descriptor, descriptor.wrapping_add(distance as u32));
            return None;
        };
        let value = match kind.part() {
            Part::High => distance >> 32,
            Part::Branch => {
                // The field cannot hold the distance to a made-up address.
                self.leads.insert(place, place.wrapping_add(distance as u32));
                return None;
            }
            _ => distance,
        };
        let (region, size) = (&mut self.regions[region], kind.part().size());
        let field = region.bytes.to_mut()[(place - region.start) as usize..].get_mut(..size)?;
        field.copy_from_slice(&value.to_le_bytes()[..size]);
        Some(())
    }

    /// The address of a place in the file.
    pub fn address_of(&self, location: Location) -> Option<u32> {
        let base = self.bases.as_ref().map_or(Some(&0), |bases| bases.get(&location.section))?;
        base.checked_add(location.address.try_into().ok()?)
    }

    fn address_of_symbol(&self, symbol: &Symbol) -> Option<u32> {
        self.address_of(Location { section: symbol.section?, address: symbol.value })
    }

    /// The place in the file of an address of code.
    pub fn locate(&self, address: u32) -> Option<Location> {
        let Region { start, origin, .. } = self.regions[self.region_index(address)?];
        Some(Location { address: origin.address + u64::from(address - start), ..origin })
    }

    /// The address of a kernel's first instruction.
    pub fn entry(&self, kernel: &KernelCode) -> Option<u32> {
        let address = self.address_of_symbol(&kernel.symbol)?;
        let offset = match kernel.setup {
            Setup::Header(bytes) => Header(*bytes).get(header::Field::ENTRY_OFFSET) as i64,
            Setup::Descriptor(descriptor) => match self.relocated(address) {
                Some(entry) => return Some(entry),
                None => descriptor.entry_offset(),
            },
        };
        address.checked_add_signed(offset.try_into().ok()?)
    }

    /// Where the branch or the descriptor at this address leads, if a relocation decides that.
    pub(crate) fn relocated(&self, address: u32) -> Option<u32> {
        self.leads.get(&address).copied()
    }

    /// The function symbol at or before an address of code, if that can cover it, and the distance
    /// from it; or the undefined symbol that has this address.
    pub fn symbol(&self, address: u32) -> Option<(&'a [u8], u32)> {
        if let Some(name) = self.undefined.get(&address) {
            return Some((name, 0));
        }
        let region = &self.regions[self.region_index(address)?];
        let function = self.functions[..self.functions_up_to(address)].last()?;
        let offset = address - function.start;
        let covers =
            function.start >= region.start && (function.size == 0 || offset < function.size);
        covers.then_some((function.name, offset))
    }

    /// Some bytes of one section of code.
    pub fn bytes(&self, addresses: Range<u32>) -> Option<&[u8]> {
        let region = &self.regions[self.region_index(addresses.start)?];
        region.bytes[(addresses.start - region.start) as usize..].get(..addresses.len())
    }

    /// Where a function ends: by its symbol's size, or else after the last instruction that it can
    /// reach. If some could not be followed, it may run up to the next function.
    pub fn end_of(&self, function: &Function) -> Option<u32> {
        let Extent { range, bound, .. } = self.extent(function.entry.address)?;
        let starts_it = function.entry.is_kernel() || range.start == function.entry.address;
        let is_whole = bound == Bound::Size && starts_it || !function.obstacles.is_empty();
        Some(function.runs.last().filter(|_| !is_whole).map_or(range.end, |run| run.end))
    }

    fn functions_up_to(&self, address: u32) -> usize {
        self.functions.partition_point(|function| function.start <= address)
    }

    fn region_index(&self, address: u32) -> Option<usize> {
        let at = self.regions.partition_point(|region| region.start <= address).checked_sub(1)?;
        let region = &self.regions[at];
        (((address - region.start) as usize) < region.bytes.len()).then_some(at)
    }

    pub(crate) fn is_code(&self, address: u32) -> bool {
        address.is_multiple_of(4) && self.region_index(address).is_some()
    }

    pub(crate) fn is_undefined(&self, address: u32) -> bool {
        self.undefined.contains_key(&address)
    }

    pub(crate) fn pointer(&self, address: u32) -> Option<u32> {
        self.pointers.get(&address).copied()
    }

    pub(crate) fn words(&self) -> usize {
        self.regions.iter().map(|region| region.bytes.len() / 4).sum()
    }

    /// The code around an address that no function symbol sets apart from it.
    pub(crate) fn extent(&self, address: u32) -> Option<Extent<'_>> {
        let region =
            &self.regions[self.region_index(address).filter(|_| address.is_multiple_of(4))?];
        let (before, after) = self.functions.split_at(self.functions_up_to(address));
        let region_end = region.start + region.bytes.len() as u32;
        let next = after.first().map_or(region_end, |function| function.start);
        let (start, end, bound) = match before.last().filter(|it| it.start >= region.start) {
            Some(it) if it.size == 0 => (it.start, next, Bound::NextSymbol),
            Some(it) if address - it.start < it.size => {
                (it.start, it.start.saturating_add(it.size), Bound::Size)
            }
            _ => (address, next, Bound::Nothing),
        };
        let range = start.next_multiple_of(4)..end.min(region_end).next_multiple_of(4);
        let offsets = (range.start - region.start) as usize..(range.end - region.start) as usize;
        let first_word = region.words_before + offsets.start / 4;
        let onward = &region.bytes[offsets.start..];
        Some(Extent { range, bytes: &region.bytes[offsets], onward, first_word, bound })
    }
}

/// Gives each loaded section an address, with room between them, until the addresses run out.
fn lay_out(object: &CodeObject) -> HashMap<usize, u32> {
    const GAP: u64 = Descriptor::ENTRY_ALIGN;
    let is_loaded = |it: &Section| has(it, elf::SHF_ALLOC);
    let mut next = GAP;
    let place = |section: Section| {
        let start = next;
        next += (section.data.len() as u64 + GAP).next_multiple_of(GAP);
        (next <= SLOTS.into()).then_some((section.index, start as u32))
    };
    object.sections().filter(is_loaded).map_while(place).collect()
}
