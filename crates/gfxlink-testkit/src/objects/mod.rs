//! Relocatable objects with `.amdgpu.info`, built without a compiler.

mod elf;
mod kernel;
mod parts;

use rmpv::Value;

use elf::{File, Symbol, Target};
use kernel::{GPUS, Gpu, map};
pub use parts::{Data, Function, Linkage, Part};
use parts::{Reference, setters};

const WRITE: u64 = 1;
const ALLOC: u64 = 2;
const EXECUTE: u64 = 4;
const IN_GROUP: u64 = 0x200;
const EXCLUDE: u64 = 0x8000_0000;
const STT_OBJECT: u8 = 1;
const STT_FUNC: u8 = 2;
const STV_PROTECTED: u8 = 3;
const ABS32_LO: u32 = 1;
const ABS64: u32 = 3;
const REL32: u32 = 4;
const REL64: u32 = 5;

/// An object file.
#[derive(Clone)]
pub struct Object {
    gpu: Gpu,
    version: u8,
    parts: Vec<Part>,
    extra_symbols: Vec<Symbol>,
    formats: Vec<String>,
    is_finished: bool,
}

setters! {
    Object, o;
    /// Adds a function or a variable.
    with(part: impl Into<Part>) o.parts.push(part.into());
    /// Sets the code object version, which is 6 otherwise.
    version(version: u8) o.version = version;
    /// Turns xnack on or off.
    xnack(on: bool) o.gpu.e_flags = o.gpu.e_flags & !0x300 | if on { 0x300 } else { 0x200 };
    /// Leaves out `.amdgpu.info`, as an ordinary build does.
    finished() o.is_finished = true;
    /// Adds a `printf` format.
    printf(format: &str) o.formats.push(format.into());
    /// Adds an LDS symbol.
    lds(name: &str, size: u64, align: u64) o.extra_symbols.push(Symbol {
        section: 0xff00, value: align, size, ..symbol(name, Linkage::Global, STT_OBJECT)
    });
    /// Adds an undefined symbol that is weak or hidden. Plain ones need no mention.
    declares(name: &str, linkage: Linkage) o.extra_symbols.push(symbol(name, linkage, 0));
}

fn symbol(name: &str, linkage: Linkage, kind: u8) -> Symbol {
    let (binding, visibility) = match linkage {
        Linkage::Local | Linkage::Private => (0, 0),
        Linkage::Global | Linkage::Grouped | Linkage::Common => (1, 0),
        Linkage::Hidden => (1, 2),
        Linkage::Weak | Linkage::Inline => (2, 0),
    };
    Symbol { name: name.into(), binding, kind, visibility, ..Symbol::default() }
}

impl Object {
    /// An empty object for gfx700, 802, 900, 908, 90a, 942, 1100, 1200 or 1250.
    pub fn new(gpu: &str) -> Self {
        let gpu = *GPUS.iter().find(|known| known.name == gpu).expect("a GPU of the test kit");
        let (parts, extra_symbols, formats) = Default::default();
        Self { gpu, version: 6, parts, extra_symbols, formats, is_finished: false }
    }

    fn functions(&self) -> impl Iterator<Item = &Function> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Function(f) = part { Some(f) } else { None })
    }

    /// The file.
    pub fn bytes(&self) -> Vec<u8> {
        let mut file = File::new();
        file.symbols.clone_from(&self.extra_symbols);
        let mut places = Vec::new();
        for part in &self.parts {
            match part {
                Part::Function(function) => places.push(add_code(&mut file, function)),
                Part::Data(data) => add_data(&mut file, data),
            }
        }
        for (function, &place) in self.functions().zip(&places) {
            add_frame(&mut file, function, place);
            if function.is_kernel {
                self.add_descriptor(&mut file, function);
            }
            if !self.is_finished && !function.unrecorded {
                add_record(&mut file, function);
            }
        }
        self.add_note(&mut file);
        // A compiler's mark: the code is a stand-in, which the link must not audit.
        file.section(".AMDGPU.gpr_maximums", elf::PROGBITS, 0);
        // As assemblers do, refer to local functions by their section.
        let is_local = |f: &Function| matches!(f.linkage, Linkage::Local | Linkage::Private);
        for (function, &(section, offset, _)) in
            self.functions().zip(&places).filter(|f| is_local(f.0))
        {
            for (_, _, target, addend) in file.sections.iter_mut().flat_map(|s| &mut s.relocations)
            {
                if matches!(target, Target::Name(name) if *name == function.name) {
                    (*target, *addend) = (Target::Section(section), *addend + offset as i64);
                }
            }
        }
        file.bytes(self.version - 2, self.gpu.e_flags)
    }

    fn add_descriptor(&self, file: &mut File, kernel: &Function) {
        let index = file.section(".rodata", elf::PROGBITS, ALLOC);
        let section = &mut file.sections[index];
        let value = section.align_to(64);
        section.bytes.extend(self.gpu.descriptor(kernel));
        section.relocations.push((value + 16, REL64, Target::Name(kernel.name.clone()), 16));
        let named = symbol(&format!("{}.kd", kernel.name), kernel.linkage, STT_OBJECT);
        file.symbols.push(Symbol { section: index as u16, value, size: 64, ..named });
    }

    fn add_note(&self, file: &mut File) {
        let kernels =
            self.functions().filter(|f| f.is_kernel).map(|k| self.gpu.entry(k, self.version));
        let features = ["", "", ":xnack-", ":xnack+"][(self.gpu.e_flags >> 8 & 3) as usize];
        let mut keys = vec![
            ("amdhsa.kernels", kernels.collect()),
            ("amdhsa.target", format!("amdgcn-amd-amdhsa--{}{features}", self.gpu.name).into()),
            ("amdhsa.version", [1, if self.version == 4 { 1 } else { 2 }].into_iter().collect()),
        ];
        if !self.formats.is_empty() {
            keys.push((
                "amdhsa.printf",
                self.formats.iter().map(String::as_str).collect::<Value>(),
            ));
        }
        let mut data = Vec::new();
        rmpv::encode::write_value(&mut data, &map(keys)).expect("a vector takes any bytes");
        let index = file.section(".note", elf::NOTE, ALLOC);
        let section = &mut file.sections[index];
        [7, data.len() as u32, 32].into_iter().for_each(|word| section.word(word));
        section.bytes.extend(b"AMDGPU\0\0".iter().chain(&data));
        section.align_to(4);
    }
}

/// The function's section, offset and size.
fn add_code(file: &mut File, function: &Function) -> (usize, u64, u64) {
    let is_inline = matches!(function.linkage, Linkage::Inline | Linkage::Grouped);
    let name = if is_inline || function.own_section {
        format!(".text.{}", function.name)
    } else {
        ".text".into()
    };
    let group = is_inline.then(|| file.section(&format!(".group{name}"), elf::GROUP, 0));
    let index =
        file.section(&name, elf::PROGBITS, ALLOC | EXECUTE | if is_inline { IN_GROUP } else { 0 });
    if let Some(group) = group.map(|group| &mut file.sections[group]) {
        group.align_to(4);
        [1, index as u32].into_iter().for_each(|word| group.word(word));
        group.signature = Some(function.name.clone());
    }
    let code = &mut file.sections[index];
    let value = code.align_to(if function.is_kernel || function.padding > 0 { 256 } else { 4 });
    for variable in &function.uses {
        code.word(0x7e00_02ff);
        code.field(4, ABS32_LO, Target::Name(variable.clone()), 0);
    }
    for reference in &function.references {
        [0xbe90_1c00, 0x8010_ff10].into_iter().for_each(|word| code.word(word));
        match reference {
            Reference::Pair(name, low, _) => {
                code.field(4, *low, Target::Name(name.clone()), 4);
                code.word(0x8211_ff11);
                code.field(4, low + 1, Target::Name(name.clone()), 12);
            }
            Reference::Single(name, kind, addend) => {
                code.field(12, *kind, Target::Name(name.clone()), *addend)
            }
        }
        code.word(0xbe9e_1e10);
    }
    code.bytes.extend(0xbf80_0000_u32.to_le_bytes().repeat(function.padding / 4));
    code.word(if function.is_kernel { 0xbf81_0000 } else { 0xbe80_1d1e });
    let size = code.bytes.len() as u64 - value;
    let own = (function.linkage != Linkage::Private).then_some((&function.name, function.linkage));
    for (name, linkage) in
        own.into_iter().chain(function.aliases.iter().map(|a| (a, Linkage::Global)))
    {
        let mut named = symbol(name, linkage, STT_FUNC);
        if function.is_kernel && named.binding != 0 && named.visibility == 0 {
            named.visibility = STV_PROTECTED;
        }
        file.symbols.push(Symbol { section: index as u16, value, size, ..named });
    }
    (index, value, size)
}

fn add_data(file: &mut File, data: &Data) {
    let named = symbol(&data.name, data.linkage, STT_OBJECT);
    if data.linkage == Linkage::Common {
        let size = data.bytes.len() as u64;
        return file.symbols.push(Symbol { section: 0xfff2, value: data.align, size, ..named });
    }
    let (kind, flags) = match data.section.split('.').nth(1).unwrap_or_default() {
        name if name == "rodata" || data.is_read_only => (elf::PROGBITS, ALLOC),
        "bss" => (elf::NOBITS, ALLOC | WRITE),
        "init_array" => (14, ALLOC | WRITE),
        "fini_array" => (15, ALLOC | WRITE),
        name if name.starts_with("debug") || name == "comment" => (elf::PROGBITS, 0),
        _ => (elf::PROGBITS, ALLOC | WRITE),
    };
    let index = file.section(&data.section, kind, flags);
    let section = &mut file.sections[index];
    let value = section.align_to(data.align);
    section.bytes.extend(&data.bytes);
    for (name, kind, addend) in &data.fields {
        section.field(8, *kind, Target::Name(name.clone()), *addend);
    }
    let size = section.bytes.len() as u64 - value;
    if data.linkage != Linkage::Private {
        file.symbols.push(Symbol { section: index as u16, value, size, ..named });
    }
}

fn add_frame(file: &mut File, function: &Function, (code, offset, size): (usize, u64, u64)) {
    let index = file.section(".eh_frame", elf::PROGBITS, ALLOC);
    let frames = &mut file.sections[index];
    if frames.align_to(4) == 0 {
        frames.bytes.extend(b"\x10\0\0\0\0\0\0\0\x01zR\0\x04\x04\x10\x01\x1b\0\0\0");
    }
    frames.word(16);
    frames.word(frames.bytes.len() as u32);
    frames.field(4, REL32, Target::Section(code), offset as i64);
    frames.word(size as u32);
    // `DW_CFA_undefined` for the first VGPR, which DWARF numbers 1536 or 2560.
    frames.bytes.extend(match function.wave_size {
        Some(32) => [0, 0x07, 0x80, 0x0c],
        Some(_) => [0, 0x07, 0x80, 0x14],
        None => [0; 4],
    });
}

fn add_record(file: &mut File, function: &Function) {
    let mut offset_of = |id: &String| {
        let index = file.section(".amdgpu.strtab", elf::STRTAB, EXCLUDE);
        let strings = &mut file.sections[index].bytes;
        strings.push(0);
        strings.extend(id.bytes().chain([0]));
        (strings.len() - id.len() - 1) as u32
    };
    let Function { flags, sgprs, vgprs, agprs, stack, .. } = *function;
    let mut numbers = vec![
        (2, flags),
        (3, sgprs),
        (4, function.recorded_vgprs.unwrap_or(vgprs)),
        (5, agprs),
        (6, stack),
    ];
    numbers.retain(|&entry| entry != (5, 0));
    numbers.extend(function.indirect_calls.iter().map(|id| (9, offset_of(id))));
    numbers.extend(function.type_id.iter().map(|id| (10, offset_of(id))));
    let calls = function.references.iter().filter_map(|reference| match reference {
        Reference::Pair(name, _, true) => Some((8, name)),
        _ => None,
    });
    let names = [(1, &function.name)].into_iter().chain(function.uses.iter().map(|name| (7, name)));
    let index = file.section(".amdgpu.info", elf::PROGBITS, EXCLUDE);
    let info = &mut file.sections[index];
    for (kind, name) in names.chain(calls) {
        info.bytes.extend([kind, 8]);
        info.field(8, ABS64, Target::Name(name.clone()), 0);
    }
    for (kind, number) in numbers {
        info.bytes.extend([kind, 4]);
        info.word(number);
    }
}

/// An archive of these members, whose names must be short. A thin one holds only the names.
pub fn archive(members: &[(&str, &[u8])], is_thin: bool) -> Vec<u8> {
    let mut out = if is_thin { b"!<thin>\n" } else { b"!<arch>\n" }.to_vec();
    for (name, bytes) in members {
        let name = format!("{name}/");
        out.extend(
            format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes(),
        );
        out.extend_from_slice(if is_thin { &[] } else { bytes });
        out.resize(out.len().next_multiple_of(2), b'\n');
    }
    out
}
