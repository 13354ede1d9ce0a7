//! The encodings of loads, stores and exports.

use super::Family::{self, *};
use super::Role::{Address, Base, Data, Input, Result};
use super::{Encoding, Switch, bits, encoding, field, flag, flags};

pub(super) fn encodings(family: Family) -> Vec<Encoding> {
    let mut all = vec![scalar(family), shared(family), export(family)];
    all.extend(if family >= Gfx12 { wide_flat(family) } else { flat(family) });
    all.extend(if family >= Gfx12 { vec![wide_buffer()] } else { buffers(family) });
    all
}

fn scalar(family: Family) -> Encoding {
    let mut fields = vec![field("data", Data, 6, 7), field("base", Base, 0, 6).step(2)];
    let offset = field("offset", Input, 57, 7);
    let (prefix, opcode) = match family {
        Gfx8 | Gfx9 => {
            // Without `imm` the constant's place holds a register; `soe` adds another.
            fields.push(field("constant", Input, 32, 7).by(flags([17, 14])));
            fields.push(offset.by(flags([17, 14])));
            (0b11_0000, bits(18, 8))
        }
        _ => {
            fields.push(offset);
            (0b11_1101, if family >= Gfx12 { bits(13, 6) } else { bits(18, 8) })
        }
    };
    let offset = bits(32, if family >= Gfx12 { 24 } else { 21 });
    let encoding = encoding("smem", (prefix, 6), 2, opcode).with(fields);
    Encoding { offset, ..encoding.hinted([flag(16), flag(17), Switch(bits(57, 7), family.null())]) }
}

fn shared(family: Family) -> Encoding {
    let acc = || flags((family == Gfx9).then_some(25));
    let gds = if family <= Gfx9 { 16 } else { 17 };
    encoding("ds", (0b11_0110, 6), 2, bits(gds + 1, 8)).hinted([flag(gds)]).with([
        field("dst", Result, 56, 8).by(acc()),
        field("address", Address, 32, 8).by(acc()),
        field("data0", Input, 40, 8).by(acc()).bank(1),
        field("data1", Input, 48, 8).by(acc()).bank(2),
    ])
}

fn export(family: Family) -> Encoding {
    let prefix = if family <= Gfx9 { 0b11_0001 } else { 0b11_1110 };
    let sources = ["src0", "src1", "src2", "src3"].into_iter().zip(0..);
    // A bit enables each source, and `compr` packs two into one.
    let fields =
        sources.map(|(name, n)| field(name, Input, 32 + 8 * n, 8).by(flags([0, 1, 2, 3, 10])));
    encoding("exp", (prefix, 6), 2, bits(0, 0)).with(fields)
}

const SEGMENTS: [&str; 3] = ["flat", "scratch", "global"];

fn flat(family: Family) -> Vec<Encoding> {
    let (segment, returns) = if family == Gfx11 { (16, 14) } else { (14, 16) };
    let no_base = Switch(bits(48, 7), family.null());
    // Bit 13 is `lds` or `sve`, and bit 55 `acc` or `sve`. gfx10.3 has a code for no address at all.
    let mut addressing = vec![no_base, flag(13), flag(55)];
    addressing.extend((family == Gfx10).then_some(Switch(no_base.0, 127)));
    let fields = [
        field("dst", Result, 56, 8).by(flags([returns, 13, 55])),
        field("address", Address, 32, 8).by(addressing),
        field("data", Input, 40, 8).by(flags([55])),
        field("base", Base, 48, 7),
    ];
    let offset = bits(0, if family == Gfx10 { 12 } else { 13 });
    let in_segment = |(name, number)| {
        let encoding = encoding(name, (0b11_0111, 6), 2, bits(18, 7)).with(fields.clone());
        let encoding = encoding.marked(Switch(bits(segment, 2), number));
        Encoding { offset, ..encoding.hinted([no_base, flag(returns), flag(13)]) }
    };
    SEGMENTS.into_iter().zip(0..).map(in_segment).collect()
}

fn wide_flat(family: Family) -> Vec<Encoding> {
    let (no_base, returns) = (Switch(bits(0, 7), family.null()), flag(52));
    let fields = [
        field("dst", Result, 32, 8).by(vec![returns]),
        field("address", Address, 64, 8).by(vec![no_base, flag(49)]),
        field("data", Input, 55, 8).bank(1),
        field("base", Base, 0, 7),
    ];
    let in_segment = |(name, prefix)| {
        let encoding = encoding(name, (prefix, 8), 3, bits(14, 8)).with(fields.clone());
        Encoding { offset: bits(72, 24), ..encoding.hinted([no_base, returns]) }
    };
    SEGMENTS.into_iter().zip(0b1110_1100..).map(in_segment).collect()
}

fn buffers(family: Family) -> Vec<Encoding> {
    // `offen` and `idxen`; then `tfe`, which gfx90a makes `acc`, and `lds`.
    let (addressing, tfe) = if family == Gfx11 { ([54, 55], 53) } else { ([12, 13], 55) };
    let fields = |lds: Option<u8>| {
        [
            field("data", Data, 40, 8).by(flags([tfe].into_iter().chain(lds))),
            field("address", Address, 32, 8).by(flags(addressing)),
            field("resource", Input, 48, 5).step(4),
            field("base", Base, 56, 8),
        ]
    };
    let untyped = encoding("mubuf", (0b11_1000, 6), 2, bits(18, 8))
        .with(fields((family != Gfx11).then_some(16)))
        .hinted(flags([14, 16]));
    let typed = |opcode| encoding("mtbuf", (0b11_1010, 6), 2, opcode).with(fields(None));
    let typed =
        if family == Gfx10 { typed(bits(16, 3)).high_opcode_bit(53) } else { typed(bits(15, 4)) };
    [untyped, typed].map(|encoding| Encoding { offset: bits(0, 12), ..encoding }).into()
}

fn wide_buffer() -> Encoding {
    encoding("vbuffer", (0b11_0001, 6), 3, bits(14, 8)).hinted(flags([52, 55])).with([
        field("data", Data, 32, 8).by(flags([22])),
        field("address", Address, 64, 8).by(flags([62, 63])),
        field("resource", Input, 41, 7),
        field("base", Base, 0, 7),
    ])
}
