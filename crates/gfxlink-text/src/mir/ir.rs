//! What a MIR file's block of LLVM IR says of its functions: convention and processor.

use std::collections::{BTreeMap, HashMap};

use gfxlink_abi::target::Processor;

use super::{Abi, Argument, Value};

#[derive(Clone, Copy, Default)]
pub(super) struct Definition {
    convention: Convention,
    pub(super) processor: Option<Processor>,
}

#[derive(Clone, Copy, Default)]
enum Convention {
    #[default]
    Callable,
    /// A kernel or a shader.
    Entry,
    /// A function of a graphics pipeline, which gets only a scratch descriptor, at this SGPR.
    Graphics(u32),
}

impl Definition {
    pub(super) fn defaults(self, abi: Abi) -> BTreeMap<Argument, Value> {
        let has_flat_scratch = self.processor.is_some_and(Processor::has_architected_flat_scratch);
        let default = |argument: Argument| match self.convention {
            Convention::Callable => argument.default_value(abi),
            Convention::Graphics(first) if argument == Argument::PrivateSegmentBuffer => {
                (!has_flat_scratch).then(|| argument.in_registers(first))
            }
            _ => None,
        };
        Argument::ALL.iter().filter_map(|&argument| Some((argument, default(argument)?))).collect()
    }
}

pub(super) fn definitions(ir: &str) -> HashMap<String, Definition> {
    let lines =
        |keyword| ir.lines().filter_map(move |line| line.trim_start().strip_prefix(keyword));
    let groups: HashMap<_, _> = lines("attributes")
        .filter_map(|line| Some((line.split('=').next()?.trim(), processor_in(line)?)))
        .collect();
    let define = |line: &str| {
        let (before, after) = line.split_once('@')?;
        let name = match after.strip_prefix('"') {
            Some(quoted) => unescape(quoted.split('"').next()?),
            None => after.split(['(', ' ', '\t']).next()?.into(),
        };
        let convention = before.split_whitespace().find_map(convention).unwrap_or_default();
        let in_group =
            || after.split([' ', '\t', '{', ')']).find_map(|word| groups.get(word).copied());
        Some((name, Definition { convention, processor: processor_in(after).or_else(in_group) }))
    };
    lines("define").filter_map(define).collect()
}

fn convention(word: &str) -> Option<Convention> {
    match word.strip_prefix("amdgpu_") {
        Some("gfx" | "gfx_whole_wave") => Some(Convention::Graphics(0)),
        Some("cs_chain" | "cs_chain_preserve") => Some(Convention::Graphics(48)),
        Some(_) => Some(Convention::Entry),
        None => (word == "spir_kernel").then_some(Convention::Entry),
    }
}

fn processor_in(line: &str) -> Option<Processor> {
    Processor::from_name(line.split_once("\"target-cpu\"=\"")?.1.split('"').next()?)
}

fn unescape(name: &str) -> String {
    let mut parts = name.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(part.bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

/// A global's name as IR spells it, with its `@`.
pub(super) fn spell(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$-".contains(c));
    if is_plain {
        format!("@{name}")
    } else {
        format!("@\"{}\"", name.bytes().map(escape).collect::<String>())
    }
}
