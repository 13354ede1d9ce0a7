//! The line that declares or defines a global.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lexer::{Token, tokens};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    #[default]
    Function,
    Kernel,
    Variable,
    /// A variable in LDS, or a named barrier.
    Lds,
    /// An alias or an ifunc.
    Alias,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Linkage {
    #[default]
    Undefined,
    UndefinedWeak,
    /// A copy, for inlining, of a definition elsewhere.
    Borrowed,
    Local,
    /// Weak, and may be dropped if unused.
    LinkOnce,
    Weak,
    Common,
    Strong,
    /// One of LLVM's own lists, such as that of the constructors.
    Appending,
}

impl Linkage {
    fn from_word(word: &str) -> Option<Self> {
        Some(match word {
            "external" => Self::Undefined,
            "extern_weak" => Self::UndefinedWeak,
            "available_externally" => Self::Borrowed,
            "private" | "internal" => Self::Local,
            "linkonce" | "linkonce_odr" => Self::LinkOnce,
            "weak" | "weak_odr" => Self::Weak,
            "common" => Self::Common,
            "appending" => Self::Appending,
            _ => return None,
        })
    }

    pub(crate) fn is_undefined(self) -> bool {
        matches!(self, Self::Undefined | Self::UndefinedWeak)
    }
}

pub(super) struct Header<'a> {
    pub(super) line: &'a str,
    pub(super) kind: Kind,
    pub(super) linkage: Linkage,
    /// Every definition of the name means the same.
    pub(super) one_definition_rule: bool,
    pub(super) visibility: &'a str,
    pub(super) name: Token<'a>,
    /// The words for linkage and visibility, and the space after them.
    pub(super) binding: Range<usize>,
    /// The type of a variable or alias; the parameter list of a function.
    pub(super) shape: Range<usize>,
}

impl<'a> Header<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let name = tokens(line).find(Token::is_global)?;
        let is_function = name.start > 0;
        let mut rest = tokens(line).skip(if is_function { 1 } else { 2 }).peekable();
        while rest.next_if(|token| token.text.starts_with('!')).is_some() {}

        let start = rest.peek()?.start;
        let word = rest.next_if(|token| Linkage::from_word(token.text).is_some());
        let implied =
            if line.starts_with("declare") { Linkage::Undefined } else { Linkage::Strong };
        let linkage = word.and_then(|word| Linkage::from_word(word.text)).unwrap_or(implied);
        rest.next_if(|token| token.text == "dso_local");
        let visibility = rest.next_if(|token| matches!(token.text, "hidden" | "protected"));
        let binding = start..rest.peek()?.start;

        let (kind, shape) = if is_function {
            let is_kernel = matches!(rest.peek()?.text, "amdgpu_kernel" | "spir_kernel");
            let close = rest.find(|token| token.start > name.start && token.is_outer(")"))?;
            (if is_kernel { Kind::Kernel } else { Kind::Function }, name.end()..close.end())
        } else {
            let keyword =
                rest.find(|t| matches!(t.text, "global" | "constant" | "alias" | "ifunc"))?;
            let kind = match keyword.text {
                "alias" | "ifunc" => Kind::Alias,
                _ if line[binding.end..keyword.start].contains("addrspace(3)") => Kind::Lds,
                _ => Kind::Variable,
            };
            (kind, type_span(rest)?)
        };
        (binding.end <= if is_function { name.start } else { shape.start }).then_some(Self {
            line,
            kind,
            linkage,
            one_definition_rule: word.is_some_and(|word| word.text.ends_with("_odr")),
            visibility: visibility.map_or("", |token| token.text),
            name,
            binding,
            shape,
        })
    }

    pub(super) fn is_function(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Kernel)
    }

    /// What follows the parameters or the type.
    pub(super) fn tail(&self) -> impl Iterator<Item = Token<'a>> + Clone + use<'a> {
        let from = self.shape.end;
        tokens(self.line).skip_while(move |token| token.start < from)
    }

    /// The `#N` that names its attributes.
    pub(super) fn attribute_group(&self) -> Option<Token<'a>> {
        self.tail().find(|token| token.depth == 0 && token.text.starts_with('#'))
    }

    /// A variable's `align N`.
    pub(super) fn alignment(&self) -> Option<&'a str> {
        let mut words = self.tail().skip_while(|token| !token.is_outer("align"));
        Some(&self.line[words.next()?.start..words.next()?.end()])
    }

    /// The clause that puts it in a COMDAT group, with the comma before it.
    pub(super) fn comdat(&self) -> Option<Range<usize>> {
        let word = self.tail().find(|token| token.is_outer("comdat"))?;
        let start = self.line[..word.start].trim_end_matches([' ', ',']).len().max(self.shape.end);
        if !self.line[word.end()..].starts_with('(') {
            return Some(start..word.end());
        }
        Some(
            start..self.tail().find(|token| token.start > word.start && token.is_outer(")"))?.end(),
        )
    }
}

/// The extent of the type that the tokens start with.
fn type_span<'a>(tokens: impl Iterator<Item = Token<'a>>) -> Option<Range<usize>> {
    let mut outer = tokens.filter(|token| token.depth == 0);
    let first = outer.next()?;
    let rest = outer.take_while(|t| matches!(t.text, "(" | ")" | "]" | "}" | ">" | "addrspace"));
    Some(first.start..rest.last().unwrap_or(first).end())
}
