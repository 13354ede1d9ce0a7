//! What a link takes.

/// A relocatable object, borrowed from the caller.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    name: String,
    bytes: &'a [u8],
    lazy: bool,
    compiled_here: bool,
    pub(crate) sources: &'a [(String, String)],
}

impl<'a> Input<'a> {
    /// An object that is always linked. Messages call it `name`.
    pub fn object(name: impl Into<String>, bytes: &'a [u8]) -> Self {
        Self { name: name.into(), bytes, lazy: false, compiled_here: false, sources: &[] }
    }

    /// An archive member: it is linked only if it defines a name that the link needs.
    pub fn lazy(name: impl Into<String>, bytes: &'a [u8]) -> Self {
        Self { lazy: true, ..Self::object(name, bytes) }
    }

    /// An object that was compiled for this link. A kernel in it that cannot launch is refused,
    /// even if it has no record. `sources` pairs the symbol of each function that came from another
    /// file than `name` with that file, and is sorted.
    pub fn compiled(
        name: impl Into<String>,
        bytes: &'a [u8],
        sources: &'a [(String, String)],
    ) -> Self {
        Self { compiled_here: true, sources, ..Self::object(name, bytes) }
    }

    /// Whether it was compiled for this link.
    pub fn is_compiled_here(&self) -> bool {
        self.compiled_here
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object file.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Whether it is linked only on demand.
    pub fn is_lazy(&self) -> bool {
        self.lazy
    }
}
