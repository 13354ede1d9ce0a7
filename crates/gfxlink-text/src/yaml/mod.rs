//! YAML as LLVM reads and writes it.

mod flow;
mod parse;
mod print;
mod quote;
mod regular;
mod tabs;

pub(crate) use flow::parse_flow;
pub(crate) use parse::{parse_documents, relocate};
pub(crate) use print::{Style, print, print_entry, print_key};
