//! The attributes of a function.

use super::lexer::tokens;

pub(crate) const WORKGROUP_SIZE: &str = "amdgpu-flat-work-group-size";
pub(crate) const WAVES: &str = "amdgpu-waves-per-eu";
pub(crate) const AGPRS: &str = "amdgpu-agpr-alloc";

/// The text of an attribute group.
#[derive(Clone, Copy)]
pub(crate) struct Attributes<'a>(pub(crate) &'a str);

impl<'a> Attributes<'a> {
    /// The value of `"key"="value"`.
    pub(crate) fn get(self, key: &str) -> Option<&'a str> {
        let mut rest = tokens(self.0).skip_while(|token| token.string() != Some(key)).skip(1);
        rest.next().filter(|token| token.text == "=").and(rest.next())?.string()
    }

    /// One of the numbers in a value such as `1,256`.
    pub(crate) fn number(self, key: &str, position: usize) -> Option<u32> {
        self.get(key)?.split(',').nth(position)?.trim().parse().ok()
    }

    /// Whether it has this keyword, or this string with its quotes.
    pub(crate) fn has(self, word: &str) -> bool {
        tokens(self.0).any(|token| token.text == word)
    }

    /// The same attributes, with this value for `key`.
    pub(crate) fn with(self, key: &str, value: &str) -> String {
        let new = format!(r#""{key}"="{value}""#);
        match self.get(key) {
            Some(old) => self.0.replace(&format!(r#""{key}"="{old}""#), &new),
            None => format!("{} {new}", self.0),
        }
    }
}
