//! The assembly outside a module's functions, as symbols of its index.

use std::collections::BTreeSet;

use super::index::{Index, Symbol};
use crate::ir::{Kind, Linkage, Module, Visibility, assembly_words, tokens, unescape};
use crate::key::Key;

pub(super) fn read(module: &Module, index: &mut Index) {
    if module.assembly.is_empty() {
        return;
    }
    let statements = module.assembly.iter().flat_map(|line| tokens(line));
    let statements = statements.filter(|token| token.depth == 0).filter_map(|token| token.string());
    let text = statements.map(|it| String::from_utf8_lossy(&unescape(it)).into_owned() + "\n");
    let text: String = text.collect();
    let [mut defined, mut global, mut weak, mut hidden] = <[BTreeSet<&str>; 4]>::default();
    for line in text.lines() {
        let words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let mut words = words.map(|word| word.trim_matches('"'));
        match words.next() {
            Some(".globl" | ".global") => global.extend(words),
            Some(".weak") => weak.extend(words),
            Some(".hidden") => hidden.extend(words),
            Some(".set" | ".equ" | ".equiv" | ".macro") => defined.extend(words.next()),
            _ => {
                defined.extend(line.split_once([':', '=']).map(|it| it.0.trim().trim_matches('"')))
            }
        }
    }
    let (labels, own): (Vec<&str>, Vec<_>) =
        defined.iter().partition(|&name| global.contains(name) || weak.contains(name));
    let names_own = |symbol: &Symbol| {
        let is_own = |word: &str| own.contains(&word) && word.parse::<u32>().is_err();
        symbol.assembly_words.iter().any(|word| is_own(word))
            || symbol.linkage.is_undefined() && is_own(&symbol.name)
    };
    if index.symbols.iter().any(names_own) {
        index.needs_whole_program =
            Some("a macro or local label of its file-scope assembly".into());
    }
    index.symbols.push(Symbol {
        name: "assembly".into(),
        kind: Kind::Assembly,
        linkage: Linkage::Local,
        hash: Key::of(module.assembly.join("\n")),
        assembly_words: BTreeSet::from_iter(assembly_words(&text))
            .into_iter()
            .map(Into::into)
            .collect(),
        ..Symbol::default()
    });
    index.symbols.extend(labels.into_iter().map(|name| Symbol {
        name: name.into(),
        kind: Kind::Label,
        linkage: if weak.contains(name) { Linkage::Weak } else { Linkage::Strong },
        visibility: if hidden.contains(name) { Visibility::Hidden } else { Visibility::Default },
        ..Symbol::default()
    }));
}
