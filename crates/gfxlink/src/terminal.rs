//! What people see: messages on standard error, results on standard output, progress.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
pub(crate) use gfxlink_abi::names::printable as plain;
use gfxlink_driver::{Excerpt, Message, Severity};

/// Buffered standard output. Flush it, so that a failed write is noticed.
pub(crate) fn stdout() -> BufWriter<io::StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub(crate) fn error(message: impl Display) {
    labelled("error", AnsiColor::Red, message);
}

pub(crate) fn messages(messages: &[Message]) {
    messages.iter().for_each(message);
}

pub(crate) fn message(message: &Message) {
    match (message.severity, message.excerpts.first()) {
        (_, Some(first)) => with_excerpts(message, first),
        (Severity::Error, None) => error(&message.message),
        (Severity::Warning, None) => labelled("warning", AnsiColor::Yellow, &message.message),
        (Severity::Note, None) => note(&message.message),
    }
}

pub(crate) fn note(message: impl Display) {
    labelled("note", AnsiColor::Cyan, message);
}

fn with_excerpts(message: &Message, first: &Excerpt) {
    let snippets = message.excerpts.iter().enumerate().map(|(at, excerpt)| {
        let Excerpt { file, line, text, offset, label, .. } = excerpt;
        // The renderer makes other control characters visible itself.
        let text = text.replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "??");
        let kind = if at == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        let snippet = Snippet::source(text)
            .line_start(*line)
            .path((*file != first.file).then(|| plain(file)));
        snippet.annotation(kind.span(*offset..*offset).label(label.as_deref()))
    });
    let level = if message.is_error() { Level::ERROR } else { Level::WARNING };
    let group = level.primary_title(&message.message).elements(snippets);
    // There is nowhere left to report a failure to write to standard error.
    let _ = writeln!(anstream::stderr(), "{}", Renderer::styled().render(&[group]));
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
