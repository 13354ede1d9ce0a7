//! When and how LLVM quotes a string.

use std::fmt::Write;

use crate::source::reorders_text;

/// Which release's habits to follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    /// LLVM 5 does not quote a slash, or a dash before a word.
    Early,
    Block,
    /// Inside brackets a comma must be quoted.
    Flow,
}

pub(super) fn push_string(out: &mut String, text: &str, quoting: Quoting) {
    if !text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
        push_escaped(out, text);
    } else if can_be_plain(text, quoting) {
        out.push_str(text);
    } else {
        out.extend(["'", &text.replace('\'', "''"), "'"]);
    }
}

fn can_be_plain(text: &str, quoting: Quoting) -> bool {
    let is_safe = |byte: u8| match byte {
        b',' => quoting != Quoting::Flow,
        b'/' => quoting == Quoting::Early,
        b'_' | b'-' | b'^' | b'.' | b' ' | b'\t' => true,
        _ => byte.is_ascii_alphanumeric(),
    };
    let is_word = matches!(
        text,
        "" | "null" | "Null" | "NULL" | "true" | "True" | "TRUE" | "false" | "False" | "FALSE"
    );
    text.bytes().all(is_safe)
        && !is_word
        && !text.starts_with([' ', '\t', ','])
        && text.strip_prefix('-').is_none_or(|rest| {
            quoting == Quoting::Early
                && !rest.is_empty()
                && !rest.starts_with([' ', '\t'])
                && !is_numeric(rest)
        })
        && !text.ends_with([' ', '\t'])
        && !is_numeric(text)
}

fn is_numeric(text: &str) -> bool {
    let in_radix = |prefix, radix| {
        let digits = text.strip_prefix(prefix).filter(|digits: &&str| !digits.is_empty());
        digits.is_some_and(|digits| digits.chars().all(|c| c.is_digit(radix)))
    };
    matches!(text, ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF")
        || in_radix("0x", 16)
        || in_radix("0o", 8)
        || text.starts_with(|c: char| c.is_ascii_digit() || c == '.') && text.parse::<f64>().is_ok()
}

fn push_escaped(out: &mut String, text: &str) {
    const NAMED: &str = "\\\"\0\x07\x08\t\n\x0b\x0c\r\x1b\u{85}\u{a0}\u{2028}\u{2029}";
    const NAMES: &[u8] = b"\\\"0abtnvfreN_LP";
    out.push('"');
    for c in text.chars() {
        let _infallible = match NAMED.chars().position(|named| named == c) {
            Some(index) => write!(out, "\\{}", NAMES[index] as char),
            None if c.is_control() => write!(out, "\\x{:02X}", c as u32),
            None if reorders_text(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
                write!(out, "\\u{:04X}", c as u32)
            }
            None => out.write_char(c),
        };
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn llvm_5_and_10_differ_on_slashes_and_dashes() {
        let spelt = |quoting| {
            let mut out = String::new();
            for text in ["a,b", "a/b", "-a", "1e3", "it's"] {
                push_string(&mut out, text, quoting);
                out.push(' ');
            }
            out
        };
        assert_eq!(spelt(Quoting::Early), "a,b a/b -a '1e3' 'it''s' ");
        assert_eq!(spelt(Quoting::Block), "a,b 'a/b' '-a' '1e3' 'it''s' ");
    }
}
