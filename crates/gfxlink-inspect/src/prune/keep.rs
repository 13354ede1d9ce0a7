//! Which entries stay.
//!
//! A GPU's features can be switched without a new build, so one that is named without them stands
//! for each of their states. An entry stays if the runtime could pick it in any of those.

use std::str::FromStr;

use gfxlink_abi::target::{Feature, Processor, Target};

use super::Request;
use crate::device::aim::{Aim, Fit, is_for_hip};
use crate::device::names::NamedPath;
use crate::device::{DeviceError, parse_target};
use crate::pattern::TargetPattern;

/// A GPU whose code is kept, such as `gfx90a` or `gfx90a:xnack-`, or several, such as `gfx11*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// `None` for a pattern.
    name: Option<String>,
    /// Every full name that it can have.
    states: Vec<Target>,
}

/// Why text names no GPU to keep.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// It is no GPU's name.
    #[error(transparent)]
    Name(#[from] DeviceError),
    /// It is a pattern that matches nothing.
    #[error("no GPU that gfxlink knows has such a name")]
    NoMatch,
}

fn states(target: Target) -> impl Iterator<Item = Target> {
    let settings = |feature| match feature {
        Feature::Any => vec![Feature::Off, Feature::On],
        settled => vec![settled],
    };
    settings(target.sramecc).into_iter().flat_map(move |sramecc| {
        settings(target.xnack).into_iter().map(move |xnack| {
            let mut state = target;
            (state.sramecc, state.xnack) = (sramecc, xnack);
            state
        })
    })
}

impl FromStr for Gpu {
    type Err = GpuError;

    fn from_str(text: &str) -> Result<Self, GpuError> {
        if !text.contains(['*', '?']) {
            let target = parse_target(text)?;
            return Ok(Self { name: Some(target.to_string()), states: states(target).collect() });
        }
        let pattern = TargetPattern::new(text);
        let all = Processor::all().filter(|it| !it.is_generic()).map(Target::new).flat_map(states);
        let states: Vec<_> = all.filter(|state| pattern.matches(&state.to_string())).collect();
        if states.is_empty() { Err(GpuError::NoMatch) } else { Ok(Self { name: None, states }) }
    }
}

impl Gpu {
    fn can_run(&self, aim: Aim) -> bool {
        self.states.iter().any(|&state| aim.fit(state).is_some())
    }
}

impl Request<'_> {
    fn states(&self) -> impl Iterator<Item = Target> {
        self.gpus.iter().flat_map(|gpu| &gpu.states).copied()
    }

    /// Whether code may be of use to a kept GPU. What gfxlink cannot judge may be.
    pub(super) fn may_use(&self, aim: Aim) -> bool {
        match aim {
            _ if self.gpus.is_empty() => true,
            Aim::Other => true,
            Aim::Unknown(target) => {
                let processor = target.split(':').next().unwrap_or_default();
                processor.contains("generic")
                    || self.states().any(|state| state.processor.name() == processor)
            }
            Aim::Gpu(_) | Aim::SpirV => self.gpus.iter().any(|gpu| gpu.can_run(aim)),
        }
    }

    /// Whether a path may be named for a kept GPU.
    pub(super) fn may_be_meant(&self, path: &NamedPath) -> bool {
        self.gpus.is_empty() || self.states().any(|state| path.may_mean(state.processor))
    }

    /// The named GPUs that can run none of this code.
    pub(super) fn lacking(&self, aims: &[Aim]) -> Vec<String> {
        let lacking = self.gpus.iter().filter(|gpu| !aims.iter().any(|&aim| gpu.can_run(aim)));
        lacking.filter_map(|gpu| gpu.name.clone()).collect()
    }

    /// For each id, whether its entry stays. `is_final` says that HIP chooses among them. Where a
    /// linker does, other objects may have only a generic target, so that stays too.
    pub(super) fn keeps(&self, ids: &[&str], is_final: bool) -> Vec<bool> {
        let aims: Vec<_> = ids.iter().map(|id| Aim::of(id)).collect();
        let counts = |id: &str| !is_final || is_for_hip(id);
        let best = |state| {
            let counted = aims.iter().zip(ids).filter(|(_, id)| counts(id));
            (state, counted.filter_map(|(aim, _)| aim.fit(state)).min())
        };
        let choices: Vec<_> = self.states().map(best).collect();
        let stays = |(&aim, id): (&Aim, &&str)| match aim {
            _ if self.gpus.is_empty() => true,
            Aim::SpirV if self.drop_spirv => choices.iter().any(|it| it.1 == Some(Fit::SpirV)),
            Aim::Gpu(_) if is_final && is_for_hip(id) => {
                choices.iter().any(|&(state, best)| best.is_some() && aim.fit(state) == best)
            }
            _ => self.may_use(aim),
        };
        aims.iter().zip(ids).map(stays).collect()
    }
}
