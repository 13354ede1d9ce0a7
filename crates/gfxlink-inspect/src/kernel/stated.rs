//! What a code object's metadata says about its kernels' resources.
//!
//! Arguments are most of a note, so the full metadata model would cost a listing many times more.
//! It is used only for the dialects before MessagePack.

use std::borrow::Cow;
use std::sync::LazyLock;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::{self, Program};
use gfxlink_abi::msgpack::{Cursor, Unexpected};
use memchr::memmem::Finder;

use crate::ReadError;

/// The kinds of argument that show LDS added at launch, each with the byte that starts its string.
/// Searching for them spares parsing the arguments.
static DYNAMIC_LDS: LazyLock<[Finder; 2]> = LazyLock::new(|| {
    [Finder::new(b"\xb7hidden_dynamic_lds_size"), Finder::new(b"\xb6dynamic_shared_pointer")]
});

/// Both have this in them, and most kernels have neither.
static DYNAMIC: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"dynamic_"));

/// One metadata note.
#[derive(Default)]
pub(crate) struct StatedNote<'a> {
    /// The note's bytes.
    pub(crate) data: &'a [u8],
    pub(crate) version: Vec<u32>,
    pub(crate) target: Option<Cow<'a, str>>,
    pub(crate) has_printf: bool,
    pub(crate) kernels: Vec<Stated<'a>>,
}

/// One kernel's entry.
#[derive(Default, PartialEq)]
pub(crate) struct Stated<'a> {
    pub(crate) name: Cow<'a, str>,
    /// The symbol of the descriptor or header.
    pub(crate) symbol: Cow<'a, [u8]>,
    pub(crate) vgprs: Option<u32>,
    pub(crate) agprs: Option<u32>,
    pub(crate) sgprs: Option<u32>,
    pub(crate) lds: Option<u32>,
    /// It has an argument that gives the size or the address of LDS that is added at launch.
    pub(crate) dynamic_lds: bool,
    pub(crate) scratch: Option<u32>,
    pub(crate) dynamic_stack: Option<bool>,
    /// Whether the dialect has spill counts, so that an absent one is 0.
    pub(crate) counts_spills: bool,
    pub(crate) vgpr_spills: Option<u32>,
    pub(crate) sgpr_spills: Option<u32>,
    /// Its list of arguments, within the note's bytes.
    pub(crate) arguments: &'a [u8],
    pub(crate) kernarg_size: Option<u32>,
    pub(crate) wave_size: Option<u32>,
    pub(crate) max_workgroup: Option<u32>,
    pub(crate) required_workgroup: Option<u32>,
    /// `init` or `fini` for a kernel that the runtime launches by itself.
    pub(crate) kind: &'a [u8],
}

pub(crate) fn notes<'a>(object: &CodeObject<'a>) -> Result<Vec<StatedNote<'a>>, ReadError> {
    if object.version() < 3 {
        return Ok(program(object)?.iter().map(early).collect());
    }
    let notes = object.notes().iter().filter(|note| note.is_metadata());
    Ok(notes.map(|note| read(note.data)).collect::<Result<_, _>>()?)
}

/// The whole metadata, in any dialect.
pub(crate) fn program(object: &CodeObject) -> Result<Option<Program>, ReadError> {
    Ok(gfxlink_text::metadata::read_code_object(object)?.map(|reading| reading.program))
}

pub(super) fn early(program: &Program) -> StatedNote<'static> {
    let stated = |kernel: &metadata::Kernel| Stated {
        symbol: kernel.name.clone().unwrap_or_default().into_bytes().into(),
        name: kernel.name.clone().unwrap_or_default().into(),
        vgprs: kernel.vgprs,
        sgprs: kernel.sgprs,
        lds: kernel.lds,
        scratch: kernel.scratch,
        dynamic_stack: kernel.dynamic_stack,
        vgpr_spills: kernel.vgpr_spills,
        sgpr_spills: kernel.sgpr_spills,
        max_workgroup: kernel.max_workgroup_size,
        required_workgroup: kernel.required_workgroup_size.and_then(|size| workgroup_size(&size)),
        ..Stated::default()
    };
    let counts_spills = program.dialect >= metadata::Dialect::V2;
    let kernels = program.kernels().iter().map(stated);
    let kernels = kernels.map(|kernel| Stated { counts_spills, ..kernel }).collect();
    StatedNote { kernels, ..StatedNote::default() }
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    // The strict check is several times faster than the lossy one.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// `item` also gets the one before.
fn list<'a, T>(
    cursor: &mut Cursor<'a>,
    item: impl Fn(&mut Cursor<'a>, Option<&T>) -> Result<T, Unexpected>,
) -> Result<Vec<T>, Unexpected> {
    let count = cursor.array()? as usize;
    // A damaged count must not reserve much.
    let mut items = Vec::with_capacity(count.min(4096));
    for _ in 0..count {
        items.push(item(cursor, items.last())?);
    }
    Ok(items)
}

fn number(cursor: &mut Cursor, _: Option<&u32>) -> Result<u32, Unexpected> {
    cursor.u32()
}

fn read(data: &[u8]) -> Result<StatedNote<'_>, Unexpected> {
    let cursor = &mut Cursor::new(data);
    let mut note = StatedNote { data, ..StatedNote::default() };
    for _ in 0..cursor.map()? {
        match cursor.string()? {
            b"amdhsa.kernels" => note.kernels = list(cursor, kernel)?,
            b"amdhsa.version" => note.version = list(cursor, number)?,
            b"amdhsa.target" => note.target = Some(text(cursor.string()?)),
            key => {
                note.has_printf |= key == b"amdhsa.printf";
                cursor.skip()?;
            }
        }
    }
    Ok(note)
}

fn kernel<'a>(cursor: &mut Cursor<'a>, last: Option<&Stated>) -> Result<Stated<'a>, Unexpected> {
    let mut kernel = Stated { counts_spills: true, ..Stated::default() };
    for _ in 0..cursor.map()? {
        match cursor.string()? {
            b".name" => kernel.name = text(cursor.string()?),
            b".symbol" => kernel.symbol = cursor.string()?.into(),
            b".kind" => kernel.kind = cursor.string()?,
            b".vgpr_count" => kernel.vgprs = Some(cursor.u32()?),
            b".agpr_count" => kernel.agprs = Some(cursor.u32()?),
            b".sgpr_count" => kernel.sgprs = Some(cursor.u32()?),
            b".group_segment_fixed_size" => kernel.lds = Some(cursor.u32()?),
            b".private_segment_fixed_size" => kernel.scratch = Some(cursor.u32()?),
            b".uses_dynamic_stack" => {
                kernel.dynamic_stack = Some(cursor.boolean().or_else(|_| Ok(cursor.u32()? != 0))?);
            }
            b".vgpr_spill_count" => kernel.vgpr_spills = Some(cursor.u32()?),
            b".sgpr_spill_count" => kernel.sgpr_spills = Some(cursor.u32()?),
            b".kernarg_segment_size" => kernel.kernarg_size = Some(cursor.u32()?),
            b".wavefront_size" => kernel.wave_size = Some(cursor.u32()?),
            b".max_flat_workgroup_size" => kernel.max_workgroup = Some(cursor.u32()?),
            b".reqd_workgroup_size" => {
                kernel.required_workgroup = workgroup_size(&list(cursor, number)?);
            }
            b".args" => {
                // A template's instances mostly have the same arguments.
                let same =
                    |last: &Stated| Some((cursor.skip_same(last.arguments)?, last.dynamic_lds));
                if let Some(same) = last.and_then(same) {
                    (kernel.arguments, kernel.dynamic_lds) = same;
                    continue;
                }
                let arguments = cursor.skip()?;
                kernel.arguments = arguments;
                kernel.dynamic_lds = DYNAMIC.find(arguments).is_some()
                    && DYNAMIC_LDS.iter().any(|kind| kind.find(arguments).is_some());
            }
            _ => drop(cursor.skip()?),
        }
    }
    Ok(kernel)
}

/// A size of zero stands for no requirement.
fn workgroup_size(dimensions: &[u32]) -> Option<u32> {
    dimensions.iter().copied().reduce(u32::saturating_mul).filter(|&size| size > 0)
}
