//! A linked code object as a loader sees it, read without any of the product's code.

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, elf};
use rmpv::Value;

/// Where [`Loaded`] pretends that the file is loaded.
pub const BASE: u64 = 0x7000_0000_0000;

/// A code object in memory, with its relocations applied. Its methods panic on anything amiss.
pub struct Loaded<'a> {
    /// The file.
    pub file: ElfFile64<'a, LE>,
    memory: Vec<u8>,
}

impl<'a> Loaded<'a> {
    /// Copies the segments and applies the relocations.
    pub fn new(bytes: &'a [u8]) -> Self {
        let file = ElfFile64::<LE>::parse(bytes).expect("an ELF file");
        let mut memory = Vec::new();
        for segment in file.elf_program_headers().iter().filter(|p| p.p_type(LE) == elf::PT_LOAD) {
            let start = segment.p_vaddr(LE) as usize;
            assert!(
                start >= memory.len() && (start == 0 || !memory.is_empty()),
                "segments ascend from 0"
            );
            memory.resize(start, 0);
            memory.extend(segment.data(LE, bytes).expect("a whole segment"));
            memory.resize(start + segment.p_memsz(LE) as usize, 0);
        }
        let mut loaded = Self { file, memory };
        for entry in loaded.section(".rela.dyn").unwrap_or_default().chunks(24) {
            let [place, kind, addend] =
                [0, 1, 2].map(|i| u64::from_le_bytes(entry.as_chunks().0[i]));
            assert_eq!(kind, 13, "only RELATIVE64");
            loaded.memory[place as usize..][..8].copy_from_slice(&(BASE + addend).to_le_bytes());
        }
        loaded
    }

    /// A section's bytes.
    pub fn section(&self, name: &str) -> Option<&'a [u8]> {
        Some(self.file.section_by_name(name)?.data().expect("a whole section"))
    }

    /// The addresses of the symbols with this name in `.symtab`, from [`BASE`] on.
    pub fn addresses(&self, name: &str) -> Vec<u64> {
        self.file.symbols().filter(|s| s.name() == Ok(name)).map(|s| BASE + s.address()).collect()
    }

    /// The address of the only symbol with this name.
    pub fn address(&self, name: &str) -> u64 {
        let found = self.addresses(name);
        assert_eq!(found.len(), 1, "symbols named {name}");
        found[0]
    }

    /// The names in `.dynsym`, sorted.
    pub fn exports(&self) -> Vec<&'a str> {
        let mut names: Vec<_> =
            self.file.dynamic_symbols().map(|s| s.name().expect("a name")).collect();
        names.sort_unstable();
        names
    }

    /// The bytes at an address.
    pub fn read<const N: usize>(&self, address: u64) -> [u8; N] {
        *self.memory[(address - BASE) as usize..].first_chunk().expect("loaded bytes")
    }

    /// The 32 bits at an address.
    pub fn word(&self, address: u64) -> u32 {
        u32::from_le_bytes(self.read(address))
    }

    /// The 64 bits at an address.
    pub fn pointer(&self, address: u64) -> u64 {
        u64::from_le_bytes(self.read(address))
    }

    /// The address that the `s_getpc`, `s_add` and `s_addc` at an address compute.
    pub fn computed(&self, address: u64) -> u64 {
        let (low, high) = (self.word(address + 8), self.word(address + 16));
        (address + 4).wrapping_add(u64::from(high) << 32 | u64::from(low))
    }

    /// Some bits of the word at a byte of a kernel's descriptor.
    pub fn descriptor(&self, kernel: &str, byte: u64, bits: std::ops::Range<u32>) -> u32 {
        let word = self.word(self.address(&format!("{kernel}.kd")) + byte);
        word >> bits.start & u32::MAX >> (32 - bits.len())
    }

    /// The metadata note.
    pub fn metadata(&self) -> Value {
        let note = self.section(".note").expect("a note");
        let size = u32::from_le_bytes(note.as_chunks().0[1]) as usize;
        assert_eq!(
            (&note[8..20], note.len()),
            (&b" \0\0\0AMDGPU\0\0"[..], 20 + size.next_multiple_of(4))
        );
        let mut data = &note[20..][..size];
        let value = rmpv::decode::read_value(&mut data).expect("MessagePack");
        assert!(data.is_empty(), "bytes follow the metadata");
        value
    }

    /// The only metadata entry of the kernel with this name.
    pub fn entry(&self, kernel: &str) -> Value {
        let metadata = self.metadata();
        let entries = metadata["amdhsa.kernels"].as_array().expect("a list of kernels").iter();
        let found: Vec<_> =
            entries.filter(|entry| entry[".name"].as_str() == Some(kernel)).collect();
        assert_eq!(found.len(), 1, "entries for {kernel}");
        found[0].clone()
    }

    /// A number in a kernel's metadata entry.
    pub fn figure(&self, kernel: &str, key: &str) -> u32 {
        self.entry(kernel)[key].as_u64().unwrap_or_else(|| panic!("{kernel} has no {key}")) as u32
    }
}
