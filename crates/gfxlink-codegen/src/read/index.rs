//! All that resolving and planning know of one file. It is small, and cached by the file's contents.

use serde::{Deserialize, Serialize};

use crate::ir::{Access, HiddenArguments, Kind, Linkage, Visibility};
use crate::key::Key;

/// Stands for the annotated global in the text of an annotation.
pub(crate) const ANNOTATED: &str = "\0";

/// Numbers of symbols are positions in `symbols`, which begins with the module's globals in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    pub(crate) source: String,
    pub(crate) triple: String,
    pub(crate) data_layout: String,
    /// The processors that its functions are built for.
    pub(crate) processors: Vec<String>,
    pub(crate) symbols: Vec<Symbol>,
    pub(crate) constructors: Vec<Constructor>,
    pub(crate) flags: Vec<Flag>,
    /// Named metadata that refers to no global: each entry's list, and its text.
    pub(crate) lists: Vec<(String, String)>,
    /// Its definitions share metadata that has an identity, as debug information does. Their
    /// hashes leave that out.
    pub(crate) shares_metadata: bool,
    /// It has OpenCL `printf` formats whose numbers are in the code already.
    pub(crate) has_numbered_formats: bool,
    /// A feature that works only in a program compiled whole.
    pub(crate) needs_whole_program: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Symbol {
    /// As the IR spells it, with escapes.
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) linkage: Linkage,
    pub(crate) visibility: Visibility,
    /// Every definition of the name means the same.
    pub(crate) one_definition_rule: bool,
    /// Its name does not reach the object.
    pub(crate) is_private: bool,
    /// The signature of its COMDAT group; empty if that is its own name.
    pub(crate) group: Option<String>,
    pub(crate) address_space: u32,
    pub(crate) unnamed_address: UnnamedAddress,
    pub(crate) used: Used,
    pub(crate) section: Option<String>,
    /// Instructions, or for a variable what costs about as much to compile.
    pub(crate) size: u32,
    /// The hash of its definition. It has the places of its references, and not their names.
    pub(crate) hash: Key,
    /// The hash of its declaration.
    pub(crate) signature: Key,
    /// For a local: a hash of the name of a global that leads to it.
    pub(crate) anchor: u32,
    pub(crate) references: Vec<Reference>,
    /// Entries of named metadata that are about it: each one's list, and its text.
    pub(crate) annotations: Vec<(String, String)>,
    /// Words of its assembly, any of which may be a symbol.
    pub(crate) assembly_words: Vec<String>,
    /// It is an alias that is just another name for its one reference.
    pub(crate) is_plain_alias: bool,
    pub(crate) data: Data,
    pub(crate) code: Code,
}

/// Where its address does not matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum UnnamedAddress {
    #[default]
    Nowhere,
    InItsFile,
    Everywhere,
}

/// Who must keep it, although nothing refers to it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub(crate) enum Used {
    #[default]
    No,
    ByCompiler,
    ByLinker,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub(crate) symbol: u32,
    pub(crate) calls: u32,
    /// What is done with its address, apart from calls.
    pub(crate) access: Access,
}

/// What is known of a variable.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Data {
    /// The alignment that it states, if it is dynamic LDS; else 0.
    pub(crate) dynamic_alignment: u32,
    /// It is in a named section, so its place among the others there may matter.
    pub(crate) is_entry: bool,
    pub(crate) is_constant: bool,
    /// The host gives it its first value.
    pub(crate) is_set_outside: bool,
    /// It is the LDS that a launch adds.
    pub(crate) is_dynamic: bool,
    pub(crate) is_barrier: bool,
}

/// What is known of a function or kernel.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Code {
    pub(crate) calls_pointers: bool,
    pub(crate) has_stack_variables: bool,
    pub(crate) takes_pointers: bool,
    pub(crate) is_never_inlined: bool,
    pub(crate) is_always_inlined: bool,
    pub(crate) is_unoptimized: bool,
    /// The runtime launches it when it loads or unloads the code object.
    pub(crate) is_launched_by_runtime: bool,
    /// It is built for one processor, so its wave size is settled.
    pub(crate) has_processor: bool,
    /// From its own features. Without any, it gets the link's.
    pub(crate) features: Option<Features>,
    pub(crate) hidden_arguments: HiddenArguments,
    pub(crate) agprs: u32,
    pub(crate) workgroup_size: Option<u32>,
    pub(crate) waves: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Features {
    pub(crate) wave64: bool,
    pub(crate) cu_mode: bool,
}

/// An entry of `llvm.global_ctors` or `llvm.global_dtors`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Constructor {
    pub(crate) is_destructor: bool,
    pub(crate) priority: i64,
    pub(crate) function: u32,
    /// It counts only if this file's definition of this symbol wins.
    pub(crate) variable: Option<u32>,
}

/// A module flag.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Flag {
    /// LLVM's number for the way in which two modules' values merge.
    pub(crate) behavior: u8,
    pub(crate) name: String,
    pub(crate) value: String,
}

impl Features {
    pub(crate) fn among<'a>(features: impl Iterator<Item = &'a str> + Clone) -> Self {
        let has = |name| features.clone().any(|feature| feature == name);
        Self { wave64: has("+wavefrontsize64"), cu_mode: has("+cumode") }
    }
}

impl Symbol {
    pub(crate) fn is_code(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Kernel)
    }

    pub(crate) fn is_intrinsic(&self) -> bool {
        self.linkage.is_undefined() && self.name.starts_with("llvm.")
    }

    /// Whether other files can name it.
    pub(crate) fn is_global(&self) -> bool {
        !matches!(self.linkage, Linkage::Local | Linkage::Appending) && !self.is_intrinsic()
    }

    /// Whether its assembly takes in other files, so that the IR alone does not decide its code.
    pub(crate) fn reads_files(&self) -> bool {
        let reads =
            |word: &String| [".incbin", ".include"].iter().any(|it| word.eq_ignore_ascii_case(it));
        self.assembly_words.iter().any(reads)
    }
}
