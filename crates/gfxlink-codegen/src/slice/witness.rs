//! Stand-ins for the callers that a function has in other units.
//!
//! LLVM inlines even a large function into its last remaining caller. A private copy often has only
//! one, where the whole program has many, so its kernel would come out unlike LTO's, and can lose
//! waves. A witness is one more call, which is never inlined. It stands in an
//! `available_externally` function, which LLVM deletes after inlining, so it leaves no code.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::ir::Attributes;

/// The calls, by the attributes that their caller must share with the callees.
#[derive(Default)]
pub(super) struct Witnesses(BTreeMap<String, String>);

impl Witnesses {
    /// `result` has the callee's convention and result type, and `types` its parameters' types.
    pub(super) fn add(
        &mut self,
        attributes: Attributes,
        result: &str,
        callee: &str,
        types: Vec<String>,
    ) {
        if types.last().is_some_and(|last| last == "...") {
            return;
        }
        let keys = ["target-cpu", "target-features"].into_iter();
        let shared = keys.filter_map(|key| Some(format!(r#""{key}"="{}" "#, attributes.get(key)?)));
        // Poison tells the optimiser nothing, so constants still reach the callee.
        let arguments: Vec<_> = types.iter().map(|it| format!("{it} poison")).collect();
        let calls = self.0.entry(shared.collect()).or_default();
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
