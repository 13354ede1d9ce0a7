//! Why a kernel needs what it does: the calls that set each figure, with source lines and what a
//! fix would gain.
//!
//! A kernel that gfxlink totalled from records is explained by the link's own record. Any other,
//! from LTO or from a vendor, is explained by reading its instructions.

mod binary;
mod from_code;
mod from_record;
mod link;
mod sections;
mod sources;

use gfxlink_linker::why::RecordError;
use serde::Serialize;

pub use binary::{explain, outline, why};
pub use link::{InputError, why_in_link};
pub use sections::{Line, Section};

use crate::kernel::Kernel;
use crate::launch::{Launch, Obstacle};
use crate::source::{Share, SharedVariable, SourceLine};

/// One copy of a kernel, explained. With serde this is an item of `gfxlink why --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// Its figures.
    #[serde(flatten)]
    pub kernel: Kernel,
    /// What keeps it from the launch that was asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cannot_launch: Option<Obstacle>,
    /// Absent if it has no record, and its instructions cannot be read.
    pub why: Option<Explanation>,
    /// Why there is no explanation, or only one from the instructions.
    #[serde(skip)]
    pub problem: Option<Problem>,
    /// For a link's inputs: the name of the one that defines it.
    #[serde(skip)]
    pub input: Option<String>,
    /// For a link's inputs: the most vector registers with which the kernel can launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vgpr_budget: Option<u32>,
    /// For a link's inputs: whether the link is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<bool>,
}

impl Answer {
    fn new(
        kernel: Kernel,
        launch: Launch,
        why: Option<Explanation>,
        problem: Option<Problem>,
    ) -> Self {
        let cannot_launch = launch.obstacle(&kernel);
        Self { kernel, cannot_launch, why, problem, input: None, vgpr_budget: None, refused: None }
    }
}

/// What stands in the way of an explanation, with the next step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The link's record cannot be read.
    #[error("{0}; link it again")]
    Record(RecordError),
    /// There are no tables for this target.
    #[error(
        "gfxlink reads the instructions of gfx8 to gfx12.5, not of {0}; only objects with records \
         that gfxlink links have call chains there"
    )]
    Processor(String),
    /// The kernel has no code.
    #[error("no descriptor leads to its code; `gfxlink check` tells what is wrong")]
    NoCode,
}

/// Where an explanation comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The records of its functions.
    #[default]
    Record,
    /// Its instructions, which give lower bounds.
    Code,
}

/// Why one kernel needs what it does.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Where this comes from.
    pub basis: Basis,
    /// Its compiler settled its figures.
    pub finished: bool,
    /// How many functions it reaches, itself included.
    pub functions: usize,
    /// Architectural VGPRs.
    pub vgprs: Demand,
    /// Accumulator VGPRs.
    pub agprs: Demand,
    /// SGPRs.
    pub sgprs: Demand,
    /// Stack bytes per lane.
    pub stack: Demand,
    /// The functions of which one holds the stack that the instructions do not show.
    pub unmeasured_frames: Vec<Frame>,
    /// The calls to a cycle and once around it.
    pub recursion: Vec<Frame>,
    /// The calls to the nearest frame of no fixed size.
    pub dynamic_frame: Vec<Frame>,
    /// The LDS bytes from address 0 that its compiler placed.
    pub reserved_lds: u32,
    /// The variables of the source that are among those.
    pub reserved_members: Vec<SharedVariable>,
    /// The variables that the link placed, by address; then the barriers.
    pub variables: Vec<Variable>,
    /// The functions, inlined ones too, that hold most of its code and its spills.
    pub inlined: Vec<Share>,
    /// What could not be followed in its instructions.
    pub unfollowed: Vec<String>,
    /// Whether debug information covers it.
    pub debug_info: bool,
}

/// What sets one of a kernel's figures.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Demand {
    /// The figure, without what the hardware adds.
    pub amount: u32,
    /// The calls to the function with the most registers, or to the end of the deepest stack.
    pub chain: Vec<Frame>,
    /// The figure if the function in `chain` that takes the most took nothing.
    pub next_amount: u32,
    /// The chain that would set it then.
    pub next_chain: Vec<Frame>,
    /// The occupancy with `next_amount` in place of `amount`.
    pub next_occupancy: Option<u32>,
    /// An instruction that names the highest register, if the instructions were read.
    pub peak: Option<Peak>,
}

/// An instruction that names a kernel's highest register of one kind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Peak {
    /// Such as `v[226:227]`.
    pub registers: String,
    /// The instruction's address.
    pub address: u64,
    /// The line that it came from.
    pub source: Option<SourceLine>,
    /// The inlined functions that it came through, the outermost first.
    pub inlined: Vec<String>,
}

/// A function in a chain of calls.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Frame {
    /// Its symbol. A function that has none is named by its address or place.
    pub function: String,
    /// The input of the link that defines it; empty if that is not known.
    pub file: String,
    /// Its first line.
    pub source: Option<SourceLine>,
    /// What it takes by itself of the resource in question.
    pub own: u32,
    /// Whether the frame before calls it through a pointer.
    pub indirect: bool,
    /// Its address, where it has one.
    #[serde(skip)]
    pub address: Option<u64>,
}

/// An LDS variable or named barrier that the link placed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Variable {
    /// Its symbol.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Its address; for barriers, the first ID.
    pub address: u32,
    /// Its size in bytes; for barriers, how many there are.
    pub size: u32,
    /// Its alignment.
    pub align: u32,
    /// The function nearest to the kernel that uses it.
    pub user: Frame,
    /// The variables of the source that the compiler packed into it.
    pub members: Vec<SharedVariable>,
}

/// What a [`Variable`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// LDS of a fixed size.
    Static,
    /// LDS that the launch adds.
    Dynamic,
    /// Named barriers.
    Barrier,
}

impl Explanation {
    /// Every frame, to rename its file.
    pub fn frames_mut(&mut self) -> impl Iterator<Item = &mut Frame> {
        let demands = [&mut self.vgprs, &mut self.agprs, &mut self.sgprs, &mut self.stack];
        let chains =
            demands.into_iter().flat_map(|demand| [&mut demand.chain, &mut demand.next_chain]);
        let chains = chains.chain([
            &mut self.recursion,
            &mut self.dynamic_frame,
            &mut self.unmeasured_frames,
        ]);
        chains.flatten().chain(self.variables.iter_mut().map(|variable| &mut variable.user))
    }

    /// Whether it tells nothing that the kernel's figures do not.
    pub fn is_bare(&self) -> bool {
        self.basis == Basis::Code
            && self.functions == 1
            && !self.debug_info
            && self.unfollowed.is_empty()
    }

    /// Whether the kernel declares vector registers that the explanation does not account for.
    fn misses_vgprs(&self, kernel: &Kernel) -> bool {
        let Some((processor, usage)) = kernel.usage().filter(|_| self.basis == Basis::Code) else {
            return false;
        };
        let seen = processor.total_vgprs(self.vgprs.amount, self.agprs.amount);
        kernel.vgprs > seen.max(1).next_multiple_of(processor.vgpr_block(usage.mode.wave_size))
    }

    /// Works out the occupancy that each fix would give.
    fn rate(&mut self, kernel: &Kernel) {
        let is_complete = !self.misses_vgprs(kernel);
        let with_vector = |vgprs, agprs| {
            let (processor, _) = kernel.usage().filter(|_| is_complete)?;
            kernel.with(|kernel| kernel.vgprs = processor.total_vgprs(vgprs, agprs)).occupancy
        };
        self.vgprs.next_occupancy = with_vector(self.vgprs.next_amount, self.agprs.amount);
        self.agprs.next_occupancy = with_vector(self.vgprs.amount, self.agprs.next_amount);
        let saved = self.sgprs.amount.saturating_sub(self.sgprs.next_amount);
        self.sgprs.next_occupancy =
            kernel.with(|kernel| kernel.sgprs = kernel.sgprs.saturating_sub(saved)).occupancy;
    }
}
