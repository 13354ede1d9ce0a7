//! Which definitions must be compiled, and how each is bound.
//!
//! Roots are the kernels, what the output exports, what LLVM's own lists hold, and all that objects
//! and module assembly use. The rest is live only if a root refers to it, however indirectly.

use std::collections::HashSet;

use crate::graph::{Graph, Node};
use crate::ir::{Binding, Kind, Linkage};
use crate::program::Program;

pub(crate) struct Liveness<'a> {
    program: &'a Program<'a>,
    live: Vec<Option<()>>,
    /// Definitions that something outside their own module's IR needs.
    shared: HashSet<Node>,
    /// How many live symbols refer to each, and whether all of those are kernels.
    users: Vec<(u32, bool)>,
}

impl<'a> Liveness<'a> {
    pub(crate) fn mark(program: &'a Program<'a>) -> Self {
        let mut graph = Graph::new(program.len());
        for node in 0..program.len() {
            program.references(node).for_each(|target| graph.add(node, target));
        }
        let roots = (0..program.len()).filter(|&node| is_root(program, node));
        let live = graph.spread(roots.clone().map(|root| ((), root)));

        let mut shared: HashSet<_> = roots.chain(program.in_assembly.iter().copied()).collect();
        let mut users = vec![(0, true); program.len()];
        for node in (0..program.len()).filter(|&node| live[node].is_some()) {
            let user = program.symbol(node);
            for target in program.references(node) {
                users[target] = (users[target].0 + 1, users[target].1 && user.kind == Kind::Kernel);
                let is_local_use = program.unit_of(target) == program.unit_of(node);
                if !is_local_use || user.linkage == Linkage::Appending {
                    shared.insert(target);
                }
            }
        }
        Self { program, live, shared, users }
    }

    /// Whether the symbol is a definition that reaches the output.
    pub(crate) fn keeps(&self, node: Node) -> bool {
        self.live[node].is_some() && !self.program.symbol(node).linkage.is_undefined()
    }

    pub(crate) fn binding(&self, node: Node, separate: bool) -> Binding {
        let (program, symbol) = (self.program, self.program.symbol(node));
        let is_function = symbol.kind == Kind::Function;
        let winner = program.winners[node];
        match symbol.linkage {
            Linkage::Undefined if is_function && program.hidden.contains(&winner) => {
                if symbol.hidden { Binding::Unchanged } else { Binding::Hidden }
            }
            Linkage::Undefined | Linkage::UndefinedWeak | Linkage::Appending => Binding::Unchanged,
            // The linker merges these by name, to the largest size.
            Linkage::Common => Binding::Unchanged,
            Linkage::Local
                if symbol.kind == Kind::Lds && separate && self.must_stand_alone(node) =>
            {
                Binding::Unique
            }
            _ if symbol.kind == Kind::Lds && symbol.linkage != Linkage::Local => Binding::Unchanged,
            _ if !self.keeps(node) => Binding::Dropped,
            Linkage::Local => Binding::Unchanged,
            // It lost its name, and an alias needs its body.
            _ if winner != node => Binding::Unchanged,
            _ if is_function && !self.shared.contains(&node) => Binding::Internal,
            Linkage::Strong => Binding::Unchanged,
            _ if is_function => Binding::Strong,
            _ => Binding::Weak,
        }
    }

    /// The compiler packs a file's local LDS variables into one, which every user then pays for,
    /// and may give a local barrier a name that another file has too.
    fn must_stand_alone(&self, node: Node) -> bool {
        let only_one_kernel = self.users[node] == (1, true);
        self.keeps(node)
            && !self.program.in_assembly.contains(&node)
            && (self.program.symbol(node).is_barrier || !only_one_kernel)
    }
}

fn is_root(program: &Program, node: Node) -> bool {
    let symbol = program.symbol(node);
    if program.winners[node] != node {
        return false;
    }
    symbol.kind == Kind::Kernel
        || symbol.linkage == Linkage::Appending
        || !program.is_bitcode(node)
        || is_exported(program, node)
        || program.in_module_assembly.contains(&node)
        || program.requested.contains(&node)
}

/// Whether the host can look the definition up by name.
pub(crate) fn is_exported(program: &Program, node: Node) -> bool {
    let symbol = program.symbol(node);
    let visible = match symbol.linkage {
        Linkage::Strong | Linkage::Weak | Linkage::Common => true,
        Linkage::LinkOnce => symbol.kind == Kind::Variable,
        _ => false,
    };
    visible && symbol.kind != Kind::Lds && !program.hidden.contains(&node)
}
