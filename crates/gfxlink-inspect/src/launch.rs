//! Occupancy for one launch, whose workgroup size and added LDS no file can tell.

use std::fmt;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::occupancy::{Usage, occupancy};
use serde::{Serialize, Serializer};

use crate::ReadError;
use crate::kernel::{self, Kernel, sources, stated};
use crate::limiter::{self, Limiter};

/// What a launch says, as far as occupancy depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Launch {
    /// The work-items in a workgroup. Without it, the best size that each kernel allows is taken.
    pub workgroup: Option<u32>,
    /// Bytes of LDS on top of the kernel's own.
    pub dynamic_lds: u32,
}

/// Why a launch fails. With serde this is its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// The kernel requires this other workgroup size.
    #[error("its workgroup must be {0}")]
    RequiredWorkgroup(u32),
    /// The workgroup is larger than this, the kernel's launch bound.
    #[error("its workgroup is at most {0}")]
    LaunchBound(u32),
    /// The LDS passes what a workgroup can have by this many bytes.
    #[error("its LDS is over the limit by {0}")]
    Lds(u64),
    /// A workgroup of this size leaves each wave only this many vector registers.
    #[error("the workgroup leaves it {0} VGPRs")]
    Vgprs(u32),
}

impl Serialize for Obstacle {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Launch {
    /// A launch.
    pub fn new(workgroup: Option<u32>, dynamic_lds: u32) -> Self {
        Self { workgroup, dynamic_lds }
    }

    /// Whether it adds nothing to what a file tells.
    pub fn is_unspecified(&self) -> bool {
        *self == Self::default()
    }

    /// What keeps the kernel from being launched so.
    pub fn obstacle(&self, kernel: &Kernel) -> Option<Obstacle> {
        if self.is_unspecified() {
            return None;
        }
        match (self.workgroup, kernel.workgroup_min, kernel.workgroup_max) {
            (Some(size), Some(least @ 2..), _) if size != least => {
                return Some(Obstacle::RequiredWorkgroup(least));
            }
            (Some(size), _, Some(most)) if size > most => return Some(Obstacle::LaunchBound(most)),
            _ => {}
        }
        let (processor, usage) = kernel.usage()?;
        let lds = u64::from(kernel.lds) + u64::from(self.dynamic_lds);
        if let excess @ 1.. = lds.saturating_sub(processor.lds_limit().into()) {
            return Some(Obstacle::Lds(excess));
        }
        let budget = processor.vgpr_budget(usage.mode, self.workgroup?);
        (kernel.vgprs > budget).then_some(Obstacle::Vgprs(budget))
    }

    /// As [`kernel::kernels`], with the occupancy, limiters and next step of this launch. The
    /// occupancy of a kernel that has an [`Obstacle`] is 0.
    ///
    /// # Errors
    /// If the metadata or the symbols are damaged.
    pub fn kernels(&self, object: &CodeObject) -> Result<Vec<Kernel>, ReadError> {
        let kernels = kernel::kernels(object)?;
        let Some(target) = object.target().ok().filter(|_| !self.is_unspecified()) else {
            return Ok(kernels);
        };
        // Only the descriptors show the registers that the hardware sets aside.
        let notes = stated::notes(object)?;
        let code = object.kernels()?;
        let rated =
            kernels.into_iter().zip(sources::pair(&notes, &code)).map(|(kernel, sources)| {
                let counts = sources.counts(Some(target.processor));
                self.rate_with(kernel, Some(sources.usage(target.processor, &counts).1))
            });
        Ok(rated.collect())
    }

    /// As [`kernels`](Self::kernels), for one that is given just the registers that it uses.
    pub fn rate(&self, kernel: Kernel) -> Kernel {
        if self.is_unspecified() { kernel } else { self.rate_with(kernel, None) }
    }

    /// The kernel as if this launch's workgroup and LDS were its own, so that [`Kernel::with`]
    /// answers for the launch.
    pub fn folded_into(&self, kernel: &Kernel) -> Kernel {
        let mut folded = kernel.clone();
        folded.lds = kernel.lds.saturating_add(self.dynamic_lds);
        folded.workgroup_min = self.workgroup.or(kernel.workgroup_min);
        folded.workgroup_max = self.workgroup.or(kernel.workgroup_max);
        folded
    }

    fn rate_with(&self, mut kernel: Kernel, allotted: Option<Usage>) -> Kernel {
        let Some((processor, used)) = self.folded_into(&kernel).usage() else { return kernel };
        if let Some(obstacle) = self.obstacle(&kernel) {
            let limiter = match obstacle {
                Obstacle::RequiredWorkgroup(_) | Obstacle::LaunchBound(_) => Limiter::Workgroup,
                Obstacle::Lds(_) => Limiter::Lds,
                Obstacle::Vgprs(_) => Limiter::Vgprs,
            };
            return Kernel {
                occupancy: Some(0),
                limited_by: vec![limiter],
                next_step: None,
                ..kernel
            };
        }
        let mut given = used;
        if let Some(allotted) = allotted {
            (given.vgprs, given.sgprs) = (allotted.vgprs, allotted.sgprs);
        }
        kernel.occupancy = Some(occupancy(processor, &given).waves());
        (kernel.limited_by, kernel.next_step) = limiter::explain(processor, &used, &given);
        kernel
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.workgroup {
            Some(size) => write!(f, "a workgroup of {size}")?,
            None => f.write_str("any workgroup")?,
        }
        match self.dynamic_lds {
            0 => Ok(()),
            bytes => write!(f, " and {bytes} bytes of dynamic LDS"),
        }
    }
}
