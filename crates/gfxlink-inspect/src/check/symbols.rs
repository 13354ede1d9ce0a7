//! The symbols that the loader registers, and the kernels that it must find among them.

use foldhash::HashSet;
use gfxlink_abi::code_object::{
    CodeObject, CodeObjectError, KernelCode, Setup, Symbol, SymbolTable,
};
use gfxlink_abi::descriptor::Descriptor;
use object::elf;

use super::{Findings, Rule, quoted};
use crate::kernel::sources::Sources;

pub(super) fn is_registered(symbol: &Symbol) -> bool {
    symbol.kind == elf::STT_OBJECT.0 && symbol.binding != elf::STB_LOCAL.0
}

pub(super) fn check<'a>(
    object: &CodeObject,
    kernels: &'a [Sources],
    findings: &mut Findings<'a>,
) -> Result<(), CodeObjectError> {
    let symbols = object.symbols(SymbolTable::Full)?;
    if symbols.is_empty() && !kernels.is_empty() {
        findings
            .error(Rule::Stripped, "it has no .symtab, so the loader finds none of its kernels");
    }
    let mut names = HashSet::default();
    for symbol in symbols.iter().filter(|symbol| is_registered(symbol)) {
        if symbol.section.is_none() {
            let name = quoted(symbol.name);
            findings.error(
                Rule::SymbolSection,
                format!("the variable {name} is in no section, which crashes the loader"),
            );
        } else if !names.insert(symbol.name) {
            let name = quoted(symbol.name);
            findings.error(
                Rule::DuplicateSymbol,
                format!("two symbols are named {name}, which fails the load"),
            );
        }
    }

    let mut code: Vec<_> = object
        .sections()
        .filter(|s| s.flags & elf::SHF_EXECINSTR.0 != 0)
        .map(|s| (s.address, s.size))
        .collect();
    code.sort_unstable();
    for kernel in kernels {
        let findings = findings.about(Some(kernel.name()));
        match (kernel.stated, kernel.code) {
            (Some(stated), None) => {
                let name = quoted(&stated.symbol);
                findings.error(
                    Rule::MissingDescriptor,
                    format!("no descriptor is named {name}, which fails the whole module"),
                );
            }
            // The loader takes the header of an early kernel whatever its binding.
            (Some(_), Some(KernelCode { symbol, setup: Setup::Descriptor(_), .. }))
                if symbol.binding == elf::STB_LOCAL.0 =>
            {
                findings.error(
                    Rule::MissingDescriptor,
                    "its descriptor's symbol is local, which fails the whole module",
                );
            }
            (None, Some(found)) if object.version() >= 3 && is_registered(&found.symbol) => {
                findings.error(
                    Rule::MissingMetadata,
                    "no metadata lists it, so HIP and OpenCL cannot launch it",
                );
            }
            _ => {}
        }
        if let Some(found) = kernel.code {
            entry(found, &code, findings);
        }
    }
    Ok(())
}

/// `code` holds the address and size of each executable section, in order.
fn entry(kernel: &KernelCode, code: &[(u64, u64)], findings: &mut Findings) {
    let Setup::Descriptor(descriptor) = &kernel.setup else { return };
    let address = kernel.symbol.value;
    if !address.is_multiple_of(Descriptor::SIZE as u64) {
        findings.error(
            Rule::EntryPoint,
            format!("its descriptor at {address:#x} is not aligned to 64 bytes"),
        );
    }
    let entry = address.wrapping_add_signed(descriptor.entry_offset());
    let section = code[..code.partition_point(|&(start, _)| start <= entry)].last();
    if section.is_none_or(|(start, size)| entry - start >= *size) {
        findings.error(
            Rule::EntryPoint,
            format!("its descriptor points at {entry:#x}, where there is no code"),
        );
    } else if !entry.is_multiple_of(Descriptor::ENTRY_ALIGN) {
        findings
            .error(Rule::EntryPoint, format!("its code at {entry:#x} is not aligned to 256 bytes"));
    }
}
