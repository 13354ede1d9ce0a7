//! `.include` in `asm` and `meta`.

use crate::folder::{CC1AS, Folder, assemblers, sample_text};

const RECORD: &str = ".amdgpu_info inner\n.amdgpu_typeid \"v\"\n.end_amdgpu_info\n";

#[test]
fn an_included_file_counts_as_its_text() {
    let folder = Folder::new();
    let saved = format!("\u{feff}{}", sample_text("kernels/header.s").replace('\n', "\r\n"));
    folder.write("in.s", "  .include \"a.inc\" ; all of it").write("a.inc", ".include \"b.inc\"");
    folder.write("b.inc", saved).alone("asm in.s -o out.o").ok();
    assert_eq!(folder.essence("out.o"), folder.essence("kernels/header.o"));
    assert_eq!(folder.alone("meta in.s").ok(), sample_text("kernels/header.stats.yaml"));

    folder.write("in.s", ".include \"header.s\"\n").alone("asm in.s -I kernels -o out.o").ok();
    assert_eq!(folder.essence("out.o"), folder.essence("kernels/header.o"));
}

#[test]
fn records_and_versions_in_included_files_give_clangs_object() {
    let Some(clang) = gfxlink_testkit::tool("clang-23") else { return };
    let main = ".include \"version.inc\"\n.include \"guarded.inc\"\n.include \"guarded.inc\"\n\
        .if 0\n.include \"absent.inc\"\n.endif\n\
        .amdgpu_info outer\n.amdgpu_typeid \"ii\"\n.end_amdgpu_info\n";
    let guarded = format!(".ifndef SEEN\nSEEN = 1\n.include \"guarded.inc\"\n{RECORD}.endif\n");
    let folder = Folder::new();
    folder.write("in.s", main).write("guarded.inc", guarded);
    folder.write("version.inc", ".amdhsa_code_object_version 5\n");
    folder.run(clang, &format!("{CC1AS} -filetype obj in.s -o clang.o")).ok();
    for assembler in assemblers() {
        folder.gfxlink(&format!("asm in.s -o out.o --mcpu gfx900 --assembler {assembler}")).ok();
        assert_eq!(folder.essence("out.o"), folder.essence("clang.o"));
    }
}

#[test]
fn mistakes_are_shown_in_their_own_file() {
    let folder = Folder::new();
    folder.write("a.inc", "\n\n.amdgpu_lds x, 4, 3\n");
    folder.write("in.s", "\n  .include \"a.inc\"\n .amdgpu_lds y, 4, 5\n");
    let ran = folder.alone("asm in.s -o out.o");
    let places: Vec<_> = ran.errors().iter().map(|e| e.split(' ').next().unwrap()).collect();
    assert_eq!(places, ["a.inc:3:19:", "in.s:3:20:"]);
    assert!(ran.err.contains("3 | .amdgpu_lds x, 4, 3\n"), "{}", ran.err);
}

#[test]
fn a_directive_that_only_the_assembler_sees_is_refused() {
    let folder = Folder::new();
    folder.write("record.inc", RECORD).write("sizes.inc", "size = 4\n");
    let text = |name| format!(".macro use name\n.include \"\\name\"\n.endm\nuse {name}\n");
    for assembler in assemblers() {
        let flags = format!("--mcpu gfx900 --assembler {assembler}");
        folder.write("in.s", text("sizes.inc")).gfxlink(&format!("asm in.s -o out.o {flags}")).ok();
        for command in ["asm in.s -o out.o", "meta in.s"] {
            let ran =
                folder.write("in.s", text("record.inc")).gfxlink(&format!("{command} {flags}"));
            let error = ran.errors()[0];
            assert!(error.starts_with("in.s:4:1: .amdgpu_info is where gfxlink cannot"), "{error}");
        }
    }
}

#[test]
fn a_cycle_without_a_condition_is_refused_by_name() {
    let folder = Folder::new();
    folder.write("in.s", ".include \"a.inc\"\n").write("a.inc", "\n.include \"./in.s\"\n");
    let ran = folder.alone("asm in.s -o out.o");
    assert!(ran.errors()[0].starts_with("a.inc:2:1: ./in.s includes itself"), "{}", ran.err);
}

#[test]
fn the_output_replaces_neither_the_source_nor_what_it_includes() {
    let folder = Folder::new();
    folder.write("in.s", ".include \"a.inc\"\n.macro m\n.incbin \"data\"\n.endm\n");
    folder.write("a.inc", "size = 4\n").write("data", "1234");
    for name in ["in.s", "a.inc", "./data"] {
        let before = folder.read(name);
        let ran = folder.alone(&format!("asm in.s --emit asm -o {name}"));
        assert!(ran.errors()[0].ends_with("it is also an input") && folder.read(name) == before);
    }
}

#[test]
fn symbols_from_the_command_line_leave_the_lines_numbers_alone() {
    let folder = Folder::new();
    folder
        .write("in.s", ".data\n.byte A, B\n")
        .alone("asm in.s -o out.o --defsym A=0x41 -DB=-2")
        .ok();
    assert!(
        folder
            .essence("out.o")
            .iter()
            .any(|line| line.starts_with(".data") && line.ends_with(r" 2 A\xfe"))
    );
    let ran = folder.write("in.s", "\n.amdgpu_lds x, 4, A\n").alone("asm in.s -o out.o -DA=3");
    assert!(ran.errors()[0].starts_with("in.s:2:19: alignment"), "{}", ran.err);
    assert_eq!(folder.alone("asm in.s -o out.o -DA=1;x").code, 2);
}

#[test]
fn a_cycle_that_only_the_assembler_can_see_ends_at_once() {
    let folder = Folder::new();
    folder.write(
        "in.s",
        ".ifndef MISSPELT\nSEEN = 1\n.include \"in.s\"\n.include \"in.s\"\n.endif\n",
    );
    for assembler in assemblers() {
        let ran =
            folder.gfxlink(&format!("asm in.s -o out.o --mcpu gfx900 --assembler {assembler}"));
        assert!(ran.errors()[0].contains("in.s is included 16 levels deep"), "{}", ran.err);
    }
}
