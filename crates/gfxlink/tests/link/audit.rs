//! The link reads the instructions that no compiler vouches for.

use std::fs;
use std::process::Command;

use gfxlink_testkit::tool;
use tempfile::TempDir;

const RECORDS: &str = "-mllvm -amdgpu-enable-object-linking";
const RETURN: &str = "s_setpc_b64 s[30:31]";
const CALLER: &str = "void f(void); __attribute__((amdgpu_kernel)) void k(void) { f(); }";

/// Compiles each source with its flags, and links all. Gives the messages, as an error if refused.
fn link(gpu: &str, sources: &[(&str, &str, &str)]) -> Option<Result<String, String>> {
    let (clang, folder) = (tool("clang-23")?, TempDir::new().unwrap());
    let mut link = Command::new(env!("CARGO_BIN_EXE_ld-gfxlink"));
    for (name, text, flags) in sources {
        fs::write(folder.path().join(name), text).unwrap();
        let line = format!(
            "--target=amdgcn-amd-amdhsa -mcpu={gpu} -nogpulib -w -O2 {flags} -c {name} -o {name}.o"
        );
        let mut compile = Command::new(&clang);
        assert!(
            compile.args(line.split_whitespace()).current_dir(&folder).status().unwrap().success()
        );
        link.arg(format!("{name}.o"));
    }
    let output = link.args(["-shared", "-o", "out"]).current_dir(&folder).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.success(), folder.path().join("out").exists());
    Some(if output.status.success() { Ok(said) } else { Err(said) })
}

/// Assembly for one function. Semicolons part the lines.
fn function(name: &str, code: &str, record: &str) -> String {
    let record: String = record.split(';').map(|entry| format!(".amdgpu_{entry};")).collect();
    let text = format!(
        ".text;.globl {name};.hidden {name};.p2align 2;.type {name},@function;{name}:;{code};"
    );
    format!("{text}.size {name},.-{name};.amdgpu_info {name};{record}.end_amdgpu_info;")
        .replace(';', "\n")
}

/// Links a compiled kernel that calls `f` with this assembly. An empty `refusal` expects none.
#[track_caller]
fn expect(gpu: &str, assembly: &str, refusal: &str) {
    match link(gpu, &[("k.c", CALLER, RECORDS), ("f.s", assembly, "")]) {
        Some(Ok(said)) => assert_eq!((&*said, refusal), ("", ""), "{assembly}"),
        Some(Err(said)) => {
            assert!(!refusal.is_empty() && said.contains(refusal), "{assembly}\n{said}")
        }
        None => {}
    }
}

#[test]
fn a_record_must_cover_its_functions_registers_and_frame() {
    let frame = "s_addk_i32 s32, 0x1000;s_addk_i32 s32, -0x1000";
    for (gpu, code, short, refusal, enough) in [
        (
            "gfx90a",
            "v_mov_b32 v40, 0",
            "num_vgpr 40",
            "`f` in f.s.o names v40 at .text+0x0, but its record states 40 VGPRs",
            "num_vgpr 41",
        ),
        (
            "gfx1100",
            "v_add_f64 v[8:9], v[0:1], v[0:1]",
            "num_vgpr 9",
            "`.amdgpu_num_vgpr 10`",
            "num_vgpr 10",
        ),
        ("gfx908", "v_accvgpr_write_b32 a7, 0", "num_vgpr 8", "names a7", "num_agpr 8"),
        ("gfx900", "s_mov_b32 s70, 0", "num_sgpr 70", "names s70", "num_sgpr 71"),
        ("gfx900", "s_mov_b64 vcc, 0", "flags 0", "uses VCC", "flags 1"),
        (
            "gfx900",
            frame,
            "num_sgpr 33;private_segment_size 60",
            "frame to 64 bytes",
            "num_sgpr 33;private_segment_size 64",
        ),
        (
            "gfx942",
            "scratch_store_dword off, v0, s32 offset:16",
            "num_sgpr 33;num_vgpr 1;private_segment_size 16",
            "frame to 20 bytes",
            "num_sgpr 33;num_vgpr 1;private_segment_size 20",
        ),
    ] {
        expect(gpu, &function("f", &format!("{code};{RETURN}"), short), refusal);
        expect(gpu, &function("f", &format!("{code};{RETURN}"), enough), "");
    }
}

#[test]
fn a_record_must_list_the_calls_that_no_relocation_shows() {
    let wide = function("g", &format!(".Lg:;v_mov_b32 v90, 0;{RETURN}"), "num_vgpr 91");
    let with =
        |record| function("f", "s_branch .Lg", record) + &function("h", RETURN, "flags 0") + &wide;
    expect("gfx90a", &with("flags 0"), "`f` in f.s.o goes on to `g`");
    expect("gfx90a", &with("flags 0;call g"), "");

    let taken = function("g", RETURN, "flags 0;typeid \"v\"");
    let with = |record| function("f", "s_setpc_b64 s[4:5]", record) + &taken;
    expect("gfx90a", &with("flags 0"), "calls through a pointer");
    expect("gfx90a", &with("flags 0;indirect_call \"\""), "");
}

#[test]
fn a_subroutine_counts_but_data_and_code_that_no_kernel_reaches_do_not() {
    let code =
        format!("s_call_b64 s[4:5], .Lsub;{RETURN};.Lsub:;v_mov_b32 v9, 0;s_setpc_b64 s[4:5]");
    expect("gfx90a", &function("f", &code, "num_vgpr 9"), "names v9");
    let unused = function("g", &format!("v_mov_b32 v99, 0;{RETURN}"), "num_vgpr 1");
    expect(
        "gfx90a",
        &(function("f", &format!("{RETURN};.long 0x7ffe0280"), "num_vgpr 1") + &unused),
        "",
    );
}

#[test]
fn only_what_a_compiler_has_written_as_an_object_is_trusted() {
    let wrong = function("f", &format!("v_mov_b32 v40, 0;{RETURN}"), "num_vgpr 1");
    let marked = format!("{wrong}.section .AMDGPU.gpr_maximums\n");
    expect("gfx90a", &marked, "");
    expect("gfx90a", &format!("{marked}.section .AMDGPU.csdata\n"), "names v40");

    let source = format!("__asm__({wrong:?});\n{CALLER}");
    let Some(result) = link("gfx90a", &[("k.c", &source, RECORDS)]) else { return };
    assert!(result.as_ref().is_err_and(|said| said.contains("names v40")), "{result:?}");
}

#[test]
fn a_finished_call_through_a_pointer_is_refused_where_another_file_has_one_to_give() {
    let calling = "__attribute__((amdgpu_kernel)) void run(void (**slot)(void)) { (*slot)(); }";
    let direct = "__attribute__((noinline)) static void g(void) { __asm__ volatile(\"\"); }
        __attribute__((amdgpu_kernel)) void plain(void) { g(); }";
    let giving = "static void wide(void) { __asm__ volatile(\"\" ::: \"v90\"); }
        __attribute__((amdgpu_kernel)) void give(void (**slot)(void)) { *slot = wide; }";
    for flags in [RECORDS, ""] {
        let Some(result) = link("gfx90a", &[("a.c", calling, ""), ("b.c", giving, flags)]) else {
            return;
        };
        let said = result.unwrap_err();
        assert!(
            said.contains("`run` in a.c.o has no record, but calls through a pointer at .text+0x"),
            "{said}"
        );
        assert!(said.contains("could lead to `wide` in b.c.o"), "{said}");
        assert!(link("gfx90a", &[("a.c", calling, ""), ("b.c", direct, flags)]).unwrap().is_ok());
        assert!(link("gfx90a", &[("a.c", direct, ""), ("b.c", giving, flags)]).unwrap().is_ok());
    }
    assert!(link("gfx90a", &[("a.c", &format!("{calling}\n{giving}"), "")]).unwrap().is_ok());
}
