//! Turns the whole-program decisions into one task for each file that needs compiling.

use std::collections::{BTreeMap, HashMap, HashSet};

use gfxlink_abi::names::demangle;
use gfxlink_abi::target::{Mode, Processor, WaveSize};

use crate::error::{Error, Result};
use crate::generating::Task;
use crate::ir::{self, Binding, Edit, Linkage, Plan};
use crate::liveness::Liveness;
use crate::options::Options;
use crate::program::{Program, Unit};
use crate::splitting::split;
use crate::steering::Steering;

/// The link's processor. Clang would compile each function for its own, without a word.
pub(crate) fn processor(units: &[Unit], options: &Options) -> Result<Processor> {
    let mut chosen = options.processor;
    for unit in units.iter().filter(|unit| unit.bitcode.is_some()) {
        for name in &unit.summary.processors {
            let fault = |cause| Error::input(unit.label(), cause);
            let own = Processor::from_name(name);
            let own =
                own.ok_or_else(|| fault(format!("`{name}` is no AMD GPU that gfxlink knows")))?;
            let wanted = *chosen.get_or_insert(own);
            if own != wanted {
                return Err(fault(format!("it is built for {own}, but the link is for {wanted}")));
            }
        }
    }
    let named = units.iter().flat_map(|unit| &unit.summary.processors);
    chosen.or(named.filter_map(|name| Processor::from_name(name)).next()).ok_or(Error::NoProcessor)
}

/// Refuses a call between wave32 and wave64 code, which an object often cannot show.
pub(crate) fn check_wave_sizes(
    program: &Program,
    liveness: &Liveness,
    processor: Processor,
) -> Result<()> {
    if ![WaveSize::Wave32, WaveSize::Wave64].into_iter().all(|size| processor.supports(size)) {
        return Ok(());
    }
    let describe = |node| {
        let symbol = program.symbol(node);
        let lanes = if symbol.wave64 == Some(true) { 64 } else { 32 };
        format!("the wave{lanes} function `{}`", demangle(&symbol.name))
    };
    let file = |node| program.units[program.unit_of(node)].label();
    for caller in (0..program.len()).filter(|&node| liveness.keeps(node)) {
        let Some(wave64) = program.symbol(caller).wave64 else { continue };
        let differs = |&&callee: &&_| {
            liveness.keeps(callee) && program.symbol(callee).wave64 == Some(!wave64)
        };
        if let Some(&callee) = program.calls.targets(caller).iter().find(differs) {
            let call =
                format!("{} calls {} of {}", describe(caller), describe(callee), file(callee));
            return Err(Error::input(
                file(caller),
                format!("{call}: use -mwavefrontsize64 for both or neither"),
            ));
        }
    }
    Ok(())
}

/// The weak definitions in bitcode that lose to an object's, and would win if all bitcode took the
/// place of the input `first`. Inline definitions are all alike, so either may win.
pub(crate) fn overtaking<'a>(
    program: &Program<'a>,
    liveness: &Liveness,
    first: usize,
) -> Result<HashSet<&'a str>> {
    let unit = |node| &program.units[program.unit_of(node)];
    let mut names = HashSet::new();
    for (node, &winner) in program.winners.iter().enumerate() {
        let are_weak = [node, winner].iter().all(|&n| program.symbol(n).linkage == Linkage::Weak);
        let loses_to_object = program.is_bitcode(node) && !program.is_bitcode(winner);
        if !are_weak || !loses_to_object || unit(winner).input < first {
            continue;
        }
        let name = program.symbol(node).name.as_str();
        // An alias keeps the body, and with it the name.
        if liveness.keeps(node) {
            let (name, object) = (demangle(name), unit(winner).label());
            let cause = format!("its weak `{name}` has an alias, and loses to that of {object}");
            let remedy = "to compile the program whole, put that object before all bitcode";
            return Err(Error::input(unit(node).label(), format!("{cause}: {remedy}")));
        }
        names.insert(name);
    }
    Ok(names)
}

/// How the code of each unit runs.
pub(crate) fn modes(units: &[Unit], options: &Options, processor: Processor) -> Vec<Mode> {
    let mode = |unit: &Unit| {
        let mut mode = Mode::default_for(processor);
        for feature in options.features.iter().chain(&unit.summary.features) {
            match feature.as_str() {
                "+wavefrontsize64" => mode.wave_size = WaveSize::Wave64,
                "+cumode" => mode.cu_mode = true,
                _ => {}
            }
        }
        mode
    };
    units.iter().map(mode).collect()
}

pub(crate) struct Tasks<'a> {
    pub(crate) tasks: Vec<Task<'a>>,
    pub(crate) skipped: Vec<&'a Unit<'a>>,
}

/// Without `steering` there is one module, which is the whole program.
pub(crate) fn tasks<'a>(
    program: &Program<'a>,
    liveness: &Liveness,
    steering: Option<&Steering>,
) -> Tasks<'a> {
    let separate = steering.is_some();
    let (mut tasks, mut skipped) = (Vec::new(), Vec::new());
    let mut variables = BTreeMap::<_, (usize, Vec<&str>)>::new();
    let mut copies = HashMap::new();
    for (position, unit) in program.units.iter().enumerate().filter(|(_, u)| u.bitcode.is_some()) {
        if let Some(left) = portable_remains(program, liveness, position).filter(|_| separate) {
            let version = unit.summary.code_object_version;
            variables.entry(version).or_insert((unit.input, Vec::new())).1.extend(left);
            skipped.push(unit);
            continue;
        }
        // Two modules have one source name if a file is compiled twice.
        let source = &unit.summary.source;
        let copy = copies.entry(source).and_modify(|copy| *copy += 1).or_insert(0);
        let suffix = format!(".{}.{copy}", &blake3::hash(source.as_bytes()).to_hex()[..12]);
        let (places, parts) =
            if separate { split(program, liveness, position) } else { (Vec::new(), 1) };
        for part in 0..parts {
            let edit = |(at, node)| {
                if places.get(at).copied().flatten().is_some_and(|place| place != part) {
                    return (at, Edit { binding: Binding::Dropped, ..Edit::default() });
                }
                let limits = steering.filter(|_| liveness.keeps(node)).map(|s| s.limits(node));
                let binding = liveness.binding(node, separate);
                (at, Edit { binding, limits: limits.unwrap_or_default() })
            };
            let edits = program.nodes_of(position).enumerate().map(edit);
            let edits: BTreeMap<_, _> =
                edits.filter(|(_, edit)| *edit != Edit::default()).collect();
            let renames = edits.values().any(|edit| edit.binding == Binding::Unique);
            let suffix = if renames { suffix.clone() } else { String::new() };
            tasks.push(Task::Module { unit, part, parts, plan: Plan { edits, suffix, separate } });
        }
    }
    for (version, (input, mut definitions)) in variables {
        // Even without variables, a link needs one object to take its target from.
        if !definitions.is_empty() || tasks.is_empty() {
            definitions.sort_unstable();
            tasks
                .push(Task::Variables { text: ir::variables_module(&definitions, version), input });
        }
    }
    Tasks { tasks, skipped }
}

/// The live definitions of a unit, if all can move to another module.
fn portable_remains<'a>(
    program: &Program<'a>,
    liveness: &Liveness,
    unit: usize,
) -> Option<Vec<&'a str>> {
    if !program.units[unit].summary.module_assembly.is_empty() {
        return None;
    }
    let live = program.nodes_of(unit).filter(|&node| liveness.keeps(node));
    let symbols = live.map(|node| program.symbol(node));
    let emitted = symbols.filter(|symbol| !symbol.only_keeps());
    emitted.map(|symbol| symbol.portable.as_deref()).collect()
}
