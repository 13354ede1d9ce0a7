//! Which archive members a link needs. The order of the archives does not matter.

use std::collections::VecDeque;

use crate::parse::symbols::Symbol;
use crate::{Input, parallel, parse};
use gfxlink_abi::relocation::SHN_AMDGPU_LDS;
use hashbrown::{HashMap, HashSet};
use object::{LittleEndian, elf};

/// A file, as far as [`select`] looks at it.
#[derive(Default)]
pub(super) struct Names<'a> {
    /// Whether it is linked only on demand.
    lazy: bool,
    /// The global names that it defines, weak ones included.
    pub(super) defines: Vec<&'a [u8]>,
    /// The names that it leaves undefined, except weak ones.
    needs: Vec<&'a [u8]>,
}

impl<'a> Names<'a> {
    /// A member that is no AMD GPU object has none. One whose names cannot be read is not lazy, so
    /// that the link reports it.
    pub(super) fn of_object(input: &Input<'a>) -> Self {
        match parse::globals(input.bytes()) {
            Ok(globals) => Self::of(input.is_lazy(), globals),
            Err(_) => {
                let lazy = input.is_lazy() && !parse::is_amdgpu_object(input.bytes());
                Self { lazy, ..Self::default() }
            }
        }
    }

    pub(super) fn of(lazy: bool, globals: impl Iterator<Item = (&'a [u8], &'a Symbol)>) -> Self {
        let mut names = Self { lazy, ..Self::default() };
        for (name, symbol) in globals {
            match symbol.st_shndx.get(LittleEndian) {
                elf::SHN_UNDEF if symbol.st_bind() != elf::STB_WEAK => names.needs.push(name),
                elf::SHN_UNDEF | elf::SymbolSection(SHN_AMDGPU_LDS) => {}
                _ => names.defines.push(name),
            }
        }
        names
    }
}

/// The positions of the files that are linked: all that are not lazy, and the first lazy one to
/// define each name that `roots` or a linked file needs.
pub(super) fn select(files: &[Names<'_>], roots: &[Vec<u8>]) -> Vec<usize> {
    let roots: Vec<_> = roots.iter().map(Vec::as_slice).collect();
    let mut linked: Vec<bool> = files.iter().map(|file| !file.lazy).collect();
    let mut providers = HashMap::<&[u8], usize>::new();
    for (index, file) in files.iter().enumerate().rev().filter(|(_, file)| file.lazy) {
        providers.extend(file.defines.iter().map(|&name| (name, index)));
    }
    let eager = || files.iter().filter(|file| !file.lazy);
    let mut defined: HashSet<&[u8]> = eager().flat_map(|file| &file.defines).copied().collect();
    let mut pending: VecDeque<&[&[u8]]> = eager().map(|file| &file.needs[..]).collect();
    pending.push_front(&roots);
    while let Some(names) = pending.pop_front() {
        for name in names {
            if let Some(&index) = providers.get(name).filter(|_| !defined.contains(name)) {
                linked[index] = true;
                defined.extend(&files[index].defines);
                pending.push_back(&files[index].needs);
            }
        }
    }
    (0..files.len()).filter(|&index| linked[index]).collect()
}

/// The positions of the inputs that take part in the link.
pub(crate) fn chosen(inputs: &[Input<'_>], roots: &[Vec<u8>]) -> Vec<usize> {
    if !inputs.iter().any(Input::is_lazy) {
        return (0..inputs.len()).collect();
    }
    select(&parallel::map(inputs, |_, input| Names::of_object(input)), roots)
}
