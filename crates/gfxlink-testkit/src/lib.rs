//! Helpers for gfxlink's tests, fuzzers and benchmark.

mod mutate;
mod random;
mod tools;

pub use mutate::mutations;
pub use random::Random;
pub use tools::{find_tool, skip, tool};
