//! The instructions that matter beyond their registers: control flow, the arithmetic of addresses,
//! and the stack.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Action {
    #[default]
    Other,

    /// Ends the wave, or marks the end of the code.
    End,
    /// May not come back.
    Trap,
    Branch,
    BranchIf,
    /// Calls the address at a constant distance.
    CallNear,
    /// Calls the address in a register pair.
    Call,
    /// Jumps to the address in a register pair.
    Jump,
    /// Jumps by the distance in a source.
    JumpBy,
    /// Jumps in a way that only trap handlers and very old compilers use.
    JumpElsewhere,

    /// Adds a register's value to the number of another.
    Index,
    AllocateVgprs,
    SetBanks,
    /// Writes a literal to a hardware register, which may be the one that holds the banks.
    SetHardwareConstant,
    SetHardware,

    GetPc,
    Move,
    MoveConstant,
    Select,
    Add,
    AddConstant,
    AddWide,
    Subtract,
    /// Adds to or subtracts from the high half of an address.
    Carry,
    Absolute,
    SignExtend,
    LoadScalar,
    WriteLane,
    ReadLane,
    /// A store to scratch, whose base counts bytes.
    StoreScratch,
    /// A store to a buffer. If that is the stack, its base counts the bytes of all lanes.
    StoreBuffer,
}

impl Action {
    /// Whether it matters even where no values are followed.
    pub(crate) fn steers_the_walk(self) -> bool {
        use Action::*;
        let computes =
            [GetPc, Move, MoveConstant, Select, Add, AddConstant, AddWide, Subtract, Carry];
        !computes.contains(&self)
            && ![Other, Absolute, SignExtend, LoadScalar, ReadLane].contains(&self)
    }

    pub(crate) fn of(name: &str) -> Self {
        if let Some(name) = name.strip_prefix("s_") {
            return Self::of_scalar(name);
        }
        match name {
            "v_writelane_b32" => Self::WriteLane,
            "v_readlane_b32" | "v_readfirstlane_b32" => Self::ReadLane,
            _ if name.starts_with("v_movrel") || name.starts_with("v_swaprel") => Self::Index,
            _ if name.starts_with("scratch_store") => Self::StoreScratch,
            _ if name.starts_with("buffer_store") => Self::StoreBuffer,
            _ => Self::Other,
        }
    }

    fn of_scalar(name: &str) -> Self {
        match name {
            "trap" => Self::Trap,
            "branch" => Self::Branch,
            "call_b64" | "call_i64" => Self::CallNear,
            "swappc_b64" | "swap_pc_i64" => Self::Call,
            "setpc_b64" | "set_pc_i64" => Self::Jump,
            "add_pc_i64" => Self::JumpBy,
            "cbranch_g_fork" | "cbranch_i_fork" | "cbranch_join" => Self::JumpElsewhere,
            "set_gpr_idx_on" => Self::Index,
            "alloc_vgpr" => Self::AllocateVgprs,
            "set_vgpr_msb" => Self::SetBanks,
            "setreg_imm32_b32" => Self::SetHardwareConstant,
            "setreg_b32" => Self::SetHardware,
            "getpc_b64" | "get_pc_i64" => Self::GetPc,
            "mov_b32" | "mov_b64" => Self::Move,
            "movk_i32" => Self::MoveConstant,
            "cselect_b32" | "cselect_b64" => Self::Select,
            "add_u32" | "add_i32" | "add_co_u32" | "add_co_i32" => Self::Add,
            "addk_i32" | "addk_co_i32" => Self::AddConstant,
            "add_nc_u64" => Self::AddWide,
            "sub_u32" | "sub_i32" | "sub_co_u32" | "sub_co_i32" => Self::Subtract,
            "addc_u32" | "add_co_ci_u32" | "subb_u32" | "sub_co_ci_u32" => Self::Carry,
            "abs_i32" => Self::Absolute,
            "sext_i32_i16" => Self::SignExtend,
            "load_dwordx2" | "load_b64" => Self::LoadScalar,
            _ if name.starts_with("endpgm") || name == "code_end" => Self::End,
            _ if name.starts_with("cbranch_") || name.starts_with("subvector_loop") => {
                Self::BranchIf
            }
            _ if name.starts_with("rfe_") => Self::JumpElsewhere,
            _ if name.starts_with("movrel") => Self::Index,
            _ => Self::Other,
        }
    }
}
