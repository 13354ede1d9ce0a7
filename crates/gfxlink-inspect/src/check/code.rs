//! Holds each kernel's instructions, through all its calls, against what it declares.
//!
//! Every figure that is read from code is a lower bound, so one that is too high is a fault even
//! where some of the code could not be followed. Only a kernel that was followed everywhere counts
//! as audited.

use std::fmt;

use gfxlink_abi::code_object::{CodeObject, Setup};
use gfxlink_abi::descriptor::{Descriptor, Field};
use gfxlink_abi::target::{Accumulators, Feature, Target};
use gfxlink_isa::{File, Mention, Obstacle, Stack, Totals};
use serde::Serialize;

use super::{Finding, Findings, Rule};
use crate::ReadError;
use crate::code::Code;
use crate::kernel::sources::{self, Sources, setup_counts};
use crate::kernel::{Parsed, awaits_link};

/// Why a kernel is not audited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Doubt {
    /// Its processor is unknown, before gfx8 or after gfx12.5.
    Processor,
    /// It has an unknown instruction, or control leaves its code.
    Unreadable,
    /// It calls or jumps through a pointer.
    Pointer,
    /// Its descriptor is not final, or a callee is in another file.
    Unlinked,
    /// It chooses registers, or their number, at run time.
    Registers,
    /// Its stack may be larger than it declares, or may not.
    Stack,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Processor => "for a processor outside gfx8 to gfx12.5",
            Self::Unreadable => "with code that cannot be followed",
            Self::Pointer => "with a call through a pointer",
            Self::Unlinked => "not linked yet",
            Self::Registers => "with registers that are chosen at run time",
            Self::Stack => "with a stack that the code does not bound",
        })
    }
}

/// A kernel that the audit could not show to be sound.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unaudited {
    /// Its mangled name.
    pub kernel: String,
    /// The kind of reason.
    pub cause: Doubt,
    /// The reason, with the function and the address.
    pub message: String,
}

/// The result of [`audit`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Audit {
    /// Where code takes more than its kernel declares.
    pub findings: Vec<Finding>,
    /// How many kernels were followed everywhere, with or without a finding.
    pub audited: usize,
    /// The others.
    pub unaudited: Vec<Unaudited>,
}

/// Audits the machine code of every kernel.
///
/// # Errors
/// If the metadata or the symbols cannot be read.
pub fn audit(object: &CodeObject) -> Result<Audit, ReadError> {
    audit_parsed(&Parsed::new(object)?)
}

/// As [`audit`], for a code object that is parsed already.
///
/// # Errors
/// If the symbols cannot be read.
pub fn audit_parsed(parsed: &Parsed) -> Result<Audit, ReadError> {
    let (object, kernels) = (parsed.object, sources::pair(&parsed.notes, &parsed.code));
    let code = Code::read(object, &parsed.code)?;
    let totals = code.as_ref().map(|code| code.program().totals()).unwrap_or_default();
    let (mut audit, is_provisional) = (Audit::default(), awaits_link(object));
    for kernel in &kernels {
        let mut findings = Findings::default();
        let mut doubt = match code.as_ref().zip(object.target().ok()) {
            Some((code, target)) => {
                match kernel.code.and_then(|it| code.root(it)).zip(kernel.registers()) {
                    // Work-item IDs count even in an empty kernel.
                    Some((root, _))
                        if code.function(root).entry.is_empty()
                            && kernel.counts(None).vgprs > 3 =>
                    {
                        Some((
                            Doubt::Unreadable,
                            "its symbol has no size, and is followed by no code of its own".into(),
                        ))
                    }
                    Some((root, descriptor)) => {
                        let auditor =
                            Auditor { code, target, kernel, descriptor, totals: &totals[root] };
                        auditor.run(findings.about(Some(kernel.name())))
                    }
                    None => Some((Doubt::Unreadable, "no descriptor leads to its code".into())),
                }
            }
            None => Some((Doubt::Processor, "its processor is unknown".into())),
        };
        // The link raises such a kernel's descriptor to what it needs.
        if is_provisional && !findings.list.is_empty() {
            findings.list.clear();
            doubt = Some((Doubt::Unlinked, "its descriptor is not final before the link".into()));
        }
        audit.findings.append(&mut findings.list);
        match doubt {
            Some((cause, message)) => {
                audit.unaudited.push(Unaudited { kernel: kernel.name().into(), cause, message })
            }
            None => audit.audited += 1,
        }
    }
    Ok(audit)
}

type Reason = (Doubt, String);

struct Auditor<'s> {
    code: &'s Code<'s>,
    target: Target,
    kernel: &'s Sources<'s, 's>,
    descriptor: Descriptor,
    totals: &'s Totals,
}

impl Auditor<'_> {
    fn run(&self, findings: &mut Findings) -> Option<Reason> {
        let obstacle = self.obstacle();
        // With `s_alloc_vgpr` the descriptor is no bound.
        let has_fixed_vgprs = !self.totals.has_dynamic_vgprs;
        let files = File::ALL.into_iter().filter(|&file| has_fixed_vgprs || file == File::Scalar);
        let registers: Vec<_> = files.filter_map(|file| self.registers(file, findings)).collect();
        let stack = self.stack(findings);
        obstacle.into_iter().chain(registers).chain(stack).next()
    }

    fn obstacle(&self) -> Option<Reason> {
        let function = self.totals.obstructed?;
        let &(address, obstacle) = self.code.function(function).obstacles.first()?;
        let doubt = match obstacle {
            Obstacle::UnknownProcessor => {
                return Some((
                    Doubt::Processor,
                    format!("gfxlink cannot read the instructions of {}", self.target.processor),
                ));
            }
            Obstacle::Pointer => Doubt::Pointer,
            Obstacle::Undefined(_) => Doubt::Unlinked,
            Obstacle::IndexedRegisters | Obstacle::DynamicVgprs | Obstacle::UnknownBanks => {
                Doubt::Registers
            }
            _ => Doubt::Unreadable,
        };
        Some((doubt, self.code.describe(function, address, obstacle)))
    }

    fn highest(&self, file: File) -> Option<(usize, Mention)> {
        let function = self.totals.highest[file as usize]?;
        Some((function, self.code.function(function).highest[file as usize]?))
    }

    /// How many registers of a kind the kernel's code may name, and what takes the rest.
    fn allotment(&self, file: File) -> (u32, String) {
        let (processor, descriptor) = (self.target.processor, &self.descriptor);
        let vgprs = descriptor.allocated_vgprs(processor);
        match (file, descriptor.allocated_agprs(processor)) {
            (File::Vector, Some(agprs @ 1..)) => (vgprs - agprs, " below its AGPRs".into()),
            (File::Accumulator, Some(agprs)) => (agprs, String::new()),
            (File::Vector | File::Accumulator, _) => {
                (vgprs + descriptor.shared_vgprs(processor), String::new())
            }
            (File::Scalar, _) => {
                let Some(sgprs) = descriptor.owned_sgprs(processor) else {
                    return (u32::MAX, String::new());
                };
                let Totals { uses_vcc, uses_flat_scratch, .. } = *self.totals;
                let has_xnack = self.target.xnack == Feature::On;
                let uses = [
                    (uses_flat_scratch, 6, "flat scratch"),
                    (has_xnack, 4, "XNACK"),
                    (uses_vcc, 2, "VCC"),
                ];
                match uses.into_iter().find(|(is_used, ..)| *is_used) {
                    Some((_, reserved, what)) => {
                        (sgprs - reserved, format!(" besides the {reserved} that {what} takes"))
                    }
                    None => (sgprs, String::new()),
                }
            }
        }
    }

    /// The count of the metadata, or of an early header, where that bounds these registers.
    fn stated(&self, file: File) -> Option<u32> {
        let stated = self.kernel.stated?;
        let is_unified = self.target.processor.accumulators() == Accumulators::Unified;
        match file {
            File::Vector if is_unified => {
                Some(stated.vgprs?.saturating_sub(stated.agprs.unwrap_or(0)))
            }
            File::Vector => stated.vgprs,
            File::Accumulator => stated.agprs,
            File::Scalar => stated.sgprs,
        }
    }

    fn registers(&self, file: File, findings: &mut Findings) -> Option<Reason> {
        let (function, Mention { address, registers }) = self.highest(file)?;
        let (allotted, remark) = self.allotment(file);
        let stated = self.stated(file).filter(|&stated| stated < registers.end());
        if registers.end() <= allotted && stated.is_none() {
            return None;
        }
        let (names, kind) =
            (format!("{} names {registers}", self.code.place(function, address)), file.name());
        if !self.code.function(function).is_bounded {
            return Some((
                Doubt::Unreadable,
                format!("{names}, unless it has ended before: it has no symbol"),
            ));
        } else if registers.end() > allotted {
            let message = format!("{names}, but the descriptor allots {allotted} {kind}s{remark}");
            // Shipped assembly does this: it reaches its AGPRs under the names of VGPRs.
            let is_alias = file == File::Vector
                && self.highest(File::Accumulator).is_none()
                && registers.end() <= self.descriptor.allocated_vgprs(self.target.processor);
            if is_alias {
                let message = format!("{message}; that holds only while it names no AGPR");
                findings.warning(Rule::CodeRegisters, message);
            } else {
                findings.error(Rule::CodeRegisters, message);
            }
        } else if let Some(stated) = stated {
            findings.warning(
                Rule::CodeMetadata,
                format!("{names}, but the metadata states {stated} {kind}s"),
            );
        }
        None
    }

    fn stack(&self, findings: &mut Findings) -> Option<Reason> {
        let setup = &self.kernel.code?.setup;
        let counts = self.kernel.counts(None);
        // Where the two sizes differ, another rule says so.
        let size = setup_counts(setup, None).scratch.max(counts.scratch);
        let Totals { certain_stack, possible_stack, unbounded_stack, .. } = *self.totals;
        let describe = |Stack { bytes, function, address, .. }: Stack| {
            format!(
                "{} takes the stack to at least {bytes} bytes",
                self.code.place(function, address)
            )
        };
        let fault = [certain_stack].into_iter().chain((size == 0).then_some(possible_stack));
        let fault = fault.rev().find(|stack| stack.bytes > size.next_multiple_of(4));
        // The runtime sizes a dynamic stack, and the header of version 2 has no such flag in HIP.
        if self.descriptor.get(Field::DYNAMIC_STACK) == 1 && matches!(setup, Setup::Descriptor(_)) {
            None
        } else if let Some(stack) =
            fault.filter(|stack| self.code.function(stack.function).is_bounded)
        {
            findings.error(
                Rule::CodeStack,
                format!("{}, but the kernel declares {size}", describe(stack)),
            );
            None
        } else if possible_stack.bytes > size.next_multiple_of(4) {
            Some((
                Doubt::Stack,
                format!("{} of {size}, if that path can be taken", describe(possible_stack)),
            ))
        } else {
            let name = self.code.quoted_name(unbounded_stack?);
            Some((Doubt::Stack, format!("{name} is recursive or has a frame of no fixed size")))
        }
    }
}
