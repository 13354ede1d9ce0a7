//! Dynamic relocations, of which the loader applies only a few kinds.

use std::collections::BTreeSet;

use foldhash::HashSet;
use gfxlink_abi::code_object::{
    CodeObject, CodeObjectError, Relocation, Section, Symbol, SymbolTable,
};
use gfxlink_abi::relocation::Type;
use object::elf;

use super::symbols::is_registered;
use super::{Findings, Rule, quoted};

const APPLIED: &[Type] =
    &[Type::Abs32Lo, Type::Abs32Hi, Type::Abs32, Type::Abs64, Type::Relative64];

/// A relocation's fault, without its place: a thousand of one kind are one finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Type(u32),
    Outside,
    NoSymbol,
    SymbolType(u32),
    Unresolved(u32),
}

pub(super) fn check(object: &CodeObject, findings: &mut Findings) -> Result<(), CodeObjectError> {
    let is_dynamic = |section: &Section| {
        [elf::SHT_RELA.0, elf::SHT_REL.0].contains(&section.kind)
            && !section.data.is_empty()
            && (section.flags & elf::SHF_ALLOC.0 != 0 || section.info == 0)
    };
    let sections: Vec<_> = object.sections().filter(is_dynamic).collect();
    if sections.is_empty() {
        return Ok(());
    }
    if sections.iter().map(|section| section.data.len()).sum::<usize>() > object.bytes().len() {
        findings.error(Rule::Relocation, "its relocation sections overlap");
        return Ok(());
    }
    let (full, dynamic) =
        (object.symbols(SymbolTable::Full)?, object.symbols(SymbolTable::Dynamic)?);
    let registered: HashSet<_> = full.iter().filter(|s| is_registered(s)).map(|s| s.name).collect();
    let loads = object.segments().filter(|segment| segment.kind == elf::PT_LOAD.0);
    let end = loads.map(|load| load.address.saturating_add(load.memory_size)).max().unwrap_or(0);

    for section in sections {
        let name = quoted(section.name());
        let symbols = match object.section(section.link as usize).map(|table| table.kind) {
            _ if section.kind == elf::SHT_REL.0 => {
                Err("is of type SHT_REL, so the loader ignores it")
            }
            _ if section.info != 0 => Err("has an sh_info other than 0, so the loader ignores it"),
            Some(kind) if kind == elf::SHT_SYMTAB.0 => Ok(&full),
            Some(kind) if kind == elf::SHT_DYNSYM.0 => Ok(&dynamic),
            _ => Err("links to no symbol table, which the loader needs"),
        };
        match symbols {
            Err(problem) => {
                findings.error(Rule::Relocation, format!("the section {name} {problem}"))
            }
            Ok(symbols) => {
                let faults = section
                    .relocations()
                    .filter_map(|entry| fault(&entry, symbols, &registered, end));
                for fault in faults.collect::<BTreeSet<_>>() {
                    report(&fault, &name, symbols, findings);
                }
            }
        }
    }
    Ok(())
}

fn fault(
    entry: &Relocation,
    symbols: &[Symbol],
    registered: &HashSet<&[u8]>,
    end: u64,
) -> Option<Fault> {
    let Some(kind) = Type::from_number(entry.kind).filter(|kind| APPLIED.contains(kind)) else {
        return Some(Fault::Type(entry.kind));
    };
    if entry.offset.saturating_add(kind.part().size() as u64) > end {
        return Some(Fault::Outside);
    }
    let Some(symbol) = symbols.get(entry.symbol as usize) else { return Some(Fault::NoSymbol) };
    let is_resolved = match elf::SymbolType(symbol.kind) {
        _ if kind == Type::Relative64 => true,
        elf::STT_OBJECT | elf::STT_FUNC | elf::STT_GNU_IFUNC => symbol.shndx != elf::SHN_UNDEF.0,
        elf::STT_NOTYPE => registered.contains(symbol.name),
        _ => return Some(Fault::SymbolType(entry.symbol)),
    };
    (!is_resolved).then_some(Fault::Unresolved(entry.symbol))
}

fn report(fault: &Fault, section: &str, symbols: &[Symbol], findings: &mut Findings) {
    let name = |index: u32| quoted(symbols[index as usize].name);
    let (rule, problem) = match *fault {
        Fault::Type(number) => {
            let kind =
                Type::from_number(number).map_or(number.to_string(), |kind| kind.name().into());
            (Rule::Relocation, format!("is of type {kind}, which fails the load"))
        }
        Fault::Outside => (Rule::Relocation, "points outside the loaded memory".into()),
        Fault::NoSymbol => (Rule::Relocation, "names a symbol that does not exist".into()),
        Fault::SymbolType(index) => {
            (Rule::Relocation, format!("names {}, which is no variable or function", name(index)))
        }
        Fault::Unresolved(index) => (
            Rule::UnresolvedSymbol,
            format!(
                "names {}, which the loader cannot resolve within this code object",
                name(index)
            ),
        ),
    };
    findings.error(rule, format!("a relocation in {section} {problem}"));
}
