//! A module's target triple.
//!
//! Clang replaces it with the one on its command line, so it must be known before clang is asked
//! for the text. It stands in one of the first records of the bitcode's module block.

const WRAPPER: &[u8] = b"\xde\xc0\x17\x0b";
const MODULE_BLOCK: u64 = 8;
const TRIPLE_RECORD: u64 = 2;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;

/// Whether it is a triple for AMD GPUs under HSA.
pub(crate) fn is_ours(triple: &str) -> bool {
    (triple.starts_with("amdgcn-") || triple.starts_with("amdgpu")) && triple.contains("-amdhsa")
}

/// From LLVM 24 on, a triple such as `amdgpu9.0a-amd-amdhsa` names the processor. One that names a
/// whole family, such as `amdgpu10.3`, also serves for libraries, so it settles nothing.
pub(crate) fn processor(triple: &str) -> Option<String> {
    let (major, minor) = triple.strip_prefix("amdgpu")?.split('-').next()?.split_once('.')?;
    (minor.len() == 2).then(|| format!("gfx{major}{minor}"))
}

pub(super) fn of_bitcode(mut bytes: &[u8]) -> Option<String> {
    if bytes.starts_with(WRAPPER) {
        bytes = bytes.get(u32::from_le_bytes(*bytes.get(8..)?.first_chunk()?) as usize..)?;
    }
    let (mut bits, mut width) = (Bits { bytes, at: 32 }, 2);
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
                let (code, count) = (bits.variable(6)?, bits.variable(6)?);
                let fields = (0..count).map(|_| bits.variable(6).map(|it| char::from(it as u8)));
                let text = fields.collect::<Option<String>>()?;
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

impl Bits<'_> {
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

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_whole_version_names_a_processor() {
        let triples = [
            "amdgpu9.0a-amd-amdhsa",
            "amdgpu11.00-amd-amdhsa",
            "amdgpu10.3-amd-amdhsa",
            "amdgcn-amd-amdhsa",
        ];
        let names = triples.map(super::processor);
        assert_eq!(
            names.each_ref().map(Option::as_deref),
            [Some("gfx90a"), Some("gfx1100"), None, None]
        );
    }
}
