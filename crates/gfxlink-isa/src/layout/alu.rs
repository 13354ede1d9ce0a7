//! The encodings of arithmetic and control flow.

use super::Family::{self, *};
use super::Role::{Input, Result, Source};
use super::{Encoding, Field, Numbering, Switch, bits, encoding, field, flag, flags};

/// Some operands must be vector registers; in a source field this is the first.
const V0: u32 = 256;

pub(super) fn scalar() -> Vec<Encoding> {
    let dst = || field("dst", Result, 16, 7);
    let (src0, src1) = (|| field("src0", Source(0), 0, 8), || field("src1", Source(1), 8, 8));
    let all = [
        encoding("sop1", (0b1_0111_1101, 9), 1, bits(8, 8)).with([dst(), src0()]),
        encoding("sopc", (0b1_0111_1110, 9), 1, bits(16, 7)).with([src0(), src1()]),
        encoding("sopp", (0b1_0111_1111, 9), 1, bits(16, 7)),
        encoding("sopk", (0b1011, 4), 1, bits(23, 5)).with([dst()]),
        encoding("sop2", (0b10, 2), 1, bits(23, 7)).with([dst(), src0(), src1()]),
    ];
    all.map(|encoding| Encoding { has_literals: true, ..encoding }).into()
}

pub(super) fn vector(family: Family) -> Vec<Encoding> {
    [short(), scaled(family), long(family), dual(family), interpolation(family)].concat()
}

fn short() -> Vec<Encoding> {
    let dst = || field("dst", Result, 17, 8);
    let (src0, src1) = (|| field("src0", Source(0), 0, 9), || field("src1", Source(1), 9, 8));
    let all = [
        encoding("vop1", (0b011_1111, 7), 1, bits(9, 8)).with([dst(), src0()]),
        encoding("vopc", (0b011_1110, 7), 1, bits(17, 8)).with([src0(), src1()]),
        encoding("vop2", (0, 1), 1, bits(25, 6)).with([dst(), src0(), src1()]),
    ];
    let finish = |encoding| Encoding { has_literals: true, has_extensions: true, ..encoding };
    all.map(|encoding| finish(encoding).hinted([Switch(bits(0, 9), V0)])).into()
}

/// The result and the three sources of the two-word form that starts at this bit.
fn three_sources(start: u8) -> [Field; 4] {
    [
        field("dst", Result, start, 8),
        field("src0", Source(0), start + 32, 9),
        field("src1", Source(1), start + 41, 9),
        field("src2", Source(2), start + 50, 9),
    ]
}

fn vector_sources(start: u8) -> [Switch; 3] {
    [32, 41, 50].map(|at| Switch(bits(start + at, 9), V0))
}

/// Matrix operations choose AGPRs, and the widths of their formats, with modifier bits.
fn packed_fields(family: Family, start: u8) -> [Field; 4] {
    let switches: [&[u8]; 4] = match family {
        Gfx9 => [&[15], &[59, 8, 9, 10], &[60, 61, 62, 63], &[15]],
        Gfx125 => [&[], &[11, 12, 13], &[59, 60, 14], &[]],
        _ => [&[]; 4],
    };
    let mut switches = switches.into_iter().map(|all| flags(all.iter().map(|at| start + at)));
    three_sources(start).map(|field| field.by(switches.next().unwrap_or_default()))
}

fn packed_prefix(family: Family) -> (u32, u8) {
    if family == Gfx9 { (0b1_1010_0111, 9) } else { (0b1100_1100, 8) }
}

fn packed_hints(start: u8) -> impl Iterator<Item = Switch> {
    vector_sources(start).into_iter().chain([Switch(bits(start + 59, 2), 3), flag(start + 14)])
}

/// A matrix operation with scales is two packed operations in one: the first holds the scales.
fn scaled(family: Family) -> Vec<Encoding> {
    let prefixes: &[_] = match family {
        Gfx9 => &[("scaled", 0x2c)],
        Gfx125 => &[("scaled", 0x35), ("scaled16", 0x3a)],
        _ => &[],
    };
    let (prefix, count) = packed_prefix(family);
    let scaled = |&(name, first_opcode)| {
        let scales = [field("scale0", Input, 32, 9), field("scale1", Input, 41, 9)];
        encoding(name, (prefix, count), 4, bits(80, 16 - count))
            .marked(Switch(bits(16, 16 - count), first_opcode))
            .marked(Switch(bits(96 - count, count), prefix))
            .with(packed_fields(family, 64).into_iter().chain(scales))
            .hinted(packed_hints(64).chain([Switch(bits(50, 9), V0), flag(75)]))
    };
    prefixes.iter().map(scaled).collect()
}

fn long(family: Family) -> Vec<Encoding> {
    let prefix = packed_prefix(family);
    let packed = encoding("vop3p", prefix, 2, bits(16, 16 - prefix.1))
        .with(packed_fields(family, 0))
        .hinted(packed_hints(0));
    let prefix = if family <= Gfx9 { 0b11_0100 } else { 0b11_0101 };
    let plain = encoding("vop3", (prefix, 6), 2, bits(16, 10))
        .with(three_sources(0).into_iter().chain([field("carry", Result, 8, 7)]))
        // A comparison that writes only EXEC may have to name it.
        .hinted(vector_sources(0).into_iter().chain([Switch(bits(0, 8), 126)]));
    let (has_literals, has_extensions) = (family >= Gfx10, family >= Gfx11);
    let all = (family != Gfx8).then_some(packed).into_iter().chain([plain]);
    all.map(|encoding| Encoding { has_literals, has_extensions, ..encoding }).collect()
}

/// Two operations at once. Both opcodes together count as one.
fn dual(family: Family) -> Vec<Encoding> {
    let second_result = field("ydst", Result, 49, 7);
    let two_words = encoding("vopd", (0b11_0010, 6), 2, bits(17, 9)).with([
        field("xdst", Result, 56, 8),
        field("xsrc0", Source(0), 0, 9),
        field("xsrc1", Source(1), 9, 8),
        Field { numbering: Numbering::Opposite(bits(56, 1)), ..second_result },
        field("ysrc0", Source(0), 32, 9),
        field("ysrc1", Source(1), 41, 8),
    ]);
    let three_words = encoding("vopd3", (0b1100_1111, 8), 3, bits(12, 12)).with([
        field("xdst", Result, 64, 8),
        field("xsrc0", Source(0), 0, 9),
        field("xsrc1", Source(1), 48, 8),
        field("xsrc2", Source(2), 56, 8),
        field("ydst", Result, 88, 8),
        field("ysrc0", Source(0), 32, 9),
        field("ysrc1", Source(1), 72, 8),
        field("ysrc2", Source(2), 80, 8),
    ]);
    let two_words = (family >= Gfx11).then_some(Encoding { has_literals: true, ..two_words });
    two_words.into_iter().chain((family == Gfx125).then_some(three_words)).collect()
}

fn interpolation(family: Family) -> Vec<Encoding> {
    if family >= Gfx11 {
        let from_registers = encoding("vinterp", (0b1100_1101, 8), 2, bits(16, 7));
        let from_lds = encoding("ldsdir", (0b1100_1110, 8), 1, bits(20, 2));
        return vec![
            from_registers.with(three_sources(0)).hinted(vector_sources(0)),
            from_lds.with([field("dst", Result, 0, 8)]),
        ];
    }
    let prefix = if family == Gfx10 { 0b11_0010 } else { 0b11_0101 };
    let fields = [field("dst", Result, 18, 8), field("src", Input, 0, 8)];
    vec![encoding("vintrp", (prefix, 6), 1, bits(16, 2)).with(fields)]
}
