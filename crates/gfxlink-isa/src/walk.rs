//! Reads one function by following its control flow, so that data and padding are never taken for
//! instructions.
//!
//! Most kernels only branch by constant distances, and this one pass is all that they need. Where
//! code jumps through registers or has a stack frame, `flow` works out the values after it.

use foldhash::HashMap;

use crate::action::Action;
use crate::decode::{Banks, Decoder, Instruction, Operand};
use crate::function::{Call, Entry, Function, Mention, Obstacle, Start};
use crate::image::{Bound, Extent, Image};
use crate::layout::Role;
use crate::registers::File;
use crate::skim::{Limits, Stops};

/// How many bytes of a kernel the hardware skips when it has preloaded the arguments.
const PRELOAD_SKIP: u32 = 256;
/// How many times over an image's code may be read. Functions can share code, and values are
/// followed around loops until they settle; compiled code needs about three.
const READINGS: usize = 64;

/// What the walks of one image share.
pub(crate) struct Workspace {
    /// For each word of code, the marks of the function being read.
    marks: Vec<u8>,
    /// How many more instructions may be decoded or words passed over, so that the time is linear in the code's size.
    pub(crate) fuel: usize,
}

/// Two of `s_nop 0`.
const PADDING: [u8; 8] = [0, 0, 0x80, 0xbf, 0, 0, 0x80, 0xbf];

const SEEN: u8 = 1;
/// Control arrives here from more than the instruction before.
const JOIN: u8 = 2;

impl Workspace {
    pub(crate) fn new(image: &Image) -> Self {
        let words = image.words();
        Self { marks: vec![0; words], fuel: (words + 1024) * READINGS }
    }
}

pub(crate) struct Walk<'w> {
    pub(crate) image: &'w Image<'w>,
    pub(crate) decoder: &'static Decoder,
    pub(crate) workspace: &'w mut Workspace,
    pub(crate) function: Function,
    extent: Extent<'w>,
    pending: Vec<(u32, Banks)>,
    joins: Vec<u32>,
    /// The banks of each instruction at which they are not 0.
    banks: HashMap<u32, Banks>,
    needs_values: bool,
}

/// Reads the function at an entry.
pub(crate) fn read(
    image: &Image,
    decoder: Option<&'static Decoder>,
    workspace: &mut Workspace,
    entry: Entry,
) -> Function {
    let mut function = Function::new(entry);
    if entry.is_empty() && decoder.is_some() {
        return function;
    }
    let Some((decoder, extent)) = decoder.zip(image.extent(entry.address)) else {
        let obstacle =
            if decoder.is_none() { Obstacle::UnknownProcessor } else { Obstacle::NoCode };
        function.obstacles.push((entry.address, obstacle));
        return function;
    };
    function.is_bounded = extent.bound != Bound::Nothing;
    let (pending, joins, banks) = Default::default();
    let mut walk = Walk {
        image,
        decoder,
        workspace,
        function,
        extent,
        pending,
        joins,
        banks,
        needs_values: false,
    };
    let mut roots = vec![entry.address];
    if let Start::Kernel { preloads: true, .. } = entry.start {
        roots.extend(Some(entry.address + PRELOAD_SKIP).filter(|&root| walk.contains(root)));
    }
    roots.iter().for_each(|&root| walk.explore(root, Banks::default()));
    if walk.needs_values {
        crate::flow::follow(&mut walk, &roots);
    }
    walk.finish()
}

impl Walk<'_> {
    pub(crate) fn contains(&self, address: u32) -> bool {
        self.extent.range.contains(&address) && address.is_multiple_of(4)
    }

    fn word(&self, address: u32) -> usize {
        self.extent.first_word + (address - self.extent.range.start) as usize / 4
    }

    pub(crate) fn is_join(&self, address: u32) -> bool {
        self.workspace.marks[self.word(address)] & JOIN != 0
    }

    pub(crate) fn banks_at(&self, address: u32) -> Banks {
        self.banks.get(&address).copied().unwrap_or_default()
    }

    pub(crate) fn give_up(&mut self, address: u32, obstacle: Obstacle) {
        self.function.obstacles.push((address, obstacle));
    }

    /// The instruction at an address that the function contains.
    #[inline]
    pub(crate) fn decode(&mut self, address: u32) -> Option<Instruction<'static>> {
        let bytes = &self.extent.bytes[(address - self.extent.range.start) as usize..];
        let obstacle = match self.workspace.fuel.checked_sub(1) {
            None => Obstacle::Tangled,
            Some(fuel) => {
                self.workspace.fuel = fuel;
                match self.decoder.decode(bytes) {
                    None => Obstacle::UnknownInstruction,
                    instruction => return instruction,
                }
            }
        };
        self.give_up(address, obstacle);
        None
    }

    /// Passes over instructions for which values need not be followed, up to the next join.
    pub(crate) fn skim_values(&mut self, address: u32, limits: Limits, stops: Stops) -> u32 {
        if self.banks.is_empty() { self.skim(address, limits, stops, JOIN) } else { address }
    }

    /// Passes over instructions within the limits, up to one with the mark `until`, and returns its
    /// address. The function's last instruction is never passed.
    #[inline(never)]
    fn skim(&mut self, address: u32, limits: Limits, stops: Stops, until: u8) -> u32 {
        let (start, first) = ((address - self.extent.range.start) as usize, self.word(address));
        let size = (self.extent.range.len() - start).min(self.workspace.fuel.saturating_mul(4));
        let (bytes, skimmer) = (&self.extent.onward[start..], &self.decoder.skimmer);
        let marks = &mut self.workspace.marks[first..][..size / 4];
        let mut at = 0;
        while let Some(window) =
            bytes[4 * at..].first_chunk().filter(|_| at < marks.len() && marks[at] & until == 0)
        {
            if window.starts_with(&PADDING) {
                let words =
                    bytes[4 * at..].as_chunks::<32>().0.iter().zip(marks[at..].as_chunks::<8>().0);
                let is_padding = |(code, marks): &(&[u8; 32], &[u8; 8])| {
                    **code == *[PADDING; 4].as_flattened()
                        && u64::from_le_bytes(**marks) & u64::from_le_bytes([until; 8]) == 0
                };
                // The last may be the function's.
                let count = (8 * words.take_while(is_padding).count()).saturating_sub(1);
                marks[at..][..count].iter_mut().for_each(|mark| *mark |= SEEN);
                if count > 0 {
                    at += count;
                    continue;
                }
            }
            match skimmer.pass(window, limits, stops).map(|size| at + size / 4) {
                Some(next) if next < marks.len() => (marks[at], at) = (marks[at] | SEEN, next),
                _ => break,
            }
        }
        self.workspace.fuel -= at;
        address + 4 * at as u32
    }

    /// Reads all that an address within the function leads to by constant distances.
    pub(crate) fn explore(&mut self, address: u32, banks: Banks) {
        self.join(address, banks);
        while let Some((start, banks)) = self.pending.pop() {
            let end = self.run(start, banks);
            self.function.runs.extend((end > start).then_some(start..end));
        }
    }

    fn join(&mut self, address: u32, banks: Banks) {
        let word = self.word(address);
        if self.workspace.marks[word] & JOIN == 0 {
            self.workspace.marks[word] |= JOIN;
            self.joins.push(address);
        }
        self.pending.push((address, banks));
    }

    /// Reads instructions until control cannot go on to a new one, and returns where they end.
    fn run(&mut self, mut address: u32, mut banks: Banks) -> u32 {
        loop {
            if banks == Banks::default() {
                let Function { uses_vcc, uses_flat_scratch, .. } = self.function;
                let counts = File::ALL.map(|file| self.function.count(file));
                address = self.skim(
                    address,
                    Limits::new(counts, uses_vcc, uses_flat_scratch),
                    Stops::CONTROL,
                    SEEN,
                );
            }
            let word = self.word(address);
            if self.workspace.marks[word] & SEEN != 0 {
                if banks != self.banks_at(address) {
                    self.give_up(address, Obstacle::UnknownBanks);
                }
                return address;
            }
            let Some(instruction) = self.decode(address) else { return address };
            self.workspace.marks[word] |= SEEN;
            if banks != Banks::default() {
                self.banks.insert(address, banks);
            }
            self.note_registers(address, &instruction, banks);
            let next = address + instruction.size() as u32;
            let action = instruction.action();
            if action != Action::Other && !self.act(address, &instruction, &mut banks) {
                return next;
            }
            if next == self.extent.range.end {
                // Compilers put nothing after a call or a trap that does not return.
                if !matches!(action, Action::Call | Action::CallNear | Action::Trap) {
                    self.leave(address, next);
                }
                return next;
            }
            address = next;
        }
    }

    #[inline]
    fn note_registers(&mut self, address: u32, instruction: &Instruction, banks: Banks) {
        let function = &mut self.function;
        instruction.for_each_operand(banks, |_, operand| match operand {
            Operand::Registers(registers) if registers.end() > function.count(registers.file) => {
                function.highest[registers.file as usize] = Some(Mention { address, registers });
            }
            Operand::Vcc(_) | Operand::ImpliedVcc => function.uses_vcc = true,
            Operand::FlatScratch => function.uses_flat_scratch = true,
            _ => {}
        });
    }

    /// Whether control can go on to the next instruction.
    fn act(&mut self, address: u32, instruction: &Instruction, banks: &mut Banks) -> bool {
        let operand = |role| instruction.operand(*banks, role);
        match instruction.action() {
            Action::End => return false,
            action @ (Action::Branch | Action::BranchIf) => {
                let target = self.near_target(address, instruction);
                if self.contains(target) {
                    self.join(target, *banks);
                } else {
                    self.leave(address, target);
                }
                return action == Action::BranchIf;
            }
            Action::Call | Action::CallNear => self.needs_values = true,
            Action::Jump | Action::JumpBy => {
                self.needs_values = true;
                return false;
            }
            Action::JumpElsewhere => {
                self.give_up(address, Obstacle::Pointer);
                return false;
            }
            Action::Index => self.give_up(address, Obstacle::IndexedRegisters),
            Action::AllocateVgprs => self.give_up(address, Obstacle::DynamicVgprs),
            Action::SetBanks | Action::SetHardware | Action::SetHardwareConstant => {
                match instruction.banks_after(*banks) {
                    Some(after) => *banks = after,
                    None => {
                        self.give_up(address, Obstacle::UnknownBanks);
                        return false;
                    }
                }
            }
            Action::WriteLane => {
                if let (Some(Operand::Registers(registers)), Some(Operand::Constant(_))) =
                    (operand(Role::Source(0)), operand(Role::Source(1)))
                {
                    self.function.lane_writes.push(Mention { address, registers });
                }
            }
            Action::StoreScratch | Action::StoreBuffer => {
                self.needs_values |= operand(Role::Address).is_none();
            }
            _ => {}
        }
        true
    }

    /// The target of an instruction that has a distance in words.
    pub(crate) fn near_target(&self, address: u32, instruction: &Instruction) -> u32 {
        let stated = || (address + 4).wrapping_add_signed(4 * instruction.immediate());
        self.image.relocated(address).unwrap_or_else(stated)
    }

    /// Control goes on outside the function, by a branch or by passing its end.
    fn leave(&mut self, address: u32, target: u32) {
        // A compiler ends a path that cannot be taken with nothing, so what comes next says nothing.
        let is_end = target == self.extent.range.end && self.image.relocated(address).is_none();
        if is_end && (self.extent.bound != Bound::NextSymbol || !self.image.is_code(target)) {
            self.give_up(address, Obstacle::RunsOffTheEnd);
        } else {
            self.call(address, target, self.function.entry.link(), 0);
        }
    }

    /// A jump through registers that leaves the function: a tail call, or a long branch to its end.
    pub(crate) fn jump_out(&mut self, address: u32, target: u32) {
        match self.image.symbol(target) {
            Some(_) => self.call(address, target, self.function.entry.link(), 0),
            None => self.leave(address, target),
        }
    }

    pub(crate) fn call(&mut self, address: u32, target: u32, link: Option<u16>, stack: u32) {
        if self.image.is_code(target) {
            let callee =
                Entry { address: target, start: Start::Function(link), ..self.function.entry };
            self.function.calls.push(Call { address, callee, stack });
        } else if self.image.is_undefined(target) {
            self.give_up(address, Obstacle::Undefined(target));
        } else {
            self.give_up(address, Obstacle::NoCode);
        }
    }

    fn finish(mut self) -> Function {
        for at in 0..self.function.runs.len() {
            let run = &self.function.runs[at];
            let words = self.word(run.start)..self.word(run.end);
            self.workspace.marks[words].fill(0);
        }
        for address in std::mem::take(&mut self.joins) {
            let word = self.word(address);
            self.workspace.marks[word] = 0;
        }
        // Values are followed through an instruction several times.
        let mut function = self.function;
        function.runs.sort_unstable_by_key(|run| run.start);
        function.runs.dedup_by(|next, run| {
            let touches = next.start == run.end;
            run.end = if touches { next.end } else { run.end };
            touches
        });
        function.calls.sort_by_key(|call| (call.address, call.callee.address, !call.stack));
        function.calls.dedup_by_key(|call| (call.address, call.callee.address));
        function.obstacles.sort_by_key(|(address, _)| *address);
        function.obstacles.dedup();
        for list in [&mut function.stack_stores, &mut function.lane_writes] {
            list.sort_unstable_by_key(|mention| mention.address);
            list.dedup();
        }
        function.lane_writes.retain(|mention| mention.registers.file == File::Scalar);
        function
    }
}
