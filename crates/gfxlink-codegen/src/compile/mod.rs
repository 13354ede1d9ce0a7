//! From planned units to objects: out of a cache, or by slicing them and running the compiler.
//!
//! A unit is looked up by the hash of what the plan puts in it, so one that hits is never sliced.
//! With debug information that hash covers whole files. It then only leads to the hash of the
//! unit's text, so that an edit which leaves the text alone costs a slice and no compile.

mod backend;
mod flags;
mod history;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use gfxlink_abi::sort::Sort;
use gfxlink_abi::threads::{self, Grain};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::events::{Event, Reason};
use crate::ir::Module;
use crate::key::Key;
use crate::plan::{Form, Unit};
use crate::read;
use crate::resolve::{Program, Target};
use crate::session::Session;
use crate::slice::{Modules, slice};
use crate::toolchain::files;
use crate::verify::Remains;
pub(crate) use backend::{Backend, Llvm};
pub(crate) use flags::{Flags, internalizes};
use history::History;

/// Units that are sliced together share the reading of their files and the start of the assembler.
const MOST_UNITS_AT_ONCE: usize = 24;
/// About the memory that a compiler needs: to start, and for each instruction.
const MEMORY: (u64, u64) = (128 << 20, 4 << 10);

/// What compiling a unit gives.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Product {
    /// The compiler's warnings and remarks.
    pub(crate) diagnostics: String,
    /// For a trial, what the optimiser left of each kernel.
    pub(crate) remains: Vec<Remains>,
    time: Duration,
    #[serde(skip)]
    pub(crate) object: Vec<u8>,
    /// The optimisation record, if one is kept.
    #[serde(skip)]
    pub(crate) record: Vec<u8>,
}

impl Product {
    fn encode(&self) -> Vec<u8> {
        let head =
            postcard::to_allocvec(&(self, self.object.len())).expect("it has only plain data");
        [&head[..], &self.object, &self.record].concat()
    }

    fn decode(entry: &[u8]) -> Option<Self> {
        let ((product, size), rest) = postcard::take_from_bytes::<(Self, usize)>(entry).ok()?;
        let (object, record) = rest.split_at_checked(size)?;
        Some(Self { object: object.into(), record: record.into(), ..product })
    }
}

/// A unit whose text is in a folder of its own.
pub(crate) struct Job {
    folder: TempDir,
    title: String,
    has_records: bool,
    is_trial: bool,
    reads_files: bool,
    text_hash: Key,
}

impl Job {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// A unit on its way.
struct Task<'u> {
    unit: &'u Unit,
    /// The hash of the plan.
    planned: Key,
    /// What its product is stored under, once that is known.
    key: OnceLock<Key>,
    is_cacheable: bool,
    job: OnceLock<Job>,
    product: OnceLock<Product>,
}

pub(crate) struct Compiler<'a> {
    session: &'a Session<'a>,
    program: &'a Program<'a>,
    target: &'a Target,
    flags: &'a Flags,
    backend: &'a dyn Backend,
    settings: Key,
    last: OnceLock<Option<History>>,
    history: Mutex<History>,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(
        session: &'a Session<'a>,
        program: &'a Program<'a>,
        target: &'a Target,
        flags: &'a Flags,
        backend: &'a dyn Backend,
    ) -> Self {
        let settings = flags.key.with(format!("{:?}", program.flags));
        let (last, history) = (OnceLock::new(), History::new(settings).into());
        Self { session, program, target, flags, backend, settings, last, history }
    }

    /// A product for each unit, in order.
    pub(crate) fn compile(&self, units: &[Unit]) -> Result<Vec<Product>> {
        let (store, observer) = (&self.session.store, self.session.observer);
        let tasks = threads::map(units.len(), Grain::Runs, |at| self.look_up(&units[at]));
        let missing = |test: &dyn Fn(&Task) -> bool| {
            tasks
                .iter()
                .filter(|task| task.product.get().is_none() && test(task))
                .collect::<Vec<_>>()
        };
        self.slice(&missing(&|task| task.is_cacheable && task.key.get().is_none()), false)?;
        let wanted = missing(&|task| task.is_cacheable);
        let keys: Vec<_> = wanted.iter().filter_map(|task| task.key.get().copied()).collect();
        for (task, entry) in wanted.iter().zip(store.fetch(&keys)) {
            task.take(entry);
        }
        for (task, product) in tasks.iter().filter_map(|task| Some((task, task.product.get()?))) {
            store.count(Some(product.time));
            observer.event(Event::Reused(&task.unit.title(self.program)));
        }

        let mut left = missing(&|_| true);
        observer.event(Event::Queued(left.len()));
        self.slice(&left, true)?;
        // The longest job must not be the last to start.
        left.order_by(|task| std::cmp::Reverse(task.unit.weight));
        let outcome = self.generate(&left);
        let made = left.iter().filter(|task| task.is_cacheable && !observer.interrupted());
        store.share(made.filter_map(|task| Some((*task.key.get()?, task.product.get()?.encode()))));
        outcome?;
        if let Ok(mut history) = self.history.lock() {
            tasks.iter().for_each(|task| history.add(self.program, task.unit, task.planned));
        }
        Ok(tasks.into_iter().filter_map(|task| task.product.into_inner()).collect())
    }

    /// Remembers what was compiled, for the next link to tell what has changed.
    pub(crate) fn finish(self) {
        self.history
            .into_inner()
            .into_iter()
            .for_each(|it| it.save(&self.session.store, self.program, self.target));
    }

    fn look_up<'u>(&self, unit: &'u Unit) -> Task<'u> {
        let (store, planned) = (&self.session.store, self.settings.and(unit.key(self.program)));
        let is_cacheable = self.flags.is_cacheable && !unit.reads_files(self.program);
        let key = match unit.has_coarse_key(self.program) {
            true => store.get(planned).and_then(|entry| postcard::from_bytes(&entry).ok()),
            false => Some(planned),
        };
        let (job, product) = Default::default();
        let task = Task {
            unit,
            planned,
            key: key.map_or_else(OnceLock::new, Into::into),
            is_cacheable,
            job,
            product,
        };
        task.take(key.filter(|_| is_cacheable).and_then(|key| store.get(key)));
        task
    }

    /// Gives each task its job, and its key if it had none.
    fn slice(&self, tasks: &[&Task], assembles: bool) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let (session, program) = (self.session, self.program);
        let files_of = |tasks: &[&Task]| -> BTreeSet<_> {
            let unsliced = tasks.iter().filter(|task| task.job.get().is_none());
            unsliced.flat_map(|task| task.unit.files(program, false)).collect()
        };
        read::load_texts(
            session,
            &Vec::from_iter(files_of(tasks).into_iter().map(|it| program.files[it])),
        )?;
        let size = tasks.len().div_ceil(session.pool.cores()).clamp(4, MOST_UNITS_AT_ONCE);
        let sliced = session.run_here(&Vec::from_iter(tasks.chunks(size)), |tasks, children| {
            let texts =
                files_of(tasks).into_iter().map(|file| Ok((file, program.files[file].text()?)));
            let texts: Vec<_> = texts.collect::<Result<_>>()?;
            let mut modules = Modules::default();
            for (file, text) in &texts {
                let module = Module::parse(text)
                    .map_err(|error| Error::input(program.files[*file].name, error))?;
                modules.insert(*file, module);
            }
            let jobs = tasks
                .iter()
                .map(|task| self.prepare(task, &modules))
                .collect::<Result<Vec<_>>>()?;
            let said = if assembles { self.backend.assemble(&jobs, children)? } else { Vec::new() };
            // LLVM only warns of debug information that it finds broken, and drops it.
            match jobs.iter().zip(said).find(|(_, said)| said.contains("warning: ")) {
                Some((job, said)) => {
                    Err(Error::input(&job.title, format!("clang doubts its IR:\n{said}")))
                }
                None => Ok(()),
            }
        });
        sliced.map(drop)
    }

    fn prepare<'t>(&self, task: &'t Task, modules: &Modules) -> Result<&'t Job> {
        if let Some(job) = task.job.get() {
            return Ok(job);
        }
        let (unit, store) = (task.unit, &self.session.store);
        let text = slice(self.program, self.target, unit, modules);
        let job = Job {
            folder: self.session.folder()?,
            title: unit.title(self.program),
            has_records: unit.has_records,
            is_trial: unit.form == Form::Trial,
            reads_files: !task.is_cacheable,
            text_hash: Key::of(&text),
        };
        if task.key.get().is_none() && task.is_cacheable {
            let form = [job.has_records, job.is_trial].map(u8::from);
            let key = *task.key.get_or_init(|| self.settings.and(job.text_hash).with(form));
            store.put(task.planned, &postcard::to_allocvec(&key).unwrap_or_default());
            task.take(store.get(key));
        }
        if task.product.get().is_none() {
            files::write(&job.path(backend::TEXT), text)?;
        }
        Ok(task.job.get_or_init(|| job))
    }

    fn generate(&self, tasks: &[&Task]) -> Result<()> {
        let Session { options, observer, store, pool, .. } = self.session;
        let memory = |task: &&Task| match options.launcher.is_empty() {
            true => MEMORY.0 + MEMORY.1 * task.unit.weight.min(u32::MAX.into()),
            false => 0,
        };
        let done = pool.run(
            tasks,
            || pool.compilers(),
            memory,
            &|| observer.interrupted(),
            |task, children| {
                let job = task.job.get().ok_or(Error::Interrupted)?;
                observer.event(Event::Compiling { unit: &job.title, reason: &self.reason(task) });
                let product = self.backend.generate(job, children)?;
                // The files of a large link's jobs could otherwise fill the disk.
                let _ = std::fs::remove_dir_all(job.path(""));
                if let Some(&key) = task.key.get().filter(|_| task.is_cacheable) {
                    store.put(key, &product.encode());
                }
                store.count(None);
                task.product.get_or_init(|| product);
                observer.event(Event::Finished);
                Ok(())
            },
        );
        done.map(drop)
    }

    fn reason(&self, task: &Task) -> Reason {
        match self
            .last
            .get_or_init(|| History::load(&self.session.store, self.program, self.target))
        {
            _ if self.session.options.cache.is_none() => Reason::NoCache,
            _ if !task.is_cacheable => Reason::UsesFiles,
            Some(last) => last.blame(self.program, self.settings, task.unit, task.planned),
            None => Reason::FirstLink,
        }
    }
}

impl Task<'_> {
    fn take(&self, entry: Option<Vec<u8>>) {
        if let Some(product) = entry.and_then(|entry| Product::decode(&entry)) {
            self.product.get_or_init(|| product);
        }
    }
}
