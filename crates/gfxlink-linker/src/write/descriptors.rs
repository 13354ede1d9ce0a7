//! Finding the descriptors in a section, to put the patched ones in their place.

use gfxlink_abi::descriptor::Descriptor;

use crate::Analysis;
use crate::ids::FileId;
use crate::kernels::descriptor::patched;

/// The kernels that the link settles, sorted: each descriptor's file and section, and its kernel.
pub(super) struct Descriptors(Vec<((FileId, u32), usize)>);

impl Descriptors {
    pub(super) fn new(analysis: &Analysis<'_>) -> Self {
        let roots = analysis
            .roots
            .iter()
            .enumerate()
            .filter(|&(kernel, root)| !root.is_finished || analysis.kernels[kernel].room > 0);
        let mut places: Vec<_> = roots
            .map(|(kernel, root)| {
                ((root.file, analysis.program.copy_of(root).descriptor_at.section), kernel)
            })
            .collect();
        places.sort_unstable();
        Self(places)
    }

    pub(super) fn patch(&self, analysis: &Analysis<'_>, section: (FileId, u32), bytes: &mut [u8]) {
        let Analysis { program, roots, kernels, .. } = analysis;
        let (processor, version) =
            (program.platform.processor(), program.platform.code_object_version);
        let rest = &self.0[self.0.partition_point(|place| place.0 < section)..];
        for &(_, kernel) in rest.iter().take_while(|place| place.0 == section) {
            let copy = program.copy_of(&roots[kernel]);
            let patched = patched(copy.descriptor, &kernels[kernel], processor, version);
            bytes[copy.descriptor_at.offset as usize..][..Descriptor::SIZE]
                .copy_from_slice(&patched.0);
        }
    }
}
