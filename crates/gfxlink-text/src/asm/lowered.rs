//! Assembly for an assembler that knows none of gfxlink's directives, and the way back from it.

use std::ops::Range;

use gfxlink_abi::problem::Problem;

use super::directive::{Directive, Kind};
use super::legacy;
use super::parse::File;
use super::platform::Platform;

#[derive(Default)]
pub(super) struct Lowered {
    pub(super) text: String,
    pieces: Vec<Piece>,
}

struct Piece {
    start: usize,
    origin: usize,
    /// Whether offsets within it match those of the source.
    is_copy: bool,
}

impl Lowered {
    /// The file with what `replace` writes in place of each directive, which it gets by number.
    pub(super) fn new(
        file: &File,
        platform: &Platform,
        mut replace: impl FnMut(&mut Self, usize, &Directive),
    ) -> Self {
        let (mut lowered, mut at) = (Self::default(), 0);
        if let Some(symbols) = legacy::predefined_symbols(&file.code, platform) {
            lowered.emit(0, &symbols);
        }
        let reset = legacy::counter_reset(&file.code, platform);
        for (index, directive) in file.directives.iter().enumerate() {
            lowered.modernise(file, at..directive.span.start, platform);
            replace(&mut lowered, index, directive);
            if let Some(reset) = reset.as_ref().filter(|_| directive.kind == Kind::HsaKernel) {
                lowered.emit(directive.span.start, reset);
            }
            at = directive.span.end;
        }
        lowered.modernise(file, at..file.code.len(), platform);
        lowered
    }

    /// Adds lines for which the source at `origin` is to blame.
    pub(super) fn emit(&mut self, origin: usize, lines: &str) {
        self.pieces.push(Piece { start: self.text.len(), origin, is_copy: false });
        self.text.extend([lines, "\n"]);
    }

    pub(super) fn emit_bytes(&mut self, origin: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            let numbers: Vec<_> = bytes.iter().map(u8::to_string).collect();
            self.emit(origin, &format!(".byte {}", numbers.join(",")));
        }
    }

    /// Copies the user's own lines, in the spelling of today's LLVM.
    pub(super) fn modernise(&mut self, file: &File, span: Range<usize>, platform: &Platform) {
        let mut origin = span.start;
        for line in file.code[span].split_inclusive('\n') {
            self.pieces.push(Piece { start: self.text.len(), origin, is_copy: true });
            origin += line.len();
            self.text.push_str(&legacy::modernised(line, platform));
            if !self.text.ends_with('\n') {
                self.text.push('\n');
            }
        }
    }

    /// The same problem at its place in the source.
    pub(super) fn locate(&self, mut problem: Problem) -> Problem {
        problem.at = self.origin(problem.at);
        problem.related = problem.related.map(|(at, label)| (self.origin(at), label));
        problem
    }

    fn origin(&self, at: usize) -> usize {
        let before = &self.pieces[..self.pieces.partition_point(|piece| piece.start <= at)];
        before
            .last()
            .map_or(0, |piece| piece.origin + if piece.is_copy { at - piece.start } else { 0 })
    }
}
