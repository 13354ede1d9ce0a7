//! The ELF header, and the table of sections that it leads to.

use gfxlink_abi::{code_object, magic};
use object::elf::{FileHeader64, SectionHeader64};
use object::{LittleEndian as LE, Pod, pod};

use super::Damage;

pub(super) type SectionHeader = SectionHeader64<LE>;

pub(crate) const OS_ABI_HSA: object::elf::OsAbi = object::elf::OsAbi(code_object::OS_ABI_HSA);
const MAGIC: &[u8] = b"\x7fELF";
const CLASS_64_LITTLE_ENDIAN: &[u8] = &[2, 1];
/// `e_shstrndx` has this value if the real one is in the first section header.
const EXTENDED_INDEX: u16 = 0xffff;

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) code_object_version: u8,
    pub(crate) e_flags: u32,
}

pub(super) struct SectionTable<'a> {
    pub(super) file: &'a [u8],
    pub(super) headers: &'a [SectionHeader],
    pub(super) names: &'a [u8],
    pub(super) code_object_version: u8,
}

impl<'a> SectionTable<'a> {
    pub(super) fn bytes(&self, index: usize) -> Result<&'a [u8], Damage> {
        let header = self.headers.get(index).ok_or_else(|| format!("no section {index}"))?;
        let (offset, size) = (header.sh_offset.get(LE), header.sh_size.get(LE));
        let bytes = self.file.get(offset as usize..).and_then(|rest| rest.get(..size as usize));
        bytes.ok_or_else(|| format!("section {index} runs past the end of the file"))
    }

    pub(super) fn array<T: Pod>(&self, index: usize) -> Result<&'a [T], Damage> {
        pod::slice_from_all_bytes(self.bytes(index)?)
            .map_err(|()| format!("section {index} ends in the middle of an entry"))
    }
}

fn file_header(bytes: &[u8]) -> Result<&FileHeader64<LE>, Damage> {
    if magic::is_bitcode(bytes) {
        return Err("this is LLVM bitcode, which must be compiled before it is linked".into());
    }
    if bytes.starts_with(magic::BUNDLE) || bytes.starts_with(magic::COMPRESSED_BUNDLE) {
        return Err("this is an offload bundle; compile with --no-gpu-bundle-output".into());
    }
    if !bytes.starts_with(MAGIC) {
        return Err("not an ELF object".into());
    }
    let (header, _) = pod::from_bytes::<FileHeader64<LE>>(bytes)
        .map_err(|()| "the ELF header is truncated".to_owned())?;
    if &bytes[4..6] != CLASS_64_LITTLE_ENDIAN || header.e_machine.get(LE) != object::elf::EM_AMDGPU
    {
        return Err("not an object for an AMD GPU; host objects go to the host's linker".into());
    }
    Ok(header)
}

pub(crate) fn is_amdgpu_object(bytes: &[u8]) -> bool {
    file_header(bytes).is_ok()
}

pub(super) fn read(file: &[u8]) -> Result<(Header, SectionTable<'_>), Damage> {
    let header = file_header(file)?;
    if header.e_type.get(LE) != object::elf::ET_REL {
        return Err("already linked: only relocatable objects can be inputs".into());
    }
    if header.e_ident.os_abi != OS_ABI_HSA {
        return Err("not built for the HSA runtime; compile it for amdgcn-amd-amdhsa".into());
    }
    let table = section_table(file, header)?;
    let code_object_version = table.code_object_version;
    if code_object_version > 6 {
        return Err(format!(
            "code object version {code_object_version} cannot be linked; \
             compile it with -mcode-object-version=4, 5 or 6"
        ));
    }
    Ok((Header { code_object_version, e_flags: header.e_flags.get(LE).0 }, table))
}

/// The section table alone, of an object that may be unfit to link.
pub(super) fn read_table(file: &[u8]) -> Result<SectionTable<'_>, Damage> {
    section_table(file, file_header(file)?)
}

fn section_table<'a>(
    file: &'a [u8],
    header: &FileHeader64<LE>,
) -> Result<SectionTable<'a>, Damage> {
    let truncated = |()| "the section table runs past the end of the file".to_owned();
    let start = header.e_shoff.get(LE) as usize;
    if start == 0 || usize::from(header.e_shentsize.get(LE)) != size_of::<SectionHeader>() {
        return Err("the ELF header describes no section table".into());
    }
    let rest = file.get(start..).unwrap_or_default();
    let (first, _) = pod::from_bytes::<SectionHeader>(rest).map_err(truncated)?;
    let count = match header.e_shnum.get(LE) {
        0 => first.sh_size.get(LE) as usize,
        count => count.into(),
    };
    let (headers, _) = pod::slice_from_bytes(rest, count).map_err(truncated)?;
    let code_object_version = header.e_ident.abi_version.saturating_add(2);
    let mut table = SectionTable { file, headers, names: &[], code_object_version };
    table.names = table.bytes(match header.e_shstrndx.get(LE).0 {
        EXTENDED_INDEX => first.sh_link.get(LE) as usize,
        index => index.into(),
    })?;
    Ok(table)
}
