//! What a function's instructions, or a variable's initializer, refer to.

use std::collections::BTreeSet;

use super::lexer::{Token, tokens, unescape};
use super::summary::ANY_AGPRS;

#[derive(Default)]
pub(super) struct Uses<'a> {
    pub(super) called: BTreeSet<&'a str>,
    /// Globals that appear other than as a callee.
    pub(super) mentioned: BTreeSet<&'a str>,
    /// Words of inline assembly, any of which may be a symbol.
    pub(super) assembly_words: BTreeSet<String>,
    pub(super) calls_pointers: bool,
    pub(super) agprs: u32,
}

impl<'a> Uses<'a> {
    pub(super) fn add_constants(&mut self, tokens: impl Iterator<Item = Token<'a>>) {
        self.mentioned.extend(tokens.filter(Token::is_global).map(|token| token.text));
    }

    pub(super) fn add_instruction(&mut self, line: &'a str) {
        let may_matter = line.contains('@') || line.contains("call") || line.contains("invoke");
        if !may_matter || line.trim_start().starts_with("#dbg_") {
            return;
        }
        let mut callee_wanted = false;
        let mut rest = tokens(line);
        while let Some(token) = rest.next() {
            let opens_arguments = line[token.end()..].starts_with('(');
            match token.text {
                "call" | "invoke" | "callbr" => {
                    callee_wanted = !line[token.end()..].starts_with(':')
                }
                "asm" if callee_wanted => {
                    callee_wanted = false;
                    let mut strings = rest.clone().filter_map(|token| token.string());
                    self.add_assembly(strings.next().unwrap_or_default());
                    self.add_constraints(strings.next().unwrap_or_default());
                }
                name if token.is_global() && opens_arguments => {
                    callee_wanted = false;
                    self.called.insert(name);
                }
                name if token.is_global() => drop(self.mentioned.insert(name)),
                _ => {}
            }
        }
        self.calls_pointers |= callee_wanted;
    }

    pub(super) fn add_assembly(&mut self, escaped: &str) {
        let text = unescape(escaped);
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
        let quoted = text.split('"').skip(1).step_by(2);
        for word in words.chain(quoted).filter(|word| !word.is_empty()) {
            let jumps = ["s_swappc", "s_setpc", "s_swap_pc", "s_set_pc"];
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

/// How many AGPRs code needs to name a register such as `a7` or `a[0:3]`.
fn agprs_up_to(register: &str) -> u32 {
    let Some(numbers) = register.strip_prefix('a') else { return 0 };
    let last = numbers.trim_matches(['[', ']']).rsplit(':').next().unwrap_or_default();
    last.parse::<u32>().map_or(ANY_AGPRS, |last| last.saturating_add(1))
}
