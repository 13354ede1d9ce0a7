//! Symbol resolution over summaries: which definition each name means, and who refers to whom.

use std::collections::{HashMap, HashSet};

use crate::cache::Key;
use crate::error::{Error, Result};
use crate::graph::{Graph, Node};
use crate::ir::{Kind, Linkage, Summary, Symbol};

/// One file of the link.
#[derive(Clone)]
pub(crate) struct Unit<'a> {
    /// Its position among the inputs.
    pub(crate) input: usize,
    pub(crate) name: &'a str,
    pub(crate) bytes: &'a [u8],
    /// A hash of the bytes, for bitcode.
    pub(crate) bitcode: Option<Key>,
    pub(crate) summary: Summary,
}

impl Unit<'_> {
    /// The name that its author knows: a driver's temporary files have random ones.
    pub(crate) fn label(&self) -> &str {
        let source = self.summary.source.as_str();
        if source.is_empty() { self.name } else { source }
    }
}

/// The symbols of all units, numbered in order.
pub(crate) struct Program<'a> {
    pub(crate) units: &'a [Unit<'a>],
    /// Each symbol, and the position of its unit.
    nodes: Vec<(usize, &'a Symbol)>,
    starts: Vec<Node>,
    /// The definition that a reference to each symbol reaches; itself if there is none.
    pub(crate) winners: Vec<Node>,
    /// Definitions that some file makes hidden, so that the output does not export them.
    pub(crate) hidden: HashSet<Node>,
    pub(crate) calls: Graph,
    /// References other than calls.
    pub(crate) mentions: Graph,
    /// Symbols that assembly names. They must keep their names and their linkage.
    pub(crate) in_assembly: HashSet<Node>,
    /// Those that assembly outside functions names, for which no caller is known.
    pub(crate) in_module_assembly: HashSet<Node>,
    /// Those that the command line asks for.
    pub(crate) requested: HashSet<Node>,
}

impl<'a> Program<'a> {
    pub(crate) fn resolve(units: &'a [Unit<'a>], roots: &[Vec<u8>]) -> Result<Self> {
        let (mut nodes, mut starts) = (Vec::new(), Vec::new());
        for (position, unit) in units.iter().enumerate() {
            starts.push(nodes.len());
            nodes.extend(unit.summary.symbols.iter().map(|symbol| (position, symbol)));
        }
        starts.push(nodes.len());
        let definitions = definitions(units, &nodes)?;
        let winner = |(node, (_, symbol)): (Node, &(usize, &Symbol))| match symbol.linkage {
            Linkage::Local | Linkage::Appending => node,
            _ => definitions.get(symbol.name.as_str()).copied().unwrap_or(node),
        };
        let winners: Vec<_> = nodes.iter().enumerate().map(winner).collect();
        let hidden = nodes.iter().zip(&winners).filter(|((_, symbol), _)| symbol.hidden);
        let mut program = Self {
            units,
            hidden: hidden.map(|(_, &winner)| winner).collect(),
            calls: Graph::new(nodes.len()),
            mentions: Graph::new(nodes.len()),
            in_assembly: HashSet::new(),
            in_module_assembly: HashSet::new(),
            requested: roots
                .iter()
                .flat_map(|name| definitions.get(str::from_utf8(name).ok()?))
                .copied()
                .collect(),
            nodes,
            starts,
            winners,
        };
        (0..units.len()).for_each(|unit| program.add_references(unit, &definitions));
        Ok(program)
    }

    fn add_references(&mut self, unit: usize, definitions: &HashMap<&str, Node>) {
        let start = self.starts[unit];
        let locals =
            self.nodes_of(unit).filter(|&node| self.symbol(node).linkage == Linkage::Local);
        let locals: HashMap<_, _> = locals.map(|n| (self.symbol(n).name.as_str(), n)).collect();
        let named = |word: &String| locals.get(&**word).or(definitions.get(&**word)).copied();
        let outside = self.units[unit].summary.module_assembly.iter().filter_map(named);
        self.in_assembly.extend(outside.clone());
        self.in_module_assembly.extend(outside);
        for node in self.nodes_of(unit) {
            let symbol = self.symbol(node);
            // Any of a name's common definitions may be the largest, so all reach the linker.
            let winner = self.winners[node];
            if winner != node
                && [symbol, self.symbol(winner)].iter().all(|s| s.linkage == Linkage::Common)
            {
                self.mentions.add(winner, node);
            }
            for &callee in &symbol.calls {
                self.calls.add(node, self.winners[start + callee]);
            }
            for &target in &symbol.mentions {
                // An alias names the code in its own file, even if that code lost its name.
                let target = start + target;
                let is_alias = symbol.kind == Kind::Alias;
                self.mentions.add(node, if is_alias { target } else { self.winners[target] });
            }
            for target in symbol.assembly_words.iter().filter_map(named) {
                self.mentions.add(node, target);
                self.in_assembly.insert(target);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn symbol(&self, node: Node) -> &'a Symbol {
        self.nodes[node].1
    }

    pub(crate) fn unit_of(&self, node: Node) -> usize {
        self.nodes[node].0
    }

    pub(crate) fn nodes_of(&self, unit: usize) -> std::ops::Range<Node> {
        self.starts[unit]..self.starts[unit + 1]
    }

    pub(crate) fn is_bitcode(&self, node: Node) -> bool {
        self.units[self.unit_of(node)].bitcode.is_some()
    }

    /// Everything that a symbol refers to.
    pub(crate) fn references(&self, node: Node) -> impl Iterator<Item = Node> {
        self.calls.targets(node).iter().chain(self.mentions.targets(node)).copied()
    }
}

/// A strong definition beats a common one, which beats a weak one; among equals the first wins.
fn definitions<'a>(
    units: &[Unit],
    nodes: &[(usize, &'a Symbol)],
) -> Result<HashMap<&'a str, Node>> {
    let rank = |symbol: &Symbol| match symbol.linkage {
        Linkage::Strong => 4,
        Linkage::Common => 3,
        Linkage::Weak | Linkage::LinkOnce => 2,
        Linkage::Borrowed => 1,
        _ => 0,
    };
    let mut definitions = HashMap::new();
    for (node, &(unit, symbol)) in nodes.iter().enumerate().filter(|(_, (_, s))| rank(s) > 0) {
        let best = definitions.entry(symbol.name.as_str()).or_insert(node);
        let (best_unit, best_symbol) = nodes[*best];
        let both_strong = [symbol, best_symbol].iter().all(|s| s.linkage == Linkage::Strong);
        let may_repeat = symbol.kind == Kind::Lds || symbol.in_group && best_symbol.in_group;
        if rank(symbol) > rank(best_symbol) {
            *best = node;
        } else if both_strong && best_unit != unit && !may_repeat {
            // Between objects, only the linker sees the groups that excuse a duplicate.
            if units[unit].bitcode.or(units[best_unit].bitcode).is_some() {
                let [first, second] = [best_unit, unit].map(|unit| units[unit].label().to_owned());
                return Err(Error::Duplicate { symbol: symbol.name.clone(), first, second });
            }
        }
    }
    Ok(definitions)
}
