//! The keys of each dialect, in the order in which they are written. MessagePack sorts its own.

use super::keys::Presence::{self, Alias, Optional, Required, Unless, Zero};
use super::keys::{Key, Record};
use super::slot::Form;
use super::{Argument, Dialect, Isa, Kernel, Origin, Program};

/// Left out when it is 0, false or empty.
const IF_SET: Presence = Unless(0);
/// The number of no register.
const IF_REGISTER: Presence = Unless(0xffff);

/// Each row is `"Group" / "Key" => field, presence, Form;`. Group and form may be left out.
macro_rules! table {
    ($($first:literal $(/ $second:literal)? => $field:ident, $presence:expr $(, $form:ident)?;)*) => {
        const {
            &[$(Key {
                group: ["", $first][[$first $(, $second)?].len() - 1],
                name: [$($second,)? $first][0],
                field: stringify!($field),
                presence: $presence,
                form: [$(Form::$form,)? Form::Plain][0],
                get: |record: &Self| &record.$field,
                get_mut: |record: &mut Self| &mut record.$field,
            }),*]
        }
    };
}

macro_rules! record {
    ($type:ty { $($dialects:pat => { $($rows:tt)* })+ }) => {
        impl Record for $type {
            fn keys(dialect: Dialect) -> &'static [Key<Self>] {
                match dialect {
                    $($dialects => table! { $($rows)* },)+
                }
            }

            fn origin(&self) -> &Origin {
                &self.origin
            }

            fn origin_mut(&mut self) -> &mut Origin {
                &mut self.origin
            }
        }
    };
}

record!(Program {
    Dialect::Runtime => {
        "amd.MDVersion" => version, Required;
        "amd.IsaInfo" => isa, Optional;
        "amd.PrintfInfo" => printf, IF_SET;
        "amd.Kernels" => kernels, IF_SET;
    }
    Dialect::Stats | Dialect::V2Early => {
        "Version" => version, Required;
        "Isa" => draft_isa, Optional;
        "Printf" => printf, IF_SET;
        "Kernels" => kernels, IF_SET;
    }
    Dialect::V2 => {
        "Version" => version, Required;
        "Printf" => printf, IF_SET;
        "Kernels" => kernels, IF_SET;
    }
    _ => {
        "amdhsa.version" => version, Required;
        "amdhsa.target" => target, Optional;
        "amdhsa.printf" => printf, Optional;
        "amdhsa.kernels" => kernels, Required;
    }
});

record!(Isa {
    Dialect::Runtime => {
        "amd.IsaInfoWavefrontSize" => wave_size, Required;
        "amd.IsaInfoLocalMemorySize" => lds, Required;
        "amd.IsaInfoEUsPerCU" => simds, Required;
        "amd.IsaInfoMaxWavesPerEU" => max_waves, Required;
        "amd.IsaInfoMaxFlatWorkGroupSize" => max_workgroup_size, Required;
        "amd.IsaInfoSGPRAllocGranule" => sgpr_granule, Required;
        "amd.IsaInfoTotalNumSGPRs" => total_sgprs, Required;
        "amd.IsaInfoAddressableNumSGPRs" => addressable_sgprs, Required;
        "amd.IsaInfoVGPRAllocGranule" => vgpr_granule, Required;
        "amd.IsaInfoTotalNumVGPRs" => total_vgprs, Required;
        "amd.IsaInfoAddressableNumVGPRs" => addressable_vgprs, Required;
    }
    _ => {
        "WavefrontSize" => wave_size, Optional;
        "LocalMemorySize" => lds, Optional;
        "EUsPerCU" => simds, Optional;
        "MaxWavesPerEU" => max_waves, Optional;
        "MaxFlatWorkGroupSize" => max_workgroup_size, Optional;
        "SGPRAllocGranule" => sgpr_granule, Optional;
        "TotalNumSGPRs" => total_sgprs, Optional;
        "AddressableNumSGPRs" => addressable_sgprs, Optional;
        "VGPRAllocGranule" => vgpr_granule, Optional;
        "TotalNumVGPRs" => total_vgprs, Optional;
        "AddressableNumVGPRs" => addressable_vgprs, Optional;
    }
});

record!(Kernel {
    Dialect::Runtime => {
        "amd.KernelName" => name, Required;
        "amd.Language" => language, IF_SET;
        "amd.LanguageVersion" => language_version, IF_SET;
        "amd.ReqdWorkGroupSize" => required_workgroup_size, IF_SET;
        "amd.WorkGroupSizeHint" => workgroup_size_hint, IF_SET;
        "amd.VecTypeHint" => vector_type_hint, IF_SET;
        "amd.KernelIndex" => index, Unless(0xffff_ffff);
        "amd.NoPartialWorkGroups" => uniform_workgroups, IF_SET;
        "amd.Args" => arguments, Optional;
    }
    Dialect::Stats => {
        "Name" => name, Required;
        "Language" => language, IF_SET;
        "LanguageVersion" => language_version, IF_SET;
        "Attrs" / "ReqdWorkGroupSize" => required_workgroup_size, IF_SET;
        "Attrs" / "WorkGroupSizeHint" => workgroup_size_hint, IF_SET;
        "Attrs" / "VecTypeHint" => vector_type_hint, IF_SET;
        "Args" => arguments, IF_SET;
        "Stats" / "WavefrontNumSGPRs" => sgprs, Zero, Short;
        "Stats" / "WorkitemNumVGPRs" => vgprs, Zero, Short;
        "Stats" / "WorkitemPrivateSegmentByteSize" => scratch, Zero;
        "Stats" / "WorkgroupGroupSegmentByteSize" => lds, Zero;
        "Stats" / "GdsSegmentByteSize" => gds, IF_SET;
        "Stats" / "KernargSegmentByteSize" => kernarg_size, Zero;
        "Stats" / "WorkgroupNumFbarriers" => fbarriers, IF_SET;
        "Stats" / "ReservedNumVGPRs" => reserved_vgprs, IF_SET, Short;
        "Stats" / "ReservedFirstVGPR" => reserved_first_vgpr, IF_SET, Short;
        "Stats" / "ReservedNumSGPRs" => reserved_sgprs, IF_SET, Short;
        "Stats" / "ReservedFirstSGPR" => reserved_first_sgpr, IF_SET, Short;
        "Stats" / "DebugWavefrontPrivateSegmentOffsetSGPR" => debug_wave_offset_sgpr, IF_SET, Short;
        "Stats" / "DebugPrivateSegmentBufferSGPR" => debug_buffer_sgpr, IF_SET, Short;
        "Stats" / "KernargSegmentAlign" => kernarg_align, IF_SET, Log2;
        "Stats" / "GroupSegmentAlign" => lds_align, IF_SET, Log2;
        "Stats" / "PrivateSegmentAlign" => scratch_align, IF_SET, Log2;
        "Stats" / "WavefrontSize" => wave_size, IF_SET, Log2;
        "Stats" / "CallConvention" => call_convention, Unless(-1);
        "Stats" / "IsDebugEnabled" => debug_enabled, IF_SET;
    }
    Dialect::V2Early => {
        "Name" => name, Required;
        "Language" => language, IF_SET;
        "LanguageVersion" => language_version, IF_SET;
        "Attrs" / "ReqdWorkGroupSize" => required_workgroup_size, IF_SET;
        "Attrs" / "WorkGroupSizeHint" => workgroup_size_hint, IF_SET;
        "Attrs" / "VecTypeHint" => vector_type_hint, IF_SET;
        "Args" => arguments, IF_SET;
        "CodeProps" / "KernargSegmentSize" => kernarg_size, Zero;
        "CodeProps" / "WorkgroupGroupSegmentSize" => lds, Zero;
        "CodeProps" / "WorkitemPrivateSegmentSize" => scratch, Zero;
        "CodeProps" / "WavefrontNumSGPRs" => sgprs, Zero, Short;
        "CodeProps" / "WorkitemNumVGPRs" => vgprs, Zero, Short;
        "CodeProps" / "KernargSegmentAlign" => kernarg_align, IF_SET, Log2;
        "CodeProps" / "GroupSegmentAlign" => lds_align, IF_SET, Log2;
        "CodeProps" / "PrivateSegmentAlign" => scratch_align, IF_SET, Log2;
        "CodeProps" / "WavefrontSize" => wave_size, IF_SET, Log2;
        "DebugProps" / "DebuggerABIVersion" => debugger_version, IF_SET;
        "DebugProps" / "ReservedNumVGPRs" => reserved_vgprs, IF_SET, Short;
        "DebugProps" / "ReservedFirstVGPR" => reserved_first_vgpr, IF_REGISTER, Short;
        "DebugProps" / "PrivateSegmentBufferSGPR" => debug_buffer_sgpr, IF_REGISTER, Short;
        "DebugProps" / "WavefrontPrivateSegmentOffsetSGPR" => debug_wave_offset_sgpr, IF_REGISTER, Short;
    }
    Dialect::V2 => {
        "Name" => name, Required;
        "SymbolName" => symbol, Required;
        "Language" => language, IF_SET;
        "LanguageVersion" => language_version, IF_SET;
        "Attrs" / "ReqdWorkGroupSize" => required_workgroup_size, IF_SET;
        "Attrs" / "WorkGroupSizeHint" => workgroup_size_hint, IF_SET;
        "Attrs" / "VecTypeHint" => vector_type_hint, IF_SET;
        "Attrs" / "RuntimeHandle" => enqueue_symbol, IF_SET;
        "Args" => arguments, IF_SET;
        "CodeProps" / "KernargSegmentSize" => kernarg_size, Required;
        "CodeProps" / "GroupSegmentFixedSize" => lds, Required;
        "CodeProps" / "PrivateSegmentFixedSize" => scratch, Required;
        "CodeProps" / "KernargSegmentAlign" => kernarg_align, Required;
        "CodeProps" / "WavefrontSize" => wave_size, Required;
        "CodeProps" / "NumSGPRs" => sgprs, Zero, Short;
        "CodeProps" / "NumVGPRs" => vgprs, Zero, Short;
        "CodeProps" / "MaxFlatWorkGroupSize" => max_workgroup_size, IF_SET;
        "CodeProps" / "IsDynamicCallStack" => dynamic_stack, IF_SET;
        "CodeProps" / "IsXNACKEnabled" => xnack, IF_SET;
        "CodeProps" / "NumSpilledSGPRs" => sgpr_spills, Zero, Short;
        "CodeProps" / "NumSpilledVGPRs" => vgpr_spills, Zero, Short;
        "DebugProps" / "DebuggerABIVersion" => debugger_version, IF_SET;
        "DebugProps" / "ReservedNumVGPRs" => reserved_vgprs, IF_SET, Short;
        "DebugProps" / "ReservedFirstVGPR" => reserved_first_vgpr, IF_REGISTER, Short;
        "DebugProps" / "PrivateSegmentBufferSGPR" => debug_buffer_sgpr, IF_REGISTER, Short;
        "DebugProps" / "WavefrontPrivateSegmentOffsetSGPR" => debug_wave_offset_sgpr, IF_REGISTER, Short;
    }
    _ => {
        ".name" => name, Required;
        ".symbol" => symbol, Required;
        ".language" => language, Optional;
        ".language_version" => language_version, Optional;
        ".reqd_workgroup_size" => required_workgroup_size, Optional;
        ".workgroup_size_hint" => workgroup_size_hint, Optional;
        ".vec_type_hint" => vector_type_hint, Optional;
        ".device_enqueue_symbol" => enqueue_symbol, Optional;
        ".uniform_work_group_size" => uniform_workgroups, Optional;
        ".kind" => kind, Optional;
        ".args" => arguments, Optional;
        ".sgpr_count" => sgprs, Required;
        ".vgpr_count" => vgprs, Required;
        ".agpr_count" => agprs, Optional;
        ".private_segment_fixed_size" => scratch, Required;
        ".group_segment_fixed_size" => lds, Required;
        ".kernarg_segment_size" => kernarg_size, Required;
        ".kernarg_segment_align" => kernarg_align, Required;
        ".wavefront_size" => wave_size, Required;
        ".max_flat_workgroup_size" => max_workgroup_size, Required;
        ".uses_dynamic_stack" => dynamic_stack, Optional;
        ".sgpr_spill_count" => sgpr_spills, Optional;
        ".vgpr_spill_count" => vgpr_spills, Optional;
        ".workgroup_processor_mode" => workgroup_processor_mode, Optional;
        ".max_num_workgroups_x" => max_workgroups_x, Optional;
        ".max_num_workgroups_y" => max_workgroups_y, Optional;
        ".max_num_workgroups_z" => max_workgroups_z, Optional;
        ".cluster_dims" => cluster_size, Optional;
    }
});

record!(Argument {
    Dialect::Runtime => {
        "amd.ArgSize" => size, Required;
        "amd.ArgAlign" => align, Required;
        "amd.ArgPointeeAlign" => pointee_align, IF_SET;
        "amd.ArgKind" => kind, Required;
        "amd.ArgValueType" => element_type, Required;
        "amd.ArgTypeName" => type_name, IF_SET;
        "amd.ArgName" => name, IF_SET;
        "amd.ArgAddrQual" => address_space, Optional;
        "amd.ArgAccQual" => access, Optional;
        "amd.ArgActualAcc" => actual_access, Optional;
        "amd.ArgIsVolatile" => is_volatile, IF_SET;
        "amd.ArgIsConst" => is_const, IF_SET;
        "amd.ArgIsRestrict" => is_restrict, IF_SET;
        "amd.ArgIsPipe" => is_pipe, IF_SET;
    }
    Dialect::Stats | Dialect::V2Early => {
        "Size" => size, Required;
        "Align" => align, Required;
        "Kind" => kind, Alias;
        "ValueKind" => kind, Required;
        "ValueType" => element_type, Required;
        "PointeeAlign" => pointee_align, IF_SET;
        "AccQual" => access, Optional;
        "AddrSpaceQual" => address_space, Optional;
        "IsConst" => is_const, IF_SET;
        "IsPipe" => is_pipe, IF_SET;
        "IsRestrict" => is_restrict, IF_SET;
        "IsVolatile" => is_volatile, IF_SET;
        "Name" => name, IF_SET;
        "TypeName" => type_name, IF_SET;
    }
    Dialect::V2 => {
        "Name" => name, IF_SET;
        "TypeName" => type_name, IF_SET;
        "Size" => size, Required;
        "Align" => align, Required;
        "ValueKind" => kind, Required;
        "ValueType" => element_type, Optional;
        "PointeeAlign" => pointee_align, IF_SET;
        "AddrSpaceQual" => address_space, Optional;
        "AccQual" => access, Optional;
        "ActualAccQual" => actual_access, Optional;
        "IsConst" => is_const, IF_SET;
        "IsRestrict" => is_restrict, IF_SET;
        "IsVolatile" => is_volatile, IF_SET;
        "IsPipe" => is_pipe, IF_SET;
    }
    _ => {
        ".offset" => offset, Required;
        ".size" => size, Required;
        ".value_kind" => kind, Required;
        ".address_space" => address_space, Optional;
        ".name" => name, Optional;
        ".type_name" => type_name, Optional;
        ".value_type" => element_type, Optional;
        ".pointee_align" => pointee_align, Optional;
        ".access" => access, Optional;
        ".actual_access" => actual_access, Optional;
        ".is_const" => is_const, Optional;
        ".is_restrict" => is_restrict, Optional;
        ".is_volatile" => is_volatile, Optional;
        ".is_pipe" => is_pipe, Optional;
    }
});
