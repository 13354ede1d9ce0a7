//! The names by which units know each other's definitions.
//!
//! A global keeps its name. A local that another unit needs becomes a hidden global, under a name
//! that depends on no path, and on other files only if one would get the very same.

use std::borrow::Cow;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::facts::Facts;
use crate::error::{Error, Result};
use crate::graph::Node;
use crate::ir::{Kind, Linkage, unescape};
use crate::read::Symbol;
use crate::resolve::Program;

pub(super) struct Names {
    /// The locals that keep their names: kernels, and what assembly names.
    unchanged: HashSet<Node>,
    /// For a local that would get the name of earlier ones, how many those are.
    namesakes: HashMap<Node, usize>,
    nodes: OnceLock<HashMap<Vec<u8>, Node>>,
}

impl Names {
    pub(super) fn of(program: &Program, facts: &Facts) -> Result<Self> {
        let mut locals: Vec<_> =
            facts.definitions(program).filter(|&it| is_local(program, it)).collect();
        locals.sort_unstable();
        let named = facts.definitions(program).flat_map(|user| program.named_by_assembly(user));
        let named: HashSet<_> = named.copied().collect();
        let wants_name =
            |node: &Node| program.symbol(*node).kind == Kind::Kernel || named.contains(node);
        let globals = facts.live.iter().filter(|&&node| program.status(node).has_name);
        let mut taken: HashMap<_, _> = match locals.iter().any(wants_name) {
            true => globals.map(|&node| (&program.symbol(node).name, node)).collect(),
            false => HashMap::default(),
        };
        let (mut unchanged, mut namesakes, mut counts) =
            (HashSet::default(), HashMap::default(), HashMap::default());
        for node in locals {
            let symbol = program.symbol(node);
            if wants_name(&node) {
                let holder = *taken.entry(&symbol.name).or_insert(node);
                if holder == node {
                    unchanged.insert(node);
                    continue;
                }
                if named.contains(&node) {
                    let (name, other) = (program.describe(node), program.file_of(holder).label());
                    let cause = format!(
                        "its assembly names its local {name}, and {other} has that name too: rename one"
                    );
                    return Err(Error::input(program.file_of(node).label(), cause));
                }
            }
            let count = counts.entry((stem(symbol), symbol.anchor)).or_insert(0);
            namesakes.extend((*count > 0).then_some((node, *count)));
            *count += 1;
        }
        Ok(Self { unchanged, namesakes, nodes: OnceLock::new() })
    }

    /// Its name in the link, as the IR spells it.
    pub(super) fn linked<'a>(&self, program: &Program<'a>, node: Node) -> Cow<'a, str> {
        let symbol = program.symbol(node);
        if !is_local(program, node) || self.unchanged.contains(&node) {
            return (&symbol.name).into();
        }
        let number = self.namesakes.get(&node).map(|count| format!(".{count}")).unwrap_or_default();
        format!("{}.{:010}{number}", stem(symbol), symbol.anchor).into()
    }

    pub(super) fn lookup(&self, program: &Program, facts: &Facts, name: &[u8]) -> Option<Node> {
        let entry = |&node: &Node| (unescape(&self.linked(program, node)).into_owned(), node);
        let data = facts.live.iter().filter(|&&node| !program.symbol(node).is_code());
        self.nodes.get_or_init(|| data.map(entry).collect()).get(name).copied()
    }
}

/// A definition that lost its name lives on as a local, if an alias needs it.
fn is_local(program: &Program, node: Node) -> bool {
    let symbol = program.symbol(node);
    !program.status(node).has_name && !symbol.is_intrinsic() && symbol.linkage != Linkage::Common
}

/// A local's name without the counter that its module gave it.
pub(super) fn stem(symbol: &Symbol) -> &str {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    match symbol.name.rsplit_once('.') {
        _ if symbol.linkage != Linkage::Local => &symbol.name,
        _ if is_number(&symbol.name) || symbol.name.starts_with("llvm.") => "unnamed",
        Some((stem, counter)) if is_number(counter) && !stem.is_empty() => stem,
        _ => &symbol.name,
    }
}

/// What stays of a name when its source moves or is compiled with another command. OpenMP puts the
/// source's inode and a line into a kernel's name, and HIP a hash of the command into a static's.
pub(super) fn lasting(name: &str) -> &str {
    if let Some(rest) = name.strip_prefix("__omp_offloading_") {
        let function = rest.splitn(3, '_').last().unwrap_or(rest);
        return function.rsplit_once("_l").map_or(function, |(function, _line)| function);
    }
    let marks = [".intern.", ".static.", "__hip_cuid_"].iter();
    let mut ends = marks.filter_map(|mark| Some(name.find(mark)? + mark.len()));
    &name[..ends.next().unwrap_or(name.len())]
}
