//! Metadata of any dialect, from YAML or from a code object's notes, and back.

mod review;

use std::borrow::Cow;
use std::collections::HashSet;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::{Dialect, Kernel, Node, Program, Scale, Value, binary, msgpack};
use gfxlink_abi::note::Note;
use gfxlink_abi::problem::Problem;
use gfxlink_abi::target::Target;

use crate::yaml::{self, Style};
pub use review::{Remarks, Review};

/// Metadata as it was read: the model, what is wrong with it, and how it was laid out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reading {
    /// All that made sense.
    pub program: Program,
    /// Missing keys, wrong values and unknown keys, at their offsets in the text or note.
    pub problems: Vec<Problem>,
    /// Whether lines that open a block end in spaces, as up to LLVM 8.
    padded: bool,
    /// Whether the program is as a version 2 text gave it, where absent `CodeProps` are zeros.
    implies_code_props: bool,
}

impl From<Program> for Reading {
    fn from(program: Program) -> Self {
        Self { program, problems: Vec::new(), padded: false, implies_code_props: false }
    }
}

impl Reading {
    fn new(document: &Node, dialect: Dialect) -> Self {
        let (program, problems) = Program::from_document(document, dialect);
        Self { program, problems, padded: false, implies_code_props: dialect == Dialect::V2 }
    }

    /// The canonical YAML of the program's dialect, from `---` to `...`.
    pub fn to_yaml(&self) -> String {
        let style = match self.program.dialect {
            Dialect::Runtime => Style::Flow,
            Dialect::V2Early => Style::Early,
            Dialect::V2 if self.padded => Style::Padded,
            Dialect::V2 | Dialect::Stats => Style::Block,
            _ => Style::Tagged,
        };
        yaml::print(&self.canonical_program().to_document(), style)
    }

    fn canonical_program(&self) -> Cow<'_, Program> {
        // Reading `CodeProps` sets the register counts, whatever keys it has.
        let lacks_props = |kernel: &Kernel| kernel.sgprs.is_none() && kernel.vgprs.is_none();
        let mut program = Cow::Borrowed(&self.program);
        if self.implies_code_props && program.kernels().iter().any(lacks_props) {
            let kernels = program.to_mut().kernels.iter_mut().flatten();
            for kernel in kernels.filter(|kernel| lacks_props(kernel)) {
                (kernel.kernarg_size, kernel.lds, kernel.scratch) = (Some(0), Some(0), Some(0));
                [kernel.kernarg_align, kernel.wave_size] = [Some(Scale::Plain(0)); 2];
            }
        }
        program
    }

    /// The data of the note that holds the program. See [`Dialect::note`].
    pub fn to_note_data(&self) -> Vec<u8> {
        if self.program.dialect.is_msgpack() {
            msgpack::write(&self.program.to_document())
        } else {
            self.to_yaml().into_bytes()
        }
    }

    /// Joins the parts of one file. A file from a time of change may describe its kernels twice.
    pub(crate) fn join_newest(readings: Vec<Self>) -> Option<Self> {
        let with_kernels = readings.iter().filter(|reading| !reading.program.kernels().is_empty());
        let newest = with_kernels.map(|reading| reading.program.dialect).max();
        // Versions 3 to 6 have the same keys.
        let family = |dialect: Dialect| dialect.min(Dialect::V3);
        let (kept, others): (Vec<_>, Vec<_>) = readings.into_iter().partition(|reading| {
            newest.is_none_or(|newest| family(newest) == family(reading.program.dialect))
        });
        let mut joined = Self::join(kept)?;
        if !others.is_empty() {
            let known: HashSet<_> = contents(&joined.program).collect();
            let lost = others.iter().filter_map(|Self { program, .. }| {
                let (what, dialect) =
                    (contents(program).find(|c| !known.contains(c))?, program.dialect);
                let message =
                    format!("{dialect} metadata is left out, though only it has `{what}`");
                Some(Problem::warning(program.origin.at(), message))
            });
            joined.problems.extend(lost);
        }
        Some(joined)
    }

    fn join(readings: Vec<Self>) -> Option<Self> {
        let mut stated = readings.iter().filter_map(|Self { program, .. }| {
            Some((program.target.as_ref()?.parse::<Target>().ok()?.processor, program.origin.at()))
        });
        let mismatch = stated.next().and_then(|(first, _)| {
            let (other, at) = stated.find(|&(other, _)| other != first)?;
            Some(Problem::error(at, format!("metadata for {other} follows that for {first}")))
        });
        let mut readings = readings.into_iter();
        let mut joined = readings.next()?;
        let (programs, problems): (_, Vec<_>) = readings.map(|r| (r.program, r.problems)).unzip();
        joined.program.join(programs);
        joined.problems.extend(problems.into_iter().flatten().chain(mismatch));
        Some(joined)
    }
}

/// The names of a program's kernels, and its printf formats.
fn contents(program: &Program) -> impl Iterator<Item = &String> {
    let names = program.kernels().iter().filter_map(|kernel| kernel.name.as_ref());
    names.chain(program.printf.iter().flatten())
}

/// Reads YAML of any dialect. Several documents of one dialect are joined.
///
/// # Errors
/// If the text is not YAML, or its keys are those of no dialect.
pub fn read_yaml(text: &str) -> Result<Reading, Problem> {
    read_yaml_as(text, 0, Dialect::detect)
}

/// As [`read_yaml`], for a text that starts at the offset `start` of its file.
pub(crate) fn read_yaml_as(
    text: &str,
    start: usize,
    dialect_of: impl Fn(&Node) -> Option<Dialect>,
) -> Result<Reading, Problem> {
    let mut all: Vec<Reading> = Vec::new();
    let mut documents =
        parse(text).map_err(|cause| Problem::error(start + cause.at, cause.message))?;
    if start > 0 {
        documents.iter_mut().for_each(|document| yaml::relocate(document, &|at| start + at));
    }
    for document in documents.iter().filter(|document| document.value != Value::Null) {
        let unknown = "this is not kernel metadata: expected a map with the key \
                       `amdhsa.version`, `Version` or `amd.MDVersion`";
        let dialect = dialect_of(document).ok_or_else(|| Problem::error(document.at, unknown))?;
        if let Some(first) =
            all.first().map(|first| first.program.dialect).filter(|&d| d != dialect)
        {
            return Err(Problem::error(document.at, format!("{dialect} metadata follows {first}")));
        }
        all.push(Reading::new(document, dialect));
    }
    let reading =
        Reading::join(all).ok_or_else(|| Problem::error(start, "there is no metadata here"))?;
    let padded = reading.program.dialect == Dialect::V2
        && text
            .lines()
            .take(4)
            .any(|line| ["Kernels:         ", "Printf:          "].contains(&line));
    Ok(Reading { padded, ..reading })
}

fn parse(text: &str) -> Result<Vec<Node<'_>>, Problem> {
    let content = text.lines().map(|line| line.trim_start().trim_start_matches("---").trim_start());
    let first = { content }.find(|line| !line.is_empty() && !line.starts_with('#'));
    if !(first.is_some_and(|line| line.starts_with('{')) && text.contains("amd.")) {
        return yaml::parse_documents(text);
    }
    match yaml::parse_flow(text) {
        Ok(document) => Ok(vec![document]),
        Err(problem) => yaml::parse_documents(text).map_err(|_| problem),
    }
}

/// Reads one note of a code object of this version; `None` if the note holds no metadata.
///
/// The ELF header decides between versions 3 to 6, because some compilers state 1,0 in all.
///
/// # Errors
/// If the note is neither MessagePack nor YAML of a known dialect.
pub fn read_note(note: &Note, code_object_version: u8) -> Result<Option<Reading>, Problem> {
    if !Dialect::is_in(note) {
        return Ok(None);
    }
    if note.is_metadata() {
        let document = msgpack::read(note.data)?;
        if !matches!(document.value, Value::Map(_)) {
            return Err(Problem::error(0, "the metadata is not a map of keys and values"));
        }
        let dialect = Dialect::of_code_object(code_object_version).unwrap_or(Dialect::V3);
        return Ok(Some(Reading::new(&document, dialect)));
    }
    if binary::has_magic(note.data) {
        return Ok(Some(read_binary(note.data)));
    }
    let not_text = |error: std::str::Utf8Error| Problem::error(error.valid_up_to(), "not UTF-8");
    read_yaml(str::from_utf8(note.data).map_err(not_text)?.trim_end_matches('\0')).map(Some)
}

fn read_binary(bytes: &[u8]) -> Reading {
    let (program, problems) = binary::read(bytes);
    Reading { problems, ..program.into() }
}

/// Reads and joins every metadata note of a code object; `None` if it has none.
///
/// # Errors
/// As for [`read_note`].
pub fn read_code_object(object: &CodeObject) -> Result<Option<Reading>, Problem> {
    let notes = object.notes().iter().map(|note| read_note(note, object.version()));
    let readings = notes.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
    let in_section = || object.section_named(binary::SECTION).map(|s| read_binary(s.data));
    Ok(Reading::join_newest(readings).or_else(in_section))
}
