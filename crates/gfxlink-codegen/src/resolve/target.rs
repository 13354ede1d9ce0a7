//! The GPU that a program is compiled for, and how each function runs on it.

use gfxlink_abi::target::{Mode, Processor, WaveSize};

use super::Program;
use crate::error::{Error, Result};
use crate::ir::Kind;
use crate::options::Options;
use crate::read::{Features, Symbol, triple};

pub(crate) struct Target {
    pub(crate) processor: Processor,
    pub(crate) triple: String,
    pub(crate) data_layout: String,
    /// The compiler takes some facts of a module from the link's features, not its functions'.
    pub(crate) missing_feature: Option<&'static str>,
    /// Those of the link, for a function that has none.
    features: Features,
}

impl Target {
    /// The compiler would build each function for its own processor, without a word.
    pub(crate) fn of(program: &Program, options: &Options) -> Result<Self> {
        let mut chosen = options.processor;
        for file in &program.files {
            for name in &file.index.processors {
                let fault = |cause| Error::input(file.label(), cause);
                let unknown = || fault(format!("`{name}` is no AMD GPU that gfxlink knows"));
                let own = Processor::from_name(name).ok_or_else(unknown)?;
                let wanted = *chosen.get_or_insert(own);
                if own != wanted {
                    return Err(fault(format!(
                        "it is built for {own}, but the link is for {wanted}"
                    )));
                }
            }
        }
        let indexes = program.files.iter().map(|file| &file.index);
        let precise = indexes.min_by_key(|index| {
            (triple::processor(&index.triple).is_none(), !index.triple.starts_with("amdgpu"))
        });
        let precise = precise.ok_or(Error::NoProcessor)?;
        let family = || {
            let version = precise.triple.strip_prefix("amdgpu")?.split('-').next()?;
            Processor::from_name(&format!("gfx{}-generic", version.replace('.', "-")))
        };
        let processor =
            chosen.or(program.objects.processor).or_else(family).ok_or(Error::NoProcessor)?;
        let features = Features::among(options.features.iter().map(String::as_str));
        let kernels = (0..program.len()).map(|node| program.symbol(node));
        let mut kernels =
            kernels.filter(|it| it.kind == Kind::Kernel && !it.linkage.is_undefined()).peekable();
        let is_wave64 = kernels.peek().is_some()
            && kernels.all(|it| it.code.features.is_some_and(|own| own.wave64));
        let is_missing = is_wave64 && !features.wave64 && processor.supports(WaveSize::Wave32);
        Ok(Self {
            processor,
            missing_feature: is_missing.then_some("+wavefrontsize64"),
            triple: precise.triple.clone(),
            data_layout: precise.data_layout.clone(),
            features: Features { wave64: features.wave64 || is_missing, ..features },
        })
    }

    pub(crate) fn mode(&self, function: &Symbol) -> Mode {
        let (features, mut mode) =
            (function.code.features.unwrap_or(self.features), Mode::default_for(self.processor));
        if features.wave64 {
            mode.wave_size = WaveSize::Wave64;
        }
        mode.cu_mode |= features.cu_mode;
        mode
    }

    /// The waves that one SIMD must hold for a workgroup of this size to launch.
    pub(crate) fn least_waves(&self, function: &Symbol, workgroup_size: u32) -> u32 {
        let mode = self.mode(function);
        workgroup_size.div_ceil(mode.wave_size.lanes()).div_ceil(self.processor.simds(mode))
    }
}
