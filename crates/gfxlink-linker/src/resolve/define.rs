//! Choosing each name's definition: strong beats common beats weak, and else the first file wins.

use hashbrown::HashMap;

use super::table::{Definition, Table};
use super::variables::{self, Variable};
use crate::diagnostic::{Cause, Diagnostic, quoted};
use crate::ids::{FileId, GlobalId, IdVec, VariableId};
use crate::parse::Objects;
use crate::report::Report;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    Weak,
    Common,
    Strong,
    Lds,
    /// A copy that only its own file sees, and that competes with no other.
    Private,
}

/// A file's offer to define a name.
pub(super) struct Offer {
    pub(super) hash: u32,
    pub(super) symbol: u32,
    pub(super) strength: Strength,
}

pub(super) struct Definitions<'s, 'a> {
    pub(super) objects: &'s Objects<'a>,
    pub(super) table: Table,
    pub(super) allows_duplicates: bool,
    pub(super) variables: IdVec<VariableId, Variable<'a>>,
    /// The largest alignment that any file gives each common symbol.
    pub(super) common_alignments: HashMap<GlobalId, u64>,
    /// The strength of each global's present definition.
    pub(super) strengths: IdVec<GlobalId, Strength>,
}

impl<'a> Definitions<'_, 'a> {
    #[inline]
    pub(super) fn offer(
        &mut self,
        file: FileId,
        offer: &Offer,
        name: &[u8],
        report: &mut Report,
    ) -> GlobalId {
        let is_lds = offer.strength == Strength::Lds;
        let id = if offer.strength == Strength::Private || is_lds && variables::is_file_local(name)
        {
            self.table.add_private(name)
        } else {
            self.table.intern(name, offer.hash)
        };
        let object = &self.objects[file];
        let variable = || Variable::of(file, object, offer.symbol);
        if offer.strength == Strength::Common {
            let align = self.common_alignments.entry(id).or_default();
            *align = object.symbols.alignment(offer.symbol).max(*align);
        }
        let offered = Definition::Symbol(file, offer.symbol);
        let definition = &mut self.table.definitions[id];
        match *definition {
            Definition::Missing | Definition::Bound => {
                self.strengths.push(offer.strength);
                *definition =
                    if is_lds { Definition::Lds(self.variables.add(variable())) } else { offered };
            }
            Definition::Lds(known) if is_lds => self.variables[known].merge(&variable()),
            Definition::Lds(known) => {
                report.error(|| self.lds_clash(name, self.variables[known].file, file));
            }
            Definition::Symbol(holder, _) if is_lds => {
                report.error(|| self.lds_clash(name, file, holder));
            }
            Definition::Symbol(holder, held) => match (self.strengths[id], offer.strength) {
                (Strength::Strong, Strength::Strong) if !self.allows_duplicates => {
                    report.error(|| self.duplicate(name, holder, file));
                }
                (Strength::Common, Strength::Common)
                    if object.symbols.size(offer.symbol)
                        > self.objects[holder].symbols.size(held) =>
                {
                    *definition = offered;
                }
                (old, new) if new > old => (self.strengths[id], *definition) = (new, offered),
                _ => {}
            },
        }
        id
    }

    fn duplicate(&self, name: &[u8], first: FileId, second: FileId) -> Diagnostic {
        let [first, second] = [first, second].map(|file| &self.objects[file]);
        let help = match first.is_same_file(second) {
            true => "the same file is given twice: leave one out",
            false => "remove one definition, or make them `inline` or `static`",
        };
        let message =
            format!("{} is defined in both {} and {}", quoted(name), first.name, second.name);
        Diagnostic::new(Cause::DuplicateSymbol, message).symbol(name).help(help)
    }

    fn lds_clash(&self, name: &[u8], lds: FileId, other: FileId) -> Diagnostic {
        let (lds, other) = (self.objects[lds].name, self.objects[other].name);
        let message = format!("{} is in LDS in {lds}, but not in {other}", quoted(name));
        Diagnostic::new(Cause::DuplicateSymbol, message)
            .symbol(name)
            .help("declare it `__shared__` in both files or in neither, or rename one")
    }
}
