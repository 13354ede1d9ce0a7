//! The programs that turn a unit's text into an object.
//!
//! `ld.lld` reads no IR text, so clang assembles it first. `ld.lld` then runs LTO on it as on a whole
//! program. With `-r` it hides and drops nothing, and `--lto-obj-path` keeps the object as the
//! compiler wrote it. Without an `ld.lld`, clang compiles the text, by another pipeline than LTO's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use gfxlink_abi::code_object::CodeObject;

use super::flags::Flags;
use super::{Job, Product};
use crate::error::{Error, Result};
use crate::read;
use crate::resolve::Target;
use crate::session::Session;
use crate::toolchain::{Children, Finished, OBJECT_LINKING, files, find_program, tune_allocator};
use crate::verify;

/// The files in a job's folder.
pub(super) const TEXT: &str = "unit.ll";
const BITCODE: &str = "unit.bc";
const OBJECT: &str = "unit.o";
const OUTPUT: &str = "output";
const OPTIMIZED: &str = "output.0.5.precodegen.bc";
const RECORD: &str = "record";

pub(crate) trait Backend: Sync {
    /// Prepares several jobs on this machine. Returns what it has to say of each.
    fn assemble(&self, jobs: &[&Job], children: &Children) -> Result<Vec<String>>;

    fn generate(&self, job: &Job, children: &Children) -> Result<Product>;
}

pub(crate) struct Llvm<'a> {
    session: &'a Session<'a>,
    triple: &'a str,
    flags: &'a Flags,
    launcher: Option<PathBuf>,
}

impl<'a> Llvm<'a> {
    pub(crate) fn new(
        session: &'a Session<'a>,
        target: &'a Target,
        flags: &'a Flags,
    ) -> Result<Self> {
        let launcher = session.options.launcher.first().map(|name| find_program(Path::new(name)));
        Ok(Self { session, triple: &target.triple, flags, launcher: launcher.transpose()? })
    }

    /// The program and its arguments.
    fn words(&self, job: &Job) -> Vec<OsString> {
        let toolchain = &self.session.toolchain;
        let file =
            |flag: &str, name| OsString::from_iter([flag.as_ref(), job.path(name).as_os_str()]);
        let mut words: Vec<OsString> =
            vec![toolchain.lld.as_ref().unwrap_or(&toolchain.clang).into()];
        words.extend(self.flags.words.iter().map(Into::into));
        if job.has_records {
            words.extend(["-mllvm", OBJECT_LINKING].map(Into::into));
        }
        if toolchain.lld.is_none() {
            words.extend([
                "-x".into(),
                "ir".into(),
                "-c".into(),
                file("", TEXT),
                file("-o", OBJECT),
            ]);
            return words;
        }
        words.extend(job.is_trial.then(|| "--save-temps=precodegen".into()));
        let record = self.session.options.keeps_optimization_record;
        words.extend(record.then(|| file("-plugin-opt=opt-remarks-filename=", RECORD)));
        words.extend([
            file("--lto-obj-path=", OBJECT),
            file("", BITCODE),
            "-o".into(),
            file("", OUTPUT),
        ]);
        words
    }

    fn run(&self, job: &Job, children: &Children) -> Result<Finished> {
        let words = self.words(job);
        let launcher = self.launcher.as_ref().filter(|_| !job.reads_files);
        let mut command = Command::new(launcher.map_or(&*words[0], |path| path.as_os_str()));
        match launcher {
            Some(_) => command.args(&self.session.options.launcher[1..]).args(&words),
            None => tune_allocator(&mut command).args(&words[1..]).env("TMPDIR", job.path("")),
        };
        let mut done = children.run(command)?;
        done.output = done.output.replace(&*job.path("").to_string_lossy(), "");
        let Some(name) = launcher.and_then(|path| path.file_name()) else { return Ok(done) };
        // What a launcher such as srun says of its queue is not the compiler's, and must not be cached.
        let prefix = format!("{}: ", name.display());
        let said: String =
            done.output.split_inclusive('\n').filter(|it| !it.starts_with(&prefix)).collect();
        match done.status.success() {
            true => Ok(Finished { output: said, ..done }),
            // Only a compiler that names an error has judged the unit.
            false if said.to_lowercase().contains("error") && done.status.code() < Some(128) => {
                Ok(done)
            }
            false => Err(Error::killed(&job.title, done)),
        }
    }

    /// A job that is killed says nothing about its unit, so it is tried once more.
    fn run_to_end(&self, job: &Job, children: &Children) -> Result<String> {
        let attempt = || match self.run(job, children)? {
            done if done.status.success() => Ok(done.output),
            done => Err(Error::compiler(&job.title, done)),
        };
        match attempt() {
            Err(Error::Killed { .. }) => attempt(),
            result => result,
        }
    }
}

impl Backend for Llvm<'_> {
    fn assemble(&self, jobs: &[&Job], children: &Children) -> Result<Vec<String>> {
        if self.session.toolchain.lld.is_none() {
            return Ok(vec![String::new(); jobs.len()]);
        }
        let (paths, names): (Vec<_>, Vec<_>) =
            jobs.iter().map(|job| (job.path(TEXT), &*job.title)).unzip();
        self.session.convert(self.triple, "-emit-llvm-bc", &paths, &names, children)
    }

    fn generate(&self, job: &Job, children: &Children) -> Result<Product> {
        let start = Instant::now();
        let said = self.run_to_end(job, children)?;
        let mut product = Product { diagnostics: said.trim_end().into(), ..Product::default() };
        let read = |name| std::fs::read(job.path(name)).unwrap_or_default();
        if self.flags.emits_no_object {
            // Assembly goes to a file of its own from some version on.
            let emitted = [&format!("{OUTPUT}.lto.s"), OUTPUT]
                .map(|it| job.path(it))
                .into_iter()
                .find(|it| it.exists());
            return Ok(Product {
                object: files::read(&emitted.unwrap_or(job.path(OUTPUT)))?,
                ..product
            });
        }
        (product.object, product.record) = (read(OBJECT), read(RECORD));
        // A launcher can report success and deliver nothing, and that must not reach the cache.
        if let Err(error) = CodeObject::parse(&product.object) {
            return Err(Error::input(&job.title, format!("the compiler gave no object: {error}")));
        }
        if job.is_trial {
            let optimized = job.path(OPTIMIZED);
            read::print(self.session, self.triple, &[&optimized], &[&job.title], children)?;
            let remains = verify::remains(&files::read_text(&optimized.with_extension("ll"))?);
            product.remains = remains.map_err(|error| Error::input(&job.title, error))?;
        }
        Ok(Product { time: start.elapsed(), ..product })
    }
}
