//! Expected values are those of `llvm-readelf -h -s`.

use gfxlink_testkit::{mutations, sample};

use super::*;

const SAMPLES: &[(&str, u8, &str, [u64; 2])] = &[
    ("kernels/v2-early.o", 2, "gfx803", [108, 4]),
    ("kernels/header.o", 2, "gfx803", [256, 4]),
    ("kernels/v5.o", 5, "gfx900", [104, 4]),
    ("containers/gfx900.co", 5, "gfx900", [104, 4]),
];

#[test]
fn reads_version_target_and_code_sizes() {
    for &(name, version, target, sizes) in SAMPLES {
        let bytes = sample(name);
        let object = CodeObject::parse(&bytes).unwrap();
        assert_eq!(object.version(), version, "{name}");
        assert_eq!(object.target().unwrap().to_string(), target, "{name}");
        let found: Vec<_> = object.kernels().unwrap().iter().map(|k| k.code_size).collect();
        assert_eq!(found, sizes, "{name}");
    }
}

#[test]
fn finds_its_own_end_at_any_alignment() {
    let object = sample("containers/gfx1100.co");
    let padded = [&[0][..], &object, b"and more"].concat();
    assert_eq!(CodeObject::extent(&padded[1..]), Some(object.len()));
    assert_eq!(CodeObject::extent(&object[..object.len() - 1]), None);
    let kernels = CodeObject::parse(&padded[1..]).unwrap().kernels().unwrap();
    assert_eq!(kernels.iter().map(|k| &*k.name).collect::<Vec<_>>(), ["blend", "idle"]);
}

#[test]
fn names_a_version_that_is_too_new() {
    let mut bytes = sample("containers/gfx900.co");
    bytes[8] = 5;
    assert_eq!(CodeObject::parse(&bytes).unwrap_err(), CodeObjectError::NewerVersion(7));
}

#[test]
fn damage_never_panics() {
    for (seed, &(name, ..)) in SAMPLES.iter().enumerate() {
        let mut refused = 0;
        for bytes in mutations(&sample(name), seed as u64).take(3000) {
            assert!(CodeObject::extent(&bytes).is_none_or(|end| end <= bytes.len()));
            match CodeObject::parse(&bytes) {
                Ok(object) => {
                    let _ = (object.target(), object.kernels(), object.section_named(".text"));
                }
                Err(_) => refused += 1,
            }
        }
        assert!((1..3000).contains(&refused), "{name}");
    }
}
