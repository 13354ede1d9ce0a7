//! A text file that a user typed, and messages that point into it.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use gfxlink_abi::problem::Problem;
use gfxlink_text::source::{line_and_column, normalize};

use crate::failure::{Failure, Outcome};
use crate::{input, terminal, words};

/// After this many problems the rest are only counted.
const MAX_PROBLEMS_SHOWN: usize = 100;

#[derive(Default)]
pub(crate) struct TextFile {
    /// With LF line ends and no byte-order mark.
    pub(crate) text: String,
    /// Where the text comes from, in order. There are several if it includes other files.
    parts: Vec<Part>,
}

struct Part {
    /// Its offset in the text.
    start: usize,
    name: String,
    /// How many lines of its own file come before it.
    lines_before: usize,
}

impl TextFile {
    pub(crate) fn new(name: impl ToString, text: &str) -> Self {
        let whole = Part { start: 0, name: name.to_string(), lines_before: 0 };
        Self { text: normalize(text).into(), parts: vec![whole] }
    }

    /// Adds a stretch of a single file, and keeps its name and line numbers for messages.
    pub(crate) fn append(&mut self, file: &Self, span: Range<usize>) {
        let (part, line, _) = file.place(span.start);
        let (start, name) = (self.text.len(), part.name.clone());
        self.parts.push(Part { start, name, lines_before: line - 1 });
        self.text.push_str(&file.text[span]);
    }

    /// The part, line and column of an offset.
    fn place(&self, at: usize) -> (&Part, usize, usize) {
        let part = &self.parts[self.parts.partition_point(|part| part.start <= at) - 1];
        let (line, column) = line_and_column(&self.text[part.start..], at - part.start);
        (part, part.lines_before + line, column)
    }

    pub(crate) fn open(path: &Path) -> Outcome<Self> {
        Self::decode(path, &input::open(path)?)
    }

    pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Outcome<Self> {
        let file = Self::new(path.display(), &String::from_utf8_lossy(bytes));
        if bytes.contains(&0) {
            return Err(Failure::at(path, "this is a binary or UTF-16 file; expected UTF-8 text"));
        }
        if str::from_utf8(bytes).is_err() {
            let at = file.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            file.report(&[Problem::error(
                at,
                "this is not UTF-8: save the file in that encoding",
            )])?;
        }
        Ok(file)
    }

    /// Prints the problems of an outcome, and gives its result if it has one.
    pub(crate) fn accept<T>(&self, outcome: gfxlink_text::Outcome<T>) -> Outcome<T> {
        self.report(&outcome.problems)?;
        outcome.output.ok_or(Failure::Reported)
    }

    /// Prints a fatal problem.
    pub(crate) fn refuse(&self, problem: Problem) -> Failure {
        self.show(&problem);
        Failure::Reported
    }

    /// Prints problems, and fails if any is an error.
    pub(crate) fn report(&self, problems: &[Problem]) -> Outcome {
        report_each(problems, |problem| self.show(problem))
    }

    fn show(&self, problem: &Problem) {
        let level = if problem.is_error() { Level::ERROR } else { Level::WARNING };
        let (Part { name, .. }, line, column) = self.place(problem.at);
        let title = format!("{name}:{line}:{column}: {}", problem.message);
        let mut group = level
            .primary_title(terminal::plain(&title).into_owned())
            .element(self.snippet(problem.at, AnnotationKind::Primary, None));
        if let Some((at, label)) = &problem.related {
            let other = Some(&self.place(*at).0.name).filter(|&other| other != name);
            let snippet = self.snippet(*at, AnnotationKind::Context, Some(label));
            group = group.element(snippet.path(other.map(|other| terminal::plain(other))));
        }
        // There is nowhere left to report a failure to write to standard error.
        let _ = writeln!(anstream::stderr(), "{}", Renderer::styled().render(&[group]));
    }

    /// The line with the offset `at`, or the last line if that is the end of the file.
    fn snippet<'a>(
        &'a self,
        at: usize,
        kind: AnnotationKind,
        label: Option<&'a str>,
    ) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let at = self.text.floor_char_boundary(at.min(self.text.len() - 1));
        let (part, number, _) = self.place(at);
        let start = self.text[..at].rfind('\n').map_or(0, |end| end + 1).max(part.start);
        let line = self.text[start..].lines().next().unwrap_or_default();
        // The renderer makes other control characters visible itself.
        let line = line.replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "??");
        let span = kind.span(at - start..at - start).label(label);
        Snippet::source(line).line_start(number).annotation(span)
    }
}

/// Shows problems up to the limit, errors before warnings if not all fit. Fails if any is an error.
pub(crate) fn report_each(problems: &[Problem], show: impl Fn(&Problem)) -> Outcome {
    let mut shown: Vec<_> = problems.iter().collect();
    if shown.len() > MAX_PROBLEMS_SHOWN {
        shown.sort_by_key(|problem| !problem.is_error());
    }
    shown.into_iter().take(MAX_PROBLEMS_SHOWN).for_each(show);
    if let Some(rest @ 1..) = problems.len().checked_sub(MAX_PROBLEMS_SHOWN) {
        terminal::note(format_args!("{} not shown", words::count(rest, "more problem")));
    }
    if problems.iter().any(Problem::is_error) { Err(Failure::Reported) } else { Ok(()) }
}
