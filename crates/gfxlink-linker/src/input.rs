//! What a link takes.

/// A relocatable object, borrowed from the caller.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    name: String,
    bytes: &'a [u8],
    lazy: bool,
}

impl<'a> Input<'a> {
    /// An object that is always linked. Messages call it `name`.
    pub fn object(name: impl Into<String>, bytes: &'a [u8]) -> Self {
        Self { name: name.into(), bytes, lazy: false }
    }

    /// An archive member: it is linked only if it defines a name that the link needs.
    pub fn lazy(name: impl Into<String>, bytes: &'a [u8]) -> Self {
        Self { name: name.into(), bytes, lazy: true }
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
