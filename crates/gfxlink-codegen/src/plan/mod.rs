//! Cuts the program into units. Nothing here touches a file or a process.
//!
//! LTO is slow to redo only because it compiles all kernels at once, and kernels hardly depend on
//! each other. So a batch of kernels gets a private copy of all that it reaches, and LTO runs on
//! that. The kernels come out as they would from the whole program, and an edit costs the units
//! that hold what was edited.
//!
//! Not everything can be copied. What has an identity, such as a variable that is written or a
//! function whose address is kept, has one owner, and the others import it (`facts.rs`). A unit
//! that imports no code is *closed*. A kernel that still calls through a pointer or into an object
//! cannot be in one. It goes into an *open* unit, which is compiled with resource records, so that
//! the linker can total what it reaches. A compiler without records gets all such code in one unit.
//!
//! Larger units cost less in all, since each starts a compiler and compiles its own copies; smaller
//! ones make an edit cheaper. `batches.rs` strikes that balance.

mod batches;
mod facts;
mod members;
mod names;
mod sole;
mod steering;
#[cfg(test)]
mod tests;
mod unit;
mod weights;

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::error::Result;
use crate::graph::Node;
use crate::ir::{Kind, Linkage};
use crate::read::Symbol;
use crate::resolve::{Program, Target};
use facts::{Facts, Reaches};
use names::Names;
pub(crate) use steering::Limits;
use steering::Steering;
pub(crate) use unit::{Form, Member, Role, Unit};
use weights::Weights;

/// About a second of compiling.
const HEAVIEST_NEEDLESS_COPIES: u64 = 8000;

/// Where the program is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    /// Between batches of kernels.
    Batches,
    /// Between all kernels.
    Kernels,
    /// Between batches, and at every call to another file.
    Files,
    Nowhere,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) cut: Cut,
    /// Code that no closed unit can hold is cut into open units too. Otherwise it shares one.
    pub(crate) has_open_units: bool,
    /// What the optimiser leaves of a unit can be looked at.
    pub(crate) has_trials: bool,
    /// The optimiser inlines across files, so a unit should tell it of callers elsewhere.
    pub(crate) inlines: bool,
}

pub(crate) struct Planner<'p> {
    program: &'p Program<'p>,
    target: &'p Target,
    settings: Settings,
    facts: Facts,
    has_one_kernel: Vec<bool>,
    weights: Weights,
    names: Names,
    steering: Steering,
}

impl<'p> Planner<'p> {
    /// # Errors
    /// If the program cannot be right, however it is cut.
    pub(crate) fn new(
        program: &'p Program<'p>,
        target: &'p Target,
        mut settings: Settings,
    ) -> Result<Self> {
        let mut facts = Facts::of(program, settings.cut);
        // The compiler numbers OpenCL's formats within one module, and OpenMP's optimiser takes its
        // module for all that shares the runtime's state.
        settings.has_open_units &=
            settings.cut != Cut::Nowhere && !facts.prints && !program.is_openmp();
        if settings.cut == Cut::Files && !settings.has_open_units {
            settings.cut = Cut::Batches;
            facts = Facts::of(program, settings.cut);
        }
        let steering = Steering::new(program, target, &facts)?;
        let (weights, names) = (Weights::of(program, &facts), Names::of(program, &facts)?);
        let has_one_kernel = sole::has_one_kernel(program, &facts);
        Ok(Self { program, target, settings, facts, has_one_kernel, weights, names, steering })
    }

    /// A unit that holds nothing. Even so, a link needs one object to take its target from.
    pub(crate) fn empty_unit(&self) -> Unit {
        self.unit_in(self.context(Place::Variables), Vec::new(), false)
    }

    pub(crate) fn has_open_units(&self) -> bool {
        self.settings.has_open_units
    }

    /// The units that may be closed, and the kernels that are known not to fit in one.
    pub(crate) fn closed_units(&self) -> (Vec<Unit>, Vec<Node>) {
        let (mut sure, mut unsure, mut open) = (Vec::new(), Vec::new(), Vec::new());
        for &kernel in &self.facts.kernels {
            match self.form_for(kernel) {
                Form::Closed => sure.push(kernel),
                Form::Trial => unsure.push(kernel),
                _ => open.push(kernel),
            }
        }
        let units = [(Form::Closed, sure), (Form::Trial, unsure)].into_iter().flat_map(
            |(form, kernels)| {
                self.batches(kernels, false).into_iter().map(move |roots| self.unit(form, roots))
            },
        );
        (units.collect(), open)
    }

    fn form_for(&self, kernel: Node) -> Form {
        let Reaches { outside, pointer_call, address, table, printf } = self.facts.reaches[kernel];
        // A callee that is passed as an argument is usually inlined, and one from memory is not.
        let keeps_call = outside || pointer_call && (table || !address);
        let is_shared = self.settings.cut == Cut::Nowhere
            || printf
            || self.program.symbol(kernel).code.is_launched_by_runtime;
        match () {
            // All of OpenMP's runtime is inlined, with the calls through its variables.
            () if is_shared || keeps_call && !self.program.is_openmp() => Form::Open,
            // OpenMP's optimiser treats a kernel by the modes of those beside it, so a file's stay together.
            () if self.program.is_openmp() => Form::Trial,
            () if self.shares_callees_of_tables(kernel) => Form::Open,
            () if !(outside || pointer_call || address || table) => Form::Closed,
            () if self.settings.has_trials => Form::Trial,
            () => Form::Open,
        }
    }

    /// A function in a table is compiled for that anyway, and LTO leaves a large one a call. Where
    /// copies of such functions would cost much, the kernel calls the table's.
    fn shares_callees_of_tables(&self, kernel: Node) -> bool {
        let callees =
            self.weights.shared(kernel).iter().filter(|it| self.facts.in_tables.contains(it));
        let weight: u64 = callees.map(|&callee| self.weights.own(self.program, callee)).sum();
        self.settings.has_open_units
            && weight > HEAVIEST_NEEDLESS_COPIES
            && self.steering.knows_hidden_arguments(kernel)
    }

    /// The units for the kernels that are not in closed ones, for what the closed ones import, and
    /// for all that the output must have.
    pub(crate) fn other_units(&self, kernels: &[Node], imports: &[Node]) -> Vec<Unit> {
        let (program, facts) = (self.program, &self.facts);
        let is_kernel = |node: &Node| program.symbol(*node).kind == Kind::Kernel;
        let imports = imports
            .iter()
            .filter(|&&it| !program.status(it).is_outside && program.symbol(it).kind != Kind::Lds);
        let others = facts.kept.iter().chain(imports).map(|&node| facts.owner(node));
        let mut wanted: Vec<_> =
            kernels.iter().copied().chain(others.filter(|it| !is_kernel(it))).collect();
        let mut seen = HashSet::default();
        wanted.retain(|&node| seen.insert(node));

        // Each root's imports need owners too.
        let (mut places, mut visited) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        let constructors = !facts.constructors.is_empty();
        let mut pending: Vec<_> =
            wanted.into_iter().map(Some).chain(constructors.then_some(None)).collect();
        while let Some(root) = pending.pop() {
            let place = root.map_or(self.place_of_constructors(), |root| self.place_of(root));
            let context = self.context(place);
            for import in self.imports(context, root, visited.entry(context).or_default()) {
                let owner = facts.owner(import);
                if !is_kernel(&owner) && seen.insert(owner) {
                    pending.push(Some(owner));
                }
            }
            places.entry(place).or_default().extend(root);
        }

        let mut units = Vec::new();
        for (place, mut roots) in places {
            roots.sort_unstable();
            let context = self.context(place);
            let batches = match place {
                Place::Kernels { .. } | Place::Functions | Place::Variables => {
                    self.batches(roots, context.imports_large_callees)
                }
                _ => vec![roots],
            };
            let constructs = constructors && place == self.place_of_constructors();
            units.extend(batches.into_iter().map(|roots| self.unit_in(context, roots, constructs)));
        }
        units
    }

    fn place_of_constructors(&self) -> Place {
        if self.settings.has_open_units { Place::Constructors } else { Place::Together }
    }

    fn place_of(&self, root: Node) -> Place {
        let symbol = self.program.symbol(root);
        let rank = (symbol.linkage == Linkage::Common).then(|| self.facts.common_rank(root));
        match (symbol.kind, rank) {
            (_, Some(rank @ 1..)) => Place::Commons(rank),
            _ if self.is_together(root) => Place::Together,
            (Kind::Kernel, _) if symbol.code.is_launched_by_runtime => Place::Constructors,
            (Kind::Kernel, _) => {
                let reaches = self.facts.reaches[root];
                Place::Kernels {
                    calls_out: reaches.outside
                        || reaches.pointer_call
                        || self.shares_callees_of_tables(root),
                }
            }
            (Kind::Assembly, _) => Place::Assembly(root),
            _ if symbol.data.is_entry => Place::Sections,
            (Kind::Function, _) => Place::Functions,
            _ => Place::Variables,
        }
    }

    /// Whether it belongs in the one unit for all that is not closed.
    fn is_together(&self, node: Node) -> bool {
        let Symbol { kind, data, .. } = self.program.symbol(node);
        let is_with_code = self.facts.leads_to_code[node]
            || *kind == Kind::Kernel
            || data.is_entry && self.facts.entries_lead_to_code
            // The compiler reads OpenCL's formats, and must have their definitions for that.
            || !data.is_entry && data.is_constant && self.facts.prints;
        self.settings.cut == Cut::Nowhere || !self.settings.has_open_units && is_with_code
    }

    /// The definition that has this name in the link.
    pub(crate) fn lookup(&self, name: &[u8]) -> Option<Node> {
        self.names.lookup(self.program, &self.facts, name)
    }

    /// Whether code that has this variable's address can get a function's from it.
    pub(crate) fn leads_to_code(&self, node: Node) -> bool {
        self.facts.leads_to_code[node]
    }

    /// Holds a function to `vgprs` within a kernel's `budget`. Says whether that changes anything.
    pub(crate) fn tighten(&mut self, function: Node, vgprs: u32, budget: u32) -> bool {
        self.steering.tighten(self.program, self.target, function, vgprs, budget)
    }

    /// From now on, no function is told how large its kernels' workgroups are.
    pub(crate) fn withdraw_promises(&mut self) {
        self.steering.withdraw_promises();
    }
}

/// A group of roots that may share a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Together,
    Kernels {
        calls_out: bool,
    },
    Functions,
    /// Each unit that has constructors gets a kernel to run them, so they share one.
    Constructors,
    Assembly(Node),
    /// The entries of named sections, which stay in the order of the inputs.
    Sections,
    Variables,
    /// Common variables that have a namesake of another type. The linker takes the largest.
    Commons(usize),
}
