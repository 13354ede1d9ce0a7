//! The resolved program: what the phases up to the call graph found, and names for its parts.

use gfxlink_abi::descriptor::Descriptor;
use gfxlink_abi::sort::Sort;

use crate::Input;
use crate::diagnostic::{Step, text};
use crate::functions::Functions;
use crate::ids::{FileId, Id, NodeId};
use crate::kernel_copies::{KernelCopies, KernelCopy};
use crate::parse::Objects;
use crate::parse::symbols::Spot;
use crate::resolve::{Resolved, SectionFlags, Symbols};
use crate::target::Platform;

/// A longer chain keeps this many steps at each end.
const CHAIN_END: usize = 6;

pub(crate) struct Program<'a> {
    pub(crate) objects: Objects<'a>,
    pub(crate) platform: Platform,
    pub(crate) symbols: Symbols<'a>,
    pub(crate) live: SectionFlags,
    pub(crate) kernel_copies: KernelCopies,
    pub(crate) functions: Functions,
    /// Some file has OpenCL `printf` formats.
    pub(crate) has_numbered_formats: bool,
}

/// A kernel of the output.
#[derive(Clone, Copy)]
pub(crate) struct Root {
    pub(crate) file: FileId,
    copy: u32,
    pub(crate) node: NodeId,
    /// It has no record: its compiler or its author settled what it needs.
    pub(crate) is_finished: bool,
    pub(crate) is_compiled_here: bool,
}

impl<'a> Program<'a> {
    #[inline]
    pub(crate) fn resolve(&self, file: FileId, symbol: u32) -> Resolved {
        self.symbols.resolve(&self.objects, file, symbol)
    }

    #[inline]
    pub(crate) fn is_live(&self, file: FileId, section: u32) -> bool {
        self.live[file].get(section as usize) == Some(&true)
    }

    /// From the table of globals where that has it, which is quicker than from the file.
    #[inline]
    pub(crate) fn symbol_name(&self, file: FileId, symbol: u32) -> &[u8] {
        let object = &self.objects[file];
        let global = self.symbols.global(file, object, symbol);
        global.map_or_else(|| object.symbols.name(symbol), |id| self.symbols.table.name(id))
    }

    /// The surviving kernels, in the order of the files and of their notes.
    pub(crate) fn roots(&self, inputs: &[Input<'_>]) -> Vec<Root> {
        let of_files = self.kernel_copies.par_map(|file, copies| {
            let (mut roots, functions) = (Vec::new(), &self.functions.of_file[file]);
            if !copies.is_empty() {
                functions.fetch();
            }
            for (index, copy) in (0..).zip(copies).filter(|(_, copy)| copy.survives) {
                let function = functions.containing(copy.code);
                let is_finished = functions.list[function as usize].needs.is_none();
                let is_compiled_here = inputs[self.objects[file].input].is_compiled_here();
                let node = functions.node(function);
                roots.push(Root { file, copy: index, node, is_finished, is_compiled_here });
            }
            roots.order_by(|root| copies[root.copy as usize].rank());
            roots
        });
        of_files.concat()
    }

    pub(crate) fn copy_of(&self, root: &Root) -> &KernelCopy {
        &self.kernel_copies[root.file][root.copy as usize]
    }

    /// The kernel whose descriptor has its distance to the code at this spot. That is no pointer.
    pub(crate) fn entry_field_at(&self, file: FileId, spot: Spot) -> Option<&KernelCopy> {
        let (copies, start) =
            (&self.kernel_copies[file], spot.plus(-(Descriptor::ENTRY_OFFSET_AT as i64)));
        copies.binary_search_by_key(&start, |copy| copy.descriptor_at).ok().map(|at| &copies[at])
    }

    pub(crate) fn is_hub(&self, node: NodeId) -> bool {
        node.index() >= self.functions.count
    }

    /// A function's symbol, or else its place.
    pub(crate) fn function_name(&self, node: NodeId) -> String {
        let (file, function) = self.functions.get(node);
        let object = &self.objects[file];
        match function.symbol {
            Some(symbol) => text(object.symbols.name(symbol)),
            None if (function.start.section as usize) < object.sections.len() => {
                object.describe(function.start)
            }
            None => "code outside any function".into(),
        }
    }

    pub(crate) fn file_name(&self, node: NodeId) -> &'a str {
        let (file, function) = self.functions.get(node);
        self.objects[file].source_of(function.symbol)
    }

    /// A path of the call graph as people read it: without hubs, and with its middle cut out.
    pub(crate) fn steps(&self, path: &[NodeId], detail: impl Fn(NodeId) -> String) -> Vec<Step> {
        let calls = crate::graph::calls(path, |node| self.is_hub(node));
        let skipped = calls.len().saturating_sub(2 * CHAIN_END + 1);
        let shown = (0..calls.len()).filter(|at| !(CHAIN_END..CHAIN_END + skipped).contains(at));
        let step = |at: usize| {
            let (node, indirect) = calls[at];
            Step {
                function: self.function_name(node),
                file: self.file_name(node).into(),
                detail: detail(node),
                indirect,
                skipped: if at == CHAIN_END + skipped { skipped } else { 0 },
            }
        };
        shown.map(step).collect()
    }
}
