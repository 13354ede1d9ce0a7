//! Applies the whole-program decisions to one module's text.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::header::{Header, Kind};
use super::items::{Attributes, Item, Module, SyntaxError};
use super::lexer::{spelling, tokens};
use super::{AGPRS, STATIC_LDS_SIZE, TRIPLE, WAVES, WORKGROUP_SIZE};

/// Any LDS variable of size 0 lies where the static ones end.
const DYNAMIC_LDS: &str = "@__gfxlink_dynamic_lds";

/// The changes to one module. With the module and the options, it decides the object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// By position among the module's globals.
    pub(crate) edits: BTreeMap<usize, Edit>,
    /// What [`Binding::Unique`] appends to a name.
    pub(crate) suffix: String,
    /// The module is compiled apart from the rest of the program.
    pub(crate) separate: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub(crate) binding: Binding,
    pub(crate) limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Binding {
    #[default]
    Unchanged,
    /// The definition is dead, or lost to another. A declaration stays, as metadata may name it.
    Dropped,
    /// Nothing outside the module uses it.
    Internal,
    /// It won, so the optimiser may rely on its body.
    Strong,
    /// It won, so it must be emitted even if its module does not use it.
    Weak,
    /// A local becomes a hidden global under a name that no other module has.
    Unique,
    /// A declaration whose definition is hidden, so that calls need no GOT.
    Hidden,
}

/// What a function may assume of its kernels, and what it must leave them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) workgroup_size: Option<u32>,
    pub(crate) waves: Option<u32>,
    pub(crate) agprs: Option<u32>,
}

pub(crate) fn rewrite(text: &str, plan: &Plan) -> Result<String, SyntaxError> {
    let module = Module::parse(text)?;
    let edit = |position: usize| plan.edits.get(&position).copied().unwrap_or_default();
    let renamed =
        module.globals().enumerate().filter(|(at, _)| edit(*at).binding == Binding::Unique);
    let mut writer = Writer {
        text: String::with_capacity(text.len()),
        renamed: renamed.map(|(_, (header, _))| header.name.text).collect(),
        plan,
        groups: Vec::new(),
        first_group: module.unused_group(),
        uses_dynamic_lds: false,
    };
    let mut position = 0;
    for item in &module.items {
        match item {
            Item::Other(line) => writer.line(line),
            Item::Global(header, body) => {
                writer.global(header, body, module.attributes(header), edit(position));
                position += 1;
            }
        }
    }
    Ok(writer.finish())
}

/// A module of nothing but these [portable](super::Symbol::portable) variables.
pub(crate) fn variables_module(definitions: &[&str], code_object_version: Option<u32>) -> String {
    let mut text = format!("source_filename = \"variables\"\n{}\n", definitions.join("\n"));
    text.insert_str(0, &format!("target triple = \"{TRIPLE}\"\n"));
    if let Some(version) = code_object_version {
        text += "!llvm.module.flags = !{!0}\n";
        text += &format!("!0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {version}}}\n");
    }
    text
}

/// A module that only declares these names.
pub(crate) fn declarations_module<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut text = format!("source_filename = \"program\"\ntarget triple = \"{TRIPLE}\"\n");
    for name in names {
        let escaped: String = name.bytes().map(|byte| format!("\\{byte:02X}")).collect();
        text += &format!("declare void @\"{escaped}\"() unnamed_addr\n");
    }
    text
}

struct Writer<'a> {
    text: String,
    plan: &'a Plan,
    renamed: HashSet<&'a str>,
    groups: Vec<String>,
    first_group: usize,
    uses_dynamic_lds: bool,
}

impl Writer<'_> {
    fn line(&mut self, line: &str) {
        if self.renamed.is_empty() || !line.contains('@') {
            self.text += line;
        } else {
            let names = tokens(line).filter(|token| self.renamed.contains(token.text));
            let suffix = &self.plan.suffix;
            let changes =
                names.map(|name| (name.span(), format!("@\"{}{suffix}\"", spelling(name.text))));
            self.text += &replace(line, changes);
        }
        self.text.push('\n');
    }

    fn global(&mut self, header: &Header, body: &[&str], attributes: Attributes, edit: Edit) {
        if edit.binding == Binding::Dropped {
            return self.line(&declaration(header));
        }
        let mut changes = Vec::new();
        if let Some(words) = binding_words(header, edit.binding) {
            changes.push((header.binding.clone(), words));
            // Each name has one definition left, so groups have nothing to choose between.
            changes.extend(header.comdat().map(|clause| (clause, String::new())));
        }
        if edit.limits != Limits::default() {
            let group = self.group(with_limits(attributes, edit.limits));
            changes.push(match header.attribute_group() {
                Some(old) => (old.span(), group),
                None => (attributes_place(header)..attributes_place(header), format!(" {group}")),
            });
        }
        changes.sort_by_key(|(span, _)| (span.start, span.end));
        self.line(&replace(header.line, changes));
        if header.line.starts_with("define") {
            for line in body {
                let line = self.mend_static_lds_size(line);
                self.line(&line);
            }
            self.line("}");
        }
    }

    fn group(&mut self, attributes: String) -> String {
        let known = self.groups.iter().position(|group| *group == attributes);
        let position = known.unwrap_or_else(|| {
            self.groups.push(attributes);
            self.groups.len() - 1
        });
        format!("#{}", self.first_group + position)
    }

    /// A file compiled alone folds the size of static LDS to 0; the linker knows it as an address.
    fn mend_static_lds_size<'l>(&mut self, line: &'l str) -> Cow<'l, str> {
        let asks = self.plan.separate
            && line.contains(STATIC_LDS_SIZE)
            && tokens(line).any(|token| token.text == STATIC_LDS_SIZE);
        let Some(result) = tokens(line).next().filter(|_| asks) else { return line.into() };
        self.uses_dynamic_lds = true;
        // Empty assembly hides its origin, or a pointer made of it would alias no other variable.
        let address = format!("i32 ptrtoint (ptr addrspace(3) {DYNAMIC_LDS} to i32)");
        let opaque =
            format!(r#"call i32 asm "", "=s,0"({address}) nounwind willreturn memory(none)"#);
        format!("  {} = {opaque}", result.text).into()
    }

    fn finish(mut self) -> String {
        for (number, attributes) in (self.first_group..).zip(&self.groups) {
            self.text += &format!("attributes #{number} = {{ {attributes} }}\n");
        }
        if self.uses_dynamic_lds {
            self.text += DYNAMIC_LDS;
            self.text += " = external hidden addrspace(3) global [0 x i8], align 16\n";
        }
        self.text
    }
}

/// The line with each span replaced. Spans come in order.
fn replace(line: &str, changes: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let (mut text, mut copied) = (String::new(), 0);
    for (span, new) in changes {
        text += &line[copied..span.start.max(copied)];
        text += &new;
        copied = span.end.max(copied);
    }
    text + &line[copied..]
}

fn binding_words(header: &Header, binding: Binding) -> Option<String> {
    let visibility = header.visibility;
    Some(match binding {
        Binding::Unchanged | Binding::Dropped => return None,
        Binding::Internal => "internal ".into(),
        Binding::Strong => format!("dso_local {visibility} "),
        Binding::Weak if header.one_definition_rule => format!("weak_odr {visibility} "),
        Binding::Weak => format!("weak {visibility} "),
        Binding::Unique | Binding::Hidden => "hidden ".into(),
    })
}

/// Where the attributes of a function that has none belong.
fn attributes_place(header: &Header) -> usize {
    let before = header.tail().take_while(|token| {
        token.depth > 0
            || matches!(token.text, "unnamed_addr" | "local_unnamed_addr" | "addrspace" | "(" | ")")
    });
    before.last().map_or(header.shape.end, |token| token.end())
}

fn with_limits(attributes: Attributes, limits: Limits) -> String {
    // The compiler ignores a range of waves that ends below its start.
    let waves = limits.waves.map(|least| match attributes.number(WAVES, 1) {
        Some(most) if most >= least => format!("{least},{most}"),
        _ => least.to_string(),
    });
    let values = [
        (WORKGROUP_SIZE, limits.workgroup_size.map(|size| format!("1,{size}"))),
        (WAVES, waves),
        (AGPRS, limits.agprs.map(|count| count.to_string())),
    ];
    let mut text = attributes.0.to_owned();
    for (key, value) in values {
        let Some(value) = value else { continue };
        if let Some(old) = attributes.get(key) {
            text = text.replace(&format!("\"{key}\"=\"{old}\""), "");
        }
        text += &format!(" \"{key}\"=\"{value}\"");
    }
    text
}

fn declaration(header: &Header) -> String {
    let Header { line, name, visibility, binding, shape, .. } = header;
    let name = name.text;
    match header.kind {
        Kind::Function | Kind::Kernel => {
            let end =
                header.attribute_group().map_or(attributes_place(header), |group| group.end());
            format!("declare {visibility} {}", &line[binding.end..end])
        }
        Kind::Variable | Kind::Lds => {
            let alignment =
                header.alignment().map(|words| format!(", {words}")).unwrap_or_default();
            format!("{name} = external {visibility} {}{alignment}", &line[binding.end..shape.end])
        }
        Kind::Alias => alias_declaration(header),
    }
}

fn alias_declaration(header: &Header) -> String {
    let (name, visibility) = (header.name.text, header.visibility);
    let shape = &header.line[header.shape.clone()];
    let parameters = tokens(shape).filter(|token| token.is_outer("(")).last();
    if let Some(open) = parameters.filter(|open| shape[..open.start].ends_with(' ')) {
        let (result, parameters) = shape.split_at(open.start);
        return format!("declare {visibility} {result}{name}{parameters}");
    }
    // An alias lies in the address space of its target.
    let target: Vec<_> = header.tail().map(|token| token.text).collect();
    let space =
        target.windows(3).rfind(|words| words[0] == "addrspace").map_or("0", |words| words[2]);
    format!("{name} = external {visibility} addrspace({space}) global {shape}")
}
