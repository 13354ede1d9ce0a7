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
    /// Any register, or the empty string.
    AnyRegister,
    /// A list of any registers.
    Registers,
    Unchecked,
}

pub(super) struct Field {
    pub(super) key: &'static str,
    pub(super) sort: Sort,
    pub(super) default: Option<&'static str>,
    /// It came after LLVM 9 or went with it, and is printed only if it is given.
    pub(super) is_optional: bool,
}

/// The known keys, in the order in which they are printed.
pub(super) fn fields(abi: Abi) -> impl Iterator<Item = Field> {
    use Sort::{AnyRegister, Flag, Number, PowerOfTwo, Register, Registers, Unchecked, Wide};
    let always = |key, sort, default| Field { key, sort, default, is_optional: false };
    let optional = |key, sort, default| Field { key, sort, default, is_optional: true };
    let is_original = abi == Abi::Llvm9;
    let rows = [
        always("explicitKernArgSize", Wide, Some("0")),
        if is_original {
            always("maxKernArgAlign", Number, Some("0"))
        } else {
            always("maxKernArgAlign", PowerOfTwo, Some("1"))
        },
        always("ldsSize", Number, Some("0")),
        optional("gdsSize", Number, Some("0")),
        optional("dynLDSAlign", PowerOfTwo, Some("1")),
        always("isEntryFunction", Flag, Some("false")),
        optional("isChainFunction", Flag, Some("false")),
        always("noSignedZerosFPMath", Flag, Some("false")),
        always("memoryBound", Flag, Some("false")),
        always("waveLimiter", Flag, Some("false")),
        optional("hasSpilledSGPRs", Flag, Some("false")),
        optional("hasSpilledVGPRs", Flag, Some("false")),
        optional("numWaveDispatchSGPRs", Number, Some("0")),
        optional("numWaveDispatchVGPRs", Number, Some("0")),
        always("scratchRSrcReg", Register(Class::S128), Some("$private_rsrc_reg")),
        if is_original {
            always("scratchWaveOffsetReg", Register(Class::S32), Some("$scratch_wave_offset_reg"))
        } else {
            optional("scratchWaveOffsetReg", Unchecked, Some("$scratch_wave_offset_reg"))
        },
        always("frameOffsetReg", Register(Class::S32), Some("$fp_reg")),
        always("stackPtrOffsetReg", Register(Class::S32), Some("$sp_reg")),
        optional("bytesInStackArgArea", Number, Some("0")),
        optional("returnsVoid", Flag, Some("true")),
        optional(ARGUMENT_INFO, Unchecked, None),
        optional("psInputAddr", Number, Some("0")),
        optional("psInputEnable", Number, Some("0")),
        optional("maxMemoryClusterDWords", Number, Some("8")),
        // The default of each key within it.
        optional("mode", Unchecked, Some("true")),
        optional("highBitsOf32BitAddress", Number, Some("0")),
        optional("occupancy", Number, Some("0")),
        optional("spillPhysVGPRs", Registers, None),
        optional("wwmReservedRegs", Registers, None),
        optional("scavengeFI", Unchecked, None),
        optional("vgprForAGPRCopy", AnyRegister, Some("")),
        optional("sgprForEXECCopy", AnyRegister, Some("")),
        optional("longBranchReservedReg", AnyRegister, Some("")),
        optional("hasInitWholeWave", Flag, Some("false")),
        optional("dynamicVGPRBlockSize", Number, Some("0")),
        optional("scratchReservedForDynamicVGPRs", Number, Some("0")),
        optional("numKernargPreloadSGPRs", Number, Some("0")),
        optional("isWholeWaveFunction", Flag, Some("false")),
    ];
    rows.into_iter()
}
