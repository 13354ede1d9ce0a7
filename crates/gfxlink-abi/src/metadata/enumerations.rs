//! The enumerations: numbers in `amd.*`, names in version 2, snake case from version 3 on.

use super::read::Reader;
use super::slot::{Form, Scalar};
use super::{Dialect, Node, Value};

macro_rules! enumeration {
    ($(#[$doc:meta])+ $name:ident { $($variant:ident = $snake:literal $(from $first:ident)?,)+ }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $snake, "`")] $variant,)+
        }

        impl $name {
            /// Every value, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name from version 3 on.
            pub fn name(self) -> &'static str {
                [$($snake),+][self as usize]
            }

            fn spelling(self, dialect: Dialect) -> &'static str {
                let old = [$(stringify!($variant)),+][self as usize];
                if dialect.is_msgpack() { self.name() } else { old }
            }

            /// Whether a dialect can spell it.
            pub(super) fn exists_in(self, dialect: Dialect) -> bool {
                const FIRST: &[Dialect] = &[$([$(Dialect::$first,)? Dialect::Runtime][0]),+];
                dialect >= FIRST[self as usize]
            }
        }

        impl Scalar for $name {
            fn read(node: &Node, _: Form, reader: &mut Reader) -> Result<Self, String> {
                let dialect = reader.dialect;
                let mut all = Self::ALL.iter().copied().filter(|value| value.exists_in(dialect));
                if dialect == Dialect::Runtime {
                    let number = u32::read(node, Form::Plain, reader)?;
                    let unknown = || format!("unknown enumerated value {number}");
                    return all.nth(number as usize).ok_or_else(unknown);
                }
                let name = node.text().ok_or("expected a name")?;
                all.find(|value| value.spelling(dialect) == name)
                    .ok_or_else(|| format!("unknown enumerated scalar '{name}'"))
            }

            fn write(&self, _: Form, dialect: Dialect) -> Value<'_> {
                match dialect {
                    Dialect::Runtime => Value::Unsigned(*self as u64),
                    _ => Value::Text(self.spelling(dialect).into()),
                }
            }
        }
    };
}

enumeration! {
    /// What an argument is. The runtime, not the caller, fills in the hidden ones.
    ArgumentKind {
        ByValue = "by_value",
        GlobalBuffer = "global_buffer",
        DynamicSharedPointer = "dynamic_shared_pointer",
        Sampler = "sampler",
        Image = "image",
        Pipe = "pipe",
        Queue = "queue",
        HiddenGlobalOffsetX = "hidden_global_offset_x",
        HiddenGlobalOffsetY = "hidden_global_offset_y",
        HiddenGlobalOffsetZ = "hidden_global_offset_z",
        HiddenNone = "hidden_none",
        HiddenPrintfBuffer = "hidden_printf_buffer",
        HiddenDefaultQueue = "hidden_default_queue",
        HiddenCompletionAction = "hidden_completion_action",
        HiddenMultiGridSyncArg = "hidden_multigrid_sync_arg" from V2,
        HiddenHostcallBuffer = "hidden_hostcall_buffer" from V2,
        // Version 5 added these, but the readers of versions 3 and 4 are the same code.
        HiddenBlockCountX = "hidden_block_count_x" from V3,
        HiddenBlockCountY = "hidden_block_count_y" from V3,
        HiddenBlockCountZ = "hidden_block_count_z" from V3,
        HiddenGroupSizeX = "hidden_group_size_x" from V3,
        HiddenGroupSizeY = "hidden_group_size_y" from V3,
        HiddenGroupSizeZ = "hidden_group_size_z" from V3,
        HiddenRemainderX = "hidden_remainder_x" from V3,
        HiddenRemainderY = "hidden_remainder_y" from V3,
        HiddenRemainderZ = "hidden_remainder_z" from V3,
        HiddenGridDims = "hidden_grid_dims" from V3,
        HiddenHeapV1 = "hidden_heap_v1" from V3,
        HiddenDynamicLdsSize = "hidden_dynamic_lds_size" from V3,
        HiddenPrivateBase = "hidden_private_base" from V3,
        HiddenSharedBase = "hidden_shared_base" from V3,
        HiddenQueuePtr = "hidden_queue_ptr" from V3,
    }
}

impl ArgumentKind {
    /// Whether the runtime fills it in.
    pub fn is_hidden(self) -> bool {
        self as usize >= Self::HiddenGlobalOffsetX as usize
    }
}

enumeration! {
    /// The type of an argument, or of what it points to.
    ElementType {
        Struct = "struct",
        I8 = "i8",
        U8 = "u8",
        I16 = "i16",
        U16 = "u16",
        F16 = "f16",
        I32 = "i32",
        U32 = "u32",
        F32 = "f32",
        I64 = "i64",
        U64 = "u64",
        F64 = "f64",
    }
}

enumeration! {
    /// How a kernel may use an image, pipe or buffer.
    Access {
        Default = "default",
        ReadOnly = "read_only",
        WriteOnly = "write_only",
        ReadWrite = "read_write",
    }
}

enumeration! {
    /// Where a pointer points.
    AddressSpace {
        Private = "private",
        Global = "global",
        Constant = "constant",
        Local = "local",
        Generic = "generic",
        Region = "region",
    }
}
