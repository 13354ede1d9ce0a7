//! The steps from bitcode to objects, in order.
//!
//! LTO gives good kernels because each sees all the code that it runs, and is slow to redo because
//! it compiles all kernels at once. So the program is cut at kernels. Each unit gets copies of what
//! its kernels reach, the user's `ld.lld` compiles it by LTO, and the object is cached.
//!
//! ```text
//! read → resolve → plan → slice → compile → verify
//! ```
//!
//! The closed units come first, since only their objects tell which kernels were not closed after
//! all, and which variables are still needed. All the rest is then planned around those.

use gfxlink_abi::magic::is_bitcode;
use gfxlink_abi::sort::Sort;
use gfxlink_linker::Input;

use crate::compile::{Compiler, Flags, Llvm, Product, internalizes};
use crate::compiled::{Compiled, Object};
use crate::error::{Error, Result};
use crate::events::{Event, Observer};
use crate::graph::Node;
use crate::ir::Kind;
use crate::options::{Options, Partition, WholeProgram};
use crate::plan::{Cut, Form, Planner, Settings, Unit};
use crate::read;
use crate::resolve::{Program, Target};
use crate::session::Session;
use crate::verify::{self, Verdict};

/// A tighter function may spill to AGPRs and so leave less to the others, but not for long.
const MENDING_ROUNDS: usize = 4;

/// Compiles the bitcode among `inputs`, for a link with the options `link`.
///
/// Success does not mean that the link will succeed: its refusals are the linker's to report.
///
/// # Errors
/// If no compiler is found, it rejects a unit, the files make no program, or the observer
/// interrupts. No child process or temporary file outlives the call.
pub fn compile(
    inputs: &[Input],
    link: &gfxlink_linker::Options,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Compiled, Error> {
    if !inputs.iter().any(|input| is_bitcode(input.bytes())) {
        return Ok(Compiled::of_objects((0..inputs.len()).collect()));
    }
    let bitcode = inputs.iter().map(Input::bytes).filter(|bytes| is_bitcode(bytes));
    let session = Session::start(options, observer, bitcode.filter_map(read::producer).max())?;
    let files = read::read(&session, inputs)?;
    let program = Program::resolve(&files, inputs, link, internalizes(&options.llvm_options))?;
    if program.files.is_empty() {
        return Ok(Compiled::of_objects(program.kept_objects));
    }
    let target = Target::of(&program, options)?;
    let toolchain = &session.toolchain;
    observer.event(Event::Started {
        processor: target.processor,
        compiler: toolchain.lld.as_ref().unwrap_or(&toolchain.clang),
    });
    let flags = Flags::new(&session, &target)?;
    let settings = settings(&session, &program, &flags)?;
    let backend = Llvm::new(&session, &target, &flags)?;
    let compiler = Compiler::new(&session, &program, &target, &flags, &backend);
    let build =
        Build { session: &session, inputs, link, program: &program, target: &target, compiler };
    let compiled = match flags.emits_no_object {
        true => build.emit(settings)?,
        false => build.with_fallback(settings)?,
    };
    build.compiler.finish();
    Ok(compiled)
}

fn settings(session: &Session, program: &Program, flags: &Flags) -> Result<Settings> {
    let Session { options, observer, toolchain, .. } = session;
    let has_lld = toolchain.lld.is_some();
    let of_file = program.files.iter().find_map(|file| {
        Some(format!("{} uses {}", file.label(), file.index.needs_whole_program.as_ref()?))
    });
    let of_options =
        flags.needs_whole_program.as_ref().map(|option| format!("the link has {option}"));
    let of_openmp =
        (program.is_openmp() && !has_lld).then(|| "OpenMP is linked without ld.lld".into());
    let kernels = (0..program.len())
        .map(|node| program.symbol(node))
        .filter(|it| it.kind == Kind::Kernel && it.size > 0);
    // Without optimisation nothing is inlined, so copies would only be compiled again and again.
    let is_unoptimized = options.level == 0
        || 2 * kernels.clone().filter(|kernel| kernel.code.is_unoptimized).count()
            > kernels.count();
    let cut = match (options.whole_program, of_file.or(of_options).or(of_openmp), options.partition)
    {
        (WholeProgram::Always, ..) => Cut::Nowhere,
        (WholeProgram::Never, Some(cause), _) => return Err(Error::NeedsWholeProgram(cause)),
        (WholeProgram::Auto, Some(cause), _) => {
            if !flags.emits_no_object && program.files.len() > 1 {
                observer.event(Event::CompiledWhole(&cause));
            }
            Cut::Nowhere
        }
        (.., Partition::File) => Cut::Files,
        _ if !has_lld => {
            if program.files.len() > 1 && !is_unoptimized {
                observer.event(Event::NoLld(&toolchain.clang));
            }
            Cut::Files
        }
        (.., Partition::Kernel) => Cut::Kernels,
        (.., Partition::Auto) if is_unoptimized => Cut::Files,
        (.., Partition::Auto) => Cut::Batches,
    };
    if !has_lld && (!options.lto_options.is_empty() || options.keeps_optimization_record) {
        observer.event(Event::LtoOptionsIgnored);
    }
    // OpenMP's optimiser learns from a function's callers which kernels run it, so it must see no others.
    let inlines = has_lld && options.level >= 2 && cut != Cut::Nowhere && !program.is_openmp();
    Ok(Settings { cut, has_open_units: toolchain.has_object_linking, has_trials: has_lld, inlines })
}

struct Build<'a> {
    session: &'a Session<'a>,
    inputs: &'a [Input<'a>],
    link: &'a gfxlink_linker::Options,
    program: &'a Program<'a>,
    target: &'a Target,
    compiler: Compiler<'a>,
}

type Made = Vec<(Unit, Product)>;

/// The closed units, and the kernels that are in none.
#[derive(Clone)]
struct Closed {
    made: Made,
    open: Vec<Node>,
}

impl Build<'_> {
    fn emit(&self, settings: Settings) -> Result<Compiled> {
        let planner = Planner::new(self.program, self.target, settings)?;
        let mut units = planner.other_units(&planner.closed_units().1, &[]);
        units.push(planner.empty_unit());
        let products = self.compiler.compile(&units[..1])?;
        Ok(Compiled::of_emitted(products.into_iter().flat_map(|product| product.object).collect()))
    }

    /// What open units cannot express, one unit may. If both ways fail, the first one's result
    /// stands: it has the records that show the calls at fault.
    fn with_fallback(&self, settings: Settings) -> Result<Compiled> {
        let mut planner = Planner::new(self.program, self.target, settings)?;
        let closed = self.closed(&planner)?;
        let may_fall_back =
            self.session.options.whole_program == WholeProgram::Auto && planner.has_open_units();
        let apart = self.rest(&mut planner, closed);
        let cause = match &apart {
            Ok((_, verdict)) => verdict.cause_of_the_cut.clone(),
            Err(Error::Compiler { file, diagnostics, status }) => {
                let first_error = diagnostics.lines().find(|line| line.contains("error"));
                Some(format!("{file} does not compile alone: {}", first_error.unwrap_or(status)))
            }
            Err(_) => None,
        };
        if let Some(cause) = cause.filter(|_| may_fall_back) {
            let mut planner = Planner::new(
                self.program,
                self.target,
                Settings { has_open_units: false, ..settings },
            )?;
            match self.closed(&planner).and_then(|closed| self.rest(&mut planner, closed)) {
                Ok((compiled, Verdict { is_refused: false, .. })) => {
                    self.session.observer.event(Event::CompiledTogether(&cause));
                    return Ok(compiled);
                }
                Ok(_) | Err(Error::Compiler { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(apart?.0)
    }

    fn closed(&self, planner: &Planner) -> Result<Closed> {
        let (units, open) = planner.closed_units();
        let mut closed = Closed { made: Vec::new(), open };
        self.close(planner, units, &mut closed)?;
        Ok(closed)
    }

    /// Compiles the units. A trial that fails is compiled again, without the kernels at fault.
    fn close(&self, planner: &Planner, mut units: Vec<Unit>, closed: &mut Closed) -> Result<()> {
        while !units.is_empty() {
            let products = self.compiler.compile(&units)?;
            for (unit, product) in std::mem::take(&mut units).into_iter().zip(products) {
                let open = match unit.form {
                    Form::Trial => verify::open_kernels(planner, &unit, &product.remains),
                    _ => Vec::new(),
                };
                if open.is_empty() {
                    closed.made.push((unit, product));
                } else {
                    units.extend(without(planner, &unit, &open));
                    closed.open.extend(open);
                }
            }
        }
        Ok(())
    }

    /// Compiles all that is not closed, and again while the linker shows something to mend.
    fn rest(&self, planner: &mut Planner, mut closed: Closed) -> Result<(Compiled, Verdict)> {
        let (mut last, mut rest) = (None, Made::new());
        for round in 0.. {
            let imports = closed
                .made
                .iter()
                .flat_map(|(_, product)| verify::imports(planner, &product.object));
            let mut units = planner.other_units(&closed.open, &imports.collect::<Vec<_>>());
            units
                .extend((units.is_empty() && closed.made.is_empty()).then(|| planner.empty_unit()));
            rest = match (self.compile_changed(units, rest), last) {
                // Inline assembly may need the registers that were taken away.
                (Err(Error::Compiler { .. }), Some(last)) => return Ok(last),
                (made, _) => made?,
            };
            let (compiled, verdict) = self.try_link(closed.made.iter().chain(&rest).collect());
            if verdict.breaks_promise {
                planner.withdraw_promises();
                last = None;
            } else if round < MENDING_ROUNDS && self.mend(planner, &verdict, &mut closed)? {
                last = Some((compiled, verdict));
            } else {
                return Ok((compiled, verdict));
            }
        }
        unreachable!("the rounds do not run out")
    }

    /// Takes from `old` what is planned as it was, since there may be no cache to give it back.
    fn compile_changed(&self, units: Vec<Unit>, old: Made) -> Result<Made> {
        let key = |unit: &Unit| unit.key(self.program);
        let mut old: foldhash::HashMap<_, _> =
            old.into_iter().map(|(unit, it)| (key(&unit), it)).collect();
        let known: Vec<_> = units
            .iter()
            .map(|unit| if old.is_empty() { None } else { old.remove(&key(unit)) })
            .collect();
        let changed = units
            .iter()
            .zip(&known)
            .filter(|(_, known)| known.is_none())
            .map(|(unit, _)| unit.clone());
        let mut new = self.compiler.compile(&changed.collect::<Vec<_>>())?.into_iter();
        Ok(units
            .into_iter()
            .zip(known)
            .filter_map(|(unit, known)| Some((unit, known.or_else(|| new.next())?)))
            .collect())
    }

    /// A kernel that is over its budget gets records, and then its functions get tighter limits.
    /// Says whether that changes anything.
    fn mend(&self, planner: &mut Planner, verdict: &Verdict, closed: &mut Closed) -> Result<bool> {
        let opened = verdict.excesses.iter().filter_map(|excess| excess.closed);
        let opened: Vec<_> = opened.filter(|_| planner.has_open_units()).collect();
        let is_hit =
            |(unit, _): &mut (Unit, Product)| unit.roots.iter().any(|root| opened.contains(root));
        let left = closed
            .made
            .extract_if(.., is_hit)
            .filter_map(|(unit, _)| without(planner, &unit, &opened));
        self.close(planner, left.collect(), closed)?;
        let mut any = !opened.is_empty();
        closed.open.extend(opened);
        for excess in &verdict.excesses {
            let offenders = excess.offenders.iter();
            if offenders.filter(|&&it| planner.tighten(it, excess.room, excess.budget)).count() > 0
            {
                let (kernel, registers, budget) = (&*excess.name, excess.registers, excess.budget);
                self.session.observer.event(Event::Tightening { kernel, registers, budget });
                any = true;
            }
        }
        Ok(any)
    }

    fn try_link(&self, mut made: Vec<&(Unit, Product)>) -> (Compiled, Verdict) {
        let home = |unit: &Unit| self.program.files[unit.home(self.program)];
        made.order_by(|(unit, _)| home(unit).input);
        let objects = made.iter().map(|(unit, product)| Object {
            input: home(unit).input,
            name: home(unit).label().into(),
            unit: unit.title(self.program),
            sources: unit.sources(self.program),
            bytes: product.object.clone(),
            diagnostics: product.diagnostics.clone(),
            optimization_record: product.record.clone(),
        });
        let compiled = Compiled::new(objects.collect(), self.program.kept_objects.clone());
        let (inputs, mut units) =
            (compiled.link_inputs(self.inputs), made.iter().map(|(unit, _)| unit));
        let units: Vec<_> =
            inputs.iter().map(|it| it.is_compiled_here().then(|| units.next()).flatten()).collect();
        let mut verdict = verify::try_link(&inputs, &units, self.link);
        // Closed units would be the same however the rest is cut.
        let has_open_code = made.iter().any(|(unit, _)| {
            unit.has_records
                && unit
                    .members
                    .iter()
                    .any(|it| it.has_body() && self.program.symbol(it.node).is_code())
        });
        verdict.cause_of_the_cut.take_if(|_| !has_open_code);
        (compiled, verdict)
    }
}

/// The unit for a unit's other kernels, if it has any.
fn without(planner: &Planner, unit: &Unit, kernels: &[Node]) -> Option<Unit> {
    let left: Vec<_> = unit.roots.iter().copied().filter(|root| !kernels.contains(root)).collect();
    (!left.is_empty()).then(|| planner.unit(unit.form, left))
}
