//! Why a part of a file cannot be inspected.

use gfxlink_abi::code_object::CodeObjectError;
use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::TargetError;

use crate::container::ContainerError;

/// Something that an answer needs is damaged, or unknown to gfxlink.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The container around a code object.
    #[error(transparent)]
    Container(#[from] ContainerError),
    /// A code object's sections or symbols.
    #[error(transparent)]
    CodeObject(#[from] CodeObjectError),
    /// Its target.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// Its per-function records.
    #[error(transparent)]
    Records(#[from] gfxlink_abi::info::ReadError),
    /// Its metadata is not the MessagePack that a note must hold.
    #[error("damaged metadata: {0}")]
    Note(#[from] gfxlink_abi::msgpack::Unexpected),
    /// Its metadata breaks the rules of its dialect.
    #[error("damaged metadata: {message} at byte {at}")]
    Metadata {
        /// What is wrong.
        message: String,
        /// The offset in the note.
        at: usize,
    },
    /// The descriptor of the kernel with this name leads nowhere.
    #[error("the descriptor of `{0}` leads to no code")]
    NoCode(String),
}

/// For a problem that reading a metadata note has found.
impl From<Problem> for ReadError {
    fn from(problem: Problem) -> Self {
        Self::Metadata { message: problem.message, at: problem.at }
    }
}
