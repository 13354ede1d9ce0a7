//! Passes over the instructions that tell nothing new, several times faster than decoding them.
//!
//! Most instructions neither jump nor name a register above those seen so far. For each kind of
//! field a table gives what every code asks for, as a few numbers packed into one word, and a
//! subtraction compares them all with their [`Limits`] at once. Whatever passes a limit, or is out
//! of the ordinary, is left to the decoder.

use foldhash::HashMap;

use crate::action::Action;
use crate::decode::{PREFIX_BITS, code};
use crate::layout::{Encoding, Family, Numbering, Role, Switch};
use crate::table::{Kind, Opcode, Table, Use};

/// Where each number is in a packed word. The bit above it is clear, and takes its borrow.
const VGPRS: u32 = 0;
const AGPRS: u32 = 12;
const SGPRS: u32 = 24;
const VCC: u32 = 36;
const FLAT_SCRATCH: u32 = 38;
const UNUSUAL: u32 = 40;
const LITERAL: u32 = 42;
/// From here on, a bit for each group of SGPRs that is written. A limit has them all, so none borrows.
const WRITTEN: u32 = 44;
const LITERAL_GUARD: u64 = 2 << LITERAL;
const GUARDS: u64 = 1 << (VGPRS + 11)
    | 1 << (AGPRS + 11)
    | 1 << (SGPRS + 11)
    | 2 << VCC
    | 2 << FLAT_SCRATCH
    | 2 << UNUSUAL;

/// The codes of the widest field.
const CODES: usize = 512;
/// An opcode whose operands depend on more switches than this is left to the decoder.
const MAX_SWITCHES: usize = 5;

/// The bytes from an instruction's start on that may be looked at.
pub(crate) type Window = [u8; 16];

/// What an instruction may name and still be passed over.
#[derive(Clone, Copy)]
pub(crate) struct Limits(u64);

impl Limits {
    /// More registers than any instruction can name.
    pub(crate) const ANY: u32 = 2047;

    /// So many VGPRs, AGPRs and SGPRs.
    #[inline]
    pub(crate) fn new(counts: [u32; 3], vcc: bool, flat_scratch: bool) -> Self {
        let [vgprs, agprs, sgprs] = counts.map(|count| u64::from(count.min(Self::ANY)));
        let flags = u64::from(vcc) << VCC | u64::from(flat_scratch) << FLAT_SCRATCH;
        let counts = vgprs << VGPRS | agprs << AGPRS | sgprs << SGPRS;
        Self(u64::MAX << WRITTEN | GUARDS | LITERAL_GUARD | counts | flags)
    }
}

/// The kinds of instruction that are never passed over.
#[derive(Clone, Copy)]
pub(crate) struct Stops {
    kinds: u8,
    /// The groups of SGPRs that must not be written.
    kept: u64,
}

/// The bit for an SGPR's group. Those of low numbers, which code uses most, are smaller.
fn group(sgpr: u32) -> u64 {
    1 << (WRITTEN + if sgpr < 64 { sgpr / 4 } else { (12 + sgpr / 16).min(19) })
}

impl Stops {
    /// Those that [`Action::steers_the_walk`].
    pub(crate) const CONTROL: Self = Self { kinds: 1, kept: 0 };

    /// Those with any action, and all that can write one of these SGPRs.
    #[inline]
    pub(crate) fn values(sgprs: impl Iterator<Item = u16>) -> Self {
        Self { kinds: 3, kept: sgprs.fold(0, |kept, sgpr| kept | group(sgpr.into())) }
    }
}

/// Where a field is in its eight bytes, and where the table of its codes starts.
#[derive(Clone, Copy, Default)]
struct Probe {
    shift: u8,
    mask: u16,
    table: u16,
}

/// How to pass over the opcodes of one form.
#[derive(Clone, Default)]
struct Plan {
    /// For four fields in the first eight bytes. Most forms have no more.
    probes: [Probe; 4],
    /// What it asks for without a field.
    implied: u64,
    stops: u8,
    more: Option<Box<More>>,
}

/// What few plans need.
#[derive(Clone, Default)]
struct More {
    /// Further fields, each with whether it is in the second eight bytes.
    probes: Vec<(Probe, bool)>,
    /// Masks and values. If there are any, the plan for each combination follows this one.
    switches: Vec<(u64, u64)>,
}

/// Where the opcodes of one encoding are.
#[derive(Clone, Copy, Default)]
struct Start {
    /// The bits of the first word that must have a value.
    mask: u32,
    value: u32,
    opcode_shift: u8,
    size: u8,
    opcode_mask: u16,
    first_opcode: u16,
}

pub(crate) struct Skimmer {
    /// For each prefix, the encodings that it can have. The last matches anything.
    starts: Box<[[Start; 4]; 1 << PREFIX_BITS]>,
    /// The plan of each opcode. Plan 0 always stops.
    opcodes: Box<ByShort<u16>>,
    plans: Vec<Plan>,
    /// The tables, end to end. The first asks for nothing.
    codes: Box<ByShort<u64>>,
}

/// An array that any `u16` can index, which spares the checks. Only its start is ever touched.
type ByShort<T> = [T; 1 << 16];

fn zeroed<T: Clone + From<u8>>() -> Box<ByShort<T>> {
    vec![0.into(); 1 << 16].try_into().ok().expect("it has that length")
}

impl std::fmt::Debug for Skimmer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Skimmer").finish_non_exhaustive()
    }
}

impl Skimmer {
    /// The size of the instruction, if it can be passed over.
    #[inline(always)]
    pub(crate) fn pass(&self, window: &Window, limits: Limits, stops: Stops) -> Option<usize> {
        let [low, high] = [0, 1].map(|at| u64::from_le_bytes(window.as_chunks().0[at]));
        let word = low as u32;
        let starts = &self.starts[(word >> (32 - PREFIX_BITS)) as usize];
        let start = starts.iter().find(|it| word & it.mask == it.value)?;
        let opcode = word.wrapping_shr(start.opcode_shift.into()) as u16 & start.opcode_mask;
        let index = usize::from(self.opcodes[usize::from(start.first_opcode + opcode)]);
        let rest = |probe: &Probe, bits: u64| {
            let code = bits.wrapping_shr(probe.shift.into()) as u16 & probe.mask;
            limits.0 - self.codes[usize::from(probe.table | code)]
        };
        let (mut plan, mut guards) = (&self.plans[index], u64::MAX);
        if let Some(more) = &plan.more {
            let switches = more.switches.iter().rev();
            let on =
                switches.fold(0, |on, &(mask, value)| on << 1 | usize::from(low & mask == value));
            plan = &self.plans[index + on + usize::from(!more.switches.is_empty())];
            for (probe, is_high) in plan.more.iter().flat_map(|more| &more.probes) {
                guards &= rest(probe, if *is_high { high } else { low });
            }
        }
        if plan.stops & stops.kinds != 0 {
            return None;
        }
        guards &= limits.0 - plan.implied;
        plan.probes.iter().for_each(|probe| guards &= rest(probe, low));
        match !guards & (GUARDS | LITERAL_GUARD | stops.kept) {
            0 => Some(start.size.into()),
            LITERAL_GUARD => {
                // As a branch, this lets the processor start on the next instruction early.
                std::hint::cold_path();
                Some(usize::from(start.size) + 4)
            }
            _ => None,
        }
    }

    pub(crate) fn new(table: &Table, family: Family) -> Self {
        let skimmer = Self {
            starts: Box::new([Default::default(); _]),
            opcodes: zeroed(),
            plans: vec![Plan { stops: u8::MAX, ..Plan::default() }],
            codes: zeroed(),
        };
        let mut builder = Builder { skimmer, family, tables: HashMap::default(), next_opcode: 1 };
        let encodings = table.encodings.iter();
        let starts: Vec<_> =
            encodings.map(|(it, opcodes)| builder.add(it, opcodes, &table.uses)).collect();
        let top = !(u32::MAX >> PREFIX_BITS);
        for (prefix, slots) in (0u32..).zip(builder.skimmer.starts.iter_mut()) {
            let word = prefix << (32 - PREFIX_BITS);
            let possible = starts.iter().filter(|it| (word ^ it.value) & it.mask & top == 0);
            slots[..3].iter_mut().zip(possible).for_each(|(slot, start)| *slot = *start);
        }
        builder.skimmer
    }
}

/// All that the codes of a field mean.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Meaning {
    kind: Kind,
    count: u8,
    step: u8,
    /// Its low bit is in another field, and is taken to be set.
    is_paired: bool,
    has_nine_bits: bool,
    takes_literal: bool,
    is_written: bool,
}

struct Builder {
    skimmer: Skimmer,
    family: Family,
    tables: HashMap<Meaning, u16>,
    next_opcode: u16,
}

impl Builder {
    fn add(&mut self, encoding: &Encoding, opcodes: &[Opcode], uses: &[Use]) -> Start {
        let marks = encoding.marks.iter().filter(|mark| mark.0.at < 32);
        let (mask, value) = marks.fold((0, 0), |(mask, value), Switch(bits, wanted)| {
            (mask | bits.mask() << bits.at, value | wanted << bits.at)
        });
        let [opcode, high] = encoding.opcode;
        if high.count > 0 || opcode.at >= 32 {
            return Start { mask, value, ..Start::default() };
        }
        let (first_opcode, mut plans) = (self.next_opcode, HashMap::default());
        for opcode in opcodes {
            let is_plain =
                !opcode.name.is_empty() && !opcode.action.steers_the_walk() && !opcode.has_literal;
            let form = (opcode.uses.clone(), opcode.uses_vcc, opcode.action != Action::Other);
            let uses = &uses[opcode.uses.start as usize..opcode.uses.end as usize];
            let plan = is_plain
                .then(|| *plans.entry(form).or_insert_with(|| self.plans(encoding, opcode, uses)));
            self.skimmer.opcodes[usize::from(self.next_opcode)] = plan.unwrap_or(0);
            self.next_opcode += 1;
        }
        let (opcode_shift, opcode_mask) = (opcode.at, opcode.mask() as u16);
        Start { mask, value, opcode_shift, size: 4 * encoding.words, opcode_mask, first_opcode }
    }

    /// Adds the plans of a form, and returns the index of the first.
    fn plans(&mut self, encoding: &Encoding, opcode: &Opcode, uses: &[Use]) -> u16 {
        let mut switches = Vec::new();
        for switch in uses.iter().flat_map(|it| &it.field.switches) {
            switches.extend((!switches.contains(switch)).then_some(*switch));
        }
        if switches.len() > MAX_SWITCHES || switches.iter().any(|it| it.0.at >= 64) {
            return 0;
        }
        let first = self.skimmer.plans.len() as u16;
        if !switches.is_empty() {
            let placed = |&Switch(bits, value): &Switch| {
                (u64::from(bits.mask()) << bits.at, u64::from(value) << bits.at)
            };
            let more = More { switches: switches.iter().map(placed).collect(), ..More::default() };
            self.skimmer.plans.push(Plan { more: Some(more.into()), ..Plan::default() });
        }
        for combination in 0..1 << switches.len() {
            let is_on = |switch| {
                switches.iter().zip(0..).any(|(it, at)| it == switch && combination >> at & 1 == 1)
            };
            let meaning = |Use { field, meanings }: &'_ Use| {
                let on = field
                    .switches
                    .iter()
                    .rev()
                    .map(|switch| switches.iter().find(|&it| it == switch).is_some_and(is_on));
                meanings[on.fold(0, |index, is_on| index << 1 | usize::from(is_on))]
            };
            let plan = self.plan(encoding, opcode, uses.iter().map(|it| (it, meaning(it))));
            self.skimmer.plans.push(plan);
        }
        first
    }

    fn plan<'u>(
        &mut self,
        encoding: &Encoding,
        opcode: &Opcode,
        uses: impl Iterator<Item = (&'u Use, (Kind, u8))>,
    ) -> Plan {
        let mut plan = Plan { implied: u64::from(opcode.uses_vcc) << VCC, ..Plan::default() };
        // The first source's code can make an instruction longer, even if the opcode has no use for it.
        let mut sees_extension = !encoding.has_extensions;
        let mut free = plan.probes.iter_mut();
        for (Use { field, meanings }, (kind, count)) in uses {
            let (step, is_paired) = match field.numbering {
                Numbering::Step(step) => (step, false),
                Numbering::Opposite(_) => (2, true),
            };
            let has_nine_bits = field.bits.count == 9;
            let takes_literal = encoding.has_literals
                && matches!(field.role, Role::Source(_))
                && (has_nine_bits || meanings[0].0 == Kind::Scalar);
            let is_written =
                matches!(field.role, Role::Result | Role::Data) && kind == Kind::Scalar;
            let table = self.table(Meaning {
                kind,
                count,
                step,
                is_paired,
                has_nine_bits,
                takes_literal,
                is_written,
            });
            let (probe, is_high) = (
                Probe { shift: field.bits.at % 64, mask: field.bits.mask() as u16, table },
                field.bits.at >= 64,
            );
            match (!is_high).then(|| free.next()).flatten() {
                Some(slot) => *slot = probe,
                None => plan.more.get_or_insert_default().probes.push((probe, is_high)),
            }
            sees_extension |= field.role == Role::Source(0) && has_nine_bits;
        }
        plan.stops =
            if sees_extension { u8::from(opcode.action != Action::Other) << 1 } else { u8::MAX };
        plan
    }

    fn table(&mut self, meaning: Meaning) -> u16 {
        let start = (self.tables.len() + 1) * CODES;
        *self.tables.entry(meaning).or_insert_with(|| {
            let table = self.skimmer.codes[start..][..CODES].iter_mut();
            table.zip(0..).for_each(|(slot, code)| *slot = meaning.of(code, self.family));
            start as u16
        })
    }
}

impl Meaning {
    /// What a code asks for. It may be more than the instruction names, but never less.
    fn of(self, code: u32, family: Family) -> u64 {
        let number = code * u32::from(self.step) + u32::from(self.is_paired);
        let end = |first: u32| u64::from((first + u32::from(self.count)).min(Limits::ANY));
        let (kind, number) = match (self.kind, number.checked_sub(code::FIRST_VGPR)) {
            (kind, _) if !self.has_nine_bits => (kind, number),
            (Kind::Scalar, Some(vector)) => (Kind::Vector, vector),
            (kind, Some(vector)) => (kind, vector),
            (_, None) => (Kind::Scalar, number),
        };
        match (kind, number) {
            (Kind::Vector, _) => end(number) << VGPRS,
            (Kind::Half, _) => end(number & 127) << VGPRS,
            (Kind::Accumulator, _) => end(number) << AGPRS,
            (_, code::LITERAL) if self.takes_literal => 1 << LITERAL,
            (
                _,
                code::DPP8 | code::DPP8_INACTIVE | code::SDWA | code::DPP16 | code::WIDE_LITERAL,
            ) => 1 << UNUSUAL,
            _ if self.kind == Kind::Unused => 0,
            _ if number < family.sgprs() => {
                let written = (number..number + u32::from(self.count)).filter(|_| self.is_written);
                written.fold(end(number) << SGPRS, |needs, sgpr| needs | group(sgpr))
            }
            _ if number & !1 == code::FLAT_SCRATCH => 1 << FLAT_SCRATCH,
            _ if number & !1 == code::VCC => 1 << VCC,
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use gfxlink_abi::target::{Processor, WaveSize};
    use gfxlink_testkit::Random;

    use super::*;
    use crate::decode::{Banks, Decoder, Operand};
    use crate::registers::File;

    #[test]
    fn what_is_passed_over_has_that_size_and_keeps_the_limits_when_it_is_decoded() {
        let mut random = Random::new(1);
        for name in ["gfx803", "gfx908", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
            let wave_size = if name.len() == 7 { WaveSize::Wave32 } else { WaveSize::Wave64 };
            let decoder = Decoder::new(Processor::from_name(name).unwrap(), wave_size).unwrap();
            let mut passed = 0;
            for round in 0..100_000 {
                let mut window: [u8; 20] = std::array::from_fn(|_| random.bits() as u8);
                // Half of all words are one encoding's.
                window[3] |= (round % 4 > 0) as u8 * 0x80;
                let counts = [300, 300, 130].map(|most| random.within(most / 2..most));
                let kept = random.within(0..106) as u16;
                let (vcc, flat, stops) = (
                    random.percent(50),
                    random.percent(50),
                    [Stops::CONTROL, Stops::values([kept].into_iter())][round % 2],
                );
                let Some(size) = decoder.skimmer.pass(
                    window.first_chunk().unwrap(),
                    Limits::new(counts, vcc, flat),
                    stops,
                ) else {
                    continue;
                };
                let case = format!("{name}: {window:02x?}");
                let instruction = decoder.decode(&window).expect(&case);
                assert!(
                    instruction.size() == size && !instruction.action().steers_the_walk(),
                    "{case}"
                );
                instruction.for_each_operand(Banks::default(), |role, operand| {
                    let may_be_scalar =
                        round % 2 == 0 || !matches!(role, Role::Result | Role::Data);
                    let is_allowed = match operand {
                        Operand::Registers(it) => {
                            it.end() <= counts[it.file as usize]
                                && (it.file != File::Scalar
                                    || may_be_scalar
                                    || !(it.first..it.first + it.count).contains(&kept))
                        }
                        Operand::Vcc(_) | Operand::ImpliedVcc => vcc,
                        Operand::FlatScratch => flat,
                        _ => true,
                    };
                    assert!(is_allowed, "{case}");
                });
                passed += 1;
            }
            assert!(passed > 5000, "{name}: {passed}");
        }
    }
}
