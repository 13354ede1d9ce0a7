//! The two facts of a bitcode file that must be known before clang is asked for its text: which
//! clang can read it, and its triple, which clang replaces with the one on its command line.

const WRAPPER: &[u8] = b"\xde\xc0\x17\x0b";
const MODULE_BLOCK: u64 = 8;
const TRIPLE_RECORD: u64 = 2;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const SIX_BIT: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// The major version of the LLVM that wrote it. The first record is a text such as `LLVM23.1.3`.
pub(crate) fn producer(bytes: &[u8]) -> Option<u32> {
    let mut bits = Bits::after_magic(bytes)?;
    let (_, _, width) = (bits.fixed(2)?, bits.variable(8)?, bits.variable(4)?.min(32));
    bits.at = bits.at.next_multiple_of(32) + 32;
    bits.fixed(width).filter(|&kind| kind == DEFINE_ABBREVIATION)?;
    (0..bits.variable(5)?).try_for_each(|_| bits.skip_operand())?;
    let text: String = match bits.fixed(width)? {
        PLAIN_RECORD => bits.plain_record()?.1,
        _ => {
            let letters =
                (0..bits.variable(6)?).map(|_| Some(char::from(SIX_BIT[bits.fixed(6)? as usize])));
            letters.collect::<Option<_>>()?
        }
    };
    text.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

pub(super) fn triple(bytes: &[u8]) -> Option<String> {
    let (mut bits, mut width) = (Bits::after_magic(bytes)?, 2);
    loop {
        match bits.fixed(width)? {
            ENTER_BLOCK => {
                let (block, inner_width) = (bits.variable(8)?, bits.variable(4)?);
                bits.at = bits.at.next_multiple_of(32);
                let words = bits.fixed(32)?;
                match block {
                    MODULE_BLOCK if inner_width <= 32 => width = inner_width,
                    _ => bits.at += words * 32,
                }
            }
            DEFINE_ABBREVIATION => (0..bits.variable(5)?).try_for_each(|_| bits.skip_operand())?,
            PLAIN_RECORD => {
                let (code, text) = bits.plain_record()?;
                if code == TRIPLE_RECORD {
                    return Some(text);
                }
            }
            _ => return None,
        }
    }
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: u64,
}

impl<'a> Bits<'a> {
    fn after_magic(mut bytes: &'a [u8]) -> Option<Self> {
        if bytes.starts_with(WRAPPER) {
            bytes = bytes.get(u32::from_le_bytes(*bytes.get(8..)?.first_chunk()?) as usize..)?;
        }
        Some(Self { bytes, at: 32 })
    }

    /// A record's code, and its fields as text.
    fn plain_record(&mut self) -> Option<(u64, String)> {
        let (code, count) = (self.variable(6)?, self.variable(6)?);
        let fields = (0..count).map(|_| self.variable(6).map(|it| char::from(it as u8)));
        Some((code, fields.collect::<Option<_>>()?))
    }

    fn fixed(&mut self, width: u64) -> Option<u64> {
        (0..width).try_fold(0, |value, bit| {
            let byte = self.bytes.get((self.at / 8) as usize)? >> (self.at % 8);
            self.at += 1;
            Some(value | u64::from(byte & 1) << bit)
        })
    }

    /// A number in chunks, each with a top bit that says whether more follow.
    fn variable(&mut self, width: u64) -> Option<u64> {
        let (mut value, more) = (0, 1 << (width - 1));
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Some(value);
            }
        }
        None
    }

    /// An abbreviation's operand is a literal, or an encoding; the first two of those have a width.
    fn skip_operand(&mut self) -> Option<()> {
        if self.fixed(1)? == 1 {
            self.variable(8)?;
        } else if matches!(self.fixed(3)?, 1 | 2) {
            self.variable(5)?;
        }
        Some(())
    }
}
