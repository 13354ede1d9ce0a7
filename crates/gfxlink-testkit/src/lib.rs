//! Helpers for gfxlink's tests, fuzzers and benchmark.

mod bundle;
pub mod linked;
mod mutate;
pub mod objects;
mod random;
mod samples;
mod tools;

pub use bundle::bundle;
pub use mutate::mutations;
pub use random::Random;
pub use samples::{sample, sample_path};
pub use tools::{find_tool, skip, tool};
