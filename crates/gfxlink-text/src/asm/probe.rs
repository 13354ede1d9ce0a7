//! Learning how often each directive runs, and with which operands, by a trial assembly.
//!
//! Macros, conditions and label arithmetic are the assembler's business. So each directive becomes
//! data in a section of its own: its number, then its operands as the assembler sees them.

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::header::Header;
use gfxlink_abi::problem::Problem;

use super::cursor::quote;
use super::directive::{Directive, Kind, Operand, Value};
use super::legacy;
use super::lowered::Lowered;
use super::parse::File;
use super::platform::Platform;

const SECTION: &str = ".gfxlink.probe";
/// Follows each text, whose length is not known before macros are expanded. It is not UTF-8.
const TEXT_END: &[u8] = b"\xff\xfe\0end\xfe\xff";

/// One execution of a directive, with every operand known.
pub(super) struct Run {
    /// The directive's place in the file's list.
    pub(super) index: usize,
    pub(super) directive: Directive,
}

/// The runs, if they are plain from the text.
pub(super) fn settled_runs(file: &File) -> Option<Vec<Run>> {
    let run = |(index, directive): (usize, &Directive)| {
        directive.is_settled().then(|| Run { index, directive: directive.clone() })
    };
    file.directives.iter().enumerate().map(run).collect()
}

pub(super) fn lower(file: &File, platform: &Platform) -> Lowered {
    Lowered::new(file, platform, |lowered, index, directive| {
        let at = directive.span.start;
        lowered.emit(at, &format!(".pushsection {SECTION},\"\",@progbits\n.quad {index}"));
        for operand in &directive.operands {
            let typed = &file.code[operand.span.clone()];
            if let Value::Number(_) = operand.value {
                let typed = legacy::with_new_counters(typed, platform);
                lowered.emit(operand.span.start, &format!(".quad {typed}"));
            } else {
                let literal = text_literal(file, directive, operand);
                lowered.emit(operand.span.start, &format!(".ascii {literal}"));
                lowered.emit_bytes(at, TEXT_END);
            }
        }
        lowered.emit(at, ".popsection");
        match directive.kind {
            Kind::Header => lowered.emit(at, &format!(".zero {}", Header::SIZE)),
            Kind::Lds => lowered.modernise(file, directive.span.clone(), platform),
            _ => {}
        }
    })
}

/// A string in which the assembler will replace the parameters of macros, and nothing else.
fn text_literal(file: &File, directive: &Directive, operand: &Operand) -> String {
    let typed = &file.code[operand.span.clone()];
    if !matches!(directive.kind, Kind::Metadata(_)) {
        return if typed.starts_with('"') { typed.into() } else { format!("\"{typed}\"") };
    }
    let mut literal = String::from('"');
    for (index, part) in typed.split('\\').enumerate() {
        let name = part.split(|c: char| !c.is_ascii_alphanumeric() && !"_$.".contains(c)).next();
        let is_parameter = part.starts_with("()")
            || part.starts_with('@')
            || name.is_some_and(|name| !name.is_empty() && file.parameters.contains(name));
        if index > 0 {
            literal.push_str(if directive.is_nested && is_parameter { "\\" } else { "\\134" });
        }
        let quoted = quote(part.as_bytes());
        literal.push_str(&quoted[1..quoted.len() - 1]);
    }
    literal + "\""
}

/// The runs that the object of a trial assembly records.
pub(super) fn read(file: &File, object: &[u8]) -> Result<Vec<Run>, Problem> {
    let object = CodeObject::parse(object).map_err(|cause| Problem::error(0, cause.to_string()))?;
    let Some(section) = object.section_named(SECTION) else { return Ok(Vec::new()) };
    let tables = object.sections().filter(|table| table.info as usize == section.index);
    let unresolved = tables.flat_map(|table| table.relocations()).map(|r| r.offset).min();
    let damaged = || Problem::error(0, format!("the section {SECTION} is reserved for gfxlink"));
    let (mut rest, mut runs) = (section.data, Vec::new());
    while let Some(index) = take_number(&mut rest) {
        let index = usize::try_from(index).map_err(|_| damaged())?;
        let mut directive = file.directives.get(index).ok_or_else(damaged)?.clone();
        for operand in &mut directive.operands {
            if let Value::Text(text) = &mut operand.value {
                let length = rest.windows(TEXT_END.len()).position(|window| window == TEXT_END);
                *text = rest[..length.ok_or_else(damaged)?].into();
                rest = &rest[text.len() + TEXT_END.len()..];
            } else if unresolved == Some((section.data.len() - rest.len()) as u64) {
                return Err(operand.error("expected absolute expression"));
            } else {
                operand.value = Value::Number(Some(take_number(&mut rest).ok_or_else(damaged)?));
            }
        }
        runs.push(Run { index, directive });
    }
    Ok(runs)
}

fn take_number(bytes: &mut &[u8]) -> Option<i64> {
    let (number, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(i64::from_le_bytes(*number))
}
