//! What a relocation implies, in code and in data.

use gfxlink_abi::relocation::{Base, Part, Type};
use gfxlink_abi::target::Processor;

use super::{FaultKind, Referent, Scanner, Source};
use crate::ids::{NodeId, VariableId};
use crate::parse::relocation::Relocation;
use crate::parse::symbols::{Place, Spot};
use crate::resolve::Resolved;
use crate::resolve::variables::VariableKind;

/// In code, an addend includes the distance from the result of `s_getpc` to the field, unless an
/// instruction of its own adds that. The likeliest is first.
pub(super) fn pc_distances(processor: Processor) -> &'static [i64] {
    // From gfx12 on, up to two more instructions stand between the two.
    if processor.generation() >= 12 { &[4, 8, 12, 0] } else { &[4, 0] }
}

/// Whether the word before a literal is `s_add_co_u32` or `s_add_co_i32`.
fn is_scalar_add(word: u32) -> bool {
    matches!(word >> 23, 0x100 | 0x102)
}

impl Scanner<'_, '_> {
    #[inline]
    pub(super) fn in_code(&mut self, function: u32, spot: Spot, relocation: Relocation) {
        let Relocation { kind, symbol, addend, .. } = relocation;
        if self.is_listed_call(function, relocation) {
            return;
        }
        self.check(Source::Function(self.functions.node(function)), spot, relocation);
        match self.referents[symbol as usize] {
            Referent::Lds(variable) => self.found.uses.push((function, variable)),
            Referent::Function(_) | Referent::Kernel(_) => match (kind.base(), kind.part()) {
                (_, Part::High) => {}
                (Base::Got, _) => self.mention(function, symbol, 0, true),
                (Base::Relative, Part::Branch) => self.mention(function, symbol, addend, false),
                (Base::Relative, _) => {
                    self.mention(
                        function,
                        symbol,
                        self.past_symbol(function, symbol, addend),
                        true,
                    );
                }
                _ => self.mention(function, symbol, addend, true),
            },
            _ => {}
        }
    }

    /// A shortcut for most relocations, which say only what a call entry said.
    #[inline]
    fn is_listed_call(&self, function: u32, relocation: Relocation) -> bool {
        let Referent::Function(node) = self.referents[relocation.symbol as usize] else {
            return false;
        };
        relocation.kind == Type::Rel32Lo
            && relocation.addend == self.pc_distances[0]
            && self.is_named(relocation.symbol)
            && self.lists_call(function, node)
    }

    /// The high half of the distance to a function, which says nothing that the low half does not.
    #[inline]
    pub(super) fn is_high_half(&self, relocation: Relocation) -> bool {
        relocation.kind == Type::Rel32Hi
            && matches!(self.referents[relocation.symbol as usize], Referent::Function(_))
    }

    #[inline]
    fn lists_call(&self, function: u32, callee: NodeId) -> bool {
        match self.found.callees.get(function as usize) {
            // Without a branch to mispredict, this beats a search.
            few if few.len() <= 16 => few.iter().fold(false, |is, &node| is | (node == callee)),
            many => many.binary_search(&callee).is_ok(),
        }
    }

    /// How far past its symbol a reference relative to `s_getpc` points. Of the distances that the
    /// addend may include, the right one leads to a function's start, most likely a listed callee's.
    #[inline]
    fn past_symbol(&self, function: u32, symbol: u32, addend: i64) -> i64 {
        let distances = self.pc_distances;
        if distances.contains(&addend) && self.is_named(symbol) {
            return 0;
        }
        let Resolved::In(file, spot) = self.program.resolve(self.file, symbol) else { return 0 };
        let functions = &self.program.functions.of_file[file];
        let callees = self.found.callees.get(function as usize);
        let rank = |&offset: &i64| {
            let start = functions.starting_at(spot.plus(offset)).map(|index| functions.node(index));
            (start.is_none_or(|node| callees.binary_search(&node).is_err()), start.is_none())
        };
        distances
            .iter()
            .map(|distance| addend.wrapping_sub(*distance))
            .min_by_key(rank)
            .unwrap_or(0)
    }

    /// Whether a symbol stands for a function, and not just for the start of a section.
    #[inline]
    fn is_named(&self, symbol: u32) -> bool {
        symbol >= self.object.symbols.first_global
            || self.object.symbols.get(symbol).st_type() != object::elf::STT_SECTION
    }

    #[inline]
    fn mention(&mut self, function: u32, symbol: u32, distance: i64, takes_address: bool) {
        let is_own =
            || self.referents[symbol as usize] == Referent::Function(self.functions.node(function));
        if distance != 0 && takes_address && self.is_named(symbol) && !is_own() {
            // Code may take the addend off again, so the function that is named counts as well.
            self.mention(function, symbol, 0, true);
        }
        let Referent::Function(node) = self.target(symbol, distance) else { return };
        if self.lists_call(function, node) {
            return;
        }
        let own_start = self.functions.list[function as usize].start;
        let is_jump_within = node == self.functions.node(function)
            && (!takes_address
                || self.program.resolve(self.file, symbol)
                    != Resolved::In(self.file, own_start.plus(distance.wrapping_neg())));
        if !is_jump_within {
            self.unlisted.push((function, node, takes_address));
        }
    }

    pub(super) fn in_data(&mut self, spot: Spot, relocation: Relocation) {
        if self.program.entry_field_at(self.file, spot).is_some() {
            return;
        }
        self.check(Source::Data(spot), spot, relocation);
        // The addend of a named relative pointer is its distance from the start of its table.
        let (base, is_named) = (relocation.kind.base(), self.is_named(relocation.symbol));
        let is_displaced = base == Base::Absolute || base == Base::Relative && !is_named;
        for distance in [is_named.then_some(0), is_displaced.then_some(relocation.addend)] {
            if let Some(Referent::Function(node)) =
                distance.map(|d| self.target(relocation.symbol, d))
            {
                self.found.mentioned.push(node);
            }
        }
    }

    /// Frames hold distances to code, which need nothing from the loader.
    pub(super) fn in_frames(&mut self, spot: Spot, relocation: Relocation) {
        if relocation.kind.base() != Base::Relative {
            let kind = FaultKind::Unrepresentable(relocation.kind as u8);
            self.fault(kind, relocation.symbol, Source::Data(spot));
        }
    }

    #[inline]
    fn barrier_fault(
        &self,
        id: VariableId,
        spot: Spot,
        relocation: Relocation,
    ) -> Option<FaultKind> {
        if self.object.symbols.place(relocation.symbol) != Place::Undefined {
            return None;
        }
        let variable = &self.program.symbols.variables[id];
        if !variable.is_bare_id {
            return (variable.kind() == VariableKind::Barrier).then_some(FaultKind::MixedBarrier);
        }
        let code = &self.object.section(spot.section).bytes[..spot.offset as usize];
        let is_added =
            code.last_chunk().is_some_and(|&word| is_scalar_add(u32::from_le_bytes(word)));
        (is_added || relocation.addend != 0).then_some(FaultKind::BarrierArray)
    }

    /// Notes what it takes to apply a relocation, or why that cannot be done.
    #[inline]
    fn check(&mut self, source: Source, spot: Spot, relocation: Relocation) {
        let Relocation { kind, symbol, .. } = relocation;
        if kind.base() == Base::Got
            && !std::mem::replace(&mut self.has_got_slot[symbol as usize], true)
        {
            self.found.got_symbols.push(symbol);
        }
        let unrepresentable = FaultKind::Unrepresentable(kind as u8);
        let fault = match (self.referents[symbol as usize], kind.base()) {
            (Referent::Function(_) | Referent::Kernel(_) | Referent::Data, base) => match base {
                Base::Absolute if kind == Type::Abs64 => {
                    return self.found.pointers.push((spot.section, relocation));
                }
                Base::Absolute => unrepresentable,
                _ => return,
            },
            (Referent::Dropped, _) => FaultKind::Dropped,
            (Referent::Undefined, _) if !self.object.symbols.is_weak(symbol) => {
                FaultKind::Undefined
            }
            (Referent::Lds(_), _) if matches!(source, Source::Data(_)) => FaultKind::LdsInData,
            (Referent::Lds(variable), Base::Absolute) => {
                let Some(fault) = self.barrier_fault(variable, spot, relocation) else { return };
                fault
            }
            (Referent::Undefined | Referent::Absolute, Base::Absolute | Base::Got) => return,
            _ => unrepresentable,
        };
        self.fault(fault, symbol, source);
    }
}
