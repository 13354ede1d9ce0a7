//! Whether a function reads a variable, writes it, or lets its address get away.
//!
//! The address is followed through the instructions that only make another pointer into the same
//! variable. Any use that is not known to be a plain load or store counts as an escape.
//!
//! A pointer that is loaded from the variable is followed in the same way. That tells whether a table
//! stays unwritten when its address is in a structure, as C libraries often have it.

use std::ops::BitOrAssign;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::lexer::{Token, sigils, tokens};
use super::module::Module;
use super::references::is_debug_record;

/// Types that alias no pointer, by their names in the metadata for alias analysis.
const NUMBERS: [&str; 7] = ["bool", "short", "int", "long", "long long", "float", "double"];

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
    /// Anything may happen to it, and its address may be compared.
    pub(crate) const ESCAPE: Self = Self(31);

    pub(crate) fn is_within(self, allowed: Self) -> bool {
        self.0 & !allowed.0 == 0
    }

    /// What is left if the variables that hold its address are only read through.
    pub(crate) fn read_where_held(self) -> Self {
        Self(self.0 & !Self::HELD.0 | Self::READ.0)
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
    let mut users = HashMap::<&str, Vec<&str>>::default();
    for line in body.lines().filter(|line| !is_debug_record(line)) {
        let operands = sigils(line).filter(|span| !line[span.end..].starts_with(" = "));
        operands.for_each(|span| users.entry(&line[span]).or_default().push(line));
    }
    let of_variable = |&variable: &&str| {
        let (mut access, loaded) = follow(module, &users, vec![variable]);
        let holds_pointers = || {
            let line = |at: u32| module.globals[at as usize].header.line;
            module.position(variable).is_some_and(|at| line(at)[1..].contains('@'))
        };
        if access == Access::DEEP_READ
            && !loaded.is_empty()
            && !(holds_pointers() && follow(module, &users, loaded).0.is_within(Access::READ))
        {
            access = Access::READ;
        }
        access
    };
    variables.iter().map(of_variable).collect()
}

/// What is done through these pointers, and the pointers that are loaded through them.
fn follow<'a>(
    module: &Module,
    users: &HashMap<&str, Vec<&'a str>>,
    mut pending: Vec<&'a str>,
) -> (Access, Vec<&'a str>) {
    let (mut access, mut seen, mut loaded) = (Access::NONE, HashSet::default(), Vec::new());
    while let Some(pointer) = pending.pop().filter(|_| access != Access::ESCAPE) {
        for line in users.get(pointer).into_iter().flatten() {
            match effect(module, line, pointer) {
                Effect::Accesses(kind) => access |= kind,
                Effect::Derives(new) => pending.extend(seen.insert(new).then_some(new)),
                Effect::LoadsPointer(new) => {
                    access |= Access::DEEP_READ;
                    loaded.push(new);
                }
            }
        }
    }
    (access, loaded)
}

enum Effect<'a> {
    Accesses(Access),
    /// The instruction's result points into the variable too.
    Derives(&'a str),
    LoadsPointer(&'a str),
}

fn effect<'a>(module: &Module, line: &'a str, pointer: &str) -> Effect<'a> {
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
        ("load", Some(new)) if words.get(1).is_some_and(|it| it.text == "ptr") => {
            Effect::LoadsPointer(new)
        }
        ("load", _) if is_of_a_number(module, words) => Effect::Accesses(Access::DEEP_READ),
        ("load", _) => Effect::Accesses(Access::READ),
        ("store", _) => by_operand(words, 0, &[Access::ESCAPE, Access::WRITE]),
        ("getelementptr" | "addrspacecast" | "phi" | "select", Some(new)) => Effect::Derives(new),
        ("call" | "tail", _) => match parameters(module, line, words) {
            Some((arguments, kinds)) => by_operand(arguments, 1, &kinds),
            None => escape,
        },
        _ => escape,
    }
}

/// Whether the compiler itself takes it that this load cannot read a part of a pointer.
fn is_of_a_number(module: &Module, words: &[Token]) -> bool {
    let field = |node: &str, at: usize| {
        module.entity(node)?.strip_prefix("!{")?.strip_suffix('}')?.split(", ").nth(at)
    };
    let tag = words.iter().skip_while(|word| word.text != "!tbaa").nth(1);
    let name = tag.and_then(|tag| field(field(tag.text, 1)?, 0));
    name.is_some_and(|name| NUMBERS.contains(&name.trim_matches(['!', '"'])))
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
            () if has("readonly") => Access::READ,
            () if has("writeonly") && callee.starts_with("@llvm.mem") => Access::WRITE,
            () => Access::ESCAPE,
        }
    };
    Some((arguments, header.parameters().into_iter().map(kind).collect()))
}
