//! The words in a response file's text.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// Quotes of either kind group, and a backslash escapes the next byte, even within quotes.
pub(super) fn split(text: &[u8]) -> Result<Vec<OsString>, String> {
    let (mut words, mut word) = (Vec::new(), None::<Vec<u8>>);
    let mut quote = None;
    let mut bytes = text.iter().copied().enumerate().peekable();
    while let Some((at, byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => {
                bytes.next_if(|&(_, next)| next == b'\r');
                if let Some((_, escaped)) = bytes.next().filter(|&(_, next)| next != b'\n') {
                    word.get_or_insert_default().push(escaped);
                }
            }
            (_, Some((mark, _))) if byte == mark => quote = None,
            (b'"' | b'\'', None) => {
                quote = Some((byte, at));
                word.get_or_insert_default();
            }
            (_, None) if byte.is_ascii_whitespace() => {
                words.extend(word.take().map(OsString::from_vec))
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if let Some((_, at)) = quote {
        let line = 1 + text[..at].iter().filter(|&&byte| byte == b'\n').count();
        return Err(format!("line {line}: the quote has no end"));
    }
    words.extend(word.map(OsString::from_vec));
    Ok(words)
}

#[cfg(test)]
mod tests {
    #[test]
    fn damaged_text_gives_words_or_a_line() {
        let text = b"-o 'a b' \"c\\\"d\"\r\ne\\ f \\\r\n@g";
        for damaged in gfxlink_testkit::mutations(text, 1).take(5000) {
            match super::split(&damaged) {
                Ok(words) => assert!(words.len() <= damaged.len().div_ceil(2)),
                Err(mistake) => assert!(mistake.starts_with("line "), "{mistake}"),
            }
        }
    }
}
