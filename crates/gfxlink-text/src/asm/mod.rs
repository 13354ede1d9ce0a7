//! The assembler directives for metadata of every generation.
//!
//! gfxlink reads these directives itself and lowers them to plain data. If the rest of the file is
//! labels, data, and symbol and section directives, it also writes the object. Instructions and
//! macros need an outside [`Assembler`], which never sees the directives.
//!
//! ```
//! use gfxlink_abi::{code_object::CodeObject, info};
//! use gfxlink_text::asm::{Options, assemble};
//!
//! let text = ".amdgpu_info f\n  .amdgpu_num_vgpr 4 * 6\n.end_amdgpu_info\n";
//! let object = assemble(text, &Options::default(), None).output.unwrap();
//! let records = info::read(&CodeObject::parse(&object)?)?;
//! assert_eq!(records[0].resources.unwrap().vgprs, 24);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod comments;
mod constants;
mod cursor;
mod directive;
mod encode;
mod expression;
mod include;
mod job;
mod legacy;
mod lowered;
mod meaning;
mod native;
mod parse;
mod platform;
mod print;
mod probe;
mod unit;

use gfxlink_abi::metadata::Machine;
use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::{Target, WaveSize};

pub use include::{Include, files_named, find_includes};
pub use print::print_info;

use crate::Outcome;
use crate::metadata::Reading;
use job::Job;
use meaning::Meaning;
use probe::Run;
use unit::Unit;

/// What the command line says of a file. What it leaves open, the file's directives decide.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The processor and its features.
    pub target: Option<Target>,
    /// The code object version, from 2 to 6.
    pub version: Option<u8>,
    /// The wave size of the instructions, on a processor that has two.
    pub wave_size: Option<WaveSize>,
}

/// What an [`Assembler`] is to assemble for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The processor and its features.
    pub target: Target,
    /// The code object version, from 4 on.
    pub version: u8,
    /// The wave size, if it is not the processor's default.
    pub wave_size: Option<WaveSize>,
}

/// An LLVM assembler for `amdgcn-amd-amdhsa`.
pub trait Assembler {
    /// Makes an object. The problems' offsets are those of `text`.
    fn assemble(&self, text: &str, settings: &Settings) -> Outcome<Vec<u8>>;
}

/// Assembles a file into a relocatable object.
pub fn assemble(
    text: &str,
    options: &Options,
    assembler: Option<&dyn Assembler>,
) -> Outcome<Vec<u8>> {
    Outcome::of(|problems| {
        let mut job = Job::new(text, options, assembler)?;
        let unit = job.understand(probe::settled_runs(&job.file))?;
        problems.extend(unit.findings());
        if problems.iter().any(Problem::is_error) {
            return Err(Vec::new());
        }
        let lowered = encode::lower(&job.file, &unit, &job.platform).map_err(|p| vec![p])?;
        let mut object = job.run(&lowered, problems)?;
        encode::mark(&mut object, &unit, &job.platform).map_err(|problem| vec![problem])?;
        Ok(object)
    })
}

/// The file as LLVM would print it: without comments, with each directive in canonical form and
/// the `.amdgpu_info` blocks merged at the end. Macros and conditions are not expanded.
pub fn canonicalize(text: &str, options: &Options) -> Outcome<String> {
    Outcome::of(|problems| {
        let Job { file, platform, .. } = Job::new(text, options, None)?;
        let runs = file.directives.iter().cloned().enumerate();
        let runs = runs.filter(|(_, directive)| directive.is_settled());
        let runs: Vec<_> = runs.map(|(index, directive)| Run { index, directive }).collect();
        let unit = Unit::new(&file, &runs, &platform)?;
        problems.extend(unit.findings());
        Ok(print::print_file(&file, &unit))
    })
}

/// Whether a text is assembly with directives for metadata, and not bare YAML.
pub fn has_directives(text: &str) -> bool {
    let mut words =
        text.lines().filter_map(|line| line.split_whitespace().find(|w| !w.ends_with(':')));
    words.any(|word| {
        [".amdgpu_", ".amd_", ".amdgcn_", ".amdhsa_", ".hsa_code_", ".include"]
            .iter()
            .any(|p| word.starts_with(p))
    })
}

/// The metadata of a file's blocks, joined, and what its other directives say of the code.
///
/// The reading's offsets are those of `text`, and its problems are left in it.
pub fn read_metadata(
    text: &str,
    options: &Options,
    assembler: Option<&dyn Assembler>,
) -> Outcome<(Option<Reading>, Machine)> {
    Outcome::of(|problems| {
        let mut job = Job::new(text, options, assembler)?;
        // Only the assembler can tell that an included file has no more metadata.
        let runs = probe::settled_runs(&job.file).filter(|_| !job.file.has_includes);
        let Unit { effects, mut machine, .. } = job.understand(runs)?;
        if let Some(at) = job.file.first_descriptor
            && let Err(cause) = job.add_descriptors(&mut machine)
        {
            problems.push(Problem::warning(at, format!("descriptors are not checked: {cause}")));
        }
        let readings = effects.into_iter().filter_map(|effect| match effect.meaning {
            Meaning::Metadata { reading, .. } => Some(*reading),
            _ => None,
        });
        Ok((Reading::join_newest(readings.collect()), machine))
    })
}
