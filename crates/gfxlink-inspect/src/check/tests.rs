//! Each test plants one fault in a sound code object, at offsets that `readelf` shows.

use gfxlink_abi::descriptor::{Descriptor, Field};
use gfxlink_abi::note::{Note, OWNER_AMDGPU, TYPE_METADATA};
use gfxlink_testkit::{mutations, sample};

use super::*;

const BLEND_DESCRIPTOR: usize = 0xb80;
const NOTE: usize = 0x200;
const NOTE_SIZE: usize = 0x860;

const fn section(index: usize) -> usize {
    0xec0 + 64 * index
}

const fn segment(index: usize) -> usize {
    64 + 56 * index
}

const fn symbol(index: usize) -> usize {
    0xd98 + 24 * index
}

struct File(Vec<u8>);

fn sound() -> File {
    File(sample("containers/gfx900.co"))
}

impl File {
    fn put(mut self, at: usize, bytes: impl AsRef<[u8]>) -> Self {
        self.0[at..][..bytes.as_ref().len()].copy_from_slice(bytes.as_ref());
        self
    }

    fn field(self, field: Field, value: u32) -> Self {
        let mut descriptor = Descriptor::read(&self.0[BLEND_DESCRIPTOR..]).unwrap();
        descriptor.set(field, value);
        self.put(BLEND_DESCRIPTOR, descriptor.0)
    }

    /// Overwrites what follows the first occurrence of a metadata key, which is `blend`'s.
    fn value(self, key: &str, bytes: impl AsRef<[u8]>) -> Self {
        let at = memchr::memmem::find(&self.0, key.as_bytes()).unwrap() + key.len();
        self.put(at, bytes)
    }

    /// Moves the notes to the end of the file, and adds one.
    fn second_note(mut self, data: &[u8]) -> Self {
        let start = self.0.len();
        self.0.extend_from_within(NOTE..NOTE + NOTE_SIZE);
        Note { owner: OWNER_AMDGPU, kind: TYPE_METADATA, data }.write(&mut self.0);
        let [offset, size] = [start, self.0.len() - start].map(usize::to_le_bytes);
        let file = self.put(section(1) + 24, offset).put(section(1) + 32, size);
        file.put(segment(7) + 8, offset).put(segment(7) + 32, size)
    }

    /// Turns `.hash` into a section with one relocation, linked to `.dynsym`.
    fn relocation(self, kind: u32, symbol: u32) -> Self {
        let entry = [0x2d08, u64::from(symbol) << 32 | u64::from(kind), 0].map(u64::to_le_bytes);
        self.put(section(4) + 4, [4]).put(section(4) + 32, [24]).put(0xb04, entry.concat())
    }

    fn findings(&self) -> Vec<Finding> {
        check(&CodeObject::parse(&self.0).unwrap()).unwrap()
    }

    #[track_caller]
    fn breaks(&self, rules: &[&str]) {
        let findings = self.findings();
        assert_eq!(
            findings.iter().map(|it| it.rule.name()).collect::<Vec<_>>(),
            rules,
            "{findings:#?}"
        );
    }
}

#[test]
fn compilers_output_is_sound() {
    for name in ["v2-early", "v2-final", "v2-xnack", "v3", "v4", "v5"] {
        File(sample(&format!("kernels/{name}.o"))).breaks(&[]);
    }
    sound().breaks(&[]);
    File(sample("containers/gfx1100.co")).breaks(&[]);
}

#[test]
fn a_descriptor_must_cover_its_metadata() {
    let found = sound().value(".vgpr_count", [5]).findings();
    assert_eq!(found[0].kernel.as_deref(), Some("blend"));
    assert_eq!(found[0].message, "it uses 5 VGPRs, but its descriptor allots 4");
    sound().value(".vgpr_count", [4]).breaks(&[]);
    sound().value(".sgpr_count", [17]).breaks(&["descriptor-too-small"]);
    for field in [Field::LDS_SIZE, Field::SCRATCH_SIZE, Field::KERNARG_SIZE] {
        sound().field(field, 8).breaks(&["descriptor-too-small"]);
    }
    sound().field(Field::LDS_SIZE, 388).breaks(&["metadata-too-small"]);
    sound().field(Field::SCRATCH_ENABLE, 0).breaks(&["scratch-disabled"]);
    sound().value(".uses_dynamic_stack", [0xc3]).breaks(&["dynamic-stack"]);
    sound().value(".wavefront_size", [32]).breaks(&["wave-size", "metadata"]);
    File(sample("containers/gfx1100.co")).value(".wavefront_size", [64]).breaks(&["wave-size"]);
}

#[test]
fn a_kernel_must_fit_the_processor() {
    sound().field(Field::LDS_SIZE, 65537).breaks(&["metadata-too-small", "lds-limit"]);
    sound().field(Field::SCRATCH_SIZE, 131_060).breaks(&["metadata-too-small", "scratch-limit"]);
    // `idle` allows 1024 work-items: four waves on each SIMD, which share 256 VGPRs.
    let idle_blocks = |blocks: u8| sound().put(BLEND_DESCRIPTOR + 64 + 48, [blocks - 1]);
    idle_blocks(16).breaks(&[]);
    let expected = "it needs 68 VGPRs, but a workgroup of 1024 leaves it 64; at most 768 fit";
    assert_eq!(idle_blocks(17).findings()[0].message, expected);
    // `blend` requires a single wave.
    sound().field(Field::VGPR_BLOCKS, 63).breaks(&[]);
}

#[test]
fn arguments_must_lie_within_their_segment() {
    let found = sound().value(".kernarg_segment_size", [0xcd, 0, 136]).findings();
    assert!(found.len() == 1 && found[0].message.contains("past the kernarg size"), "{found:?}");
}

#[test]
fn the_loader_needs_sound_sections_and_segments() {
    sound().put(section(10) + 4, [0]).breaks(&["sections"]);
    sound().put(segment(2) + 8, [0x10]).breaks(&["sections"]);
    sound().put(segment(3) + 17, [0]).breaks(&["segments"]);
    sound().put(segment(1) + 8, [16]).put(segment(1) + 16, [16]).breaks(&["segments"]);
    sound().put(BLEND_DESCRIPTOR + 16, [0x84]).breaks(&["entry-point"]);
    sound().put(BLEND_DESCRIPTOR + 16, [0; 8]).breaks(&["entry-point"]);
}

#[test]
fn the_loader_must_find_each_kernel_once() {
    sound().put(section(11) + 4, [1]).breaks(&["stripped"]);
    sound().put(symbol(3) + 4, [0x01]).breaks(&["missing-descriptor"]);
    sound().value(".symbol", b"\xa8other").breaks(&["missing-descriptor", "missing-metadata"]);
    sound().put(symbol(1) + 4, [0x11, 0, 0x00, 0xff]).breaks(&["symbol-section"]);
    let name = sound().0[symbol(2)..][..4].to_vec();
    let variable =
        |file: File, index| file.put(symbol(index), &name).put(symbol(index) + 4, [0x11]);
    variable(variable(sound(), 1), 2).breaks(&["duplicate-symbol"]);
    sound().put(section(3) + 4, 14u32.to_le_bytes()).breaks(&["constructors"]);
}

#[test]
fn the_loader_applies_only_some_relocations() {
    sound().relocation(13, 0).breaks(&[]);
    sound().relocation(3, 1).breaks(&[]);
    sound().relocation(0, 0).breaks(&["relocation"]);
    sound().relocation(5, 1).breaks(&["relocation"]);
    sound().relocation(13, 0).put(section(4) + 44, [8]).breaks(&["relocation"]);
    sound().relocation(13, 0).put(section(4) + 40, [0]).breaks(&["relocation"]);
    sound().relocation(3, 1).put(0xa60 + 24 + 4, [0x20]).breaks(&["unresolved-symbol"]);
}

#[test]
fn notes_that_the_runtime_drops_are_found() {
    let version = |minor: u8| [b"\xaeamdhsa.version\x92\x01", &[minor][..]].concat();
    let with = |pairs: &[&[u8]]| {
        sound().second_note(&[&[0x80 | pairs.len() as u8], &pairs.concat()[..]].concat())
    };
    let kernels = b"\xaeamdhsa.kernels\x91\x82\xa5.name\xa4idle\xa7.symbol\xa7idle.kd";
    with(&[&version(2)]).breaks(&[]);
    with(&[&version(1), kernels]).breaks(&["dropped-note"]);
    with(&[&version(2), b"\xadamdhsa.printf\x90"]).breaks(&["dropped-note"]);
    with(&[&version(2), kernels]).breaks(&["duplicate-kernel"]);
    with(&[&version(2), kernels])
        .put(segment(7) + 32, NOTE_SIZE.to_le_bytes())
        .breaks(&["dropped-note"]);
}

#[test]
fn damaged_code_objects_never_panic() {
    for original in [sound().relocation(3, 1).0, sample("kernels/v2-final.o")] {
        let mut faulty = 0;
        for bytes in mutations(&original, 11).take(2000) {
            let Ok(object) = CodeObject::parse(&bytes) else { continue };
            let listed = crate::kernel::kernels(&object).is_ok();
            faulty += usize::from(!check(&object).is_ok_and(|found| listed && found.is_empty()));
        }
        assert!(faulty > 20, "{faulty}");
    }
}
