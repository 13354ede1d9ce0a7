//! Assembly in the form in which LLVM prints it.

use std::fmt::{self, Write};

use gfxlink_abi::header::{Field, Header};
use gfxlink_abi::info::{Function, Item, Kind};

use super::cursor::{Cursor, quote, spell_symbol};
use super::directive::{RAW_ENTRY, end_of};
use super::expression::{Term, evaluate};
use super::meaning::Meaning;
use super::parse::File;
use super::unit::Unit;
use crate::source::reorders_text;

/// Records as `.amdgpu_info` blocks, as clang prints them.
pub fn print_info(functions: &[Function]) -> String {
    let mut out = String::new();
    for function in functions {
        for item in function.items() {
            let (kind, operands) = match item {
                Item::Number(kind, number) => (Some(kind), number.to_string()),
                Item::Symbol(kind, name) if name.contains(reorders_text) => {
                    (Some(kind), quote(name.as_bytes()))
                }
                Item::Symbol(kind, name) => (Some(kind), spell_symbol(name)),
                Item::String(kind, id) => (Some(kind), quote(id)),
                Item::Other(code, payload) => (None, format!("{code}, {}", quote(payload))),
            };
            let indentation = if kind == Some(Kind::Function) { "\t" } else { "\t\t" };
            let directive = kind.and_then(Kind::directive).unwrap_or(RAW_ENTRY);
            out.extend([indentation, directive, " ", &operands, "\n"]);
        }
        out.push_str("\t.end_amdgpu_info\n\n");
    }
    out
}

/// The whole file. `unit` holds the directives that are settled; the others stay as they are.
pub(super) fn print_file(file: &File, unit: &Unit) -> String {
    let mut printer = Printer { out: "\t.text\n".into(), only_text_so_far: true };
    let mut effects = unit.effects.iter().peekable();
    let mut done = 0;
    for (index, directive) in file.directives.iter().enumerate() {
        if !directive.is_settled() {
            continue;
        }
        printer.other_lines(&file.typed[done..], &file.code[done..directive.span.start]);
        done = directive.span.end;
        match effects.next_if(|effect| effect.index == index).map(|effect| &effect.meaning) {
            Some(Meaning::Setting) => printer.statement(file.code[directive.span.clone()].trim()),
            Some(meaning) => printer.meaning(meaning).expect("writing to memory"),
            None => {}
        }
    }
    printer.other_lines(&file.typed[done..], &file.code[done..]);
    printer.out + &print_info(&unit.functions)
}

struct Printer {
    out: String,
    /// No statement has left the first section, so `.text` says nothing.
    only_text_so_far: bool,
}

impl Printer {
    fn empty_line(&mut self) {
        if !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    /// Prints `code`, which is the start of `typed` without its comments.
    fn other_lines(&mut self, typed: &str, code: &str) {
        let mut cursor = Cursor::new(code, 0);
        while !cursor.is_done() {
            if typed[cursor.at..].trim_start_matches([' ', '\t']).starts_with('\n') {
                self.empty_line();
            }
            let line = cursor.at;
            if let Some(block) = nested_yaml(&code[line..]) {
                self.out.push_str(block);
                cursor.at += block.len();
                continue;
            }
            let mut start = cursor.place();
            while cursor.label().is_some() {
                self.out.extend([&code[start..cursor.at], "\n"]);
                start = cursor.place();
            }
            self.statement(cursor.finish_line().trim_end());
        }
    }

    fn statement(&mut self, statement: &str) {
        let (word, operands) = statement.split_once([' ', '\t']).unwrap_or((statement, ""));
        if word.is_empty() || statement == ".text" && self.only_text_so_far {
            return;
        }
        let stays = [".p2align", ".align", ".globl", ".type", ".protected", ".hidden", ".amd"];
        self.only_text_so_far &= stays.iter().any(|prefix| word.starts_with(prefix));
        let operands = operands.trim_start();
        let mut cursor = Cursor::new(operands, 0);
        let number = [".byte", ".short", ".long", ".quad"].contains(&word).then(|| {
            let number = evaluate(&mut cursor, &mut |_| None).ok()?.and_then(Term::absolute);
            number.filter(|_| cursor.at_line_end())
        });
        let operands = number.flatten().map_or(operands.into(), |number| number.to_string());
        let gap = if word.starts_with('.') && !word.starts_with(".amd") { "\t" } else { " " };
        self.out.extend(["\t", word, if operands.is_empty() { "" } else { gap }, &operands, "\n"]);
    }

    fn meaning(&mut self, meaning: &Meaning) -> fmt::Result {
        let out = &mut self.out;
        match meaning {
            Meaning::Header { header, .. } => print_header(out, header)?,
            Meaning::Metadata { block, text, reading, .. } => {
                let yaml =
                    if block.is_verbatim() { text.clone() } else { reading.to_yaml() + "\n" };
                writeln!(out, "\t{}\n{yaml}\t{}", block.name(), end_of(block.name()))?;
            }
            Meaning::NoteVersion([major, minor]) => {
                writeln!(out, "\t.hsa_code_object_version {major},{minor}")?;
            }
            Meaning::IsaVersion { version: [major, minor, stepping], vendor, architecture } => {
                let names = [quote(vendor), quote(architecture)].join(",");
                writeln!(out, "\t.hsa_code_object_isa {major},{minor},{stepping},{names}")?;
            }
            Meaning::IsaName(name) => writeln!(out, "\t.amd_amdgpu_isa {}", quote(name))?,
            Meaning::HsaKernel(name) => {
                writeln!(out, "\t.amdgpu_hsa_kernel {}", spell_symbol(name))?
            }
            Meaning::Lds { name, size, align } => {
                return writeln!(out, "\t.amdgpu_lds {}, {size}, {align}", spell_symbol(name));
            }
            Meaning::Function(_) | Meaning::Setting => return Ok(()),
        }
        self.empty_line();
        Ok(())
    }
}

/// A block of YAML inside a macro or condition, whose indentation must stay.
fn nested_yaml(code: &str) -> Option<&str> {
    let mut cursor = Cursor::new(code, 0);
    cursor.skip_labels();
    let end = end_of(super::directive::Block::named(cursor.word())?.name());
    cursor.at = code.find(&end)?;
    cursor.finish_line();
    Some(&code[..cursor.at])
}

fn print_header(out: &mut String, header: &Header) -> fmt::Result {
    out.push_str("\t.amd_kernel_code_t\n");
    for &field in Field::ALL {
        let (bits, unused) = (header.get(field), 64 - field.bits().len());
        if field.is_signed() {
            writeln!(out, "\t\t{} = {}", field.name(), (bits << unused) as i64 >> unused)?;
        } else {
            writeln!(out, "\t\t{} = {bits}", field.name())?;
        }
    }
    writeln!(out, "\t.end_amd_kernel_code_t")
}
