//! Whether a function reads a variable, writes it, or lets its address get away.
//!
//! The address is followed through the instructions that only make another pointer into the same
//! variable. Any use that is not known to be a plain load or store counts as an escape.
//!
//! What is loaded from the variable is followed too. That tells whether a table stays unwritten when
//! its address is in a structure, as C libraries often have it.

use std::ops::BitOrAssign;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::lexer::{Token, sigils, split_result, tokens};
use super::module::Module;
use super::references::is_debug_record;

/// What makes one integer of others.
const ARITHMETIC: [&str; 15] = [
    "add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "zext", "sext", "trunc", "phi",
    "select", "freeze",
];
const EXTREMES: [&str; 4] = ["@llvm.smax.", "@llvm.smin.", "@llvm.umax.", "@llvm.umin."];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Access(u8);

impl Access {
    pub(crate) const NONE: Self = Self(0);
    /// It is read, and any pointer that it holds is only read through.
    pub(crate) const DEEP_READ: Self = Self(1);
    /// It is read, and a pointer that it holds may go anywhere.
    pub(crate) const READ: Self = Self(3);
    pub(crate) const WRITE: Self = Self(4);
    /// Its address is in a variable's first value, as a pointer, and goes wherever that is taken.
    pub(crate) const HELD: Self = Self(8);
    /// It is read, and its address may be compared.
    pub(crate) const UNWRITTEN: Self = Self(16 | Self::READ.0);
    /// Anything may happen to it.
    pub(crate) const ESCAPE: Self = Self(63);

    pub(crate) fn is_within(self, allowed: Self) -> bool {
        self.0 & !allowed.0 == 0
    }

    /// What is left if the variables that hold its address are only read through.
    pub(crate) fn read_where_held(self) -> Self {
        Self(self.0 & !Self::HELD.0 | Self::UNWRITTEN.0)
    }
}

impl BitOrAssign for Access {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// How a body uses each of these variables.
pub(crate) fn accesses(module: &Module, body: &str, variables: &[&str]) -> Vec<Access> {
    if variables.is_empty() {
        return Vec::new();
    }
    let mut users = Users::default();
    for line in body.lines().filter(|line| !is_debug_record(line)) {
        let operands = sigils(line).filter(|span| !line[span.end..].starts_with(" = "));
        operands.for_each(|span| users.entry(&line[span]).or_default().push(line));
    }
    let of_variable = |&variable: &&str| {
        let Found { mut access, pointers, integers } = follow(module, &users, vec![variable]);
        if !(pointers.is_empty() && integers.is_empty()) {
            let line = |at: u32| module.globals[at as usize].header.line;
            let holds_addresses =
                module.position(variable).is_some_and(|at| line(at)[1..].contains('@'));
            let is_deep = holds_addresses
                && follow(module, &users, pointers).access.is_within(Access::UNWRITTEN)
                && only_count(&users, integers);
            access |= if is_deep { Access::DEEP_READ } else { Access::READ };
        }
        access
    };
    variables.iter().map(of_variable).collect()
}

/// The lines that use each value or global.
type Users<'a> = HashMap<&'a str, Vec<&'a str>>;

/// What is loaded through some pointers, and what else is done with them.
#[derive(Default)]
struct Found<'a> {
    pointers: Vec<&'a str>,
    integers: Vec<&'a str>,
    access: Access,
}

fn follow<'a>(module: &Module, users: &Users<'a>, mut pending: Vec<&'a str>) -> Found<'a> {
    let (mut found, mut seen) = (Found::default(), HashSet::default());
    while let Some(pointer) = pending.pop().filter(|_| found.access != Access::ESCAPE) {
        for line in users.get(pointer).into_iter().flatten() {
            match effect(module, line, pointer) {
                Effect::Accesses(kind) => found.access |= kind,
                Effect::Derives(new) => pending.extend(seen.insert(new).then_some(new)),
                Effect::LoadsPointer(new) => found.pointers.push(new),
                Effect::LoadsInteger(new) => found.integers.push(new),
            }
        }
    }
    found
}

enum Effect<'a> {
    Accesses(Access),
    /// The instruction's result points into the variable too.
    Derives(&'a str),
    LoadsPointer(&'a str),
    LoadsInteger(&'a str),
}

fn effect<'a>(module: &Module, line: &'a str, pointer: &str) -> Effect<'a> {
    let all: Vec<_> = tokens(line).collect();
    let (result, words) = split_result(&all);
    let escape = Effect::Accesses(Access::ESCAPE);
    if words.iter().any(|word| matches!(word.text, "volatile" | "ptrtoint" | "ptrtoaddr" | "icmp"))
    {
        return escape;
    }
    // The kind of access by each operand, where those at this depth are separated by commas.
    let by_operand = |words: &[Token], depth: u32, kinds: &[Access]| {
        let (mut operand, mut access) = (0, Access::NONE);
        for word in words {
            operand += usize::from(word.depth == depth && word.text == ",");
            if word.text == pointer {
                access |= kinds.get(operand).copied().unwrap_or(Access::ESCAPE);
            }
        }
        Effect::Accesses(access)
    };
    match (words.first().map_or("", |word| word.text), result) {
        ("load", new) => match (words.get(1).map(|word| word.text), new) {
            (Some("ptr"), Some(new)) => Effect::LoadsPointer(new),
            (Some("i8" | "i16" | "i32" | "i64"), Some(new)) => Effect::LoadsInteger(new),
            _ => Effect::Accesses(Access::READ),
        },
        ("store", _) => by_operand(words, 0, &[Access::ESCAPE, Access::WRITE]),
        ("getelementptr" | "addrspacecast" | "phi" | "select", Some(new)) => Effect::Derives(new),
        ("call" | "tail", _) => match parameters(module, line, words) {
            Some((arguments, kinds)) => by_operand(arguments, 1, &kinds),
            None => escape,
        },
        _ => escape,
    }
}

/// Whether these integers only count and index. Any other may be part of a pointer, as in a union.
fn only_count<'a>(users: &Users<'a>, mut pending: Vec<&'a str>) -> bool {
    let mut seen = HashSet::default();
    while let Some(number) = pending.pop() {
        for line in users.get(number).into_iter().flatten() {
            let all: Vec<_> = tokens(line).collect();
            let (result, words) = split_result(&all);
            let is_extreme =
                || words.iter().any(|word| EXTREMES.iter().any(|it| word.text.starts_with(it)));
            match (words.first().map_or("", |word| word.text), result) {
                ("icmp" | "switch", _) => {}
                ("getelementptr", _) if !line.contains(" null,") => {}
                (opcode, Some(new)) if ARITHMETIC.contains(&opcode) || is_extreme() => {
                    pending.extend(seen.insert(new).then_some(new))
                }
                _ => return false,
            }
        }
    }
    true
}

/// A direct call's arguments, and what its callee says that it does with each.
fn parameters<'w, 'a>(
    module: &Module,
    line: &str,
    words: &'w [Token<'a>],
) -> Option<(&'w [Token<'a>], Vec<Access>)> {
    let at = words.iter().position(|word| word.is_global() && word.depth == 0)?;
    let (callee, arguments) = (words[at].text, &words[at + 1..]);
    let header = &module.globals[module.position(callee)? as usize].header;
    let is_volatile = callee.starts_with("@llvm.") && line.contains("i1 true");
    if is_volatile || !header.is_function() || arguments.iter().any(|it| it.is_outer("[")) {
        return None;
    }
    let kind = |parameter: &str| {
        let has = |attribute| parameter.split(' ').any(|word| word == attribute);
        match () {
            () if !has("captures(none)") && !has("nocapture") => Access::ESCAPE,
            () if has("readonly") && callee.starts_with("@llvm.") => Access::READ,
            // Before LLVM 23, clang says this of a `noescape` parameter too, which may be compared.
            () if has("readonly") => Access::UNWRITTEN,
            () if has("writeonly") && callee.starts_with("@llvm.mem") => Access::WRITE,
            () => Access::ESCAPE,
        }
    };
    Some((arguments, header.parameters().into_iter().map(kind).collect()))
}
