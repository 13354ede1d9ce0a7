//! Why a kernel needs what it does: the calls that lead to the function behind each figure.
//!
//! An [`Explainer`] comes from a linked code object, or from [`Analysis::explainer`], which works
//! for a refused link too.

pub(crate) mod record;

use gfxlink_abi::sort::Sort;
use hashbrown::HashMap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::Analysis;
use crate::diagnostic::text;
use crate::graph::{self, CallGraph};
use crate::ids::{Id, IdVec, NodeId};
use crate::needs::{Needs, Traits};
pub use crate::resolve::variables::VariableKind;
use record::Record;

/// The section in which a link leaves its record. It is not loaded.
pub const SECTION: &str = ".gfxlink.why";

/// Why a code object's record cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// Another linker made the file, or the record was stripped.
    #[error("it has no {SECTION} section: gfxlink did not link it, or it is stripped")]
    Absent,
    /// The record is truncated or inconsistent.
    #[error("its {SECTION} section is damaged")]
    Damaged,
    /// A later release wrote the record.
    #[error("its {SECTION} section has version {0}, which needs a later gfxlink")]
    UnknownVersion(u64),
}

/// A function in a chain of calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// Its symbol. A function that has none is named by its address or place.
    pub function: String,
    /// The input that defines it.
    pub file: String,
    /// Its address, in a linked file.
    pub address: Option<u64>,
    /// What it takes by itself of the resource in question.
    pub own: u32,
    /// Whether the frame before calls it through a pointer.
    pub indirect: bool,
}

/// What sets one of a kernel's figures.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Demand {
    /// The figure, without what the hardware adds: extra SGPRs, alignment, room for recursion.
    pub amount: u32,
    /// The calls from the kernel to the function with the most registers, or to the end of the
    /// deepest stack. Empty if the amount is 0.
    pub chain: Vec<Frame>,
    /// What the figure would be if the function in `chain` that takes the most took nothing.
    pub next_amount: u32,
    /// The chain that would set it then.
    pub next_chain: Vec<Frame>,
}

/// An LDS variable or named barrier that a kernel reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// Its symbol.
    pub name: String,
    /// What it is.
    pub kind: VariableKind,
    /// Its address; for barriers, the first ID.
    pub address: u32,
    /// Its size in bytes; for barriers, how many there are.
    pub size: u32,
    /// Its alignment.
    pub align: u32,
    /// The function nearest to the kernel that uses it.
    pub user: Frame,
}

/// Why one kernel needs what it does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// Its compiler settled its figures, so the link knows nothing of its calls.
    pub finished: bool,
    /// How many functions it can reach, itself included.
    pub functions: usize,
    /// Architectural VGPRs.
    pub vgprs: Demand,
    /// Accumulator VGPRs.
    pub agprs: Demand,
    /// SGPRs.
    pub sgprs: Demand,
    /// Stack bytes per lane.
    pub stack: Demand,
    /// The calls to the nearest cycle and once around it; empty if there is no recursion.
    pub recursion: Vec<Frame>,
    /// The calls to the nearest frame of no fixed size; empty if there is none.
    pub dynamic_frame: Vec<Frame>,
    /// Its fixed LDS size.
    pub lds: u32,
    /// The LDS bytes from address 0 that its compiler took.
    pub reserved_lds: u32,
    /// Its variables by address, then its barriers.
    pub variables: Vec<Variable>,
}

/// Explains the kernels of one link.
pub struct Explainer {
    record: Record,
    calls: CallGraph,
    names: IdVec<NodeId, Option<String>>,
}

impl Explainer {
    /// Reads the record in a code object that gfxlink linked.
    ///
    /// # Errors
    /// If there is no record, or it cannot be read.
    pub fn of_code_object(bytes: &[u8]) -> Result<Self, RecordError> {
        let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(|_| RecordError::Absent)?;
        let section = file.section_by_name(SECTION).ok_or(RecordError::Absent)?;
        let record = record::decode(section.data().map_err(|_| RecordError::Damaged)?)?;
        // Global symbols come last, so they replace local aliases.
        let code = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
        let symbols: HashMap<_, _> =
            code.filter_map(|s| Some((s.address(), s.name_bytes().ok()?))).collect();
        let name =
            |&(_, address): &(u32, Option<u64>)| symbols.get(&address?).map(|name| text(name));
        let names = record.functions.iter().map(name).collect();
        Ok(Self::new(record, names))
    }

    pub(crate) fn of_analysis(analysis: &Analysis<'_>) -> Self {
        let encoded = record::encode(analysis, |_, _| None, str::to_owned).concat();
        let record = record::decode(&encoded).unwrap_or_default();
        let names =
            record.functions.ids().map(|node| Some(analysis.program.function_name(node))).collect();
        Self::new(record, names)
    }

    fn new(mut record: Record, names: IdVec<NodeId, Option<String>>) -> Self {
        let graph = std::mem::take(&mut record.graph);
        let calls = CallGraph::new(graph, record.kernels.iter().map(|kernel| kernel.node));
        Self { record, calls, names }
    }

    /// The kernels' names, mangled.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.record.kernels.iter().map(|kernel| kernel.name.as_str())
    }

    /// Explains the kernel at this position of [`Self::kernels`]. The cost grows with the part of
    /// the call graph that the kernel reaches.
    pub fn explain(&self, kernel: usize) -> Option<Explanation> {
        let kernel = self.record.kernels.get(kernel)?;
        let (root, calls) = (kernel.node, &self.calls);
        let reached = calls.reach(root, |_| true);
        let frames = |path: Vec<NodeId>| self.frames(&path, |own| own.stack);
        Some(Explanation {
            finished: kernel.is_finished,
            functions: reached.iter().filter(|&&node| !self.is_hub(node)).count(),
            vgprs: self.registers(&reached, |needs| needs.vgprs.into()),
            agprs: self.registers(&reached, |needs| needs.agprs.into()),
            sgprs: self.registers(&reached, |needs| needs.sgprs.into()),
            stack: self.stack(&reached),
            recursion: frames(calls.path_to_cycle(root)),
            dynamic_frame: frames(
                calls.path_to_need(root, |n| n.traits.has(Traits::DYNAMIC_FRAME)),
            ),
            lds: kernel.lds,
            reserved_lds: kernel.reserved_lds,
            variables: self.variables(kernel),
        })
    }

    fn is_hub(&self, node: NodeId) -> bool {
        node.index() >= self.record.functions.len()
    }

    fn frame(&self, node: NodeId, own: u32, indirect: bool) -> Frame {
        let (file, address) = self.record.functions[node];
        let unnamed = || format!("function at {:#x}", address.unwrap_or(0));
        let function = self.names[node].clone().unwrap_or_else(unnamed);
        Frame { function, file: self.record.files[file as usize].clone(), address, own, indirect }
    }

    fn frames(&self, path: &[NodeId], amount: impl Fn(Needs) -> u32) -> Vec<Frame> {
        let calls = graph::calls(path, |node| self.is_hub(node)).into_iter();
        calls
            .map(|(node, indirect)| self.frame(node, amount(self.calls.own(node)), indirect))
            .collect()
    }

    fn registers(&self, reached: &[NodeId], count: fn(Needs) -> u32) -> Demand {
        let own = |node| count(self.calls.own(node));
        let largest_but = |excluded: Option<NodeId>| {
            // Of equals, the last maximum of the reversed list is the nearest to the kernel.
            let others = reached.iter().rev().copied().filter(|&node| Some(node) != excluded);
            let goal = others.max_by_key(|&node| own(node)).filter(|&node| own(node) > 0);
            let amount = goal.map_or(0, own);
            let may_lead_there = |node| count(self.calls.total(node)) >= amount;
            let path =
                goal.map(|goal| self.calls.path(reached[0], may_lead_there, |node| node == goal));
            (goal, amount, self.frames(&path.unwrap_or_default(), count))
        };
        let (culprit, amount, chain) = largest_but(None);
        let (_, next_amount, next_chain) = largest_but(culprit);
        Demand { amount, chain, next_amount, next_chain }
    }

    fn stack(&self, reached: &[NodeId]) -> Demand {
        let (root, calls) = (reached[0], &self.calls);
        let amount = calls.total(root).stack;
        if amount == 0 {
            return Demand::default();
        }
        let path = calls.deepest_path(root);
        let culprit = path.iter().copied().max_by_key(|&node| calls.own(node).stack);
        // The same question again, of a copy of the reached graph in which that frame is empty.
        let positions: HashMap<_, _> =
            reached.iter().zip(0..).map(|(&node, at)| (node, NodeId(at))).collect();
        let mut copy = graph::Graph::default();
        for &node in reached {
            let stack = if Some(node) == culprit { 0 } else { calls.own(node).stack };
            let callees = calls.callees(node).iter().map(|callee| positions[callee]).collect();
            copy.add(Needs { stack, ..Needs::default() }, callees, Vec::new());
        }
        let copy = CallGraph::new(copy, [NodeId(0)].into_iter());
        let next_amount = copy.total(NodeId(0)).stack;
        let next_path = copy.deepest_path(NodeId(0)).into_iter().filter(|_| next_amount > 0);
        let next_path: Vec<_> = next_path.map(|at| reached[at.index()]).collect();
        let [chain, next_chain] = [path, next_path].map(|path| self.frames(&path, |own| own.stack));
        Demand { amount, chain, next_amount, next_chain }
    }

    fn variables(&self, kernel: &record::Kernel) -> Vec<Variable> {
        let describe = |(id, user)| {
            let record::Variable { ref name, kind, size, align, offset } =
                self.record.variables[id];
            let (address, size) = match kind {
                VariableKind::Static => (offset, size),
                VariableKind::Dynamic => (kernel.lds, 0),
                VariableKind::Barrier => (
                    offset.saturating_add(1),
                    size.div_ceil(crate::resolve::variables::BARRIER_SIZE),
                ),
            };
            Variable {
                name: name.clone(),
                kind,
                address,
                size,
                align,
                user: self.frame(user, size, false),
            }
        };
        let mut variables: Vec<_> =
            self.calls.variables(kernel.node).into_iter().map(describe).collect();
        variables.order_by(|variable| (variable.kind == VariableKind::Barrier, variable.address));
        variables
    }
}
