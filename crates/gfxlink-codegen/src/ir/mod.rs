//! LLVM IR as clang prints it: read into summaries, and edited line by line.
//!
//! The printer puts each global on one line and each instruction on its own, and escapes quotes
//! and line ends in strings. So no grammar is needed, and what is not understood is copied.

mod body;
mod header;
mod items;
mod lexer;
mod rewrite;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use header::{Kind, Linkage};
pub(crate) use rewrite::{
    Binding, Edit, Limits, Plan, declarations_module, rewrite, variables_module,
};
pub(crate) use summary::{ANY_AGPRS, Summary, Symbol, summarize};

pub(crate) const TRIPLE: &str = "amdgcn-amd-amdhsa";
const WORKGROUP_SIZE: &str = "amdgpu-flat-work-group-size";
const WAVES: &str = "amdgpu-waves-per-eu";
const AGPRS: &str = "amdgpu-agpr-alloc";
const STATIC_LDS_SIZE: &str = "@llvm.amdgcn.groupstaticsize";

/// For fuzzing: reads the text and applies every kind of edit. Says whether it could be read.
pub fn exercise(text: &str) -> bool {
    use Binding::{Dropped, Hidden, Internal, Strong, Unique, Weak};
    let Ok(summary) = summarize(text) else { return false };
    let limits = Limits { workgroup_size: Some(64), waves: Some(2), agprs: Some(0) };
    [Dropped, Hidden, Internal, Strong, Unique, Weak].into_iter().all(|binding| {
        let edits = (0..summary.symbols.len()).map(|at| (at, Edit { binding, limits })).collect();
        rewrite(text, &Plan { edits, suffix: ".0".into(), separate: true }).is_ok()
    })
}
