//! The `machineFunctionInfo` of LLVM's machine IR, whose `argumentInfo` says where each value
//! that the hardware or a caller supplies arrives.
//!
//! ```
//! use gfxlink_text::mir::{self, Argument, Options};
//!
//! let text = "name: f\nmachineFunctionInfo:\n  argumentInfo:\n    queuePtr: { offset: 0x10 }\n";
//! let functions = mir::read(text, &Options::default()).output.unwrap();
//! assert_eq!(functions[0].arguments[&Argument::QueuePtr].to_string(), "{ offset: 16 }");
//! ```

mod argument;
mod fields;
mod ir;
mod kernel;
mod print;
mod read;
mod register;
mod warnings;

use std::collections::BTreeMap;

use gfxlink_abi::metadata::Node;
use gfxlink_abi::target::Processor;

pub use argument::{Abi, Argument, Location, Value};
pub use print::print_kernels;
pub use read::read;
pub use register::Register;

/// How to read a file.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Whose keys and defaults apply.
    pub abi: Abi,
    /// The processor of the functions whose IR names none.
    pub processor: Option<Processor>,
}

/// One machine function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// The arguments that have a location, by default or as given.
    pub arguments: BTreeMap<Argument, Value>,
    fields: Vec<(Node<'static>, Node<'static>)>,
    abi: Abi,
}

impl Function {
    fn new(name: &str, abi: Abi) -> Self {
        Self { name: name.into(), arguments: BTreeMap::new(), fields: Vec::new(), abi }
    }
}
