//! The kernels that a code object's symbols define, whatever its metadata says.

use std::borrow::Cow;
use std::collections::HashMap;

use object::elf;

use super::{CodeObject, Result, Symbol, damaged};
use crate::descriptor::Descriptor;
use crate::header::Header;
use crate::sort::Sort;

/// What a descriptor's symbol adds to its kernel's name.
pub const DESCRIPTOR_SUFFIX: &str = ".kd";
const HEADER_SIZE: usize = 256;

/// The block that tells the GPU how to start a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup<'a> {
    /// The descriptor of version 3 and later.
    Descriptor(Descriptor),
    /// The `amd_kernel_code_t` of versions 1 and 2, which precedes the code.
    Header(&'a [u8; 256]),
}

/// A kernel as the symbol table shows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelCode<'a> {
    /// The mangled name, without `.kd`.
    pub name: Cow<'a, str>,
    /// The symbol of the descriptor or header.
    pub symbol: Symbol<'a>,
    /// The descriptor or header.
    pub setup: Setup<'a>,
    /// The symbol of the kernel's function, if there is one.
    pub function: Option<Symbol<'a>>,
    /// The bytes of the kernel's own instructions, without its callees'; 0 if no symbol tells.
    pub code_size: u64,
}

impl<'a> CodeObject<'a> {
    /// The kernels, in the order of the symbol table.
    ///
    /// # Errors
    /// If the symbols cannot be read, or a descriptor or header lies outside its section.
    pub fn kernels(&self) -> Result<Vec<KernelCode<'a>>> {
        let symbols = self.best_symbols()?;
        let functions = Functions::new(self, &symbols);
        let mut kernels = Vec::new();
        for symbol in symbols.iter().filter(|symbol| symbol.section.is_some()) {
            let outside = |part| {
                let name = text(symbol.name);
                damaged(format_args!("the {part} `{name}` lies outside its section"))
            };
            let stem = symbol.name.strip_suffix(DESCRIPTOR_SUFFIX.as_bytes());
            let (name, setup, function) = match stem {
                _ if symbol.kind == Header::SYMBOL_TYPE => {
                    let header = self.bytes_from(symbol).and_then(<[u8]>::first_chunk);
                    let header = header.ok_or_else(|| outside("kernel header"))?;
                    (symbol.name, Setup::Header(header), Some(symbol))
                }
                Some(name) if symbol.kind == elf::STT_OBJECT.0 => {
                    let descriptor = self.bytes_from(symbol).and_then(Descriptor::read);
                    let descriptor = descriptor.ok_or_else(|| outside("descriptor"))?;
                    let entry = symbol.value.wrapping_add_signed(descriptor.entry_offset());
                    (name, Setup::Descriptor(descriptor), functions.find(name, entry))
                }
                _ => continue,
            };
            let prefix = if matches!(setup, Setup::Header(_)) { HEADER_SIZE as u64 } else { 0 };
            let size = function.map_or(0, |function| functions.size(function));
            kernels.push(KernelCode {
                name: text(name),
                symbol: *symbol,
                setup,
                function: function.copied(),
                code_size: size.saturating_sub(prefix),
            });
        }
        Ok(kernels)
    }
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    // The strict check is several times faster than the lossy one.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// The symbols that start code.
struct Functions<'o, 'a> {
    object: &'o CodeObject<'a>,
    /// Sorted by [`Self::place`].
    by_place: Vec<&'o Symbol<'a>>,
    /// Filled only for a relocatable file, whose descriptors do not point at their code yet.
    by_name: HashMap<&'a [u8], &'o Symbol<'a>>,
}

impl<'o, 'a> Functions<'o, 'a> {
    fn new(object: &'o CodeObject<'a>, symbols: &'o [Symbol<'a>]) -> Self {
        let is_code = |symbol: &&Symbol| {
            symbol.section.is_some()
                && [elf::STT_FUNC.0, Header::SYMBOL_TYPE].contains(&symbol.kind)
        };
        let mut functions = Self { object, by_place: Vec::new(), by_name: HashMap::new() };
        let mut by_place: Vec<_> = symbols.iter().filter(is_code).collect();
        by_place.order_by(|symbol| functions.place(symbol));
        if !object.is_linked() {
            functions.by_name.extend(by_place.iter().map(|&symbol| (symbol.name, symbol)));
        }
        Self { by_place, ..functions }
    }

    fn place(&self, symbol: &Symbol) -> (Option<usize>, u64) {
        (symbol.section.filter(|_| !self.object.is_linked()), symbol.value)
    }

    fn find(&self, name: &[u8], entry: u64) -> Option<&'o Symbol<'a>> {
        if !self.object.is_linked() {
            return self.by_name.get(name).copied();
        }
        let index = self.by_place.binary_search_by_key(&entry, |symbol| symbol.value).ok()?;
        Some(self.by_place[index])
    }

    /// Assembly often states no size; the function then runs to the next, or to its section's end.
    fn size(&self, function: &Symbol) -> u64 {
        if function.size > 0 {
            return function.size;
        }
        let after =
            self.by_place.partition_point(|other| self.place(other) <= self.place(function));
        match self.by_place.get(after).filter(|next| next.section == function.section) {
            Some(next) => next.value - function.value,
            None => self.object.bytes_from(function).map_or(0, |rest| rest.len() as u64),
        }
    }
}
