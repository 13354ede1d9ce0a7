//! The tokens of one line.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    pub(super) start: usize,
    /// How many brackets enclose it. A bracket itself counts as outside.
    pub(super) depth: u32,
}

impl<'a> Token<'a> {
    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(super) fn span(&self) -> Range<usize> {
        self.start..self.end()
    }

    pub(super) fn is_global(&self) -> bool {
        self.text.starts_with('@')
    }

    /// Whether it is `word`, outside all brackets.
    pub(super) fn is_outer(&self, word: &str) -> bool {
        self.depth == 0 && self.text == word
    }

    /// What lies between the quotes, still escaped, if it is a string.
    pub(super) fn string(&self) -> Option<&'a str> {
        self.text.strip_prefix('"')?.strip_suffix('"')
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-') || !byte.is_ascii()
}

/// The tokens before the line's comment.
pub(super) fn tokens(line: &str) -> impl Iterator<Item = Token<'_>> + Clone {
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

/// The text that a string stands for.
pub(super) fn unescape(mut text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        bytes.extend(before.as_bytes());
        let code = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        text = if code.is_some() { &after[2..] } else { after.strip_prefix('\\').unwrap_or(after) };
    }
    bytes.extend(text.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

/// What follows the `@` of a global, without quotes and still escaped.
pub(super) fn spelling(global: &str) -> &str {
    global[1..].trim_matches('"')
}

/// The name that a global has in an object file.
pub(super) fn symbol_name(global: &str) -> String {
    let spelling = spelling(global);
    // A leading byte 1 asks for the name as it is, which ELF gives anyway.
    unescape(spelling.strip_prefix("\\01").unwrap_or(spelling))
}
