//! The flags that the commands which look inside binaries share.

use std::path::PathBuf;

use gfxlink_abi::target::Processor;
use gfxlink_driver::Source;
use gfxlink_driver::scan::{Filter, Selection};
use gfxlink_inspect::launch::Launch;
use gfxlink_inspect::pattern::{NamePattern, TargetPattern};
use gfxlink_inspect::size;

pub(crate) fn sources(paths: &[PathBuf]) -> Vec<Source<'static>> {
    paths.iter().map(Source::from).collect()
}

/// The flags that pick code objects.
#[derive(clap::Args)]
pub(crate) struct SelectionFlags {
    /// Only code for these targets: gfx90a, gfx90a:xnack- or 'gfx11*'
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| Ok::<_, String>(TargetPattern::new(text)))]
    targets: Vec<TargetPattern>,
    /// The most that one compressed part may inflate to [default: 8GiB]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    max_inflated: Option<u64>,
}

impl SelectionFlags {
    pub(crate) fn selection(&self) -> Selection {
        Selection { targets: self.targets.clone(), max_inflated: self.max_inflated }
    }
}

/// The flags that pick kernels.
#[derive(clap::Args)]
pub(crate) struct FilterFlags {
    /// Only kernels with this in their mangled or demangled name; * and ? are wildcards
    #[arg(long = "name", value_name = "TEXT", value_parser = |text: &str| Ok::<_, String>(NamePattern::part(text)))]
    names: Vec<NamePattern>,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl FilterFlags {
    pub(crate) fn filter(&self) -> Filter {
        Filter { names: self.names.clone(), selection: self.selection.selection() }
    }
}

/// The flags that describe a launch.
#[derive(clap::Args)]
pub(crate) struct LaunchFlags {
    /// Give the occupancy for a launch with this many work-items in a workgroup: 256 or 16x16
    #[arg(long, value_name = "N", value_parser = workgroup_size)]
    workgroup: Option<u32>,
    /// Give the occupancy for a launch that adds this much LDS: 4096 or 4KiB
    #[arg(long, value_name = "BYTES", value_parser = size::parse::<u32>)]
    dynamic_lds: Option<u32>,
}

impl LaunchFlags {
    pub(crate) fn launch(&self) -> Launch {
        Launch::new(self.workgroup, self.dynamic_lds.unwrap_or(0))
    }
}

fn workgroup_size(text: &str) -> Result<u32, String> {
    let most = Processor::MAX_WORKGROUP_SIZE;
    let size = (text.split(['x', 'X', ',']))
        .try_fold(1, |size: u32, side| size.checked_mul(side.trim().parse().ok()?));
    let size = size.filter(|size| (1..=most).contains(size));
    size.ok_or_else(|| format!("a workgroup has from 1 to {most} work-items"))
}
