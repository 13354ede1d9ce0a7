//! Finds, lists, checks and compares the kernels in AMD GPU binaries. Nothing here does I/O.

pub mod container;
