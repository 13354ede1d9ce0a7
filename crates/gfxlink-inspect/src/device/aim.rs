//! What an entry's id says that it is for, and how well that suits a GPU.

use std::fmt;

use gfxlink_abi::target::{Feature, Processor, Target};

const SPIRV: &str = "amdgcnspirv";

/// Each generic target, with the starts of the names of the processors that run it.
const FAMILIES: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx94", "gfx95"]),
    ("gfx10-1-generic", &["gfx101"]),
    ("gfx10-3-generic", &["gfx103"]),
    ("gfx11-generic", &["gfx110", "gfx115"]),
    ("gfx11-7-generic", &["gfx117"]),
    ("gfx12-generic", &["gfx120"]),
    ("gfx12-5-generic", &["gfx125"]),
    ("gfx13-generic", &["gfx131"]),
];

pub(crate) fn generic_of(processor: Processor) -> Option<Processor> {
    let is_member = |start: &&str| processor.name().starts_with(start);
    Processor::from_name(FAMILIES.iter().find(|(_, members)| members.iter().any(is_member))?.0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aim<'a> {
    Gpu(Target),
    /// An AMD target, with a processor or a feature that gfxlink does not know.
    Unknown(&'a str),
    SpirV,
    /// The host, another maker's GPU, or no processor in particular.
    Other,
}

/// How code suits a GPU, from the runtime's first choice to its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Exact,
    Generic,
    SpirV,
}

impl<'a> Aim<'a> {
    /// Reads an entry's id, or a target alone.
    pub(crate) fn of(id: &'a str) -> Self {
        match id.find("gfx") {
            _ if id.ends_with(SPIRV) => Self::SpirV,
            Some(at) => id[at..].parse().map_or(Self::Unknown(&id[at..]), Self::Gpu),
            None => Self::Other,
        }
    }

    /// How it suits a GPU whose features are all settled.
    pub(crate) fn fit(self, device: Target) -> Option<Fit> {
        let code = match self {
            Self::Gpu(code) => code,
            Self::SpirV => return Some(Fit::SpirV),
            Self::Unknown(_) | Self::Other => return None,
        };
        let agrees = |needs, has| !matches!(needs, Feature::On | Feature::Off) || needs == has;
        if !agrees(code.xnack, device.xnack) || !agrees(code.sramecc, device.sramecc) {
            None
        } else if code.processor == device.processor {
            Some(Fit::Exact)
        } else {
            (generic_of(device.processor) == Some(code.processor)).then_some(Fit::Generic)
        }
    }
}

impl fmt::Display for Aim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(target) => target.fmt(f),
            Self::Unknown(target) => f.write_str(target),
            Self::SpirV => f.write_str(SPIRV),
            Self::Other => f.write_str("no AMD GPU in particular"),
        }
    }
}

/// Whether HIP looks at a bundle's entry at all.
pub(crate) fn is_for_hip(id: &str) -> bool {
    id.split_once('-').is_some_and(|(kind, triple)| {
        ["hip", "hipv4", "hcc"].contains(&kind)
            && ["amdgcn-", "spirv64-"].iter().any(|start| triple.starts_with(start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_processor_since_gfx9_has_its_generic_target_but_two() {
        let recent = || Processor::all().filter(|it| it.generation() >= 9 && !it.is_generic());
        let without: Vec<_> = recent().filter(|&it| generic_of(it).is_none()).collect();
        assert_eq!(format!("{without:?}"), "[gfx908, gfx90a]");
        for generic in Processor::all().filter(|it| it.is_generic()) {
            let mut members = recent().filter(|&it| generic_of(it) == Some(generic)).peekable();
            assert!(members.peek().is_some(), "{generic}");
            assert!(members.all(|it| it.generation() == generic.generation()), "{generic}");
        }
    }

    #[test]
    fn ids_of_every_spelling_are_read() {
        for (id, aim, for_hip) in [
            ("hcc-amdgcn-amd-amdhsa--gfx803", "gfx803", true),
            ("hip-amdgcn-amd-amdhsa-gfx900", "gfx900", true),
            ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-", true),
            ("hipv4-amdgcn-amd-amdhsa--gfx10-3-generic", "gfx10-3-generic", true),
            ("hip-amdgcn-amd-amdhsa--gfx9999", "gfx9999", true),
            ("hip-spirv64-amd-amdhsa--amdgcnspirv", "amdgcnspirv", true),
            ("openmp-amdgcn-amd-amdhsa--gfx90a", "gfx90a", false),
            ("hip-amdgpu9.0a-amd-amdhsa--gfx90a", "gfx90a", false),
            ("host-x86_64-unknown-linux-gnu-", "no AMD GPU in particular", false),
        ] {
            assert_eq!((&*Aim::of(id).to_string(), is_for_hip(id)), (aim, for_hip));
        }
    }
}
