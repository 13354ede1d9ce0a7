//! Learns one processor's instructions from LLVM.
//!
//! For each opcode it first finds some words that LLVM accepts: all fields zero, or failing that
//! with some of the encoding's hints. Then it gives one field at a time a number that no other has,
//! under each combination of the field's switches, and looks for that number in LLVM's text.

use std::collections::BTreeMap;

use gfxlink_isa::File;
use gfxlink_isa::layout::{Encoding, Field, Numbering, Switch, Words};

use crate::llvm::{Answer, Disassembler};
use crate::{Result, text};

/// A number that is aligned for any run of registers, and with bit 7 set is this VGPR's high half.
const MARK: u16 = 40;
const HIGH_MARK: u16 = MARK + 128;

/// What is known of one opcode, as the tables write it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Row {
    pub(crate) encoding: usize,
    pub(crate) form: String,
    pub(crate) opcode: u32,
    pub(crate) name: String,
}

/// An instruction that LLVM accepts.
pub(crate) struct Specimen {
    pub(crate) encoding: usize,
    opcode: u32,
    pub(crate) words: Words,
    answer: Answer,
}

fn turn_on(switch: Switch, words: &mut Words) {
    switch.0.set(words, switch.1);
}

/// An instruction for each opcode that LLVM knows.
pub(crate) fn specimens(llvm: &Disassembler, encodings: &[Encoding]) -> Result<Vec<Specimen>> {
    let mut missing: Vec<_> = (0..encodings.len())
        .flat_map(|at| (0..encodings[at].opcodes()).map(move |opcode| (at, opcode)))
        .collect();
    let mut found = BTreeMap::new();
    let most_hints = encodings.iter().map(|it| it.hints.len() as u32).max().unwrap_or(0);
    for hint_count in 0..=most_hints {
        let mut candidates = Vec::new();
        for &(at, opcode) in &missing {
            let encoding = &encodings[at];
            let choices =
                (0..1u32 << encoding.hints.len()).filter(|it| it.count_ones() == hint_count);
            for choice in choices {
                let words = compose(encoding, opcode, choice);
                if encodings.iter().position(|other| other.matches(&words)) == Some(at) {
                    candidates.push((at, opcode, words));
                }
            }
        }
        let questions: Vec<_> =
            candidates.iter().map(|(at, _, words)| &words[..encodings[*at].words.into()]).collect();
        for (answer, &(encoding, opcode, words)) in
            llvm.ask(&questions, true)?.into_iter().zip(&candidates)
        {
            if let Some(answer) = answer {
                found.entry((encoding, opcode)).or_insert(Specimen {
                    encoding,
                    opcode,
                    words,
                    answer,
                });
            }
        }
        missing.retain(|key| !found.contains_key(key));
    }
    Ok(found.into_values().collect())
}

/// `choice` has a bit for each hint.
fn compose(encoding: &Encoding, opcode: u32, choice: u32) -> Words {
    let mut words = Words::default();
    // Two channels suit every image operation whose `dmask` is free, the atomic ones too.
    if let Some(data) = encoding.fields.iter().find(|field| field.switches.len() == 6) {
        data.switches[..2].iter().for_each(|&channel| turn_on(channel, &mut words));
    }
    let hints = encoding.hints.iter().zip(0..).filter(|(_, at)| choice >> at & 1 == 1);
    hints.map(|(hint, _)| hint).chain(&encoding.marks).for_each(|&it| turn_on(it, &mut words));
    let [low, high] = encoding.opcode;
    low.set(&mut words, opcode);
    high.set(&mut words, opcode >> low.count);
    words
}

/// The specimen with its field's switches set as the bits of `combination` say, and the field marked.
fn marked(specimen: &Words, field: &Field, combination: usize, as_vector: bool) -> Words {
    let mut words = *specimen;
    field.switches.iter().for_each(|switch| switch.0.set(&mut words, 0));
    let chosen = field.switches.iter().zip(0..).filter(|(_, at)| combination >> at & 1 == 1);
    chosen.for_each(|(&switch, _)| turn_on(switch, &mut words));
    let value = match field.numbering {
        Numbering::Opposite(other) => {
            other.set(&mut words, 1);
            MARK / 2
        }
        // A field of eight bits drops the 256.
        Numbering::Step(_) if as_vector => 256 + HIGH_MARK,
        Numbering::Step(step) => MARK / u16::from(step),
    };
    field.bits.set(&mut words, value.into());
    words
}

fn meaning(answer: &Answer, as_vector: bool) -> Option<String> {
    let is_marked = |first, is_high| match (as_vector, is_high) {
        (true, false) => first == HIGH_MARK,
        _ => first == MARK,
    };
    let (registers, is_high) = text::registers(&answer.text)
        .into_iter()
        .find(|(it, is_high)| is_marked(it.first, *is_high))?;
    let letter = match registers.file {
        File::Vector if is_high && as_vector => 'h',
        File::Vector => 'v',
        File::Accumulator => 'a',
        File::Scalar => 's',
    };
    Some(format!("{letter}{}", registers.count))
}

/// Every opcode of the processor.
pub(crate) fn rows(llvm: &Disassembler, encodings: &[Encoding]) -> Result<Vec<Row>> {
    let specimens = specimens(llvm, encodings)?;
    let mut cases = Vec::new();
    for specimen in &specimens {
        for field in &encodings[specimen.encoding].fields {
            cases.extend((0..1 << field.switches.len()).map(|it| (specimen, field, it, None)));
        }
    }
    for as_vector in [true, false] {
        let mut open: Vec<_> = cases.iter_mut().collect();
        open.retain(|(_, field, _, meaning)| {
            meaning.is_none() && (!as_vector || field.bits.count >= 8)
        });
        let question = |&&mut (specimen, field, combination, _): &&mut (&Specimen, _, _, _)| {
            let words = marked(&specimen.words, field, combination, as_vector);
            let count =
                usize::from(encodings[specimen.encoding].words) + specimen.answer.extra_words;
            words[..count].to_vec()
        };
        let questions: Vec<_> = open.iter().map(question).collect();
        let answers = llvm.ask(&questions.iter().map(Vec::as_slice).collect::<Vec<_>>(), false)?;
        for ((.., found), answer) in open.into_iter().zip(answers) {
            *found = answer.and_then(|answer| meaning(&answer, as_vector));
        }
    }

    let mut meanings = cases.iter().map(|(.., meaning)| meaning.as_deref().unwrap_or("-"));
    let mut image_data = BTreeMap::new();
    let mut row = |&Specimen { encoding: at, opcode, ref answer, .. }: &Specimen| {
        let (encoding, mut form) = (&encodings[at], Vec::new());
        for field in &encoding.fields {
            let mut all: Vec<_> = meanings.by_ref().take(1 << field.switches.len()).collect();
            // LLVM sizes the data only if the specimen has just as many addresses as it needs,
            // so the forms with extra words take the answer of the one without.
            if field.name == "data" && (encoding.name == "mimg" || encoding.name.starts_with("nsa"))
            {
                all = image_data.entry(opcode).or_insert(all).clone();
            }
            if all.iter().all(|it| *it == all[0]) {
                all.truncate(1);
            }
            form.extend((all != ["-"]).then(|| format!("{}={}", field.name, all.join(","))));
        }
        form.extend(answer.text.contains("vcc").then(|| "vcc".into()));
        form.extend((answer.extra_words > 0).then(|| "literal".into()));
        Row { encoding: at, form: form.join(" "), opcode, name: text::mnemonic(&answer.text) }
    };
    Ok(specimens.iter().map(&mut row).collect())
}
