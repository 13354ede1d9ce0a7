//! What LTO would know of the whole program: what is live, what has an identity, who reaches what.

use foldhash::{HashMap, HashSet};
use gfxlink_abi::sort::Sort;

use super::Cut;
use crate::graph::{Graph, Node};
use crate::ir::{Access, Kind, Linkage};
use crate::read::{Symbol, Used};
use crate::resolve::{Edge, Program};

/// A constant above this size is not copied, or each unit would add it to the output.
const LARGEST_COPY: u32 = 8;
/// OpenMP's optimiser rewrites a kernel's variables of these names, so they stay with it.
const ENVIRONMENTS: [&str; 3] = ["_kernel_environment", "_dynamic_environment", "_exec_mode"];
/// It also adds calls to the functions of the runtime whose names start so. Where one is absent, it
/// leaves the kernel slower.
const RUNTIME_HELPERS: [&str; 5] = [
    "__kmpc_barrier_simple_",
    "__kmpc_get_hardware_",
    "__kmpc_get_warp_size",
    "__kmpc_kernel_end_parallel",
    "__kmpc_kernel_parallel",
];
/// The host starts a server for a program that exports this, so it is kept only if code needs it.
const RPC_CLIENT: &str = "__llvm_rpc_client";
/// The compiler turns OpenCL's `printf` into a call of this.
const PRINTF_ALLOCATOR: &str = "__printf_alloc";

/// How units share a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sharing {
    /// No one could tell copies apart.
    Copy,
    /// It has an owner, and the others may rely on its value.
    Show,
    Import,
}

/// What a closed unit would hold, on behalf of one definition.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reaches {
    /// A call of code that it cannot hold, or LDS that only the linker can place.
    pub(super) outside: bool,
    pub(super) pointer_call: bool,
    /// A function's address.
    pub(super) address: bool,
    /// An imported variable that leads to functions.
    pub(super) table: bool,
    pub(super) printf: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Constructor {
    pub(crate) is_destructor: bool,
    pub(crate) priority: i64,
    pub(crate) function: Node,
}

pub(super) struct Facts {
    /// Every live node, after those that it refers to.
    pub(super) live: Vec<Node>,
    pub(super) kernels: Vec<Node>,
    /// What the output must have, apart from kernels and constructors.
    pub(super) kept: Vec<Node>,
    /// The same, and what else must not be copied because someone outside the IR can reach it.
    pub(super) is_kept: Vec<bool>,
    pub(super) constructors: Vec<Constructor>,
    /// What the compiler may add calls to.
    pub(super) helpers: Vec<Node>,
    /// How often live code calls each function.
    pub(super) calls: Vec<u32>,
    pub(super) access: Vec<Access>,
    /// How many live definitions refer to each node, and whether all of those are kernels.
    pub(super) users: Vec<(u32, bool)>,
    /// Functions, and variables whose values lead to a function or to LDS.
    pub(super) leads_to_code: Vec<bool>,
    pub(super) entries_lead_to_code: bool,
    /// Functions whose address is in a variable that the output must have.
    pub(super) in_tables: HashSet<Node>,
    pub(super) sharing: Vec<Sharing>,
    pub(super) reaches: Vec<Reaches>,
    /// Live code calls OpenCL's `printf`.
    pub(super) prints: bool,
    /// What must be in one unit with each node, and for each of those, that node.
    followers: HashMap<Node, Vec<Node>>,
    leaders: HashMap<Node, Node>,
    common_ranks: HashMap<Node, usize>,
}

impl Facts {
    pub(super) fn of(program: &Program, cut: Cut) -> Self {
        let count = program.len();
        let constructors = constructors(program);
        let common_ranks = common_ranks(program);
        let mut is_kept: Vec<_> = (0..count).map(|node| is_root(program, node)).collect();
        common_ranks.keys().for_each(|&node| is_kept[node] = true);
        let is_helper = |&node: &Node| {
            let name = &program.symbol(node).name;
            RUNTIME_HELPERS.iter().any(|start| name.starts_with(start)) && is_winner(program, node)
        };
        let is_openmp = program.is_openmp();
        let helpers: Vec<_> = (0..count).filter(|_| is_openmp).filter(is_helper).collect();

        let mut graph = Graph::new(count);
        for node in (0..count).filter(|&node| program.has_definition(node)) {
            program.edges(node).for_each(|edge| graph.add(node, edge.target));
        }
        let is_printf =
            |node: Node| program.symbol(node).name == "printf" && program.status(node).is_outside;
        let prints = |node: Node| {
            let is_numbered = program.file_of(node).index.has_numbered_formats;
            let is_code = program.symbol(node).is_code() && program.has_definition(node);
            !is_openmp
                && is_code
                && (is_numbered || graph.targets(node).iter().any(|&it| is_printf(it)))
        };
        if (0..count).any(prints) {
            let allocator = (0..count)
                .find(|&it| program.symbol(it).name == PRINTF_ALLOCATOR && is_winner(program, it));
            allocator.into_iter().for_each(|node| is_kept[node] = true);
        }
        let roots = (0..count).filter(|&node| is_kept[node]).chain(helpers.iter().copied());
        let live = graph.postorder(roots.chain(constructors.iter().map(|entry| entry.function)));
        let printers: Vec<_> = live.iter().copied().filter(|&node| prints(node)).collect();

        let mut facts = Self {
            kernels: Vec::new(),
            kept: Vec::new(),
            calls: vec![0; count],
            access: vec![Access::NONE; count],
            users: vec![(0, true); count],
            leads_to_code: Vec::new(),
            entries_lead_to_code: false,
            in_tables: HashSet::default(),
            sharing: vec![Sharing::Import; count],
            reaches: vec![Reaches::default(); count],
            prints: !printers.is_empty(),
            followers: HashMap::default(),
            leaders: HashMap::default(),
            live,
            is_kept,
            constructors,
            helpers,
            common_ranks,
        };
        facts.count_uses(program);
        facts.find_followers(program);
        facts.follow_stored_addresses(program);
        facts.find_code_behind_data(program);
        for &node in &facts.live {
            facts.sharing[node] = facts.sharing_of(program, node);
        }
        facts.find_reaches(program, cut, printers);
        facts
    }

    /// The live nodes that have a body or a value.
    pub(super) fn definitions<'s>(
        &'s self,
        program: &'s Program,
    ) -> impl Iterator<Item = Node> + Clone + 's {
        self.live.iter().copied().filter(|&node| program.has_definition(node))
    }

    fn count_uses(&mut self, program: &Program) {
        for &user in self.live.iter().filter(|&&node| program.has_definition(node)) {
            let kind = program.symbol(user).kind;
            for Edge { target, calls, access, .. } in program.edges(user) {
                self.calls[target] = self.calls[target].saturating_add(calls);
                self.access[target] |= access;
                let (count, only_kernels) = self.users[target];
                self.users[target] = (count + 1, only_kernels && kind == Kind::Kernel);
            }
            program.named_by_assembly(user).iter().for_each(|&named| self.is_kept[named] = true);
        }
        for &node in self.live.iter().filter(|&&node| !program.status(node).is_outside) {
            self.is_kept[node] |= program.symbol(node).data.is_entry;
            match program.symbol(node).kind {
                Kind::Kernel => self.kernels.push(node),
                Kind::Lds => {}
                _ => self.kept.extend(self.is_kept[node].then_some(node)),
            }
        }
        if program.is_openmp() {
            let is_client = |it| program.symbol(it).name == RPC_CLIENT;
            self.kept.retain(|&it| !is_client(it) || program.status(it).is_named_outside);
        }
        self.kernels.sort_unstable();
        self.kept.sort_unstable();
    }

    fn find_followers(&mut self, program: &Program) {
        let kernels = self.kernels.iter().filter(|_| program.is_openmp());
        let kernels: HashMap<_, _> = kernels.map(|&it| (&*program.symbol(it).name, it)).collect();
        let mut definitions: Vec<_> = self.definitions(program).collect();
        // An alias comes after its target here, so the target's leader is known.
        for &node in &definitions {
            let symbol = program.symbol(node);
            let leader = match symbol.kind {
                Kind::Alias => program.edges(node).next().map(|edge| self.owner(edge.target)),
                _ => ENVIRONMENTS
                    .iter()
                    .find_map(|it| kernels.get(symbol.name.strip_suffix(it)?))
                    .copied(),
            };
            let can_lead = |&it: &Node| program.symbol(it).kind != Kind::Lds && it != node;
            self.leaders.extend(leader.filter(can_lead).map(|leader| (node, leader)));
        }
        definitions.retain(|node| self.leaders.contains_key(node));
        definitions.order_by(|&node| &program.symbol(node).name);
        for node in definitions {
            self.followers.entry(self.leaders[&node]).or_default().push(node);
        }
    }

    /// An address in a variable's first value gets no further than the code that reads it there.
    fn follow_stored_addresses(&mut self, program: &Program) {
        let mut held: HashMap<_, _> = HashMap::default();
        for holder in self.definitions(program).filter(|&it| !program.symbol(it).is_code()) {
            let is_read_through = !self.is_opaque(program, holder)
                && !self.is_kept[holder]
                && self.access[holder].is_within(Access::DEEP_READ);
            for edge in program.edges(holder) {
                *held.entry(edge.target).or_insert(true) &= is_read_through;
            }
        }
        for (node, is_only_read) in held {
            if is_only_read && program.symbol(node).kind == Kind::Variable {
                self.access[node] = self.access[node].read_where_held();
            }
        }
    }

    fn find_code_behind_data(&mut self, program: &Program) {
        let mut users = Graph::new(program.len());
        for node in self.definitions(program).filter(|&node| !program.symbol(node).is_code()) {
            program.edges(node).for_each(|edge| users.add(edge.target, node));
        }
        let is_code = |&node: &Node| match program.symbol(node).kind {
            Kind::Kernel => false,
            // What an object or assembly puts in a variable is not known here.
            Kind::Variable => program.status(node).is_outside && program.objects.has_records,
            _ => true,
        };
        self.leads_to_code = users.reach(self.live.iter().copied().filter(is_code));
        let tables = self.kept.iter().filter(|&&node| program.symbol(node).kind == Kind::Variable);
        self.in_tables =
            tables.flat_map(|&table| program.edges(table)).map(|edge| edge.target).collect();
        let mut entries = self.kept.iter().filter(|&&node| program.symbol(node).data.is_entry);
        self.entries_lead_to_code = entries.any(|&node| self.leads_to_code[node]);
        // Any code may walk a section from its `__start_` symbol.
        for &node in
            self.live.iter().filter(|&&it| self.entries_lead_to_code && !program.has_definition(it))
        {
            let name = &program.symbol(node).name;
            self.leads_to_code[node] |= name.starts_with("__start_") || name.starts_with("__stop_");
        }
    }

    /// Whether it is no variable whose first value the program settles, or must stay with another.
    pub(super) fn is_opaque(&self, program: &Program, node: Node) -> bool {
        let symbol = program.symbol(node);
        let is_replaceable = program.status(node).is_exported
            && matches!(symbol.linkage, Linkage::Weak | Linkage::LinkOnce)
            && !symbol.one_definition_rule;
        symbol.kind != Kind::Variable
            || !program.has_definition(node)
            || symbol.data.is_set_outside
            || symbol.linkage == Linkage::Common
            || is_replaceable
            || self.leaders.contains_key(&node)
    }

    fn sharing_of(&self, program: &Program, node: Node) -> Sharing {
        let (symbol, access) = (program.symbol(node), self.access[node]);
        let is_only = |allowed| access.is_within(allowed) && !self.is_kept[node];
        let has_owner =
            program.status(node).is_outside || symbol.data.is_entry || symbol.size > LARGEST_COPY;
        match () {
            () if self.is_opaque(program, node) => Sharing::Import,
            () if !symbol.data.is_constant && is_only(Access::WRITE) => Sharing::Copy,
            () if !symbol.data.is_constant && !is_only(Access::UNWRITTEN) => Sharing::Import,
            // `unnamed_addr` allows merging, but not copying: pointers into one string are compared.
            () if has_owner || !access.is_within(Access::READ) => Sharing::Show,
            () => Sharing::Copy,
        }
    }

    fn find_reaches(&mut self, program: &Program, cut: Cut, printers: Vec<Node>) {
        let mut users = Graph::new(program.len());
        let [mut outside, mut pointer_call, mut address, mut table] = <[Vec<Node>; 4]>::default();
        for user in self.definitions(program) {
            pointer_call.extend(program.symbol(user).code.calls_pointers.then_some(user));
            let named = program.named_by_assembly(user).iter();
            outside.extend(named.filter(|&&it| self.leads_to_code[it]).map(|_| user));
            for edge @ Edge { target, .. } in program.edges(user) {
                let (symbol, is_outside) =
                    (program.symbol(target), program.status(target).is_outside);
                let is_held = program.has_definition(target)
                    && match symbol.kind {
                        Kind::Function => {
                            cut != Cut::Files || !crosses_files(program, user, target)
                        }
                        Kind::Variable => self.sharing[target] != Sharing::Import,
                        Kind::Alias => !self.leaders.contains_key(&target),
                        _ => false,
                    };
                if is_held {
                    users.add(target, user);
                }
                let seeds = match symbol.kind {
                    _ if symbol.is_intrinsic() => continue,
                    _ if edge.calls > 0 && !is_held => &mut outside,
                    Kind::Lds if is_outside && !symbol.data.is_dynamic => &mut outside,
                    Kind::Lds => continue,
                    Kind::Function if edge.access != Access::NONE || is_outside => &mut address,
                    _ if !is_held && self.leads_to_code[target] => &mut table,
                    _ => continue,
                };
                seeds.push(user);
            }
        }
        let [outside, pointer_call, address, table, printf] =
            [outside, pointer_call, address, table, printers].map(|seeds| users.reach(seeds));
        for &node in &self.live {
            self.reaches[node] = Reaches {
                outside: outside[node],
                pointer_call: pointer_call[node],
                address: address[node],
                table: table[node],
                printf: printf[node],
            };
        }
    }

    pub(super) fn is_address_taken(&self, function: Node) -> bool {
        self.access[function] != Access::NONE
    }

    /// The root of the unit that defines it.
    pub(super) fn owner(&self, node: Node) -> Node {
        self.leaders.get(&node).copied().unwrap_or(node)
    }

    pub(super) fn followers(&self, node: Node) -> &[Node] {
        self.followers.get(&node).map_or(&[], Vec::as_slice)
    }

    /// How many namesakes of other types a common variable has before it.
    pub(super) fn common_rank(&self, node: Node) -> usize {
        self.common_ranks.get(&node).copied().unwrap_or(0)
    }
}

/// Whether a cut at files falls between a function and its user. Each file has its own copy of an
/// inline function, whichever copy won.
pub(super) fn crosses_files(program: &Program, user: Node, function: Node) -> bool {
    program.place(user).0 != program.place(function).0
        && !program.symbol(function).one_definition_rule
}

fn is_winner(program: &Program, node: Node) -> bool {
    program.status(node).has_name && !program.status(node).is_outside
}

/// The linker gives a section's bounds names only if its own name has no dot in front.
fn has_walkable_section(symbol: &Symbol) -> bool {
    symbol.section.as_ref().is_some_and(|name| !name.starts_with('.') && name != "llvm.metadata")
}

fn is_root(program: &Program, node: Node) -> bool {
    let (symbol, status) = (program.symbol(node), program.status(node));
    let is_ours = is_winner(program, node) || symbol.linkage == Linkage::Local;
    let is_wanted = matches!(symbol.kind, Kind::Kernel | Kind::Assembly)
        || status.is_exported
        || status.is_named_outside
        || status.used != Used::No
        || status.has_name && has_walkable_section(symbol);
    is_ours && is_wanted
}

fn constructors(program: &Program) -> Vec<Constructor> {
    let mut all = Vec::new();
    for (position, file) in program.files.iter().enumerate() {
        let node = |symbol: u32| program.nodes_of(position).start + symbol as usize;
        for entry in &file.index.constructors {
            let function = program.target(node(entry.function));
            let has_lost = entry.variable.is_some_and(|it| {
                program.winner(node(it)) != node(it) || program.status(node(it)).is_outside
            });
            // Clang makes a kernel of a HIP file's constructor, and lists it here as well.
            if !has_lost && !program.symbol(function).code.is_launched_by_runtime {
                all.push(Constructor {
                    is_destructor: entry.is_destructor,
                    priority: entry.priority,
                    function,
                });
            }
        }
    }
    all
}

/// One common variable of each name and type. Sizes are not known here, so all reach the linker.
fn common_ranks(program: &Program) -> HashMap<Node, usize> {
    let (mut ranks, mut types) = (HashMap::default(), HashMap::<_, HashSet<_>>::default());
    for node in (0..program.len()).filter(|&node| program.symbol(node).linkage == Linkage::Common) {
        let (winner, symbol) = (program.winner(node), program.symbol(node));
        let is_beaten =
            is_winner(program, winner) && program.symbol(winner).linkage != Linkage::Common;
        let seen = types.entry(winner).or_default();
        if !is_beaten && seen.insert(symbol.signature) {
            ranks.insert(node, seen.len() - 1);
        }
    }
    ranks
}
