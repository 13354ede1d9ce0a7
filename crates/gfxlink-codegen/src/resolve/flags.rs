//! Module flags. Every unit gets those of the whole program, merged as LTO merges them.

use gfxlink_abi::sort::Sort;

use crate::error::{Error, Result};
use crate::read::{File, Flag};

const MUST_AGREE: u8 = 1;
const OVERRIDE: u8 = 4;
const MAXIMUM: u8 = 7;
const MINIMUM: u8 = 8;
/// Requirements on other flags, and lists that would name what a unit lacks.
const NOT_MERGED: [u8; 3] = [3, 5, 6];
/// These tell LTO how to treat the original files.
const ABOUT_THE_FILE: [&str; 3] = ["ThinLTO", "EnableSplitLTOUnit", "UnifiedLTO"];

pub(super) fn merge(files: &[&File]) -> Result<Vec<Flag>> {
    let mut merged: Vec<(Flag, &File)> = Vec::new();
    for &file in files {
        for flag in &file.index.flags {
            if NOT_MERGED.contains(&flag.behavior) || ABOUT_THE_FILE.contains(&&*flag.name) {
                continue;
            }
            let Some((known, origin)) = merged.iter_mut().find(|it| it.0.name == flag.name) else {
                merged.push((flag.clone(), file));
                continue;
            };
            let [new, old] =
                [flag, known].map(|it| it.value.rsplit(' ').next()?.parse::<i64>().ok());
            let replaces = match (known.behavior, flag.behavior) {
                (OVERRIDE, _) => false,
                (_, OVERRIDE) => true,
                (MAXIMUM, _) | (_, MAXIMUM) => new > old,
                (MINIMUM, _) | (_, MINIMUM) => new < old,
                (MUST_AGREE, _) if flag.value != known.value => {
                    let Flag { name, value, .. } = flag;
                    let cause = format!(
                        "its `{name}` is `{value}`, but that of {} is `{}`: compile both alike",
                        origin.label(),
                        known.value
                    );
                    return Err(Error::input(file.label(), cause));
                }
                _ => false,
            };
            if replaces {
                (*known, *origin) = (flag.clone(), file);
            }
        }
    }
    let mut flags: Vec<_> = merged.into_iter().map(|(flag, _)| flag).collect();
    flags.order_by(|flag| flag.name.clone());
    Ok(flags)
}
