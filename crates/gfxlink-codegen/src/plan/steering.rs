//! Tells a function what kernels outside its unit expect of it.
//!
//! A register budget is a demand: a wrong one costs speed, and no more. A workgroup bound is a
//! promise: with one that is too small, the compiler drops barriers. So a bound is given only to a
//! function whose callers are all in the IR, and `verify` holds it against the linked code. In a
//! closed unit there are no promises, since the compiler sees every caller of a private copy.
//!
//! Only attributes and calls decide, never measured registers, so that an edit to a body changes
//! nothing here. The exception is `tighten`, for a kernel that would otherwise be refused.

use foldhash::HashMap;
use gfxlink_abi::target::{Accumulators, Processor, WaveSize};

use super::facts::Facts;
use crate::error::{Error, Result};
use crate::graph::{Graph, Node};
use crate::ir::{ANY_AGPRS, HiddenArguments, Kind};
use crate::resolve::{Program, Target};

const ANY_SIZE: u32 = Processor::MAX_WORKGROUP_SIZE;

/// What a function may assume of its kernels, and what it must leave them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub(crate) struct Limits {
    pub(crate) workgroup_size: Option<u32>,
    pub(crate) waves: Option<u32>,
    pub(crate) agprs: Option<u32>,
    /// It was built for CU mode, and a kernel in WGP mode reaches it. WGP mode's fences suit both.
    pub(crate) leaves_cu_mode: bool,
    /// What a kernel and its callees read. A call that leaves the unit would make it ask for all.
    pub(crate) hidden_arguments: Option<HiddenArguments>,
}

/// What the compiler can work out from a unit's own kernels.
#[derive(Clone, Copy)]
pub(super) struct OwnKernels {
    narrowest: u32,
    ask_for_waves: bool,
}

pub(super) struct Steering {
    workgroup_sizes: Vec<Option<u32>>,
    /// The waves that the workgroups of each function's kernels need.
    launch_waves: Vec<Option<u32>>,
    /// The same, or more where a kernel asks for more.
    waves: Vec<Option<u32>>,
    /// The most AGPRs that anything below each function needs.
    agprs: Vec<Option<u32>>,
    runs_in_wgp_mode: Vec<bool>,
    /// What each function and all below it read, where that is known to be less than all.
    hidden_arguments: Vec<Option<HiddenArguments>>,
    /// The VGPRs that a function may use, where a link has shown that it used too many.
    caps: HashMap<Node, u32>,
}

impl Steering {
    /// # Errors
    /// If a kernel reaches code of the other wave size, which an object often cannot show.
    pub(super) fn new(program: &Program, target: &Target, facts: &Facts) -> Result<Self> {
        let (pointer, outside) = (program.len(), program.len() + 1);
        let functions =
            facts.definitions(program).filter(|&it| program.symbol(it).kind == Kind::Function);
        let has_unknown_callers =
            |&node: &Node| facts.is_kept[node] || facts.is_address_taken(node);
        let constructors = facts.constructors.iter().map(|entry| entry.function);
        let open = functions.filter(has_unknown_callers).chain(constructors);
        let graph = call_graph(program, facts, pointer, outside);
        check_wave_sizes(program, target, facts, &graph)?;
        let callers = graph.reversed();

        let kernels = facts.kernels.iter().map(|&kernel| (program.symbol(kernel), kernel));
        let size = |node: Node| program.symbol(node).code.workgroup_size.unwrap_or(ANY_SIZE);
        let bounds = kernels.clone().map(|(_, kernel)| (size(kernel), kernel));
        // LTO holds a function with unknown callers to the budget of the largest workgroup.
        let sizes = bounds.chain(open.map(|node| (ANY_SIZE, node)));
        let launches =
            sizes.clone().map(|(size, it)| (target.least_waves(program.symbol(it), size), it));
        let asked =
            kernels.clone().filter_map(|(symbol, kernel)| Some((symbol.code.waves?, kernel)));
        let asked = asked.filter(|&(waves, _)| waves <= target.processor.max_waves());
        let needs = facts.definitions(program).map(|node| (program.symbol(node).code.agprs, node));
        let in_wgp_mode = kernels.filter(|(symbol, _)| !target.mode(symbol).cu_mode).map(|it| it.1);
        Ok(Self {
            workgroup_sizes: graph.spread(sizes),
            launch_waves: graph.spread(launches.clone()),
            waves: graph.spread(launches.chain(asked)),
            agprs: callers.spread(needs.chain([(program.objects.agprs, outside)])),
            runs_in_wgp_mode: graph.reach(in_wgp_mode),
            hidden_arguments: hidden_arguments(program, target, facts, &callers),
            caps: HashMap::default(),
        })
    }

    pub(super) fn own_kernels(program: &Program, roots: &[Node]) -> Option<OwnKernels> {
        let kernels =
            roots.iter().map(|&root| program.symbol(root)).filter(|it| it.kind == Kind::Kernel);
        Some(OwnKernels {
            narrowest: kernels
                .clone()
                .map(|it| it.code.workgroup_size.unwrap_or(ANY_SIZE))
                .min()?,
            ask_for_waves: kernels.clone().any(|kernel| kernel.code.waves > Some(1)),
        })
    }

    /// As under LTO, a callee that stays a call has the budget of the widest kernel anywhere that
    /// reaches it. Without `kernels`, it will not stay one.
    pub(super) fn closed_limits(
        &self,
        program: &Program,
        target: &Target,
        node: Node,
        kernels: Option<OwnKernels>,
    ) -> Limits {
        let symbol = program.symbol(node);
        let is_free = symbol.kind == Kind::Function && symbol.code.waves.is_none();
        let waves = kernels.filter(|_| is_free).and_then(|own| {
            let waves = if own.ask_for_waves { self.waves[node] } else { self.launch_waves[node] };
            waves.filter(|_| {
                self.launch_waves[node] > Some(target.least_waves(symbol, own.narrowest))
            })
        });
        Limits { waves, leaves_cu_mode: self.leaves_cu_mode(program, node), ..Limits::default() }
    }

    pub(super) fn open_limits(&self, program: &Program, target: &Target, node: Node) -> Limits {
        let (symbol, processor) = (program.symbol(node), target.processor);
        let is_free = symbol.kind == Kind::Function && symbol.code.workgroup_size.is_none();
        let promised = self.workgroup_sizes.get(node).copied().flatten();
        let workgroup_size = promised.filter(|&size| is_free && size < ANY_SIZE);
        let size = workgroup_size.or(symbol.code.workgroup_size).unwrap_or(ANY_SIZE);
        // The compiler ignores a demand below what the workgroup size implies.
        let own_waves = target.least_waves(symbol, size).max(symbol.code.waves.unwrap_or(0));
        let mut waves = self.waves[node].unwrap_or(0).max(own_waves);
        let registers = |waves| processor.vgprs_for_waves(target.mode(symbol).wave_size, waves);

        let is_unified = processor.accumulators() == Accumulators::Unified;
        let mut agprs = self.agprs[node].filter(|&count| is_unified && count != ANY_AGPRS);
        match self.caps.get(&node) {
            // What is set aside for AGPRs is taken from the VGPRs.
            Some(&cap) if is_unified => {
                agprs = agprs.max(Some(registers(waves).saturating_sub(cap)))
            }
            Some(&cap) => {
                let most = processor.max_waves();
                waves = (waves..most).find(|&waves| registers(waves) <= cap).unwrap_or(most);
            }
            None => {}
        }
        let (waves, leaves_cu_mode) =
            (Some(waves).filter(|&it| it > own_waves), self.leaves_cu_mode(program, node));
        let hidden_arguments = self.hidden_arguments[node].filter(|_| symbol.kind == Kind::Kernel);
        Limits { workgroup_size, waves, agprs, leaves_cu_mode, hidden_arguments }
    }

    pub(super) fn knows_hidden_arguments(&self, kernel: Node) -> bool {
        self.hidden_arguments[kernel].is_some()
    }

    fn leaves_cu_mode(&self, program: &Program, node: Node) -> bool {
        self.runs_in_wgp_mode[node]
            && program.symbol(node).code.features.is_some_and(|it| it.cu_mode)
    }

    pub(super) fn tighten(
        &mut self,
        program: &Program,
        target: &Target,
        node: Node,
        vgprs: u32,
        budget: u32,
    ) -> bool {
        let before = self.open_limits(program, target, node);
        let wave_size = target.mode(program.symbol(node)).wave_size;
        let fits = |&waves: &u32| target.processor.vgprs_for_waves(wave_size, waves) <= budget;
        self.waves[node] = self.waves[node].max((1..=target.processor.max_waves()).find(fits));
        self.caps.entry(node).and_modify(|cap| *cap = vgprs.min(*cap)).or_insert(vgprs);
        self.open_limits(program, target, node) != before
    }

    pub(super) fn withdraw_promises(&mut self) {
        self.workgroup_sizes.clear();
    }
}

/// Who may call whom. The node `pointer` stands for the target of any call through a pointer, and
/// `outside` for all code in objects and assembly.
fn call_graph(program: &Program, facts: &Facts, pointer: Node, outside: Node) -> Graph {
    let mut graph = Graph::new(outside + 1);
    if program.objects.has_records {
        graph.add(pointer, outside);
    }
    if program.objects.calls_pointers {
        graph.add(outside, pointer);
    }
    for node in facts.definitions(program) {
        let symbol = program.symbol(node);
        if symbol.code.calls_pointers {
            graph.add(node, pointer);
        }
        let is_callable = matches!(symbol.kind, Kind::Function | Kind::Alias);
        if is_callable && facts.is_address_taken(node) {
            graph.add(pointer, node);
        }
        if is_callable && program.status(node).is_named_outside || symbol.kind == Kind::Assembly {
            graph.add(outside, node);
        }
        for edge in program.edges(node).filter(|_| symbol.kind != Kind::Variable) {
            let callee = program.symbol(edge.target);
            match callee.kind {
                _ if callee.is_intrinsic() => {}
                Kind::Function | Kind::Alias if program.has_definition(edge.target) => {
                    graph.add(node, edge.target)
                }
                Kind::Function | Kind::Label => graph.add(node, outside),
                _ => {}
            }
        }
    }
    graph
}

/// `callers` is the reverse of [`call_graph`], whose last two nodes stand for unknown code.
fn hidden_arguments(
    program: &Program,
    target: &Target,
    facts: &Facts,
    callers: &Graph,
) -> Vec<Option<HiddenArguments>> {
    let version = program.flags.iter().find(|flag| flag.name == "amdhsa_code_object_version");
    // Before these, traps and casts read the queue too, and the arguments have other places.
    let is_known = target.processor.generation() >= 9
        && version.is_some_and(|it| ["i32 500", "i32 600"].contains(&&*it.value));
    let own = |node: Node| match program.symbol(node).kind {
        _ if program.status(node).is_outside => HiddenArguments::ALL,
        Kind::Function | Kind::Kernel => program.symbol(node).code.hidden_arguments,
        _ => HiddenArguments::ALL,
    };
    let mut read = vec![HiddenArguments::default(); program.len() + 2];
    let unknown = [program.len(), program.len() + 1].map(|node| (node, HiddenArguments::ALL));
    let mut pending: Vec<_> =
        facts.definitions(program).map(|node| (node, own(node))).chain(unknown).collect();
    while let Some((node, more)) = pending.pop() {
        if read[node] | more != read[node] {
            read[node] = read[node] | more;
            pending.extend(callers.targets(node).iter().map(|&caller| (caller, more)));
        }
    }
    read.into_iter()
        .map(|it| Some(it).filter(|&it| is_known && it != HiddenArguments::ALL))
        .collect()
}

fn check_wave_sizes(
    program: &Program,
    target: &Target,
    facts: &Facts,
    graph: &Graph,
) -> Result<()> {
    let sizes = [WaveSize::Wave32, WaveSize::Wave64];
    let has_size = |node: Node, size| {
        let symbol = program.symbol(node);
        symbol.code.has_processor && target.mode(symbol).wave_size == size
    };
    for (size, other) in sizes.into_iter().zip(sizes.into_iter().rev()) {
        let kernels = facts.kernels.iter().filter(|&&kernel| has_size(kernel, size));
        let reached_by = graph.spread(kernels.map(|&kernel| (kernel, kernel)));
        let mut others = facts.definitions(program).filter(|&node| has_size(node, other));
        if let Some((kernel, function)) = others.find_map(|node| Some((reached_by[node]?, node))) {
            let cause = format!(
                "the wave{} kernel {} reaches the wave{} function {} of {}: use -mwavefrontsize64 for both or neither",
                size.lanes(),
                program.describe(kernel),
                other.lanes(),
                program.describe(function),
                program.file_of(function).label(),
            );
            return Err(Error::input(program.file_of(kernel).label(), cause));
        }
    }
    Ok(())
}
