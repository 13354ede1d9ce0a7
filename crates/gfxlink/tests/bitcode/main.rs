//! Links of bitcode, through the real programs and a real clang.

mod cache;
mod drivers;
mod like_lto;
mod liveness;
mod lto_options;
mod processes;
mod project;
mod remote_cache;
mod steering;
mod traps;
