//! Tells whether a trial unit came out closed.
//!
//! A trial has private copies of functions whose address is taken. That is right only if the
//! optimiser has turned every use of such an address into a call, or into nothing, or if the address
//! cannot leave the unit (`ir/callbacks.rs`).

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};
use gfxlink_abi::code_object::{CodeObject, SymbolTable};
use serde::{Deserialize, Serialize};

use crate::graph::Node;
use crate::ir::{Access, Kind, Module, SyntaxError, confined_addresses, unescape};
use crate::plan::{Planner, Unit};
use crate::read::index_parsed;

/// What the optimiser left of one kernel and all that it reaches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Remains {
    kernel: String,
    /// It calls through a pointer or out of the unit, or a function's address may leave the unit.
    is_open: bool,
    /// The variables outside LDS that it imports.
    imports: Vec<String>,
}

/// From a unit's optimised IR.
pub(crate) fn remains(text: &str) -> Result<Vec<Remains>, SyntaxError> {
    let module = Module::parse(text)?;
    let index = index_parsed(text, &module);
    let is_confined = LazyCell::new(|| confined_addresses(&module));
    let is_kernel = |&at: &usize| {
        index.symbols[at].kind == Kind::Kernel && !index.symbols[at].linkage.is_undefined()
    };
    let of_kernel = |kernel: usize| {
        let (mut is_open, mut imports) = (false, Vec::new());
        let (mut pending, mut seen) = (vec![kernel], HashSet::default());
        while let Some(user) = pending.pop().map(|at| &index.symbols[at]) {
            is_open |= user.code.calls_pointers;
            for reference in &user.references {
                let used = &index.symbols[reference.symbol as usize];
                let is_import = used.linkage.is_undefined() && !used.is_intrinsic();
                is_open |= is_import && reference.calls > 0;
                is_open |= used.kind == Kind::Function
                    && reference.access != Access::NONE
                    && is_confined.get(reference.symbol as usize) != Some(&true);
                if used.kind != Kind::Kernel && seen.insert(reference.symbol) {
                    pending.push(reference.symbol as usize);
                    imports
                        .extend((is_import && used.kind != Kind::Lds).then(|| used.name.clone()));
                }
            }
        }
        Remains { kernel: index.symbols[kernel].name.clone(), is_open, imports }
    };
    Ok((0..index.symbols.len()).filter(is_kernel).map(of_kernel).collect())
}

/// The kernels of a trial that are not closed. One that the remains do not show is not known to be.
pub(crate) fn open_kernels(planner: &Planner, unit: &Unit, remains: &[Remains]) -> Vec<Node> {
    let remains: HashMap<_, _> = remains.iter().map(|it| (&it.kernel, it)).collect();
    let is_table =
        |name: &String| planner.lookup(&unescape(name)).is_some_and(|it| planner.leads_to_code(it));
    let is_closed = |it: &&Remains| !it.is_open && !it.imports.iter().any(is_table);
    let roots = unit.members[..unit.roots.len()].iter();
    roots
        .filter(|root| !remains.get(&root.name).is_some_and(is_closed))
        .map(|root| root.node)
        .collect()
}

/// The variables that a closed unit's object needs. What the optimiser folded away gets no owner.
pub(crate) fn imports(planner: &Planner, object: &[u8]) -> Vec<Node> {
    let symbols = CodeObject::parse(object).and_then(|object| object.symbols(SymbolTable::Full));
    let undefined = symbols.into_iter().flatten().filter(|symbol| symbol.shndx == 0);
    undefined.filter_map(|symbol| planner.lookup(symbol.name)).collect()
}
