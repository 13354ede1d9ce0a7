//! A text file as editors save it, made into the text that the readers take.

use std::borrow::Cow;

/// The text in UTF-8, or in UTF-16 with a byte-order mark, and whether a part of it was neither.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    // Converting a file that has a mark can leave it with two.
    (text.strip_prefix('\u{feff}').map(|rest| rest.to_owned().into()).unwrap_or(text), is_damaged)
}

/// The text with LF line ends, and with a last one.
///
/// Line and column numbers stay the same. The offsets of problems refer to the result.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    text
}

/// The line and column of a byte offset, both from 1. Columns count characters.
pub fn line_and_column(text: &str, at: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(at)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() + 1, line.chars().count() + 1)
}

/// Whether a character makes a terminal show the text after it in another order.
pub(crate) fn reorders_text(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
