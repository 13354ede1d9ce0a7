//! What a function's instructions, or a variable's initializer, refer to.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::lexer::{sigils, tokens, unescape};

/// Stands for a need of AGPRs that only the compiler can count.
pub(crate) const ANY_AGPRS: u32 = u32::MAX;

/// How one definition uses one global.
pub(crate) struct Use<'a> {
    pub(crate) global: &'a str,
    pub(crate) calls: u32,
    /// It appears other than as a callee.
    pub(crate) is_mentioned: bool,
}

#[derive(Default)]
pub(crate) struct Uses<'a> {
    /// In the order of their first appearance.
    pub(crate) globals: Vec<Use<'a>>,
    places: HashMap<&'a str, usize>,
    /// Words of inline assembly, any of which may be a symbol.
    pub(crate) assembly_words: BTreeSet<String>,
    pub(crate) calls_pointers: bool,
    pub(crate) has_allocas: bool,
    pub(crate) agprs: u32,
    pub(crate) instructions: u32,
}

/// Whether a line of a body only tells a debugger something.
pub(super) fn is_debug_record(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("#dbg_")
        || line.trim_start_matches("tail ").starts_with("call void @llvm.dbg.")
}

impl<'a> Uses<'a> {
    fn of(&mut self, global: &'a str) -> &mut Use<'a> {
        let place = *self.places.entry(global).or_insert(self.globals.len());
        if place == self.globals.len() {
            self.globals.push(Use { global, calls: 0, is_mentioned: false });
        }
        &mut self.globals[place]
    }

    pub(crate) fn add_constants(&mut self, text: &'a str) {
        for name in sigils(text).map(|span| &text[span]).filter(|name| name.starts_with('@')) {
            self.of(name).is_mentioned = true;
        }
    }

    pub(crate) fn add_body(&mut self, body: &'a str) {
        for line in body.lines().filter(|line| line.starts_with(' ')) {
            if is_debug_record(line) {
                // In the older form, the record is a call of an intrinsic.
                let callee = tokens(line).find(|token| token.text.starts_with("@llvm.dbg."));
                callee.into_iter().for_each(|callee| self.of(callee.text).calls += 1);
                continue;
            }
            self.instructions += 1;
            let opcode = line.split_once(" = ").filter(|_| line.starts_with("  %"));
            let opcode = opcode.map_or(line.trim_start(), |(_, rest)| rest);
            self.has_allocas |= opcode.starts_with("alloca ");
            let call_words = ["call", "tail ", "musttail ", "notail ", "invoke "];
            if line.starts_with("  %\"") || call_words.iter().any(|it| opcode.starts_with(it)) {
                self.add_call(line);
            } else if line.contains('@') {
                self.add_constants(line);
            }
        }
    }

    fn add_call(&mut self, line: &'a str) {
        let mut callee_wanted = false;
        let mut rest = tokens(line);
        while let Some(token) = rest.next() {
            match token.text {
                "call" | "invoke" | "callbr" => callee_wanted = true,
                "asm" if callee_wanted => {
                    callee_wanted = false;
                    let mut strings = rest.clone().filter_map(|token| token.string());
                    self.add_assembly(strings.next().unwrap_or_default());
                    self.add_constraints(strings.next().unwrap_or_default());
                }
                name if token.is_global() && line[token.end()..].starts_with('(') => {
                    self.of(name).calls += 1;
                    return self.add_constants(&line[token.end()..]);
                }
                name if token.is_global() => self.of(name).is_mentioned = true,
                _ => {}
            }
        }
        self.calls_pointers |= callee_wanted;
    }

    fn add_assembly(&mut self, escaped: &str) {
        for word in assembly_words(&String::from_utf8_lossy(&unescape(escaped))) {
            let jumps = ["s_swappc", "s_setpc", "s_swap_pc", "s_set_pc", "s_call"];
            self.calls_pointers |= jumps.iter().any(|jump| word.to_lowercase().starts_with(jump));
            // Inline assembly doubles a dollar sign.
            self.assembly_words.extend([word.replace("$$", "$"), word.to_owned()]);
        }
    }

    fn add_constraints(&mut self, constraints: &str) {
        for constraint in constraints.split([',', '|']) {
            let code = constraint.trim_start_matches(['=', '+', '&', '~', '*', '%']);
            let needed = match code.strip_prefix('{') {
                Some(register) => agprs_up_to(register.trim_end_matches('}')),
                None if code.contains('a') => ANY_AGPRS,
                None => 0,
            };
            self.agprs = self.agprs.max(needed);
        }
    }
}

/// Everything in some assembly that could be a symbol's name.
pub(crate) fn assembly_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
    words.chain(text.split('"').skip(1).step_by(2)).filter(|word| !word.is_empty())
}

/// How many AGPRs code needs to name a register such as `a7` or `a[0:3]`.
fn agprs_up_to(register: &str) -> u32 {
    let Some(numbers) = register.strip_prefix('a') else { return 0 };
    let last = numbers.trim_matches(['[', ']']).rsplit(':').next().unwrap_or_default();
    last.parse::<u32>().map_or(ANY_AGPRS, |last| last.saturating_add(1))
}
