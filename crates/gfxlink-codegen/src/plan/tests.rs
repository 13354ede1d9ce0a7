use std::collections::BTreeSet;

use super::*;
use crate::exercise::{all_units, text_of, with_program};

const APART: Settings =
    Settings { cut: Cut::Kernels, has_open_units: true, has_trials: true, inlines: true };
const BATCHES: Settings = Settings { cut: Cut::Batches, ..APART };

fn define(header: &str, body: &[&str]) -> String {
    let lines: String = body.iter().map(|line| format!("  {line}\n")).collect();
    format!("define {header} {{\n{lines}  ret void\n}}\n")
}

fn kernel(name: &str, body: &[&str]) -> String {
    define(&format!("protected amdgpu_kernel void @{name}(ptr %p)"), body)
}

/// A line for each unit: its form, then each member with a mark for its role. What it owns has none.
fn plan(texts: &[&str], settings: Settings) -> Vec<String> {
    let describe = |program: &Program, unit: &Unit| {
        let members = unit.members.iter().map(|member| {
            let mark = match member.role {
                Role::Owned { .. } => "",
                Role::Private => "copy:",
                Role::Shown(_) => "shown:",
                Role::Imported(_) => "import:",
                Role::SharedLds => "lds:",
            };
            format!(" {mark}{}", program.symbol(member.node).name)
        });
        format!("{:?}{}", unit.form, members.collect::<String>())
    };
    let lines = with_program(texts, |program, target| {
        Ok(all_units(&Planner::new(program, target, settings)?)
            .iter()
            .map(|it| describe(program, it))
            .collect())
    });
    lines.unwrap()
}

/// Each unit's key and text.
fn sliced(texts: &[&str], settings: Settings) -> BTreeSet<(crate::key::Key, String)> {
    let units = with_program(texts, |program, target| {
        let units = all_units(&Planner::new(program, target, settings)?);
        units.iter().map(|unit| Ok((unit.key(program), text_of(program, target, unit)?))).collect()
    });
    units.unwrap()
}

fn two_kernels(first: &str, second: &str, rest: &str) -> String {
    [rest, "\n", &kernel("a", &[first]), &kernel("b", &[second])].concat()
}

const LOAD: &str = "%x = load i32, ptr addrspace(1) @v";
const STORE: &str = "store i32 1, ptr addrspace(1) @v";
const CALL: &str = "call void @f()";

#[test]
fn each_kernel_gets_copies_of_its_callees_and_dead_code_goes_nowhere() {
    let library = define("hidden void @f()", &[]) + &define("hidden void @dead()", &[CALL]);
    let main = two_kernels(CALL, CALL, "declare hidden void @f()");
    assert_eq!(plan(&[&main, &library], APART), ["Closed a copy:f", "Closed b copy:f"]);
    assert_eq!(plan(&[&main, &library], BATCHES), ["Closed a b copy:f"]);
    assert_eq!(
        plan(&[&main, &library], Settings { cut: Cut::Files, ..APART }),
        ["Open a b import:f", "Open f"]
    );
    assert_eq!(
        plan(&[&main, &library], Settings { cut: Cut::Nowhere, ..APART }),
        ["Together a b copy:f"]
    );
}

#[test]
fn a_cut_at_files_puts_no_two_files_code_into_one_unit() {
    let middle =
        "declare hidden void @g()\n".to_owned() + &define("hidden void @f()", &["call void @g()"]);
    let texts = [
        &*two_kernels(CALL, "", "declare hidden void @f()"),
        &middle,
        &define("hidden void @g()", &[]),
    ];
    let units = ["Closed b", "Open a import:f", "Open f import:g", "Open g"];
    assert_eq!(plan(&texts, Settings { cut: Cut::Files, ..APART }), units);
}

#[test]
fn a_variable_is_copied_only_if_no_one_could_tell() {
    let pass = "store ptr addrspace(1) @v, ptr %p";
    for (definition, second, role) in [
        ("internal addrspace(1) global", LOAD, "copy"),
        ("internal addrspace(1) global", STORE, "import"),
        ("internal addrspace(1) global", pass, "import"),
        ("protected addrspace(1) global", LOAD, "import"),
        ("hidden addrspace(1) externally_initialized constant", LOAD, "import"),
        ("weak addrspace(1) constant", LOAD, "import"),
        ("internal addrspace(1) constant", pass, "shown"),
        ("private unnamed_addr addrspace(1) constant", LOAD, "copy"),
        ("private unnamed_addr addrspace(1) constant", pass, "shown"),
    ] {
        let units = plan(&[&two_kernels(LOAD, second, &format!("@v = {definition} i32 0"))], APART);
        assert_eq!(
            units[..2],
            ["a", "b"].map(|it| format!("Closed {it} {role}:v")),
            "{definition}"
        );
        assert_eq!(units[2..], ["Open v"][..usize::from(role != "copy")], "{definition}");
    }
}

#[test]
fn a_table_whose_address_is_in_a_structure_is_shown_if_it_is_only_read_through_that() {
    const HOLDER: &str = "internal global { ptr addrspace(1), i32 } { ptr addrspace(1) @v, i32 2 }";
    const AS_NUMBER: &str = "internal global i64 ptrtoint (ptr addrspace(1) @v to i64)";
    let through = |statement| format!("%q = load ptr addrspace(1), ptr @h\n  {statement}");
    let number = |statement| format!("%m = load i64, ptr @h\n  %n = add i64 %m, 1\n  {statement}");
    for (holder, second, role) in [
        (HOLDER, &*through("%y = load i32, ptr addrspace(1) %q"), "shown"),
        (HOLDER, &through("store i32 1, ptr addrspace(1) %q"), "import"),
        (HOLDER, &through("store ptr addrspace(1) %q, ptr %p"), "import"),
        (HOLDER, &number("%y = getelementptr i8, ptr %p, i64 %n"), "shown"),
        // These may make a pointer of what is loaded.
        (HOLDER, &number("%y = inttoptr i64 %n to ptr"), "import"),
        (HOLDER, &number("%y = getelementptr i8, ptr null, i64 %n"), "import"),
        (HOLDER, &number("store i64 %n, ptr %p"), "import"),
        (HOLDER, "%y = load double, ptr @h", "import"),
        (HOLDER, "store ptr @h, ptr %p", "import"),
        (AS_NUMBER, &number(""), "import"),
        (&HOLDER.replace("internal", "protected"), "", "import"),
        (&format!("{HOLDER}\n@outer = protected global ptr @h"), "", "import"),
    ] {
        let rest = format!("@v = internal addrspace(1) global i32 0\n@h = {holder}");
        let units = plan(&[&two_kernels(LOAD, second, &rest)], APART);
        assert_eq!(units[0], format!("Closed a {role}:v"), "{holder}: {second}");
    }
}

#[test]
fn a_variable_that_is_passed_by_address_is_shown_if_the_callee_says_that_it_only_reads() {
    for (parameters, role) in [
        ("{ i8, i8 } %s, ptr addrspace(1) readonly captures(none) %q", "shown"),
        ("{ i8, i8 } %s, ptr addrspace(1) nocapture readonly %q", "shown"),
        ("{ i8, i8 } %s, ptr addrspace(1) readonly captures(address) %q", "import"),
        ("{ i8, i8 } %s, ptr addrspace(1) captures(none) %q", "import"),
        ("ptr readonly captures(none) %s, ptr addrspace(1) %q", "import"),
    ] {
        let callee = define(&format!("hidden {{ i8, i8 }} @f({parameters})"), &[]);
        let call = "%r = call { i8, i8 } @f({ i8, i8 } { i8 1, i8 2 }, ptr addrspace(1) @v)";
        let text = two_kernels(LOAD, call, &(callee + "@v = internal addrspace(1) global i32 0"));
        assert_eq!(plan(&[&text], APART)[0], format!("Closed a {role}:v"), "{parameters}");
    }
}

#[test]
fn a_variable_that_one_kernel_reaches_is_its_own_while_the_kernel_is_closed() {
    let library = "@v = internal addrspace(1) global i32 0\n".to_owned()
        + &define("hidden void @f()", &[LOAD, STORE]);
    let main = |second| two_kernels(CALL, second, "declare hidden void @f()");
    assert_eq!(plan(&[&main(""), &library], APART), ["Closed a copy:f copy:v", "Closed b"]);
    assert_eq!(plan(&[&main(CALL), &library], APART)[0], "Closed a copy:f import:v");
    let apart = plan(&[&main(""), &library], Settings { cut: Cut::Files, ..APART });
    assert_eq!(apart[2], "Open f import:v");
    for other_way in [
        "@p = protected global ptr addrspace(1) @v",
        "@p = protected global ptr @f",
        "@p = protected alias void (), ptr @f",
    ] {
        let units = plan(&[&main(""), &(library.clone() + other_way)], APART);
        assert!(units[0].ends_with("import:v"), "{other_way}: {units:?}");
    }
}

#[test]
fn an_alias_in_another_address_space_is_its_target() {
    let rest = "@v = hidden addrspace(1) global i32 0\n\
        @other = hidden alias i32, addrspacecast (ptr addrspace(1) @v to ptr)";
    let text = two_kernels(&format!("store i32 2, ptr @other\n  {LOAD}"), STORE, rest);
    assert_eq!(plan(&[&text], APART), ["Closed a import:v", "Closed b import:v", "Open v"]);
}

#[test]
fn dynamic_lds_has_the_largest_alignment_that_any_file_declares() {
    let file = |alignment: u32, user: &str, last: &str| {
        format!("@d = external hidden addrspace(3) global [0 x i8], align {alignment}\n")
            + &define(user, &["store i8 0, ptr addrspace(3) @d", last])
    };
    let main = file(4, "amdgpu_kernel void @k()", CALL) + "declare hidden void @f()\n";
    let library = file(64, "hidden void @f()", "");
    for texts in [[&*main, &library], [&library, &main]] {
        let (_, text) = sliced(&texts, APART).pop_first().unwrap();
        assert!(text.contains("[0 x i8], align 64"), "{text}");
    }
}

#[test]
fn the_statics_of_a_copied_function_have_one_owner_whose_name_no_other_file_changes() {
    let file = |name: &str| {
        let counter = define("internal void @f()", &[LOAD, STORE]);
        let kernels = [name, &format!("{name}2")].map(|it| kernel(it, &[CALL])).concat();
        ["@v = internal addrspace(1) global i32 0\n", &counter, &kernels].concat()
    };
    let (alone, both) = (sliced(&[&file("a")], APART), sliced(&[&file("b"), &file("a")], APART));
    assert_eq!(alone.intersection(&both).count(), 2);
    let units = plan(&[&file("a"), &file("b")], APART);
    assert!(units[..4].iter().all(|unit| unit.ends_with(" copy:f import:v")), "{units:?}");
    assert_eq!(units[4..], ["Open v v"]);
}

#[test]
fn lds_is_copied_into_closed_units_and_shared_where_calls_leave() {
    let lds = "@tile = internal addrspace(3) global i8 undef\n";
    let user = define("hidden void @f()", &["store i8 0, ptr addrspace(3) @tile"]);
    let texts = [&*two_kernels(CALL, CALL, "declare hidden void @f()"), &(lds.to_owned() + &user)];
    assert_eq!(plan(&texts, APART), ["Closed a copy:f copy:tile", "Closed b copy:f copy:tile"]);
    assert_eq!(plan(&texts, Settings { cut: Cut::Files, ..APART })[1], "Open f lds:tile");
}

#[test]
fn a_callback_is_tried_as_closed_and_a_call_through_memory_is_open() {
    let functions = define("internal void @f() noinline", &[])
        + &define("internal void @apply(ptr %p)", &["call void %p()"]);
    let through_table = "%q = load ptr, ptr addrspace(1) @table\n  call void %q()";
    let text = two_kernels(
        "call void @apply(ptr @f)",
        through_table,
        &(functions + "@table = addrspace(1) global ptr @f"),
    );
    let trial = "Trial a copy:apply copy:f";
    assert_eq!(
        plan(&[&text], APART),
        [trial, "Open b import:table", "Open f", "Open table import:f"]
    );
    assert_eq!(
        plan(&[&text], Settings { has_open_units: false, ..APART }),
        [trial, "Together table b copy:f"]
    );
}

#[test]
fn constructors_share_a_unit_and_so_do_the_entries_of_a_section_in_their_order() {
    let file = |name: &str, section: &str| {
        format!(
            "@{name} = internal addrspace(1) constant i32 1{section}\n\
             attributes #0 = {{ \"rodata-section\"=\"list\" }}\n\
             @llvm.used = appending global [1 x ptr addrspace(1)] [ptr addrspace(1) @{name}]\n\
             @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 1, ptr @{name}_init, ptr null }}]\n{}",
            define(&format!("internal void @{name}_init()"), &[])
        )
    };
    for section in [", section \"list\"", ", section \".list\"", " #0"] {
        assert_eq!(
            plan(&[&file("z", section), &file("y", section)], APART),
            ["Open copy:z_init copy:y_init", "Open z y"]
        );
    }
}

#[test]
fn an_exported_alias_stays_with_its_target() {
    let text = "@other = alias void (), ptr @f\n".to_owned() + &define("internal void @f()", &[]);
    assert_eq!(plan(&[&text], APART), ["Open f other"]);
}

#[test]
fn an_openmp_kernel_owns_its_environment() {
    let rest = "@a_kernel_environment = weak_odr protected addrspace(1) constant i8 0\n\
        !llvm.module.flags = !{!0}\n!0 = !{i32 7, !\"openmp-device\", i32 51}";
    let text = two_kernels("store ptr addrspace(1) @a_kernel_environment, ptr %p", "", rest);
    assert_eq!(plan(&[&text], APART), ["Trial a a_kernel_environment", "Trial b"]);
}

#[test]
fn openmps_rpc_client_has_an_owner_only_if_a_kernel_uses_it() {
    let rest = "@__llvm_rpc_client = weak protected addrspace(1) global i32 0\n\
        !llvm.module.flags = !{!0}\n!0 = !{i32 7, !\"openmp-device\", i32 51}";
    assert_eq!(plan(&[&two_kernels("", "", rest)], APART), ["Trial a", "Trial b"]);
    let user = two_kernels("%x = load i32, ptr addrspace(1) @__llvm_rpc_client", "", rest);
    assert_eq!(plan(&[&user], APART)[2], "Closed __llvm_rpc_client");
}

#[test]
fn a_bound_is_promised_only_to_a_function_whose_callers_are_all_known() {
    let narrow = define("amdgpu_kernel void @k() #0", &[CALL]);
    let main = narrow
        + "declare void @f()\nattributes #0 = { \"amdgpu-flat-work-group-size\"=\"1,64\" }\n";
    for (library, is_promised) in [
        (define("hidden void @f()", &[]), true),
        (define("void @f()", &[]), false),
        (define("hidden void @f()", &[]) + "@callback = global ptr @f\n", false),
    ] {
        let units = sliced(&[&main, &library], Settings { cut: Cut::Files, ..APART });
        let (_, text) = units
            .iter()
            .find(|(_, text)| text.contains("define") && !text.contains("amdgpu_kernel"))
            .unwrap();
        assert_eq!(text.contains("\"1,64\""), is_promised, "{text}");
    }
}

#[test]
fn editing_adding_or_removing_a_kernel_changes_few_of_many_batches() {
    let program = |change: &dyn Fn(usize) -> usize| -> String {
        let body = |number| vec!["store volatile i8 0, ptr %p"; change(number)];
        (0..=200)
            .filter(|&it| change(it) > 0)
            .map(|it| kernel(&format!("k{it}"), &body(it)))
            .collect()
    };
    let usual = |number| if number < 200 { 300 } else { 0 };
    let before = sliced(&[&program(&usual)], BATCHES);
    assert!(before.len() > 12);
    for (kernel, size) in [(0, 301), (77, 330), (133, 0), (200, 300)] {
        let after = sliced(
            &[&program(&|number| if number == kernel { size } else { usual(number) })],
            BATCHES,
        );
        assert!((1..=2).contains(&after.difference(&before).count()), "{kernel}");
    }
}

#[test]
fn a_key_ignores_the_sources_name_its_other_definitions_and_the_order_of_files() {
    let library = |head: &str| head.to_owned() + &define("hidden void @f()", &[]);
    let main = two_kernels(CALL, "", "declare hidden void @f()");
    let other =
        "source_filename = \"moved.hip\"\n".to_owned() + &define("hidden void @unused()", &[]);
    assert_eq!(sliced(&[&main, &library("")], APART), sliced(&[&library(&other), &main], APART));
}

#[test]
fn a_unit_is_the_same_whatever_another_kernel_passes_to_its_callee() {
    let callee = define("internal void @f(i32 %n)", &["fence seq_cst"; 1000]);
    let units = |other| sliced(&[&two_kernels("call void @f(i32 1)", other, &callee)], APART);
    let (before, after) = (units("call void @f(i32 1)"), units("call void @f(i32 5)"));
    assert_eq!((before.len(), before.intersection(&after).count()), (2, 1));
}

#[test]
fn a_large_function_gets_a_witness_unless_it_is_always_inlined() {
    for (attribute, expected) in [("nounwind", true), ("alwaysinline", false)] {
        let callee = define("internal void @f() #0", &["fence seq_cst"; 1000]);
        let rest = format!("{callee}attributes #0 = {{ {attribute} }}");
        let units = sliced(&[&two_kernels(CALL, CALL, &rest)], APART);
        let has_witness = units.iter().any(|(_, text)| text.contains("__gfxlink_other_callers"));
        assert_eq!(has_witness, expected, "{attribute}");
    }
}

#[test]
fn generated_names_are_known_by_what_lasts_of_them() {
    assert_eq!(names::lasting("__omp_offloading_803_1a2b_heat_step_l42"), "heat_step");
    assert_eq!(names::lasting("_ZL4stepPf.intern.5f3a"), names::lasting("_ZL4stepPf.intern.77b0"));
}

#[test]
fn a_kernel_calls_the_tables_copy_of_a_very_large_function() {
    let rest = "@table = addrspace(1) global ptr @f\n\
        !llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdhsa_code_object_version\", i32 600}\n";
    for (size, first) in [(2000, "Closed a copy:f"), (9000, "Open a import:f")] {
        let large = define("hidden void @f()", &vec!["fence acquire"; size]);
        assert_eq!(plan(&[&two_kernels(CALL, CALL, &(large + rest))], APART)[0], first);
    }
}

#[test]
fn kernels_share_a_batch_for_a_large_callee_unless_it_will_be_inlined_for_their_stacks() {
    let large = define("hidden void @f(ptr %p)", &vec!["fence acquire"; 5000]);
    for (body, units) in
        [("call void @f(ptr %p)", 1), ("%q = alloca i8\n  call void @f(ptr %q)", 2)]
    {
        assert_eq!(plan(&[&two_kernels(body, body, &large)], BATCHES).len(), units);
    }
}
