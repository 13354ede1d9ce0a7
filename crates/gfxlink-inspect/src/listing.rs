//! A kernel's instructions as text, with the names of their targets and their source lines.
//!
//! The text is `llvm-objdump`'s, which the caller runs on a small object that holds only the
//! functions to print. Its lines are then matched by address with what `gfxlink-isa` has found.

use foldhash::HashMap;
use gfxlink_abi::code_object::{CodeObject, KernelCode};
use gfxlink_abi::target::{Processor, WaveSize};
use gfxlink_isa::{Location, Obstacle};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolKind, SymbolScope, elf, write,
};
use serde::Serialize;

use crate::ReadError;
use crate::choice::Matches;
use crate::code::Code;
use crate::source::{DebugInfo, DebugSections, SourceLine};

/// One function's instructions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// Its symbol.
    pub function: String,
    /// Its instructions, by address.
    pub instructions: Vec<Line>,
}

/// One instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// Its address; in a relocatable object, its offset in its section.
    pub address: u64,
    /// The label that assembly gives it.
    pub label: Option<String>,
    /// Its words in hexadecimal.
    pub encoding: String,
    /// Its text.
    pub text: String,
    /// The symbols of the functions that it may call or jump to.
    pub calls: Vec<String>,
    /// Whether it calls or jumps through a pointer.
    pub indirect: bool,
    /// The address in the function to which it branches.
    pub branch: Option<u64>,
    /// The line that it came from.
    pub source: Option<SourceLine>,
}

/// One function's bytes, and all that is known of them but their text.
#[derive(Debug)]
struct Piece {
    function: String,
    start: u64,
    bytes: Vec<u8>,
    notes: HashMap<u64, Line>,
    /// Each line, with the address from which it holds.
    sources: Vec<(u64, Option<SourceLine>)>,
}

/// The code of one copy of a kernel, ready for `llvm-objdump`.
#[derive(Debug)]
pub struct Excerpt {
    /// The kernel's mangled name.
    pub name: String,
    processor: Processor,
    wave_size: WaveSize,
    pieces: Vec<Piece>,
}

/// The code of the kernel that `wanted` names, as for [`why`](crate::explain::why), and perhaps
/// that of all that it calls.
///
/// # Errors
/// If the symbols are damaged, or that kernel's code cannot be found.
pub fn excerpts(
    object: &CodeObject,
    wanted: &str,
    with_callees: bool,
) -> Result<Matches<Excerpt>, ReadError> {
    let kernels = object.kernels()?;
    Matches::find(wanted, kernels.iter().map(|kernel| &*kernel.name), |positions| {
        positions.iter().map(|&at| Excerpt::new(object, &kernels[at], with_callees)).collect()
    })
}

impl Excerpt {
    fn new(
        object: &CodeObject,
        kernel: &KernelCode,
        with_callees: bool,
    ) -> Result<Self, ReadError> {
        let (processor, name) = (object.target()?.processor, kernel.name.to_string());
        let no_code = || ReadError::NoCode(name.clone());
        let code = Code::read(object, std::slice::from_ref(kernel))?.ok_or_else(no_code)?;
        let root = code.root(kernel).ok_or_else(no_code)?;
        let sections = DebugSections::load(object);
        let debug = sections.as_ref().and_then(DebugSections::read);
        let symbols = object.best_symbols()?;
        let labels =
            symbols.iter().filter(|it| it.kind == elf::STT_NOTYPE.0 && !it.name.is_empty());
        let labels: HashMap<_, _> = labels
            .filter_map(|it| Some((Location { section: it.section?, address: it.value }, it.name)))
            .collect();

        let functions = if with_callees { code.program().reach(root) } else { vec![root] };
        // A subroutine in assembly lies within its kernel, and is listed with it.
        let own = code.function(root).entry.address
            ..code.image().end_of(code.function(root)).unwrap_or(0);
        let apart = functions
            .into_iter()
            .filter(|&at| at == root || !own.contains(&code.function(at).entry.address));
        let pieces = apart.map(|at| Piece::new(object, &code, at, debug.as_ref(), &labels));
        let pieces = pieces.collect::<Option<_>>().ok_or_else(no_code)?;
        Ok(Self { processor, wave_size: code.function(root).entry.wave_size(), name, pieces })
    }

    /// The flags with which `llvm-objdump` prints [`object`](Self::object).
    pub fn objdump_flags(&self) -> Vec<String> {
        // LLVM 20 dropped these two, which have gfx942's instructions.
        let processor = match self.processor.name() {
            "gfx940" | "gfx941" => "gfx942",
            name => name,
        };
        let mut flags = vec![
            "-d".into(),
            "-z".into(),
            "--triple=amdgcn-amd-amdhsa".into(),
            format!("--mcpu={processor}"),
        ];
        flags.extend(
            (self.wave_size == WaveSize::Wave64).then(|| "--mattr=+wavefrontsize64".into()),
        );
        flags
    }

    /// An ELF file with a section for each function.
    pub fn object(&self) -> Vec<u8> {
        let mut object =
            write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        for piece in &self.pieces {
            let section = object.add_section(Vec::new(), b".text".into(), SectionKind::Text);
            object.append_section_data(section, &piece.bytes, 4);
            // A branch to a label is printed with its name.
            for (address, label) in
                piece.notes.iter().filter_map(|(address, it)| Some((address, it.label.as_ref()?)))
            {
                object.add_symbol(write::Symbol {
                    name: label.replace(char::is_control, "?").into(),
                    value: address - piece.start,
                    size: 0,
                    kind: SymbolKind::Label,
                    scope: SymbolScope::Compilation,
                    weak: false,
                    section: write::SymbolSection::Section(section),
                    flags: object::SymbolFlags::None,
                });
            }
        }
        let mut bytes = object.write().expect("it has only code and local labels");
        // The writer does not know this machine, and nothing else in the file depends on it.
        bytes[18..20].copy_from_slice(&elf::EM_AMDGPU.0.to_le_bytes());
        bytes
    }

    /// Annotates what `llvm-objdump` has printed.
    pub fn annotate(self, text: &str) -> Vec<Listing> {
        let mut sections = text.split("\nDisassembly of section .text:\n").skip(1);
        let listing = |mut piece: Piece| {
            let text = if piece.bytes.is_empty() { None } else { sections.next() };
            let instructions = text
                .unwrap_or_default()
                .lines()
                .filter_map(|printed| piece.line(printed))
                .collect();
            Listing { function: piece.function, instructions }
        };
        self.pieces.into_iter().map(listing).collect()
    }
}

impl Piece {
    fn new(
        object: &CodeObject,
        code: &Code,
        index: usize,
        debug: Option<&DebugInfo>,
        labels: &HashMap<Location, &[u8]>,
    ) -> Option<Self> {
        let function = code.function(index);
        let (notes, sources) = Default::default();
        let mut piece =
            Self { function: code.symbol(index), start: 0, bytes: Vec::new(), notes, sources };
        if function.entry.is_empty() {
            return Some(piece);
        }
        let first =
            function.runs.first().map_or(u32::MAX, |run| run.start).min(function.entry.address);
        let size = code.image().end_of(function)?.checked_sub(first)?;
        let Location { section, address: start } = code.image().locate(first)?;
        // The image's own bytes are relocated, to addresses that are made up.
        let stored = object.section(section)?;
        let offset = start - if object.is_linked() { stored.address } else { 0 };
        (piece.start, piece.bytes) =
            (start, stored.data.get(offset as usize..)?.get(..size as usize)?.into());

        for address in (start..start + u64::from(size)).step_by(4) {
            let location = Location { section, address };
            let source = debug.and_then(|debug| debug.line(location));
            if piece.sources.last().is_none_or(|last| last.1 != source) {
                piece.sources.push((address, source));
            }
            if let Some(label) = labels.get(&location) {
                piece.notes.entry(address).or_default().label =
                    Some(String::from_utf8_lossy(label).into());
            }
        }
        for call in &function.calls {
            let callee = code.symbol(code.program().index(call.callee));
            piece.notes.entry(code.file_address(call.address)).or_default().calls.push(callee);
        }
        for &(address, obstacle) in &function.obstacles {
            let note = piece.notes.entry(code.file_address(address)).or_default();
            note.indirect |= obstacle == Obstacle::Pointer;
            if let Obstacle::Undefined(target) = obstacle {
                note.calls.extend(
                    code.image()
                        .symbol(target)
                        .map(|(name, _)| String::from_utf8_lossy(name).into()),
                );
            }
        }
        Some(piece)
    }

    /// Reads `\tTEXT // OFFSET: WORD WORD <SYMBOL+OFFSET>`.
    fn line(&mut self, printed: &str) -> Option<Line> {
        let (text, comment) = printed.strip_prefix('\t')?.split_once("//")?;
        let (offset, rest) = comment.split_once(':')?;
        let address = self.start.checked_add(u64::from_str_radix(offset.trim(), 16).ok()?)?;
        let encoding = rest.split(['<', ';']).next().unwrap_or(rest).trim();
        let note = self.notes.remove(&address).unwrap_or_default();
        let is_branch = ["s_branch", "s_cbranch_"].iter().any(|name| text.starts_with(name));
        let word =
            u32::from_str_radix(encoding, 16).ok().filter(|_| is_branch && note.calls.is_empty());
        let sources = &self.sources[..self.sources.partition_point(|it| it.0 <= address)];
        Some(Line {
            address,
            encoding: encoding.into(),
            text: text.trim().into(),
            branch: word.map(|word| (address + 4).wrapping_add_signed(4 * i64::from(word as i16))),
            source: sources.last().and_then(|it| it.1.clone()),
            ..note
        })
    }
}
