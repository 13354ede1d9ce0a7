//! Leaves out the cases of a `switch` that no call in the unit can take.
//!
//! OpenMP's runtime starts a parallel region by a switch on the number of its arguments, with a case
//! for each number up to 64. That is most of a unit's text, and LLVM analyses all of it before it
//! inlines the function and drops the cases. Without them a unit compiles sooner, to the same code.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::Modules;
use crate::ir::{Access, Global, items, sigils, tokens};
use crate::plan::{Role, Unit};
use crate::resolve::Program;

/// A function with fewer instructions is not worth the search.
const SMALLEST: u32 = 1000;

/// The body of the unit's member at this position.
pub(super) fn reachable<'a>(
    program: &Program,
    unit: &Unit,
    modules: &Modules,
    position: usize,
    global: &Global<'a>,
) -> Cow<'a, str> {
    let member = &unit.members[position];
    let symbol = program.symbol(member.source);
    let is_called_unseen = member.role != Role::Private
        || unit.helpers.contains(&position)
        || unit.constructors.iter().any(|&(_, at)| at == position);
    let is_wanted = program.is_openmp() && symbol.code.is_always_inlined && symbol.size >= SMALLEST;
    match (is_wanted && !is_called_unseen).then(|| calls(program, unit, modules, position)) {
        Some(Some(calls)) => without_cases(global, &calls).into(),
        _ => global.body.into(),
    }
}

/// The arguments of each call of a member. Nothing if it is used in any other way.
fn calls<'a>(
    program: &Program,
    unit: &Unit,
    modules: &Modules<'a>,
    callee: usize,
) -> Option<Vec<Vec<&'a str>>> {
    let mut calls = Vec::new();
    for caller in &unit.members {
        let edges = program.edges(caller.source).zip(&caller.targets);
        for (edge, _) in edges.filter(|&(_, &target)| target == callee) {
            let global = |node| {
                let (file, position) = program.place(node);
                modules.get(&file)?.globals.get(position)
            };
            let opening = format!(" {}(", global(edge.declaration)?.header.name.text);
            let lines = global(caller.source)?.body.lines();
            let found = lines.filter_map(|line| Some(items(line.split_once(&opening)?.1)));
            let before = calls.len();
            calls.extend(found);
            if edge.access != Access::NONE || calls.len() - before != edge.calls as usize {
                return None;
            }
        }
    }
    Some(calls)
}

fn without_cases(Global { header, body }: &Global, calls: &[Vec<&str>]) -> String {
    let parameters = header.parameters();
    let last = |text| tokens(text).last().map(|token| token.text);
    // The printer spells a number of one type in one way.
    let passed = |kind: &str, parameter: &str| -> Option<Vec<&str>> {
        let at = parameters.iter().position(|it| it.rsplit(' ').next() == Some(parameter))?;
        let arguments =
            calls.iter().map(|call| call.get(at).filter(|it| it.split(' ').next() == Some(kind)));
        arguments.map(|it| last(it?).filter(|value| value.parse::<i128>().is_ok())).collect()
    };

    let blocks: Vec<_> = body.split_inclusive("\n\n").collect();
    let mut loose = loose_blocks(&blocks);
    let (mut kept, mut dropped) = (Vec::new(), HashSet::default());
    for (at, block) in blocks.iter().enumerate() {
        let (mut text, mut values) = (String::new(), None);
        // Branch weights go by the cases' positions.
        let has_cases = block.contains("  switch ") && !block.contains("!prof");
        for line in block.split_inclusive('\n').filter(|_| has_cases) {
            match line.split([' ', ',', '\n']).filter(|it| !it.is_empty()).collect::<Vec<_>>()[..] {
                ["switch", kind, value, "label", _, "["] => values = passed(kind, value),
                [_, value, "label", label]
                    if values.as_ref().is_some_and(|it| !it.contains(&value)) =>
                {
                    if let Some(block) = loose.remove(label) {
                        dropped.insert(block);
                        continue;
                    }
                }
                _ => {}
            }
            text += line;
        }
        kept.push((at, if has_cases { Cow::from(text) } else { Cow::from(*block) }));
    }
    kept.into_iter().filter(|(at, _)| !dropped.contains(at)).map(|(_, text)| text).collect()
}

/// The blocks that one branch names and no `phi`, and whose values no other block uses, by label.
fn loose_blocks(blocks: &[&str]) -> HashMap<String, usize> {
    // For each name: its last block, whether another has it too, and how often it stands.
    let mut mentions = HashMap::<&str, (usize, bool, u32)>::default();
    for (at, block) in blocks.iter().enumerate() {
        for name in sigils(block).map(|span| &block[span]).filter(|it| it.starts_with('%')) {
            let (last, is_spread, count) = mentions.entry(name).or_insert((at, false, 0));
            (*is_spread, *last, *count) = (*is_spread || *last != at, at, *count + 1);
        }
    }
    let is_local = |line: &str| {
        let result = tokens(line).next().filter(|it| it.text.starts_with('%'));
        result.is_none_or(|it| mentions.get(it.text).is_some_and(|&(_, is_spread, _)| !is_spread))
    };
    let loose = |(at, block): (usize, &&str)| {
        let label = format!("%{}", tokens(block).next()?.text);
        let &(.., count) = mentions.get(&*label)?;
        (count == 1 && block.lines().all(is_local)).then_some((label, at))
    };
    blocks.iter().enumerate().skip(1).filter_map(loose).collect()
}

#[cfg(test)]
mod tests {
    use crate::exercise::{all_units, text_of, with_program};
    use crate::plan::{Cut, Planner, Settings};

    /// The cases that are left of a function whose switch has one for each of these blocks.
    fn cases_left(blocks: &[&str], calls: &str, end: &str) -> Vec<usize> {
        let cases: String =
            (0..blocks.len()).map(|at| format!("    i64 {at}, label %case{at}\n")).collect();
        let block = |(at, code)| format!("case{at}:\n  {code}\n\n");
        let text = format!(
            "define amdgpu_kernel void @k(i64 %n, ptr %p) {{\n  {calls}\n  ret void\n}}\n\
             define internal void @f(ptr %p, i64 noundef %n) #0 {{\n{}\
             \x20 switch i64 %n, label %end [\n{cases}  ]\n\n{}end:\n  {end}\n  ret void\n}}\n\
             attributes #0 = {{ alwaysinline }}\n\
             !llvm.module.flags = !{{!0}}\n!0 = !{{i32 7, !\"openmp-device\", i32 51}}\n",
            "  fence acquire\n".repeat(1000),
            blocks.iter().enumerate().map(block).collect::<String>(),
        );
        let unit = with_program(&[&text], |program, target| {
            let settings = Settings {
                cut: Cut::Kernels,
                has_open_units: false,
                has_trials: true,
                inlines: false,
            };
            text_of(program, target, &all_units(&Planner::new(program, target, settings)?)[0])
        });
        let unit = unit.unwrap();
        let is_left = |at: &usize| {
            let has_case = unit.contains(&format!("label %case{at}\n"));
            assert_eq!(has_case, unit.contains(&format!("case{at}:")));
            has_case
        };
        (0..blocks.len()).filter(is_left).collect()
    }

    const PLAIN: &str = "br label %end";

    #[test]
    fn a_case_stays_if_any_call_may_take_it() {
        let first = "call void @f(ptr addrspacecast (ptr addrspace(1) null to ptr), i64 noundef 1)";
        for (second, left) in [
            ("", &[1][..]),
            ("call void @f(ptr %p, i64 3)", &[1, 3]),
            ("call void @f(ptr %p, i64 %n)", &[0, 1, 2, 3]),
            ("call void @f(ptr %p, i32 3)", &[0, 1, 2, 3]),
            ("store ptr @f, ptr %p", &[0, 1, 2, 3]),
        ] {
            assert_eq!(
                cases_left(&[PLAIN; 4], &format!("{first}\n  {second}"), ""),
                left,
                "{second}"
            );
        }
    }

    #[test]
    fn a_case_stays_if_another_block_needs_its_label_or_its_values() {
        let (call, adds) = ("call void @f(ptr %p, i64 9)", "%sum = add i8 1, 2\n  br label %end");
        assert_eq!(cases_left(&["br label %case1", PLAIN, adds], call, ""), [1]);
        assert_eq!(cases_left(&[PLAIN, PLAIN], call, "%x = phi i8 [ 0, %case1 ]"), [1]);
        assert_eq!(cases_left(&[PLAIN, adds], call, "store i8 %sum, ptr %p"), [1]);
    }
}
