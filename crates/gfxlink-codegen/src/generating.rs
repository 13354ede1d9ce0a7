//! From planned modules to objects: out of the cache, or by running the compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use gfxlink_abi::target::Processor;
use serde::{Deserialize, Serialize};

use crate::cache::Key;
use crate::compiled::Object;
use crate::compiler::{OBJECT_LINKING, find_program};
use crate::error::{Error, Result};
use crate::events::{Event, Reason};
use crate::ir::{self, Plan};
use crate::process::Stop;
use crate::program::Unit;
use crate::reading;
use crate::session::{self, DRIVER_FLAGS, Session};

const INPUT: &str = "gfxlink-input.ll";
const OUTPUT: &str = "gfxlink-output.o";

/// It would delete the functions that only other files call.
const NEVER_PASSED: &str = "amdgpu-internalize-symbols";

/// One object to make.
pub(crate) enum Task<'a> {
    Module {
        unit: &'a Unit<'a>,
        part: usize,
        parts: usize,
        plan: Plan,
    },
    /// The few variables that are left of the files with no live code, and the first such input.
    Variables {
        text: String,
        input: usize,
    },
}

impl Task<'_> {
    pub(crate) fn plan(&self) -> Option<&Plan> {
        if let Self::Module { plan, .. } = self { Some(plan) } else { None }
    }

    /// No cache can know when such an object is stale, a launcher's included.
    fn reads_files(&self) -> bool {
        matches!(self, Self::Module { unit, .. } if unit.summary.reads_files())
    }

    fn label(&self) -> &str {
        match self {
            Self::Module { unit, .. } => unit.label(),
            Self::Variables { .. } => "the variables of the skipped files",
        }
    }

    /// The label, and the part if there are several.
    fn title(&self) -> String {
        match self {
            Self::Module { part, parts: parts @ 2.., .. } => {
                format!("{} (part {} of {parts})", self.label(), part + 1)
            }
            _ => self.label().to_owned(),
        }
    }

    /// Roughly how long it will take.
    fn size(&self) -> usize {
        let Self::Module { unit, plan, .. } = self else { return 0 };
        let is_dropped =
            |at| plan.edits.get(&at).is_some_and(|e| e.binding == ir::Binding::Dropped);
        let symbols = unit.summary.symbols.iter().enumerate();
        symbols.filter(|&(at, _)| !is_dropped(at)).map(|(_, symbol)| symbol.size).sum()
    }

    fn object(&self, bytes: Vec<u8>, diagnostics: &str) -> Object {
        let (Self::Module { unit: Unit { input, .. }, .. } | Self::Variables { input, .. }) = self;
        let name = self.label().to_owned();
        Object { input: *input, diagnostics: diagnostics.replace(INPUT, &name), name, bytes }
    }
}

/// How a file was last compiled, kept only to say why it is compiled again.
#[derive(Serialize, Deserialize)]
struct History {
    settings: String,
    plan: Plan,
}

pub(crate) struct Generator<'a> {
    session: &'a Session<'a>,
    flags: Vec<String>,
    /// Everything but the module that decides an object.
    settings: Key,
    launcher: Option<PathBuf>,
}

impl<'a> Generator<'a> {
    pub(crate) fn new(session: &'a Session, processor: Processor, separate: bool) -> Result<Self> {
        let options = session.options;
        let mut flags = vec![format!("-mcpu={processor}"), format!("-O{}", options.level)];
        // A bundle names sramecc before xnack and the driver may not, which must not miss the cache.
        let mut features: Vec<_> = options.features.iter().collect();
        features.sort_by_key(|feature| !feature.ends_with("sramecc"));
        for feature in features {
            flags.extend(["-Xclang", "-target-feature", "-Xclang", feature].map(String::from));
        }
        let is_ours =
            |option: &&str| option.contains(NEVER_PASSED) || option.contains(&OBJECT_LINKING[1..]);
        let passed = options.llvm_options.iter().map(String::as_str).filter(|o| !is_ours(o));
        for option in passed.chain(separate.then_some(OBJECT_LINKING)) {
            flags.extend(llvm_flags(option));
        }
        let launcher = options.launcher.first().map(|name| find_program(Path::new(name)));
        let mut settings = flags.iter().fold(session.key("settings"), Key::with);
        // An option such as -forceattrs-csv-path=FILE changes code by the file's contents.
        let values = options.llvm_options.iter().filter_map(|option| option.split_once('='));
        for (_, path) in values.filter(|(_, path)| Path::new(path).is_file()) {
            settings = settings.with(session::read(Path::new(path))?);
        }
        Ok(Self { session, flags, settings, launcher: launcher.transpose()? })
    }

    /// An object for each task, in order.
    pub(crate) fn generate(&self, tasks: &[&Task]) -> Result<Vec<Object>> {
        let observer = self.session.observer;
        let mut objects: Vec<_> = tasks.iter().map(|task| self.recall(task)).collect();
        let mut missing: Vec<_> = (0..tasks.len()).filter(|&at| objects[at].is_none()).collect();
        // The longest job must not be the last to start.
        missing.sort_by_cached_key(|&at| std::cmp::Reverse(tasks[at].size()));
        let found = tasks.iter().zip(&objects).filter(|(_, object)| object.is_some());
        found.for_each(|(task, _)| observer.event(Event::Reused(&task.title())));
        observer.event(Event::Queued(missing.len()));
        let made = self.session.run_jobs(&missing, |&at, stop| self.make(tasks[at], stop))?;
        missing.into_iter().zip(made).for_each(|(at, object)| objects[at] = Some(object));
        Ok(objects.into_iter().flatten().collect())
    }

    /// An object is stored under the text that was compiled. A task's own key leads to that, so a
    /// hit needs no decoding, and an edit that leaves a part's text alone does not recompile it.
    fn task_key(&self, task: &Task) -> Key {
        let key = self.settings.with("task");
        match task {
            Task::Module { unit, plan, .. } => {
                unit.bitcode.iter().fold(key, Key::with).with(format!("{plan:?}"))
            }
            Task::Variables { text, .. } => key.with(text),
        }
    }

    fn recall(&self, task: &Task) -> Option<Object> {
        self.recall_object(task, &self.session.recall(self.task_key(task))?)
    }

    /// An entry holds the diagnostics, a zero byte and the object.
    fn recall_object(&self, task: &Task, text_hash: &[u8]) -> Option<Object> {
        let mut entry = self.session.recall(self.settings.with(text_hash))?;
        let bytes = entry.split_off(entry.iter().position(|&byte| byte == 0)? + 1);
        entry.pop();
        Some(task.object(bytes, &String::from_utf8_lossy(&entry)))
    }

    fn make(&self, task: &Task, stop: Stop) -> Result<Object> {
        let (session, title) = (self.session, task.title());
        let text = match task {
            Task::Variables { text, .. } => text.clone(),
            Task::Module { unit, plan, .. } => {
                ir::rewrite(&reading::text(session, unit, stop)?, plan)
                    .map_err(|error| Error::input(unit.name, error))?
            }
        };
        if task.reads_files() {
            session.observer.event(Event::Compiling { file: &title, reason: &Reason::ReadsFiles });
            let (bytes, said) = self.compile(text, task, stop)?;
            session.observer.event(Event::Finished);
            return Ok(task.object(bytes, &said));
        }
        let text_hash = blake3::hash(text.as_bytes());
        let object = if let Some(object) = self.recall_object(task, text_hash.as_bytes()) {
            session.observer.event(Event::Reused(&title));
            object
        } else {
            session.observer.event(Event::Compiling { file: &title, reason: &self.reason(task) });
            let (bytes, said) = self.compile(text, task, stop)?;
            let entry = [said.as_bytes(), &[0], &bytes].concat();
            session.remember(self.settings.with(text_hash.as_bytes()), &entry);
            task.object(bytes, &said)
        };
        session.remember(self.task_key(task), text_hash.as_bytes());
        if let Task::Module { unit, plan, part, .. } = task {
            let history = History { settings: self.settings.to_string(), plan: plan.clone() };
            let entry = serde_json::to_vec(&history).unwrap_or_default();
            session.remember(self.history_key(unit, *part), &entry);
        }
        session.observer.event(Event::Finished);
        Ok(object)
    }

    /// The object, and what the compiler said.
    fn compile(&self, text: String, task: &Task, stop: Stop) -> Result<(Vec<u8>, String)> {
        let (session, file) = (self.session, task.label());
        let folder = session.folder()?;
        session::write(&folder.path().join(INPUT), text)?;
        let mut done = session.run(self.command(task, folder.path()), stop)?;
        done.output = done.output.replace(&format!("{}/", folder.path().display()), "");
        let said = done.output.trim_end().replace('\0', "");
        session::diagnostics(done, Path::new(INPUT), file)?;
        let bytes = std::fs::read(folder.path().join(OUTPUT)).unwrap_or_default();
        // A launcher can report success and deliver nothing, and that must not reach the cache.
        if let Err(error) = gfxlink_abi::code_object::CodeObject::parse(&bytes) {
            return Err(Error::input(file, format!("the compiler gave no object: {error}")));
        }
        Ok((bytes, said))
    }

    fn command(&self, task: &Task, folder: &Path) -> Command {
        let (mut command, files) = match self.launcher.as_ref().filter(|_| !task.reads_files()) {
            None => (self.session.clang(), folder),
            Some(launcher) => {
                let mut command = Command::new(launcher);
                command.args(&self.session.options.launcher[1..]).arg(&self.session.compiler.path);
                // A launcher's cache is keyed by the command line, so no random name may be on it.
                command.current_dir(folder);
                (command, Path::new(""))
            }
        };
        command.args(DRIVER_FLAGS).args(&self.flags);
        command.args(["-x", "ir", "-c"]).arg(files.join(INPUT)).arg("-o").arg(files.join(OUTPUT));
        command
    }

    fn history_key(&self, unit: &Unit, part: usize) -> Key {
        unit.bitcode.iter().fold(self.session.key("history"), Key::with).with(part.to_string())
    }

    fn reason(&self, task: &Task) -> Reason {
        if self.session.options.cache.is_none() {
            return Reason::NoCache;
        }
        let Task::Module { unit, plan, part, .. } = task else { return Reason::NewContents };
        let entry = self.session.recall(self.history_key(unit, *part));
        let Some(last) = entry.and_then(|entry| serde_json::from_slice::<History>(&entry).ok())
        else {
            return Reason::NewContents;
        };
        if last.settings != self.settings.to_string() {
            return Reason::Options;
        }
        let edits =
            |at| [plan, &last.plan].map(|plan| plan.edits.get(&at).copied().unwrap_or_default());
        let change = |(at, symbol): (usize, &ir::Symbol)| match edits(at) {
            [new, old] if new.binding != old.binding => Some(Reason::Use(symbol.name.clone())),
            [new, old] if new.limits != old.limits => Some(Reason::Limits(symbol.name.clone())),
            _ => None,
        };
        unit.summary.symbols.iter().enumerate().find_map(change).unwrap_or(Reason::Lost)
    }
}

/// Clang filters remarks by its own flags, and would drop those that LLVM's options ask for.
fn llvm_flags(option: &str) -> Vec<String> {
    match option.trim_start_matches('-').strip_prefix("pass-remarks") {
        Some(rest) if ["=", "-missed=", "-analysis="].iter().any(|kind| rest.starts_with(kind)) => {
            vec![format!("-Rpass{rest}")]
        }
        _ => vec!["-mllvm".into(), option.into()],
    }
}
