//! Metadata against what LLVM wrote for the sample kernels.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::Dialect;
use gfxlink_testkit::sample;
use gfxlink_text::metadata::{Reading, read_code_object, read_yaml};

const SAMPLES: [(&str, Dialect); 6] = [
    ("v2-early", Dialect::V2Early),
    ("v2-final", Dialect::V2),
    ("v2-xnack", Dialect::V2),
    ("v3", Dialect::V3),
    ("v4", Dialect::V4),
    ("v5", Dialect::V5),
];

fn read(name: &str) -> Reading {
    let bytes = sample(&format!("kernels/{name}.o"));
    read_code_object(&CodeObject::parse(&bytes).unwrap()).unwrap().unwrap()
}

/// The YAML that `llvm-readelf` prints.
fn oracle(name: &str) -> String {
    let notes = String::from_utf8(sample(&format!("kernels/{name}.notes.txt"))).unwrap();
    notes[notes.find("---\n").unwrap()..notes.find("\n...\n").unwrap() + 5].into()
}

#[test]
fn notes_print_as_llvm_prints_them_and_write_back() {
    for (name, dialect) in SAMPLES {
        let reading = read(name);
        assert_eq!((reading.program.dialect, &reading.problems[..]), (dialect, &[][..]));
        assert_eq!(reading.to_yaml(), oracle(name));

        let bytes = sample(&format!("kernels/{name}.o"));
        let data = read_yaml(&oracle(name)).unwrap().to_note_data();
        let note = dialect.note(reading.program.version, &data);
        assert!(CodeObject::parse(&bytes).unwrap().notes().contains(&note), "{name}");
    }
}
