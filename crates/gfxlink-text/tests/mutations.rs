//! Damaged input gives a result or a located problem, never a panic.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::info;
use gfxlink_abi::metadata::{Dialect, Machine};
use gfxlink_testkit::{mutations, sample};
use gfxlink_text::metadata::{Reading, read_code_object, read_yaml};
use gfxlink_text::source::normalize;
use gfxlink_text::{Outcome, asm, mir};

const RECORDS: &str = r#"n = 3
.section .text.f,"ax",@progbits
.globl g
f: .long (n + 1) * 2, .Le - f
.Le: .size f, . - f
.amdgpu_lds x, 16, 4
.amdgpu_info f
  .amdgpu_num_vgpr later
  .amdgpu_call "g"
  .amdgpu_typeid "v\x69"
  .amdgpu_entry 99, "\1"
.end_amdgpu_info
.set later, n << 2
"#;

fn texts(original: &[u8], count: usize) -> impl Iterator<Item = String> {
    mutations(original, 7)
        .take(count)
        .map(|bytes| normalize(&String::from_utf8_lossy(&bytes)).into())
}

#[track_caller]
fn explained<T>(outcome: Outcome<T>) -> Option<T> {
    assert_eq!(outcome.output.is_none(), outcome.problems.iter().any(|problem| problem.is_error()));
    outcome.output
}

fn exercise(reading: &Reading, machine: &Machine) {
    reading.program.check(machine);
    for &dialect in Dialect::ALL {
        if let Ok(conversion) = reading.program.convert(dialect, machine) {
            assert_eq!(conversion.program.kernels().len(), reading.program.kernels().len());
            assert!(Reading::from(conversion.program).to_yaml().ends_with("\n...\n"));
        }
    }
}

#[test]
fn assembly() {
    let options = asm::Options::default();
    let samples = ["kernels/header.s", "runtime/dashes-in-flow.s", "runtime/strict.s"].map(sample);
    for original in samples.iter().map(Vec::as_slice).chain([RECORDS.as_bytes()]) {
        for text in texts(original, 1500) {
            explained(asm::canonicalize(&text, &options));
            if let Some(object) = explained(asm::assemble(&text, &options, None)) {
                assert!(CodeObject::parse(&object).is_ok(), "{text}");
            }
        }
    }
}

#[test]
fn yaml() {
    for name in ["header.stats.yaml", "v2-early.notes.txt", "v5.notes.txt"] {
        let whole = String::from_utf8(sample(&format!("kernels/{name}"))).unwrap();
        let original = &whole[whole.find("---\n").unwrap()..whole.find("\n...").unwrap()];
        for text in texts(original.as_bytes(), 500) {
            match read_yaml(&text) {
                Ok(reading) => exercise(&reading, &Machine::default()),
                Err(problem) => assert!(problem.at <= text.len(), "{text}"),
            }
        }
    }
}

#[test]
fn objects() {
    let records = asm::assemble(RECORDS, &asm::Options::default(), None).output.unwrap();
    for original in [records, sample("kernels/v5.o"), sample("kernels/v2-early.o")] {
        for bytes in mutations(&original, 7).take(700) {
            let Ok(object) = CodeObject::parse(&bytes) else { continue };
            if let Ok(functions) = info::read(&object) {
                assert_eq!(asm::print_info(&functions).matches("\t.end_").count(), functions.len());
            }
            if let (Ok(Some(reading)), Ok(machine)) =
                (read_code_object(&object), Machine::of(&object))
            {
                exercise(&reading, &machine);
            }
        }
    }
}

#[test]
fn machine_ir() {
    for name in ["mir/compiled.mir", "mir/override.mir", "mir/every-key.mir"] {
        for text in texts(&sample(name), 700) {
            for function in
                explained(mir::read(&text, &mir::Options::default())).unwrap_or_default()
            {
                assert!(function.print(true).len() <= function.print(false).len());
                assert_eq!(function.explain().lines().count(), function.arguments.len() + 1);
            }
        }
    }
}
