//! From one dialect to another.
//!
//! There is no function per pair. The model gains what the new dialect's table needs and other
//! fields imply; what is lost is whatever the old table wrote and the new one has no row for.

use std::collections::{BTreeMap, BTreeSet};

use super::keys::{Presence, Record};
use super::machine::{Launch, Machine};
use super::read::Reader;
use super::slot::Form;
use super::{Access, Dialect, Isa, Kernel, Node, Program, Scale, Value, layout, write};
use crate::code_object::DESCRIPTOR_SUFFIX;
use crate::problem::Problem;
use crate::target::{Feature, Target};

/// A converted program, and what the conversion could not carry over exactly.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Conversion {
    /// The program in the new dialect.
    pub program: Program,
    /// The keys and values that the new dialect cannot spell.
    pub dropped: BTreeSet<String>,
    /// What was taken from elsewhere than the old metadata.
    pub assumed: BTreeSet<String>,
    /// The keys that the new dialect needs but whose value nothing tells. They are left out.
    pub unknown: BTreeSet<String>,
}

impl Program {
    /// The same program in another dialect. No number is made up: see [`Conversion::unknown`].
    ///
    /// # Errors
    /// If no alignment gives an argument its offset, or a number does not fit its new key.
    pub fn convert(&self, to: Dialect, machine: &Machine) -> Result<Conversion, Problem> {
        let mut conversion = Conversion::start(self.clone());
        if to == self.dialect {
            return Ok(conversion);
        }
        let stated = || self.target.as_ref()?.parse::<Target>().ok();
        let target = machine.target.or_else(stated);
        conversion.drop_what_has_no_key(to);
        if to == Dialect::Stats {
            conversion.derive_isa(target);
        }
        conversion.finish(to, machine, target)
    }

    /// Metadata for code that has none: its kernels' names and resources.
    ///
    /// # Errors
    /// If a number does not fit its key.
    pub fn derive(to: Dialect, machine: &Machine) -> Result<Conversion, Problem> {
        let named = |(name, _): (&str, _)| Kernel { name: Some(name.into()), ..Kernel::default() };
        let kernels = Some(machine.kernels().map(named).collect());
        let mut conversion = Conversion::start(Self { kernels, ..Self::new(Dialect::Runtime) });
        conversion.assume("there is no metadata, so the kernels' arguments are not known");
        conversion.finish(to, machine, machine.target)
    }
}

impl Conversion {
    fn start(program: Program) -> Self {
        let [dropped, assumed, unknown] = Default::default();
        Self { program, dropped, assumed, unknown }
    }

    fn assume(&mut self, what: &str) {
        if !self.assumed.contains(what) {
            self.assumed.insert(what.into());
        }
    }

    fn drop_what_has_no_key(&mut self, to: Dialect) {
        let (from, program) = (self.program.dialect, &mut self.program);
        let mut losses = Losses { from, to, keys: BTreeSet::new() };
        losses.record(program);
        if program.target.is_some() && to == Dialect::V3 {
            losses.keys.insert("amdhsa.target".into());
        }
        for kernel in program.kernels.iter_mut().flatten() {
            losses.record(kernel);
            kernel.arguments.iter_mut().flatten().for_each(|argument| losses.record(argument));
        }
        self.dropped = losses.keys;
    }

    fn derive_isa(&mut self, target: Option<Target>) {
        let isa = match (self.program.isa.take(), target) {
            (Some(isa), _) => {
                self.dropped.remove("amd.IsaInfo");
                isa
            }
            (None, Some(target)) => Isa::of(target.processor),
            (None, None) => return self.unknown.extend(["Isa".into()]),
        };
        self.assume("`Isa` has the keys of `amd.IsaInfo`, less their prefix");
        self.program.draft_isa = Some(Node::from(write::record(&isa, Dialect::Stats)).to_static());
    }

    fn finish(
        mut self,
        to: Dialect,
        machine: &Machine,
        target: Option<Target>,
    ) -> Result<Self, Problem> {
        let from = std::mem::replace(&mut self.program.dialect, to);
        self.program.version = Some(to.version());
        self.name_target(target);
        let mut kernels = self.program.kernels.take().unwrap_or_default();
        if !(from.is_msgpack() && to.is_msgpack()) {
            for kernel in &mut kernels {
                if let Some(launch) = machine.launch_of(kernel) {
                    self.take_resources(kernel, launch, target);
                }
                self.complete_kernel(kernel, from, target)?;
                layout::convert_arguments(kernel, to, &mut self)?;
                if to.is_msgpack() && layout::cover_hidden_arguments(kernel) {
                    self.assume("the kernarg size grows to cover the hidden arguments");
                }
            }
        } else if (from >= Dialect::V5) != (to >= Dialect::V5) {
            self.assume("the hidden arguments stay where the code reads them");
        }
        self.program.kernels = Some(kernels);
        Ok(self.settle())
    }

    fn name_target(&mut self, target: Option<Target>) {
        match target {
            _ if self.program.dialect < Dialect::V4 => self.program.target = None,
            _ if self.program.target.is_some() => {}
            Some(target) => self.program.target = Some(format!("amdgcn-amd-amdhsa--{target}")),
            None => self.unknown.extend(["amdhsa.target".into()]),
        }
    }

    /// `Stats` and the early `CodeProps` are copies of the header. Elsewhere it fills the gaps.
    fn take_resources(&mut self, kernel: &mut Kernel, launch: &Launch, target: Option<Target>) {
        let to = self.program.dialect;
        let resources = launch.resources(target.map(|target| target.processor));
        let is_header = matches!(launch, Launch::Header(_));
        let overrides = is_header && matches!(to, Dialect::Stats | Dialect::V2Early);
        let mut reader = Reader::new(to);
        let mut taken = BTreeMap::new();
        for key in Kernel::keys(to).iter().filter(|key| key.group != "DebugProps") {
            let slot = (key.get_mut)(kernel);
            let known = slot.write(key.form, to).map(|value| value.number());
            let Some(value) = (key.get)(&resources).write(key.form, to) else { continue };
            if known.is_none() || overrides && known != Some(value.number()) {
                taken.insert(key.field, key.presence.omits(&value));
                // Only the exponent of an alignment can fail to fit, and that is seen to below.
                let _unfit = slot.read(&value.into(), key.form, &mut reader);
            }
        }
        kernel.kernarg_align = kernel.kernarg_align.or(resources.kernarg_align);
        if taken.values().any(|&is_default| !is_default) {
            self.assume(&format!("resources come from each kernel's {}", launch.noun()));
        }
        if !is_header && ["sgprs", "vgprs"].iter().any(|field| taken.contains_key(field)) {
            self.assume("register counts are allocations, which may be above the use");
        }
    }

    fn complete_kernel(
        &mut self,
        kernel: &mut Kernel,
        from: Dialect,
        target: Option<Target>,
    ) -> Result<(), Problem> {
        let to = self.program.dialect;
        self.convert_symbol(kernel);
        // With no resources, version 2 must get no `CodeProps`: their absent keys would mean 0.
        if to.is_msgpack() || to == Dialect::V2 && kernel.lds.is_some() {
            if kernel.kernarg_align == Some(Scale::Log2(32)) {
                self.assume("a kernarg alignment of 2^32, which marks no arguments, means 2^4");
                kernel.kernarg_align = Some(Scale::Log2(4));
            }
            // A zero says that no size is required.
            let required = kernel.required_workgroup_size.filter(|size| !size.contains(&0));
            if let (None, Some(size)) = (kernel.max_workgroup_size, required) {
                self.assume("the largest workgroup is the required one");
                kernel.max_workgroup_size = size.into_iter().try_fold(1u32, u32::checked_mul);
            }
        }
        if to.is_msgpack() && matches!(from, Dialect::V2Early | Dialect::V2) {
            // There the key is absent because the list is empty, not because it is unknown.
            kernel.arguments.get_or_insert_default();
        }
        if to == Dialect::V2 && from.is_msgpack() {
            kernel.xnack = target.map(|target| target.xnack == Feature::On);
            self.unknown.extend(target.is_none().then(|| "IsXNACKEnabled".into()));
        }
        if to.is_msgpack() && to < Dialect::V5 && kernel.uniform_workgroups.take().is_some() {
            self.dropped.insert("amd.NoPartialWorkGroups".into());
        }
        for argument in kernel.arguments.iter_mut().flatten().filter(|_| to.is_msgpack()) {
            for access in [&mut argument.access, &mut argument.actual_access] {
                if access.take_if(|access| *access == Access::Default).is_some() {
                    self.dropped.insert("the access `Default`".into());
                }
            }
        }
        self.check_keys(kernel)
    }

    fn convert_symbol(&mut self, kernel: &mut Kernel) {
        let to = self.program.dialect;
        let suffixes = ["@kd", DESCRIPTOR_SUFFIX];
        let stem = |symbol| suffixes.iter().find_map(|suffix| str::strip_suffix(symbol, suffix));
        let (name, old) = (kernel.name.as_deref(), kernel.symbol.as_deref());
        let kept = old.and_then(stem).filter(|_| to >= Dialect::V2).or(name);
        if old.is_some_and(|old| Some(stem(old).unwrap_or(old)) != kept) {
            self.dropped.insert("a symbol other than its kernel's name".into());
        }
        kernel.symbol =
            kept.map(|stem| format!("{stem}{}", suffixes[usize::from(to.is_msgpack())]));
    }

    /// Refuses numbers that do not fit, and lists the absent keys that a reader would take for 0.
    fn check_keys(&mut self, kernel: &mut Kernel) -> Result<(), Problem> {
        let to = self.program.dialect;
        if to < Dialect::V2 {
            kernel.kernarg_align.take_if(|align| *align == Scale::Plain(0));
        }
        for key in Kernel::keys(to) {
            let Some(value) = (key.get)(kernel).write(key.form, to) else {
                if key.presence == Presence::Zero {
                    self.unknown.insert(key.name.into());
                }
                continue;
            };
            let too_large = key.form == Form::Short && value.number() > Some(u16::MAX.into());
            if too_large || value == Value::Null {
                let name = kernel.name.as_deref().unwrap_or_default();
                let message = format!("`{}` of {to} cannot hold the value of `{name}`", key.name);
                return Err(Problem::error(kernel.origin.at, message));
            }
        }
        Ok(())
    }

    /// Writes and reads the program, so that it holds just what its dialect says.
    fn settle(mut self) -> Self {
        let mut reader = Reader::new(self.program.dialect);
        let program = reader.program(&self.program.to_document());
        let missing: BTreeSet<_> = reader.missing.into_iter().map(|(_, key)| key).collect();
        self.unknown.extend(missing.into_iter().map(String::from));
        Self { program, ..self }
    }
}

struct Losses {
    from: Dialect,
    to: Dialect,
    keys: BTreeSet<String>,
}

impl Losses {
    fn record<T: Record>(&mut self, record: &mut T) {
        let (from, to) = (self.from, self.to);
        if from.is_msgpack() && to.is_msgpack() {
            return;
        }
        for key in T::keys(from) {
            // Other dialects lack the version that `DebugProps` needs.
            let has_row = T::keys(to).iter().any(|new| {
                new.field == key.field && (new.group != "DebugProps" || key.group == new.group)
            });
            let is_implied = key.field == "offset" || key.field == "symbol";
            if !has_row && !is_implied && key.written(record, from).is_some() {
                self.keys.insert(key.name.into());
            }
        }
        let unknown = record.origin_mut().unknown.drain(..);
        self.keys.extend(unknown.map(|entry| entry.key.text().unwrap_or("a key").into()));
    }
}
