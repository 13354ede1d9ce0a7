//! Text that a user typed: its encoding, and messages that point into it.

use std::path::Path;

use gfxlink_abi::names::printable;
use gfxlink_abi::problem::Problem;
use gfxlink_abi::sort::Sort;
use gfxlink_text::source::{decode, line_and_column, normalize};

use crate::{Error, Excerpt, Message, Result, Severity, words};

/// After this many problems the rest are only counted.
const MOST_PROBLEMS: usize = 100;

/// No text has a zero, but UTF-16 is full of them.
pub(crate) fn check_is_text(path: &Path, text: &[u8]) -> Result {
    let cause = "this is a binary file, or UTF-16 without a byte-order mark; expected UTF-8 text";
    if text.contains(&0) { Err(Error::at(path, cause)) } else { Ok(()) }
}

/// A text with LF line ends, which knows the files and lines that it came from.
#[derive(Debug, Default)]
pub struct TextFile {
    text: String,
    /// In order. There are several if it includes other files.
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Part {
    /// Its offset in the text.
    start: usize,
    name: String,
    /// How many lines of its own file come before it.
    lines_before: usize,
}

impl TextFile {
    /// A text that messages call `name`.
    pub fn new(name: impl ToString, text: &str) -> Self {
        let whole = Part { start: 0, name: name.to_string(), lines_before: 0 };
        Self { text: normalize(text).into(), parts: vec![whole] }
    }

    /// The text in a file's bytes.
    ///
    /// # Errors
    /// If they are neither UTF-8 nor UTF-16 with a byte-order mark.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self> {
        let (text, is_damaged) = decode(bytes);
        check_is_text(path, text.as_bytes())?;
        let file = Self::new(path.display(), &text);
        if is_damaged {
            let at = file.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            return Err(file
                .refuse(Problem::error(at, "this is not UTF-8: save the file in that encoding")));
        }
        Ok(file)
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn name(&self) -> &str {
        self.parts.first().map_or("", |part| &part.name)
    }

    /// Adds a stretch of the file `name`, in which this many lines come before it.
    pub(crate) fn append(&mut self, name: &str, lines_before: usize, text: &str) {
        self.parts.push(Part { start: self.text.len(), name: name.into(), lines_before });
        self.text.push_str(text);
    }

    /// The part, line and column of an offset.
    fn place(&self, at: usize) -> (&Part, usize, usize) {
        let part = &self.parts[self.parts.partition_point(|part| part.start <= at) - 1];
        let (line, column) = line_and_column(&self.text[part.start..], at - part.start);
        (part, part.lines_before + line, column)
    }

    /// The result of reading this text, and the warnings.
    pub(crate) fn accept<T>(&self, outcome: gfxlink_text::Outcome<T>) -> Result<(T, Vec<Message>)> {
        let messages = self.messages(&outcome.problems);
        match outcome.output {
            Some(output) if !messages.iter().any(Message::is_error) => Ok((output, messages)),
            _ => Err(Error::Problems(messages)),
        }
    }

    /// The error for a problem at an offset of this text.
    pub fn refuse(&self, problem: Problem) -> Error {
        Error::Problems(vec![self.message(&problem)])
    }

    pub(crate) fn messages(&self, problems: &[Problem]) -> Vec<Message> {
        describe_some(problems, |problem| self.message(problem))
    }

    pub(crate) fn message(&self, problem: &Problem) -> Message {
        let (Part { name, .. }, line, column) = self.place(problem.at);
        let mut message =
            plain_message(problem, &format!("{name}:{line}:{column}: {}", problem.message));
        message.excerpts.push(self.excerpt(problem.at, None));
        message
            .excerpts
            .extend(problem.related.iter().map(|(at, label)| self.excerpt(*at, Some(label))));
        message
    }

    /// The line with the offset `at`, or the last line if that is the end of the file.
    fn excerpt(&self, at: usize, label: Option<&str>) -> Excerpt {
        let at = self.text.floor_char_boundary(at.min(self.text.len() - 1));
        let (part, line, _) = self.place(at);
        let start = self.text[..at].rfind('\n').map_or(0, |end| end + 1).max(part.start);
        let text = self.text[start..].lines().next().unwrap_or_default().into();
        Excerpt {
            file: part.name.clone(),
            line,
            text,
            offset: at - start,
            label: label.map(Into::into),
        }
    }
}

/// A message of one line, of a problem's severity.
pub(crate) fn plain_message(problem: &Problem, text: &str) -> Message {
    let severity = if problem.is_error() { Severity::Error } else { Severity::Warning };
    Message::new(severity, "text", printable(text))
}

/// Describes problems up to the limit, errors before warnings if not all fit.
pub(crate) fn describe_some(
    problems: &[Problem],
    describe: impl Fn(&Problem) -> Message,
) -> Vec<Message> {
    let mut chosen: Vec<_> = problems.iter().collect();
    if chosen.len() > MOST_PROBLEMS {
        chosen.order_by(|problem| !problem.is_error());
    }
    let mut messages: Vec<_> = chosen.into_iter().take(MOST_PROBLEMS).map(describe).collect();
    if let Some(rest @ 1..) = problems.len().checked_sub(MOST_PROBLEMS) {
        messages.push(Message::note(
            "omitted",
            format_args!("{} not shown", words::count(rest, "more problem")),
        ));
    }
    messages
}

#[cfg(test)]
mod tests {
    use super::TextFile;

    #[test]
    fn every_editors_encoding_gives_the_same_text() {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
        };
        let saved = [
            "é\nb".into(),
            "\u{feff}é\r\nb\r\n".into(),
            utf16("\u{feff}é\rb", u16::to_le_bytes),
            utf16("\u{feff}\u{feff}é\r\nb", u16::to_be_bytes),
        ];
        for bytes in saved {
            assert_eq!(TextFile::decode("a".as_ref(), &bytes).unwrap().text(), "é\nb\n");
        }
        let refusal = |bytes: &[u8]| TextFile::decode("a".as_ref(), bytes).unwrap_err().to_string();
        assert!(
            refusal(&utf16("ab", u16::to_le_bytes)).contains("UTF-16 without a byte-order mark")
        );
        assert!(refusal(b"a\n\xe9").starts_with("a:2:1: this is not UTF-8"));
    }
}
