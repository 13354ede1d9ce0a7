//! Single instructions. `gfxlink-probe` holds far more of them against LLVM itself.

use gfxlink_abi::target::{Processor, WaveSize};
use gfxlink_isa::{Banks, Decoder, Instruction};
use gfxlink_testkit::Random;

fn decoder(name: &str, lanes: u32) -> &'static Decoder {
    Decoder::new(Processor::from_name(name).unwrap(), WaveSize::from_lanes(lanes).unwrap()).unwrap()
}

fn bytes(words: &str) -> Vec<u8> {
    words.split(' ').flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_le_bytes()).collect()
}

fn listed(instruction: Instruction, banks: Banks) -> String {
    let mut registers = instruction.registers(banks);
    registers.sort_by_key(|it| (it.file, it.first));
    registers.dedup();
    registers.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

#[test]
fn lengths_and_registers_are_those_that_were_assembled() {
    for line in include_str!("instructions.txt").lines().skip(1) {
        let parts: Vec<_> = line.split('|').map(str::trim).collect();
        let [machine, text, words, registers] = parts[..] else { panic!("{line}") };
        let (name, lanes) = machine.split_once('/').unwrap();
        let (decoder, bytes) = (decoder(name, lanes.parse().unwrap()), bytes(words));
        let followed = [&bytes[..], &[0xff; 20]].concat();
        let instruction = decoder.decode(&followed).expect(line);
        assert!(text.starts_with(instruction.name().split("::").next().unwrap()), "{line}");
        assert_eq!(
            (instruction.size(), &*listed(instruction, Banks::default())),
            (bytes.len(), registers),
            "{line}"
        );
        assert!(
            decoder
                .decode(&bytes[..bytes.len() - 4])
                .is_none_or(|it| it.name() != instruction.name()),
            "{line}"
        );
    }
}

#[test]
fn banks_extend_each_operand_by_its_own_pair_of_bits() {
    let gfx1250 = decoder("gfx1250", 32);
    let after =
        |words| gfx1250.decode(&bytes(words)).unwrap().banks_after(Banks::default()).unwrap();
    // `s_set_vgpr_msb 0x39`, and the same through `MODE`: sources 1, 2 and 3, and the result 0.
    for banks in [after("bf860039"), after("b9803b01 000e4000")] {
        let with_banks = |words| listed(gfx1250.decode(&bytes(words)).unwrap(), banks);
        // `v_fma_f32 v0, v1, v2, v3`, and `v_fmamk_f32 v0, v1, 0x42, v3`.
        assert_eq!(with_banks("d6130000 040e0501"), "v0 v257 v514 v771");
        assert_eq!(with_banks("58000701 00000042"), "v0 v257 v771");
    }
}

#[test]
fn every_processor_from_gfx8_to_gfx125_has_tables_and_takes_any_bytes() {
    let mut random = Random::new(1);
    for processor in Processor::all() {
        for wave_size in [WaveSize::Wave32, WaveSize::Wave64] {
            let decoder = Decoder::new(processor, wave_size);
            let is_covered =
                (8..=12).contains(&processor.generation()) && processor.supports(wave_size);
            assert_eq!(decoder.is_some(), is_covered, "{processor}");
            let Some(decoder) = decoder else { continue };
            for _ in 0..2000 {
                let bytes: Vec<_> = (0..random.below(24)).map(|_| random.bits() as u8).collect();
                if let Some(instruction) = decoder.decode(&bytes) {
                    assert!((4..=bytes.len()).contains(&instruction.size()));
                    assert!(instruction.registers(Banks::default()).iter().all(|it| it.count > 0));
                }
            }
        }
    }
}
