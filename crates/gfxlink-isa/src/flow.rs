//! Finds a function's calls, long branches and stack frame, by propagating constants.
//!
//! A call is an address from `s_getpc_b64` plus a constant, which may be copied, spilled to a lane
//! or loaded from the GOT on its way to `s_swappc_b64`. Each point where paths join keeps what is
//! known on all of them, and is passed again whenever that shrinks. A callee is taken to keep every
//! register but the return address, since its caller would not rely on any other.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry as Slot;

use foldhash::HashMap;

use crate::action::Action;
use crate::decode::{Banks, Instruction, Operand};
use crate::function::{Frame, Mention, Obstacle, Start, USUAL_LINK};
use crate::layout::Role;
use crate::registers::{File, Registers};
use crate::skim::{Limits, Stops};
use crate::values::{Addresses, Place, State, Value};
use crate::walk::Walk;

const STACK_SGPR: u16 = 32;
const STACK_POINTER: Place = Place::scalar(STACK_SGPR);
/// The last word of `s[0:3]`, which no prologue changes.
const SCRATCH_BUFFER: Place = Place::scalar(3);
const VCC: Registers = Registers { file: File::Scalar, first: 106, count: 2 };

struct Flow<'f, 'w> {
    walk: &'f mut Walk<'w>,
    addresses: Addresses,
    states: HashMap<u32, State>,
    /// Compilers lay code out in the order that it runs, so the lowest address goes first.
    pending: BTreeSet<u32>,
    /// No branch has been passed yet.
    is_certain: bool,
    /// The frame as the stores show it, and as the stack pointer does.
    stores: Frame,
    moves: Frame,
    /// It returns with another stack pointer than it got, so `s32` is something else to it.
    is_unbalanced: bool,
}

pub(crate) fn follow(walk: &mut Walk, roots: &[u32]) {
    let mut start = State::default();
    match walk.function.entry.start {
        Start::Kernel { has_scratch_buffer: true, .. } => {
            start.set(SCRATCH_BUFFER, Value::ScratchBuffer)
        }
        Start::Function(Some(link)) => {
            (link..link + 2).for_each(|half| start.set(Place::scalar(half), Value::Link));
            if link == USUAL_LINK {
                start.set(STACK_POINTER, Value::Stack(0));
                start.set(SCRATCH_BUFFER, Value::ScratchBuffer);
            }
        }
        _ => {}
    }
    let (addresses, states, pending, stores, moves) = Default::default();
    let mut flow = Flow {
        walk,
        addresses,
        states,
        pending,
        is_certain: true,
        stores,
        moves,
        is_unbalanced: false,
    };
    roots.iter().for_each(|&root| flow.reach(root, &start));
    while let Some(address) = flow.pending.pop_first() {
        flow.run(address, flow.states[&address].clone());
        flow.is_certain = false;
    }
    flow.settle_frame();
}

impl Flow<'_, '_> {
    fn reach(&mut self, address: u32, state: &State) {
        let changed = match self.states.entry(address) {
            Slot::Vacant(slot) => {
                slot.insert(state.clone());
                true
            }
            Slot::Occupied(mut slot) => {
                slot.get_mut().meet(state, |a, b| self.addresses.either(self.walk.image, a, b))
            }
        };
        self.pending.extend(changed.then_some(address));
    }

    fn run(&mut self, mut address: u32, mut state: State) {
        while let Some(instruction) = self.walk.decode(address) {
            let step = Step::new(address, self.walk.banks_at(address), instruction);
            address = step.next();
            if !self.execute(&step, &mut state) || !self.walk.contains(address) {
                return;
            }
            // Writing a register matters only where something is known of it.
            let vgprs = state.lowest_vgpr().map_or(Limits::ANY, u32::from);
            let is_vcc_free =
                [106, 107].into_iter().all(|half| state.get(Place::scalar(half)) == Value::Unknown);
            address = self.walk.skim_values(
                address,
                Limits::new([vgprs, Limits::ANY, Limits::ANY], is_vcc_free, true),
                Stops::values(state.sgprs().chain([STACK_SGPR])),
            );
            if self.walk.is_join(address) {
                return self.reach(address, &state);
            }
        }
    }

    /// Whether control can go on to the next instruction.
    fn execute(&mut self, step: &Step, state: &mut State) -> bool {
        match step.instruction.action() {
            Action::End | Action::JumpElsewhere => return false,
            Action::SetHardware => return step.instruction.banks_after(step.banks).is_some(),
            action @ (Action::Branch | Action::BranchIf) => {
                let target = self.walk.near_target(step.address, &step.instruction);
                if self.walk.contains(target) {
                    self.reach(target, state);
                }
                self.is_certain = false;
                return action == Action::BranchIf;
            }
            Action::Jump | Action::JumpBy => {
                self.jump(step, state);
                return false;
            }
            Action::Call | Action::CallNear => self.call(step, state),
            Action::StoreScratch | Action::StoreBuffer => {
                self.store(step, state);
                return true;
            }
            Action::WriteLane => {
                if let Some(lane) = step.lane(Role::Result) {
                    // Constants are cheaper to make again than to spill, and would crowd the state.
                    let value = step.source(state, 0)[0];
                    state.set(
                        lane,
                        if matches!(value, Value::Constant(_)) { Value::Unknown } else { value },
                    );
                    return true;
                }
            }
            _ => {}
        }
        let result = self.result(step, state);
        step.instruction.for_each_operand(step.banks, |role, operand| {
            if operand == Operand::ImpliedVcc {
                state.forget(VCC);
            } else if let (Role::Result | Role::Data, Some(registers)) =
                (role, registers_of(operand))
            {
                state.forget(registers);
                if registers.file == File::Scalar {
                    let halves = (registers.first..).take(registers.count.into()).zip(result);
                    let halves = halves.filter(|&(_, value)| value != Value::Unknown);
                    halves.for_each(|(number, value)| state.set(Place::scalar(number), value));
                    if (registers.first..registers.first + registers.count).contains(&STACK_SGPR) {
                        self.note_stack_pointer(step.address, state);
                    }
                }
            }
        });
        true
    }

    /// What an instruction writes to its first two SGPRs.
    fn result(&mut self, step: &Step, state: &State) -> [Value; 2] {
        let source = |position| step.source(state, position);
        let immediate = || Value::Constant(step.instruction.immediate() as u32);
        let low = match step.instruction.action() {
            Action::GetPc => return [Value::Low(step.next()), Value::High],
            Action::Move => return source(0),
            Action::Select => {
                let (left, right) = (source(0), source(1));
                return [0, 1]
                    .map(|half| self.addresses.either(self.walk.image, left[half], right[half]));
            }
            Action::AddWide => {
                let sum = self.addresses.add(source(0)[0], source(1)[0]);
                return if self.addresses.get(&sum).is_some() {
                    [sum, Value::High]
                } else {
                    [Value::Unknown; 2]
                };
            }
            Action::LoadScalar => return self.load(step, state).unwrap_or([Value::Unknown; 2]),
            Action::MoveConstant => immediate(),
            Action::Add => self.addresses.add(source(0)[0], source(1)[0]),
            Action::AddConstant => {
                self.addresses.add(step.value(state, Role::Result)[0], immediate())
            }
            Action::Subtract => match source(1)[0] {
                Value::Constant(amount) => {
                    self.addresses.add(source(0)[0], Value::Constant(amount.wrapping_neg()))
                }
                _ => Value::Unknown,
            },
            Action::Absolute => match source(0)[0] {
                Value::Constant(value) => Value::Constant((value as i32).unsigned_abs()),
                _ => Value::Unknown,
            },
            Action::Carry if [source(0)[0], source(1)[0]].contains(&Value::High) => Value::High,
            Action::SignExtend if source(0)[0] == Value::High => Value::High,
            Action::ReadLane => match step.lane(Role::Source(0)).map(|lane| state.get(lane)) {
                None | Some(Value::Unknown) => Value::Restored,
                Some(value) => value,
            },
            _ => Value::Unknown,
        };
        [low, Value::Unknown]
    }

    /// What a load from the GOT gives.
    fn load(&mut self, step: &Step, state: &State) -> Option<[Value; 2]> {
        let [low, Value::High] = step.value(state, Role::Base) else { return None };
        if step.operand(Role::Input).is_some_and(|offset| offset != Operand::Null) {
            return None;
        }
        let slots = self
            .addresses
            .get(&low)?
            .iter()
            .map(|it| it.wrapping_add_signed(step.instruction.offset()));
        let targets = slots.map(|slot| self.walk.image.pointer(slot)).collect::<Option<_>>()?;
        Some([self.addresses.value(targets), Value::High])
    }

    fn targets(&mut self, step: &Step, state: &State) -> Vec<u32> {
        match (step.instruction.action(), step.source(state, 0)) {
            (Action::CallNear, _) => vec![self.walk.near_target(step.address, &step.instruction)],
            (Action::JumpBy, [Value::Constant(distance), _]) => {
                vec![step.next().wrapping_add(distance)]
            }
            (Action::Jump | Action::Call, [low, Value::High])
                if let Some(set) = self.addresses.get(&low) =>
            {
                set.to_vec()
            }
            _ => {
                self.walk.give_up(step.address, Obstacle::Pointer);
                Vec::new()
            }
        }
    }

    fn call(&mut self, step: &Step, state: &State) {
        let link =
            step.operand(Role::Result).and_then(registers_of).map(|registers| registers.first);
        let stack = if link == Some(USUAL_LINK) { self.stack_bytes(state) } else { None };
        for target in self.targets(step, state) {
            self.walk.call(step.address, target, link, stack.unwrap_or(0));
        }
    }

    fn jump(&mut self, step: &Step, state: &State) {
        let link = self.walk.function.entry.link();
        let through =
            step.operand(Role::Source(0)).and_then(registers_of).map(|registers| registers.first);
        let returns = |half| half == Value::Link || half == Value::Restored && through == link;
        if step.instruction.action() == Action::Jump
            && step.source(state, 0).into_iter().all(returns)
        {
            self.is_unbalanced |=
                matches!(state.get(STACK_POINTER), Value::Stack(1..) | Value::Constant(_));
            return;
        }
        for target in self.targets(step, state) {
            if self.walk.contains(target) {
                self.walk.explore(target, step.banks);
                self.reach(target, state);
            } else {
                self.walk.jump_out(step.address, target);
            }
        }
    }

    /// A kernel's stack starts at 0, and a function's where its caller's ends.
    fn stack_offset(&self, value: Value) -> Option<u32> {
        let offset = match (self.walk.function.entry.start, value) {
            (Start::Kernel { .. }, Value::Constant(offset))
            | (Start::Function(_), Value::Stack(offset)) => offset,
            _ => return None,
        };
        (offset as i32 >= 0).then_some(offset)
    }

    /// Offsets into the scratch buffer count the bytes of all lanes.
    fn per_lane(&self, offset: u32) -> u32 {
        let decoder = self.walk.decoder;
        if decoder.processor.has_architected_flat_scratch() {
            offset
        } else {
            offset / decoder.wave_size.lanes()
        }
    }

    fn stack_bytes(&self, state: &State) -> Option<u32> {
        self.stack_offset(state.get(STACK_POINTER)).map(|offset| self.per_lane(offset))
    }

    fn note_stack_pointer(&mut self, address: u32, state: &State) {
        if self.walk.function.entry.link() == Some(USUAL_LINK) {
            match self.stack_bytes(state) {
                Some(bytes) => self.moves.reach(address, bytes, true),
                None => {
                    self.moves.is_dynamic |= !matches!(state.get(STACK_POINTER), Value::Stack(_))
                }
            }
        }
    }

    fn store(&mut self, step: &Step, state: &State) {
        let registers = |role| step.operand(role).and_then(registers_of);
        let is_buffer = step.instruction.action() == Action::StoreBuffer;
        let has_flat_scratch = self.walk.decoder.processor.has_architected_flat_scratch();
        let is_stack = !is_buffer
            || !has_flat_scratch
                && registers(Role::Input).is_some_and(|it| {
                    state.get(Place::scalar(it.first + 3)) == Value::ScratchBuffer
                });
        let data = registers(if is_buffer { Role::Data } else { Role::Input });
        let Some(data) = data.filter(|_| is_stack && step.operand(Role::Address).is_none()) else {
            return;
        };
        self.walk.function.stack_stores.push(Mention { address: step.address, registers: data });

        let base = match step.operand(Role::Base) {
            None | Some(Operand::Null) => Value::Constant(0),
            _ => step.value(state, Role::Base)[0],
        };
        // Where a kernel sets up flat scratch itself, its offsets can start anywhere.
        let is_trusted = is_buffer || has_flat_scratch || matches!(base, Value::Stack(_));
        let base = self.stack_offset(base).filter(|_| is_trusted);
        let base = base.map(|offset| if is_buffer { self.per_lane(offset) } else { offset });
        if let Some(start) =
            base.and_then(|base| base.checked_add_signed(step.instruction.offset()))
        {
            // A store of less than a word stays within the word, and frames are whole words.
            let end = (start & !3).saturating_add(4 * u32::from(data.count));
            self.stores.reach(step.address, end, self.is_certain);
        }
    }

    fn settle_frame(self) {
        let function = &mut self.walk.function;
        if self.is_unbalanced {
            function.calls.iter_mut().for_each(|call| call.stack = 0);
            return;
        }
        function.frame = self.moves;
        // A caller also stores its callees' arguments, which count as part of their frames.
        if function.calls.is_empty() && function.unknown_call().is_none() {
            function.frame.reach(self.stores.address, self.stores.possible, false);
            function.frame.certain = function.frame.certain.max(self.stores.certain);
        }
    }
}

impl Frame {
    fn reach(&mut self, address: u32, bytes: u32, is_certain: bool) {
        if bytes > self.possible {
            (self.possible, self.address) = (bytes, address);
        }
        self.certain = self.certain.max(if is_certain { bytes } else { 0 });
    }
}

/// Compilers use VCC as one more pair of SGPRs.
fn registers_of(operand: Operand) -> Option<Registers> {
    match operand {
        Operand::Registers(registers) | Operand::Vcc(registers) => Some(registers),
        _ => None,
    }
}

/// An instruction in its place.
struct Step {
    address: u32,
    banks: Banks,
    instruction: Instruction<'static>,
    /// The first operand with each role, if the instruction has an action.
    operands: [Option<Operand>; 8],
}

fn slot(role: Role) -> usize {
    match role {
        Role::Source(position) => usize::from(position.min(2)),
        Role::Result => 3,
        Role::Data => 4,
        Role::Address => 5,
        Role::Base => 6,
        Role::Input => 7,
    }
}

impl Step {
    #[inline]
    fn new(address: u32, banks: Banks, instruction: Instruction<'static>) -> Self {
        let mut operands = [None; 8];
        if !matches!(instruction.action(), Action::Other | Action::Branch | Action::BranchIf) {
            instruction
                .for_each_operand(banks, |role, it| _ = operands[slot(role)].get_or_insert(it));
        }
        Self { address, banks, instruction, operands }
    }

    fn next(&self) -> u32 {
        self.address + self.instruction.size() as u32
    }

    fn operand(&self, role: Role) -> Option<Operand> {
        self.operands[slot(role)]
    }

    /// The two halves of a scalar operand.
    fn value(&self, state: &State, role: Role) -> [Value; 2] {
        match self.operand(role) {
            Some(Operand::Constant(value)) => [Value::Constant(value), Value::Unknown],
            Some(
                Operand::Registers(Registers { file: File::Scalar, first, .. })
                | Operand::Vcc(Registers { first, .. }),
            ) => [first, first + 1].map(|number| state.get(Place::scalar(number))),
            _ => [Value::Unknown; 2],
        }
    }

    fn source(&self, state: &State, position: u8) -> [Value; 2] {
        self.value(state, Role::Source(position))
    }

    /// The lane that the second source picks of the VGPR with this role.
    fn lane(&self, role: Role) -> Option<Place> {
        let Operand::Constant(lane) = self.operand(Role::Source(1))? else { return None };
        Some(Place::lane(registers_of(self.operand(role)?)?.first, lane as u8))
    }
}
