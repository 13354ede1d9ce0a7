//! How each type of field is read from a node and written to one.

use super::keys::Record;
use super::read::Reader;
use super::{Dialect, Node, Scale, Value, write};

/// How a key stores its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// In 16 bits.
    Short,
    /// As a base-two logarithm in 8 bits.
    Log2,
}

pub(super) trait Scalar: Sized {
    const IS_LIST: bool = false;

    fn read(node: &Node, form: Form, reader: &mut Reader) -> Result<Self, String>;
    fn write(&self, form: Form, dialect: Dialect) -> Value<'_>;
}

/// A field of the model, whatever its type.
pub(super) trait Slot {
    fn read(&mut self, node: &Node, form: Form, reader: &mut Reader) -> Result<(), String>;
    fn write(&self, form: Form, dialect: Dialect) -> Option<Value<'_>>;
    fn clear(&mut self);
    fn is_list(&self) -> bool;
}

impl<T: Scalar> Slot for Option<T> {
    fn read(&mut self, node: &Node, form: Form, reader: &mut Reader) -> Result<(), String> {
        *self = Some(T::read(node, form, reader)?);
        Ok(())
    }

    fn write(&self, form: Form, dialect: Dialect) -> Option<Value<'_>> {
        self.as_ref().map(|value| value.write(form, dialect))
    }

    fn clear(&mut self) {
        *self = None;
    }

    fn is_list(&self) -> bool {
        T::IS_LIST
    }
}

fn integer(node: &Node, least: i128, most: i128) -> Result<i128, String> {
    let whole = |value: &Value| value.number().filter(|_| !matches!(value, Value::Bool(_)));
    let number = match node.text() {
        // LLVM takes a string for the number that it spells.
        Some(text) => whole(&Value::Untyped(text.into()).resolved()),
        None => whole(&node.value),
    };
    match number {
        Some(number) if (least..=most).contains(&number) => Ok(number),
        Some(_) => Err(format!("out of range number: expected {least} to {most}")),
        None => Err(format!("invalid number: expected a whole number from {least} to {most}")),
    }
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl Scalar for $type {
            fn read(node: &Node, form: Form, _: &mut Reader) -> Result<Self, String> {
                let most = if form == Form::Short { u16::MAX.into() } else { Self::MAX.into() };
                Ok(integer(node, Self::MIN.into(), most)? as Self)
            }

            fn write(&self, _: Form, _: Dialect) -> Value<'_> {
                let number = i128::from(*self);
                u64::try_from(number).map_or(Value::Negative(number as i64), Value::Unsigned)
            }
        }
    )+};
}

integers!(u32, u64, i32);

impl Scalar for Scale {
    fn read(node: &Node, form: Form, reader: &mut Reader) -> Result<Self, String> {
        match form {
            Form::Log2 => Ok(Self::Log2(integer(node, 0, u8::MAX.into())? as u8)),
            _ => u32::read(node, form, reader).map(Self::Plain),
        }
    }

    fn write(&self, form: Form, _: Dialect) -> Value<'_> {
        let number = if form == Form::Log2 { self.log2().map(u32::from) } else { self.value() };
        number.map_or(Value::Null, |number| Value::Unsigned(number.into()))
    }
}

impl Scalar for bool {
    fn read(node: &Node, _: Form, reader: &mut Reader) -> Result<Self, String> {
        match node.truth() {
            Some(truth) => Ok(truth),
            _ if reader.dialect == Dialect::Runtime => Ok(integer(node, 0, 1)? == 1),
            _ => Err("invalid boolean: expected true or false".into()),
        }
    }

    fn write(&self, _: Form, dialect: Dialect) -> Value<'_> {
        if dialect == Dialect::Runtime {
            Value::Unsigned((*self).into())
        } else {
            Value::Bool(*self)
        }
    }
}

impl Scalar for String {
    fn read(node: &Node, _: Form, _: &mut Reader) -> Result<Self, String> {
        Ok(node.text().ok_or("expected a string")?.into())
    }

    fn write(&self, _: Form, _: Dialect) -> Value<'_> {
        Value::Text(self.into())
    }
}

impl Scalar for Node<'static> {
    fn read(node: &Node, _: Form, _: &mut Reader) -> Result<Self, String> {
        Ok(node.to_static())
    }

    fn write(&self, _: Form, _: Dialect) -> Value<'_> {
        self.value.clone()
    }
}

impl<const N: usize> Scalar for [u32; N] {
    const IS_LIST: bool = true;

    fn read(node: &Node, form: Form, reader: &mut Reader) -> Result<Self, String> {
        let numbers = Vec::<u32>::read(node, form, reader)?;
        numbers.try_into().map_err(|_| format!("expected a list of {N} numbers"))
    }

    fn write(&self, form: Form, dialect: Dialect) -> Value<'_> {
        list(self, form, dialect)
    }
}

impl<T: Scalar> Scalar for Vec<T> {
    const IS_LIST: bool = true;

    fn read(node: &Node, form: Form, reader: &mut Reader) -> Result<Self, String> {
        if !matches!(node.value, Value::List(_) | Value::Null) {
            return Err("expected a list".into());
        }
        let mut items = Vec::with_capacity(node.items().len());
        for item in node.items() {
            items.push(T::read(item, form, reader)?);
        }
        Ok(items)
    }

    fn write(&self, form: Form, dialect: Dialect) -> Value<'_> {
        list(self, form, dialect)
    }
}

fn list<T: Scalar>(items: &[T], form: Form, dialect: Dialect) -> Value<'_> {
    Value::List(items.iter().map(|item| item.write(form, dialect).into()).collect())
}

impl<T: Record + Default> Scalar for T {
    fn read(node: &Node, _: Form, reader: &mut Reader) -> Result<Self, String> {
        if !matches!(node.value, Value::Map(_)) {
            return Err("expected a map of keys and values".into());
        }
        let mut record = T::default();
        reader.record(&mut record, node);
        Ok(record)
    }

    fn write(&self, _: Form, dialect: Dialect) -> Value<'_> {
        write::record(self, dialect)
    }
}
