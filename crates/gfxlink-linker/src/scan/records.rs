//! What a file's records say about calls and uses.

use super::{FaultKind, Referent, Scanner, Source};
use crate::ids::NodeId;
use crate::parse::records::{Link, Named};
use crate::parse::symbols::Place;

impl Scanner<'_, '_> {
    /// Returns the calls that the records list.
    pub(super) fn read_records(&mut self) -> Vec<(u32, NodeId)> {
        let records = &self.object.records;
        let mut calls = Vec::with_capacity(records.link_count());
        let mut hint = 0;
        for record in &records.list {
            // A record describes its own file's definition, whether or not that one wins.
            let own = match self.object.symbols.place(record.function.symbol) {
                Place::Section(spot) if self.program.is_live(self.file, spot.section) => {
                    let start = spot.plus(record.function.addend.into());
                    hint = self.functions.containing_near(start, hint);
                    Some(hint)
                }
                _ => None,
            };
            for &link in records.links(record) {
                match (link, own) {
                    (Link::TypeId(id), _) => {
                        if let Referent::Function(node) = self.named(record.function) {
                            self.found.type_ids.push((node, records.type_id(id)));
                        }
                    }
                    (_, None) => {}
                    (Link::IndirectCall(id), Some(own)) => {
                        self.found.indirect_calls.push((own, records.type_id(id)));
                    }
                    (Link::Call(callee), Some(own)) => match self.named(callee) {
                        Referent::Function(node) | Referent::Kernel(node) => {
                            calls.push((own, node))
                        }
                        other => self.unfit(other, FaultKind::NotCode, callee.symbol, own),
                    },
                    (Link::Use(symbol), Some(own)) => match self.referents[symbol as usize] {
                        Referent::Lds(variable) => self.found.uses.push((own, variable)),
                        other => self.unfit(other, FaultKind::NotLds, symbol, own),
                    },
                }
            }
        }
        calls
    }

    /// An entry names the wrong kind of thing, or nothing.
    fn unfit(&mut self, referent: Referent, kind: FaultKind, symbol: u32, function: u32) {
        let kind = match referent {
            Referent::Undefined if self.object.symbols.is_weak(symbol) => return,
            Referent::Undefined => FaultKind::Undefined,
            // If the code really refers to it, a relocation says so.
            Referent::Dropped => return,
            _ => kind,
        };
        self.fault(kind, symbol, Source::Function(self.functions.node(function)));
    }

    #[inline]
    fn named(&self, named: Named) -> Referent {
        self.target(named.symbol, named.addend.into())
    }
}
