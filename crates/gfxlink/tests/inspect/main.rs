//! The commands that look inside binaries, through the real program.

mod check;
mod code;
mod device;
mod diff;
mod extract;
mod folder;
mod gates;
mod kernels;
mod launch;
mod page;
mod prune;
mod report;
mod why;
