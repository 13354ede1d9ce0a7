//! Tells each function what its kernels allow, which a file compiled alone cannot know.
//!
//! A workgroup bound is a promise, so a function gets the largest among its kernels. A register
//! budget is a demand, so it gets the tightest. A call through a pointer reaches every function
//! whose address is taken. Only attributes decide, never measured registers, so that an edit to
//! a body changes nothing here.

use gfxlink_abi::target::{Accumulators, Mode, Processor};

use crate::graph::{Graph, Node};
use crate::ir::{ANY_AGPRS, Kind, Limits};
use crate::liveness::{Liveness, is_exported};
use crate::program::Program;

const ANY_SIZE: u32 = Processor::MAX_WORKGROUP_SIZE;

pub(crate) struct Steering<'a> {
    program: &'a Program<'a>,
    processor: Processor,
    /// Of each unit.
    modes: Vec<Mode>,
    workgroup_sizes: Vec<Option<u32>>,
    waves: Vec<Option<u32>>,
    /// The most AGPRs that anything below each function needs.
    agprs: Vec<Option<u32>>,
    /// The VGPRs that a function may use, where a link has shown that it used too many.
    caps: Vec<Option<u32>>,
}

impl<'a> Steering<'a> {
    pub(crate) fn new(
        program: &'a Program<'a>,
        liveness: &Liveness,
        processor: Processor,
        modes: Vec<Mode>,
    ) -> Self {
        let live = || (0..program.len()).filter(|&node| liveness.keeps(node));
        let pointer = program.len();
        let graph = call_graph(program, live(), pointer);
        let kernels = || live().filter(|&node| program.symbol(node).kind == Kind::Kernel);
        let size = |kernel: Node| program.symbol(kernel).workgroup_size.unwrap_or(ANY_SIZE);
        let unknown_callers = program.in_module_assembly.iter().map(|&node| (ANY_SIZE, node));
        let bounds = kernels().map(|kernel| (size(kernel), kernel)).chain(unknown_callers);

        let waves_for = |node, size| least_waves(processor, modes[program.unit_of(node)], size);
        let demands = kernels().map(|kernel| {
            let asked = program.symbol(kernel).waves.filter(|&n| n <= processor.max_waves());
            (waves_for(kernel, size(kernel)).max(asked.unwrap_or(0)), kernel)
        });
        // LTO knows no callers for these and holds them to the budget of the largest workgroup.
        // A looser one would cost the kernel waves that it has today.
        let open =
            live().filter(|&n| program.symbol(n).kind != Kind::Kernel && is_exported(program, n));
        let open = open.chain(graph.targets(pointer).iter().copied());
        let demands = demands.chain(open.map(|node| (waves_for(node, ANY_SIZE), node)));

        let needs = live().map(|node| (program.symbol(node).agprs, node));
        Self {
            workgroup_sizes: graph.spread(bounds),
            waves: graph.spread(demands),
            agprs: graph.reversed().spread(needs),
            caps: vec![None; program.len()],
            program,
            processor,
            modes,
        }
    }

    /// The attributes to add to a live definition.
    pub(crate) fn limits(&self, node: Node) -> Limits {
        let symbol = self.program.symbol(node);
        if !matches!(symbol.kind, Kind::Function | Kind::Kernel) {
            return Limits::default();
        }
        let mode = self.modes[self.program.unit_of(node)];
        let is_open = symbol.kind == Kind::Function && symbol.workgroup_size.is_none();
        let workgroup_size = self.workgroup_sizes[node].filter(|&size| is_open && size < ANY_SIZE);
        let size = workgroup_size.or(symbol.workgroup_size).unwrap_or(ANY_SIZE);
        // The compiler ignores a demand below what the workgroup size implies.
        let own_waves = least_waves(self.processor, mode, size).max(symbol.waves.unwrap_or(0));
        let mut waves = self.waves[node].unwrap_or(0).max(own_waves);
        let registers = |waves| self.processor.vgprs_for_waves(mode.wave_size, waves);

        let is_unified = self.processor.accumulators() == Accumulators::Unified;
        let mut agprs = self.agprs[node].filter(|&count| is_unified && count != ANY_AGPRS);
        match self.caps[node] {
            // What is set aside for AGPRs is taken from the VGPRs.
            Some(cap) if is_unified => {
                agprs = agprs.max(Some(registers(waves).saturating_sub(cap)))
            }
            Some(cap) => {
                let most = self.processor.max_waves();
                waves = (waves..most).find(|&waves| registers(waves) <= cap).unwrap_or(most);
            }
            None => {}
        }
        Limits { workgroup_size, waves: Some(waves).filter(|&waves| waves > own_waves), agprs }
    }

    /// Holds a function to `vgprs` within a kernel's `budget`. Says whether that changes anything.
    pub(crate) fn tighten(&mut self, node: Node, vgprs: u32, budget: u32) -> bool {
        let before = self.limits(node);
        let wave_size = self.modes[self.program.unit_of(node)].wave_size;
        let fits = |&waves: &u32| self.processor.vgprs_for_waves(wave_size, waves) <= budget;
        self.waves[node] = self.waves[node].max((1..=self.processor.max_waves()).find(fits));
        self.caps[node] = Some(self.caps[node].map_or(vgprs, |old| old.min(vgprs)));
        self.limits(node) != before
    }
}

/// The waves that one SIMD must hold for a workgroup of this size to launch.
fn least_waves(processor: Processor, mode: Mode, workgroup_size: u32) -> u32 {
    workgroup_size.div_ceil(mode.wave_size.lanes()).div_ceil(processor.simds(mode))
}

/// Who may call whom. The extra node `pointer` stands for the target of any indirect call.
fn call_graph(program: &Program, live: impl Iterator<Item = Node>, pointer: Node) -> Graph {
    let mut graph = Graph::new(pointer + 1);
    let is_callable =
        |&node: &Node| matches!(program.symbol(node).kind, Kind::Function | Kind::Alias);
    for node in live {
        let symbol = program.symbol(node);
        program.calls.targets(node).iter().for_each(|&callee| graph.add(node, callee));
        if symbol.calls_pointers {
            graph.add(node, pointer);
        }
        for target in program.mentions.targets(node).iter().copied().filter(is_callable) {
            graph.add(node, target);
            if !symbol.only_keeps() && symbol.kind != Kind::Alias {
                graph.add(pointer, target);
            }
        }
    }
    program
        .in_module_assembly
        .iter()
        .copied()
        .filter(is_callable)
        .for_each(|n| graph.add(pointer, n));
    graph
}
