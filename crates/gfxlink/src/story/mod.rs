//! Why a kernel needs what it does: the linker's explanation, with source lines and what a fix
//! would gain. `why` prints it and `report` draws it.

mod sections;

use std::collections::{HashMap, HashSet};

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::kernel::Kernel;
use gfxlink_inspect::source::{SourceLine, function_lines};
use gfxlink_linker::why::{self, Explainer, Explanation, RecordError, VariableKind};
use serde::Serialize;

pub(crate) use sections::Section;

#[derive(Serialize)]
pub(crate) struct Story {
    /// The compiler settled the kernel's figures, so the link knows nothing of its calls.
    finished: bool,
    functions: usize,
    vgprs: Demand,
    agprs: Demand,
    sgprs: Demand,
    stack: Demand,
    recursion: Vec<Frame>,
    dynamic_frame: Vec<Frame>,
    reserved_lds: u32,
    variables: Vec<Variable>,
}

#[derive(Serialize)]
struct Demand {
    amount: u32,
    chain: Vec<Frame>,
    next_amount: u32,
    next_chain: Vec<Frame>,
    /// The occupancy with `next_amount` in place of `amount`.
    next_occupancy: Option<u32>,
}

#[derive(Serialize)]
pub(crate) struct Frame {
    pub(crate) function: String,
    pub(crate) file: String,
    pub(crate) source: Option<SourceLine>,
    own: u32,
    indirect: bool,
    #[serde(skip)]
    address: Option<u64>,
}

#[derive(Serialize)]
struct Variable {
    name: String,
    kind: Kind,
    address: u32,
    size: u32,
    align: u32,
    user: Frame,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Static,
    Dynamic,
    Barrier,
}

impl From<why::Frame> for Frame {
    fn from(frame: why::Frame) -> Self {
        let why::Frame { function, file, own, indirect, address, .. } = frame;
        Self { function, file, source: None, own, indirect, address }
    }
}

impl From<why::Variable> for Variable {
    fn from(variable: why::Variable) -> Self {
        let why::Variable { name, kind, address, size, align, user, .. } = variable;
        let kind = match kind {
            VariableKind::Dynamic => Kind::Dynamic,
            VariableKind::Barrier => Kind::Barrier,
            _ => Kind::Static,
        };
        Self { name, kind, address, size, align, user: user.into() }
    }
}

impl Story {
    pub(crate) fn new(kernel: &Kernel, explanation: Explanation) -> Self {
        let frames = |chain: Vec<why::Frame>| chain.into_iter().map(Frame::from).collect();
        let demand = |demand: why::Demand, afterwards: Option<Kernel>| Demand {
            amount: demand.amount,
            chain: frames(demand.chain),
            next_amount: demand.next_amount,
            next_chain: frames(demand.next_chain),
            next_occupancy: afterwards.and_then(|kernel| kernel.occupancy),
        };
        let Explanation { vgprs, agprs, sgprs, stack, .. } = explanation;
        let with_vector = |vgprs, agprs| {
            let (processor, _) = kernel.usage()?;
            Some(kernel.with(|kernel| kernel.vgprs = processor.total_vgprs(vgprs, agprs)))
        };
        let fewer_vgprs = with_vector(vgprs.next_amount, agprs.amount);
        let fewer_agprs = with_vector(vgprs.amount, agprs.next_amount);
        let saved_sgprs = sgprs.amount.saturating_sub(sgprs.next_amount);
        let fewer_sgprs =
            kernel.with(|kernel| kernel.sgprs = kernel.sgprs.saturating_sub(saved_sgprs));
        Self {
            finished: explanation.finished,
            functions: explanation.functions,
            vgprs: demand(vgprs, fewer_vgprs),
            agprs: demand(agprs, fewer_agprs),
            sgprs: demand(sgprs, Some(fewer_sgprs)),
            stack: demand(stack, None),
            recursion: frames(explanation.recursion),
            dynamic_frame: frames(explanation.dynamic_frame),
            reserved_lds: explanation.reserved_lds,
            variables: explanation.variables.into_iter().map(Variable::from).collect(),
        }
    }

    pub(crate) fn frames(&mut self) -> impl Iterator<Item = &mut Frame> {
        let demands = [&mut self.vgprs, &mut self.agprs, &mut self.sgprs, &mut self.stack];
        let chains =
            demands.into_iter().flat_map(|demand| [&mut demand.chain, &mut demand.next_chain]);
        let chains = chains.chain([&mut self.recursion, &mut self.dynamic_frame]);
        chains.flatten().chain(self.variables.iter_mut().map(|variable| &mut variable.user))
    }
}

/// The stories of these kernels of a code object that gfxlink linked.
pub(crate) fn of_code_object(
    object: &CodeObject,
    kernels: &[&Kernel],
) -> Result<Vec<Option<Story>>, RecordError> {
    let explainer = Explainer::of_code_object(object.bytes())?;
    let positions: HashMap<_, _> = explainer.kernels().zip(0..).collect();
    let story = |kernel: &&Kernel| {
        Some(Story::new(kernel, explainer.explain(*positions.get(&*kernel.name)?)?))
    };
    let mut stories: Vec<_> = kernels.iter().map(story).collect();

    let frames: Vec<_> = stories.iter_mut().flatten().flat_map(Story::frames).collect();
    let addresses: HashSet<_> = frames.iter().filter_map(|frame| frame.address).collect();
    let lines = function_lines(object, |symbol| addresses.contains(&symbol.value));
    let lines: HashMap<_, _> =
        lines.into_iter().map(|(symbol, line)| (symbol.value, line)).collect();
    for frame in frames {
        frame.source = frame.address.and_then(|address| lines.get(&address).cloned());
    }
    Ok(stories)
}
