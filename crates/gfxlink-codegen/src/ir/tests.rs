use super::*;
use crate::read::{Symbol, index};

fn symbol(text: &str, name: &str) -> Symbol {
    index(text).unwrap().symbols.into_iter().find(|symbol| symbol.name == name).unwrap()
}

fn function(body: &str) -> String {
    format!(
        "@v = addrspace(1) global i32 0\ndeclare void @g(ptr)\ndefine void @f(ptr %p) {{\n  {body}\n  ret void\n}}\n"
    )
}

#[test]
fn a_header_gives_kind_linkage_and_visibility() {
    for (line, kind, linkage, visibility) in [
        (
            "define weak_odr protected amdgpu_kernel void @k(i32 %0) #1 {",
            Kind::Kernel,
            Linkage::Weak,
            Visibility::Protected,
        ),
        (
            "declare !dbg !3 extern_weak hidden { i8, i8 } @f()",
            Kind::Function,
            Linkage::UndefinedWeak,
            Visibility::Hidden,
        ),
        (
            r#"@"a b" = internal addrspace(3) global [4 x i8] undef"#,
            Kind::Lds,
            Linkage::Local,
            Visibility::Default,
        ),
        (
            "@p = dso_local addrspace(1) global ptr addrspace(3) null",
            Kind::Variable,
            Linkage::Strong,
            Visibility::Default,
        ),
        (
            "@a = linkonce hidden alias void (), ptr @f",
            Kind::Alias,
            Linkage::LinkOnce,
            Visibility::Hidden,
        ),
    ] {
        let header = Header::parse(line).unwrap();
        assert_eq!(
            (header.kind, header.linkage, header.visibility),
            (kind, linkage, visibility),
            "{line}"
        );
    }
}

#[test]
fn an_alias_for_a_part_of_a_variable_needs_the_whole_program() {
    let part = "getelementptr (i8, ptr addrspace(1) @v, i64 4)";
    for (aliasee, is_plain) in [
        ("ptr addrspace(1) @v", true),
        ("addrspacecast (ptr addrspace(1) @v to ptr)", true),
        (part, false),
        (&format!("addrspacecast (ptr addrspace(1) {part} to ptr)"), false),
    ] {
        let text = format!("@v = addrspace(1) global i64 0\n@a = alias i32, {aliasee}\n");
        assert_eq!(symbol(&text, "a").is_plain_alias, is_plain, "{aliasee}");
        assert_eq!(index(&text).unwrap().needs_whole_program.is_none(), is_plain, "{aliasee}");
    }
}

#[test]
fn an_item_of_an_unknown_kind_is_an_error_with_its_line() {
    for text in ["\n\nnovelty @f", "\n\ndefine void @f() {\n  ret void\n"] {
        assert_eq!(Module::parse(text).err().unwrap().to_string(), "cannot read line 3 of its IR");
    }
}

#[test]
fn only_plain_loads_and_stores_keep_an_address_from_escaping() {
    for (body, access) in [
        ("%x = load i32, ptr addrspace(1) @v", Access::READ),
        (
            "%q = getelementptr i8, ptr addrspace(1) @v, i64 1\n  store i8 0, ptr addrspace(1) %q",
            Access::WRITE,
        ),
        ("%x = load volatile i32, ptr addrspace(1) @v", Access::ESCAPE),
        ("store ptr addrspace(1) @v, ptr %p", Access::ESCAPE),
        ("%q = addrspacecast ptr addrspace(1) @v to ptr\n  call void @g(ptr %q)", Access::ESCAPE),
        ("%x = icmp eq ptr addrspace(1) @v, null", Access::ESCAPE),
        ("%x = atomicrmw add ptr addrspace(1) @v, i32 1 monotonic", Access::ESCAPE),
        ("%x = novelty ptr addrspace(1) @v", Access::ESCAPE),
    ] {
        let references = symbol(&function(body), "f").references;
        assert_eq!(references.iter().find(|it| it.symbol == 0).unwrap().access, access, "{body}");
    }
}

#[test]
fn a_call_is_direct_only_if_it_names_its_callee() {
    for (body, is_indirect) in [
        ("tail call void @g(ptr @f)", false),
        ("call void %p(ptr @g)", true),
        ("call void inttoptr (i64 64 to ptr)()", true),
        (r#"call void asm "s_nop 0", ""()"#, false),
        (r#"call void asm "S_SWAPPC_B64 s[30:31], $0", "s"(ptr %p)"#, true),
    ] {
        assert_eq!(symbol(&function(body), "f").code.calls_pointers, is_indirect, "{body}");
    }
}

#[test]
fn a_hash_follows_the_contents_and_not_the_numbers_of_what_a_definition_uses() {
    let hash = |number: u32, [shape, attribute, metadata]: [&str; 3]| {
        let text = format!(
            "%pair.{number} = type {{ {shape} }}\ndefine void @f() #{number} {{\n  \
             %x = alloca %pair.{number}, !note !{number}\n  ret void\n}}\n\
             attributes #{number} = {{ {attribute} }}\n!{number} = !{{{metadata}}}\n"
        );
        symbol(&text, "f").hash
    };
    let first = hash(1, ["i8", "cold", "i8 1"]);
    assert_eq!(first, hash(7, ["i8", "cold", "i8 1"]));
    for changed in [["i16", "cold", "i8 1"], ["i8", "hot", "i8 1"], ["i8", "cold", "i8 2"]] {
        assert_ne!(first, hash(1, changed), "{changed:?}");
    }
}

#[test]
fn a_hidden_argument_is_unneeded_only_if_no_load_can_reach_it() {
    let step =
        |index| format!("%q = getelementptr inbounds nuw i8, ptr addrspace(4) %h, i64 {index}\n  ");
    let either = "%i = select i1 %c, i64 12, i64 18\n  ".to_owned();
    for (uses, unneeded) in [
        (step("14") + "%x = load i16, ptr addrspace(4) %q, align 2", 6),
        (either + &step("%i") + "%x = load i16, ptr addrspace(4) %q", 6),
        (step("80") + "%x = load ptr addrspace(1), ptr addrspace(4) %q", 5),
        (step("76") + "%x = load i128, ptr addrspace(4) %q", 4),
        (step("%unknown") + "%x = load i8, ptr addrspace(4) %q", 0),
        (step("-8") + "%x = load i8, ptr addrspace(4) %q", 0),
        ("%x = load <64 x i32>, ptr addrspace(4) %h".into(), 0),
        ("%q = getelementptr [8 x i8], ptr addrspace(4) %h, i64 10".into(), 0),
        ("call void @g(ptr addrspace(4) %h)".into(), 0),
        ("store ptr addrspace(4) %h, ptr %p".into(), 0),
    ] {
        let body = format!("%h = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()\n  {uses}");
        assert_eq!(
            symbol(&function(&body), "f").code.hidden_arguments.attributes().count(),
            unneeded,
            "{uses}"
        );
    }
    assert_eq!(symbol(&function(""), "f").code.hidden_arguments.attributes().count(), 7);
}

#[test]
fn an_address_is_confined_while_it_meets_only_the_modules_own() {
    let is_confined = |linkage: &str, argument: &str, statement: &str, rest: &str| {
        let text = format!(
            "{rest}\ndeclare void @outer(ptr)\n\
             define internal void @up() {{\n  ret void\n}}\n\
             define internal void @down() {{\n  ret void\n}}\n\
             define {linkage} void @sort(ptr %data, ptr nonnull %f) {{\n  \
               %is = icmp eq ptr %f, @up, !dbg !1\n  br i1 %is, label %a, label %b\n  \
               {statement}\n  tail call void @sort(ptr %data, ptr %f)\n  ret void\n}}\n\
             define amdgpu_kernel void @k(ptr %p, i1 %c) {{\n  %q = load ptr, ptr %p\n  \
               %r = call ptr @down()\n  \
               call void @sort(ptr %p, ptr @up)\n  call void @sort(ptr %q, ptr {argument})\n  ret void\n}}\n"
        );
        let module = Module::parse(&text).unwrap();
        confined_addresses(&module)[module.position("@up").unwrap() as usize]
    };
    for (argument, expected) in [
        ("@down", true),
        ("null", true),
        ("%p", false),
        ("%q", false),
        ("%r", false),
        ("@outer", false),
        ("inttoptr (i64 8 to ptr)", false),
    ] {
        assert_eq!(is_confined("internal", argument, "", ""), expected, "{argument}");
    }
    let stored = |value| format!("%g = {value}\n  store ptr %g, ptr %data");
    for (statement, expected) in [
        ("call void @up()", true),
        ("%g = phi ptr [ %f, %a ], [ @down, %b ], !dbg !1", true),
        ("%g = select i1 %is, ptr %f, ptr null", true),
        ("#dbg_value(ptr %f, !1)", true),
        ("%g = phi ptr [ %f, %a ], [ %data, %b ]", false),
        ("%g = phi ptr [ %data, %a ], [ %f, %b ]", false),
        (&stored("phi ptr [ @up, %a ], [ null, %b ]"), false),
        (&stored("phi <1 x ptr> [ <ptr @up>, %a ]"), false),
        (&stored("select i1 %is, ptr null, ptr %f"), false),
        (&stored("freeze ptr %f"), false),
        ("%g = icmp ne ptr %data, %f", false),
        ("%g = icmp ult ptr %f, @down", false),
        ("%g = icmp eq ptr getelementptr (i8, ptr @up, i64 1), null", false),
        ("%g = ptrtoint ptr %f to i64", false),
        ("call void %f()", false),
        ("call void @outer(ptr %f)", false),
        ("call void @down(ptr %f)", false),
        ("call void @down() [ \"keep\"(ptr %f) ]", false),
        ("call void asm \"\", \"s\"(ptr @up)", false),
        ("store ptr @sort, ptr %data", false),
        ("ret ptr %f", false),
    ] {
        assert_eq!(is_confined("internal", "@down", statement, ""), expected, "{statement}");
    }
    assert!(!is_confined("hidden", "@down", "", ""));
    assert!(!is_confined("internal", "@down", "", "@table = internal constant ptr @down"));
}
