//! The `argumentInfo` that a kernel's descriptor implies.

use gfxlink_abi::descriptor::{Descriptor, Field};
use gfxlink_abi::metadata::Value as Yaml;
use gfxlink_abi::target::Processor;

use super::{Abi, Argument, Function, Value};

/// What the dispatch puts in the first SGPRs, in order.
const USER: [(Field, Argument); 7] = [
    (Field::PRIVATE_SEGMENT_BUFFER, Argument::PrivateSegmentBuffer),
    (Field::DISPATCH_PTR, Argument::DispatchPtr),
    (Field::QUEUE_PTR, Argument::QueuePtr),
    (Field::KERNARG_SEGMENT_PTR, Argument::KernargSegmentPtr),
    (Field::DISPATCH_ID, Argument::DispatchId),
    (Field::FLAT_SCRATCH_INIT, Argument::FlatScratchInit),
    (Field::PRIVATE_SEGMENT_SIZE, Argument::PrivateSegmentSize),
];

/// What the hardware puts after them.
const SYSTEM: [(Field, Argument); 5] = [
    (Field::WORKGROUP_ID_X, Argument::WorkgroupX),
    (Field::WORKGROUP_ID_Y, Argument::WorkgroupY),
    (Field::WORKGROUP_ID_Z, Argument::WorkgroupZ),
    (Field::WORKGROUP_INFO, Argument::WorkgroupInfo),
    (Field::SCRATCH_ENABLE, Argument::WaveOffset),
];

impl Function {
    /// A kernel with the arguments that its descriptor enables.
    pub fn of_kernel(name: &str, descriptor: &Descriptor, processor: Processor) -> Self {
        let mut kernel = Self::new(name, Abi::Current);
        kernel.fields.push(("isEntryFunction".into(), Yaml::Bool(true).into()));
        let is_enabled = |&(field, argument): &(Field, Argument)| {
            let is_elsewhere = match argument {
                Argument::WaveOffset => processor.has_architected_flat_scratch(),
                // From gfx12 on these arrive in trap registers, which `argumentInfo` cannot name.
                Argument::WorkgroupX | Argument::WorkgroupY | Argument::WorkgroupZ => {
                    processor.generation() >= 12
                }
                _ => false,
            };
            descriptor.get(field) == 1 && !is_elsewhere
        };
        let next = kernel.pack(0, USER.into_iter().filter(is_enabled));
        let preloaded = descriptor.get(Field::KERNARG_PRELOAD_LENGTH);
        if preloaded > 0 {
            kernel
                .arguments
                .insert(Argument::FirstPreload, Argument::FirstPreload.in_registers(next));
        }
        // The count may include padding, or values that have no enable bit.
        let next = (next + preloaded).max(descriptor.get(Field::USER_SGPR_COUNT));
        kernel.pack(next, SYSTEM.into_iter().filter(is_enabled));

        let last_axis = descriptor.get(Field::WORKITEM_IDS);
        for (axis, id) in (0..=last_axis).zip(Argument::WORKITEMS) {
            let value = if processor.has_packed_workitem_ids() && last_axis > 0 {
                Value { mask: id.packed_mask(), ..id.in_registers(0) }
            } else {
                id.in_registers(axis)
            };
            kernel.arguments.insert(id, value);
        }
        kernel
    }

    /// Places arguments one after another from an SGPR on, and gives the next free one.
    fn pack(&mut self, first: u32, arguments: impl Iterator<Item = (Field, Argument)>) -> u32 {
        arguments.fold(first, |next, (_, argument)| {
            self.arguments.insert(argument, argument.in_registers(next));
            next + argument.class().words()
        })
    }
}
