//! The tokens of one line.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) text: &'a str,
    pub(crate) start: usize,
    /// How many brackets enclose it. A bracket itself counts as outside.
    pub(crate) depth: u32,
}

impl<'a> Token<'a> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(crate) fn span(&self) -> Range<usize> {
        self.start..self.end()
    }

    pub(crate) fn is_global(&self) -> bool {
        self.text.starts_with('@')
    }

    /// Whether it is `word`, outside all brackets.
    pub(crate) fn is_outer(&self, word: &str) -> bool {
        self.depth == 0 && self.text == word
    }

    /// What lies between the quotes, still escaped, if it is a string.
    pub(crate) fn string(&self) -> Option<&'a str> {
        self.text.strip_prefix('"')?.strip_suffix('"')
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-') || !byte.is_ascii()
}

/// The tokens before the line's comment.
pub(crate) fn tokens(line: &str) -> impl Iterator<Item = Token<'_>> + Clone {
    let bytes = line.as_bytes();
    let skip = move |from: usize, wanted: fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|&&byte| wanted(byte)).count()
    };
    let string_end = move |quote: usize| (skip(quote + 1, |b| b != b'"') + 1).min(bytes.len());
    let (mut end, mut open) = (0, 0u32);
    std::iter::from_fn(move || {
        let start = skip(end, |byte| byte.is_ascii_whitespace());
        let first = *bytes.get(start).filter(|&&byte| byte != b';')?;
        end = match first {
            b'"' => string_end(start),
            b'@' | b'%' | b'$' if bytes.get(start + 1) == Some(&b'"') => string_end(start + 1),
            b'@' | b'%' | b'!' | b'#' => skip(start + 1, is_word),
            _ => skip(start, is_word).max(start + 1),
        };
        open = open.saturating_sub(u32::from(b")]}>".contains(&first)));
        let depth = open;
        open += u32::from(b"([{<".contains(&first));
        Some(Token { text: &line[start..end], start, depth })
    })
}

/// The name of an instruction's result, and its other words.
pub(super) fn split_result<'w, 'a>(all: &'w [Token<'a>]) -> (Option<&'a str>, &'w [Token<'a>]) {
    match all {
        [result, equals, rest @ ..] if equals.text == "=" => (Some(result.text), rest),
        words => (None, words),
    }
}

/// The items of a list in parentheses, from the text after the opening one.
pub(crate) fn items(text: &str) -> Vec<&str> {
    let (mut items, mut start, mut open) = (Vec::new(), 0, 0);
    for token in tokens(text) {
        let is_last = token.text == ")" && open == 0;
        open += i32::from(token.text == "(") - i32::from(token.text == ")");
        if is_last || token.is_outer(",") {
            items.extend(Some(text[start..token.start].trim()).filter(|item| !item.is_empty()));
            start = token.end();
        }
        if is_last {
            break;
        }
    }
    items
}

/// The names and numbers that start with `%`, `@`, `#` or `!`, and the comments. It is several
/// times quicker than [`tokens`], and takes any number of lines.
pub(crate) fn sigils(text: &str) -> impl Iterator<Item = Range<usize>> {
    const IS_SPECIAL: [bool; 256] = {
        let (mut table, special, mut at) = ([false; 256], b"%@#!\";", 0);
        while at < special.len() {
            table[special[at] as usize] = true;
            at += 1;
        }
        table
    };
    let bytes = text.as_bytes();
    let find = move |byte, from: usize| memchr::memchr(byte, &bytes[from..]).map(|at| from + at);
    let string_end = move |quote: usize| find(b'"', quote + 1).map_or(bytes.len(), |at| at + 1);
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let start = end + bytes[end..].iter().position(|&byte| IS_SPECIAL[byte as usize])?;
            let rest = &bytes[start + 1..];
            end = match bytes[start] {
                b'"' => string_end(start),
                b';' => find(b'\n', start).unwrap_or(bytes.len()),
                b'%' | b'@' if rest.first() == Some(&b'"') => string_end(start + 1),
                _ => start + 1 + rest.iter().take_while(|&&byte| is_word(byte)).count(),
            };
            if bytes[start] != b'"' {
                return Some(start..end);
            }
        }
    })
}

/// The bytes that a string stands for.
pub(crate) fn unescape(mut text: &str) -> Cow<'_, [u8]> {
    if !text.contains('\\') {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        bytes.extend(before.as_bytes());
        let code = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        text = if code.is_some() { &after[2..] } else { after.strip_prefix('\\').unwrap_or(after) };
    }
    bytes.extend(text.as_bytes());
    bytes.into()
}

/// The name that follows a sigil, without quotes and still escaped.
pub(crate) fn spelling(token: &str) -> &str {
    let name = token.get(1..).unwrap_or_default().trim_matches('"');
    // A leading byte 1 asks for the name as it is, which ELF gives anyway.
    name.strip_prefix("\\01").unwrap_or(name)
}
