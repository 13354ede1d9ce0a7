//! What the decisions about bitcode need to know of an object in the same link.

use gfxlink_abi::code_object::{CodeObject, CodeObjectError, DESCRIPTOR_SUFFIX, SymbolTable};
use gfxlink_abi::info::{self, Kind as EntryKind};
use gfxlink_abi::relocation::SHN_AMDGPU_LDS;

use crate::ir::{Kind, Linkage, Summary, Symbol};

const LOCAL: u8 = 0;
const WEAK: u8 = 2;
const FUNCTION: u8 = 2;
const UNDEFINED: u16 = 0;
const COMMON: u16 = 0xfff2;

/// The object's global names, and at position 0 a nameless symbol that stands for all its code:
/// it uses every name, and is a kernel without launch bounds if the object has any kernel.
pub(crate) fn summarize(bytes: &[u8]) -> Result<Summary, CodeObjectError> {
    let object = CodeObject::parse(bytes)?;
    let table = object.symbols(SymbolTable::Full)?;
    let has_kernels =
        table.iter().any(|symbol| symbol.name.ends_with(DESCRIPTOR_SUFFIX.as_bytes()));
    let mut code = Symbol { linkage: Linkage::Local, ..Symbol::default() };
    code.kind = if has_kernels { Kind::Kernel } else { Kind::Function };
    match object.section_named(info::SECTION) {
        None => code.calls_pointers = has_kernels,
        Some(section) => {
            // The linker reports a damaged entry, with its place.
            for entry in info::entries(section.data).map_while(Result::ok) {
                match entry.kind() {
                    Some(EntryKind::IndirectCall) => code.calls_pointers = true,
                    Some(EntryKind::Agprs) => code.agprs = code.agprs.max(entry.number()),
                    _ => {}
                }
            }
        }
    }

    let mut symbols = vec![code];
    for symbol in table.iter().filter(|symbol| symbol.binding != LOCAL) {
        let linkage = match (symbol.shndx, symbol.binding) {
            (UNDEFINED, WEAK) => Linkage::UndefinedWeak,
            (UNDEFINED | SHN_AMDGPU_LDS, _) => Linkage::Undefined,
            (COMMON, _) => Linkage::Common,
            (_, WEAK) => Linkage::Weak,
            _ => Linkage::Strong,
        };
        symbols.push(Symbol {
            name: String::from_utf8_lossy(symbol.name).into_owned(),
            kind: if symbol.kind == FUNCTION { Kind::Function } else { Kind::Variable },
            linkage,
            calls: if symbol.kind == FUNCTION && !linkage.is_undefined() {
                vec![0]
            } else {
                vec![]
            },
            ..Symbol::default()
        });
    }
    // Itself too: a table may hold the address of a local function.
    symbols[0].mentions = (0..symbols.len()).collect();
    let processor = object.target().map(|target| target.processor.name().to_owned());
    let has_records = object.section_named(info::SECTION).is_some();
    Ok(Summary {
        symbols,
        has_records,
        processors: processor.into_iter().collect(),
        ..Summary::default()
    })
}
