//! Directives as plain data, and the few marks in an object that no plain directive can make.

use std::collections::{HashMap, HashSet};

use gfxlink_abi::code_object::{CodeObject, CodeObjectError, SymbolTable};
use gfxlink_abi::header::Header;
use gfxlink_abi::info;
use gfxlink_abi::problem::Problem;
use object::elf;

use super::cursor::spell_symbol;
use super::directive::Kind;
use super::lowered::Lowered;
use super::meaning::Meaning;
use super::parse::File;
use super::platform::Platform;
use super::unit::Unit;

pub(super) fn lower(file: &File, unit: &Unit, platform: &Platform) -> Result<Lowered, Problem> {
    let mut by_directive: HashMap<usize, Vec<&Meaning>> = HashMap::new();
    for effect in &unit.effects {
        by_directive.entry(effect.index).or_default().push(&effect.meaning);
    }
    let mut lowered = Lowered::new(file, platform, |lowered, index, directive| {
        let (at, runs) = (directive.span.start, by_directive.remove(&index).unwrap_or_default());
        match (directive.kind, &runs[..]) {
            (Kind::Header | Kind::Lds, [only]) => in_place(lowered, at, only),
            (Kind::Header | Kind::Lds, [_, _, ..]) => in_turn(lowered, at, &runs),
            _ => {}
        }
    });
    for effect in &unit.effects {
        let mut note = Vec::new();
        effect.meaning.write_note(&mut note);
        if !note.is_empty() {
            lowered.emit(effect.at, ".section .note,\"a\",@note\n.p2align 2");
            lowered.emit_bytes(effect.at, &note);
        }
    }
    let first_block = file.directives.iter().find(|directive| directive.kind == Kind::Info);
    if let Some(block) = first_block.filter(|_| !unit.functions.is_empty()) {
        let at = block.span.start;
        let encoded =
            info::write(&unit.functions).map_err(|e| Problem::error(at, e.to_string()))?;
        records(&mut lowered, at, &encoded);
    }
    Ok(lowered)
}

fn in_place(lowered: &mut Lowered, at: usize, meaning: &Meaning) {
    match meaning {
        Meaning::Header { header, .. } => lowered.emit_bytes(at, &header.0),
        Meaning::Lds { name, size, align } => {
            let name = spell_symbol(name);
            lowered.emit(at, &format!(".amdgpu_lds {name}, {size}, {align}"));
        }
        _ => {}
    }
}

/// A directive in a macro means something else on each run, so the assembler counts the runs.
fn in_turn(lowered: &mut Lowered, at: usize, runs: &[&Meaning]) {
    let counter = format!(".Lgfxlink_run{at}");
    lowered.emit(at, &format!(".ifndef {counter}\n.set {counter}, 0\n.endif"));
    for (number, meaning) in runs.iter().enumerate() {
        lowered.emit(at, &format!(".if {counter} == {number}"));
        in_place(lowered, at, meaning);
        lowered.emit(at, ".endif");
    }
    lowered.emit(at, &format!(".set {counter}, {counter} + 1"));
}

fn records(lowered: &mut Lowered, at: usize, encoded: &info::Encoded) {
    lowered.emit(at, &format!(".section {},\"e\",@progbits", info::SECTION));
    let mut done = 0;
    for &(offset, symbol) in &encoded.relocations {
        lowered.emit_bytes(at, &encoded.section[done..offset]);
        lowered.emit(at, &format!(".quad {}", spell_symbol(symbol)));
        done = offset + 8;
    }
    lowered.emit_bytes(at, &encoded.section[done..]);
    if !encoded.strings.is_empty() {
        lowered
            .emit(at, &format!(".section {},\"e\",@{}", info::STRING_SECTION, elf::SHT_STRTAB.0));
        lowered.emit_bytes(at, &encoded.strings);
    }
}

/// Sets the code object version, the flags, and the type of each `.amdgpu_hsa_kernel`.
pub(super) fn mark(object: &mut [u8], unit: &Unit, platform: &Platform) -> Result<(), Problem> {
    let mut kernels = HashMap::new();
    for effect in &unit.effects {
        if let Meaning::HsaKernel(name) = &effect.meaning {
            kernels.insert(name.as_bytes(), effect.at);
        }
    }
    let (places, found) = symbol_types(object, &kernels).map_err(|cause| {
        Problem::error(0, format!("the assembler's output cannot be used: {cause}"))
    })?;
    if let Some(&at) = kernels.values().filter(|at| !found.contains(at)).min() {
        return Err(Problem::error(at, "the file does not define this kernel"));
    }
    for place in places {
        object[place] = object[place] & 0xf0 | Header::SYMBOL_TYPE;
    }
    type FileHeader = elf::FileHeader64<object::LittleEndian>;
    object[std::mem::offset_of!(FileHeader, e_ident.abi_version)] =
        platform.version.saturating_sub(2);
    if platform.version < 4 {
        let flags = &mut object[std::mem::offset_of!(FileHeader, e_flags)..][..4];
        flags.copy_from_slice(&platform.e_flags().to_le_bytes());
    }
    Ok(())
}

/// Where the file has the type of each of these symbols, and the values of those that it has.
fn symbol_types(
    bytes: &[u8],
    kernels: &HashMap<&[u8], usize>,
) -> Result<(Vec<usize>, HashSet<usize>), CodeObjectError> {
    type Symbol = elf::Sym64<object::LittleEndian>;
    let object = CodeObject::parse(bytes)?;
    let table = object.sections().find(|section| section.kind == elf::SHT_SYMTAB.0);
    let first =
        table.map_or(0, |table| table.offset as usize) + std::mem::offset_of!(Symbol, st_info);
    let symbols = object.symbols(SymbolTable::Full)?.into_iter().enumerate();
    let marked = symbols.filter_map(|(index, symbol)| {
        Some((first + index * size_of::<Symbol>(), *kernels.get(symbol.name)?))
    });
    Ok(marked.unzip())
}
