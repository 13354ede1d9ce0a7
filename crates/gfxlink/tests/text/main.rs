//! `info`, `meta`, `asm` and `mir`, through the real program and beside real LLVM tools.

mod asm;
mod folder;
mod includes;
mod info;
mod legacy;
mod libraries;
mod meta;
mod mir;
mod variants;
