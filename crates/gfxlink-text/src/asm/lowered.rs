//! Assembly for an assembler that knows none of gfxlink's directives, and the way back from it.

use std::ops::Range;

use gfxlink_abi::problem::Problem;

use super::directive::Directive;
use super::parse::File;
use super::platform::Platform;

/// Instructions of gfx8 that LLVM 6 renamed. Each new name has `u` for the `i`.
const RENAMED_ON_GFX8: [&str; 3] = ["v_add_i32", "v_sub_i32", "v_subrev_i32"];

/// Sun's section flags, which LLVM printed up to release 16.
const SUN_FLAGS: [(&str, char); 4] =
    [("#alloc", 'a'), ("#write", 'w'), ("#execinstr", 'x'), ("#exclude", 'e')];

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
        for (index, directive) in file.directives.iter().enumerate() {
            lowered.modernise(file, at..directive.span.start, platform);
            replace(&mut lowered, index, directive);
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
        let is_gfx8 = platform.target.is_some_and(|target| target.processor.generation() == 8);
        let mut origin = span.start;
        for line in file.code[span].split_inclusive('\n') {
            self.pieces.push(Piece { start: self.text.len(), origin, is_copy: true });
            origin += line.len();
            let sun_style = line.trim_start().starts_with(".section").then(|| line.split_once('#'));
            match sun_style.flatten() {
                Some((name, _)) if name.trim_end().ends_with(',') => {
                    let flags = SUN_FLAGS.iter().filter(|(word, _)| line.contains(word));
                    let flags: String = flags.map(|(_, letter)| letter).collect();
                    self.text.push_str(&format!("{name}\"{flags}\""));
                }
                _ => {
                    match RENAMED_ON_GFX8.iter().find(|&&old| is_gfx8 && has_mnemonic(line, old)) {
                        Some(old) => {
                            self.text.push_str(&line.replacen(old, &old.replace("_i", "_u"), 1))
                        }
                        None => self.text.push_str(line),
                    }
                }
            }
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

fn has_mnemonic(line: &str, mnemonic: &str) -> bool {
    let first = line.split_whitespace().find(|word| !word.ends_with(':'));
    let suffix = first.and_then(|word| word.strip_prefix(mnemonic));
    suffix.is_some_and(|suffix| ["", "_e32", "_e64", "_sdwa", "_dpp"].contains(&suffix))
}
