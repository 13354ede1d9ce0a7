//! Giving every section its address and its place in the file.
//!
//! There are three segments: read-only from address 0, code, and writable. The GOT is in the last,
//! because gfx125x reaches it with an unsigned distance from the code.

use gfxlink_abi::descriptor::Descriptor;
use gfxlink_abi::sort::Sort;
use hashbrown::{HashMap, HashSet};

use crate::diagnostic::{Cause, Diagnostic, text};
use crate::ids::{FileId, IdVec};
use crate::limits;
use crate::parse::sections::Role;
use crate::parse::symbols::Spot;
use crate::program::Program;
use crate::resolve::Resolved;

pub(crate) const PAGE: u64 = 4096;
/// The ELF header and the five program headers.
pub(crate) const HEADERS_SIZE: u64 = 64 + 5 * 56;

pub(crate) const SIGNATURE: &str = concat!("Linker: gfxlink ", env!("CARGO_PKG_VERSION"), "\0");

/// A section that the linker makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Made {
    Note,
    BuildId,
    DynamicSymbols,
    Hash,
    DynamicNames,
    DynamicRelocations,
    Dynamic,
    Got,
    /// The linker's name, and then the inputs' comments.
    Comment,
    Why,
    Symbols,
    Names,
    SectionNames,
}

impl Made {
    /// Its name, the role of its neighbours, and its alignment.
    fn shape(self) -> (&'static str, Role, u64) {
        match self {
            Self::Note => (".note", Role::ReadOnly, 4),
            Self::BuildId => (".note.gnu.build-id", Role::ReadOnly, 4),
            Self::DynamicSymbols => (".dynsym", Role::ReadOnly, 8),
            Self::Hash => (".hash", Role::ReadOnly, 4),
            Self::DynamicNames => (".dynstr", Role::ReadOnly, 1),
            Self::DynamicRelocations => (".rela.dyn", Role::ReadOnly, 8),
            Self::Dynamic => (".dynamic", Role::Data, 8),
            Self::Got => (".got", Role::Data, 8),
            Self::Comment => (".comment", Role::Unloaded, 1),
            Self::Why => (crate::why::SECTION, Role::Unloaded, 1),
            Self::Symbols => (".symtab", Role::Unloaded, 8),
            Self::Names => (".strtab", Role::Unloaded, 1),
            Self::SectionNames => (".shstrtab", Role::Unloaded, 1),
        }
    }
}

pub(crate) struct OutputSection<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) role: Role,
    pub(crate) made: Option<Made>,
    pub(crate) members: Vec<(FileId, u32)>,
    pub(crate) align: u64,
    pub(crate) size: u64,
    /// 0 if it is not loaded.
    pub(crate) address: u64,
    pub(crate) offset: u64,
    /// All its members are strings that were merged.
    pub(crate) is_strings: bool,
    pub(crate) is_compressed: bool,
}

impl<'a> OutputSection<'a> {
    fn new(name: &'a [u8], role: Role) -> Self {
        Self {
            name,
            role,
            made: None,
            members: Vec::new(),
            align: 1,
            size: 0,
            address: 0,
            offset: 0,
            is_strings: false,
            is_compressed: false,
        }
    }

    fn made(made: Made, size: u64) -> Self {
        let (name, role, align) = made.shape();
        Self { made: Some(made), align, size, ..Self::new(name.as_bytes(), role) }
    }

    pub(crate) fn file_size(&self) -> u64 {
        if self.role == Role::Zeroed { 0 } else { self.size }
    }

    /// 0, 1 and 2 for the segments; 3 if it is not loaded.
    pub(crate) fn segment(&self) -> usize {
        match self.role {
            Role::ReadOnly | Role::Frames => 0,
            Role::Code => 1,
            role if role.is_loaded() => 2,
            _ => 3,
        }
    }
}

/// Where an input section went.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placed {
    /// Its output section's number in the section table; 0 if it is not in the output.
    pub(crate) number: u16,
    /// Its address; or, if it is not loaded, its offset within its output section.
    pub(crate) address: u64,
}

pub(crate) struct Layout<'a> {
    /// The section table, without its first, empty entry.
    pub(crate) sections: Vec<OutputSection<'a>>,
    pub(crate) placed: IdVec<FileId, Vec<Placed>>,
    /// Where the sections end in the file.
    pub(crate) end: u64,
}

/// The input sections that need more alignment than they ask for: for a kernel, or for a common
/// symbol that another file aligns more strictly.
pub(crate) fn raised_alignments(program: &Program<'_>) -> HashMap<(FileId, u32), u64> {
    let mut raised = HashMap::<_, u64>::new();
    let mut raise = |file: FileId, spot: Spot, align: u64| {
        if align > program.objects[file].section(spot.section).align {
            let known = raised.entry((file, spot.section)).or_default();
            *known = align.max(*known);
        }
    };
    for copy in program.kernel_copies.iter().flatten() {
        raise(copy.file, copy.descriptor_at, Descriptor::SIZE as u64);
        raise(copy.file, copy.code, Descriptor::ENTRY_ALIGN);
    }
    for (&id, &align) in &program.symbols.common_alignments {
        if let Resolved::In(file, spot) = program.symbols.resolve_global(&program.objects, id) {
            raise(file, spot, align);
        }
    }
    raised
}

impl<'a> Layout<'a> {
    /// `made` has the loaded sections that the linker makes, with their sizes. `shape` gives an
    /// input section's size and alignment in the output.
    pub(crate) fn new(
        program: &Program<'a>,
        made: &[(Made, u64)],
        shape: impl Fn(FileId, u32) -> (u64, u64),
    ) -> Result<Self, Box<Diagnostic>> {
        let mut sections: Vec<_> =
            made.iter().map(|&(made, size)| OutputSection::made(made, size)).collect();
        sections.extend(gather(program));
        sections.order_by(|section| section.role);
        check(program, &sections)?;
        let placed =
            program.objects.iter().map(|o| vec![Placed::default(); o.sections.len()]).collect();
        let mut layout = Self { sections: Vec::new(), placed, end: HEADERS_SIZE };
        let mut content = 0;
        for mut section in sections {
            let shapes = section.members.iter().map(|&(file, index)| shape(file, index));
            section.align = shapes.map(|(_, align)| align).fold(section.align, u64::max);
            layout.start(&mut section);
            content += section.size;
            for &(file, index) in &section.members {
                let ((size, align), number) =
                    (shape(file, index), layout.sections.len() as u16 + 1);
                let offset = section.size.next_multiple_of(align);
                layout.placed[file][index as usize] =
                    Placed { number, address: section.address + offset };
                section.size = offset + size;
                content += size.min(program.objects[file].section(index).bytes.len() as u64);
                if section.size > limits::SECTION_BYTES {
                    return Err(too_large(program.objects[file].name, section.name));
                }
            }
            let is_strings = |&(file, index): &(FileId, u32)| {
                program.objects[file].section(index).has_mergeable_strings()
            };
            section.is_strings = section.made.is_none() && section.members.iter().all(is_strings);
            if section.role == Role::Frames {
                // An entry of length 0 ends the frames.
                section.size += 4;
            }
            layout.finish(section);
        }
        if layout.end - content > limits::padding_bytes(content) {
            return Err(too_empty(layout.end - content, limits::padding_bytes(content)));
        }
        Ok(layout)
    }

    fn start(&self, section: &mut OutputSection<'_>) {
        section.offset = self.end.next_multiple_of(section.align.min(PAGE));
        if !section.role.is_loaded() {
            return;
        }
        let Some(last) = self.sections.last() else {
            section.address = section.offset;
            return;
        };
        let last_end = last.address + last.size;
        if section.segment() == last.segment() {
            section.address = last_end.next_multiple_of(section.align);
            let padding = if section.role == Role::Zeroed { 0 } else { section.address - last_end };
            section.offset = self.end + padding;
        } else {
            // A new segment starts on a new page, without wasting that page in the file.
            let page = last_end.next_multiple_of(PAGE);
            section.address = (page + section.offset % PAGE).next_multiple_of(section.align);
        }
    }

    fn finish(&mut self, section: OutputSection<'a>) {
        self.end = section.offset + section.file_size();
        self.sections.push(section);
    }

    /// Adds a section that is not loaded, and whose size may depend on addresses.
    pub(crate) fn append(&mut self, made: Made, size: u64) {
        let mut section = OutputSection::made(made, size);
        self.start(&mut section);
        self.finish(section);
    }

    /// Gives the sections that have these compressed contents their new sizes, and closes the gaps.
    pub(crate) fn shrink(&mut self, compressed: &[Option<Vec<u8>>]) {
        let loaded = self.sections.partition_point(|section| section.role.is_loaded());
        let unloaded = self.sections.split_off(loaded);
        self.end = self.sections.last().map_or(HEADERS_SIZE, |last| last.offset + last.file_size());
        for (mut section, compressed) in unloaded.into_iter().zip(&compressed[loaded..]) {
            if let Some(bytes) = compressed {
                (section.size, section.align, section.is_compressed) =
                    (bytes.len() as u64, 8, true);
            }
            self.start(&mut section);
            self.finish(section);
        }
    }

    /// A section that the linker makes, and its number in the section table.
    pub(crate) fn find(&self, made: Made) -> Option<(u32, &OutputSection<'a>)> {
        (1..).zip(&self.sections).find(|(_, section)| section.made == Some(made))
    }

    pub(crate) fn address_of(&self, made: Made) -> u64 {
        self.find(made).map_or(0, |(_, section)| section.address)
    }

    /// Absent if the section is not in the output.
    #[inline]
    pub(crate) fn address(&self, file: FileId, spot: Spot) -> Option<u64> {
        let placed = self.placed[file].get(spot.section as usize)?;
        (placed.number != 0).then(|| placed.address.wrapping_add(spot.offset))
    }
}

fn check(program: &Program<'_>, sections: &[OutputSection<'_>]) -> Result<(), Box<Diagnostic>> {
    if sections.len() > limits::OUTPUT_SECTIONS {
        let (count, limit) = (sections.len(), limits::OUTPUT_SECTIONS);
        let message = format!("the output would have {count} sections, and the limit is {limit}");
        return Err(Diagnostic::new(Cause::Limit, message).help("use fewer section names").into());
    }
    let mut names = HashSet::new();
    let mut bounded = sections.iter().filter(|s| s.role.is_loaded() && !s.name.starts_with(b"."));
    let Some(section) = bounded.find(|section| !names.insert(section.name)) else { return Ok(()) };
    let (name, file) = (text(section.name), program.objects[section.members[0].0].name);
    let message = format!("section {name} holds code in one place and data in another");
    Err(Diagnostic::in_file(Cause::BadInput, file, message).help("rename one").into())
}

fn too_large(file: &str, section: &[u8]) -> Box<Diagnostic> {
    let (name, limit) = (text(section), limits::SECTION_BYTES);
    let message = format!("it takes the output's {name} past the limit of {limit} bytes");
    Diagnostic::in_file(Cause::Limit, file, message).into()
}

fn too_empty(zeros: u64, limit: u64) -> Box<Diagnostic> {
    let message =
        format!("the output would have {zeros} bytes of padding, and the limit is {limit}");
    Diagnostic::new(Cause::Limit, message)
        .help("lower the sections' alignments, or keep zero-filled variables in sections of their own")
        .into()
}

/// The output sections that input sections go into, in the order of their first members.
fn gather<'a>(program: &Program<'a>) -> Vec<OutputSection<'a>> {
    let mut sections = vec![OutputSection::made(Made::Comment, SIGNATURE.len() as u64)];
    let mut by_name: HashMap<_, _> = [((sections[0].name, sections[0].role), 0)].into();
    let mut comments = HashSet::new();
    for (file, object) in program.objects.entries() {
        for (index, section) in (0..).zip(&object.sections).filter(|s| program.is_live(file, s.0)) {
            let is_repeat = section.name == b".comment" && !comments.insert(&section.bytes[..]);
            if is_repeat && section.role == Role::Unloaded {
                continue;
            }
            let name = section.output_name();
            // `__start_NAME` needs one section, though files differ on whether NAME is writable.
            let is_variables = matches!(section.role, Role::ReadOnly | Role::Data | Role::Zeroed);
            let class =
                if is_variables && !name.starts_with(b".") { Role::Data } else { section.role };
            let output = *by_name.entry((name, class)).or_insert_with(|| {
                sections.push(OutputSection::new(name, section.role));
                sections.len() - 1
            });
            if sections[output].role != section.role {
                sections[output].role = class;
            }
            sections[output].members.push((file, index));
        }
    }
    for section in &mut sections {
        if matches!(section.role, Role::Constructors | Role::Destructors) {
            section.members.order_by(|&(file, i)| program.objects[file].section(i).priority());
        }
    }
    sections
}
