//! One function's record.

use super::Kind;

/// What a function needs and calls. Symbols are given by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// The function's symbol.
    pub name: String,
    /// Its own needs. A function that is only declared has none.
    pub resources: Option<Resources>,
    /// The LDS variables and named barriers that it uses.
    pub uses: Vec<String>,
    /// Its direct callees.
    pub calls: Vec<String>,
    /// The type IDs of its indirect calls.
    pub indirect_calls: Vec<Vec<u8>>,
    /// Its own type ID, if its address is taken. Assembly may give several.
    pub type_ids: Vec<Vec<u8>>,
    /// The entries that have no directive, each a kind and a payload of at most 255 bytes.
    pub other_entries: Vec<(u8, Vec<u8>)>,
}

/// What a function itself needs, without its callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// See [`flags`](super::flags).
    pub flags: u32,
    /// SGPRs, without VCC and the other extras.
    pub sgprs: u32,
    /// Architectural VGPRs.
    pub vgprs: u32,
    /// Accumulator VGPRs.
    pub agprs: u32,
    /// Its frame, in bytes per lane.
    pub private_size: u32,
}

impl Resources {
    /// The number that an entry of this kind sets, if it sets one.
    fn field_mut(&mut self, kind: Kind) -> Option<&mut u32> {
        match kind {
            Kind::Flags => Some(&mut self.flags),
            Kind::Sgprs => Some(&mut self.sgprs),
            Kind::Vgprs => Some(&mut self.vgprs),
            Kind::Agprs => Some(&mut self.agprs),
            Kind::PrivateSize => Some(&mut self.private_size),
            _ => None,
        }
    }
}

/// An entry of a [`Function`], before it is encoded or printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// A count or the flags.
    Number(Kind, u32),
    /// The function itself, a variable or a callee.
    Symbol(Kind, &'a str),
    /// A type ID.
    String(Kind, &'a [u8]),
    /// A kind without a directive, and its payload.
    Other(u8, &'a [u8]),
}

impl Function {
    /// An empty record.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The entries in the order in which clang writes them, the function's own first.
    pub fn items(&self) -> Vec<Item<'_>> {
        let mut items = vec![Item::Symbol(Kind::Function, &self.name)];
        if let Some(mut resources) = self.resources {
            items.extend(Kind::ALL.iter().filter_map(|&kind| {
                let number = *resources.field_mut(kind)?;
                (kind != Kind::Agprs || number != 0).then_some(Item::Number(kind, number))
            }));
        }
        items.extend(self.uses.iter().map(|name| Item::Symbol(Kind::Use, name)));
        items.extend(self.calls.iter().map(|name| Item::Symbol(Kind::Call, name)));
        items.extend(self.indirect_calls.iter().map(|id| Item::String(Kind::IndirectCall, id)));
        items.extend(self.type_ids.iter().map(|id| Item::String(Kind::TypeId, id)));
        items.extend(self.other_entries.iter().map(|(kind, bytes)| Item::Other(*kind, bytes)));
        items
    }

    /// Adds an entry. One that does not belong inside a function's scope is ignored.
    pub fn push(&mut self, item: Item) {
        match item {
            Item::Number(kind, number) => {
                let mut resources = self.resources.unwrap_or_default();
                if let Some(field) = resources.field_mut(kind) {
                    *field = number;
                    self.resources = Some(resources);
                } else {
                    self.other_entries.push((kind as u8, number.to_le_bytes().into()));
                }
            }
            Item::Symbol(Kind::Use, name) => self.uses.push(name.into()),
            Item::Symbol(Kind::Call, name) => self.calls.push(name.into()),
            Item::String(Kind::IndirectCall, id) => self.indirect_calls.push(id.into()),
            Item::String(Kind::TypeId, id) => self.type_ids.push(id.into()),
            Item::Other(kind, payload) => self.other_entries.push((kind, payload.into())),
            Item::Symbol(..) | Item::String(..) => {}
        }
    }
}
