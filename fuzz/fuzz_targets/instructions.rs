//! Any bytes as the code of a kernel, for the processor that the first of them picks.

#![no_main]

use std::sync::LazyLock;

use gfxlink_abi::target::{Processor, WaveSize};
use gfxlink_isa::{Banks, Decoder, Entry, Image, Program};

static MACHINES: LazyLock<Vec<(Processor, WaveSize)>> = LazyLock::new(|| {
    let all = Processor::all().flat_map(|it| [(it, WaveSize::Wave32), (it, WaveSize::Wave64)]);
    all.filter(|&(processor, wave_size)| Decoder::new(processor, wave_size).is_some()).collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, code)) = bytes.split_first() else { return };
    let (processor, wave_size) = MACHINES[usize::from(choice) % MACHINES.len()];
    let decoder = Decoder::new(processor, wave_size).unwrap();
    let words = (0..code.len()).step_by(4);
    for instruction in words.clone().filter_map(|at| decoder.decode(&code[at..])) {
        assert!(instruction.registers(Banks::default()).iter().all(|it| it.count > 0));
    }
    // Entries that share their code are the most work.
    let entries = words.step_by(8).map(|at| Entry::function(at as u32, wave_size));
    let program = Program::read(&Image::of_code(code), processor, entries);
    program.totals();
    assert!(program.instructions_read() <= 16 * code.len() + (1 << 16));
});
