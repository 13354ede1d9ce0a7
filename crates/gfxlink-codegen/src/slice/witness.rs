//! Stand-ins for the callers that a function has in other units.
//!
//! LLVM inlines even a large function into its last remaining caller. A private copy often has only
//! one, where the whole program has many, so its kernel would come out unlike LTO's, and can lose
//! waves. A witness is one more call, which is never inlined. It stands in an
//! `available_externally` function, which LLVM deletes after inlining, so it leaves no code.
//! Its arguments stand for those of the other callers (`plan/arguments.rs`).

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::ir::Attributes;
use crate::plan::Values;

/// The calls, by the attributes that their caller must share with the callees.
#[derive(Default)]
pub(super) struct Witnesses(BTreeMap<String, String>);

impl Witnesses {
    /// `result` has the callee's convention and result type, and `types` its parameters' types.
    /// Of those in `varying`, the optimiser learns no more than the whole program would tell it.
    pub(super) fn add(
        &mut self,
        attributes: Attributes,
        result: &str,
        callee: &str,
        types: Vec<String>,
        varying: &[(u8, Values)],
    ) {
        if types.last().is_some_and(|last| last == "...") {
            return;
        }
        let keys = ["target-cpu", "target-features"].into_iter();
        let shared = keys.filter_map(|key| Some(format!(r#""{key}"="{}" "#, attributes.get(key)?)));
        let calls = self.0.entry(shared.collect()).or_default();
        // Poison tells the optimiser nothing, so constants still reach the other parameters.
        let mut arguments: Vec<_> = types.iter().map(|it| format!("{it} poison")).collect();
        for &(at, values) in varying {
            // A caller's declaration may disagree with the definition.
            let Some(kind) = types.get(usize::from(at)) else { continue };
            let name = format!("%unknown.{}", calls.len());
            let _ = match values {
                Values::Between(least, most) if holds(kind, least) && holds(kind, most) => {
                    writeln!(
                        calls,
                        "  {name}.which = load volatile i1, ptr null\n  \
                     {name} = select i1 {name}.which, {kind} {least}, {kind} {most}"
                    )
                }
                _ => writeln!(calls, "  {name} = load volatile {kind}, ptr null"),
            };
            arguments[usize::from(at)] = format!("{kind} {name}");
        }
        let _ = writeln!(calls, "  call {result}{callee}({}) noinline", arguments.join(", "));
    }

    /// Returns the names of the functions, which something must keep alive.
    pub(super) fn write(self, out: &mut String) -> Vec<String> {
        let write = |(number, (attributes, calls)): (usize, (String, String))| {
            let name = format!("@__gfxlink_other_callers.{number}");
            let header = format!(
                "define available_externally void {name}() noinline norecurse optnone {attributes}"
            );
            out.extend([&header, "{\n", &calls, "  ret void\n}\n"]);
            name
        };
        self.0.into_iter().enumerate().map(write).collect()
    }
}

/// Whether it is an integer type that is wide enough.
fn holds(kind: &str, value: i32) -> bool {
    let bits = kind.strip_prefix('i').and_then(|bits| bits.parse::<u32>().ok());
    bits.is_some_and(|bits| matches!(value >> (bits.clamp(1, 32) - 1), 0 | -1))
}
