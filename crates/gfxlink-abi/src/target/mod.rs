//! Processors, their limits, and the targets that code is built for.

mod processor;
mod table;

use std::fmt;
use std::str::FromStr;

pub use processor::{Accumulators, Mode, Processor, WaveSize};

/// The state of an optional hardware feature that code may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Feature {
    /// The processor lacks it.
    Unsupported = 0,
    /// The code runs either way.
    Any = 1,
    /// The code needs it off.
    Off = 2,
    /// The code needs it on.
    On = 3,
}

impl Feature {
    fn from_bits(bits: u32) -> Self {
        [Self::Unsupported, Self::Any, Self::Off, Self::On][bits as usize & 3]
    }

    fn unset(supported: bool) -> Self {
        if supported { Self::Any } else { Self::Unsupported }
    }

    /// The state that satisfies both, unless one needs the feature on and the other off.
    pub fn merge(self, other: Self) -> Option<Self> {
        let conflict = self.min(other) == Self::Off && self.max(other) == Self::On;
        (!conflict).then(|| self.max(other))
    }
}

/// A processor and its features, written `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The processor.
    pub processor: Processor,
    /// Whether page faults are retried.
    pub xnack: Feature,
    /// Whether registers and LDS have error correction.
    pub sramecc: Feature,
}

/// Why text or `e_flags` name no target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// No processor has this name.
    #[error("unknown processor `{0}`")]
    UnknownName(String),
    /// No processor has this number.
    #[error("unknown processor number {0:#x}")]
    UnknownNumber(u8),
    /// A feature is not `xnack` or `sramecc` followed by `+` or `-`.
    #[error("unknown target feature `{0}`")]
    UnknownFeature(String),
}

impl Target {
    /// The target of code that runs with the processor's features in any state.
    pub fn new(processor: Processor) -> Self {
        let xnack = Feature::unset(processor.has_xnack());
        Self { processor, xnack, sramecc: Feature::unset(processor.has_sramecc()) }
    }

    /// Decodes the ELF header of a code object of this version.
    ///
    /// Before version 4 a clear feature bit means off or unsupported; it is read as not set.
    ///
    /// # Errors
    /// If the processor's number is unknown. Early version 2 files leave it 0.
    pub fn from_e_flags(e_flags: u32, code_object_version: u8) -> Result<Self, TargetError> {
        let number = e_flags as u8;
        let processor = Processor::from_number(number).ok_or(TargetError::UnknownNumber(number))?;
        let mut target = Self::new(processor);
        if code_object_version >= 4 {
            target.xnack = Feature::from_bits(e_flags >> 8);
            target.sramecc = Feature::from_bits(e_flags >> 10);
        } else {
            for (feature, bit) in [(&mut target.xnack, 0x100), (&mut target.sramecc, 0x200)] {
                if e_flags & bit != 0 {
                    *feature = Feature::On;
                }
            }
        }
        Ok(target)
    }

    /// The `e_flags` of a code object of this version, without a generic processor's version.
    pub fn e_flags(self, code_object_version: u8) -> u32 {
        let features = if code_object_version >= 4 {
            self.xnack as u32 | (self.sramecc as u32) << 2
        } else {
            u32::from(self.xnack == Feature::On) | u32::from(self.sramecc == Feature::On) << 1
        };
        u32::from(self.processor.number()) | features << 8
    }
}

impl FromStr for Target {
    type Err = TargetError;

    /// Reads a target, alone or after a triple as in `amdhsa.target`.
    fn from_str(text: &str) -> Result<Self, TargetError> {
        // Processors and features contain dashes, so the triple cannot be cut at one.
        let mut parts = text[text.find("gfx").unwrap_or(0)..].split(':');
        let name = parts.next().unwrap_or_default();
        let processor = Processor::from_name(name);
        let mut target = Self::new(processor.ok_or_else(|| TargetError::UnknownName(name.into()))?);
        for feature in parts {
            match feature {
                "xnack+" => target.xnack = Feature::On,
                "xnack-" => target.xnack = Feature::Off,
                "sramecc+" => target.sramecc = Feature::On,
                "sramecc-" => target.sramecc = Feature::Off,
                _ => return Err(TargetError::UnknownFeature(feature.into())),
            }
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor.name())?;
        for (name, feature) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match feature {
                Feature::On => write!(f, ":{name}+")?,
                Feature::Off => write!(f, ":{name}-")?,
                Feature::Any | Feature::Unsupported => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_flags_agree() {
        let target: Target = "amdgcn-amd-amdhsa-unknown-gfx90a:xnack-:sramecc+".parse().unwrap();
        assert_eq!(target.to_string(), "gfx90a:sramecc+:xnack-");
        assert_eq!(target.e_flags(5), 0xe3f);
        assert_eq!(Target::from_e_flags(0xe3f, 5), Ok(target));
        assert_eq!(Target::from_e_flags(0x12c, 3).unwrap().to_string(), "gfx900:xnack+");
        assert_eq!("fiji".parse::<Target>().unwrap().to_string(), "gfx803");
    }

    #[test]
    fn on_and_off_do_not_merge() {
        assert_eq!(Feature::Any.merge(Feature::Off), Some(Feature::Off));
        assert_eq!(Feature::On.merge(Feature::On), Some(Feature::On));
        assert_eq!(Feature::On.merge(Feature::Off), None);
    }
}
