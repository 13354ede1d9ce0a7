//! `gfxlink asm` beside the LLVM releases that made the samples.

use gfxlink_abi::code_object::{CodeObject, Setup};
use gfxlink_abi::header::{Field, Header};
use gfxlink_testkit::tool;

use crate::folder::{CC1AS, Folder, assemblers, sample_text};

#[test]
fn compiler_output_of_every_generation_builds_to_the_same_bytes() {
    let folder = Folder::new();
    for assembler in assemblers() {
        for name in ["v2-early", "v2-final", "v2-xnack", "v3", "v4", "v5"] {
            let expected = folder.essence(&format!("kernels/{name}.o"));
            folder
                .write("printed.s", folder.alone(&format!("asm kernels/{name}.s --emit asm")).ok());
            for input in [&format!("kernels/{name}.s"), "printed.s"] {
                folder.gfxlink(&format!("asm {input} -o out.o --assembler {assembler}")).ok();
                assert_eq!(folder.essence("out.o"), expected, "{name} with {assembler}");
            }
        }
    }
}

#[test]
fn headers_need_no_other_tool() {
    let folder = Folder::new();
    folder.alone("asm kernels/header.s -o out.o").ok();
    assert_eq!(folder.essence("out.o"), folder.essence("kernels/header.o"));
    for input in ["header.s", "header.printed.s"] {
        let printed = folder.alone(&format!("asm kernels/{input} --emit asm")).ok();
        assert_eq!(printed, sample_text("kernels/header.printed.s"));
    }
}

#[test]
fn a_header_without_a_processor_gets_a_warning() {
    let folder = Folder::new();
    let ran = folder
        .write("in.s", ".amd_kernel_code_t\n.end_amd_kernel_code_t")
        .alone("asm in.s --emit asm");
    assert!(ran.err.contains("--mcpu") && ran.ok().contains("amd_machine_version_major = 0\n"));
}

#[test]
fn the_built_in_assembler_agrees_with_clang() {
    let Some(clang) = tool("clang-23") else { return };
    let text = r#"
        .set four, 1 + 3
        .globl f, alias, lds
        .weak w
        .protected f
        .type f,@function
        .long 1
        .p2align four
    f:  .long 0xbf810000, -1, .Lend - f, later
    .Lend:
        .size f, .Lend - f
        .set alias, f
        later = (5 > 4) & 0xff | 1 << 8 + 1 ! 7
        .section .rodata.table,"a",@progbits
        .short 'a', 0b11, 017
        .align 8, 0x55
    w:  .quad f + 4, .Lend, outside - 1, ., w
        .asciz "a;b//c\n\x41\101\""
        .pushsection .bss
        .zero 40
        .popsection
        .fill 3, 2, 0x1234
        .data
    "quoted name": .long outside
        .previous
        .space 2, 9
        .amdgpu_lds lds, 64 * four, 16
        .comm shared, 24, 8
        .ident "some compiler"
    "#;
    let folder = Folder::new();
    folder.write("in.s", text).run(clang, &format!("{CC1AS} -filetype obj in.s -o clang.o")).ok();
    folder.alone("asm in.s -o ours.o --mcpu gfx900").ok();
    assert_eq!(folder.essence("ours.o"), folder.essence("clang.o"));
}

#[test]
fn runtime_metadata_goes_into_the_note_as_typed() {
    let folder = Folder::new();
    for (name, kind) in [("dashes-in-flow", 7), ("missing-comma", 7), ("isa-info", 8)] {
        let text = sample_text(&format!("runtime/{name}.s"));
        let typed = text.split_once("_metadata\n").unwrap().1.split(".end_").next().unwrap();
        for text in
            [text.clone(), text.replace("amdgpu_runtime", "hsa_code_object").replace('\n', "\r\n")]
        {
            folder.write("in.s", text).alone("asm in.s -o out.o").ok();
            let bytes = folder.read("out.o");
            let note = CodeObject::parse(&bytes).unwrap().notes()[0];
            assert_eq!((note.owner, note.kind, note.data), (&b"AMD"[..], kind, typed.as_bytes()));
        }
    }
}

#[test]
fn only_the_assemblers_comments_stay_out_of_a_verbatim_note() {
    let text = ".amdgpu_runtime_metadata\n{ amd.MDVersion: \n ; whole\n\t[ 2, 0 ] } // end\n\n\
                .end_amdgpu_runtime_metadata\n";
    let folder = Folder::new();
    folder.write("in.s", text).alone("asm in.s -o out.o").ok();
    let bytes = folder.read("out.o");
    assert_eq!(
        CodeObject::parse(&bytes).unwrap().notes()[0].data,
        b"{ amd.MDVersion: \n\t[ 2, 0 ] }\n\n"
    );
}

const MACROS: &str = r#"
.include "sizes.inc"
.hsa_code_object_version 2,1
.hsa_code_object_isa
.macro kernel name, vgprs
  .p2align 8
  .amdgpu_hsa_kernel \name
\name:
  .amd_kernel_code_t
    workitem_vgpr_count = \vgprs + SPARE
    compute_pgm_rsrc1_vgprs = (\vgprs + SPARE - 1) / 4
  .end_amd_kernel_code_t
  s_endpgm
  .amd_amdgpu_hsa_metadata
    Version: [ 1, 0 ]
    Printf: [ '1:0:line\n' ]
    Kernels:
      - { Name: \name, SymbolName: '\name\()@kd' }
  .end_amd_amdgpu_hsa_metadata
.endm
kernel small, 6
.if SPARE > 2
  kernel never, 1
.else
  kernel large, 62
.endif
"#;

#[test]
fn directives_in_macros_run_once_per_use() {
    let folder = Folder::new();
    folder.write("in.s", MACROS).write("sizes.inc", "SPARE = 2\n");
    for assembler in assemblers() {
        folder.gfxlink(&format!("asm in.s -o out.o --mcpu fiji --assembler {assembler}")).ok();
        let bytes = folder.read("out.o");
        let kernels =
            CodeObject::parse(&bytes).unwrap().kernels().unwrap().into_iter().map(|kernel| {
                let Setup::Header(&header) = kernel.setup else { panic!("a header") };
                (
                    kernel.name,
                    [Field::VGPRS, Field::VGPR_BLOCKS].map(|field| Header(header).get(field)),
                )
            });
        assert_eq!(
            kernels.collect::<Vec<_>>(),
            [("small".into(), [8, 1]), ("large".into(), [64, 15])]
        );
        let metadata = &folder.alone("meta out.o --json").json()["programs"][0]["metadata"];
        assert_eq!(metadata["Kernels"][1]["SymbolName"], "large@kd");
        assert_eq!(metadata["Printf"][0], r"1:0:line\n");

        folder.write("printed.s", folder.alone("asm in.s --emit asm --mcpu fiji").ok());
        folder
            .gfxlink(&format!("asm printed.s -o again.o --mcpu fiji --assembler {assembler}"))
            .ok();
        assert_eq!(folder.essence("again.o"), folder.essence("out.o"));
    }
}

#[test]
fn the_assemblers_errors_point_at_the_users_lines() {
    let text = ".amd_kernel_code_t\n\n.end_amd_kernel_code_t\n  /* x */ s_bogus v0\n\
                .macro m\nv_mov_b32 v0, v999\n.endm\n  m\n";
    let folder = Folder::new();
    let ran = folder.write("in.s", text).alone("asm in.s -o out.o --mcpu gfx900");
    assert!(ran.errors()[0].starts_with("in.s:4:11: this line needs an LLVM assembler"));
    let ran = folder.alone("asm in.s -o out.o --mcpu gfx900 --assembler ./absent");
    assert!(ran.errors()[0].contains("cannot run the assembler ./absent"));
    for assembler in assemblers() {
        let ran =
            folder.gfxlink(&format!("asm in.s -o out.o --mcpu gfx900 --assembler {assembler}"));
        assert!(ran.errors()[0].starts_with("in.s:4:11: invalid instruction"), "{}", ran.err);
        assert!(ran.errors()[1].starts_with("in.s:8:3: "), "{}", ran.err);
    }
}

#[test]
fn the_newest_assembler_on_the_path_is_chosen() {
    let folder = Folder::new();
    let script = "#!/bin/sh\necho LLVM version 14.0.6\necho I am $0 >&2\nexit 1\n";
    folder.write("in.s", "s_endpgm\n").write("script", script);
    for (added, chosen) in
        [("clang-9", "clang-9"), ("llvm-mc", "llvm-mc"), ("clang-21", "clang-21")]
    {
        folder.run("install", &format!("script {added}")).ok();
        let ran = folder.with_path(".", "asm in.s -o out.o --mcpu gfx900");
        assert!(ran.errors()[0].contains(&format!("/{chosen} (exit")), "{}", ran.err);
    }
}

#[test]
fn mistakes_in_directives_are_located() {
    let folder = Folder::new();
    for (text, expected) in [
        (
            ".amd_kernel_code_t\n priority = 4\n.end_amd_kernel_code_t",
            "2:13: out of range number 4",
        ),
        (
            ".amd_kernel_code_t\n prio = 1\n.end_amd_kernel_code_t",
            "2:2: unexpected amd_kernel_code_t",
        ),
        (
            ".amd_kernel_code_t\n priv = no\n.end_amd_kernel_code_t",
            "2:9: expected absolute expression",
        ),
        ("\n.amd_kernel_code_t\n", "2:1: expected directive .end_amd_kernel_code_t"),
        (
            ".amd_kernel_code_t\nwavefront_size = 5\n.end_amd_kernel_code_t",
            "2:18: gfx900 has no waves of 32",
        ),
        (
            ".amd_kernel_code_t\nenable_wavefront_size32 = 1\n.end_amd_kernel_code_t",
            "2:27: gfx900 has no waves",
        ),
        (
            ".amd_kernel_code_t\nenable_wgp_mode = 1\n.end_amd_kernel_code_t",
            "2:19: gfx900 has no such mode",
        ),
        (".amdgpu_lds x, 4, 3", "1:19: alignment must be a power of two"),
        (".amdgpu_lds x, 1 << 20", "1:16: out of range number"),
        (".hsa_code_object_version 2", "1:27: expected `,`"),
        (".amdgcn_target \"amdgcn-amd-amdhsa--gfx906\"", "1:16: the target gfx906 does not match"),
        (
            ".amdgpu_metadata\namdhsa.version: [1, 2]\n.end_amdgpu_metadata",
            "2:1: missing required key",
        ),
        (
            ".amd_amdgpu_hsa_metadata\nVersion: [1, 0]\nOdd: 1\n.end_amd_amdgpu_hsa_metadata",
            "3:1: unknown key",
        ),
        (
            ".amdgpu_runtime_metadata\n{ amd.MDVersion: [ 2 }\n.end_amdgpu_runtime_metadata",
            "2:22: expected",
        ),
        ("a:\n /* b:\n", "2:2: unterminated comment"),
        ("a:\na:", "2:1: symbol 'a' is already defined"),
    ] {
        let ran = folder.write("in.s", text).alone("asm in.s -o out.o --mcpu gfx900");
        assert!(ran.errors()[0].starts_with(&format!("in.s:{expected}")), "{}", ran.err);
    }
}

#[test]
fn a_function_assembled_by_llvm_22_links_with_its_registers_counted() {
    let (Some(clang), Some(_)) = (tool("clang-23"), tool("llvm-mc-22")) else { return };
    let function = ".globl leaf\n.hidden leaf\n.type leaf,@function\nleaf:\nv_mov_b32 v99, 0\n\
        s_setpc_b64 s[30:31]\n.size leaf, . - leaf\n\
        .amdgpu_info leaf\n.amdgpu_num_vgpr 100\n.amdgpu_num_sgpr 32\n.end_amdgpu_info\n";
    let kernel = "declare hidden void @leaf()\n\
        define protected amdgpu_kernel void @k() \"amdgpu-flat-work-group-size\"=\"1,64\" {\n\
        call void @leaf()\nret void }\n";
    let folder = Folder::new();
    folder.write("leaf.s", function).write("k.ll", kernel);
    folder.gfxlink("asm leaf.s -o leaf.o --mcpu gfx900 --assembler llvm-mc-22").ok();
    let flags =
        "--target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -mllvm -amdgpu-enable-object-linking";
    folder.run(clang, &format!("{flags} -O2 -c k.ll -o k.o")).ok();
    folder.alone("link k.o leaf.o -o out.co").ok();
    assert_eq!(folder.alone("kernels --json out.co").json()["kernels"][0]["vgprs"], 100);
}

#[test]
fn odd_scalars_and_unknown_keys_encode_as_clang_encodes_them() {
    let Some(clang) = tool("clang-23") else { return };
    let text = ".amdgpu_metadata\namdhsa.version: [1, 2] ; comment\namdhsa.kernels: []\n10: a\n\
        x: [n, yes, True, true, !str true, '12', !str 12, 1.5, 0.1, -3, -300, 70000, 010, 0x10]\n\
        y: { z: [\"a\\nb\", é, a/b, 'a,b', -a, [1, [2]]], a: 1 }\n.end_amdgpu_metadata\n";
    let folder = Folder::new();
    folder.write("in.s", text).run(&clang, &format!("{CC1AS} -filetype obj in.s -o clang.o")).ok();
    folder.alone("asm in.s -o ours.o --mcpu gfx900 --code-object-version 6").ok();
    assert_eq!(folder.essence("ours.o"), folder.essence("clang.o"));
    let printed = folder.run(&clang, &format!("{CC1AS} -filetype asm in.s -o -")).ok();
    let ours = folder.alone("meta clang.o").ok();
    assert!(printed.contains(&ours), "{printed}\n{ours}");
}

/// Each text, with ` | ` for its line ends, gives clang's object, or fails as it does in clang.
fn agrees_with_clang(texts: &[&str]) {
    let Some(clang) = tool("clang-23") else { return };
    let folder = Folder::new();
    for text in texts {
        folder.write("in.s", text.replace(" | ", "\n") + "\n");
        let theirs = folder.run(&clang, &format!("{CC1AS} -filetype obj in.s -o clang.o"));
        let flags = "--mcpu gfx900 --code-object-version 6 --assembler clang-23";
        let ours = folder.gfxlink(&format!("asm in.s -o ours.o {flags}"));
        assert_eq!(ours.code, theirs.code, "{text}\n{}{}", ours.err, theirs.err);
        if ours.code == 0 {
            assert_eq!(folder.essence("ours.o"), folder.essence("clang.o"), "{text}");
        }
    }
}

#[test]
fn rare_symbols_and_sections_come_out_as_in_clang() {
    agrees_with_clang(&[
        ".local x | .comm x, 8, 2",
        ".comm x, -1",
        ".weak x | .globl x | x:",
        "a = 1 | .equiv a, 2",
        ".type f,@function | .type f,@object | f:",
        "f: .long 1 | .size f, e - f | e: | .size f, 2",
        "f: .long 1, 2 | .size f, .Le - f | .Le: | g = f",
        "f: .long 1, 2 | .size f, 8 | g = f | .size g, 0",
        ".size x, 4",
        ".section s,\"aMS\",@progbits,1 | .byte 0 | t: .asciz \"cd\" | .data | .quad t + 1",
        ".section s,\"aM\",@progbits | .long 1",
        ".section .data1 | .long 1 | .section .eh_frame | .long 1",
        ".section s,\"aw\" | .long 1 | .section s,\"a\"",
        ".section s | .long 1 | .data | .quad s",
        ".long 1 | .p2align 4, 0",
        r#".ident "a\tb""#,
        ".data | .long 1 /* a | b */ , 2",
    ]);
}

#[test]
fn operands_have_the_values_that_clang_gives_them() {
    let record = |count| format!(".amdgpu_info f | .amdgpu_num_vgpr {count} | .end_amdgpu_info");
    let (n, counter) = (record("n"), record(".amdgcn.next_free_vgpr"));
    agrees_with_clang(&[
        &format!(".amdgcn.next_free_vgpr = 0 | v_mov_b32 v7, 0 | {counter}"),
        &format!("n = 1 | .SET n, 2 | {n}"),
        &format!("n = 1 | 1: n = 2 | {n}"),
        &format!("n = 1 | .if 1 | n = 2 | .endif | {n}"),
        &format!(r"n = 1 | .macro m s:vararg | \s | .endm | m .set n, 2 | {n}"),
        &format!("n = 1 | .altmacro | .macro m a | .set a, 2 | .endm | m n | {n}"),
        &format!("n = 1 | 1: {n} | .amdgpu_info g | .amdgpu_call f | .end_amdgpu_info"),
        &format!("n = 1 | {n} | .END"),
        ".if 1 | .amdgcn_target \"amdgcn-amd-amdhsa--gfx900\" | .endif",
        ".if 1 | .amdgcn_target \"amdgcn-amd-amdhsa--gfx906\" | .endif",
        ".if 1 | .amdhsa_code_object_version 6 | .endif",
        ".amdgpu_metadata | amdhsa.version: [1, 2] | amdhsa.kernels: [] | a: x//y | .end_amdgpu_metadata",
        ".amdgpu_metadata | amdhsa.version: [1, 2] | amdhsa.kernels: [] | a: 1 | a: 2 | .end_amdgpu_metadata",
    ]);
}

#[test]
fn an_end_that_would_cut_off_the_records_is_refused() {
    let text = ".amdgpu_info f\n.amdgpu_call g\n.end_amdgpu_info\n.if 1\n.end\n.endif\n";
    let folder = Folder::new();
    folder.write("in.s", text);
    for assembler in assemblers() {
        let ran =
            folder.gfxlink(&format!("asm in.s -o out.o --mcpu gfx900 --assembler {assembler}"));
        assert!(ran.errors()[0].starts_with("in.s:5:1: .end would cut off"), "{}", ran.err);
    }
}

#[test]
fn wave64_code_for_a_wave32_processor_gives_clangs_object() {
    let Some(clang) = tool("clang-23") else { return };
    let kernel = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n\
        %i = call i32 @llvm.amdgcn.workitem.id.x()\n%c = icmp ugt i32 %i, 3\n\
        %v = select i1 %c, i32 %i, i32 9\nstore i32 %v, ptr addrspace(1) %p\nret void }\n";
    let flags = "--target=amdgcn-amd-amdhsa -mcpu=gfx1030 -mwavefrontsize64 -nogpulib";
    let folder = Folder::new();
    folder.write("k.ll", kernel).run(&clang, &format!("{flags} -O1 -S k.ll -o k.s")).ok();
    folder.run(&clang, &format!("{flags} -c k.s -o clang.o")).ok();
    folder.gfxlink("asm k.s -o ours.o --assembler clang-23").ok();
    assert_eq!(folder.essence("ours.o"), folder.essence("clang.o"));

    folder.write("in.s", "v_cmp_eq_u32_e32 vcc, v0, v1\n");
    folder.run(&clang, &format!("{flags} -c in.s -o clang.o")).ok();
    for assembler in assemblers() {
        let words = format!("asm in.s -o ours.o --mcpu gfx1030 --assembler {assembler}");
        folder.gfxlink(&format!("{words} --wave-size 64")).ok();
        assert_eq!(folder.essence("ours.o"), folder.essence("clang.o"));
    }
}

#[test]
fn a_wave64_header_does_not_enable_wave32() {
    let folder = Folder::new();
    folder.write("in.s", ".amd_kernel_code_t\nwavefront_size = 6\n.end_amd_kernel_code_t\n");
    let printed = folder.alone("asm in.s --emit asm --mcpu gfx1010").ok();
    assert!(printed.contains("enable_wavefront_size32 = 0\n"), "{printed}");
}

#[test]
fn what_the_processor_cannot_have_is_refused() {
    let folder = Folder::new();
    for (flags, expected) in [
        ("gfx900 --wave-size 32", "gfx900 has no waves of 32 lanes"),
        ("gfx11-generic --code-object-version 5", "needs code object version 6, not 5"),
    ] {
        let ran = folder.write("in.s", "f:").alone(&format!("asm in.s -o out.o --mcpu {flags}"));
        assert!(ran.errors()[0].ends_with(expected), "{}", ran.err);
    }
}

#[test]
fn an_assembler_that_hangs_is_stopped() {
    let folder = Folder::new();
    folder.write("in.s", "s_endpgm\n").write("script", "#!/bin/sh\nexec sleep 600\n");
    folder.run("install", "script stuck").ok();
    let ran =
        folder.gfxlink("asm in.s -o out.o --mcpu gfx900 --assembler ./stuck --assembler-timeout 1");
    assert!(ran.errors()[0].contains("./stuck did not finish in 1 s"), "{}", ran.err);
}

#[test]
fn the_assembler_ends_with_gfxlink_however_that_ends() {
    let folder = Folder::new();
    folder.write("in.s", "s_endpgm\n");
    for signal in ["TERM", "KILL"] {
        folder.write(
            "script",
            format!("#!/bin/sh\necho $$ >pid\nkill -{signal} $PPID\nexec sleep 600\n"),
        );
        folder.run("install", "script llvm-mc").ok();
        let mut gfxlink = std::process::Command::new(env!("CARGO_BIN_EXE_gfxlink"));
        gfxlink.args("asm in.s -o out.o --mcpu gfx900 --assembler ./llvm-mc".split(' '));
        folder.finish(&mut gfxlink);
        let program =
            format!("/proc/{}/exe", String::from_utf8(folder.read("pid")).unwrap().trim());
        let has_ended = |_| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            !std::path::Path::new(&program).exists()
        };
        assert!((0..3000).any(has_ended), "{signal}");
    }
}
