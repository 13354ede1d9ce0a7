//! What each release of ROCm can load.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::aim::Fit;
use crate::container::Packing;

/// A release of ROCm, such as 6.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(u32, u32);

/// Text names no release.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a release of ROCm is written like 6.4 or 7.0.2")]
#[non_exhaustive]
pub struct ReleaseError;

/// Something that a runtime must support, and the first release that does.
pub(super) type Need = (String, Release);

pub(super) fn for_packing(packing: &Packing) -> Option<Need> {
    let &Packing::Compressed(version) = packing else { return None };
    let first = if version >= 3 { Release(7, 0) } else { Release(6, 2) };
    Some((format!("a compressed bundle of version {version}"), first))
}

pub(super) fn for_fit(fit: Fit, packing: Option<&Packing>) -> Option<Need> {
    let (what, first) = match (fit, packing) {
        (Fit::Exact, _) => return None,
        (Fit::Generic, Some(Packing::Compressed(_))) => {
            ("a generic target in a compressed bundle", Release(7, 0))
        }
        (Fit::Generic, _) => ("a generic target", Release(6, 4)),
        (Fit::SpirV, _) => ("SPIR-V", Release(6, 4)),
    };
    Some((what.into(), first))
}

pub(super) fn for_code_object(version: u8) -> Option<Need> {
    let first = match version {
        ..=3 => return None,
        4 => Release(4, 1),
        // A lower bound: version 5 was defined after the last release of ROCm 4.
        5 => Release(5, 0),
        6.. => Release(6, 3),
    };
    Some((format!("code object version {version}"), first))
}

impl FromStr for Release {
    type Err = ReleaseError;

    /// Reads `6`, `6.4`, `6.4.1` or, as ROCm's own version file has it, `6.4.1-83`.
    fn from_str(text: &str) -> Result<Self, ReleaseError> {
        let mut numbers = text.trim().split(['.', '-']).map(str::parse);
        match (numbers.next(), numbers.next().unwrap_or(Ok(0))) {
            (Some(Ok(major @ 1..)), Ok(minor)) => Ok(Self(major, minor)),
            _ => Err(ReleaseError),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
