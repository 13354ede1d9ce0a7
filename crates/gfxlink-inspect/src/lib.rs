//! Finds, lists, checks and compares the kernels in AMD GPU binaries.
