//! The orders of a listing.

use std::cmp::Reverse;

use gfxlink_abi::names::demangle;
use gfxlink_abi::sort::Sort;
use gfxlink_driver::kernels::{Row, badness};
use gfxlink_inspect::kernel::Kernel;
use gfxlink_inspect::pattern::without_signature;

/// An order of kernels. Counts go from high to low, and occupancy from low to high.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Order {
    Worst,
    File,
    Name,
    Target,
    Vgprs,
    Agprs,
    Sgprs,
    Lds,
    Scratch,
    Spills,
    CodeSize,
    Occupancy,
}

impl Order {
    pub(super) fn sort(self, rows: &mut [Row]) {
        let mut by_count =
            |count: fn(&Kernel) -> u64| rows.order_by(|row| Reverse(count(row.kernel)));
        match self {
            Self::File => {}
            Self::Vgprs => by_count(|kernel| kernel.vgprs.into()),
            Self::Agprs => by_count(|kernel| kernel.agprs.into()),
            Self::Sgprs => by_count(|kernel| kernel.sgprs.into()),
            Self::Lds => by_count(|kernel| kernel.lds.into()),
            Self::Scratch => by_count(|kernel| kernel.scratch.into()),
            Self::Spills => by_count(|kernel| kernel.spills().unwrap_or(0).into()),
            Self::CodeSize => by_count(|kernel| kernel.code_size.unwrap_or(0)),
            Self::Occupancy => rows.order_by(|row| row.kernel.occupancy.unwrap_or(u32::MAX)),
            Self::Name => {
                rows.order_by(|row| without_signature(&demangle(&row.kernel.name)).to_owned())
            }
            Self::Target => rows.order_by(|row| &row.kernel.target),
            Self::Worst => rows.order_by(|row| Reverse(badness(row.kernel))),
        }
    }
}
