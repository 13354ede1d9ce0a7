//! Damaged copies of a good file, for seeded robustness tests.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Random;

/// Far above what any test needs, and below what a damaged 32-bit size would ask for.
const MOST_MEMORY: u64 = 0x7fff_0000;

const EDGE_VALUES: &[u64] =
    &[0, 1, 0x7f, 0xff, 0xff00, 0xffff, 0x7fff_ffff, 0xffff_ffff, 1 << 40, 1 << 63, u64::MAX];

/// An endless, repeatable series of copies of `original`, each damaged in up to four places.
///
/// It also caps the memory of the process, so that an allocation sized by a damaged field fails
/// even if its pages are never touched.
pub fn mutations(original: &[u8], seed: u64) -> impl Iterator<Item = Vec<u8>> {
    let limit = getrlimit(Resource::Data);
    let current = Some(limit.current.unwrap_or(u64::MAX).min(MOST_MEMORY));
    setrlimit(Resource::Data, Rlimit { current, ..limit }).expect("a limit can be lowered");
    let mut random = Random::new(seed);
    std::iter::repeat_with(move || {
        let mut bytes = original.to_vec();
        for _ in 0..=random.below(4) {
            if !bytes.is_empty() {
                damage(&mut bytes, &mut random);
            }
        }
        bytes
    })
}

fn damage(bytes: &mut Vec<u8>, random: &mut Random) {
    let at = random.below(bytes.len());
    let end = bytes.len().min(at + 1 + random.below(32));
    match random.below(16) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        3..=5 => bytes[at] ^= 1 << random.below(8),
        6..=8 => bytes[at] = random.bits() as u8,
        9..=10 => bytes[at] = bytes[random.below(bytes.len())],
        _ => {
            let width = 1 << random.below(4);
            let value = random.pick(EDGE_VALUES).to_le_bytes();
            let field = bytes[at / width * width..].iter_mut();
            field.zip(&value[..width]).for_each(|(byte, &new)| *byte = new);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_damaged_size_cannot_be_allocated() {
        drop(super::mutations(b"", 0));
        assert!(std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(0x7fff_ffff).is_err());
    }
}
