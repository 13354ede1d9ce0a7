//! The line that declares or defines a global.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lexer::{Token, items, tokens};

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
    /// A file's assembly outside functions, which has no header.
    Assembly,
    /// A global name that such assembly defines.
    Label,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Visibility {
    #[default]
    Default,
    Protected,
    Hidden,
}

impl Visibility {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Default => "",
            Self::Protected => "protected ",
            Self::Hidden => "hidden ",
        }
    }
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

pub(crate) struct Header<'a> {
    pub(crate) line: &'a str,
    pub(crate) kind: Kind,
    pub(crate) linkage: Linkage,
    /// Every definition of the name means the same.
    pub(crate) one_definition_rule: bool,
    pub(crate) visibility: Visibility,
    /// Its name does not reach the object.
    pub(crate) is_private: bool,
    pub(crate) name: Token<'a>,
    /// The words for linkage and visibility, and the space after them.
    pub(crate) binding: Range<usize>,
    /// The type of a variable or alias; the parameter list of a function.
    pub(crate) shape: Range<usize>,
}

impl<'a> Header<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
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
            visibility: match visibility.map(|token| token.text) {
                None => Visibility::Default,
                Some("hidden") => Visibility::Hidden,
                Some(_) => Visibility::Protected,
            },
            is_private: word.is_some_and(|word| word.text == "private"),
            name,
            binding,
            shape,
        })
    }

    pub(crate) fn is_function(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Kernel)
    }

    /// What follows the parameters or the type.
    pub(crate) fn tail(&self) -> impl Iterator<Item = Token<'a>> + Clone + use<'a> {
        let from = self.shape.end;
        tokens(&self.line[from..]).map(move |token| Token { start: from + token.start, ..token })
    }

    /// Whether it has this keyword outside its type, parameters and initial value.
    pub(crate) fn has(&self, word: &str) -> bool {
        match self.is_function() {
            true => self.tail().any(|token| token.is_outer(word)),
            false => self.line[self.binding.end..self.shape.start].split(' ').any(|it| it == word),
        }
    }

    /// The token after a keyword of the tail, such as `align` or `section`.
    pub(crate) fn after(&self, word: &str) -> Option<Token<'a>> {
        self.tail().skip_while(|token| !token.is_outer(word)).nth(1)
    }

    /// The address space of a pointer to it.
    pub(crate) fn address_space(&self) -> u32 {
        let words = match self.kind {
            Kind::Function | Kind::Kernel => &self.line[self.shape.end..self.attributes_place()],
            Kind::Alias => self.aliasee_type().unwrap_or_default(),
            _ => &self.line[self.binding.end..self.shape.start],
        };
        let number = words.split_once("addrspace(").and_then(|(_, rest)| rest.split_once(')'));
        number.and_then(|(digits, _)| digits.parse().ok()).unwrap_or(0)
    }

    /// A plain target has its type before it. An expression ends with it, or starts with its base's.
    fn aliasee_type(&self) -> Option<&'a str> {
        let cast = self.tail().filter(|token| token.depth == 1 && token.text == "to").last();
        let target = self.tail().find(Token::is_global)?;
        let before = &self.line[self.shape.end..target.start];
        Some(cast.map_or(&before[before.rfind("ptr")?..], |cast| &self.line[cast.end()..]))
    }

    /// The global that an alias is just another name for.
    pub(crate) fn plain_aliasee(&self) -> Option<&'a str> {
        if self.kind != Kind::Alias || !self.has("alias") {
            return None;
        }
        let depth = u32::from(self.tail().any(|token| token.is_outer("addrspacecast")));
        Some(self.tail().find(|token| token.is_global() && token.depth == depth)?.text)
    }

    /// Where the attributes of a function that has none belong.
    pub(crate) fn attributes_place(&self) -> usize {
        let words = ["unnamed_addr", "local_unnamed_addr", "addrspace", "(", ")"];
        let before = self.tail().take_while(|token| token.depth > 0 || words.contains(&token.text));
        before.last().map_or(self.shape.end, |token| token.end())
    }

    /// Each of a function's parameters: its type, its attributes and its name.
    pub(crate) fn parameters(&self) -> Vec<&'a str> {
        items(self.line.get(self.shape.start + 1..).unwrap_or_default())
    }

    pub(crate) fn parameter_types(&self) -> Vec<&'a str> {
        self.parameters().into_iter().filter_map(|it| Some(&it[type_span(tokens(it))?])).collect()
    }

    /// The text that declares it, in two parts: before its name, and after.
    pub(crate) fn declaration(&self) -> (Cow<'a, str>, Cow<'a, str>) {
        let Self { line, binding, shape, name, .. } = self;
        if self.is_function() {
            let end = self.attribute_group().map_or(self.attributes_place(), |group| group.end());
            return (line[binding.end..name.start].into(), line[name.end()..end].into());
        }
        if self.kind != Kind::Alias {
            let align = self.after("align").map(|number| format!(", align {}", number.text));
            let words = &line[binding.end..shape.end];
            return ("".into(), [words, &align.unwrap_or_default()].concat().into());
        }
        // Only its address is used, so it may pass for a byte.
        ("".into(), format!("addrspace({}) global i8", self.address_space()).into())
    }

    /// The `#N` that names its attributes.
    pub(crate) fn attribute_group(&self) -> Option<Token<'a>> {
        self.tail().find(|token| token.depth == 0 && token.text.starts_with('#'))
    }

    /// The clause that puts it in a COMDAT group, with the comma before it.
    pub(crate) fn comdat(&self) -> Option<Range<usize>> {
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
