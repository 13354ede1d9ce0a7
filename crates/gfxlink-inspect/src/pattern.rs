//! Patterns that pick kernels by name and by target.

use std::borrow::Cow;
use std::fmt;

use gfxlink_abi::names::{demangle, without_file_hash};
use gfxlink_abi::target::Processor;

use crate::device::aim::generic_of;

const ANONYMOUS: &str = "(anonymous namespace)::";

/// Text in which `*` stands for any run of characters and `?` for one.
///
/// Brackets and braces are plain, since C++ names are full of them.
fn matches_whole(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t, mut retry) = (0, 0, None);
    while t < text.len() {
        match pattern.get(p) {
            Some(b'*') => (p, retry) = (p + 1, Some((p + 1, t))),
            Some(&byte) if byte == b'?' || byte == text[t] => (p, t) = (p + 1, t + 1),
            _ => match retry {
                Some((after_star, from)) => {
                    (p, t, retry) = (after_star, from + 1, Some((after_star, from + 1)));
                }
                None => return false,
            },
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}

/// A demangled name without its return type and parameters: `ns::scan<4>` of `void ns::scan<4>(int*)`.
pub fn without_signature(name: &str) -> &str {
    let (mut depth, mut end) = (0, name.len());
    for (at, byte) in name.bytes().enumerate().rev() {
        match byte {
            b')' | b'>' | b'}' | b']' => depth += 1,
            b'(' | b'<' | b'{' | b'[' => {
                depth -= 1;
                if depth == 0 && end == name.len() && name.ends_with(')') {
                    end = at;
                }
            }
            // Only a template's name states its return type.
            b' ' if depth == 0 && end < name.len() && name[..end].ends_with('>') => {
                return &name[at + 1..end];
            }
            _ => {}
        }
    }
    if end == 0 { name } else { &name[..end] }
}

/// The ways in which a pattern may spell a kernel's name.
pub(crate) fn name_forms<'a>(mangled: &'a str, demangled: &'a str) -> Vec<Cow<'a, str>> {
    let short = without_signature(demangled);
    let template = short.split('<').next().unwrap_or(short);
    let forms = [mangled, without_file_hash(mangled), template, short, demangled];
    let plain = forms
        .iter()
        .filter(|form| form.contains(ANONYMOUS))
        .map(|form| form.replace(ANONYMOUS, "").into());
    forms.map(Cow::Borrowed).into_iter().chain(plain).collect()
}

/// Whether every `*` follows a type within brackets, as in `scan<float*>` or `step(int**, int)`.
fn has_only_pointers(pattern: &str) -> bool {
    let is_pointer = |(at, _)| {
        let (before, after): (&str, &str) =
            (pattern[..at].trim_end_matches('*'), &pattern[at + 1..]);
        let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or("");
        let follows_type = word.starts_with(|c: char| !c.is_numeric()) || before.ends_with('>');
        let is_inside = before.matches(['<', '(']).count() > before.matches(['>', ')']).count();
        follows_type && is_inside && after.starts_with([',', ')', '>', '*', '&', ' '])
    };
    !pattern.contains('?') && pattern.match_indices('*').all(is_pointer)
}

/// A pattern for kernel names, with the wildcards `*` and `?`.
///
/// A pattern in which every `*` reads as a C++ pointer has no wildcards, so that `scan<float*>`
/// does not match `scan<float>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamePattern {
    text: String,
    is_part: bool,
    is_literal: bool,
}

impl NamePattern {
    /// Matches a whole name: mangled, demangled, or demangled without its signature and, if the
    /// pattern has none, its template arguments. Anonymous namespaces and the hash of a `static`
    /// kernel may be left out.
    pub fn whole(pattern: &str) -> Self {
        Self { text: pattern.into(), is_part: false, is_literal: has_only_pointers(pattern) }
    }

    /// Matches any part of the mangled or demangled name.
    pub fn part(pattern: &str) -> Self {
        Self { text: format!("*{pattern}*"), is_part: true, ..Self::whole(pattern) }
    }

    /// Whether it matches the kernel with this mangled name.
    pub fn matches(&self, mangled: &str) -> bool {
        self.fits(mangled) || self.matches_either(mangled, &demangle(mangled))
    }

    /// As [`matches`](Self::matches), for a caller who has demangled the name already.
    pub fn matches_either(&self, mangled: &str, name: &str) -> bool {
        self.matches_any(&name_forms(mangled, name))
    }

    pub(crate) fn matches_any(&self, forms: &[Cow<'_, str>]) -> bool {
        forms.iter().any(|form| self.fits(form))
    }

    /// The one text that it matches, if it has no wildcards.
    pub(crate) fn plain_name(&self) -> Option<&str> {
        (self.is_literal && !self.is_part).then_some(&self.text)
    }

    fn fits(&self, name: &str) -> bool {
        match (self.is_literal, self.is_part) {
            (false, _) => matches_whole(&self.text, name),
            (true, false) => name == self.text,
            (true, true) => name.contains(&self.text[1..self.text.len() - 1]),
        }
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A pattern for targets: `gfx90a` with any features, `gfx90a:xnack-`, or `gfx11*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetPattern(String);

impl TargetPattern {
    /// A pattern, in either case.
    pub fn new(pattern: &str) -> Self {
        Self(pattern.trim().to_ascii_lowercase())
    }

    /// Whether it matches code for a target such as `gfx90a:sramecc+:xnack-`. That includes code
    /// which leaves a feature open, and generic code that a processor named in full can run.
    pub fn matches(&self, target: &str) -> bool {
        let named = Processor::from_name(self.0.split(':').next().unwrap_or_default());
        let generic = named.and_then(generic_of).map(Processor::name);
        let processor = target.split(':').next().unwrap_or_default();
        let is_open = |wanted: &str| {
            let name = wanted.strip_suffix(['+', '-']).unwrap_or_default();
            ["sramecc", "xnack"].contains(&name) && !target.contains(name)
        };
        let is_set = |wanted| target.split(':').skip(1).any(|has| matches_whole(wanted, has));
        (self.names_processor(processor) || generic == Some(processor))
            && self.0.split(':').skip(1).all(|wanted| is_set(wanted) || is_open(wanted))
    }

    /// Whether it is this very target, written out.
    pub fn is_exactly(&self, target: &str) -> bool {
        self.0 == target
    }

    fn names_processor(&self, processor: &str) -> bool {
        let wanted = self.0.split(':').next().unwrap_or_default();
        matches_whole(Processor::from_name(wanted).map_or(wanted, |known| known.name()), processor)
    }

    /// Whether it matches some known target, and none that one of the `others` matches.
    pub(crate) fn is_apart_from(&self, others: &[Self]) -> bool {
        let features = ["sramecc+:xnack+", "sramecc+:xnack-", "sramecc-:xnack+", "sramecc-:xnack-"];
        let known = Processor::all().filter(|gpu| self.names_processor(gpu.name()));
        let known = known.flat_map(|gpu| features.map(|set| format!("{gpu}:{set}")));
        let mut own = known.filter(|target| self.matches(target)).peekable();
        own.peek().is_some() && !own.any(|target| others.iter().any(|it| it.matches(&target)))
    }
}

impl fmt::Display for TargetPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_name_has_several_forms() {
        let matches = |pattern| NamePattern::whole(pattern).matches("_ZN2ns5applyILi64EEEvPi");
        for pattern in
            ["*", "ns::apply", "ns::apply<64>", "void ns::apply<64>(int*)", "_ZN2ns*", "ns::a?p*"]
        {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["apply", "ns::app", "ns::apply<32>", ""] {
            assert!(!matches(pattern), "{pattern}");
        }
        assert!(NamePattern::part("ply<6").matches("_ZN2ns5applyILi64EEEvPi"));
    }

    #[test]
    fn a_signature_is_cut_at_the_outermost_brackets() {
        assert_eq!(
            without_signature("void f<void (*)(int), 2>(g<int>, void (*)())"),
            "f<void (*)(int), 2>"
        );
        assert_eq!(without_signature("(anonymous namespace)::f(int)"), "(anonymous namespace)::f");
        assert_eq!(without_signature("operator new(unsigned long)"), "operator new");
        assert_eq!(without_signature("plain name"), "plain name");
    }

    #[test]
    fn a_target_pattern_leaves_unnamed_features_open() {
        let matches = |pattern: &str, target| TargetPattern::new(pattern).matches(target);
        assert!(matches("gfx90a", "gfx90a:sramecc+:xnack-") && matches("fiji", "gfx803"));
        assert!(matches("GFX9*:xnack-", "gfx90a:sramecc+:xnack-"));
        assert!(!matches("gfx90", "gfx90a") && !matches("gfx90a:xnack+", "gfx90a:xnack-"));
    }

    #[test]
    fn a_gpu_matches_all_code_that_it_can_run() {
        let matches = |pattern: &str, target| TargetPattern::new(pattern).matches(target);
        for code in ["gfx90a", "gfx90a:xnack-", "gfx90a:sramecc+"] {
            assert!(matches("gfx90a:sramecc+:xnack-", code), "{code}");
        }
        assert!(!matches("gfx90a:sramecc+:xnack-", "gfx90a:xnack+"));
        assert!(!matches("gfx90a:xnak-", "gfx90a"));
        assert!(matches("gfx1100", "gfx11-generic") && !matches("gfx1030", "gfx11-generic"));
        assert!(!matches("gfx11-generic", "gfx1100"));
    }

    #[test]
    fn a_pointer_is_no_wildcard() {
        let names =
            ["_Z4scanIfEvPT_", "_Z4scanIPfEvPT_", "_Z4stepPf", "_Z4stepPfPi", "_Z1nILi64EEvv"];
        let found = |pattern: NamePattern| names.map(|name| u8::from(pattern.matches(name)));
        for new in [NamePattern::whole, NamePattern::part] {
            assert_eq!(found(new("scan<float*>")), [0, 1, 0, 0, 0]);
            assert_eq!(found(new("step(float*)")), [0, 0, 1, 0, 0]);
            assert_eq!(found(new("step(float*, *)")), [0, 0, 0, 1, 0]);
            assert_eq!(found(new("scan<*>")), [1, 1, 0, 0, 0]);
            assert_eq!(found(new("scan<fl*")), [1, 1, 0, 0, 0]);
            assert_eq!(found(new("n<6*>")), [0, 0, 0, 0, 1]);
        }
    }

    #[test]
    fn a_kernel_local_to_its_file_goes_by_its_name_in_the_source() {
        let name = "_ZN12_GLOBAL__N_14stepEPf.intern.335156c9af8527e6";
        for pattern in ["step", "(anonymous namespace)::step", "_ZN12_GLOBAL__N_14stepEPf", name] {
            assert!(NamePattern::whole(pattern).matches(name), "{pattern}");
        }
    }
}
