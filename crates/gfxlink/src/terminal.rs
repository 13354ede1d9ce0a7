//! What people see: messages on standard error, results on standard output, progress.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};

/// Text from a file, with anything that would steer a terminal written as an escape.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// Buffered standard output. Flush it, so that a failed write is noticed.
pub(crate) fn stdout() -> BufWriter<io::StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub(crate) fn error(message: impl Display) {
    labelled("error", AnsiColor::Red, message);
}

pub(crate) fn warning(message: impl Display) {
    labelled("warning", AnsiColor::Yellow, message);
}

pub(crate) fn note(message: impl Display) {
    labelled("note", AnsiColor::Cyan, message);
}

/// Prints a message of one or more lines.
fn labelled(label: &str, colour: AnsiColor, message: impl Display) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(plain).collect();
    let text = format!("{style}{label}:{style:#} {}\n", lines.join("\n"));
    // There is nowhere left to report a failure to write to standard error.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

#[cfg(test)]
mod tests {
    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(super::plain("a\x1b[2J\u{202e}é\n"), r"a\u{1b}[2J\u{202e}é\n");
    }
}
