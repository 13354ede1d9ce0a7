//! All that the whole-program decisions need to know of one module.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::body::Uses;
use super::header::{Header, Kind, Linkage};
use super::items::{Attributes, Item, Module, SyntaxError};
use super::lexer::{symbol_name, tokens, unescape};
use super::{AGPRS, STATIC_LDS_SIZE, WAVES, WORKGROUP_SIZE};

/// Stands for a need of AGPRs that only the compiler can count.
pub(crate) const ANY_AGPRS: u32 = u32::MAX;

const BARRIER_TYPE: &str = "\"amdgcn.named.barrier\"";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Summary {
    pub(crate) source: String,
    pub(crate) processors: BTreeSet<String>,
    /// Those features of its functions that set the wave size and workgroup placement.
    pub(crate) features: BTreeSet<String>,
    pub(crate) code_object_version: Option<u32>,
    pub(crate) symbols: Vec<Symbol>,
    /// What the assembly outside its functions may name or define.
    pub(crate) module_assembly: BTreeSet<String>,
    /// The global labels of that assembly.
    pub(crate) assembly_definitions: BTreeSet<String>,
    /// It has OpenCL `printf` formats whose numbers are in the code already.
    pub(crate) numbered_formats: bool,
    /// It is an object whose functions have resource records.
    pub(crate) has_records: bool,
    /// A feature that works only in a program compiled whole.
    pub(crate) needs_whole_program: Option<String>,
}

/// A global. Lists of numbers are positions in [`Summary::symbols`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) linkage: Linkage,
    pub(crate) hidden: bool,
    /// It is in a COMDAT group, which other files may repeat.
    pub(crate) in_group: bool,
    /// The lines of its body.
    pub(crate) size: usize,
    pub(crate) calls: Vec<usize>,
    pub(crate) mentions: Vec<usize>,
    pub(crate) assembly_words: BTreeSet<String>,
    pub(crate) calls_pointers: bool,
    pub(crate) is_barrier: bool,
    /// A variable whose value the optimiser may fold into its users.
    pub(crate) is_constant: bool,
    pub(crate) agprs: u32,
    /// Whether it asks for waves of 64, if it is built for a processor at all.
    pub(crate) wave64: Option<bool>,
    pub(crate) workgroup_size: Option<u32>,
    pub(crate) waves: Option<u32>,
    /// For a variable that means the same in any module: its definition there.
    pub(crate) portable: Option<String>,
}

impl Symbol {
    /// It is one of LLVM's lists of what is marked `used`, which no code reads.
    pub(crate) fn only_keeps(&self) -> bool {
        self.linkage == Linkage::Appending && self.name.ends_with(".used")
    }
}

pub(crate) fn summarize(text: &str) -> Result<Summary, SyntaxError> {
    let module = Module::parse(text)?;
    let mut summary = Summary::default();
    let mut module_assembly = Uses::default();
    let (mut in_assembly, mut assembly) = (false, String::new());
    for item in &module.items {
        let Item::Other(line) = item else { continue };
        in_assembly =
            line.starts_with("module asm") || in_assembly && line.starts_with([' ', '\t']);
        if in_assembly {
            for statement in tokens(line).filter_map(|token| token.string()) {
                module_assembly.add_assembly(statement);
                assembly.extend([&unescape(statement), "\n"]);
            }
        } else {
            summary.read_property(line);
        }
    }
    summary.numbered_formats = has_numbered_formats(text);
    summary.assembly_definitions = global_labels(&assembly);
    summary.module_assembly = module_assembly.assembly_words;

    let positions: HashMap<&str, usize> =
        module.globals().enumerate().map(|(at, (header, _))| (header.name.text, at)).collect();
    let has_barriers = text.contains(BARRIER_TYPE);
    for (header, body) in module.globals() {
        let attributes = module.attributes(header);
        if header.is_function() && !header.linkage.is_undefined() {
            summary.read_attributes(attributes);
        }
        // A named structure may hold a barrier.
        let shape = &header.line[header.shape.clone()];
        let is_barrier = has_barriers && (shape.contains(BARRIER_TYPE) || shape.contains('%'));
        summary.symbols.push(Symbol { is_barrier, ..symbol(header, body, attributes, &positions) });
    }
    Ok(summary)
}

/// The names that assembly both defines and makes global.
fn global_labels(assembly: &str) -> BTreeSet<String> {
    let (mut global, mut defined) = (BTreeSet::new(), BTreeSet::new());
    for line in assembly.lines() {
        let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        match words.next() {
            Some(".globl" | ".global" | ".weak") => global.extend(words),
            Some(".set" | ".equ") => defined.extend(words.next()),
            _ => defined.extend(line.split_once(':').map(|(label, _)| label.trim())),
        }
    }
    global.intersection(&defined).map(|name| name.trim_matches('"').to_owned()).collect()
}

/// HIP's buffered formats all have the number 0, and are told apart by a hash.
fn has_numbered_formats(text: &str) -> bool {
    let Some((_, rest)) = text.split_once("\n!llvm.printf.fmts = ") else { return false };
    let mut lines = rest.lines();
    let nodes: BTreeSet<_> = tokens(lines.next().unwrap_or_default()).map(|t| t.text).collect();
    let mut formats = lines.filter_map(|line| line.split_once(" = !{!\""));
    formats.any(|(node, format)| nodes.contains(node) && !format.starts_with("0:"))
}

impl Summary {
    /// Whether its assembly takes in other files, so that the module alone does not decide its code.
    pub(crate) fn reads_files(&self) -> bool {
        let inline = self.symbols.iter().flat_map(|symbol| &symbol.assembly_words);
        let mut words = self.module_assembly.iter().chain(inline);
        words.any(|word| [".incbin", ".include"].iter().any(|it| word.eq_ignore_ascii_case(it)))
    }

    fn read_property(&mut self, line: &str) {
        let string = || tokens(line).find_map(|token| token.string()).map(unescape);
        if line.starts_with("source_filename") {
            self.source = string().unwrap_or_default();
        } else if let Some((_, flag)) =
            line.split_once(" = !{i32 ").filter(|_| line.starts_with('!'))
        {
            if let Some((_, version)) = flag.split_once("!\"amdhsa_code_object_version\", i32 ") {
                self.code_object_version = version.trim_end_matches('}').parse().ok();
            } else if flag.contains("!\"openmp-device\"") {
                self.needs_whole_program = Some("OpenMP offloading".into());
            }
        }
    }

    fn read_attributes(&mut self, attributes: Attributes) {
        let processor =
            attributes.get("target-cpu").filter(|name| !matches!(*name, "" | "generic"));
        self.processors.extend(processor.map(str::to_owned));
        let features = attributes.get("target-features").unwrap_or_default().split(',');
        let of_mode = features.filter(|f| f.starts_with("+wavefrontsize") || *f == "+cumode");
        self.features.extend(of_mode.map(str::to_owned));
        if attributes.has("sanitize_address") {
            self.needs_whole_program = Some("AddressSanitizer".into());
        }
    }
}

fn symbol<'a>(
    header: &Header<'a>,
    body: &[&'a str],
    attributes: Attributes,
    positions: &HashMap<&str, usize>,
) -> Symbol {
    let mut uses = Uses::default();
    uses.add_constants(header.tail());
    body.iter().for_each(|line| uses.add_instruction(line));
    uses.called.remove(STATIC_LDS_SIZE);
    // The register's name is in metadata, and may be an AGPR's.
    if uses.called.iter().any(|name| name.starts_with("@llvm.") && name.contains("_register")) {
        uses.agprs = ANY_AGPRS;
    }
    let numbered = |names: &BTreeSet<&str>| {
        let declared = names.iter().filter(|name| !name.starts_with("@llvm."));
        declared.filter_map(|name| positions.get(name).copied()).collect()
    };
    Symbol {
        name: symbol_name(header.name.text),
        kind: header.kind,
        linkage: header.linkage,
        hidden: header.visibility == "hidden",
        in_group: header.comdat().is_some(),
        size: body.len(),
        calls: numbered(&uses.called),
        mentions: numbered(&uses.mentioned),
        calls_pointers: uses.calls_pointers,
        is_constant: !header.is_function() && {
            let words = &header.line[header.binding.end..header.shape.start];
            words.ends_with("constant ")
                && !words.contains("externally_initialized")
                && !header
                    .tail()
                    .next()
                    .is_some_and(|value| matches!(value.text, "undef" | "poison"))
        },
        is_barrier: false,
        agprs: uses.agprs.max(attributes.number(AGPRS, 0).unwrap_or(0)),
        wave64: attributes.get("target-cpu").map(|_| attributes.0.contains("+wavefrontsize64")),
        workgroup_size: attributes.number(WORKGROUP_SIZE, 1),
        waves: attributes.number(WAVES, 0),
        portable: portable_definition(header),
        assembly_words: uses.assembly_words,
    }
}

/// Only small variables qualify: this is for the markers that HIP's headers put in every file.
fn portable_definition(header: &Header) -> Option<String> {
    let Header { line, name, visibility, binding, .. } = header;
    let is_global = matches!(header.linkage, Linkage::Strong | Linkage::Weak);
    if header.kind != Kind::Variable || !is_global || line.len() > 256 {
        return None;
    }
    let end = header.tail().find(|token| token.text == "!guid").map_or(line.len(), |t| t.start);
    let definition = line[binding.end..end].trim_end_matches([' ', ',']);
    let needs_module = |text: &str| text.starts_with(['@', '%', '!', '#']) || text == "comdat";
    let is_portable = !tokens(definition).any(|token| needs_module(token.text));
    is_portable.then(|| format!("{} = {visibility} {definition}", name.text))
}
