//! Which archive members a link needs. The order of the archives does not matter.

use std::collections::VecDeque;

use crate::{Input, parallel, parse};
use gfxlink_abi::relocation::SHN_AMDGPU_LDS;
use hashbrown::{HashMap, HashSet};
use object::{LittleEndian, elf};

/// An object or a bitcode file, as far as [`select`] looks at it.
#[derive(Clone, Debug, Default)]
pub struct Unit<'a> {
    /// Whether it is linked only on demand.
    pub lazy: bool,
    /// The global names that it defines, weak ones included.
    pub defines: Vec<&'a [u8]>,
    /// The names that it leaves undefined, except weak ones.
    pub needs: Vec<&'a [u8]>,
}

impl<'a> Unit<'a> {
    /// The names of an object. A member that is no AMD GPU object has none. One whose names
    /// cannot be read is not lazy, so that the link reports it.
    pub fn of_object(input: &Input<'a>) -> Self {
        let mut unit = Self { lazy: input.is_lazy(), ..Self::default() };
        let Ok(globals) = parse::globals(input.bytes()) else {
            unit.lazy &= !parse::is_amdgpu_object(input.bytes());
            return unit;
        };
        for (name, symbol) in globals {
            match symbol.st_shndx.get(LittleEndian) {
                elf::SHN_UNDEF if symbol.st_bind() != elf::STB_WEAK => unit.needs.push(name),
                elf::SHN_UNDEF | elf::SymbolSection(SHN_AMDGPU_LDS) => {}
                _ => unit.defines.push(name),
            }
        }
        unit
    }
}

/// For each unit, whether it is linked: all that are not lazy, and the first lazy one to define
/// each name that `roots` or a linked unit needs.
pub fn select(units: &[Unit<'_>], roots: &[&[u8]]) -> Vec<bool> {
    let mut linked: Vec<bool> = units.iter().map(|unit| !unit.lazy).collect();
    let mut providers = HashMap::<&[u8], usize>::new();
    for (index, unit) in units.iter().enumerate().rev().filter(|(_, unit)| unit.lazy) {
        providers.extend(unit.defines.iter().map(|&name| (name, index)));
    }
    let eager = || units.iter().filter(|unit| !unit.lazy);
    let mut defined: HashSet<&[u8]> = eager().flat_map(|unit| &unit.defines).copied().collect();
    let mut pending: VecDeque<&[&[u8]]> = eager().map(|unit| &unit.needs[..]).collect();
    pending.push_front(roots);
    while let Some(names) = pending.pop_front() {
        for name in names {
            if let Some(&index) = providers.get(name).filter(|_| !defined.contains(name)) {
                linked[index] = true;
                defined.extend(&units[index].defines);
                pending.push_back(&units[index].needs);
            }
        }
    }
    linked
}

/// The positions of the inputs that take part in the link.
pub(crate) fn chosen(inputs: &[Input<'_>], roots: &[Vec<u8>]) -> Vec<usize> {
    if !inputs.iter().any(Input::is_lazy) {
        return (0..inputs.len()).collect();
    }
    let units = parallel::map(inputs, |_, input| Unit::of_object(input));
    let linked = select(&units, &roots.iter().map(Vec::as_slice).collect::<Vec<_>>());
    (0..inputs.len()).filter(|&index| linked[index]).collect()
}
