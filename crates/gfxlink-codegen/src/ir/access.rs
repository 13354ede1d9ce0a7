//! Whether a function reads a variable, writes it, or lets its address get away.
//!
//! The address is followed through the instructions that only make another pointer into the same
//! variable. Any use that is not known to be a plain load or store counts as an escape.

use std::ops::BitOrAssign;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::lexer::{sigils, tokens};
use super::references::is_debug_record;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Access(u8);

impl Access {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const READ: Self = Self(1);
    pub(crate) const WRITE: Self = Self(2);
    /// Anything may happen to it, and its address may be compared.
    pub(crate) const ESCAPE: Self = Self(7);

    pub(crate) fn is_within(self, allowed: Self) -> bool {
        self.0 & !allowed.0 == 0
    }
}

impl BitOrAssign for Access {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// How a body uses each of these variables.
pub(crate) fn accesses(body: &str, variables: &[&str]) -> Vec<Access> {
    if variables.is_empty() {
        return Vec::new();
    }
    let mut users = HashMap::<&str, Vec<&str>>::default();
    for line in body.lines().filter(|line| !is_debug_record(line)) {
        let operands = sigils(line).filter(|span| !line[span.end..].starts_with(" = "));
        operands.for_each(|span| users.entry(&line[span]).or_default().push(line));
    }
    let follow = |&variable: &&str| {
        let (mut access, mut pending, mut seen) =
            (Access::NONE, vec![variable], HashSet::default());
        while let Some(pointer) = pending.pop().filter(|_| access != Access::ESCAPE) {
            for line in users.get(pointer).into_iter().flatten() {
                match effect(line, pointer) {
                    Effect::Accesses(kind) => access |= kind,
                    Effect::Derives(new) => pending.extend(seen.insert(new).then_some(new)),
                }
            }
        }
        access
    };
    variables.iter().map(follow).collect()
}

enum Effect<'a> {
    Accesses(Access),
    /// The instruction's result points into the variable too.
    Derives(&'a str),
}

fn effect<'a>(line: &'a str, pointer: &str) -> Effect<'a> {
    let all: Vec<_> = tokens(line).collect();
    let (result, words) = match &all[..] {
        [result, equals, rest @ ..] if equals.text == "=" => (Some(result.text), rest),
        words => (None, words),
    };
    let escape = Effect::Accesses(Access::ESCAPE);
    if words.iter().any(|word| matches!(word.text, "volatile" | "ptrtoint" | "ptrtoaddr" | "icmp"))
    {
        return escape;
    }
    // The kind of access by each operand, where those at this depth are separated by commas.
    let by_operand = |depth: u32, kinds: &[Access]| {
        let (mut operand, mut access) = (0, Access::NONE);
        for word in words {
            operand += usize::from(word.depth == depth && word.text == ",");
            if word.text == pointer {
                access |= kinds.get(operand).copied().unwrap_or(Access::ESCAPE);
            }
        }
        Effect::Accesses(access)
    };
    let callee = words.iter().find(|word| word.is_global() && word.depth == 0);
    let calls =
        |prefix| callee.is_some_and(|it| it.text.starts_with(prefix)) && !line.contains("i1 true");
    match (words.first().map_or("", |word| word.text), result) {
        ("load", _) => by_operand(0, &[Access::ESCAPE, Access::READ]),
        ("store", _) => by_operand(0, &[Access::ESCAPE, Access::WRITE]),
        ("getelementptr" | "addrspacecast" | "phi" | "select", Some(new)) => Effect::Derives(new),
        ("call" | "tail", _) if calls("@llvm.memcpy.") || calls("@llvm.memmove.") => {
            by_operand(1, &[Access::WRITE, Access::READ])
        }
        ("call" | "tail", _) if calls("@llvm.memset.") => by_operand(1, &[Access::WRITE]),
        _ => escape,
    }
}
