//! What a test says about the functions and variables of an object.

/// Makes methods that change one thing and return the whole.
macro_rules! setters {
    ($type:ty, $this:ident; $($(#[$doc:meta])+ $name:ident($($argument:ident: $kind:ty),*) $effect:expr;)+) => {
        impl $type {
            $($(#[$doc])+
            #[must_use]
            pub fn $name(mut self, $($argument: $kind),*) -> Self {
                let $this = &mut self;
                $effect;
                self
            })+
        }
    };
}
pub(super) use setters;

/// How far a symbol is seen.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Linkage {
    /// By every file, and by the loader.
    #[default]
    Global,
    /// The same, but another definition may replace it.
    Weak,
    /// Weak, and in a COMDAT group of its name.
    Inline,
    /// Global, and in a COMDAT group of its name.
    Grouped,
    /// By every file, but not by the loader.
    Hidden,
    /// By its own file.
    Local,
    /// It has no symbol at all, like LLVM's private functions.
    Private,
    /// A common symbol; only for data.
    Common,
}

/// A reference in a function's code.
#[derive(Clone)]
pub(super) enum Reference {
    /// A pair of relocations, the first of this type; and whether a call entry lists it.
    Pair(String, u32, bool),
    /// One word under a relocation of this type, with this addend.
    Single(String, u32, i64),
}

/// A function or a kernel. Its code has 8 bytes for each use of LDS, then 24 for each reference.
#[derive(Clone, Default)]
pub struct Function {
    pub(super) name: String,
    pub(super) is_kernel: bool,
    pub(super) linkage: Linkage,
    pub(super) own_section: bool,
    pub(super) unrecorded: bool,
    pub(super) vgprs: u32,
    pub(super) recorded_vgprs: Option<u32>,
    pub(super) agprs: u32,
    pub(super) sgprs: u32,
    pub(super) stack: u32,
    pub(super) flags: u32,
    pub(super) uses: Vec<String>,
    pub(super) references: Vec<Reference>,
    pub(super) indirect_calls: Vec<String>,
    pub(super) type_id: Option<String>,
    pub(super) aliases: Vec<String>,
    pub(super) padding: usize,
    pub(super) wave_size: Option<u32>,
    pub(super) workgroup: u32,
    pub(super) requires_workgroup: bool,
    pub(super) reserved_lds: u32,
    pub(super) has_hidden_arguments: bool,
    pub(super) descriptor_bits: Vec<(usize, u32)>,
}

impl Function {
    /// A function with 4 VGPRs and 8 SGPRs.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), vgprs: 4, sgprs: 8, workgroup: 256, ..Self::default() }
    }

    /// A kernel with the same, for workgroups of up to 256.
    pub fn kernel(name: &str) -> Self {
        Self { is_kernel: true, ..Self::new(name) }
    }
}

const GOTPCREL32_LO: u32 = 8;
const REL32_LO: u32 = 10;

setters! {
    Function, f;
    /// Sets its linkage.
    linkage(linkage: Linkage) f.linkage = linkage;
    /// Puts it into a section of its own.
    own_section() f.own_section = true;
    /// Leaves out its record.
    unrecorded() f.unrecorded = true;
    /// Sets its VGPRs.
    vgprs(count: u32) f.vgprs = count;
    /// Gives its record another count of VGPRs than its descriptor and metadata have.
    recorded_vgprs(count: u32) f.recorded_vgprs = Some(count);
    /// Sets its AGPRs.
    agprs(count: u32) f.agprs = count;
    /// Sets its SGPRs.
    sgprs(count: u32) f.sgprs = count;
    /// Sets its frame's size.
    stack(bytes: u32) f.stack = bytes;
    /// Sets its record's flags: 1 for VCC, 2 for flat scratch, 4 for a dynamic frame.
    flags(flags: u32) f.flags = flags;
    /// Adds a use of an LDS variable.
    uses(name: &str) f.uses.push(name.into());
    /// Adds a call.
    calls(name: &str) f.references.push(Reference::Pair(name.into(), REL32_LO, true));
    /// Adds a call through the GOT.
    calls_by_got(name: &str) f.references.push(Reference::Pair(name.into(), GOTPCREL32_LO, true));
    /// Adds a reference that only its relocations show.
    mentions(name: &str) f.references.push(Reference::Pair(name.into(), REL32_LO, false));
    /// Adds a relocation of any type, 8 bytes into its 24.
    relocation(name: &str, kind: u32, addend: i64) f.references.push(Reference::Single(name.into(), kind, addend));
    /// Adds an indirect call with this type ID.
    calls_pointer(type_id: &str) f.indirect_calls.push(type_id.into());
    /// Marks its address as taken, with this type ID.
    type_id(type_id: &str) f.type_id = Some(type_id.into());
    /// Gives it another global name.
    alias(name: &str) f.aliases.push(name.into());
    /// Adds this many bytes of `s_nop`.
    padding(bytes: usize) f.padding = bytes;
    /// Sets a kernel's wave size, or makes a function's frame mention a VGPR of that size.
    wave_size(lanes: u32) f.wave_size = Some(lanes);
    /// Sets a kernel's largest workgroup.
    workgroup(size: u32) f.workgroup = size;
    /// Makes that size the only one.
    requires_workgroup() f.requires_workgroup = true;
    /// Sets the LDS size in a kernel's own descriptor.
    reserved_lds(bytes: u32) f.reserved_lds = bytes;
    /// Gives a kernel hidden arguments, from offset 8.
    hidden_arguments() f.has_hidden_arguments = true;
    /// Sets bits in the word at this byte of a kernel's descriptor.
    descriptor_bits(byte: usize, bits: u32) f.descriptor_bits.push((byte, bits));
}

/// A variable in `.data`: its bytes, and then 8 for each pointer.
#[derive(Clone, Default)]
pub struct Data {
    pub(super) name: String,
    pub(super) linkage: Linkage,
    pub(super) section: String,
    pub(super) bytes: Vec<u8>,
    pub(super) align: u64,
    pub(super) is_read_only: bool,
    pub(super) fields: Vec<(String, u32, i64)>,
}

impl Data {
    /// An empty variable.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), section: ".data".into(), align: 8, ..Self::default() }
    }
}

setters! {
    Data, d;
    /// Sets its linkage.
    linkage(linkage: Linkage) d.linkage = linkage;
    /// Sets its section, whose name decides its type and flags.
    section(name: &str) d.section = name.into();
    /// Makes its section read-only, whatever the name.
    read_only() d.is_read_only = true;
    /// Sets its bytes.
    bytes(bytes: &[u8]) d.bytes = bytes.into();
    /// Sets its alignment.
    align(align: u64) d.align = align;
    /// Adds a pointer.
    pointer(name: &str) d.fields.push((name.into(), 3, 0));
    /// Adds 8 bytes that start with a relocation of any type.
    relocation(name: &str, kind: u32, addend: i64) d.fields.push((name.into(), kind, addend));
}

/// One thing in an object.
#[derive(Clone)]
pub enum Part {
    /// A function or a kernel.
    Function(Function),
    /// A variable.
    Data(Data),
}

impl From<Function> for Part {
    fn from(function: Function) -> Self {
        Self::Function(function)
    }
}

impl From<Data> for Part {
    fn from(data: Data) -> Self {
        Self::Data(data)
    }
}
