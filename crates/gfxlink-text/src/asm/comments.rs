//! Comments become spaces, so that later steps see none and every offset still holds.

use gfxlink_abi::problem::Problem;

use super::directive::Block;

/// The text with `;`, `//`, `/* */` and line-opening `#` comments blanked.
pub(super) fn blank(text: &str) -> Result<String, Problem> {
    let mut bytes = text.as_bytes().to_vec();
    let (mut open_comment, mut in_yaml, mut start) = (None, false, 0);
    for line in bytes.split_inclusive_mut(|&byte| byte == b'\n') {
        let (line, line_end) = line.split_at_mut(line.len() - usize::from(line.ends_with(b"\n")));
        in_yaml &= !is_block_end(line.trim_ascii_start());
        blank_line(line, start, &mut open_comment, in_yaml);
        start += line.len() + 1;
        let last_word = line.trim_ascii_end().rsplit(|byte| b" \t:".contains(byte)).next();
        in_yaml |= last_word.and_then(|word| Block::named(str::from_utf8(word).ok()?)).is_some();
        if open_comment.is_some() && !in_yaml {
            // The statement goes on after the comment.
            spaces(line_end);
        }
    }
    match open_comment {
        Some(at) => Err(Problem::error(at, "unterminated comment")),
        None => Ok(String::from_utf8(bytes).expect("whole characters are blanked")),
    }
}

fn is_block_end(line: &[u8]) -> bool {
    line.starts_with(b".end_")
}

/// `open_comment` is where a `/*` began that has not ended; the line begins at `start`.
fn blank_line(line: &mut [u8], start: usize, open_comment: &mut Option<usize>, in_yaml: bool) {
    let mut at = 0;
    while at < line.len() {
        let (before, rest) = line.split_at_mut(at);
        // In YAML these marks are common inside plain scalars, as in `a/*b` and `it's`.
        let starts_token = !in_yaml || before.last().is_none_or(|byte| b" \t[{,".contains(byte));
        at += match *rest {
            [b'*', b'/', ..] if open_comment.is_some() => {
                *open_comment = None;
                spaces(&mut rest[..2])
            }
            _ if open_comment.is_some() => spaces(&mut rest[..1]),
            [b'/', b'*', ..] if starts_token => {
                *open_comment = Some(start + at);
                spaces(&mut rest[..2])
            }
            [b';', ..] | [b'/', b'/', ..] => spaces(rest),
            [b'#', ..] if in_yaml && starts_token => rest.len(),
            [b'#', ..] if before.trim_ascii().is_empty() => spaces(rest),
            [b'"', ..] if starts_token => quoted_length(rest),
            [b'\'', ..] if in_yaml && starts_token => quoted_length(rest),
            [b'\'', _, b'\'', ..] if !in_yaml => 3,
            _ => 1,
        };
    }
}

fn spaces(bytes: &mut [u8]) -> usize {
    bytes.fill(b' ');
    bytes.len()
}

/// The length of the string that starts here; the rest of the line if it does not end.
fn quoted_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    loop {
        match (bytes[0], &bytes[at.min(bytes.len())..]) {
            (_, []) => return bytes.len(),
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => at += 2,
            (quote, [byte, ..]) if *byte == quote => return at + 1,
            _ => at += 1,
        }
    }
}
