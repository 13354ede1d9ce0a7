//! The encodings of image operations, whose widths follow `dmask`, `tfe`, `d16`, `dim` and `a16`.

use super::Family::{self, *};
use super::Role::{Address, Data, Input};
use super::{Encoding, Field, Switch, bits, encoding, field, flag, flags};

const ADDRESSES: [&str; 13] =
    ["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8", "a9", "a10", "a11", "a12"];

pub(super) fn encodings(family: Family) -> Vec<Encoding> {
    match family {
        Gfx8 | Gfx9 => vec![narrow(family, "mimg", 0)],
        Gfx10 => {
            let names = ["mimg", "nsa1", "nsa2", "nsa3"].into_iter().zip(0..);
            let sized = |(name, n)| narrow(family, name, n).marked(Switch(bits(1, 2), n.into()));
            names.map(sized).collect()
        }
        Gfx11 => vec![narrow(family, "mimg", 0).marked(Switch(bits(0, 1), 0)), {
            narrow(family, "nsa1", 1).marked(flag(0))
        }],
        Gfx12 | Gfx125 => wide(),
    }
}

fn addresses(places: impl Iterator<Item = u8>, switches: &[u8]) -> impl Iterator<Item = Field> {
    let switches = flags(switches.iter().copied());
    ADDRESSES
        .into_iter()
        .zip(places)
        .map(move |(name, at)| field(name, Address, at, 8).by(switches.clone()))
}

/// Each extra word holds four more addresses.
fn narrow(family: Family, name: &'static str, extra_words: u8) -> Encoding {
    let (addressing, [tfe, d16], sampler, unorm): (&[u8], _, _, _) = match family {
        Gfx8 | Gfx9 => (&[], [16, 63], 53, 12),
        Gfx10 => (&[3, 4, 5, 62], [16, 63], 53, 12),
        _ => (&[2, 3, 4, 16], [53, 17], 58, 7),
    };
    let fields = [
        field("data", Data, 40, 8).by(flags([8, 9, 10, 11, tfe, d16])),
        field("resource", Input, 48, 5).step(4),
        field("sampler", Input, sampler, 5).step(4),
    ];
    let places = [32].into_iter().chain((0..4 * extra_words).map(|n| 64 + 8 * n));
    let opcode = bits(18, if family == Gfx11 { 8 } else { 7 });
    let encoding = encoding(name, (0b11_1100, 6), 2 + extra_words, opcode)
        .with(fields.into_iter().chain(addresses(places, addressing)))
        .hinted([Switch(bits(8, 4), 15), flag(unorm), flag(15)]);
    if family == Gfx11 { encoding } else { encoding.high_opcode_bit(0) }
}

fn wide() -> Vec<Encoding> {
    let common = |name, prefix, tfe, more: Vec<Field>, places: &[u8]| {
        let fields = [
            field("data", Data, 32, 8).by(flags([22, 23, 24, 25, tfe, 5])),
            field("resource", Input, 41, 7),
        ];
        let addresses = addresses(places.iter().copied(), &[0, 1, 2, 6]);
        encoding(name, (prefix, 6), 3, bits(14, 8))
            .with(fields.into_iter().chain(more).chain(addresses))
            .hinted([Switch(bits(22, 4), 15), flag(4)])
    };
    // gfx12.5's tensor operations are image operations with scalar addresses and fixed bits.
    let tensor = [Switch(bits(22, 4), 1), flag(0), Switch(bits(56, 8), 124)];
    vec![
        common("vimage", 0b11_0100, 55, Vec::new(), &[64, 72, 80, 88, 56]).hinted(tensor),
        common("vsample", 0b11_1001, 3, vec![field("sampler", Input, 55, 7)], &[64, 72, 80, 88]),
    ]
}
