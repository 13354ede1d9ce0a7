//! Links of bitcode, through the real programs and a real clang.

mod cache;
mod drivers;
mod liveness;
mod processes;
mod project;
mod steering;
mod traps;
