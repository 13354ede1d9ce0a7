//! Reporting what the scan found wrong, now that it is known which code the kernels reach.

use std::collections::BTreeMap;

use gfxlink_abi::relocation::{Base, Type};
use gfxlink_abi::sort::Sort;

use crate::diagnostic::{Cause, Diagnostic, Severity, quoted};
use crate::graph::CallGraph;
use crate::ids::{FileId, IdVec, NodeId};
use crate::needs::Traits;
use crate::options::Options;
use crate::parse::symbols::{Place, Spot};
use crate::program::Program;
use crate::report::Report;
use crate::resolve::Resolved;
use crate::scan::{Fault, FaultKind, References, Source};

/// How many places that refer to an undefined symbol are named.
const SHOWN_REFERENCES: usize = 3;

/// How the names in ROCm's device libraries start.
const DEVICE_LIBRARIES: [&str; 5] = ["__ocml_", "__ockl_", "__oclc_", "__printf_", "__asan_"];

pub(crate) struct Faults<'s, 'a> {
    pub(crate) program: &'s Program<'a>,
    pub(crate) calls: &'s CallGraph,
    pub(crate) has_finished_kernels: &'s IdVec<FileId, bool>,
    pub(crate) options: &'s Options,
}

impl Faults<'_, '_> {
    pub(crate) fn report(&self, references: &IdVec<FileId, References<'_>>, report: &mut Report) {
        // One diagnostic for each symbol and kind, however many places it has.
        let mut groups = BTreeMap::<_, Vec<(FileId, &Fault)>>::new();
        for (file, found) in references.entries() {
            for fault in &found.faults {
                let global =
                    self.program.symbols.global(file, &self.program.objects[file], fault.symbol);
                let kind = match fault.kind {
                    FaultKind::Unrepresentable(_) => FaultKind::Unrepresentable(0),
                    kind => kind,
                };
                let symbol = global.ok_or((file, fault.symbol));
                groups.entry((kind, symbol)).or_default().push((file, fault));
            }
        }
        for mut places in groups.into_values() {
            places.order_by(|&(file, fault)| !self.can_run(file, fault.source));
            let (file, fault) = places[0];
            let severity = match fault.kind {
                _ if self.can_run(file, fault.source) => Severity::Error,
                FaultKind::Undefined if !self.options.no_undefined => Severity::Warning,
                FaultKind::NotCode
                | FaultKind::NotLds
                | FaultKind::MixedBarrier
                | FaultKind::BarrierArray => continue,
                _ => Severity::Error,
            };
            report.add(severity, || self.describe(&places, severity));
        }
        for (node, own) in self.calls.graph.own.entries() {
            if own.traits.has(Traits::UNKNOWN) && self.calls.components.of(node).is_some() {
                report.error(|| self.missing_record(node));
            }
        }
    }

    fn can_run(&self, file: FileId, source: Source) -> bool {
        let Source::Function(node) = source else { return true };
        self.calls.components.of(node).is_some()
            || self.has_finished_kernels[file] && self.program.functions.get(node).1.needs.is_none()
    }

    fn with_chain(&self, diagnostic: Diagnostic, to: NodeId) -> Diagnostic {
        let path = self.calls.path_from_root(to);
        let Some(&kernel) = path.first() else { return diagnostic };
        let steps = self.program.steps(&path, |_| String::new());
        diagnostic.kernel(self.program.function_name(kernel).as_bytes()).chain(steps)
    }

    fn missing_record(&self, node: NodeId) -> Diagnostic {
        let (name, file) = (self.program.function_name(node), self.program.file_name(node));
        let message = format!(
            "{} in {file} has no record in .amdgpu.info, so what it needs is unknown",
            quoted(name.as_bytes())
        );
        self.with_chain(Diagnostic::new(Cause::MissingRecord, message), node)
            .symbol(name.as_bytes())
            .help(crate::finished::REMEDY)
    }

    /// Such as "`f` in a.o".
    fn referrer(&self, file: FileId, source: Source) -> String {
        let object = &self.program.objects[file];
        let covers = |spot: Spot, symbol: u32| match object.symbols.place(symbol) {
            Place::Section(start) => {
                (start..start.plus(object.symbols.size(symbol) as i64)).contains(&spot)
            }
            _ => false,
        };
        let name = match source {
            Source::Function(node) => quoted(self.program.function_name(node).as_bytes()),
            Source::Data(spot) => {
                (0..object.symbols.len() as u32).find(|&symbol| covers(spot, symbol)).map_or_else(
                    || object.describe(spot),
                    |symbol| quoted(object.symbols.name(symbol)),
                )
            }
        };
        format!("{name} in {}", object.name)
    }

    fn describe(&self, places: &[(FileId, &Fault)], severity: Severity) -> Diagnostic {
        let (file, fault) = places[0];
        let object = &self.program.objects[file];
        let symbol = match (object.symbols.name(fault.symbol), object.symbols.place(fault.symbol)) {
            ([], Place::Section(spot)) => object.section(spot.section).name,
            (name, _) => name,
        };
        let (name, from) = (quoted(symbol), self.referrer(file, fault.source));
        let relocation = |message| Diagnostic::new(Cause::Relocation, message);
        let diagnostic = match fault.kind {
            FaultKind::Undefined => self.undefined(symbol, places, severity),
            FaultKind::Dropped => {
                relocation(format!("{from} refers to {name}, which is not linked"))
                    .note("it is local to a COMDAT group, and another file's copy of the group won")
                    .help("compile every file with the same definition and flags")
            }
            FaultKind::NotCode => Diagnostic::new(
                Cause::MissingRecord,
                format!("{from} calls {name}, which is not code"),
            )
            .help("declare it the same way in every file"),
            FaultKind::NotLds => relocation(format!("{from} uses {name} as LDS, which it is not"))
                .help("declare it `__shared__` in every file or in none"),
            FaultKind::LdsInData => Diagnostic::new(
                Cause::LdsInData,
                format!("{from} stores the address of the LDS variable {name} in data"),
            )
            .note("nothing shows which kernels use it that way, so it cannot be placed")
            .help("take the address in the function that needs it"),
            FaultKind::MixedBarrier => Diagnostic::new(
                Cause::Barriers,
                format!(
                    "{from} takes the barrier {name} for an ID, and another file for an address"
                ),
            )
            .note("LLVM 24 changed what a named barrier's symbol means")
            .help("compile every file with the same compiler"),
            FaultKind::BarrierArray => Diagnostic::new(
                Cause::Barriers,
                format!("{from} uses {name} as an array of barriers, and its length is unknown"),
            )
            .note("LLVM 24 leaves the size of a named barrier out of an object")
            .help("declare each barrier by itself, or link bitcode with --whole-program=always"),
            FaultKind::Unrepresentable(number) => {
                let kind = Type::from_number(number.into()).unwrap_or(Type::None);
                let (fact, help) = match (self.program.resolve(file, fault.symbol), kind.base()) {
                    (Resolved::Lds(_), _) => ("is in LDS", "use its @abs32@lo"),
                    (Resolved::In(..) | Resolved::Bound(_), Base::Absolute) => (
                        "moves when the file is loaded",
                        "use @rel32, @gotpcrel32 or a 64-bit pointer",
                    ),
                    _ => ("does not move with the file", "define it, or use its @gotpcrel32"),
                };
                relocation(format!("{from} has an {} for {name}, which {fact}", kind.name()))
                    .help(help)
            }
        };
        match fault.source {
            Source::Function(node) => self.with_chain(diagnostic, node).symbol(symbol),
            Source::Data(_) => diagnostic.symbol(symbol),
        }
    }

    fn undefined(
        &self,
        symbol: &[u8],
        places: &[(FileId, &Fault)],
        severity: Severity,
    ) -> Diagnostic {
        let key = |&(file, fault): &(FileId, &Fault)| match fault.source {
            Source::Function(node) => (file, Ok(node)),
            Source::Data(spot) => (file, Err((spot.section, spot.offset))),
        };
        let mut seen = hashbrown::HashSet::new();
        let places: Vec<_> = places.iter().filter(|place| seen.insert(key(place))).collect();
        let shown = places.iter().take(SHOWN_REFERENCES);
        let mut users: Vec<_> =
            shown.map(|(file, fault)| self.referrer(*file, fault.source)).collect();
        if places.len() > SHOWN_REFERENCES {
            users.push(format!("{} more", places.len() - SHOWN_REFERENCES));
        }
        let mut diagnostic =
            Diagnostic::new(Cause::UndefinedSymbol, format!("undefined symbol {}", quoted(symbol)))
                .note(format!("referred to by {}", users.join(", ")));
        if severity == Severity::Warning {
            diagnostic = diagnostic.note("no kernel reaches that code, so the output is right");
        }
        diagnostic.help(if DEVICE_LIBRARIES.iter().any(|prefix| symbol.starts_with(prefix.as_bytes())) {
            "it is in ROCm's device libraries, which the compiler links into each file: compile \
             without -nogpulib, and with --rocm-path if they are not found"
        } else {
            "add the file that defines it; in HIP it must be `__device__`, and built with -fgpu-rdc"
        })
    }
}
