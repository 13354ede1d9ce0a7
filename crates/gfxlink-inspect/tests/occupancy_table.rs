//! Occupancy against a table of clang's answers, each row read back from a code object.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::descriptor::{Descriptor, Field};
use gfxlink_abi::note::{Note, OWNER_AMDGPU, TYPE_METADATA};
use gfxlink_abi::target::Processor;
use gfxlink_inspect::kernel::kernels;
use serde::Serialize;

/// Places in the sample: the processor's number, the notes, and the descriptor of `blend`.
const PROCESSOR: usize = 48;
const NOTES: std::ops::Range<usize> = 0x200..0xa60;
const DESCRIPTOR: usize = 0xb80;

#[derive(Serialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: [Entry; 1],
}

#[derive(Serialize)]
struct Entry {
    #[serde(rename = ".symbol")]
    symbol: &'static str,
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    largest: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    required: Vec<u32>,
}

#[test]
#[ignore = "needs OCCUPANCY_CSV, which .ci/checks/inspect sets"]
fn every_row_is_matched() {
    let table = std::fs::read_to_string(std::env::var("OCCUPANCY_CSV").unwrap()).unwrap();
    let mut file = gfxlink_testkit::sample("containers/gfx900.co");
    assert!(table.lines().count() > 1000);
    // The table is clang 23's, which gives gfx13 the figures of gfx12.
    for row in table.lines().skip(1).filter(|row| !row.starts_with("gfx13")) {
        let (name, numbers) = row.split_once(',').unwrap();
        let numbers: Vec<u32> = numbers.split(',').map(|number| number.parse().unwrap()).collect();
        let [lanes, cu_mode, vgprs, _, sgprs, lds, smallest, largest, waves] = numbers[..] else {
            panic!("{row}")
        };
        let processor = Processor::from_name(name).unwrap();
        // The table is clang 23's, which takes these blocks for half their size.
        if processor.lds_granule() == 1024 && lds.next_multiple_of(512) % 1024 != 0 {
            continue;
        }
        file[PROCESSOR] = processor.number();
        let mut descriptor = Descriptor([0; 64]);
        descriptor.set(Field::WAVE32, (lanes == 32).into());
        descriptor.set(Field::WGP_MODE, 1 - cu_mode);
        file[DESCRIPTOR..][..64].copy_from_slice(&descriptor.0);
        let required = if smallest == largest { vec![largest, 1, 1] } else { Vec::new() };
        let entry = Entry { symbol: "blend.kd", vgprs, sgprs, lds, largest, required };
        let data = &rmp_serde::to_vec_named(&Metadata { kernels: [entry] }).unwrap();
        let mut notes = Vec::new();
        Note { owner: OWNER_AMDGPU, kind: TYPE_METADATA, data }.write(&mut notes);
        notes.resize(NOTES.len(), 0);
        file[NOTES].copy_from_slice(&notes);

        let kernel = kernels(&CodeObject::parse(&file).unwrap()).unwrap().remove(0);
        // No file shows a smallest workgroup other than 1 and the largest, nor gfx13's CU mode.
        let as_in_row = kernel.with(|kernel| {
            (kernel.workgroup_min, kernel.cu_mode) = (Some(smallest), Some(cu_mode == 1))
        });
        assert_eq!(as_in_row.occupancy, Some(waves), "{row}");
        if [1, largest].contains(&smallest) && !(name.starts_with("gfx13") && cu_mode == 1) {
            assert_eq!(kernel.occupancy, Some(waves), "{row}");
        }
    }
}
