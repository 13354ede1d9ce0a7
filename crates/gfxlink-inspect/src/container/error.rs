//! Why a container, or a part of one, cannot be read.

/// A fault in a container, or a limit that it passes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContainerError {
    /// The bytes break the rules of their format.
    #[error("damaged {format}: {detail}")]
    Damaged {
        /// The kind of container, such as `bundle`.
        format: &'static str,
        /// What is wrong with it.
        detail: String,
    },
    /// A host file in ELF cannot be read, for this reason.
    #[error("damaged or truncated ELF file: {0}")]
    Host(String),
    /// An entry points outside its container.
    #[error("cut short: {size} bytes at offset {offset} do not fit in {available}")]
    CutShort {
        /// Where the entry says that its bytes start.
        offset: u64,
        /// How many it says that there are.
        size: u64,
        /// The container's size.
        available: usize,
    },
    /// The container has a version or a compression that gfxlink does not know.
    #[error("unknown {what} {value}")]
    Unknown {
        /// Such as `offload binary version`.
        what: &'static str,
        /// What the container has.
        value: String,
    },
    /// A part inflates to more than [`Options::max_inflated`](super::Options::max_inflated).
    #[error("it inflates to {needed} bytes, over the limit of {limit}")]
    PartTooLarge {
        /// Its size, with that of the parts around it.
        needed: u64,
        /// The limit.
        limit: u64,
    },
    /// All parts together inflate to more than this.
    #[error("the file inflates to over the limit of {0}")]
    FileTooLarge(u64),
    /// There is no memory for this many inflated bytes.
    #[error("no memory for the {0} bytes that it inflates to")]
    NoMemory(u64),
    /// Containers are nested more than this deep.
    #[error("containers are nested more than {0} deep")]
    TooDeep(usize),
    /// So many items are damaged that the search has stopped.
    #[error("too much is damaged; the rest is not read")]
    TooMuchDamage,
}

impl ContainerError {
    pub(crate) fn damaged(format: &'static str, detail: impl ToString) -> Self {
        Self::Damaged { format, detail: detail.to_string() }
    }

    pub(crate) fn unknown(what: &'static str, value: impl ToString) -> Self {
        Self::Unknown { what, value: value.to_string() }
    }
}
