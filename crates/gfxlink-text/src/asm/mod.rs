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
use gfxlink_abi::target::{Feature, Target};

pub use print::print_info;

use crate::Outcome;
use crate::metadata::Reading;
use lowered::Lowered;
use meaning::Meaning;
use parse::File;
use platform::Platform;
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
}

/// An LLVM assembler for `amdgcn-amd-amdhsa`.
pub trait Assembler {
    /// Makes an object of a version from 4 on. The problems' offsets are those of `text`.
    fn assemble(&self, text: &str, target: Target, version: u8) -> Outcome<Vec<u8>>;
}

/// Assembles a file into a relocatable object.
pub fn assemble(
    text: &str,
    options: &Options,
    assembler: Option<&dyn Assembler>,
) -> Outcome<Vec<u8>> {
    Outcome::of(|problems| {
        let job = Job::new(text, options, assembler)?;
        let unit = job.understand()?;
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
        [".amdgpu_", ".amd_", ".amdgcn_", ".amdhsa_", ".hsa_code_"]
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
    Outcome::of(|_| {
        let Unit { effects, machine, .. } = Job::new(text, options, assembler)?.understand()?;
        let readings = effects.into_iter().filter_map(|effect| match effect.meaning {
            Meaning::Metadata { reading, .. } => Some(*reading),
            _ => None,
        });
        Ok((Reading::join_newest(readings.collect()), machine))
    })
}

struct Job<'a> {
    file: File,
    platform: Platform,
    assembler: Option<&'a dyn Assembler>,
}

impl<'a> Job<'a> {
    fn new(
        text: &str,
        options: &Options,
        assembler: Option<&'a dyn Assembler>,
    ) -> Result<Self, Vec<Problem>> {
        let file = parse::parse(text)?;
        let platform = Platform::of(&file, options).map_err(|problem| vec![problem])?;
        Ok(Self { file, platform, assembler })
    }

    fn understand(&self) -> Result<Unit, Vec<Problem>> {
        let runs = match probe::settled_runs(&self.file) {
            Some(runs) => runs,
            None => {
                // The real assembly repeats any warning.
                let object =
                    self.run(&probe::lower(&self.file, &self.platform), &mut Vec::new())?;
                probe::read(&self.file, &object).map_err(|problem| vec![problem])?
            }
        };
        Unit::new(&self.file, &runs, &self.platform)
    }

    fn run(&self, lowered: &Lowered, warnings: &mut Vec<Problem>) -> Result<Vec<u8>, Vec<Problem>> {
        let needs = |at, what: &str| {
            vec![lowered.locate(Problem::error(at, format!("this line needs {what}")))]
        };
        let at = match native::assemble(&lowered.text, &self.platform) {
            Ok(object) => return Ok(object),
            Err(native::Stop::Mistake(problem)) => return Err(vec![lowered.locate(problem)]),
            Err(native::Stop::NeedsLlvm(at)) => at,
        };
        let assembler = self.assembler.ok_or_else(|| {
            needs(
                at,
                "an LLVM assembler: put llvm-mc or clang on PATH, or name one with --assembler",
            )
        })?;
        let mut target = (self.platform.target).ok_or_else(|| {
            needs(at, "an LLVM assembler, and that a processor: give one with --mcpu")
        })?;
        if self.platform.version < 4 && target.xnack == Feature::Any {
            // Before version 4 a feature that was not on was off, which frees registers.
            target.xnack = Feature::Off;
        }
        let outcome = assembler.assemble(&lowered.text, target, self.platform.version.max(4));
        let problems = outcome.problems.into_iter().map(|problem| lowered.locate(problem));
        match outcome.output {
            Some(object) => {
                warnings.extend(problems);
                Ok(object)
            }
            None => Err(problems.collect()),
        }
    }
}
