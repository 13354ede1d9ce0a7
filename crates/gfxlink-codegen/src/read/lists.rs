//! LLVM's own lists in a module: what is marked `used`, constructors, flags and named metadata.

use std::rc::Rc;

use super::index::{ANNOTATED, Constructor, Flag, Index, Used};
use crate::ir::{Canonical, Entity, Header, Labels, Linkage, Module, Token, tokens};

/// Named metadata that is read elsewhere, or that only the host's compiler needs.
const NOT_COPIED: [&str; 3] = ["!llvm.module.flags", "!llvm.dbg.cu", "!omp_offload.info"];

pub(super) fn read(module: &Module, index: &mut Index) {
    for (at, global) in module.globals.iter().enumerate() {
        let used = match global.header.name.text {
            _ if global.header.linkage != Linkage::Appending => continue,
            "@llvm.used" => Used::ByLinker,
            "@llvm.compiler.used" => Used::ByCompiler,
            name @ ("@llvm.global_ctors" | "@llvm.global_dtors") => {
                let is_destructor = name.ends_with("dtors");
                index.constructors.extend(constructors(module, &global.header, is_destructor));
                continue;
            }
            _ => continue,
        };
        for reference in index.symbols[at].references.clone() {
            let symbol = &mut index.symbols[reference.symbol as usize];
            symbol.used = symbol.used.max(used);
        }
    }
    let flags = module.list("!llvm.module.flags").iter();
    index.flags = flags.filter_map(|node| flag(&spelled_out(module, node)?.0)).collect();
    for (list, nodes) in module.lists.iter().filter(|(list, _)| !NOT_COPIED.contains(list)) {
        for (text, subject) in nodes.iter().filter_map(|node| spelled_out(module, node)) {
            // HIP's buffered formats all have the number 0, and are told apart by a hash.
            index.has_numbered_formats |=
                *list == "!llvm.printf.fmts" && !text.starts_with("!{!\"0:");
            match subject {
                Some(at) => index.symbols[at as usize].annotations.push((list.to_string(), text)),
                None => index.lists.push((list.to_string(), text)),
            }
        }
    }
}

fn constructors(module: &Module, list: &Header, is_destructor: bool) -> Vec<Constructor> {
    let all: Vec<_> = list.tail().collect();
    let entry = |words: &[Token]| {
        let value = words.iter().rposition(|token| token.depth == 1 && token.text == "{")?;
        let mut fields = words[value..].split(|token| token.depth == 2 && token.text == ",");
        let priority = fields.next()?.last()?.text.parse().ok()?;
        let mut global = || module.position(fields.next()?.iter().find(|it| it.is_global())?.text);
        Some(Constructor { is_destructor, priority, function: global()?, variable: global() })
    };
    all.split(|token| token.depth == 1 && token.text == ",").filter_map(entry).collect()
}

fn flag(text: &str) -> Option<Flag> {
    let [behavior, name] = [3, 6].map(|at| tokens(text).nth(at));
    let value = text[name?.end()..].strip_prefix(", ")?.strip_suffix('}')?;
    let (behavior, name) = (behavior?.text.parse().ok()?, name?.string()?.into());
    Some(Flag { behavior, name, value: value.into() })
}

/// Labels that are the text itself.
#[derive(Default)]
struct InPlace {
    has_identity: bool,
}

impl Labels for InPlace {
    fn intern(&mut self, _: Entity, text: &str) -> Rc<str> {
        // Nodes that share their parts could otherwise grow without bound.
        if text.len() > 1 << 20 { self.fresh() } else { text.into() }
    }

    fn fresh(&mut self) -> Rc<str> {
        self.has_identity = true;
        "".into()
    }

    fn define(&mut self, _: &str, _: &str) {}
}

/// A node with its parts written in place, and the one global that it is about, if any. A node
/// that cannot be written so is only a hint, such as a profile of calls.
fn spelled_out(module: &Module, node: &str) -> Option<(String, Option<u32>)> {
    let node = module.entity(node)?.trim_start_matches("distinct ");
    let subject = tokens(node).find(Token::is_global).and_then(|it| module.position(it.text));
    let (mut text, mut labels) = (String::new(), InPlace::default());
    Canonical::new(module).copy(node, &mut text, &mut labels, &|global, out| {
        *out += if Some(global) == subject { ANNOTATED } else { "" };
        Some(global) == subject
    });
    (!labels.has_identity).then_some((text, subject))
}
