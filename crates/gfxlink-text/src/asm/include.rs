//! `.include`: which files a caller can put in place, and what happens to the others.

use std::ops::Range;

use super::comments;
use super::constants::Constants;
use super::cursor::Cursor;
use super::directive::{Kind, NAMES};

/// For the files that are left to the assembler, which allows 20 levels of macros.
const MOST_LEVELS: usize = 16;

/// An `.include` that means the same as the text of its file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Include {
    /// From its first word to the start of the next line.
    pub span: Range<usize>,
    /// The file's name.
    pub name: String,
    /// Whether it stands in a condition.
    pub is_conditional: bool,
}

/// The `.include` lines outside macros and repetitions, in order.
///
/// Put each file's text in place of its line, so that gfxlink sees the directives in it. An
/// `.include` that stays goes to the assembler, where any of those directives is an error.
pub fn find_includes(text: &str) -> Vec<Include> {
    // Assembling reports a comment that does not end.
    let code = text.contains(".include").then(|| comments::blank(text).ok());
    let code = code.flatten().unwrap_or_default();
    let (mut cursor, mut constants) = (Cursor::new(&code, 0), Constants::default());
    let mut includes = Vec::new();
    while !cursor.is_done() {
        cursor.skip_labels();
        constants.follow(cursor);
        let start = cursor.place();
        let is_include = cursor.word() == ".include" && !constants.in_macro();
        let name = is_include.then(|| String::from_utf8(cursor.string("").ok()?).ok());
        let name = name.flatten().filter(|_| cursor.at_line_end());
        cursor.finish_line();
        let is_conditional = constants.is_nested();
        includes.extend(name.map(|name| Include { span: start..cursor.at, name, is_conditional }));
    }
    includes
}

/// The names in every `.include` and `.incbin`, those in macros and conditions too.
pub fn files_named(text: &str) -> Vec<String> {
    let name = |line: &str| {
        let mut cursor = Cursor::new(line, 0);
        cursor.skip_labels();
        let word = cursor.word();
        let reads = [".include", ".incbin"].iter().any(|name| word.eq_ignore_ascii_case(name));
        String::from_utf8(reads.then(|| cursor.string("").ok())??).ok()
    };
    text.lines().filter_map(name).collect()
}

/// Macros that make the assembler refuse the directives that reach it without gfxlink's knowledge.
/// It would encode some of them, into sections that gfxlink then adds to or labels wrongly.
pub(super) fn guards(has_includes: bool) -> String {
    let guard = |name: &str, message: &str| {
        format!(".macro {name} operands:vararg\n.error \"{name} {message}\"\n.endm\n")
    };
    // These two mean to LLVM what they mean to gfxlink.
    let own = NAMES.iter().filter(|(_, kind)| ![Kind::Lds, Kind::Target].contains(kind));
    let unseen = "is where gfxlink cannot read it: spell it out, in a UTF-8 file that is \
                  included outside any macro";
    let early =
        "would cut off the sections that gfxlink adds: use it outside macros and conditions";
    let ends = [".end", ".END"].map(|name| guard(name, early));
    own.map(|(name, _)| guard(name, unseen))
        .chain(ends)
        .chain(has_includes.then(cycle_guard))
        .collect()
}

/// LLVM follows a cycle of `.include` until memory runs out. This macro counts the levels; the
/// directive's name in capitals is no macro's.
fn cycle_guard() -> String {
    format!(
        ".set .Lgfxlink_depth, 0\n\
         .macro .include name\n\
         .if .Lgfxlink_depth == {MOST_LEVELS}\n\
         .error \"\\name is included {MOST_LEVELS} levels deep: does it include itself?\"\n\
         .set .Lgfxlink_depth, 1 << 30\n\
         .elseif .Lgfxlink_depth < {MOST_LEVELS}\n\
         .set .Lgfxlink_depth, .Lgfxlink_depth + 1\n\
         .INCLUDE \"\\name\"\n\
         .set .Lgfxlink_depth, .Lgfxlink_depth - 1\n\
         .endif\n\
         .endm\n"
    )
}
