//! Writes a file again without the code for other GPUs.
//!
//! The result is a list of [`Pieces`], most of them borrowed from the input, so that a large file
//! is never held in memory. Each format has a module that splits its bytes, has the parts pruned,
//! and joins what comes back. A part that needs no change comes back as `None`, and is copied.
//!
//! ```
//! use gfxlink_inspect::prune::{Request, prune};
//!
//! # let bundle = gfxlink_testkit::sample("containers/bundle.bin");
//! let pruned = prune(&bundle, &Request::new(vec!["gfx900".parse().unwrap()])).unwrap();
//! assert!(pruned.contents.to_vec().len() < bundle.len());
//! ```

mod archive;
mod bundle;
mod elf;
mod keep;
mod offload;
mod pieces;
mod refusal;
mod report;
mod series;
mod task;
mod wheel;

pub use keep::{Gpu, GpuError};
pub use pieces::Pieces;
pub use refusal::{Cause, Refusal};
pub use report::{Decision, Fate, Leftover, Report, Total};

use crate::container::format::Format;
use crate::container::inflate::Inflater;
use crate::container::part::Label;
use crate::container::{Options, Place};
use task::Task;

/// How bundles are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repack {
    /// Compressed if they were.
    #[default]
    AsBefore,
    /// Compressed, with zstd.
    Compress,
    /// Plain.
    Decompress,
}

/// What to keep, and how.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The GPUs that keep their code. With none, all do.
    pub gpus: Vec<Gpu>,
    /// How bundles are written.
    pub repack: Repack,
    /// Whether SPIR-V goes from a bundle that has machine code for all the GPUs.
    pub drop_spirv: bool,
    /// Whether a bundle may lose all its code.
    pub allow_empty: bool,
    /// Whether a member of an archive or wheel that is refused is copied as it is.
    pub keep_going: bool,
    /// The limits on decompression.
    pub options: Options<'a>,
    /// Called for each code object that is decided on.
    pub progress: &'a (dyn Fn() + Sync),
}

impl Request<'_> {
    /// Keeps the code for these GPUs, with the safe choice for all else.
    pub fn new(gpus: Vec<Gpu>) -> Self {
        Self {
            gpus,
            repack: Repack::AsBefore,
            drop_spirv: false,
            allow_empty: false,
            keep_going: false,
            options: Options::default(),
            progress: &|| {},
        }
    }
}

/// A pruned file.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pruned<'a> {
    /// Its bytes.
    pub contents: Pieces<'a>,
    /// What stayed and what went.
    pub report: Report,
}

/// The new bytes of a part, or `None` if it stays as it is.
type Rewritten<'a> = Result<Option<Pieces<'a>>, Refusal>;

/// Prunes a bundle, an ELF object, library or executable, an archive or a wheel, on all cores.
///
/// # Errors
/// The first part that cannot be rewritten safely; or else every bundle that would lose all its
/// code, unless that is allowed. A file without any bundle is refused too.
pub fn prune<'a>(bytes: &'a [u8], request: &Request) -> Result<Pruned<'a>, Vec<Refusal>> {
    let inflater = Inflater::new(request.options.max_inflated, bytes.len());
    let mut task = Task::new(request, &inflater);
    let format = Format::of(bytes);
    let rewritten = match format {
        Some(Format::Zip) => wheel::prune(&mut task, bytes),
        _ => file(&mut task, bytes),
    };
    let rewritten = rewritten.map_err(|refusal| vec![refusal])?;
    let report = task.report;
    if report.decisions.is_empty() {
        let (place, cause) = match (format, report.leftovers.into_iter().next()) {
            (Some(Format::CodeObject), _) => (Place::default(), Cause::LoneCodeObject),
            (Some(Format::Kpack), _) => (Place::default(), Cause::Kpack),
            (Some(Format::Bitcode), _) => (Place::default(), Cause::Only(Leftover::Bitcode)),
            (_, Some((place, leftover))) => (place, Cause::Only(leftover)),
            (_, None) => (Place::default(), Cause::NoBundle),
        };
        return Err(vec![Refusal::from(cause).within(&place)]);
    }
    let emptied = report.decisions.iter().filter(|it| it.is_emptied && !request.allow_empty);
    let emptied: Vec<_> = emptied.map(Refusal::emptied).collect();
    if !emptied.is_empty() {
        return Err(emptied);
    }
    Ok(Pruned { contents: rewritten.unwrap_or_else(|| bytes.into()), report })
}

/// Prunes a file that is no wheel.
fn file<'a>(task: &mut Task, bytes: &'a [u8]) -> Rewritten<'a> {
    match Format::of(bytes) {
        Some(Format::Archive) => archive::prune(task, bytes),
        _ => member(task, bytes),
    }
}

/// Prunes a file that has no members.
fn member<'a>(task: &mut Task, bytes: &'a [u8]) -> Rewritten<'a> {
    match Format::of(bytes) {
        Some(Format::Series) => {
            Ok(series::prune(task, bytes, series::Style::Clang)?.map(|packed| packed.contents))
        }
        Some(Format::Host) => elf::prune(task, bytes),
        Some(_) => {
            task.leave(Label::None, bytes);
            Ok(None)
        }
        None => Ok(None),
    }
}
