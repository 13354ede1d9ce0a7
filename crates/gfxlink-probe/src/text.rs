//! Reads the text of one instruction, as LLVM prints it.

use gfxlink_isa::{File, Registers};

/// The mnemonic without a suffix for the encoding; both, for a dual operation.
pub(crate) fn mnemonic(text: &str) -> String {
    let names = text.split("::").filter_map(|operation| operation.split_whitespace().next());
    let bare = names.map(|name| {
        let suffixes = ["_dpp", "_sdwa", "_e32", "_e64"];
        suffixes.iter().fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name))
    });
    bare.collect::<Vec<_>>().join("::")
}

/// The registers in it, each with whether it is the high half of one.
pub(crate) fn registers(text: &str) -> Vec<(Registers, bool)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut found: Vec<(Registers, bool)> = Vec::new();
    for (at, letter) in text.match_indices(['v', 'a', 's']) {
        let Some((first, last, rest)) = numbers(&text[at + 1..]) else { continue };
        if text[..at].ends_with(is_word) || rest.starts_with(is_word) {
            continue;
        }
        // gfx12.5's full number follows the low bits in a comment: `v1 /*v257*/`.
        if text[..at].ends_with("/*") {
            found.pop();
        }
        let file = match letter {
            "v" => File::Vector,
            "a" => File::Accumulator,
            _ => File::Scalar,
        };
        // `a16` is also a modifier, of image operations.
        if file != File::Accumulator
            || !text.starts_with("image_")
            || first != 16
            || text[..at].ends_with(", ")
            || !text[..at].contains(',')
        {
            found
                .push((Registers { file, first, count: last - first + 1 }, rest.starts_with(".h")));
        }
    }
    found
}

/// `7` or `[4:7]`, and what follows.
fn numbers(text: &str) -> Option<(u16, u16, &str)> {
    if let Some(range) = text.strip_prefix('[') {
        let (range, rest) = range.split_once(']')?;
        let (first, last) = range.split_once(':')?;
        return Some((first.parse().ok()?, last.parse().ok()?, rest));
    }
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - rest.len()].parse().ok()?;
    Some((number, number, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(text: &str) -> String {
        registers(text).iter().map(|(registers, _)| format!("{registers} ")).collect()
    }

    #[test]
    fn only_whole_words_are_registers() {
        assert_eq!(listed("v_fma_f64 v[2:3], -|s[4:5]|, a7, vcc attr4.x"), "v[2:3] s[4:5] a7 ");
        assert_eq!(listed("image_load a16, v1, s[0:7] dmask:0x1 a16"), "a16 v1 s[0:7] ");
        assert_eq!(listed("v_mov_b32_e32 v1 /*v257*/, v2"), "v257 v2 ");
    }

    #[test]
    fn a_mnemonic_loses_its_encoding() {
        assert_eq!(mnemonic("v_add_f32_e64_dpp v0, v1, v2"), "v_add_f32");
        assert_eq!(mnemonic("v_dual_a v0, v1 :: v_dual_b v3, v2"), "v_dual_a::v_dual_b");
    }
}
