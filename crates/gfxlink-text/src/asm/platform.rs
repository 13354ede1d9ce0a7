//! The target and code object version of a file, from the options and its own directives.

use gfxlink_abi::code_object::target_of_isa_version;
use gfxlink_abi::header::Field;
use gfxlink_abi::metadata::{Dialect, Scale};
use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::{Accumulators, Feature, Mode, Processor, Target, WaveSize};

use super::Options;
use super::directive::{Block, Directive, Kind, Role, Value};
use super::parse::File;
use crate::metadata::read_yaml;

/// What a file without any sign of its version gets, as from clang 23.
const DEFAULT_VERSION: u8 = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Platform {
    pub(super) target: Option<Target>,
    pub(super) version: u8,
    /// `None` is the processor's default.
    pub(super) wave_size: Option<WaveSize>,
    /// The file is of the time of LLVM 5 or before.
    pub(super) is_early: bool,
}

impl Platform {
    /// `runs` says whether the directive at a position of the file's list takes effect.
    pub(super) fn of(
        file: &File,
        options: &Options,
        runs: impl Fn(usize) -> bool,
    ) -> Result<Self, Problem> {
        let settled = || file.directives.iter().filter(|directive| directive.is_settled());
        let has =
            |kind| file.directives.iter().enumerate().any(|(at, it)| it.kind == kind && runs(at));
        let has_block = |block| has(Kind::Metadata(block));
        let block =
            settled().find(|directive| directive.kind == Kind::Metadata(Block::MessagePack));
        let program =
            block.and_then(|block| Some(read_yaml(&block.operands[0].text()).ok()?.program));

        let mut target = options.target;
        for directive in settled() {
            target = merge(target, directive)?;
        }
        let target = target.or_else(|| parse_target(program.as_ref()?.target.as_ref()?).ok());
        let stated = settled().find(|directive| directive.kind == Kind::CodeObjectVersion);
        let stated = stated.map(|directive| directive.operands[0].number_in(2..=6)).transpose()?;
        let is_early =
            [Block::Runtime, Block::HsaRuntime, Block::V2Early].into_iter().any(has_block);
        let old_kinds =
            [Kind::Header, Kind::NoteVersion, Kind::IsaVersion, Kind::IsaName, Kind::HsaKernel];
        let is_old = is_early || has_block(Block::V2) || old_kinds.into_iter().any(has);
        let kernels = program.iter().flat_map(|program| program.kernels());
        let sizes = kernels.filter_map(|kernel| kernel.wave_size);
        let wave_size =
            wave_size(options, target, sizes.chain(settled().filter_map(header_wave_size)))?;
        let version =
            match (options.version.or(stated.map(|n| n as u8)), program.map(|p| p.dialect)) {
                (Some(version), _) => version,
                _ if target.is_some_and(|target| target.processor.is_generic()) => DEFAULT_VERSION,
                // Assembly for today's runtimes often still states version 1,0.
                (_, Some(Dialect::V3)) if has(Kind::Info) || !could_be_v3(target) => {
                    DEFAULT_VERSION
                }
                (_, Some(dialect)) => dialect.code_object_version(),
                _ if is_old => 2,
                _ => DEFAULT_VERSION,
            };
        if let Some(target) = target.filter(|target| target.processor.is_generic() && version < 6) {
            let message = format!("{target} needs code object version 6, not {version}");
            return Err(Problem::error(0, message));
        }
        Ok(Self { target, version, wave_size, is_early })
    }

    /// Checks a target or version that was not known until a macro or condition was run.
    pub(super) fn confirm(&self, directive: &Directive) -> Result<(), Problem> {
        let (is_same, flag) = match directive.kind {
            Kind::Target => (merge(self.target, directive)? == self.target, "--mcpu"),
            _ => {
                let stated = directive.operands[0].number_in(2..=6)?;
                (stated == self.version.into(), "--code-object-version")
            }
        };
        let message = format!(
            "gfxlink must know this before it assembles: state it outside macros and conditions, \
             or give the same with {flag}"
        );
        if is_same { Ok(()) } else { Err(Problem::error(directive.span.start, message)) }
    }

    /// The major, minor and stepping that the processor's name spells.
    pub(super) fn isa_version(&self, at: usize) -> Result<[u32; 3], Problem> {
        let unknown = "this directive needs to know the processor: give one with --mcpu";
        let processor = self.target.ok_or_else(|| Problem::error(at, unknown))?.processor;
        let mut digits = processor.name().chars().rev().map(|digit| digit.to_digit(16));
        match (digits.next().flatten(), digits.next().flatten()) {
            (Some(stepping), Some(minor)) => Ok([processor.generation().into(), minor, stepping]),
            _ => Err(Problem::error(at, format!("code object version 2 has no {processor}"))),
        }
    }

    pub(super) fn e_flags(&self) -> u32 {
        match self.target {
            Some(target) if !(self.is_early && self.version == 2) => {
                let generic_version = u32::from(target.processor.is_generic());
                target.e_flags(self.version) | generic_version << 24
            }
            _ => 0,
        }
    }
}

fn header_wave_size(directive: &Directive) -> Option<Scale> {
    let mut fields = directive.operands.iter();
    match fields.rfind(|operand| operand.role == Role::Field(Field::WAVE_SIZE_LOG2))?.value {
        Value::Number(exponent) => exponent?.try_into().ok().map(Scale::Log2),
        Value::Text(_) => None,
    }
}

/// The option's size or the one that all kernels state, unless it is the processor's default.
fn wave_size(
    options: &Options,
    target: Option<Target>,
    stated: impl Iterator<Item = Scale>,
) -> Result<Option<WaveSize>, Problem> {
    let Some(Target { processor, .. }) = target else { return Ok(None) };
    if let Some(size) = options.wave_size.filter(|&size| !processor.supports(size)) {
        let message = format!("{processor} has no waves of {} lanes", size.lanes());
        return Err(Problem::error(0, message));
    }
    let mut stated = stated.map(|size| size.value().and_then(WaveSize::from_lanes));
    let shared = stated.next().flatten().filter(|&first| stated.all(|size| size == Some(first)));
    let usual = Mode::default_for(processor).wave_size;
    Ok(options.wave_size.or(shared).filter(|&size| size != usual && processor.supports(size)))
}

/// Version 3 went out of use before these processors came, and could not turn a feature off.
fn could_be_v3(target: Option<Target>) -> bool {
    let is_old = |p: Processor| p.generation() <= 10 && p.accumulators() != Accumulators::Unified;
    target
        .is_none_or(|t| is_old(t.processor) && t.xnack != Feature::Off && t.sramecc != Feature::Off)
}

fn merge(known: Option<Target>, directive: &Directive) -> Result<Option<Target>, Problem> {
    let stated = match (directive.kind, &directive.operands[..]) {
        (Kind::Target | Kind::IsaName, [name]) => {
            parse_target(&name.text()).map_err(|message| name.error(message))?
        }
        // LLVM copies these numbers to the note whatever the processor is.
        (Kind::IsaVersion, [major, minor, stepping, ..]) if known.is_none() => {
            return Ok(target_of_isa_version(major.u32()?, minor.u32()?, stepping.u32()?).ok());
        }
        _ => return Ok(known),
    };
    let Some(mut target) = known else { return Ok(Some(stated)) };
    match (target.xnack.merge(stated.xnack), target.sramecc.merge(stated.sramecc)) {
        (Some(xnack), Some(sramecc)) if target.processor == stated.processor => {
            (target.xnack, target.sramecc) = (xnack, sramecc);
            Ok(Some(target))
        }
        _ => {
            Err(directive.operands[0].error(format!("the target {stated} does not match {target}")))
        }
    }
}

/// Also reads the spellings from before version 4: `gfx906+xnack+sram-ecc`, and `gfx901`.
fn parse_target(text: &str) -> Result<Target, String> {
    let text = text.replace("+xnack", ":xnack+").replace("+sram-ecc", ":sramecc+");
    text.parse::<Target>().or_else(|cause| {
        let stepping = text.rsplit_once("gfx90").and_then(|(_, digit)| digit.parse().ok());
        let old = stepping.and_then(|stepping| target_of_isa_version(9, 0, stepping).ok());
        old.ok_or_else(|| cause.to_string())
    })
}
