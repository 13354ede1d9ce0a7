//! The kernels of the files on a command line, filtered and ordered.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::names::demangle;
use gfxlink_abi::target::Processor;
use gfxlink_inspect::kernel::{self, Kernel};
use gfxlink_inspect::launch::{Launch, Obstacle};
use gfxlink_inspect::pattern::{NamePattern, without_signature};
use gfxlink_inspect::{ReadError, size};
use serde::Serialize;

use crate::binaries::{self, Origin, Scan, Selection};
use crate::{terminal, words};

/// The flags that pick kernels.
#[derive(clap::Args)]
pub(crate) struct Filter {
    /// Only kernels with this in their mangled or demangled name; * and ? are wildcards
    #[arg(long = "name", value_name = "TEXT", value_parser = |text: &str| Ok::<_, String>(NamePattern::part(text)))]
    names: Vec<NamePattern>,
    #[command(flatten)]
    pub(crate) selection: Selection,
}

impl Filter {
    pub(crate) fn has_names(&self) -> bool {
        !self.names.is_empty()
    }

    pub(crate) fn includes(&self, kernel: &Kernel) -> bool {
        self.selection.includes(&kernel.target)
            && (self.names.is_empty() || self.names.iter().any(|name| name.matches(&kernel.name)))
    }

    /// The chosen kernels of one code object.
    pub(crate) fn kernels(&self, object: &CodeObject) -> Result<Vec<Kernel>, ReadError> {
        let mut kernels = kernel::kernels(object)?;
        kernels.retain(|kernel| self.includes(kernel));
        Ok(kernels)
    }

    /// Says why code objects gave no kernel.
    pub(crate) fn explain_emptiness(&self) {
        match &self.names[..] {
            [] => terminal::note("the code objects hold no kernels"),
            names => {
                terminal::note(format_args!("no kernel's name matches {}", words::list(names)))
            }
        }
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

/// The chosen kernels of one code object, and its size.
pub(crate) struct Listed {
    kernels: Vec<Kernel>,
    bytes: usize,
}

/// What the code objects for one target take, uncompressed.
#[derive(Serialize)]
pub(crate) struct Share<'a> {
    pub(crate) target: &'a str,
    pub(crate) code_objects: usize,
    pub(crate) bytes: usize,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Row<'a> {
    #[serde(flatten)]
    pub(crate) origin: &'a Origin,
    #[serde(flatten)]
    pub(crate) kernel: &'a Kernel,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cannot_launch: Option<Obstacle>,
}

pub(crate) fn read(paths: &[PathBuf], filter: &Filter, launch: Launch) -> Scan<Listed> {
    let awaits_link = AtomicBool::new(false);
    let scan = binaries::scan(paths, &filter.selection, |object| {
        awaits_link.fetch_or(kernel::awaits_link(object), Ordering::Relaxed);
        let mut kernels = launch.kernels(object)?;
        kernels.retain(|kernel| filter.includes(kernel));
        Ok(Listed { kernels, bytes: object.bytes().len() })
    });
    if awaits_link.into_inner() {
        terminal::note(
            "a kernel that is not linked yet counts only its own body; `gfxlink why` adds its calls",
        );
    }
    if !scan.found.is_empty() && scan.found.iter().all(|(_, it)| it.kernels.is_empty()) {
        filter.explain_emptiness();
    }
    scan
}

pub(crate) fn rows(scan: &Scan<Listed>, launch: Launch) -> Vec<Row<'_>> {
    let rows = scan.found.iter().flat_map(|(origin, listed)| {
        let row = move |kernel| Row { origin, kernel, cannot_launch: launch.obstacle(kernel) };
        listed.kernels.iter().map(row)
    });
    rows.collect()
}

pub(crate) fn shares(scan: &Scan<Listed>) -> Vec<Share<'_>> {
    let mut shares = BTreeMap::new();
    for (Origin { target, .. }, listed) in &scan.found {
        let share = shares.entry(target).or_insert(Share { target, code_objects: 0, bytes: 0 });
        share.code_objects += 1;
        share.bytes += listed.bytes;
    }
    shares.into_values().collect()
}

/// An order of kernels. Counts go from high to low, and occupancy from low to high.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Order {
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
    pub(crate) fn sort(self, rows: &mut [Row]) {
        let mut by_count =
            |count: fn(&Kernel) -> u64| rows.sort_by_key(|row| Reverse(count(row.kernel)));
        match self {
            Self::File => {}
            Self::Vgprs => by_count(|kernel| kernel.vgprs.into()),
            Self::Agprs => by_count(|kernel| kernel.agprs.into()),
            Self::Sgprs => by_count(|kernel| kernel.sgprs.into()),
            Self::Lds => by_count(|kernel| kernel.lds.into()),
            Self::Scratch => by_count(|kernel| kernel.scratch.into()),
            Self::Spills => by_count(|kernel| kernel.spills().unwrap_or(0).into()),
            Self::CodeSize => by_count(|kernel| kernel.code_size.unwrap_or(0)),
            Self::Occupancy => rows.sort_by_key(|row| row.kernel.occupancy.unwrap_or(u32::MAX)),
            Self::Name => rows.sort_by_cached_key(|row| {
                without_signature(&demangle(&row.kernel.name)).to_owned()
            }),
            Self::Target => rows.sort_by_key(|row| &row.kernel.target),
            Self::Worst => rows.sort_by_cached_key(|row| Reverse(badness(row.kernel))),
        }
    }
}

/// Vector spills go to memory, so they come first; then the share of wave slots left empty.
pub(crate) fn badness(kernel: &Kernel) -> [u32; 5] {
    let waves = kernel.occupancy.zip(kernel.max_occupancy);
    let idle = waves.map_or(0, |(waves, most)| 1000 - 1000 * waves / most);
    [
        kernel.vgpr_spills.unwrap_or(0),
        idle,
        kernel.scratch,
        kernel.sgpr_spills.unwrap_or(0),
        kernel.vgprs,
    ]
}
