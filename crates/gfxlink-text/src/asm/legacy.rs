//! Old spellings, in the form that today's LLVM takes.

use std::borrow::Cow;

use super::platform::Platform;

/// Instructions of gfx8 that LLVM 6 renamed. Each new name has `u` for the `i`.
const RENAMED_ON_GFX8: [&str; 3] = ["v_add_i32", "v_sub_i32", "v_subrev_i32"];

/// Sun's section flags, which LLVM printed up to release 16.
const SUN_FLAGS: [(&str, char); 4] =
    [("#alloc", 'a'), ("#write", 'w'), ("#execinstr", 'x'), ("#exclude", 'e')];

/// Version 2's counts of the registers that a kernel has named so far, and today's.
const COUNTERS: [(&str, &str); 2] = [
    (".kernel.sgpr_count", ".amdgcn.next_free_sgpr"),
    (".kernel.vgpr_count", ".amdgcn.next_free_vgpr"),
];

const MACHINE_VERSION: &str = ".option.machine_version_";

/// The symbols that assemblers defined for version 2, if the code uses them.
pub(super) fn predefined_symbols(code: &str, platform: &Platform) -> Option<String> {
    let is_wanted = platform.version == 2 && code.contains(MACHINE_VERSION);
    let numbers = platform.isa_version(0).ok().filter(|_| is_wanted)?;
    let parts = ["major", "minor", "stepping"].into_iter().zip(numbers);
    Some(parts.map(|(part, number)| format!(".set {MACHINE_VERSION}{part}, {number}\n")).collect())
}

/// What starts the counts again at each kernel, if the code uses them.
pub(super) fn counter_reset(code: &str, platform: &Platform) -> Option<String> {
    let is_wanted = platform.version == 2 && COUNTERS.iter().any(|(old, _)| code.contains(old));
    is_wanted.then(|| COUNTERS.map(|(_, new)| format!(".set {new}, 0")).join("\n"))
}

/// An expression or a line, with today's names for the counts.
pub(super) fn with_new_counters<'t>(text: &'t str, platform: &Platform) -> Cow<'t, str> {
    let mut text = Cow::Borrowed(text);
    for (old, new) in COUNTERS {
        if platform.version == 2 && text.contains(old) && !text.contains('"') {
            text = text.replace(old, new).into();
        }
    }
    text
}

/// A line of the user's. As far as possible, its words stay in their columns.
pub(super) fn modernised<'t>(line: &'t str, platform: &Platform) -> Cow<'t, str> {
    let word = line.split_whitespace().find(|word| !word.ends_with(':')).unwrap_or_default();
    let is_gfx8 = platform.target.is_some_and(|target| target.processor.generation() == 8);
    let is_form_of = |old: &&str| {
        let suffix = word.strip_prefix(old);
        suffix.is_some_and(|suffix| ["", "_e32", "_e64", "_sdwa", "_dpp"].contains(&suffix))
    };
    let changed = if word == ".section" {
        with_quoted_flags(line)
    } else if word.starts_with("buffer_load_") {
        without_lds_destination(line, word)
    } else {
        let old = RENAMED_ON_GFX8.into_iter().find(|old| is_gfx8 && is_form_of(old));
        old.map(|old| line.replacen(old, &old.replace("_i", "_u"), 1))
    };
    changed.map_or_else(|| with_new_counters(line, platform), Cow::Owned)
}

fn with_quoted_flags(line: &str) -> Option<String> {
    let (name, _) = line.split_once('#').filter(|(name, _)| name.trim_end().ends_with(','))?;
    let flags = SUN_FLAGS.iter().filter(|(word, _)| line.contains(word));
    Some(format!("{name}\"{}\"", flags.map(|(_, letter)| letter).collect::<String>()))
}

/// Up to LLVM 14, a load into LDS named a VGPR that it never wrote. The buffer's four SGPRs were
/// then the third operand, and are now the second.
fn without_lds_destination(line: &str, mnemonic: &str) -> Option<String> {
    let (before, operands) = line.split_at(line.rfind(mnemonic)? + mnemonic.len());
    let (destination, rest) = operands.split_once(',')?;
    let (address, later) = rest.split_once(',')?;
    let is_old = address.trim_start().starts_with('v') || address.trim() == "off";
    let is_to_lds = later.split([' ', '\t', '\n', ',']).any(|word| word == "lds");
    (is_old && is_to_lds).then(|| format!("{before}{}{rest}", " ".repeat(destination.len() + 1)))
}
