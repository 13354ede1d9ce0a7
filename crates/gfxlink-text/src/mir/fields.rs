//! The keys of `machineFunctionInfo` around `argumentInfo`.

use super::Abi;
use super::register::Class;

pub(super) const ARGUMENT_INFO: &str = "argumentInfo";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    Number,
    /// A number of 64 bits.
    Wide,
    PowerOfTwo,
    Flag,
    /// Of this class, or the default, which stands for a register that is chosen later.
    Register(Class),
    /// A key that came after LLVM 9. It is not checked, and is printed only if it is given.
    Later,
}

pub(super) struct Field {
    pub(super) key: &'static str,
    pub(super) sort: Sort,
    pub(super) default: Option<&'static str>,
}

/// The known keys, in the order in which they are printed.
pub(super) fn fields(abi: Abi) -> impl Iterator<Item = Field> {
    use Sort::{Flag, Later, Number, PowerOfTwo, Register, Wide};
    let is_original = abi == Abi::Llvm9;
    let rows = [
        ("explicitKernArgSize", Wide, Some("0")),
        if is_original {
            ("maxKernArgAlign", Number, Some("0"))
        } else {
            ("maxKernArgAlign", PowerOfTwo, Some("1"))
        },
        ("ldsSize", Number, Some("0")),
        ("gdsSize", Later, Some("0")),
        ("dynLDSAlign", Later, Some("1")),
        ("isEntryFunction", Flag, Some("false")),
        ("isChainFunction", Later, Some("false")),
        ("noSignedZerosFPMath", Flag, Some("false")),
        ("memoryBound", Flag, Some("false")),
        ("waveLimiter", Flag, Some("false")),
        ("hasSpilledSGPRs", Later, Some("false")),
        ("hasSpilledVGPRs", Later, Some("false")),
        ("numWaveDispatchSGPRs", Later, Some("0")),
        ("numWaveDispatchVGPRs", Later, Some("0")),
        ("scratchRSrcReg", Register(Class::S128), Some("$private_rsrc_reg")),
        (
            "scratchWaveOffsetReg",
            if is_original { Register(Class::S32) } else { Later },
            Some("$scratch_wave_offset_reg"),
        ),
        ("frameOffsetReg", Register(Class::S32), Some("$fp_reg")),
        ("stackPtrOffsetReg", Register(Class::S32), Some("$sp_reg")),
        ("bytesInStackArgArea", Later, Some("0")),
        ("returnsVoid", Later, Some("true")),
        (ARGUMENT_INFO, Later, None),
        ("psInputAddr", Later, Some("0")),
        ("psInputEnable", Later, Some("0")),
        ("maxMemoryClusterDWords", Later, Some("8")),
        // The default of each key within it.
        ("mode", Later, Some("true")),
        ("highBitsOf32BitAddress", Later, Some("0")),
        ("occupancy", Later, Some("0")),
        ("spillPhysVGPRs", Later, None),
        ("wwmReservedRegs", Later, None),
        ("scavengeFI", Later, None),
        ("vgprForAGPRCopy", Later, Some("")),
        ("sgprForEXECCopy", Later, Some("")),
        ("longBranchReservedReg", Later, Some("")),
        ("hasInitWholeWave", Later, Some("false")),
        ("dynamicVGPRBlockSize", Later, Some("0")),
        ("scratchReservedForDynamicVGPRs", Later, Some("0")),
        ("numKernargPreloadSGPRs", Later, Some("0")),
        ("isWholeWaveFunction", Later, Some("false")),
    ];
    rows.into_iter().map(|(key, sort, default)| Field { key, sort, default })
}
