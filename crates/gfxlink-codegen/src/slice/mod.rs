//! Writes a unit as IR text: the same bytes wherever and whenever it is made.

mod cases;
mod labels;
mod witness;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use foldhash::HashMap;
use gfxlink_abi::sort::Sort;

use crate::ir::{
    AGPRS, Attributes, Canonical, Entity, Global, Header, HiddenArguments, Kind, Labels, Module,
    STATIC_LDS_SIZE, WAVES, WORKGROUP_SIZE, tokens,
};
use crate::plan::{Limits, Member, Role, Unit};
use crate::read::{ANNOTATED, Used};
use crate::resolve::{Program, Target};
use labels::Numbers;
use witness::Witnesses;

/// Any LDS variable of size 0 lies where the static ones end.
const DYNAMIC_LDS: &str = "@__gfxlink_dynamic_lds";

/// The modules that some units take from, by their files' positions.
pub(crate) type Modules<'a> = HashMap<usize, Module<'a>>;

pub(crate) fn slice(program: &Program, target: &Target, unit: &Unit, modules: &Modules) -> String {
    let text = format!(
        "source_filename = \"unit\"\ntarget datalayout = \"{}\"\ntarget triple = \"{}\"\n",
        target.data_layout, target.triple
    );
    let (labels, witnesses, lists, assembly, copiers) = Default::default();
    let mut writer = Writer {
        program,
        unit,
        modules,
        labels,
        witnesses,
        lists,
        assembly,
        copiers,
        body: String::new(),
    };
    (0..unit.members.len()).for_each(|at| writer.member(at));
    writer.finish(text)
}

struct Writer<'w, 'a> {
    program: &'w Program<'w>,
    unit: &'w Unit,
    modules: &'w Modules<'a>,
    labels: Numbers,
    witnesses: Witnesses,
    /// Named metadata, with its nodes' labels.
    lists: BTreeMap<&'w str, Vec<String>>,
    assembly: String,
    /// One for each file, in the order of their first use.
    copiers: Vec<(usize, Canonical<'w, 'a>)>,
    body: String,
}

impl<'w, 'a> Writer<'w, 'a> {
    fn member(&mut self, at: usize) {
        let (program, unit, member) = (self.program, self.unit, &self.unit.members[at]);
        let ((file, position), symbol) =
            (program.place(member.source), program.symbol(member.source));
        let module = &self.modules[&file];
        let Some(definition @ Global { header, .. }) = module.globals.get(position) else {
            let lines = module.assembly.iter().filter(|_| symbol.kind == Kind::Assembly);
            return self.assembly.extend(lines.flat_map(|line| [line, "\n"]));
        };
        let mut names = HashMap::default();
        for (edge, &target) in program.edges(member.source).zip(&member.targets) {
            let space = program.symbol(edge.declaration).address_space;
            let place = program.place(edge.declaration);
            names.extend(
                (place.0 == file)
                    .then(|| (place.1 as u32, self.pointer(&unit.members[target], space))),
            );
        }
        names.entry(position as u32).or_insert_with(|| global(member));
        let globals =
            |position, out: &mut String| names.get(&position).map(|name| *out += name).is_some();

        let known = self.copiers.iter().position(|(own, _)| *own == file);
        self.copiers.extend(known.is_none().then(|| (file, Canonical::new(module))));
        let last = self.copiers.len() - 1;
        let (copier, labels) = (&mut self.copiers[known.unwrap_or(last)].1, &mut self.labels);
        let is_function = header.is_function();
        let mut copy = |text: &str, has_values, labels: &mut Numbers| {
            let mut out = String::with_capacity(text.len());
            copier.copy_code(text, has_values, &mut out, labels, &globals);
            out
        };

        if let Role::Imported(visibility) = member.role {
            let (before, after) = header.declaration();
            let (before, after) = (
                copy(&before, false, labels),
                copy(&after, is_function && !header.linkage.is_undefined(), labels),
            );
            let is_optional = program.status(member.node).is_optional;
            let (name, visibility) = (global(member), visibility.word());
            self.body += &match (is_function, is_optional) {
                (true, false) => format!("declare {visibility}{before}{name}{after}\n"),
                (true, true) => format!("declare extern_weak {visibility}{before}{name}{after}\n"),
                (false, false) => format!("{name} = external {visibility}{after}\n"),
                (false, true) => format!("{name} = extern_weak {visibility}{after}\n"),
            };
            return;
        }

        let mut changes = vec![
            (header.binding.clone(), binding(member, header)),
            (header.name.span(), global(member)),
        ];
        // Each name has one definition left, so groups have nothing to choose between.
        changes.extend(header.comdat().map(|clause| (clause, String::new())));
        let attributes = module.attributes(header);
        if member.limits != Limits::default() {
            let group = labels.intern(Entity::Attributes, &with_limits(attributes, member.limits));
            let place = header.attributes_place();
            changes.push((
                header.attribute_group().map_or(place..place, |old| old.span()),
                format!(" {group}"),
            ));
        }
        if matches!(member.role, Role::Shown(_)) && !is_function && header.has("global") {
            changes.push((
                header.shape.start - "global ".len()..header.shape.start,
                "constant ".into(),
            ));
        }
        if symbol.kind == Kind::Kernel && !unit.helpers.is_empty() {
            // LTO reads no local that nothing leads to. Metadata leads there, and is no use.
            let helpers: Vec<_> = unit
                .helpers
                .iter()
                .map(|&at| format!("ptr {}", global(&unit.members[at])))
                .collect();
            let node = labels.intern(Entity::Metadata, &format!("!{{{}}}", helpers.join(", ")));
            let brace = header.line.len() - 1;
            changes.push((brace..brace, format!("!gfxlink.helpers {node} ")));
        }
        changes.order_by(|(span, _)| (span.start, span.end));
        let mut copied = 0;
        for (Range { start, end }, new) in
            changes.into_iter().chain([(header.line.len()..0, "\n".into())])
        {
            self.body += &copy(
                &header.line[copied..start.max(copied)],
                is_function && copied > header.name.start,
                labels,
            );
            self.body += &new;
            copied = end.max(copied);
        }
        if is_function {
            let body = cases::reachable(program, unit, self.modules, at, definition);
            let code = copy(&body, true, labels);
            self.body += &if unit.has_records { with_linked_lds_size(code) } else { code };
            self.body += "}\n";
        }
        if member.has_other_callers {
            let result = copy(&header.line[header.binding.end..header.name.start], false, labels);
            let types = header.parameter_types().into_iter().map(|it| copy(it, false, labels));
            self.witnesses.add(attributes, &result, &global(member), types.collect());
        }
        copier.settle(labels, &globals);
        if !program.files[file].index.shares_metadata {
            copier.forget();
        }
        for (list, text) in &symbol.annotations {
            self.list(list, &text.replace(ANNOTATED, &global(member)));
        }
    }

    /// A member's address, for a user that takes it to be in this address space.
    fn pointer(&self, member: &Member, space: u32) -> String {
        match self.program.symbol(member.source).address_space {
            own if own == space => global(member),
            own => format!(
                "addrspacecast (ptr addrspace({own}) {} to ptr addrspace({space}))",
                global(member)
            ),
        }
    }

    fn list(&mut self, list: &'w str, node: &str) {
        let label = self.labels.intern(Entity::Metadata, node);
        self.lists.entry(list).or_default().push(label.to_string());
    }

    /// One of LLVM's own arrays.
    fn array(&mut self, name: &str, element: &str, values: &[String], tail: &str) {
        if !values.is_empty() {
            let items: Vec<_> = values.iter().map(|value| format!("{element} {value}")).collect();
            let (count, items) = (items.len(), items.join(", "));
            let _ = writeln!(
                self.body,
                "@{name} = appending addrspace(1) global [{count} x {element}] [{items}]{tail}"
            );
        }
    }

    fn finish(mut self, mut text: String) -> String {
        let (program, unit) = (self.program, self.unit);
        let witnesses = std::mem::take(&mut self.witnesses).write(&mut self.body);
        for (name, level, mut values) in [
            ("llvm.compiler.used", Used::ByCompiler, witnesses),
            ("llvm.used", Used::ByLinker, vec![]),
        ] {
            let kept = unit
                .members
                .iter()
                .filter(|it| matches!(it.role, Role::Owned { used, .. } if used == level));
            values.extend(kept.map(|member| self.pointer(member, 0)));
            self.array(name, "ptr", &values, ", section \"llvm.metadata\"");
        }
        for (name, is_destructor) in [("llvm.global_ctors", false), ("llvm.global_dtors", true)] {
            let entries =
                unit.constructors.iter().filter(|(it, _)| it.is_destructor == is_destructor);
            let values = entries.map(|(it, at)| {
                format!("{{ i32 {}, ptr {}, ptr null }}", it.priority, global(&unit.members[*at]))
            });
            self.array(name, "{ i32, ptr, ptr }", &values.collect::<Vec<_>>(), "");
        }
        if unit.has_records && self.body.contains(DYNAMIC_LDS) {
            let _ = writeln!(
                self.body,
                "{DYNAMIC_LDS} = external hidden addrspace(3) global [0 x i8], align 16"
            );
        }
        for flag in &program.flags {
            self.list(
                "!llvm.module.flags",
                &format!("!{{i32 {}, !\"{}\", {}}}", flag.behavior, flag.name, flag.value),
            );
        }
        unit.lists(program).into_iter().for_each(|(list, node)| self.list(list, node));
        for (_, copier) in std::mem::take(&mut self.copiers) {
            for label in copier.finish(&mut self.labels) {
                self.lists.entry("!llvm.dbg.cu").or_default().push(label.to_string());
            }
        }
        text.extend([&*self.assembly, &self.labels.types, &self.body, &self.labels.others]);
        for (list, nodes) in &self.lists {
            let _ = writeln!(text, "{list} = !{{{}}}", nodes.join(", "));
        }
        text
    }
}

fn global(member: &Member) -> String {
    format!("@\"{}\"", member.name)
}

fn binding(member: &Member, header: &Header) -> String {
    match member.role {
        Role::Owned { visibility, binding, .. } => [binding, visibility.word()].concat(),
        Role::Private if header.is_private => "private ".into(),
        Role::Shown(visibility) => ["available_externally ", visibility.word()].concat(),
        Role::SharedLds => "hidden ".into(),
        Role::Private | Role::Imported(_) => "internal ".into(),
    }
}

fn with_limits(attributes: Attributes, limits: Limits) -> String {
    // The compiler ignores a range of waves that ends below its start.
    let waves = limits.waves.map(|least| match attributes.number(WAVES, 1) {
        Some(most) if most >= least => format!("{least},{most}"),
        _ => least.to_string(),
    });
    let features = attributes.get("target-features").filter(|_| limits.leaves_cu_mode);
    let values = [
        (WORKGROUP_SIZE, limits.workgroup_size.map(|size| format!("1,{size}"))),
        (WAVES, waves),
        (AGPRS, limits.agprs.map(|count| count.to_string())),
        ("target-features", features.map(|list| list.replace("+cumode", "-cumode"))),
    ];
    let values = values.into_iter().filter_map(|(key, value)| Some((key, value?)));
    let text = values
        .fold(attributes.0.to_owned(), |text, (key, value)| Attributes(&text).with(key, &value));
    let unneeded = limits.hidden_arguments.into_iter().flat_map(HiddenArguments::attributes);
    unneeded.fold(text, |text, key| format!("{text} \"{key}\""))
}

/// With records, the compiler folds the size of static LDS to 0. The linker knows it as an address.
fn with_linked_lds_size(code: String) -> String {
    let callee = format!("@\"{}\"", &STATIC_LDS_SIZE[1..]);
    if !code.contains(&callee) {
        return code;
    }
    // Empty assembly hides its origin, or a pointer made of it would alias no other variable.
    let address = format!("i32 ptrtoint (ptr addrspace(3) {DYNAMIC_LDS} to i32)");
    let opaque = format!(r#"call i32 asm "", "=s,0"({address}) nounwind willreturn memory(none)"#);
    let mend = |line: &str| match tokens(line).next() {
        Some(result) if tokens(line).any(|token| token.text == callee) => {
            format!("  {} = {opaque}\n", result.text)
        }
        _ => format!("{line}\n"),
    };
    code.lines().map(mend).collect()
}
