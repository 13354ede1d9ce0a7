//! From the model to a document, by a dialect's table.

use super::keys::Record;
use super::{Dialect, Node, Program, Value};

type Entries<'a> = Vec<(Node<'a>, Node<'a>)>;

impl Program {
    /// The document in the program's dialect, with its keys in their canonical order.
    ///
    /// Fields that are unknown, or that the dialect has no key for, are left out.
    pub fn to_document(&self) -> Node<'_> {
        let mut document = record(self, self.dialect).into();
        if self.dialect.is_msgpack() {
            sort_and_resolve(&mut document);
        }
        document
    }
}

pub(super) fn record<T: Record>(record: &T, dialect: Dialect) -> Value<'_> {
    let unknown = |group: &'static str| {
        let entries = record.origin().unknown.iter().filter(move |entry| entry.group == group);
        entries.map(|entry| (entry.key.clone(), entry.value.clone()))
    };
    let mut entries = Entries::new();
    for keys in T::keys(dialect).chunk_by(|a, b| a.is_in(b.group)) {
        let written = |key: &super::keys::Key<T>| {
            Some((key.name.into(), key.written(record, dialect)?.into()))
        };
        let group = keys[0].group;
        if group.is_empty() {
            entries.extend(keys.iter().filter_map(written));
            continue;
        }
        // The debugger's registers mean nothing without the version of its conventions.
        let is_void = group == "DebugProps" && written(&keys[0]).is_none();
        let known = keys.iter().filter(|_| !is_void).filter_map(written);
        let inner: Entries = known.chain(unknown(group)).collect();
        if !inner.is_empty() {
            entries.push((group.into(), Value::Map(inner).into()));
        }
    }
    entries.extend(unknown(""));
    Value::Map(entries)
}

/// MessagePack has no untyped scalars, and LLVM sorts its keys.
fn sort_and_resolve(node: &mut Node) {
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(sort_and_resolve),
        Value::Map(entries) => {
            for (key, value) in entries.iter_mut() {
                sort_and_resolve(key);
                sort_and_resolve(value);
            }
            entries.sort_by(|(a, _), (b, _)| {
                (a.text(), a.value.number()).cmp(&(b.text(), b.value.number()))
            });
        }
        Value::Untyped(_) => {
            let typed = Node::from(node.value.resolved().into_owned()).to_static();
            node.value = typed.value;
        }
        _ => {}
    }
}
