//! Seeded random programs through every writer, reader and conversion.

use gfxlink_abi::metadata::{
    Access, AddressSpace, Argument, ArgumentKind, Dialect, ElementType, Kernel, Machine, Program,
    Scale,
};
use gfxlink_testkit::Random;
use gfxlink_text::metadata::{Reading, read_note, read_yaml};

const AWKWARD: &[&str] = &[
    "k", "n", "no", "true", "null", "~", "12", "0x1f", "1e3", "inf", "-", "- a", "a: b", "a #b",
    "a,b", "[a]", "{a}", "it's", "\"", " a ", "a\tb", "a\nb", "\\n", "é", "\u{1b}", "*a", "&a",
    "!a", "---", "...", "a;b", "//", "float*", "amd.x", "\u{2028}", "@", "%", "|",
];

fn text(random: &mut Random) -> String {
    (0..=random.below(2)).map(|_| *random.pick(AWKWARD)).collect()
}

fn maybe<T>(random: &mut Random, make: impl FnOnce(&mut Random) -> T) -> Option<T> {
    random.percent(50).then(|| make(random))
}

/// An argument with only what every dialect can say.
fn argument(random: &mut Random) -> Argument {
    let mut argument = Argument::default();
    let align = 1 << random.below(7);
    (argument.align, argument.size) = (Some(align), Some(align * random.within(1..4)));
    argument.kind = Some(*random.pick(&ArgumentKind::ALL[..14]));
    argument.element_type = Some(*random.pick(ElementType::ALL));
    (argument.name, argument.type_name) = (maybe(random, text), maybe(random, text));
    argument.address_space = maybe(random, |random| *random.pick(AddressSpace::ALL));
    argument.access = maybe(random, |random| *random.pick(&Access::ALL[1..]));
    argument.pointee_align = maybe(random, |random| 1 << random.below(5));
    argument.is_const = maybe(random, |_| true);
    argument.is_volatile = maybe(random, |_| true);
    argument.is_restrict = maybe(random, |_| true);
    argument.is_pipe = maybe(random, |_| true);
    argument
}

fn kernel(random: &mut Random) -> Kernel {
    let mut kernel = Kernel::default();
    kernel.name = Some(text(random));
    kernel.symbol = kernel.name.as_ref().map(|name| format!("{name}@kd"));
    (kernel.language, kernel.vector_type_hint) = (maybe(random, text), maybe(random, text));
    kernel.language_version = maybe(random, |random| [random.within(0..3), 2]);
    kernel.required_workgroup_size = Some([random.within(1..65), 2, 1]);
    kernel.max_workgroup_size = kernel.required_workgroup_size.map(|size| size[0] * 2);
    kernel.arguments = Some((0..=random.below(6)).map(|_| argument(random)).collect());
    (kernel.sgprs, kernel.vgprs) = (Some(random.within(0..100)), Some(random.within(0..256)));
    (kernel.lds, kernel.scratch) = (Some(random.within(0..3) << 14), Some(random.bits() as u32));
    (kernel.sgpr_spills, kernel.vgpr_spills) = (Some(random.within(0..3)), Some(0));
    // At least 2,048, so that it covers the arguments.
    kernel.kernarg_size = Some(random.bits() >> random.below(64) | 2048);
    kernel.kernarg_align = Some(Scale::Plain(4 << random.below(5)));
    kernel.wave_size = Some(Scale::Plain(32 << random.below(2)));
    kernel
}

fn programs() -> impl Iterator<Item = Program> {
    (0..60).map(|seed| {
        let random = &mut Random::new(seed);
        let mut program = Program::new(Dialect::V2);
        program.printf = maybe(random, |random| vec![format!("1:1:4:{}", text(random))]);
        program.kernels = Some((0..=random.below(3)).map(|_| kernel(random)).collect());
        program
    })
}

fn convert(program: &Program, to: Dialect) -> Program {
    program.convert(to, &Machine::default()).unwrap().program
}

#[test]
fn text_and_notes_read_back_as_they_were_written() {
    for (program, &dialect) in
        programs().flat_map(|p| Dialect::ALL.iter().map(move |d| (p.clone(), d)))
    {
        let written = Reading::from(convert(&program, dialect));
        let data = written.to_note_data();
        let note = dialect.note(written.program.version, &data);
        let from_note = read_note(&note, dialect.code_object_version()).unwrap().unwrap();
        assert_eq!((&from_note.program, &from_note.problems[..]), (&written.program, &[][..]));

        let yaml = written.to_yaml();
        let mut from_text =
            read_yaml(&yaml).unwrap_or_else(|cause| panic!("{cause}\n{yaml}")).program;
        if dialect == Dialect::V6 {
            from_text.dialect = dialect;
        }
        assert_eq!(from_text, written.program, "{yaml}");
    }
}

/// Each argument's offset by C's rule for a struct.
fn offsets(kernel: &Kernel) -> Vec<Option<u64>> {
    let mut end = 0;
    let place = |argument: &Argument| {
        let (size, align) = (argument.size.unwrap(), argument.align.unwrap());
        let offset = (end + align - 1) & !(align - 1);
        end = offset + size;
        Some(offset.into())
    };
    kernel.arguments().iter().map(place).collect()
}

#[test]
fn every_conversion_keeps_what_both_dialects_can_say() {
    let pairs = Dialect::ALL.iter().flat_map(|&a| Dialect::ALL.iter().map(move |&b| (a, b)));
    for (first, second) in pairs {
        for original in programs() {
            let converted = convert(&convert(&original, first), second);
            assert_eq!(
                (&converted.printf, converted.kernels().len()),
                (&original.printf, original.kernels().len())
            );
            for (old, new) in original.kernels().iter().zip(converted.kernels()) {
                assert_eq!(new.argument_offsets().collect::<Vec<_>>(), offsets(old));
                for (old, new) in old.arguments().iter().zip(new.arguments()) {
                    let mut new = new.clone();
                    (new.align, new.offset) = (old.align, None);
                    assert_eq!(&new, old, "{first} to {second}");
                }
                let names =
                    |k: &Kernel| (k.name.clone(), k.language.clone(), k.required_workgroup_size);
                assert_eq!(names(new), names(old));
                let resources = |k: &Kernel| {
                    let scales =
                        [k.kernarg_align, k.wave_size].map(|scale| scale.and_then(Scale::value));
                    (k.sgprs, k.vgprs, k.lds, k.scratch, k.kernarg_size, scales)
                };
                // `amd.*` has no resources, and none may be made up on the way out of it.
                let expected =
                    if first.min(second) == Dialect::Runtime { &Kernel::default() } else { old };
                assert_eq!(resources(new), resources(expected), "{first} to {second}");
            }
        }
    }
}

#[test]
fn unknown_keys_survive_their_dialect_and_are_named_when_dropped() {
    for (text, kin) in [
        ("amdhsa.version: [1, 2]\namdhsa.kernels: [{ .name: k, odd: [ 1, a ] }]\n", Dialect::V4),
        ("Version: [3, 0]\nKernels: [{ Name: k, Stats: { odd: [ 1, a ] } }]\n", Dialect::Stats),
        (
            "{ amd.MDVersion: [2, 0], amd.Kernels: [{ amd.KernelName: k, odd: [ 1, a ] }] }",
            Dialect::Runtime,
        ),
    ] {
        let program = read_yaml(text).unwrap().program;
        let again = read_yaml(&Reading::from(convert(&program, kin)).to_yaml()).unwrap().program;
        let (key, value) = again.kernels()[0].origin.unknown().next().unwrap();
        assert_eq!((key.text(), value.items()[1].text()), (Some("odd"), Some("a")));
        assert!(program.convert(Dialect::V2, &Machine::default()).unwrap().dropped.contains("odd"));
    }
}

#[test]
fn a_count_that_its_new_key_cannot_hold_is_refused() {
    let program = read_yaml("amdhsa.kernels: [{ .name: k, .sgpr_count: 65536 }]").unwrap().program;
    let refusal = program.convert(Dialect::Stats, &Machine::default()).unwrap_err();
    assert!(refusal.message.contains("WavefrontNumSGPRs"));
}

#[test]
fn version_2_is_laid_out_as_its_writer_did() {
    // LLVM 10 prints these zeros for absent `CodeProps`, and drops `DebugProps` without a version.
    let text = "Version: [ 1, 0 ]\nKernels:         \n  - { Name: k, SymbolName: s, DebugProps: { ReservedNumVGPRs: 3 } }\n";
    let printed = read_yaml(text).unwrap().to_yaml();
    assert!(printed.contains("    CodeProps:       \n      KernargSegmentSize: 0\n"), "{printed}");
    assert!(!printed.contains("DebugProps"));
}
