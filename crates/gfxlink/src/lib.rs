//! The `gfxlink` and `ld-gfxlink` programs. The libraries are the `gfxlink-*` crates; this one
//! has no interface for other Rust code.

mod assembler;
mod binaries;
mod cache_location;
mod cli;
mod commands;
mod document_json;
mod failure;
mod input;
mod inventory;
mod json;
mod mapping;
mod objdump;
mod output;
mod table;
mod terminal;
mod text_file;
mod threads;
mod words;

#[doc(hidden)]
pub use cli::{command, link_main, main};

/// It uses huge pages, which spare a large link a fifth of its time in page faults and TLB misses.
/// Version 2 wastes fewer of them than version 3.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
