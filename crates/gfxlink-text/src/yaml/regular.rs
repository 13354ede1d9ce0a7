//! A shortcut for YAML exactly as LLVM writes it, of which one library can hold tens of megabytes.
//!
//! It knows one line per key or item, and gives up on anything else. Where it has a result, the
//! standard parser has the same.

use gfxlink_abi::metadata::{Node, Value};

/// Deeper than any real metadata.
const MAX_INDENTATION: usize = 24;
/// YAML bounds the length of a key on one line with its value.
const MAX_KEY: usize = 128;

pub(super) fn parse(text: &str) -> Option<Node<'_>> {
    let body = text
        .strip_suffix("...\n")
        .filter(|body| body.starts_with("---\n") && body.ends_with('\n'))?;
    let mut parser = Parser { text: body, at: 4, indentation: None };
    parser.start_line();
    let root = parser.block(0).filter(|_| parser.indentation.is_none())?;
    (root.at == 4).then_some(root)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    /// That of the current line; `None` at the end.
    indentation: Option<usize>,
}

impl<'a> Parser<'a> {
    fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let taken = &rest[..rest.bytes().position(|byte| !belongs(byte)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn spaces(&mut self) -> usize {
        self.take_while(|byte| byte == b' ').len()
    }

    /// Inlined, so that each token is compared as a constant.
    #[inline(always)]
    fn eat(&mut self, token: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn start_line(&mut self) {
        self.indentation = (self.at < self.text.len()).then(|| self.spaces());
    }

    fn end_line(&mut self) -> Option<()> {
        self.eat("\n").then(|| self.start_line())
    }

    /// The list or map whose first token is next, at this column.
    fn block(&mut self, column: usize) -> Option<Node<'a>> {
        let at = self.at;
        let value = match self.text.as_bytes().get(at).filter(|_| column <= MAX_INDENTATION)? {
            b'-' => Value::List(self.lines(column, |parser| parser.item(column))?),
            _ => Value::Map(self.lines(column, |parser| parser.entry(column))?),
        };
        Some(Node { value, at })
    }

    fn lines<T>(&mut self, column: usize, read: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut all = Vec::with_capacity(8);
        loop {
            all.push(read(self)?);
            if self.indentation != Some(column) {
                return (self.indentation < Some(column)).then_some(all);
            }
        }
    }

    fn item(&mut self, column: usize) -> Option<Node<'a>> {
        match (self.eat("- "), self.text.as_bytes().get(self.at)?) {
            (true, b'\'') => self.value(),
            (true, _) => self.block(column + 2),
            _ => None,
        }
    }

    fn entry(&mut self, column: usize) -> Option<(Node<'a>, Node<'a>)> {
        let at = self.at;
        let key = self.take_while(|byte| byte.is_ascii_alphanumeric());
        if !(1..=MAX_KEY).contains(&key.len()) || !self.eat(":") {
            return None;
        }
        let gap = self.spaces();
        let value = match self.end_line() {
            Some(()) => self.block(self.indentation.filter(|&inner| inner > column)?)?,
            None if gap > 0 => self.value()?,
            None => return None,
        };
        Some((untyped(key, at), value))
    }

    /// The rest of the line.
    fn value(&mut self) -> Option<Node<'a>> {
        let at = self.at;
        let node = if self.eat("'") {
            let text = self.take_while(|byte| matches!(byte, b' '..=b'~') && byte != b'\'');
            self.eat("'").then(|| untyped(text, at))?
        } else if self.eat("[ ") {
            let mut numbers = Vec::new();
            while numbers.is_empty() || self.eat(", ") {
                let at = self.at;
                let digits = Some(self.take_while(|byte| byte.is_ascii_digit()));
                numbers.push(untyped(digits.filter(|digits| !digits.is_empty())?, at));
            }
            self.eat(" ]").then_some(Node { value: Value::List(numbers), at })?
        } else {
            let text = self.take_while(|byte| {
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b' ')
            });
            (!text.is_empty() && !text.ends_with(' ')).then(|| untyped(text, at))?
        };
        self.end_line().map(|()| node)
    }
}

fn untyped(text: &str, at: usize) -> Node<'_> {
    Node { value: Value::Untyped(text.into()), at }
}

#[cfg(test)]
mod tests {
    use super::super::parse::parse_strict;

    #[test]
    fn any_result_is_that_of_the_standard_parser() {
        let notes =
            String::from_utf8(gfxlink_testkit::sample("kernels/v2-early.notes.txt")).unwrap();
        let whole = &notes[notes.find("---\n").unwrap()..notes.find("\n...\n").unwrap() + 5];
        assert!(super::parse(whole).is_some());
        let short = "---\nA: [ 1, 0 ]\nB:\n  - 'x y'\nC:  \n  - D: a b\n    E:\n      - F: 'a*'\n  - G: 1\n...\n";
        let damaged = gfxlink_testkit::mutations(short.as_bytes(), 5).take(100_000);
        let mut taken = 0;
        for text in damaged.filter_map(|bytes| String::from_utf8(bytes).ok()).chain([whole.into()])
        {
            if let Some(node) = super::parse(&text) {
                // Unlike equality, this form shows the offsets.
                assert_eq!(
                    format!("{:?}", Ok::<_, ()>([node])),
                    format!("{:?}", parse_strict(&text))
                );
                taken += 1;
            }
        }
        assert!(taken > 1000, "{taken}");
    }
}
