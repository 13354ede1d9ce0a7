//! Which code objects and kernels a caller wants.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_inspect::ReadError;
use gfxlink_inspect::container::Options;
use gfxlink_inspect::kernel::{self, Kernel};
use gfxlink_inspect::pattern::{NamePattern, TargetPattern};

use crate::words;

/// Which code objects to read.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only those for one of these targets. If there is none, all.
    pub targets: Vec<TargetPattern>,
    /// The most bytes that one compressed part may inflate to. Without it, 8 GiB.
    pub max_inflated: Option<u64>,
}

impl Selection {
    /// The options for walking a container.
    pub fn options<'a>(&self) -> Options<'a> {
        let mut options = Options::default();
        options.max_inflated = self.max_inflated.unwrap_or(options.max_inflated);
        options
    }

    /// Whether code for this target is wanted.
    pub fn includes(&self, target: &str) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|pattern| pattern.matches(target))
    }
}

/// Which kernels to list.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only those with one of these names. If there is none, all.
    pub names: Vec<NamePattern>,
    /// The code objects to look in.
    pub selection: Selection,
}

impl Filter {
    /// Whether this kernel is wanted.
    pub fn includes(&self, kernel: &Kernel) -> bool {
        self.selection.includes(&kernel.target)
            && (self.names.is_empty() || self.names.iter().any(|name| name.matches(&kernel.name)))
    }

    /// The wanted kernels of one code object.
    ///
    /// # Errors
    /// If it is damaged.
    pub fn kernels(&self, object: &CodeObject) -> Result<Vec<Kernel>, ReadError> {
        let mut kernels = kernel::kernels(object)?;
        kernels.retain(|kernel| self.includes(kernel));
        Ok(kernels)
    }

    /// Says why code objects gave no kernel.
    pub(crate) fn explain_emptiness(&self) -> String {
        match &self.names[..] {
            [] => "the code objects hold no kernels".into(),
            names => format!("no kernel's name matches {}", words::list(names)),
        }
    }
}
