//! The tree that MessagePack and YAML both spell.

use std::borrow::Cow;

use crate::problem::Problem;

/// The deepest nesting that a reader accepts. Real metadata has five levels.
const MAX_DEPTH: usize = 64;

/// Bounds the recursion of a reader, which is `depth` levels down at the offset `at`.
///
/// # Errors
/// If that is more than 64.
pub fn check_depth(depth: usize, at: usize) -> Result<(), Problem> {
    if depth > MAX_DEPTH {
        return Err(Problem::error(at, format!("nesting is deeper than {MAX_DEPTH} levels")));
    }
    Ok(())
}

/// A value and where it was read. Nodes are equal if their values are.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    /// The value.
    pub value: Value<'a>,
    /// Its byte offset in the text or note; 0 if it was not read.
    pub at: usize,
}

/// A scalar, list or map.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// Nothing.
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number from 0 up.
    Unsigned(u64),
    /// A whole number below 0.
    Negative(i64),
    /// A floating-point number.
    Float(f64),
    /// A string.
    Text(Cow<'a, str>),
    /// A YAML scalar without a tag, whose type depends on its key. See [`Value::resolved`].
    Untyped(Cow<'a, str>),
    /// Bytes that are not text.
    Bytes(Cow<'a, [u8]>),
    /// A list.
    List(Vec<Node<'a>>),
    /// Keys and their values, in order.
    Map(Vec<(Node<'a>, Node<'a>)>),
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<'a> From<Value<'a>> for Node<'a> {
    fn from(value: Value<'a>) -> Self {
        Self { value, at: 0 }
    }
}

impl<'a> From<&'a str> for Node<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text.into()).into()
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        u64::try_from(number).map_or(Self::Negative(number), Self::Unsigned)
    }
}

impl<'a> Node<'a> {
    /// The text of a string or of an untyped scalar.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Untyped(text) => Some(text),
            _ => None,
        }
    }

    /// A truth value, in any of the spellings that LLVM takes where it expects one.
    pub fn truth(&self) -> Option<bool> {
        if let Value::Bool(truth) = self.value {
            return Some(truth);
        }
        match self.text()? {
            "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => {
                Some(true)
            }
            "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off"
            | "OFF" => Some(false),
            _ => None,
        }
    }

    /// The items of a list; none for any other value.
    pub fn items(&self) -> &[Node<'a>] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// The entries of a map; none for any other value.
    pub fn entries(&self) -> &[(Node<'a>, Node<'a>)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// The value of a map's key.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries().iter().find(|(name, _)| name.text() == Some(key)).map(|(_, value)| value)
    }

    /// A copy that borrows nothing.
    pub fn to_static(&self) -> Node<'static> {
        let value = match &self.value {
            Value::Null => Value::Null,
            &Value::Bool(value) => Value::Bool(value),
            &Value::Unsigned(value) => Value::Unsigned(value),
            &Value::Negative(value) => Value::Negative(value),
            &Value::Float(value) => Value::Float(value),
            Value::Text(text) => Value::Text(text.to_string().into()),
            Value::Untyped(text) => Value::Untyped(text.to_string().into()),
            Value::Bytes(bytes) => Value::Bytes(bytes.to_vec().into()),
            Value::List(items) => Value::List(items.iter().map(Node::to_static).collect()),
            Value::Map(entries) => {
                Value::Map(entries.iter().map(|(k, v)| (k.to_static(), v.to_static())).collect())
            }
        };
        Node { value, at: self.at }
    }
}

impl Value<'_> {
    /// For an untyped scalar, the number, truth value or string that LLVM takes it for.
    pub fn resolved(&self) -> Cow<'_, Value<'_>> {
        let Self::Untyped(text) = self else { return Cow::Borrowed(self) };
        let negative = || 0i64.checked_sub_unsigned(parse_unsigned(text.strip_prefix('-')?)?);
        let value = (parse_unsigned(text).map(Value::Unsigned))
            .or_else(|| negative().map(Value::from))
            .or_else(|| text.parse().ok().map(Value::Bool))
            .or_else(|| text.parse().ok().map(narrowed).map(Value::Float));
        Cow::Owned(value.unwrap_or(Value::Text(Cow::Borrowed(text))))
    }

    /// A whole number's value, or 0 or 1 for a truth value.
    pub(super) fn number(&self) -> Option<i128> {
        match *self.resolved() {
            Value::Unsigned(number) => Some(number.into()),
            Value::Negative(number) => Some(number.into()),
            Value::Bool(truth) => Some(truth.into()),
            _ => None,
        }
    }
}

/// A number as LLVM's YAML spells it: decimal, `0x`, `0b`, `0o`, or octal after a leading 0.
pub fn parse_unsigned(text: &str) -> Option<u64> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', b'o', ..] => (&text[2..], 8),
        [b'0', _, ..] => (&text[1..], 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// LLVM stores a number in 32 bits wherever its magnitude allows.
fn narrowed(number: f64) -> f64 {
    if (number as f32).is_normal() { (number as f32).into() } else { number }
}
