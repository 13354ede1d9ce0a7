//! The program: the symbols of all linked bitcode, and the definition that each one means.
//!
//! The linker's own resolver decides. This module hands it the names, and turns its answers into a
//! graph whose nodes are the symbols of all files, numbered in order.

mod flags;
mod target;
#[cfg(test)]
mod tests;

use std::ops::Range;

use foldhash::HashMap;
use gfxlink_abi::names::demangle;
use gfxlink_linker::Input;
use gfxlink_linker::bitcode::{
    self, Binding, Definer, ObjectFacts, Resolution, Source, SymbolList,
};

use crate::error::{Error, Result};
use crate::graph::Node;
use crate::ir::{Access, Kind, Linkage, Visibility, unescape};
use crate::read::{File, Flag, Reference, Symbol, UnnamedAddress, Used};
pub(crate) use target::Target;

pub(crate) struct Program<'a> {
    /// The bitcode files that are linked.
    pub(crate) files: Vec<&'a File<'a>>,
    /// The positions of the inputs that are objects and are linked.
    pub(crate) kept_objects: Vec<usize>,
    pub(crate) objects: ObjectFacts,
    /// The module flags, merged as LTO merges them.
    pub(crate) flags: Vec<Flag>,
    /// Each symbol, and the position of its file.
    nodes: Vec<(usize, &'a Symbol)>,
    starts: Vec<Node>,
    /// The node that stands for each symbol's name. Plain aliases are not yet followed.
    winners: Vec<Node>,
    statuses: Vec<Status>,
    /// What each piece of assembly names.
    named_in_assembly: HashMap<Node, Vec<Node>>,
}

/// What the link as a whole says of a name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Status {
    /// Its code or value is in an object or in assembly, or nowhere.
    pub(crate) is_outside: bool,
    /// No file needs it to be defined.
    pub(crate) is_optional: bool,
    /// Its symbol has the name in the link. A local does not, nor a definition that lost.
    pub(crate) has_name: bool,
    pub(crate) visibility: Visibility,
    /// The host can look it up.
    pub(crate) is_exported: bool,
    /// An object, assembly or the command line names it.
    pub(crate) is_named_outside: bool,
    pub(crate) used: Used,
}

/// A reference, with the node that it leads to.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) target: Node,
    /// The symbol by which the referrer's own file knows the target.
    pub(crate) declaration: Node,
    pub(crate) calls: u32,
    pub(crate) access: Access,
}

impl<'a> Program<'a> {
    /// With `internalize`, no function is exported, as under `-amdgpu-internalize-symbols`.
    pub(crate) fn resolve(
        files: &'a [File<'a>],
        inputs: &[Input],
        link: &gfxlink_linker::Options,
        internalize: bool,
    ) -> Result<Self> {
        let mut sources: Vec<_> = inputs.iter().map(Source::Object).collect();
        for file in files {
            sources[file.input] = Source::Bitcode(symbol_list(file, inputs[file.input].is_lazy()));
        }
        let resolution = bitcode::resolve_symbols(&sources, link).map_err(Error::Refused)?;
        let is_linked = |input: usize| resolution.sources[input].is_some();
        let files: Vec<_> = files.iter().filter(|file| is_linked(file.input)).collect();
        check_formats(&files)?;
        let objects = (0..inputs.len()).filter(|&at| matches!(sources[at], Source::Object(_)));

        let (mut nodes, mut starts) = (Vec::new(), vec![0]);
        for (position, file) in files.iter().enumerate() {
            nodes.extend(file.index.symbols.iter().map(|symbol| (position, symbol)));
            starts.push(nodes.len());
        }
        let mut program = Self {
            kept_objects: objects.filter(|&at| is_linked(at)).collect(),
            objects: resolution.objects,
            flags: flags::merge(&files)?,
            winners: (0..nodes.len()).collect(),
            statuses: vec![Status::default(); nodes.len()],
            named_in_assembly: HashMap::default(),
            files,
            nodes,
            starts,
        };
        program.bind(&resolution, internalize)?;
        program.bind_assembly();
        Ok(program)
    }

    fn bind(&mut self, resolution: &Resolution, internalize: bool) -> Result<()> {
        // Each global symbol, with its name's number and its place as the resolver knows it.
        let mut globals = Vec::new();
        for (position, file) in self.files.iter().enumerate() {
            let nodes = self.nodes_of(position).filter(|&node| self.symbol(node).is_global());
            let names = resolution.sources[file.input].iter().flatten().enumerate();
            globals.extend(
                nodes.zip(names).map(|(node, (at, &name))| (node, name as usize, (file.input, at))),
            );
        }
        let mut best = vec![None; resolution.globals.len()];
        for &(node, name, (input, at)) in &globals {
            let (symbol, definer) = (self.symbol(node), resolution.globals[name].definer);
            let wins = definer == Definer::Bitcode(input, at)
                || definer == Definer::Lds && !symbol.linkage.is_undefined();
            let has_body = symbol.linkage == Linkage::Borrowed;
            // Dynamic LDS has only declarations, and must be aligned for each of them.
            let alignment = symbol.data.dynamic_alignment;
            let rank = (wins, wins && symbol.linkage == Linkage::Strong, has_body, alignment);
            if best[name].is_none_or(|(best, _)| rank > best) {
                best[name] = Some((rank, node));
            }
        }
        for (node, name, _) in globals {
            let Some(((wins, ..), winner)) = best[name] else { continue };
            let (symbol, global) = (self.symbol(node), resolution.globals[name]);
            self.check_lds_twins(node, winner)?;
            self.winners[node] = winner;
            let is_outside = !wins || self.symbol(winner).kind == Kind::Label;
            let is_function = self.symbol(winner).kind == Kind::Function;
            let status = &mut self.statuses[winner];
            let is_optional = symbol.linkage == Linkage::UndefinedWeak && is_outside;
            status.is_optional = is_optional && (status.is_optional || !status.has_name);
            (status.has_name, status.is_outside) = (true, is_outside);
            status.visibility = match global.visibility {
                bitcode::Visibility::Default => Visibility::Default,
                bitcode::Visibility::Protected => Visibility::Protected,
                bitcode::Visibility::Hidden => Visibility::Hidden,
            };
            status.is_named_outside = global.is_wanted_outside;
            status.is_exported |=
                global.is_visible && wants_export(symbol) && !(internalize && is_function);
        }
        for node in 0..self.len() {
            let (symbol, winner) = (self.symbol(node), self.winners[node]);
            self.statuses[winner].used = self.statuses[winner].used.max(symbol.used);
            self.statuses[node].is_outside |= symbol.is_intrinsic();
        }
        Ok(())
    }

    /// LDS variables of one name merge. A closed unit takes one's definition, so they must agree.
    fn check_lds_twins(&self, node: Node, winner: Node) -> Result<()> {
        let [own, other] = [node, winner].map(|node| self.symbol(node));
        let both = |test: fn(&Symbol) -> bool| test(own) && test(other);
        if both(|it| it.kind == Kind::Lds && it.linkage == Linkage::Strong)
            && own.signature != other.signature
        {
            let (name, file) = (self.describe(node), self.file_of(winner).label());
            let cause = format!("its {name} in LDS has another type in {file}: rename one");
            return Err(Error::input(self.file_of(node).label(), cause));
        }
        Ok(())
    }

    fn bind_assembly(&mut self) {
        let users: Vec<_> =
            (0..self.len()).filter(|&node| !self.symbol(node).assembly_words.is_empty()).collect();
        let mut names = HashMap::default();
        for node in (0..self.len()).filter(|_| !users.is_empty()) {
            let (symbol, status) = (self.symbol(node), self.status(node));
            let is_local = symbol.linkage == Linkage::Local && !symbol.is_private;
            if symbol.kind != Kind::Assembly && (status.has_name || is_local) {
                names.insert((is_local.then_some(self.nodes[node].0), &*symbol.name), node);
            }
        }
        for user in users {
            let find = |word: &String| {
                let [own, global] = [Some(self.nodes[user].0), None].map(|file| (file, &**word));
                names.get(&own).or(names.get(&global)).copied()
            };
            let named: Vec<_> = self.symbol(user).assembly_words.iter().filter_map(find).collect();
            if !named.is_empty() {
                self.named_in_assembly.insert(user, named);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn symbol(&self, node: Node) -> &'a Symbol {
        self.nodes[node].1
    }

    pub(crate) fn status(&self, node: Node) -> Status {
        self.statuses[node]
    }

    /// The position of its file in `files`, and its own in that file's index.
    pub(crate) fn place(&self, node: Node) -> (usize, usize) {
        let file = self.nodes[node].0;
        (file, node - self.starts[file])
    }

    pub(crate) fn file_of(&self, node: Node) -> &'a File<'a> {
        self.files[self.nodes[node].0]
    }

    pub(crate) fn nodes_of(&self, file: usize) -> Range<Node> {
        self.starts[file]..self.starts[file + 1]
    }

    /// The node that stands for a symbol's name.
    pub(crate) fn winner(&self, node: Node) -> Node {
        self.winners[node]
    }

    /// Where a reference to a symbol ends up. A plain alias leads on to the definition in its own
    /// file, even if that one has lost its name.
    pub(crate) fn target(&self, node: Node) -> Node {
        let mut target = self.winners[node];
        // The verifier forbids a cycle of aliases, but it has not seen this one.
        for _ in 0..self.len() {
            let symbol = self.symbol(target);
            match symbol.references[..] {
                [only] if symbol.is_plain_alias && !self.status(target).is_outside => {
                    target = self.edge(target, &only).target;
                }
                _ => break,
            }
        }
        target
    }

    fn edge(&self, user: Node, reference: &Reference) -> Edge {
        let declaration = self.starts[self.nodes[user].0] + reference.symbol as usize;
        let is_alias = self.symbol(user).kind == Kind::Alias;
        let target = match self.symbol(declaration).kind {
            Kind::Lds if is_alias => self.winners[declaration],
            _ if is_alias => declaration,
            _ => self.target(declaration),
        };
        Edge { target, declaration, calls: reference.calls, access: reference.access }
    }

    /// A definition's references, in the order of its index, and then what its assembly names.
    pub(crate) fn edges(&self, user: Node) -> impl Iterator<Item = Edge> {
        let named = self.named_by_assembly(user).iter();
        let named =
            named.map(|&it| Edge { target: it, declaration: it, calls: 0, access: Access::ESCAPE });
        self.symbol(user).references.iter().map(move |it| self.edge(user, it)).chain(named)
    }

    pub(crate) fn named_by_assembly(&self, user: Node) -> &[Node] {
        if self.symbol(user).assembly_words.is_empty() {
            return &[];
        }
        self.named_in_assembly.get(&user).map_or(&[], Vec::as_slice)
    }

    /// Whether the node has a body or value that a unit may hold.
    pub(crate) fn has_definition(&self, node: Node) -> bool {
        !self.status(node).is_outside || self.symbol(node).linkage == Linkage::Borrowed
    }

    pub(crate) fn is_openmp(&self) -> bool {
        self.flags.iter().any(|flag| flag.name == "openmp-device")
    }

    /// Its name for people, in quotes.
    pub(crate) fn describe(&self, node: Node) -> String {
        format!("`{}`", demangle(&String::from_utf8_lossy(&unescape(&self.symbol(node).name))))
    }
}

/// Each file numbers OpenCL's `printf` formats from 1, and the numbers are in its code.
fn check_formats(files: &[&File]) -> Result<()> {
    let mut numbered = files.iter().filter(|file| file.index.has_numbered_formats);
    let (Some(first), Some(second)) = (numbered.next(), numbered.next()) else { return Ok(()) };
    let cause = format!(
        "its `printf` formats are numbered already, and so are those of {}: compile both with -flto",
        first.label()
    );
    Err(Error::input(second.label(), cause))
}

fn symbol_list(file: &File, is_lazy: bool) -> SymbolList {
    let mut list = SymbolList::new(file.label(), is_lazy);
    for symbol in file.index.symbols.iter().filter(|symbol| symbol.is_global()) {
        let binding = match symbol.linkage {
            Linkage::Undefined | Linkage::Borrowed => Binding::Undefined,
            Linkage::UndefinedWeak => Binding::UndefinedWeak,
            _ if symbol.kind == Kind::Lds => Binding::Lds,
            Linkage::LinkOnce | Linkage::Weak => Binding::Weak,
            Linkage::Common => Binding::Common,
            _ => Binding::Strong,
        };
        let visibility = match symbol.visibility {
            Visibility::Default => bitcode::Visibility::Default,
            Visibility::Protected => bitcode::Visibility::Protected,
            Visibility::Hidden => bitcode::Visibility::Hidden,
        };
        let group = symbol
            .group
            .as_ref()
            .map(|own| unescape(if own.is_empty() { &symbol.name } else { own }));
        list.add(&unescape(&symbol.name), binding, visibility, group.as_deref());
    }
    list
}

/// As under LTO, an inline definition is not exported if no one could tell it from a copy.
fn wants_export(symbol: &Symbol) -> bool {
    let is_like_a_copy = match symbol.unnamed_address {
        UnnamedAddress::Everywhere => true,
        UnnamedAddress::InItsFile => symbol.is_code() || symbol.data.is_constant,
        UnnamedAddress::Nowhere => false,
    };
    match symbol.linkage {
        _ if symbol.kind == Kind::Lds => false,
        Linkage::LinkOnce => !(symbol.one_definition_rule && is_like_a_copy),
        Linkage::Weak | Linkage::Common | Linkage::Strong => true,
        _ => false,
    }
}
