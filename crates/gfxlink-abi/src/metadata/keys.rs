//! What a row of a dialect's table says.

use super::slot::{Form, Slot};
use super::{Dialect, Origin, Value};

/// What the absence of a key means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    /// It is an error.
    Required,
    /// The value is unknown. A known value is always written.
    Optional,
    /// The value is unknown or this number, which is not written. 0 also stands for false or empty.
    Unless(i64),
    /// The value is 0, if the map that holds the key is there.
    Zero,
    /// This is another name for a later key: it is read, and never written.
    Alias,
}

impl Presence {
    pub(super) fn omits(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Required | Self::Optional, _) => false,
            (Self::Alias, _) => true,
            (_, Value::Text(text)) => text.is_empty(),
            (_, Value::List(items)) => items.is_empty(),
            (Self::Zero, _) => value.number() == Some(0),
            (Self::Unless(default), _) => value.number() == Some(default.into()),
        }
    }
}

pub(super) struct Key<T> {
    /// The map within the record that holds the key, or the empty string.
    pub(super) group: &'static str,
    pub(super) name: &'static str,
    /// The name of the model's field, which is the same in every dialect's table.
    pub(super) field: &'static str,
    pub(super) presence: Presence,
    pub(super) form: Form,
    pub(super) get: fn(&T) -> &dyn Slot,
    pub(super) get_mut: fn(&mut T) -> &mut dyn Slot,
}

impl<T> Key<T> {
    /// Most groups are empty, and glibc's `memcmp` is very slow on an empty string's dangling address.
    pub(super) fn is_in(&self, group: &str) -> bool {
        self.group.len() == group.len() && (group.is_empty() || self.group == group)
    }

    /// The value to write under this key, if any.
    pub(super) fn written<'a>(&self, record: &'a T, dialect: Dialect) -> Option<Value<'a>> {
        (self.get)(record).write(self.form, dialect).filter(|value| !self.presence.omits(value))
    }
}

/// A part of the model that is a map in every dialect.
pub(super) trait Record: Sized + 'static {
    /// At most 64 keys, those of a group side by side.
    fn keys(dialect: Dialect) -> &'static [Key<Self>];
    fn origin(&self) -> &Origin;
    fn origin_mut(&mut self) -> &mut Origin;
}
