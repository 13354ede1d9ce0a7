//! Short labels that tell the instances of a template apart.
//!
//! Kernels often differ only in a word deep in their template arguments, which cutting a name at
//! either end loses. Sorted by their words, the instances of one template form a tree; a label
//! keeps the words at which the way to its name forks, and then as many others as fit.

use std::collections::BTreeMap;

use gfxlink_abi::names::demangle;

use crate::pattern::without_signature;

/// A word of a name, with the punctuation before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Word<'a> {
    before: &'a str,
    text: &'a str,
}

fn words(mut rest: &str) -> Vec<Word<'_>> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let mut words = Vec::new();
    while !rest.is_empty() {
        let (before, after) = rest.split_at(rest.find(is_letter).unwrap_or(rest.len()));
        let (text, after) = after.split_at(after.find(|c| !is_letter(c)).unwrap_or(after.len()));
        words.push(Word { before, text });
        rest = after;
    }
    words
}

/// A demangled name without its return type, and without its parameters too.
fn without_result(name: &str) -> (&str, &str) {
    let short = without_signature(name);
    (&name[name.find(short).unwrap_or(0)..], short)
}

/// A label for each of these mangled names, of about `width` characters unless more are needed to
/// tell it from the others. A name that fits is left whole, or loses only its signature.
pub fn labels(names: &[&str], width: usize) -> Vec<String> {
    let mut distinct = names.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let demangled: Vec<_> =
        distinct.iter().map(|name| demangle(name).replace("(anonymous namespace)::", "")).collect();
    let bare: Vec<_> = demangled.iter().map(|name| without_result(name)).collect();
    let mut templates = BTreeMap::<_, Vec<_>>::new();
    for (at, &(name, _)) in bare.iter().enumerate() {
        let stem = name.split(['<', '(']).next().unwrap_or(name);
        let own = stem.rsplit("::").next().unwrap_or(stem);
        templates.entry(own).or_default().push((
            words(name),
            words(stem).len().saturating_sub(1),
            at,
        ));
    }
    let mut labels = vec![String::new(); distinct.len()];
    for mut instances in templates.into_values() {
        instances.sort_unstable();
        let all: Vec<_> = instances.iter().map(|(words, ..)| &words[..]).collect();
        for ((words, stem, at), forks) in instances.iter().zip(forks(&all)) {
            let (name, short) = bare[*at];
            let needs_signature =
                forks.last().is_some_and(|&fork| fork >= self::words(short).len());
            labels[*at] = match () {
                _ if name.chars().count() <= width => name.into(),
                _ if short.chars().count() <= width && !needs_signature => short.into(),
                _ => abridge(words, *stem, &forks, width),
            };
        }
    }
    names
        .iter()
        .map(|name| labels[distinct.partition_point(|other| other < name)].clone())
        .collect()
}

/// The length of the folder that all paths start with, which tells none from another.
pub fn common_folder<'a>(mut paths: impl Iterator<Item = &'a str>) -> usize {
    // The name of an archive's member may have slashes too.
    let first = paths.next().and_then(|path| path.split('(').next()).unwrap_or_default().as_bytes();
    let shared =
        paths.map(|path| first.iter().zip(path.bytes()).take_while(|(a, b)| *a == b).count());
    let shared = &first[..shared.min().unwrap_or(first.len())];
    shared.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)
}

/// For each of some sorted names, the positions at which it parts from another, in order.
fn forks(names: &[&[Word]]) -> Vec<Vec<usize>> {
    let common = |pair: &[&[Word]]| pair[0].iter().zip(pair[1]).take_while(|(a, b)| a == b).count();
    let parting: Vec<_> = names.windows(2).map(common).collect();
    // A name parts from a distant one at the least of the partings between them.
    let minima = |stack: &mut Vec<usize>, &position: &usize| {
        stack.truncate(stack.partition_point(|&other| other < position));
        stack.push(position);
        Some(stack.clone())
    };
    let before = [Vec::new()].into_iter().chain(parting.iter().scan(Vec::new(), minima));
    let mut after: Vec<_> = parting.iter().rev().scan(Vec::new(), minima).collect();
    let both = before.zip(names).map(|(mut forks, name)| {
        forks.extend(after.pop().unwrap_or_default());
        forks.retain(|&fork| fork < name.len());
        forks.sort_unstable();
        forks.dedup();
        forks
    });
    both.collect()
}

fn abridge(words: &[Word], stem: usize, forks: &[usize], width: usize) -> String {
    let is_namespace = |at: usize| words.get(at + 1).is_some_and(|next| next.before == "::");
    let mut is_kept = vec![false; words.len()];
    is_kept[stem] = true;
    for &fork in forks {
        // A namespace says little without the name in it, and a `*` without the type before it.
        let named = (fork..words.len()).find(|&at| !is_namespace(at)).unwrap_or(fork);
        (is_kept[fork], is_kept[named]) = (true, true);
        is_kept[fork.saturating_sub(1)] |= words[fork].before.contains(['*', '&']);
    }
    let render = |is_kept: &[bool]| {
        let (mut label, mut has_skipped) = (String::new(), false);
        let mut before = "";
        for (at, word) in words.iter().enumerate() {
            before = if word.before == "::" && at > 0 && !is_kept[at - 1] {
                before
            } else {
                word.before
            };
            if is_kept[at] {
                let joint = match () {
                    _ if label.is_empty() => "",
                    _ if has_skipped => "…",
                    _ => before,
                };
                label.extend([joint, word.text]);
                has_skipped = false;
            } else if !is_namespace(at) {
                if !has_skipped
                    && at > stem
                    && is_kept[at - 1] | (before == "<")
                    && before.starts_with(['<', '('])
                {
                    label.push_str(&before[..1]);
                }
                has_skipped = true;
            }
        }
        label + if has_skipped { "…" } else { "" }
    };
    let mut label = render(&is_kept);
    for at in (stem..words.len()).filter(|&at| !is_namespace(at)) {
        is_kept[at] = true;
        let longer = render(&is_kept);
        if longer.chars().count() > width {
            break;
        }
        label = longer;
    }
    label
}

#[cfg(test)]
mod tests {
    use super::labels;

    #[test]
    fn a_label_keeps_the_words_that_differ() {
        let launch = |functor, size| {
            format!(
                "void lib::detail::launch<lib::For<lib::Policy<lib::Space, long>, app::{functor}, lib::Bounds<{size}u, 1u> > >(int*)"
            )
        };
        let names = [launch("Advect", 64), launch("Advect", 256), launch("Diffuse", 256)];
        let mut names: Vec<_> = names.iter().map(String::as_str).collect();
        names.extend(["_Z4stepPf", names[0]]);
        let expected = [
            "launch<For<…Advect…64u…",
            "launch<For<…Advect…256u…",
            "launch<For<…Diffuse…",
            "step(float*)",
            "launch<For<…Advect…64u…",
        ];
        assert_eq!(labels(&names, 24), expected);
    }

    #[test]
    fn overloads_and_namespaces_are_told_apart() {
        let names = [
            "one::long_name_of_a_kernel(float*, int)",
            "one::long_name_of_a_kernel(double*, int)",
            "two::long_name_of_a_kernel(float*, int)",
        ];
        let expected = [
            "one::long_name_of_a_kernel(float…",
            "one::long_name_of_a_kernel(double…",
            "two::long_name_of_a_kernel",
        ];
        assert_eq!(labels(&names, 30), expected);
    }

    #[test]
    fn any_text_has_a_label() {
        assert_eq!(labels(&["", "<>", "::", "長い名前<", "a::"], 0).len(), 5);
    }
}
