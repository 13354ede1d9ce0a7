//! What each symbol is worth once the sections have their addresses.

use super::Image;
use crate::ids::{FileId, GlobalId, IdVec, VariableId};
use crate::layout::{Layout, Made};
use crate::program::Program;
use crate::resolve::{Bound, Resolved};

/// What a symbol is worth in a relocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Number(u64),
    Lds(VariableId),
    /// It is undefined, or in a section that is not in the output.
    Absent,
}

/// In place of a global's value, if that is no number below this.
pub(super) const UNUSUAL: u32 = u32::MAX;

pub(super) struct Values {
    /// As small as can be, because relocations read it at random.
    pub(super) globals: IdVec<GlobalId, u32>,
    pub(super) got_address: u64,
}

impl Values {
    pub(super) fn new(program: &Program<'_>, layout: &Layout<'_>) -> Self {
        let fetch_file = |file| program.objects[file].symbols.fetch_defined();
        let globals = program.symbols.map_globals(UNUSUAL, fetch_file, |id| {
            match global_value(program, layout, id) {
                Value::Number(number) => number.try_into().unwrap_or(UNUSUAL),
                _ => UNUSUAL,
            }
        });
        Self { globals, got_address: layout.address_of(Made::Got) }
    }
}

fn global_value(program: &Program<'_>, layout: &Layout<'_>, id: GlobalId) -> Value {
    match program.symbols.resolve_global(&program.objects, id) {
        Resolved::Bound(_) => Value::Number(bound(layout, program.symbols.table.name(id)).1),
        resolved => value(layout, resolved),
    }
}

/// The section number and the address of a symbol such as `__init_array_end`.
pub(super) fn bound(layout: &Layout<'_>, name: &[u8]) -> (u16, u64) {
    let found = Bound::named(name).and_then(|bound| {
        let mut loaded =
            (1..).zip(&layout.sections).filter(|(_, section)| section.role.is_loaded());
        let (number, section) = loaded.find(|(_, section)| section.name == bound.section)?;
        Some((number, section.address + if bound.is_end { section.size } else { 0 }))
    });
    // Both ends of an array that does not exist are at one place, which may be any.
    found.unwrap_or((1, layout.sections[0].address))
}

#[inline]
pub(super) fn value(layout: &Layout<'_>, resolved: Resolved) -> Value {
    match resolved {
        Resolved::Absolute(number) => Value::Number(number),
        Resolved::Lds(variable) => Value::Lds(variable),
        Resolved::In(file, spot) => layout.address(file, spot).map_or(Value::Absent, Value::Number),
        Resolved::Undefined | Resolved::Bound(_) => Value::Absent,
    }
}

impl Image<'_, '_> {
    #[inline]
    pub(super) fn value(&self, file: FileId, symbol: u32) -> Value {
        let program = &self.analysis.program;
        match program.symbols.global(file, &program.objects[file], symbol) {
            Some(id) if self.values.globals[id] == UNUSUAL => {
                global_value(program, &self.layout, id)
            }
            Some(id) => Value::Number(self.values.globals[id].into()),
            None => value(&self.layout, program.resolve(file, symbol)),
        }
    }

    /// The address of a symbol that the scan found to be loaded; 0 for anything else.
    pub(super) fn address(&self, file: FileId, symbol: u32) -> u64 {
        if let Value::Number(number) = self.value(file, symbol) { number } else { 0 }
    }
}
