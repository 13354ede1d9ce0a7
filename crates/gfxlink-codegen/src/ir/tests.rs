use super::*;

/// Printed by hand in the form that clang uses. The integration tests hand such text to clang.
const MODULE: &str = r#"source_filename = "dir/a \22b\22.hip"
module asm ".long from_module"
$tmpl = comdat any
@table = weak protected addrspace(1) global [1 x ptr] [ptr @target], comdat($tmpl), align 8, !dbg !0
@tile = internal addrspace(3) global [4 x i32] poison, align 4
@marker = addrspace(1) global i8 0, !guid !1
@text = private addrspace(4) constant [8 x i8] c"@tile ;(", align 1
@other = weak hidden alias void (i32), ptr @target

define linkonce_odr hidden { i32, i32 } @tmpl(ptr byref({ i8 }) %0) unnamed_addr #0 comdat !dbg !2 {
  store i32 0, ptr addrspace(3) @tile
    #dbg_value(ptr @marker, !3, !DIExpression(), !4)
  %2 = tail call i32 @llvm.amdgcn.groupstaticsize(), !dbg !4
  call void asm sideeffect "s_mov_b32 s0, sym@abs32@lo", "~{a[4:7]},~{vcc}"()
  ret { i32, i32 } poison
}

define void @target(i32 %0) align 4 {
call:
  %1 = call %struct.S (i32, ...) @"odd name"(i32 1, ptr @table) ; @tile
  ret void
}

define protected amdgpu_kernel void @kernel(ptr %0) #1 {
  call void %0(ptr @target)
  ret void
}

declare !dbg !5 extern_weak %struct.S @"odd name"(i32, ...)
declare i32 @llvm.amdgcn.groupstaticsize()
attributes #0 = { nounwind "amdgpu-waves-per-eu"="1,8" "target-cpu"="gfx90a" }
attributes #1 = { "amdgpu-flat-work-group-size"="64,256" "target-features"="+cumode,+dpp" }
!6 = !{i32 1, !"amdhsa_code_object_version", i32 500}
"#;

fn rewritten(position: usize, binding: Binding, limits: Limits) -> String {
    let edits = [(position, Edit { binding, limits })].into();
    rewrite(MODULE, &Plan { edits, suffix: ".1".into(), separate: true }).unwrap()
}

#[track_caller]
fn assert_has_line(text: &str, wanted: &str) {
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.lines().any(|line| words(line) == wanted), "no `{wanted}` in\n{text}");
}

#[test]
fn a_summary_tells_calls_from_other_references() {
    let summary = summarize(MODULE).unwrap();
    assert_eq!(summary.source, "dir/a \"b\".hip");
    assert_eq!(summary.code_object_version, Some(500));
    assert!(summary.processors.iter().eq(["gfx90a"]) && summary.features.iter().eq(["+cumode"]));
    assert!(summary.module_assembly.contains("from_module"));
    let [table, tile, marker, text, alias, template, target, kernel, odd, _] = &summary.symbols[..]
    else {
        panic!("{summary:?}");
    };
    assert_eq!(
        (&*table.mentions, &*alias.mentions, &*text.mentions),
        (&[6][..], &[6][..], &[][..])
    );
    assert_eq!((tile.kind, tile.linkage), (Kind::Lds, Linkage::Local));
    assert!(marker.portable.is_some() && table.portable.is_none());
    assert_eq!(
        (&*template.mentions, template.agprs, template.calls_pointers),
        (&[1][..], 8, false)
    );
    assert!(template.hidden && template.assembly_words.contains("sym"));
    assert_eq!(
        (&*target.calls, &*target.mentions, target.calls_pointers),
        (&[8][..], &[0][..], false)
    );
    assert_eq!((kernel.kind, kernel.workgroup_size), (Kind::Kernel, Some(256)));
    assert!(kernel.calls_pointers && kernel.calls.is_empty());
    assert_eq!((odd.name.as_str(), odd.linkage), ("odd name", Linkage::UndefinedWeak));
}

#[test]
fn a_dropped_definition_leaves_a_declaration() {
    for (position, declaration) in [
        (0, "@table = external protected addrspace(1) global [1 x ptr], align 8"),
        (4, "declare hidden void @other(i32)"),
        (5, "declare hidden { i32, i32 } @tmpl(ptr byref({ i8 }) %0) unnamed_addr #0"),
        (6, "declare void @target(i32 %0)"),
    ] {
        assert_has_line(&rewritten(position, Binding::Dropped, Limits::default()), declaration);
    }
}

#[test]
fn limits_go_into_a_new_attribute_group() {
    let limits = Limits { workgroup_size: Some(64), waves: Some(4), agprs: None };
    let text = rewritten(5, Binding::Internal, limits);
    let header =
        "define internal { i32, i32 } @tmpl(ptr byref({ i8 }) %0) unnamed_addr #2 !dbg !2 {";
    assert_has_line(&text, header);
    let added = r#""amdgpu-flat-work-group-size"="1,64" "amdgpu-waves-per-eu"="4,8""#;
    assert_has_line(
        &text,
        &format!(r#"attributes #2 = {{ nounwind "target-cpu"="gfx90a" {added} }}"#),
    );
    let bare = rewritten(6, Binding::Unchanged, limits);
    assert_has_line(&bare, "define void @target(i32 %0) #2 align 4 {");
}

#[test]
fn renaming_leaves_strings_alone() {
    let text = rewritten(1, Binding::Unique, Limits::default());
    assert_has_line(&text, r#"@"tile.1" = hidden addrspace(3) global [4 x i32] poison, align 4"#);
    assert_has_line(&text, r#"store i32 0, ptr addrspace(3) @"tile.1""#);
    assert!(text.contains(r#"c"@tile ;(""#));
    assert!(text.contains("%2 = call i32 asm") && text.contains("@__gfxlink_dynamic_lds to i32"));
}

#[test]
fn a_cut_function_is_an_error_at_its_line() {
    let error = summarize("\n\ndefine void @f() {\n  ret void\n").unwrap_err();
    assert_eq!(error.to_string(), "cannot read line 3 of its IR");
}

#[test]
fn damaged_text_never_panics() {
    let damaged = gfxlink_testkit::mutations(MODULE.as_bytes(), 4).take(3000);
    let readable = damaged.filter(|bytes| exercise(&String::from_utf8_lossy(bytes))).count();
    assert!((1..3000).contains(&readable));
}
