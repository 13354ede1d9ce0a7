//! The `gfxlink` and `ld-gfxlink` programs. The libraries are the `gfxlink-*` crates; this one
//! has no interface for other Rust code.

mod assembly;
mod cli;
mod commands;
mod failure;
mod json;
mod process;
mod selection;
mod table;
mod terminal;
mod watcher;
mod words;

#[doc(hidden)]
pub use cli::{command, link_main, main};
