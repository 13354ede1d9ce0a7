//! Holds each hand-written record that a kernel reaches against its function's instructions.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use gfxlink_abi::descriptor::Field;
use gfxlink_abi::target::WaveSize;
use gfxlink_isa::{Decoder, Entry, File, Mention, Obstacle};
use hashbrown::{HashMap, HashSet};

use super::{Audit, Code};
use crate::diagnostic::{Cause, Diagnostic, Severity, quoted};
use crate::ids::{FileId, NodeId};
use crate::needs::{Needs, Traits};
use crate::parse::Object;
use crate::parse::sections::Role;
use crate::parse::symbols::Place;
use crate::report::Report;

/// LLVM's code generator ends every file with this section.
const COMPILED: &[u8] = b".AMDGPU.gpr_maximums";
/// It adds this one only to assembly, which may have been edited since.
const PRINTED: &[u8] = b".AMDGPU.csdata";
/// A function's callers name the SGPRs up to its return address, `s[30:31]`.
const CALLERS_SGPRS: u32 = 32;

struct Finding {
    severity: Severity,
    node: NodeId,
    /// What follows the function's name in the message.
    fact: String,
    help: String,
}

fn is_hand_written(object: &Object<'_>) -> bool {
    let has = |name| object.sections.iter().rev().any(|section| section.name == name);
    !object.is_finished() && (!has(COMPILED) || has(PRINTED) || has_inline_function(object))
}

/// A function in a compiled file's `asm` block has no frame in `.eh_frame` beside the others'.
/// Nor has one from the device libraries, but that is local.
fn has_inline_function(object: &Object<'_>) -> bool {
    let frames = || (0..).zip(&object.sections).filter(|(_, section)| section.role == Role::Frames);
    let count: usize = frames().map(|(_, section)| section.relocations.len()).sum();
    if !(1..object.records.list.len()).contains(&count) {
        return false;
    }
    let spot = |symbol, addend| match object.symbols.place(symbol) {
        Place::Section(spot) => Some(spot.plus(addend)),
        _ => None,
    };
    let starts = frames().flat_map(|(index, _)| object.relocations(index).flatten());
    let framed: BTreeSet<_> = starts.filter_map(|it| spot(it.symbol, it.addend)).collect();
    let recorded = object.records.list.iter().filter(|it| it.needs.is_some()).map(|it| it.function);
    let mut global = recorded.filter(|it| it.symbol >= object.symbols.first_global);
    global.any(|it| spot(it.symbol, it.addend.into()).is_some_and(|it| !framed.contains(&it)))
}

pub(super) fn check(audit: &Audit, report: &mut Report) {
    let (program, link) = (audit.program, OnceLock::new());
    let findings = program.objects.par_map(|file, object| {
        if !is_hand_written(object) {
            return Vec::new();
        }
        check_file(audit, link.get_or_init(|| Link::new(audit)), file)
    });
    for Finding { severity, node, fact, help } in findings.into_iter().flatten() {
        report.add(severity, || {
            let (name, file) = (program.function_name(node), program.file_name(node));
            let message = format!("{} in {file} {fact}", quoted(name.as_bytes()));
            let path = audit.calls.path_from_root(node);
            let mut diagnostic = Diagnostic::new(Cause::WrongRecord, message);
            if let [kernel, _, ..] = path[..] {
                diagnostic = diagnostic.chain(program.steps(&path, |_| String::new()));
                diagnostic = diagnostic.kernel(program.function_name(kernel).as_bytes());
            }
            diagnostic.symbol(name.as_bytes()).help(help)
        });
    }
}

/// What the audit of every file needs to know of the whole link.
struct Link {
    /// Each kernel's wave size, and what its own descriptor gives it whatever its record says.
    kernels: HashMap<NodeId, (WaveSize, Needs)>,
    has_pointers: bool,
}

impl Link {
    fn new(audit: &Audit) -> Self {
        let (program, processor) = (audit.program, audit.program.platform.processor());
        let kernels = audit.roots.iter().map(|root| {
            let descriptor = program.copy_of(root).descriptor;
            let agprs = descriptor.allocated_agprs(processor).unwrap_or(0);
            // Callees pile their frames on the kernel's, and can move its AGPRs and VCC up.
            let is_alone = audit.calls.callees(root.node).is_empty();
            let needs = Needs {
                stack: if is_alone { descriptor.get(Field::SCRATCH_SIZE) } else { 0 },
                vgprs: descriptor.allocated_vgprs(processor).saturating_sub(agprs) as u16,
                agprs: if is_alone { agprs as u16 } else { 0 },
                sgprs: descriptor.owned_sgprs(processor).map_or(u16::MAX, |it| it as u16 - 6),
                traits: if is_alone {
                    Traits::VCC | Traits::FLAT_SCRATCH
                } else {
                    Traits::default()
                },
            };
            (root.node, (descriptor.mode(processor).wave_size, needs))
        });
        let has_pointers = program.objects.ids().any(|file| audit.shows_pointers(file));
        Self { kernels: kernels.collect(), has_pointers }
    }
}

fn check_file(audit: &Audit, link: &Link, file: FileId) -> Vec<Finding> {
    let (functions, processor) =
        (&audit.program.functions.of_file[file], audit.program.platform.processor());
    let reached = (0..).zip(&functions.list).filter_map(|(index, function)| {
        let root = audit.calls.components.first_root(functions.node(index))?;
        let wave_size = link.kernels.get(&root)?.0;
        Decoder::new(processor, wave_size)?;
        Some((index, function, function.needs?, wave_size))
    });
    let reached: Vec<_> = reached.collect();
    let Some(code) = reached.first().and_then(|_| audit.code(file)) else { return Vec::new() };
    let entries = reached.into_iter().filter_map(|(index, function, needs, wave_size)| {
        let address = code.address(function.start)?;
        let kernel = code.kernels.get(&address).copied();
        Some((index, needs, kernel.unwrap_or(Entry::function(address, wave_size))))
    });
    let entries: Vec<_> = entries.collect();
    let read = gfxlink_isa::Program::read(&code.image, processor, entries.iter().map(|it| it.2));
    let calls_pointers: HashSet<_> =
        audit.references[file].indirect_calls.iter().map(|it| it.0).collect();
    let findings = entries.into_iter().filter_map(|(index, record, entry)| {
        let may_call_pointers = !link.has_pointers || calls_pointers.contains(&index);
        let own = link.kernels.get(&functions.node(index)).map(|it| it.1);
        let auditor = Auditor {
            audit,
            code: &code,
            read: &read,
            file,
            index,
            record,
            own,
            may_call_pointers,
        };
        auditor.run(entry)
    });
    findings.collect()
}

/// Audits one function.
struct Auditor<'s, 'a> {
    audit: &'s Audit<'s, 'a>,
    code: &'s Code<'a>,
    read: &'s gfxlink_isa::Program,
    file: FileId,
    index: u32,
    record: Needs,
    /// For a kernel, what its descriptor gives it.
    own: Option<Needs>,
    /// Its record says so, or the link has no function that a pointer could lead to.
    may_call_pointers: bool,
}

impl Auditor<'_, '_> {
    fn run(&self, entry: Entry) -> Option<Finding> {
        // A subroutine within the function counts as part of it.
        let (mut parts, mut seen) = (vec![entry], HashSet::new());
        let mut doubt = None;
        while let Some(part) = parts.pop() {
            let function = &self.read.functions()[self.read.index(part)];
            for call in function.calls.iter().filter(|call| self.is_own(call.address)) {
                let callee = self.node_at(call.callee.address);
                if callee == self.node() && call.callee.address != entry.address {
                    parts.extend(seen.insert(call.callee).then_some(call.callee));
                } else if !self.lists(callee)
                    && !self.audit.program.functions.get(callee).1.lost_its_names
                {
                    let name = self.audit.program.function_name(callee);
                    let fact = format!("goes on to {}", quoted(name.as_bytes()));
                    return self.fault(
                        call.address,
                        &fact,
                        "has no such call",
                        &format!("call {name}"),
                    );
                }
            }
            let finding = self.registers(function).or_else(|| self.stack(function));
            if let Some(finding) = finding.or_else(|| self.pointer(function)) {
                return Some(finding);
            }
            let is_unread = |it: &&(u32, Obstacle)| {
                matches!(it.1, Obstacle::UnknownInstruction | Obstacle::Tangled)
            };
            doubt = doubt.or(function.obstacles.iter().find(is_unread));
        }
        doubt.map(|&(address, obstacle)| Finding {
            severity: Severity::Warning,
            node: self.node(),
            fact: format!("{obstacle} at {}, so its record is taken on trust", self.place(address)),
            help: "make sure that its .amdgpu_info block covers all its code".into(),
        })
    }

    fn node(&self) -> NodeId {
        self.audit.program.functions.of_file[self.file].node(self.index)
    }

    fn node_at(&self, address: u32) -> NodeId {
        let functions = &self.audit.program.functions.of_file[self.file];
        functions.node(functions.owner(functions.containing(self.code.spot(address))))
    }

    fn lists(&self, callee: NodeId) -> bool {
        self.audit.references[self.file]
            .callees
            .get(self.index as usize)
            .binary_search(&callee)
            .is_ok()
    }

    /// Without a function symbol between them, a callee's code is read as its caller's.
    fn is_own(&self, address: u32) -> bool {
        let node = self.node_at(address);
        node == self.node() || !self.lists(node)
    }

    fn place(&self, address: u32) -> String {
        self.audit.program.objects[self.file].describe(self.code.spot(address))
    }

    fn fault(&self, address: u32, fact: &str, stated: &str, directive: &str) -> Option<Finding> {
        self.is_own(address).then(|| Finding {
            severity: Severity::Error,
            node: self.node(),
            fact: format!("{fact} at {}, but its record {stated}", self.place(address)),
            help: format!("write `.amdgpu_{directive}` in its .amdgpu_info block"),
        })
    }

    fn registers(&self, function: &gfxlink_isa::Function) -> Option<Finding> {
        let counts = |needs: Needs| [needs.vgprs, needs.agprs, needs.sgprs].map(u32::from);
        let given = self.own.map_or([0, 0, CALLERS_SGPRS], counts);
        let excess = File::ALL.into_iter().find_map(|file| {
            let Mention { address, registers } = function.highest[file as usize]?;
            let (stated, kind) = (counts(self.record)[file as usize], file.name());
            (registers.end() > stated.max(given[file as usize])).then_some(())?;
            let directive = format!("num_{} {}", kind.to_lowercase(), registers.end());
            self.fault(
                address,
                &format!("names {registers}"),
                &format!("states {stated} {kind}s"),
                &directive,
            )
        });
        let takes_sgprs = self.audit.program.platform.processor().generation() < 10;
        let flags = self.record.traits | self.own.unwrap_or_default().traits;
        let extras = [
            (function.uses_vcc, Traits::VCC, "uses VCC", "flags 1"),
            (function.uses_flat_scratch, Traits::FLAT_SCRATCH, "names flat scratch", "flags 3"),
        ];
        excess.or_else(|| {
            let is_missing = |&(is_used, flag, ..): &(bool, Traits, _, _)| {
                takes_sgprs && is_used && !flags.has(flag)
            };
            let (.., fact, directive) = extras.into_iter().find(is_missing)?;
            self.fault(function.entry.address, fact, "lacks that flag", directive)
        })
    }

    fn stack(&self, function: &gfxlink_isa::Function) -> Option<Finding> {
        let (frame, stated) = (function.frame, self.record.stack);
        let held = function.calls.iter().map(|call| (call.stack, call.address));
        let (bytes, address) = held.chain([(frame.possible, frame.address)]).max()?;
        if self.record.traits.has(Traits::DYNAMIC_FRAME) {
            None
        } else if bytes > stated.max(self.own.map_or(0, |own| own.stack)).next_multiple_of(4) {
            let (fact, directive) = (
                format!("takes its frame to {bytes} bytes"),
                format!("private_segment_size {bytes}"),
            );
            self.fault(address, &fact, &format!("states {stated}"), &directive)
        } else {
            frame.is_dynamic.then_some(())?;
            self.fault(
                function.entry.address,
                "has a frame of no fixed size",
                "lacks that flag",
                "flags 4",
            )
        }
    }

    fn pointer(&self, function: &gfxlink_isa::Function) -> Option<Finding> {
        let address = function.meets(Obstacle::Pointer).filter(|_| !self.may_call_pointers)?;
        self.fault(address, "calls through a pointer", "has no such call", "indirect_call \"\"")
    }
}
