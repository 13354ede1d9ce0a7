//! Holds the decoder against LLVM on instructions that no library has: every opcode, with random
//! bits changed. This is what shows a field or a switch that the layouts lack.

use gfxlink_isa::layout::{Encoding, Family, Words};
use gfxlink_isa::{Banks, Decoder, File, Registers};
use gfxlink_testkit::Random;

use crate::compare::Tally;
use crate::llvm::{Answer, Disassembler};
use crate::{Result, probe, text};

/// The codes of a source that make an instruction longer.
const LONG_CODES: [u32; 6] = [233, 234, 249, 250, 254, 255];

pub(crate) fn compare(llvm: &Disassembler, family: Family, per_opcode: usize) -> Result<Tally> {
    let decoder =
        Decoder::new(llvm.processor, llvm.wave_size).ok_or("the tables lack a processor")?;
    let (encodings, mut random) = (family.encodings(), Random::new(llvm.processor.number().into()));
    let mut questions = Vec::new();
    for specimen in probe::specimens(llvm, &encodings)? {
        let encoding = &encodings[specimen.encoding];
        for _ in 0..per_opcode {
            let mut words = specimen.words;
            for field in &encoding.fields {
                match random.below(8) {
                    0 => field.bits.set(&mut words, LONG_CODES[random.below(LONG_CODES.len())]),
                    1..=4 => field.bits.set(&mut words, random.below(512) as u32),
                    _ => {}
                }
            }
            for _ in 0..random.below(5) {
                words[random.below(encoding.words.into())] ^= 1 << random.below(32);
            }
            // Valid as a literal, and often as DPP or SDWA.
            words[encoding.words.into()..].fill(random.below(1 << 32) as u32 & 0x8084_84ff);
            let size =
                decoder.decode(&to_bytes(&words)).map_or(encoding.words.into(), |it| it.size() / 4);
            questions.push(words[..size].to_vec());
        }
    }
    // The separator of the answers cannot be asked about.
    questions.retain(|words| words.iter().all(|word| word >> 16 != 0xbf80));
    let answers = llvm.ask(&questions.iter().map(Vec::as_slice).collect::<Vec<_>>(), true)?;
    let mut tally = Tally::default();
    for (words, answer) in questions.iter().zip(answers) {
        let Some(answer) = answer else { continue };
        let padded: Words = std::array::from_fn(|at| words.get(at).copied().unwrap_or(0));
        let encoding = encodings.iter().find(|it| it.matches(&padded));
        let bytes = to_bytes(&[&words[..], &[0; 2]].concat());
        let ours = decoder.decode(&bytes).map(|it| it.registers(Banks::default()));
        if encoding.is_none_or(|it| is_legal(it, &answer, &ours.unwrap_or_default())) {
            let size = 4 * (words.len() + answer.extra_words);
            tally.compare(decoder, &mut Banks::default(), &bytes, size, &answer.text);
        }
    }
    Ok(tally)
}

/// LLVM prints some instructions that no assembler accepts, and guesses at their operands.
fn is_legal(encoding: &Encoding, answer: &Answer, ours: &[Registers]) -> bool {
    let text = &answer.text;
    let is_past_the_end =
        |it: &Registers| it.end() > if it.file == File::Scalar { 102 } else { 256 };
    let takes_literal =
        answer.extra_words > 0 || text.contains("ld_scale") && text.contains("0xcc");
    // If an image's addresses do not suit its `dim`, LLVM leaves the data at a default width.
    let is_resized = |(data, _): &(Registers, _)| {
        ours.iter().any(|it| it.first == data.first && it.count != data.count)
    };
    let may_give_up =
        encoding.name.starts_with("nsa") || encoding.name == "vsample" && !text.contains("dmask");
    let gave_up = may_give_up && text::registers(text).iter().any(is_resized);
    // These take only VGPRs, and LLVM ignores the bit that says so.
    let is_misread = encoding.name == "vinterp" && text.contains("_f16_");
    !(text.contains("/*")
        || ours.iter().any(|it| it.count > 1 && is_past_the_end(it))
        || takes_literal && (!encoding.has_literals || text.contains("_dpp"))
        || gave_up
        || is_misread && ours.iter().filter(|it| it.file == File::Vector).count() < 4)
}

fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
