//! Reads the probed tables.
//!
//! A table is lines of text, of four kinds:
//!
//! | Line | Says |
//! |---|---|
//! | `set 1 gfx90a/64 gfx942/64` | Set 1 is these processors, with these wave sizes |
//! | `encoding vop2` | The lines that follow are about this encoding |
//! | `form dst=v2 address=-,v1 vcc literal` | What the opcodes that follow make of each field, for each combination of its switches; that they use VCC; that they always have a literal |
//! | `1 2=v_add_f32 3=v_sub_f32` | In set 1, these opcodes have that form |
//!
//! `v2` is two VGPRs, or in a source field two registers of either kind; `a2` is AGPRs, `s2` SGPRs,
//! `h1` half a VGPR that bit 7 chooses, and `-` nothing.

use std::ops::Range;

use gfxlink_abi::target::{Processor, WaveSize};

use crate::action::Action;
use crate::layout::{Encoding, Family, Field};

/// What an opcode makes of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Unused,
    Scalar,
    Vector,
    Half,
    Accumulator,
}

/// A field that an opcode uses.
#[derive(Debug)]
pub(crate) struct Use {
    /// It has no switches if they make no difference.
    pub(crate) field: Field,
    /// The kind and the number of registers, for each combination of the switches.
    pub(crate) meanings: Vec<(Kind, u8)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Opcode {
    /// Empty if the processor has no such opcode.
    pub(crate) name: &'static str,
    pub(crate) action: Action,
    /// Its part of [`Table::uses`].
    pub(crate) uses: Range<u32>,
    pub(crate) uses_vcc: bool,
    pub(crate) has_literal: bool,
}

/// One processor's instructions.
#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) encodings: Vec<(Encoding, Vec<Opcode>)>,
    pub(crate) uses: Vec<Use>,
}

fn text(family: Family) -> &'static str {
    match family {
        Family::Gfx8 => include_str!("../tables/gfx8.txt"),
        Family::Gfx9 => include_str!("../tables/gfx9.txt"),
        Family::Gfx10 => include_str!("../tables/gfx10.txt"),
        Family::Gfx11 => include_str!("../tables/gfx11.txt"),
        Family::Gfx12 => include_str!("../tables/gfx12.txt"),
        Family::Gfx125 => include_str!("../tables/gfx125.txt"),
    }
}

impl Table {
    /// `None` if the tables do not have the processor with this wave size.
    pub(crate) fn read(family: Family, processor: Processor, wave_size: WaveSize) -> Option<Self> {
        let with_room = |encoding: Encoding| {
            let opcodes = vec![Opcode::default(); encoding.opcodes() as usize];
            (encoding, opcodes)
        };
        let encodings = family.encodings().into_iter().map(with_room).collect();
        let mut table = Self { encodings, uses: Vec::new() };
        // A strict variant has a subset of its processor's instructions.
        let name = processor.name().trim_end_matches("-strict");
        let wanted = format!("{name}/{}", wave_size.lanes());
        let (mut sets, mut encoding, mut form_text, mut form) = (Vec::new(), 0, "", None);
        for line in text(family).lines() {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("set", rest) => {
                    let mut words = rest.split(' ');
                    sets.extend(words.next().filter(|_| words.any(|word| word == wanted)));
                }
                ("encoding", name) => {
                    encoding = table.encodings.iter().position(|(it, _)| it.name == name)?;
                }
                ("form", rest) => (form_text, form) = (rest, None),
                (set, opcodes) if sets.contains(&set) => {
                    let form = match &form {
                        Some(form) => form,
                        None => form.insert(table.add_form(encoding, form_text)?),
                    };
                    for opcode in opcodes.split(' ') {
                        let (number, name) = opcode.split_once('=')?;
                        let slot =
                            table.encodings[encoding].1.get_mut(number.parse::<usize>().ok()?)?;
                        *slot = Opcode { name, action: Action::of(name), ..form.clone() };
                    }
                }
                _ => {}
            }
        }
        (!sets.is_empty()).then_some(table)
    }

    fn add_form(&mut self, encoding: usize, text: &str) -> Option<Opcode> {
        let (mut form, start) = (Opcode::default(), self.uses.len() as u32);
        for word in text.split_ascii_whitespace() {
            let Some((name, meanings)) = word.split_once('=') else {
                form.uses_vcc |= word == "vcc";
                form.has_literal |= word == "literal";
                continue;
            };
            let mut field =
                self.encodings[encoding].0.fields.iter().find(|it| it.name == name)?.clone();
            let meanings: Vec<_> = meanings.split(',').map(meaning).collect::<Option<_>>()?;
            if meanings.len() == 1 {
                field.switches.clear();
            }
            (meanings.len() == 1 << field.switches.len()).then_some(())?;
            self.uses.push(Use { field, meanings });
        }
        Some(Opcode { uses: start..self.uses.len() as u32, ..form })
    }
}

fn meaning(text: &str) -> Option<(Kind, u8)> {
    let (letter, count) = text.split_at_checked(1)?;
    let kind = match letter {
        "s" => Kind::Scalar,
        "v" => Kind::Vector,
        "h" => Kind::Half,
        "a" => Kind::Accumulator,
        _ => return Some((Kind::Unused, 0)),
    };
    Some((kind, count.parse().ok()?))
}
