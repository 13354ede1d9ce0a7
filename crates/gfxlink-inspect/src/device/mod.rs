//! Which code the runtime gives a GPU, and where there is none.
//!
//! HIP goes by the ids in a bundle. It takes the first entry for the device's processor, else the
//! first for its generic target, else SPIR-V, and tries no other if that one fails to load.

pub(crate) mod aim;
pub(crate) mod names;
mod release;
mod survey;

use std::fmt;
use std::str::FromStr;

use gfxlink_abi::target::{Feature, Processor, Target, TargetError};
use serde::{Serialize, Serializer};

pub use release::{Release, ReleaseError};
pub use survey::{Code, Gap, GapRule, Sighting, Survey, Tally, survey};

/// A GPU as the runtime names it, with each of its features on or off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    /// With the features that were left out in the state `Any`.
    stated: Target,
}

/// Why text names no GPU.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// It is no target.
    #[error("{0}; `rocminfo` prints a GPU's name, such as gfx90a:sramecc+:xnack-")]
    Target(#[from] TargetError),
    /// The processor does not have the feature.
    #[error("{0} has no {1}")]
    NoSuchFeature(Processor, &'static str),
    /// The feature is named more than once.
    #[error("{0} is given twice")]
    Repeated(&'static str),
    /// It is a generic target.
    #[error("{0} is a family of GPUs; name one of them")]
    Generic(Processor),
}

/// Reads a target as a user types it, and refuses features that its processor does not have.
pub(crate) fn parse_target(text: &str) -> Result<Target, DeviceError> {
    let text = text.trim().to_ascii_lowercase();
    let target: Target = text.parse()?;
    let processor = target.processor;
    for (name, exists) in [("xnack", processor.has_xnack()), ("sramecc", processor.has_sramecc())] {
        match text.matches(name).count() {
            1.. if !exists => return Err(DeviceError::NoSuchFeature(processor, name)),
            2.. => return Err(DeviceError::Repeated(name)),
            _ => {}
        }
    }
    Ok(target)
}

impl Device {
    /// The full name. A feature that was left out has its usual state: `sramecc+` and `xnack-`.
    pub fn target(&self) -> Target {
        let or = |stated, usual| if stated == Feature::Any { usual } else { stated };
        let mut target = self.stated;
        target.sramecc = or(target.sramecc, Feature::On);
        target.xnack = or(target.xnack, Feature::Off);
        target
    }

    /// The features that were left out, in the states that are taken for them.
    pub fn assumed(&self) -> Vec<&'static str> {
        let features = [(self.stated.sramecc, "sramecc+"), (self.stated.xnack, "xnack-")];
        features.into_iter().filter(|&(state, _)| state == Feature::Any).map(|it| it.1).collect()
    }
}

impl FromStr for Device {
    type Err = DeviceError;

    fn from_str(text: &str) -> Result<Self, DeviceError> {
        let stated = parse_target(text)?;
        if stated.processor.is_generic() {
            return Err(DeviceError::Generic(stated.processor));
        }
        Ok(Self { stated })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target().fmt(f)
    }
}

impl Serialize for Device {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
