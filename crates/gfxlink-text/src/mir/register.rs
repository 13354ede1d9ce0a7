//! The names that MIR gives to registers, and the classes that arguments demand.

use std::fmt;

use gfxlink_abi::target::Processor;

use super::Abi;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    S32,
    S64,
    S128,
    V32,
}

/// Each numbered file: its prefix, and how many registers it has on any processor.
const FILES: [(&str, u32); 4] = [("sgpr", 106), ("vgpr", 1024), ("agpr", 256), ("ttmp", 16)];

/// The named registers of [`Class::S64`].
const NAMED_PAIRS: &str = "vcc exec flat_scr xnack_mask tba tma sgpr_null64 src_flat_scratch_base";
/// Named registers that also have halves: `_lo16` and `_hi16`.
const NAMED_WORDS: &str = "vcc_lo vcc_hi exec_lo exec_hi flat_scr_lo flat_scr_hi xnack_mask_lo \
    xnack_mask_hi tba_lo tba_hi tma_lo tma_hi m0 sgpr_null sgpr_null_hi src_vccz src_execz src_scc \
    src_shared_base_lo src_shared_base_hi src_shared_limit_lo src_shared_limit_hi \
    src_private_base_lo src_private_base_hi src_private_limit_lo src_private_limit_hi \
    src_pops_exiting_wave_id src_flat_scratch_base_lo src_flat_scratch_base_hi";
const NAMED_OTHERS: &str = "noreg scc mode lds_direct pc_reg fp_reg sp_reg private_rsrc_reg \
    src_shared_base src_shared_limit src_private_base src_private_limit flat_scr_ci flat_scr_vi \
    asynccnt tensorcnt";

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// A register or a run of them. It prints with its `$`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    /// `sgpr` and the like, or the whole name of a register without a number.
    pub(super) file: String,
    pub(super) first: u32,
    /// 0 for a register without a number.
    pub(super) count: u32,
}

impl Class {
    pub(super) fn words(self) -> u32 {
        match self {
            Self::S32 | Self::V32 => 1,
            Self::S64 => 2,
            Self::S128 => 4,
        }
    }

    pub(super) fn register(self, first: u32) -> Register {
        let file = if self == Self::V32 { "vgpr" } else { "sgpr" };
        Register { file: file.into(), first, count: self.words() }
    }

    pub(super) fn contains(self, register: &Register, abi: Abi) -> bool {
        let in_file = match (self, register.file.as_str()) {
            (Self::S64, name) if register.count == 0 => return is_among(name, NAMED_PAIRS),
            (Self::V32, file) => file == "vgpr",
            (Self::S64, "ttmp") => true,
            (Self::S128, "ttmp") => abi == Abi::Llvm9,
            (_, file) => file == "sgpr",
        };
        in_file && register.count == self.words()
    }
}

impl Register {
    /// The register with this name, which has no `$`.
    pub(super) fn named(name: &str) -> Option<Self> {
        let whole = name.strip_suffix("_lo16").or(name.strip_suffix("_hi16"));
        let is_word =
            |name| is_among(name, NAMED_WORDS) || Self::run(name).is_some_and(|r| r.count == 1);
        let is_named =
            [NAMED_PAIRS, NAMED_WORDS, NAMED_OTHERS].iter().any(|names| is_among(name, names));
        if is_named || name.is_empty() || whole.is_some_and(is_word) {
            return Some(Self { file: name.into(), first: 0, count: 0 });
        }
        Self::run(name)
    }

    fn run(name: &str) -> Option<Self> {
        let &(file, size) = FILES.iter().find(|(file, _)| name.starts_with(file))?;
        let first: u32 = name[file.len()..].split('_').next()?.parse().ok()?;
        let count = u32::try_from(name.split('_').count()).ok()?;
        let align =
            if ["sgpr", "ttmp"].contains(&file) { count.next_power_of_two().min(4) } else { 1 };
        let exists = matches!(count, 1..=12 | 16 | 32)
            && first.is_multiple_of(align)
            && first.checked_add(count).is_some_and(|end| end <= size);
        Some(Self { file: file.into(), first, count })
            .filter(|run| exists && run.to_string()[1..] == *name)
    }

    pub(super) fn exists_on(&self, processor: Processor) -> bool {
        let (end, generation) = (self.first + self.count, processor.generation());
        match self.file.as_str() {
            "sgpr" => end <= processor.addressable_sgprs(),
            "vgpr" => end <= processor.addressable_vgprs(),
            "ttmp" => end <= 12 || generation >= 9,
            "flat_scr" => (7..=9).contains(&generation),
            "xnack_mask" => processor.has_xnack() && generation <= 9,
            "tba" | "tma" => generation <= 8,
            "sgpr_null64" => generation >= 10,
            "src_flat_scratch_base" => generation >= 12,
            _ => true,
        }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.count == 0 {
            return write!(f, "${}", self.file);
        }
        (0..self.count).try_for_each(|index| {
            write!(f, "{}{}{}", if index == 0 { '$' } else { '_' }, self.file, self.first + index)
        })
    }
}
