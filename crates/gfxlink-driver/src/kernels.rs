//! Listing the kernels of binaries.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use gfxlink_inspect::kernel::{self, Kernel};
use gfxlink_inspect::launch::{Launch, Obstacle};
use serde::Serialize;

use crate::scan::{Filter, Origin, Scan, scan};
use crate::{Message, Observer, Source};

/// The chosen kernels of one code object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// In the order of its metadata.
    pub kernels: Vec<Kernel>,
    /// The code object's size, uncompressed.
    pub bytes: usize,
    launch: Launch,
}

/// A kernel and its place. With serde this is an item of `kernels` in `kernels --json`.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Row<'a> {
    /// Its code object.
    #[serde(flatten)]
    pub origin: &'a Origin,
    /// Its figures.
    #[serde(flatten)]
    pub kernel: &'a Kernel,
    /// What keeps it from the launch that was asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cannot_launch: Option<Obstacle>,
}

/// What the code objects for one target take.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Share<'a> {
    /// The target.
    pub target: &'a str,
    /// How many there are.
    pub code_objects: usize,
    /// Their size, uncompressed.
    pub bytes: usize,
}

/// The kernels in code objects, executables, libraries, archives, bundles, wheels and folders,
/// with their occupancy in this launch.
pub fn list(
    sources: &[Source<'_>],
    filter: &Filter,
    launch: Launch,
    observer: &dyn Observer,
) -> Scan<Listed> {
    let awaits_link = AtomicBool::new(false);
    let mut scan = scan(sources, &filter.selection, observer, |object| {
        awaits_link.fetch_or(kernel::awaits_link(object), Ordering::Relaxed);
        let mut kernels = launch.kernels(object)?;
        kernels.retain(|kernel| filter.includes(kernel));
        Ok(Listed { kernels, bytes: object.bytes().len(), launch })
    });
    if awaits_link.into_inner() {
        let note = "a kernel that is not linked yet counts only its own body; `gfxlink why` adds its calls";
        scan.messages.push(Message::note("file", note));
    }
    if !scan.found.is_empty() && scan.found.iter().all(|(_, it)| it.kernels.is_empty()) {
        scan.messages.push(Message::note("usage", filter.explain_emptiness()));
    }
    scan
}

impl Scan<Listed> {
    /// Every kernel.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let rows = self.found.iter().flat_map(|(origin, listed)| {
            let row =
                move |kernel| Row { origin, kernel, cannot_launch: listed.launch.obstacle(kernel) };
            listed.kernels.iter().map(row)
        });
        rows.collect()
    }

    /// Each target's share, in the order of their names.
    pub fn shares(&self) -> Vec<Share<'_>> {
        let mut shares = BTreeMap::new();
        for (Origin { target, .. }, listed) in &self.found {
            let share = shares.entry(target).or_insert(Share { target, code_objects: 0, bytes: 0 });
            share.code_objects += 1;
            share.bytes += listed.bytes;
        }
        shares.into_values().collect()
    }
}

/// A key that is largest for the kernel that most needs attention.
///
/// Vector spills go to memory, so they come first; then the share of wave slots left empty.
pub fn badness(kernel: &Kernel) -> [u32; 5] {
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
