//! The commands that look inside binaries, through the real program.

mod check;
mod diff;
mod extract;
mod folder;
mod kernels;
mod report;
mod why;
