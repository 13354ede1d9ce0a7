//! The commands that read instructions, on code that clang makes.

use gfxlink_testkit::objects::Function;
use gfxlink_testkit::{sample_path, tool};
use serde_json::json;

use crate::folder::{Folder, succeed};

const OBJECT_LINKING: &str = "-mllvm -amdgpu-enable-object-linking";

/// `k` calls `middle`, which calls `wide`.
const CALLS: &str = r#"__attribute__((noinline)) static int wide(int x) {
    __asm volatile("v_mov_b32 v100, 0" ::: "v100");
    return x;
}
__attribute__((noinline)) static int middle(int x) { return wide(x) + 1; }
kernel void k(global int* p) {
    *p = middle(*p);
}
"#;

/// A folder in which clang has compiled `source` to the file `name`'s stem + `.o`.
fn compiled(name: &str, source: &str, flags: &str) -> Option<Folder> {
    let folder = Folder::new();
    compile(folder.write(name, source), &format!("{name} {flags}"))?;
    Some(folder)
}

fn compile(folder: &Folder, words: &str) -> Option<()> {
    let line = format!("--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -c {words}");
    succeed(&mut folder.command(tool("clang-23")?, &line));
    Some(())
}

fn assembly(code: &str, sgprs: u32, stated_sgprs: u32) -> String {
    format!(
        ".text\n.globl k\n.p2align 8\n.type k,@function\nk:\n{code}\ns_endpgm\n.size k,.-k\n\
         .rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_accum_offset 8\n\
         .amdhsa_next_free_sgpr {sgprs}\n.end_amdhsa_kernel\n.amdgpu_metadata\n\
         amdhsa.version: [1, 2]\namdhsa.kernels:\n  - {{ .name: k, .symbol: k.kd, \
         .sgpr_count: {stated_sgprs}, .vgpr_count: 8, .wavefront_size: 64, \
         .max_flat_workgroup_size: 256, .kernarg_segment_size: 0, .kernarg_segment_align: 4, \
         .group_segment_fixed_size: 0, .private_segment_fixed_size: 0 }}\n.end_amdgpu_metadata\n"
    )
}

#[test]
fn check_reads_the_code_unless_it_is_told_not_to() {
    let Some(folder) = compiled("k.s", &assembly("v_mov_b32 v13, 0", 8, 16), "") else { return };
    let run = folder.run("check k.o");
    run.shows(&["error[code-registers]: kernel `k`: `k` at 0x0 names v13, but the descriptor allots 8 VGPRs"]);
    assert_eq!((run.status, &folder.run("check k.o --json").json()["audited"]), (1, &json!(1)));
    assert_eq!(folder.succeed("check k.o --no-code --json").json()["audited"], 0);
}

#[test]
fn what_is_not_audited_is_said() {
    let source = assembly("s_swappc_b64 s[4:5], s[0:1]", 8, 16);
    let Some(folder) = compiled("k.s", &source, "") else { return };
    folder.succeed("check k.o").shows(&[
        "not audited: kernel `k`: `k` at 0x0 calls or jumps through a pointer",
        "in k.o (gfx90a)",
        "Audited the code of 0 kernels. Not audited: 1 with a call through a pointer.",
    ]);
    assert_eq!(folder.succeed("check k.o --json").column("unaudited", "cause"), ["pointer"]);
}

#[test]
fn a_wrong_list_of_arguments_is_found_in_every_kernel_that_has_it() {
    let kernel = |name, size| {
        format!(
            "  - {{ .name: {name}, .symbol: k.kd, .sgpr_count: 8, .vgpr_count: 8, .wavefront_size: 64, \
             .max_flat_workgroup_size: 256, .kernarg_segment_size: {size}, .kernarg_segment_align: 4, \
             .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, \
             .args: [{{ .offset: 0, .size: 8, .value_kind: by_value }}] }}\n"
        )
    };
    let entries = [kernel("a", 8), kernel("b", 4), kernel("c", 4), kernel("d", 8)].concat();
    let source = assembly("", 8, 16).replace(".end_amdgpu_m", &format!("{entries}.end_amdgpu_m"));
    let Some(folder) = compiled("k.s", &source, "") else { return };
    let run = folder.run("check k.o --json --allow descriptor-too-small");
    assert_eq!(run.column("findings", "kernel"), ["b", "c"]);
}

#[test]
fn sgprs_are_allotted_in_blocks_of_16() {
    // With the six reserved ones, 66 take a field for 72, and 102 one for 112.
    for (allotted, stated, status) in [(66, 80, 0), (66, 81, 1), (102, 112, 0), (102, 200, 1)] {
        let Some(folder) = compiled("k.s", &assembly("", allotted, stated), "") else { return };
        assert_eq!(folder.run("check k.o").status, status, "{stated} of {allotted}");
    }
}

#[test]
fn a_local_kernel_of_version_2_loads() {
    let Some(lld) = tool("ld.lld-22") else { return };
    let Some(objcopy) = tool("llvm-objcopy-22") else { return };
    let (folder, object) = (Folder::new(), sample_path("kernels/v2-final.o"));
    succeed(folder.command(objcopy, "--localize-symbol=blend").arg(object).arg("k.o"));
    succeed(&mut folder.command(lld, "-shared k.o -o k.co"));
    folder.succeed("check k.co");
}

#[test]
fn a_limit_on_spills_tells_of_a_callee_that_spills() {
    let rows =
        |line: &str| ('a'..='h').map(|row| line.replace('#', &row.to_string())).collect::<String>();
    let source = format!(
        "define void @shuffle(ptr addrspace(1) %p) noinline {{\n{}{}ret void }}\n\
         define void @calm() noinline {{ call void asm sideeffect \"\", \"\"() ret void }}\n\
         define amdgpu_kernel void @caller(ptr addrspace(1) %p) {{ call void @shuffle(ptr addrspace(1) %p) ret void }}\n\
         define amdgpu_kernel void @quiet() {{ call void @calm() ret void }}",
        rows("%# = load volatile <32 x i32>, ptr addrspace(1) %p\n"),
        rows("store volatile <32 x i32> %#, ptr addrspace(1) %p\n"),
    );
    let Some(folder) = compiled("k.ll", &source, OBJECT_LINKING) else { return };
    folder.write("b.toml", "[[budget]]\nmax_spills = 0").succeed("link k.o -o k.co");
    let run = folder.run("check k.co --budget b.toml --json");
    assert_eq!(run.column("findings", "kernel"), ["caller"]);
    assert!(run.out.contains("its callee `shuffle` spills"), "{}", run.out);
}

#[test]
fn a_binary_without_a_record_is_explained_from_its_code() {
    let Some(folder) = compiled("k.cl", CALLS, "-g") else { return };
    folder.succeed("link k.o -o k.co --strip-debug");
    folder.succeed("link k.o -o g.co");
    for (file, line) in [("k.co", json!(null)), ("g.co", json!(2)), ("k.o", json!(2))] {
        let why = &folder.succeed(&format!("why k {file} --json")).json()["kernels"][0]["why"];
        let chain = why["vgprs"]["chain"].as_array().unwrap();
        assert_eq!(
            chain.iter().map(|it| &it["function"]).collect::<Vec<_>>(),
            ["k", "middle", "wide"]
        );
        assert_eq!([&why["basis"], &why["vgprs"]["amount"]], [&json!("code"), &json!(101)]);
        assert_eq!(why["vgprs"]["peak"]["source"]["line"], line);
    }
}

#[test]
fn inlined_functions_and_shared_variables_go_by_their_names_in_the_source() {
    let source = r#"#define DEVICE __attribute__((device))
        #define SHARED __attribute__((shared))
        DEVICE static inline void heavy(volatile float* p) {
            _Pragma("unroll") for (int i = 0; i < 64; i++) p[i] = p[i + 1] * p[i + 2];
        }
        extern "C" __attribute__((global)) void k(float* p, int at) {
            SHARED volatile float fluxes[512];
            SHARED volatile int counts[16];
            fluxes[at] = counts[at];
            counts[at + 1] = fluxes[at + 1];
            heavy(p);
        }"#;
    let Some(clang) = tool("clang-23") else { return };
    let folder = Folder::new();
    folder.write("k.hip", source);
    for flags in ["", OBJECT_LINKING] {
        let device = "--offload-arch=gfx90a --offload-device-only --no-gpu-bundle-output -nogpulib -nogpuinc";
        succeed(&mut folder.command(&clang, &format!("{device} {flags} -O2 -g -S k.hip -o k.s")));
        compile(&folder, "k.s");
        folder.succeed("link k.o -o k.co");
        let lines = folder.succeed("why k k.co").lines();
        for start in
            ["└ fluxes k.hip:7 2048", "└ counts k.hip:8 64", "└ heavy(float volatile*) k.hip:11"]
        {
            assert!(lines.iter().any(|line| line.starts_with(start)), "{start} in {lines:#?}");
        }
    }
}

#[test]
fn after_lto_variables_are_named_though_their_types_are_in_another_file() {
    let Some(clang) = tool("clang-23") else { return };
    let folder = Folder::new();
    let shared = "__attribute__((shared)) volatile float";
    let callee = "__attribute__((device)) float f(int at)";
    folder.write("f.hip", format!("{shared} speeds[64];\n{callee} {{ return speeds[at]; }}"));
    let body = format!("{shared} tile[256];\ntile[at] = f(at);");
    folder.write(
        "k.hip",
        format!("{callee};\n__attribute__((global)) void k(int at) {{\n{body}\n}}"),
    );
    let device = "--offload-arch=gfx90a --offload-device-only --no-gpu-bundle-output -nogpulib \
                  -nogpuinc -fgpu-rdc -O2 -g -emit-llvm -c";
    for file in ["f", "k"] {
        succeed(&mut folder.command(&clang, &format!("{device} {file}.hip -o {file}.bc")));
    }
    compile(&folder, "k.bc -Xclang -mlink-bitcode-file -Xclang f.bc");
    folder.succeed("why k k.o").shows(&["└ tile k.hip:3 1024", "└ speeds f.hip:1 256"]);
}

#[test]
fn a_large_report_traces_only_its_worst_kernels_to_their_source() {
    let Some(folder) = compiled("k.cl", "kernel void flat(global int* p) { *p = 0; }", "-g") else {
        return;
    };
    folder.link("many.co", (0..2000).map(|at| Function::kernel(&format!("k{at}")).vgprs(200)));
    for (files, is_traced) in [("k.o", true), ("k.o many.co", false)] {
        folder.succeed(&format!("report {files} -o page.html"));
        let page = String::from_utf8(folder.read("page.html")).unwrap();
        assert_eq!(
            (page.contains("k.cl:1"), page.contains("are traced to")),
            (is_traced, !is_traced)
        );
    }
}

#[test]
fn disasm_prints_objdumps_text_with_targets_and_lines() {
    let Some(objdump) = tool("llvm-objdump-22") else { return };
    let Some(folder) = compiled("k.cl", CALLS, "-g") else { return };
    folder.succeed("link k.o -o k.co");
    for file in ["k.co", "k.o"] {
        let disasm = |flags| {
            folder.succeed(&format!("disasm k {file} --objdump {} {flags}", objdump.display()))
        };
        let theirs =
            succeed(&mut folder.command(&objdump, &format!("--disassemble-symbols=k {file}"))).out;
        let theirs = theirs
            .lines()
            .filter_map(|line| Some(line.strip_prefix('\t')?.split_once("//")?.0.trim()));
        let listing = disasm("--json").json();
        let ours = listing["kernels"][0]["functions"][0]["instructions"].as_array().unwrap();
        let ours: Vec<_> = ours.iter().map(|it| it["text"].as_str().unwrap()).collect();
        assert_eq!(ours.last(), Some(&"s_endpgm"));
        assert_eq!(ours, theirs.take(ours.len()).collect::<Vec<_>>());

        let text = disasm("").out;
        assert!(text.contains("; calls middle\n") && text.contains("\n; k.cl:7\n"), "{text}");
        assert!(
            !text.contains("v100") && disasm("--callees").out.contains("v_mov_b32_e32 v100, 0")
        );
    }
}

#[test]
fn disasm_says_what_is_wrong_with_its_objdump() {
    let folder = Folder::new();
    folder.container("app", "ccob-v3.bin");
    folder.run("disasm blend app --objdump ./absent").fails_with("./absent: cannot run");
    folder
        .run("disasm blend app --objdump true")
        .fails_with("it does not print what llvm-objdump does");
    folder.run("disasm blent app").fails_with("these are close:\n  blend");
}

#[test]
fn lds_that_a_launch_adds_is_marked() {
    let source =
        "kernel void fixed(global int* p) { *p = 0; }\nkernel void open(local int* p) { *p = 0; }";
    let Some(folder) = compiled("k.cl", source, "") else { return };
    assert_eq!(
        folder.succeed("kernels k.o --json").column("kernels", "dynamic_lds"),
        [false, true]
    );
    let marked: Vec<_> = folder
        .succeed("kernels k.o")
        .lines()
        .into_iter()
        .filter(|it| it.contains(" 0+ "))
        .collect();
    assert!(matches!(&marked[..], [only] if only.starts_with("open ")), "{marked:?}");
}
