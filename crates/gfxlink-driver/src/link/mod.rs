//! Linking: from ld's command line, or inputs in memory, to a code object.

mod args;
mod bitcode;
mod events;
mod files;
mod flags;
mod kernel;
mod log;
mod lto;
mod other_flags;
mod quoting;
mod request;
mod response;
mod temps;
mod write;

use std::borrow::Cow;
use std::time::Duration;

use gfxlink_abi::target::Target;
use gfxlink_linker::{Analysis, Input, Options, PhaseTimer, without_threads};

use crate::observer::go_on;
use crate::output::{self, Inputs};
use crate::threads::{Pinning, Threads};
use crate::{Error, Message, Observer, Result, input, process, text};
use files::Files;
pub use flags::help;
pub use kernel::Kernel;
use log::Log;
pub use request::{Printing, Request};

/// What came of a link. All but `result` is there even if it is refused, as far as it got.
#[derive(Debug)]
#[non_exhaustive]
pub struct Link {
    /// The code object. It is empty if the request names a file for it.
    pub result: Result<Vec<u8>>,
    /// The target that the inputs agree on.
    pub target: Option<Target>,
    /// The kernels, in the order of the inputs.
    pub kernels: Vec<Kernel>,
    /// The warnings and notes.
    pub warnings: Vec<Message>,
    /// How long each phase took. The phases' names may change between releases.
    pub phases: Vec<(&'static str, Duration)>,
}

impl Link {
    /// The warnings and notes, and then the errors.
    pub fn messages(&self) -> Vec<Message> {
        let errors = self.result.as_ref().err().map(Error::messages).unwrap_or_default();
        self.warnings.iter().cloned().chain(errors).collect()
    }
}

/// Links. A few small objects start no thread, and only bitcode starts other programs.
pub fn link(request: &Request<'_>, observer: &dyn Observer) -> Link {
    let log = Log::new(request, observer);
    let mut facts = Facts { timer: PhaseTimer::start(), target: None, kernels: Vec::new() };
    let result = request.validate().and_then(|()| Job::open(request, &log)).and_then(|job| {
        let result = job.link(&mut facts);
        process::dispose(job);
        result
    });
    let Facts { timer, target, kernels } = facts;
    Link { result, target, kernels, warnings: log.into_messages(), phases: timer.phases().into() }
}

/// Analyses a link, which may be one that is refused, and writes nothing.
pub(crate) fn analyze<T: Send>(
    request: &Request<'_>,
    observer: &dyn Observer,
    then: impl FnOnce(&[Input<'_>], &Analysis<'_>) -> Result<T> + Send,
) -> Result<T> {
    let log = Log::new(request, observer);
    let job = Job::open(request, &log)?;
    job.with_inputs(|inputs| {
        let compiled = bitcode::compile(request, &job.options, &inputs, &log)?;
        let inputs = compiled.as_ref().map(|it| it.link_inputs(&inputs)).unwrap_or(inputs);
        then(&inputs, &gfxlink_linker::analyze(&inputs, &job.options).map_err(Error::Refused)?)
    })
}

/// What a link finds out on its way.
struct Facts {
    timer: PhaseTimer,
    target: Option<Target>,
    kernels: Vec<Kernel>,
}

/// A link whose inputs are open.
struct Job<'s, 'a> {
    request: &'s Request<'a>,
    options: Cow<'s, Options>,
    files: Files<'a>,
    /// Every file that it reads.
    read: Inputs,
    log: &'s Log<'s>,
    /// They are there if opening the files was worth them.
    threads: Option<Threads>,
}

impl<'s, 'a> Job<'s, 'a> {
    fn open(request: &'s Request<'a>, log: &'s Log<'s>) -> Result<Self> {
        let options = with_version_scripts(request)?;
        let threads = (request.operands.len() >= files::MANY).then(|| start_threads(request));
        let files = match &threads {
            Some(threads) => threads.run(|| Files::open(request)),
            None => Files::open(request),
        }?;
        let mut read = Inputs::default();
        files.add_to(&mut read);
        request.side_inputs().for_each(|path| read.add_path(path));
        Ok(Self { request, options, files, read, log, threads })
    }

    /// Runs work on the inputs, with threads unless starting them would take longer than they save.
    fn with_inputs<T: Send>(&self, work: impl FnOnce(Vec<Input<'_>>) -> T + Send) -> T {
        let inputs = self.files.inputs();
        match &self.threads {
            Some(threads) => threads.run(|| work(inputs)),
            None if is_small(&inputs) => without_threads(|| work(inputs)),
            None => start_threads(self.request).run(|| work(inputs)),
        }
    }

    fn link(&self, facts: &mut Facts) -> Result<Vec<u8>> {
        let Self { request, read, log, .. } = self;
        // Writing checks this again, but only after the compilers have run.
        request.protect(read)?;
        self.with_inputs(|inputs| {
            facts.timer.lap("open");
            let is_small = self.threads.is_none() && is_small(&inputs);
            let compiled = bitcode::compile(request, &self.options, &inputs, log)?;
            if let Some(compiled) = &compiled {
                bitcode::write_side_files(request, compiled, read, log)?;
                match (compiled.emitted(), &request.output) {
                    (Some(bytes), Some(path)) => {
                        return output::write_file(path, bytes, read).map(|()| Vec::new());
                    }
                    (Some(bytes), None) => return Ok(bytes.into()),
                    (None, _) => {}
                }
            }
            let inputs = compiled.as_ref().map(|it| it.link_inputs(&inputs)).unwrap_or(inputs);
            facts.timer.lap("compile");
            // On a thread of the pool, the serial steps find their data in that core's cache.
            if is_small {
                self.link_objects(&inputs, facts)
            } else {
                rayon::scope(|_| self.link_objects(&inputs, facts))
            }
        })
    }

    fn link_objects(&self, inputs: &[Input<'_>], facts: &mut Facts) -> Result<Vec<u8>> {
        go_on(self.log.observer)?;
        let analysis = gfxlink_linker::analyze(inputs, &self.options)
            .inspect_err(|report| self.log.add_warnings(report))
            .map_err(Error::Refused)?;
        facts.timer.include(analysis.phases());
        facts.target = Some(analysis.target());
        if !self.request.omits_kernels {
            facts.kernels = analysis.kernels().iter().map(|it| Kernel::new(it, inputs)).collect();
        }
        self.log.add_warnings(analysis.report());
        let result = analysis.lay_out().map_err(Error::Refused).and_then(|image| {
            facts.timer.lap("lay out");
            self.log.checkpoint()?;
            let bytes =
                write::write(self.request, &image, &self.files, &self.read, self.log.observer);
            process::dispose(image);
            facts.timer.lap("write");
            bytes
        });
        process::dispose(analysis);
        result
    }
}

fn start_threads(request: &Request<'_>) -> Threads {
    Threads::start(request.threads, Pinning::ToCores)
}

fn is_small(inputs: &[Input<'_>]) -> bool {
    inputs.len() < files::MANY
        && inputs.iter().map(|input| input.bytes().len()).sum::<usize>() < 1 << 20
        && inputs.iter().all(|input| input.bytes().starts_with(&object::elf::ELFMAG))
}

fn with_version_scripts<'s>(request: &'s Request<'_>) -> Result<Cow<'s, Options>> {
    let mut options = Cow::Borrowed(&request.options);
    for path in &request.version_scripts {
        let contents = input::open(path)?;
        // Its comments may be in any encoding.
        let (text, _) = gfxlink_text::source::decode(&contents);
        text::check_is_text(path, text.as_bytes())?;
        let script = options.to_mut().version_script.get_or_insert_default();
        script.add(&text).map_err(|error| Error::at(path, error))?;
    }
    Ok(options)
}
