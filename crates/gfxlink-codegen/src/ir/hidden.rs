//! Which of a kernel's hidden arguments a function reads, from code object version 5 on.
//!
//! The pointer to them is followed through constant offsets to its loads. Any other use of it
//! counts as a need for all.

use std::ops::{BitOr, Range};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::lexer::{sigils, tokens};
use super::references::Uses;

const POINTER: &str = "@llvm.amdgcn.implicitarg.ptr";
const QUEUE: &str = "@llvm.amdgcn.queue.ptr";

/// The attribute that says of a kernel that it needs none of these bytes.
const PARTS: [(&str, Range<u64>); 7] = [
    ("amdgpu-no-implicitarg-ptr", 0..u64::MAX),
    ("amdgpu-no-hostcall-ptr", 80..88),
    ("amdgpu-no-multigrid-sync-arg", 88..96),
    ("amdgpu-no-heap-ptr", 96..104),
    ("amdgpu-no-default-queue", 104..112),
    ("amdgpu-no-completion-action", 112..120),
    ("amdgpu-no-queue-ptr", 192..208),
];

/// A set of those parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct HiddenArguments(u8);

impl BitOr for HiddenArguments {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl HiddenArguments {
    pub(crate) const ALL: Self = Self((1 << PARTS.len()) - 1);

    pub(crate) fn read_by(body: &str, uses: &Uses) -> Self {
        let calls = |name| uses.globals.iter().any(|used| used.global == name);
        let queue = if calls(QUEUE) { Self::at(200..208) } else { Self::default() };
        queue | if calls(POINTER) { follow(body).unwrap_or(Self::ALL) } else { Self::default() }
    }

    fn at(bytes: Range<u64>) -> Self {
        let overlaps = |part: &Range<u64>| part.start < bytes.end && bytes.start < part.end;
        Self((0..).zip(&PARTS).map(|(bit, (_, part))| u8::from(overlaps(part)) << bit).sum())
    }

    /// The attributes that keep the other parts out of a kernel.
    pub(crate) fn attributes(self) -> impl Iterator<Item = &'static str> {
        (0..).zip(&PARTS).filter(move |(bit, _)| self.0 >> bit & 1 == 0).map(|(_, part)| part.0)
    }
}

fn follow(body: &str) -> Option<HiddenArguments> {
    let (mut definitions, mut users) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
    for line in body.lines().filter(|line| !line.trim_start().starts_with('#')) {
        for span in sigils(line) {
            match line[span.end..].strip_prefix(" = ") {
                Some(instruction) => _ = definitions.insert(&line[span], instruction),
                None => users.entry(&line[span]).or_default().push(line),
            }
        }
    }
    let words =
        |text| tokens(text).filter(|it| it.depth == 0).map(|it| it.text).collect::<Vec<_>>();
    let steps = |index: &str| match definitions.get(index).map(|it| words(it)).as_deref() {
        Some(["select", "i1", _, ",", _, first, ",", _, second, ..]) => {
            Some([first.parse().ok()?, second.parse().ok()?])
        }
        _ => index.parse::<u32>().ok().map(|step| [step; 2]),
    };

    let starts = users
        .get(POINTER)
        .into_iter()
        .flatten()
        .map(|line| Some((tokens(line).next()?.text, 0..0)));
    let mut pending: Vec<(_, Range<u64>)> = starts.collect::<Option<_>>()?;
    let mut read = HiddenArguments::at(0..1);
    // Only unreachable code can derive a pointer from itself.
    for _ in 0..body.len() {
        let Some((pointer, offsets)) = pending.pop() else { return Some(read) };
        for line in users.get(pointer).into_iter().flatten() {
            let all = words(line);
            let operand = all.iter().position(|&word| word == pointer)?;
            match (&all[..operand], &all[operand + 1..]) {
                ([_, "=", "load", kind, ..], _) => {
                    let bits = if *kind == "ptr" {
                        64
                    } else {
                        kind.strip_prefix('i')?.parse::<u32>().ok()?
                    };
                    read = read
                        | HiddenArguments::at(
                            offsets.start..offsets.end + u64::from(bits.div_ceil(8)),
                        );
                }
                (
                    [new, "=", "getelementptr", .., "i8", ",", "ptr", "addrspace", "(", ")"],
                    [",", _, index, ..],
                ) => {
                    let [a, b] = steps(index)?.map(u64::from);
                    pending.push((new, offsets.start + a.min(b)..offsets.end + a.max(b)));
                }
                _ => return None,
            }
        }
    }
    None
}
