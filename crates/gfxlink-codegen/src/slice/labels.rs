//! Numbers a unit's types, attribute groups and metadata afresh, and gathers their definitions.

use std::rc::Rc;

use foldhash::HashMap;

use crate::ir::{Entity, Labels};

#[derive(Default)]
pub(super) struct Numbers {
    /// These must come before the code, which needs their sizes.
    pub(super) types: String,
    pub(super) others: String,
    known: [HashMap<String, Rc<str>>; 3],
    nodes: usize,
}

impl Labels for Numbers {
    fn intern(&mut self, entity: Entity, text: &str) -> Rc<str> {
        let known = &self.known[entity as usize];
        if let Some(label) = known.get(text) {
            return label.clone();
        }
        let label: Rc<str> = match entity {
            Entity::Type => format!("%type.{}", known.len()).into(),
            Entity::Attributes => format!("#{}", known.len()).into(),
            Entity::Metadata => self.fresh(),
        };
        match entity {
            Entity::Type => self.types.extend([&label, " = type ", text, "\n"]),
            Entity::Attributes => {
                self.others.extend(["attributes ", &label, " = { ", text, " }\n"])
            }
            Entity::Metadata => self.define(&label, text),
        }
        self.known[entity as usize].insert(text.into(), label.clone());
        label
    }

    fn fresh(&mut self) -> Rc<str> {
        self.nodes += 1;
        format!("!{}", self.nodes - 1).into()
    }

    fn define(&mut self, label: &str, text: &str) {
        self.others.extend([label, " = ", text, "\n"]);
    }
}
