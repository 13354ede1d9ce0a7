//! A YAML or MessagePack document as JSON, with its keys in their order.

use gfxlink_abi::metadata::{Node, Value};
use serde::{Serialize, Serializer};

pub(crate) struct Json<'a>(pub(crate) &'a Node<'a>);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &*self.0.value.resolved() {
            Value::Bool(truth) => truth.serialize(serializer),
            Value::Unsigned(number) => number.serialize(serializer),
            Value::Negative(number) => number.serialize(serializer),
            Value::Float(number) => number.serialize(serializer),
            Value::Text(text) => text.serialize(serializer),
            Value::Bytes(bytes) => bytes.serialize(serializer),
            Value::List(items) => serializer.collect_seq(items.iter().map(Json)),
            Value::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(name, value)| (key(name), Json(value))))
            }
            _ => serializer.serialize_none(),
        }
    }
}

/// JSON has only strings for keys.
fn key(node: &Node) -> String {
    match &node.value {
        Value::Text(text) | Value::Untyped(text) => text.to_string(),
        // Quoting these within each other would double their size at each level.
        Value::List(_) | Value::Map(_) => "?".into(),
        _ => serde_json::to_string(&Json(node)).unwrap_or_default(),
    }
}
