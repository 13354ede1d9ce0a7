//! The `gfxlink` and `ld-gfxlink` programs. The libraries are the `gfxlink-*` crates; this one
//! has no interface for other Rust code.

mod cli;
mod commands;
mod failure;
mod input;
mod output;
mod terminal;

#[doc(hidden)]
pub use cli::main;
