//! `machineFunctionInfo` as llc lays it out, and as a picture.

use gfxlink_abi::metadata::{Node, Value as Yaml};
use gfxlink_abi::sort::Sort;

use super::fields::{ARGUMENT_INFO, fields};
use super::warnings::extent;
use super::{Argument, Function, Location, Value, ir};
use crate::yaml::{print_entry, print_key};

impl Function {
    /// The keys of `machineFunctionInfo` other than `argumentInfo`, as the file gave them.
    pub fn fields(&self) -> &[(Node<'static>, Node<'static>)] {
        &self.fields
    }

    /// The `name` line and the `machineFunctionInfo` block. `simplify` leaves out the fields that
    /// have their defaults; as with llc, every argument stays.
    pub fn print(&self, simplify: bool) -> String {
        let mut block = String::new();
        for field in fields(self.abi) {
            let given = self.fields.iter().find(|(key, _)| key.text() == Some(field.key));
            let default = field.default.map(|text| Node::from(Yaml::Untyped(text.into())));
            let value = match given {
                Some((_, value)) if simplify => without_defaults(value, field.default),
                Some((_, value)) => Some(value.clone()),
                None => default.filter(|_| !simplify && !field.is_optional),
            };
            if field.key == ARGUMENT_INFO {
                block.push_str(&self.argument_info());
            }
            block.extend(value.map(|value| print_entry(&field.key.into(), &value, 2)));
        }
        let is_unknown = |key: &Node| fields(self.abi).all(|field| key.text() != Some(field.key));
        let unknown = self.fields.iter().filter(|(key, _)| is_unknown(key));
        block.extend(unknown.map(|(key, value)| print_entry(key, value, 2)));
        let name = print_entry(&"name".into(), &self.name.as_str().into(), 0);
        format!("{name}machineFunctionInfo:{}\n{block}", if block.is_empty() { " {}" } else { "" })
    }

    fn argument_info(&self) -> String {
        let line = |(argument, value): (&Argument, _)| {
            format!("    {}{value}\n", print_key(argument.key()))
        };
        let lines: String = self.arguments.iter().map(line).collect();
        if lines.is_empty() { lines } else { format!("  {ARGUMENT_INFO}:\n{lines}") }
    }

    /// A row per argument, in the order of the registers, with its bits drawn from 31 down to 0.
    pub fn explain(&self) -> String {
        let mut arguments: Vec<_> =
            self.arguments.iter().map(|(&argument, value)| (argument, value)).collect();
        arguments.order_by(|&(argument, value)| {
            let (file, bytes) = extent(argument, value);
            (file.is_empty(), file, bytes.start, value.mask)
        });
        let header = ["WHERE", "31      23      15      7      0", "BITS", "ARGUMENT", "HOLDS"];
        let rows = arguments.iter().map(|&(argument, value)| explain_row(argument, value));
        let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let (a, b, c) = (width(0), width(2), width(3));
        let line = |[place, picture, bits, key, holds]: &[String; 5]| {
            format!("  {place:a$}  {picture}  {bits:b$}  {key:c$}  {holds}\n")
        };
        rows.iter().map(line).collect()
    }
}

fn without_defaults<'a>(value: &Node<'a>, default: Option<&str>) -> Option<Node<'a>> {
    let is_default = |value: &Node| value.text().is_some() && value.text() == default;
    let Yaml::Map(entries) = &value.value else {
        return Some(value.clone()).filter(|v| !is_default(v));
    };
    let kept: Vec<_> = entries.iter().filter(|(_, value)| !is_default(value)).cloned().collect();
    (!kept.is_empty()).then(|| Yaml::Map(kept).into())
}

fn explain_row(argument: Argument, value: &Value) -> [String; 5] {
    let place = match &value.location {
        Location::Register(run) if run.count > 1 => {
            format!("${}{}..{}", run.file, run.first, run.first + run.count - 1)
        }
        Location::Register(register) => register.to_string(),
        Location::Stack(offset) => format!("stack+{offset}"),
    };
    let mask = value.mask.unwrap_or(u32::MAX);
    let picture = (0..32).rev().map(|bit| if mask >> bit & 1 == 1 { '#' } else { '.' }).collect();
    let bits = match value.mask {
        Some(0) => "none".into(),
        Some(mask) => format!("{}-{}", mask.trailing_zeros(), mask.ilog2()),
        None => format!("0-{}", 32 * argument.class().words() - 1),
    };
    [place, picture, bits, argument.key().into(), argument.description().into()]
}

/// A whole MIR file with these kernels, each of which ends at once.
///
/// Its IR declares them as kernels, or llc would give them the defaults of callable functions.
pub fn print_kernels(kernels: &[Function], processor: &str) -> String {
    let define = |kernel: &Function| {
        format!("  define amdgpu_kernel void {}() #0 {{ ret void }}\n", ir::spell(&kernel.name))
    };
    let document = |kernel: &Function| {
        format!("---\n{}body:             |\n  bb.0:\n    S_ENDPGM 0\n...\n", kernel.print(true))
    };
    let definitions: String = kernels.iter().map(define).collect();
    let documents: String = kernels.iter().map(document).collect();
    format!(
        "--- |\n{definitions}  attributes #0 = {{ \"target-cpu\"=\"{processor}\" }}\n...\n{documents}"
    )
}
