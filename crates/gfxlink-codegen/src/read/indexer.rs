//! Makes a module's index.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::rc::Rc;

use foldhash::HashMap;
use gfxlink_abi::sort::Sort;

use super::index::{Code, Data, Features, Index, Reference, Symbol, UnnamedAddress};
use super::{assembly, lists, triple};
use crate::ir::{
    AGPRS, ANY_AGPRS, Access, Canonical, Entity, Global, Header, HiddenArguments, Kind, Labels,
    Linkage, Module, SyntaxError, Uses, WAVES, WORKGROUP_SIZE, accesses, spelling,
};
use crate::key::Key;

const BARRIER_TYPE: &str = "\"amdgcn.named.barrier\"";
/// The bytes of a variable's text that cost about as much as one instruction.
const BYTES_PER_INSTRUCTION: usize = 1000;

pub(crate) fn index(text: &str) -> Result<Index, SyntaxError> {
    Ok(index_parsed(text, &Module::parse(text)?))
}

/// `module` is what `text` parses to.
pub(crate) fn index_parsed<'a>(text: &'a str, module: &Module<'a>) -> Index {
    let declares = |prefix: &str| {
        module.globals.iter().any(|global| global.header.name.text.starts_with(prefix))
    };
    let tests_types = declares("@llvm.type.") || declares("@llvm.public.type.");
    let mut indexer = Indexer {
        module,
        canonical: Canonical::new(module),
        has_barriers: declares("@llvm.amdgcn.s.barrier.") && text.contains(BARRIER_TYPE),
        groups: HashMap::default(),
        text: String::new(),
        index: Index {
            source: String::from_utf8_lossy(&crate::ir::unescape(module.source)).into_owned(),
            triple: module.triple.into(),
            data_layout: module.data_layout.into(),
            processors: triple::processor(module.triple).into_iter().collect(),
            shares_metadata: tests_types || !module.list("!llvm.dbg.cu").is_empty(),
            // To see only some of a class's virtual tables would mislead the optimiser.
            needs_whole_program: tests_types.then(|| "whole-program virtual tables".into()),
            ..Index::default()
        },
    };
    let symbols = (0..).zip(&module.globals).map(|(at, global)| indexer.symbol(at, global));
    let mut index = Index { symbols: symbols.collect(), ..indexer.index };
    lists::read(module, &mut index);
    assembly::read(module, &mut index);
    anchor_locals(&mut index.symbols);
    index
}

struct Indexer<'m, 'a> {
    module: &'m Module<'a>,
    canonical: Canonical<'m, 'a>,
    has_barriers: bool,
    /// What each attribute group says.
    groups: HashMap<&'a str, Code>,
    text: String,
    index: Index,
}

/// Labels that are hashes. The metadata with an identity is gathered, to be hashed with its user.
#[derive(Default)]
struct Hashes {
    count: usize,
    definitions: String,
}

impl Labels for Hashes {
    fn intern(&mut self, entity: Entity, text: &str) -> Rc<str> {
        format!("<{}{}>", entity as u8, &blake3::hash(text.as_bytes()).to_hex()[..32]).into()
    }

    fn fresh(&mut self) -> Rc<str> {
        self.count += 1;
        format!("!{}", self.count).into()
    }

    fn define(&mut self, label: &str, text: &str) {
        self.definitions.extend([label, "=", text, "\n"]);
    }
}

impl<'a> Indexer<'_, 'a> {
    fn symbol(&mut self, position: u32, global: &Global<'a>) -> Symbol {
        let Global { header, body } = global;
        let mut uses = Uses::default();
        uses.add_constants(&header.line[header.shape.end..]);
        uses.add_body(body);
        if let Some(node) = header.after("!associated").and_then(|it| self.module.entity(it.text)) {
            uses.add_constants(node);
            self.index.needs_whole_program = Some("kernels that are enqueued on the device".into());
        }
        let references = self.references(global, &uses);
        let is_plain_alias = header.plain_aliasee().is_some();
        // A unit that imports both names would take them for two variables.
        if header.kind == Kind::Alias && !is_plain_alias {
            let kind = |it: &Reference| self.module.globals[it.symbol as usize].header.kind;
            if references.iter().any(|it| matches!(kind(it), Kind::Variable | Kind::Alias)) {
                self.index.needs_whole_program = Some("an alias for a part of a variable".into());
            }
        }
        let unnamed_address = match header {
            _ if header.has("unnamed_addr") => UnnamedAddress::Everywhere,
            _ if header.has("local_unnamed_addr") => UnnamedAddress::InItsFile,
            _ => UnnamedAddress::Nowhere,
        };
        let group = header.comdat().map(|clause| {
            let signature =
                header.line[clause].split_once('(').map(|(_, rest)| &rest[..rest.len() - 1]);
            signature.map(spelling).unwrap_or_default().to_owned()
        });
        let section = header.after("section").and_then(|name| name.string());
        let data_size = (header.line.len() / BYTES_PER_INSTRUCTION) as u32;
        Symbol {
            name: spelling(header.name.text).into(),
            kind: header.kind,
            linkage: header.linkage,
            visibility: header.visibility,
            one_definition_rule: header.one_definition_rule,
            is_private: header.is_private,
            group,
            address_space: header.address_space(),
            unnamed_address,
            section: section.map(Into::into),
            size: if header.is_function() { uses.instructions } else { data_size },
            hash: self.hash(position, global, &references),
            signature: self.signature(header),
            references,
            is_plain_alias,
            data: self.data(header, section),
            code: self.code(global, &uses),
            assembly_words: uses.assembly_words.into_iter().collect(),
            ..Symbol::default()
        }
    }

    fn references(&self, Global { header, body }: &Global, uses: &Uses) -> Vec<Reference> {
        let known =
            || uses.globals.iter().filter_map(|it| Some((it, self.module.position(it.global)?)));
        let is_followed = |position: u32| {
            let header = &self.module.globals[position as usize].header;
            header.kind == Kind::Variable
                && !body.is_empty()
                && !header.has("externally_initialized")
        };
        let followed = known().filter(|&(_, position)| is_followed(position));
        let followed: Vec<_> = followed.map(|(used, _)| used.global).collect();
        let mut found = accesses(self.module, body, &followed).into_iter();
        let holds_pointers = || header.kind == Kind::Variable && !header.line.contains("ptrto");
        let mention = if !uses.globals.is_empty() && holds_pointers() {
            Access::HELD
        } else {
            Access::ESCAPE
        };
        let reference = |(used, symbol): (&crate::ir::Use, u32)| {
            let unknown = if used.is_mentioned { mention } else { Access::NONE };
            let access = if is_followed(symbol) { found.next() } else { None };
            Reference { symbol, calls: used.calls, access: access.unwrap_or(unknown) }
        };
        known().map(reference).collect()
    }

    fn hash(&mut self, position: u32, global: &Global<'a>, references: &[Reference]) -> Key {
        if global.header.linkage.is_undefined() {
            return Key::default();
        }
        let symbols = references.iter().map(|reference| reference.symbol).chain([position]);
        let mut places = HashMap::default();
        symbols.enumerate().for_each(|(place, symbol)| _ = places.entry(symbol).or_insert(place));
        let globals = |symbol, out: &mut String| {
            places.get(&symbol).is_some_and(|place| write!(out, "@{place}").is_ok())
        };
        let (mut labels, has_values) = (Hashes::default(), global.header.is_function());
        self.text.clear();
        for part in [global.header.line, global.body] {
            self.canonical.copy_code(part, has_values, &mut self.text, &mut labels, &globals);
        }
        if !self.index.shares_metadata {
            self.canonical.settle(&mut labels, &globals);
        }
        self.canonical.forget();
        self.text += &labels.definitions;
        Key::of(&self.text)
    }

    fn signature(&mut self, header: &Header<'a>) -> Key {
        self.text.clear();
        let (before, after) = header.declaration();
        self.canonical.copy(
            &format!("{before}@{after}"),
            &mut self.text,
            &mut Hashes::default(),
            &|_, _| false,
        );
        Key::of(&self.text)
    }

    fn data(&self, header: &Header, section: Option<&str>) -> Data {
        let shape = &header.line[header.shape.clone()];
        let is_lds = header.kind == Kind::Lds;
        let is_dynamic = is_lds && shape.starts_with("[0 x ");
        let alignment = || header.after("align")?.text.parse().ok();
        let is_placed = || {
            // `#pragma clang section` leaves attributes such as "rodata-section".
            let by_pragma = self.module.attributes(header).0.contains(r#"-section"="#);
            by_pragma || section.is_some_and(|name| name != "llvm.metadata")
        };
        Data {
            dynamic_alignment: is_dynamic.then(alignment).flatten().unwrap_or(0),
            is_entry: header.kind == Kind::Variable && is_placed(),
            is_constant: !header.is_function() && header.has("constant"),
            is_set_outside: !header.is_function() && header.has("externally_initialized"),
            is_dynamic,
            // A named structure may hold a barrier.
            is_barrier: is_lds
                && (shape.contains(BARRIER_TYPE) || self.has_barriers && shape.contains('%')),
        }
    }

    fn code(&mut self, Global { header, body }: &Global<'a>, uses: &Uses) -> Code {
        if !header.is_function() || header.linkage.is_undefined() {
            return Code::default();
        }
        let attributes = self.module.attributes(header);
        let index = &mut self.index;
        let code = *self.groups.entry(attributes.0).or_insert_with(|| {
            let processor =
                attributes.get("target-cpu").filter(|it| !matches!(*it, "" | "generic"));
            let known: BTreeSet<_> =
                index.processors.drain(..).chain(processor.map(Into::into)).collect();
            index.processors.extend(known);
            if attributes.has("sanitize_address") {
                index.needs_whole_program = Some("AddressSanitizer".into());
            }
            let features = attributes.get("target-features");
            Code {
                is_never_inlined: attributes.has("noinline"),
                is_always_inlined: attributes.has("alwaysinline"),
                is_unoptimized: attributes.has("optnone"),
                is_launched_by_runtime: [r#""device-init""#, r#""device-fini""#]
                    .iter()
                    .any(|it| attributes.has(it)),
                has_processor: processor.is_some() || triple::processor(&index.triple).is_some(),
                features: features.map(|list| Features::among(list.split(','))),
                agprs: attributes.number(AGPRS, 0).unwrap_or(0),
                workgroup_size: attributes.number(WORKGROUP_SIZE, 1),
                waves: attributes.number(WAVES, 0),
                ..Code::default()
            }
        });
        // The register's name is in metadata, and may be an AGPR's.
        let names_register = |name: &str| name.starts_with("@llvm.") && name.contains("_register");
        let any = uses.globals.iter().any(|used| names_register(used.global));
        let agprs = if any { ANY_AGPRS } else { uses.agprs.max(code.agprs) };
        let hidden_arguments = HiddenArguments::read_by(body, uses);
        Code {
            calls_pointers: uses.calls_pointers,
            has_stack_variables: uses.has_allocas,
            takes_pointers: header.line[header.shape.clone()].contains("ptr "),
            agprs,
            hidden_arguments,
            ..code
        }
    }
}

/// Gives each local a mark that tells it from its namesakes in other files, and that depends on no
/// path. Strong definitions come first, since no other file has their names.
fn anchor_locals(symbols: &mut [Symbol]) {
    let is_start = |symbol: &Symbol| symbol.is_global() && !symbol.references.is_empty();
    let mut starts: Vec<_> = (0..symbols.len()).filter(|&at| is_start(&symbols[at])).collect();
    starts.order_by(|&at| (symbols[at].linkage != Linkage::Strong, &symbols[at].name));
    for start in starts {
        let (anchor, mut pending) = (Key::of(&symbols[start].name).short() as u32 | 1, vec![start]);
        while let Some(user) = pending.pop() {
            for at in 0..symbols[user].references.len() {
                let used = symbols[user].references[at].symbol as usize;
                if symbols[used].linkage == Linkage::Local && symbols[used].anchor == 0 {
                    symbols[used].anchor = anchor;
                    pending.push(used);
                }
            }
        }
    }
}
