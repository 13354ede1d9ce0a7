//! The flow style of the `amd.*` dialect, which LLVM's parser took though it is not YAML: a map's
//! value may be a list of dashed items at any indentation, and a comma may be missing after `]`.

use gfxlink_abi::metadata::{Node, Value, check_depth};
use gfxlink_abi::problem::Problem;

use super::parse::parse_documents;

/// The one flow map of a text, with or without `---` and `...` around it.
pub(crate) fn parse_flow(text: &str) -> Result<Node<'_>, Problem> {
    let mut parser = FlowParser { text, at: 0 };
    parser.eat("---");
    let root = parser.value(0)?;
    parser.eat("...");
    if parser.rest().is_empty() { Ok(root) } else { Err(parser.expected("the end of the text")) }
}

struct FlowParser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> FlowParser<'a> {
    /// The text from the next token on.
    fn rest(&mut self) -> &'a str {
        loop {
            let rest = self.text[self.at..].trim_start();
            self.at = self.text.len() - rest.len();
            if !rest.starts_with('#') {
                return rest;
            }
            self.at += rest.find('\n').unwrap_or(rest.len());
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn at_dash(&mut self) -> bool {
        let after = self.rest().strip_prefix('-');
        after.is_some_and(|after| after.starts_with(|c: char| c.is_whitespace() || c == '{'))
    }

    fn expected(&self, what: &str) -> Problem {
        Problem::error(self.at, format!("expected {what}"))
    }

    fn value(&mut self, depth: usize) -> Result<Node<'a>, Problem> {
        let first = self.rest().chars().next();
        let at = self.at;
        check_depth(depth, at)?;
        let value = match first {
            Some('{') => self.map(depth + 1)?,
            Some('[') => self.list(depth + 1)?,
            Some(quote @ ('\'' | '"')) => self.quoted(quote as u8)?,
            Some('&' | '*' | '!') => return Err(self.expected("a value without anchor or tag")),
            _ if self.at_dash() => self.dashed_list(depth + 1)?,
            _ => self.plain(),
        };
        Ok(Node { value, at })
    }

    fn map(&mut self, depth: usize) -> Result<Value<'a>, Problem> {
        self.at += 1;
        let mut entries = Vec::new();
        while !self.eat("}") {
            let key = self.value(depth)?;
            if key.text().is_none() {
                return Err(Problem::error(key.at, "expected a key or `}`"));
            }
            if !self.eat(":") {
                return Err(self.expected("`:` after the key"));
            }
            let value = self.value(depth)?;
            let is_list = matches!(value.value, Value::List(_));
            if !self.eat(",") && !is_list && !self.rest().starts_with('}') {
                return Err(self.expected("`,` or `}`"));
            }
            entries.push((key, value));
        }
        Ok(Value::Map(entries))
    }

    fn list(&mut self, depth: usize) -> Result<Value<'a>, Problem> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat("]") {
            items.push(self.value(depth)?);
            if !self.eat(",") && !self.rest().starts_with(']') {
                return Err(self.expected("`,` or `]`"));
            }
        }
        Ok(Value::List(items))
    }

    fn dashed_list(&mut self, depth: usize) -> Result<Value<'a>, Problem> {
        let mut items = Vec::new();
        while self.at_dash() {
            self.at += 1;
            items.push(self.value(depth)?);
        }
        Ok(Value::List(items))
    }

    /// Finds the closing quote, and leaves the escapes to the standard parser.
    fn quoted(&mut self, quote: u8) -> Result<Value<'a>, Problem> {
        let rest = self.rest();
        let mut end = 1;
        loop {
            match &rest.as_bytes()[end.min(rest.len())..] {
                [] => return Err(Problem::error(self.at, "this quote is never closed")),
                [b'\\', ..] if quote == b'"' => end += 2,
                [b'\'', b'\'', ..] if quote == b'\'' => end += 2,
                [byte, ..] if *byte == quote => break,
                _ => end += 1,
            }
        }
        let parsed = parse_documents(&rest[..=end]);
        let mut parsed =
            parsed.map_err(|cause| Problem::error(self.at + cause.at, cause.message))?;
        self.at += end + 1;
        Ok(parsed.pop().map_or(Value::Null, |scalar| scalar.value))
    }

    fn plain(&mut self) -> Value<'a> {
        let rest = self.rest();
        let ends_here = |&at: &usize| match rest.as_bytes()[at..] {
            [b',' | b'[' | b']' | b'{' | b'}' | b'\n', ..] | [b' ' | b'\t', b'#', ..] | [b':'] => {
                true
            }
            [b':', next, ..] => next.is_ascii_whitespace() || b",[]{}".contains(&next),
            _ => false,
        };
        let text = rest[..(0..rest.len()).find(ends_here).unwrap_or(rest.len())].trim_end();
        self.at += text.len();
        if text.is_empty() || text == "~" { Value::Null } else { Value::Untyped(text.into()) }
    }
}
