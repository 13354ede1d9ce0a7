//! Response files: `@FILE` stands for the words in FILE, quoted as for a shell.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::failure::{Failure, Outcome};
use crate::input;

/// How many response files one command line may read, however they nest.
const MOST_FILES: usize = 1000;

pub(super) fn expand(words: Vec<OsString>) -> Outcome<Vec<OsString>> {
    let (mut pending, mut expanded, mut files) = (words, Vec::new(), 0);
    let mut open: Vec<(OsString, usize)> = Vec::new();
    pending.reverse();
    while let Some(word) = pending.pop() {
        open.retain(|&(_, words_after)| words_after <= pending.len());
        let Some(name) = word.as_bytes().strip_prefix(b"@") else {
            expanded.push(word);
            continue;
        };
        let path = Path::new(std::ffi::OsStr::from_bytes(name));
        files += 1;
        if open.iter().any(|(outer, _)| *outer == word) {
            return Err(Failure::at(path, "this response file includes itself"));
        }
        if files > MOST_FILES {
            return Err(Failure::at(path, format_args!("more than {MOST_FILES} response files")));
        }
        let words = split(&input::open(path)?).map_err(|mistake| Failure::at(path, mistake))?;
        open.push((word.clone(), pending.len()));
        pending.extend(words.into_iter().rev());
    }
    Ok(expanded)
}

/// Quotes of either kind group, and a backslash escapes the next byte, even within quotes.
pub(crate) fn split(text: &[u8]) -> Result<Vec<OsString>, String> {
    if let Some(utf16) = text.strip_prefix(b"\xff\xfe") {
        let units: Vec<_> =
            utf16.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)).collect();
        return split(String::from_utf16_lossy(&units).as_bytes());
    }
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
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
