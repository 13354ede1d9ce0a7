//! The commands that look inside binaries, through the real program.

mod check;
mod device;
mod diff;
mod extract;
mod folder;
mod kernels;
mod launch;
mod prune;
mod report;
mod why;
