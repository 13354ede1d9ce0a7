//! The audit, on kernels that clang assembles or compiles.

use std::io::Write;
use std::process::{Command, Stdio};

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::descriptor::{Descriptor, Field};
use gfxlink_inspect::check::{Audit, Severity, audit};
use gfxlink_inspect::{explain::explain, kernel::kernels, launch::Launch, listing::excerpts};
use gfxlink_testkit::{mutations, sample, tool};

const RETURN: &str = "s_setpc_b64 s[30:31]";

fn clang(gpu: &str, language: &str, source: &str, flags: &[&str]) -> Option<Vec<u8>> {
    let mut command = Command::new(tool("clang-23")?);
    command.args([
        "--target=amdgcn-amd-amdhsa",
        "-nogpulib",
        "-w",
        "-c",
        "-o",
        "-",
        "-x",
        language,
        "-",
    ]);
    command.arg(format!("-mcpu={gpu}")).args(flags).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{source}");
    Some(output.stdout)
}

/// A kernel `k` of 8 VGPRs and 40 SGPRs, unless `settings` for its descriptor say otherwise, and
/// functions. Semicolons part the lines.
fn assemble(
    gpu: &str,
    settings: &str,
    kernel: &str,
    functions: &[(&str, &str)],
) -> Option<Vec<u8>> {
    let mut text = String::from(".text;.globl k;.p2align 8;");
    for (name, code) in [("k", kernel)].iter().chain(functions) {
        text += &format!(".type {name},@function;{name}:;{code};.size {name},.-{name};");
    }
    text += ".rodata;.p2align 6;.amdhsa_kernel k;";
    let is_unified = ["gfx90a", "gfx942"].contains(&gpu);
    let defaults = ["next_free_vgpr 8", "next_free_sgpr 40"]
        .into_iter()
        .chain(is_unified.then_some("accum_offset 8"));
    let defaults = defaults.filter(|it| !settings.contains(it.split(' ').next().unwrap()));
    for setting in settings.split_terminator(';').chain(defaults) {
        text += &format!(".amdhsa_{setting};");
    }
    let flags: &[_] =
        if settings.contains("wavefront_size32 0") { &["-mwavefrontsize64"] } else { &[] };
    clang(gpu, "assembler", &(text + ".end_amdhsa_kernel;").replace(';', "\n"), flags)
}

fn address(of: &str) -> String {
    format!(
        "s_getpc_b64 s[16:17];s_add_u32 s16, s16, {of}@rel32@lo+4;s_addc_u32 s17, s17, {of}@rel32@hi+12"
    )
}

fn call(name: &str) -> String {
    format!("{};s_swappc_b64 s[30:31], s[16:17]", address(name))
}

fn audited(bytes: &[u8]) -> Audit {
    audit(&CodeObject::parse(bytes).unwrap()).unwrap()
}

/// The findings, then the doubts.
fn verdict(bytes: &[u8]) -> String {
    let Audit { findings, unaudited, .. } = audited(bytes);
    let findings = findings.iter().map(|it| format!("{}: {}", it.rule, it.message));
    findings
        .chain(unaudited.iter().map(|it| format!("{:?}: {}", it.cause, it.message)))
        .collect::<Vec<_>>()
        .join("\n")
}

#[track_caller]
fn expect(gpu: &str, settings: &str, kernel: &str, functions: &[(&str, &str)], expected: &str) {
    if let Some(bytes) = assemble(gpu, settings, kernel, functions) {
        assert_eq!(verdict(&bytes), expected, "{kernel}");
    }
}

#[test]
fn a_finding_names_the_function_the_address_and_the_register() {
    let leaf = |code| format!("s_nop 0;{code};{RETURN}");
    let kernel = call("f") + ";s_endpgm";
    expect("gfx900", "", &kernel, &[("f", &leaf("v_mov_b32 v7, 0"))], "");
    let message = "code-registers: `f` at 0x20 names v[7:8], but the descriptor allots 8 VGPRs";
    expect("gfx900", "", &kernel, &[("f", &leaf("v_cvt_f64_f32 v[7:8], v0"))], message);
}

#[test]
fn each_kind_of_register_has_its_own_bound() {
    let names = |what: &str, bound: &str| {
        format!("code-registers: `k` at 0x0 names {what}, but the descriptor allots {bound}")
    };
    let split = "next_free_vgpr 16;accum_offset 12";
    let sgprs = "next_free_sgpr 30;reserve_vcc 0;reserve_flat_scratch 0";
    let wave64 = "wavefront_size32 0;shared_vgpr_count 1";
    for (gpu, settings, code, expected) in [
        ("gfx90a", split, "v_accvgpr_write_b32 a3, v11", String::new()),
        ("gfx90a", split, "v_accvgpr_write_b32 a4, v0", names("a4", "4 AGPRs")),
        ("gfx90a", split, "v_accvgpr_write_b32 a0, v12", names("v12", "12 VGPRs below its AGPRs")),
        ("gfx908", "", "v_accvgpr_write_b32 a7, v7", String::new()),
        ("gfx908", "", "v_accvgpr_write_b32 a8, v7", names("a8", "8 AGPRs")),
        ("gfx900:xnack-", sgprs, "s_mov_b32 s31, ttmp11", String::new()),
        ("gfx900:xnack-", sgprs, "s_mov_b32 s32, 0", names("s32", "32 SGPRs")),
        (
            "gfx900:xnack-",
            sgprs,
            "v_cmp_eq_u32 vcc, s30, v0",
            names("s30", "30 SGPRs besides the 2 that VCC takes"),
        ),
        ("gfx1030", "", "s_mov_b32 s105, 0", String::new()),
        ("gfx1030", wave64, "v_mov_b32 v15, 0", String::new()),
        ("gfx1030", wave64, "v_mov_b32 v16, 0", names("v16", "16 VGPRs")),
        ("gfx1100", "", "v_add_f16 v2.h, v3.h, v7.h", String::new()),
    ] {
        expect(gpu, settings, &format!("{code};s_endpgm"), &[], &expected);
    }
}

#[test]
fn a_vgpr_among_the_agprs_is_an_error_only_beside_an_agpr() {
    for (code, severity) in [
        ("v_mov_b32 v15, 0", Severity::Warning),
        ("v_mov_b32 v16, 0", Severity::Error),
        ("v_mov_b32 v8, 0;v_accvgpr_write_b32 a0, 0", Severity::Error),
    ] {
        let kernel = format!("{code};s_endpgm");
        let Some(bytes) = assemble("gfx942", "next_free_vgpr 16", &kernel, &[]) else { return };
        let found: Vec<_> = audited(&bytes).findings.iter().map(|it| it.severity).collect();
        assert_eq!(found, [severity], "{code}");
    }
}

#[test]
fn only_what_control_reaches_is_code() {
    let wide = "v_mov_b32 v99, 0";
    expect(
        "gfx900",
        "",
        &format!("s_branch 1f;{wide};.long -1;1:;s_endpgm;{wide}"),
        &[("unused", wide)],
        "",
    );
    // Nothing follows a call that does not return.
    expect("gfx900", "", &call("abort"), &[("next", wide), ("abort", "s_endpgm")], "");
    expect(
        "gfx900",
        "",
        "s_nop 0",
        &[("next", wide)],
        "Unreadable: `k` at 0x0 runs past its own end",
    );
    let unknown = "Unreadable: `k` at 0x0 has an instruction that gfxlink does not know";
    expect("gfx900", "", &format!(".long -1;{wide};s_endpgm"), &[], unknown);
    let preload = "user_sgpr_kernarg_segment_ptr 1;user_sgpr_kernarg_preload_length 1";
    let message = "code-registers: `k` at 0x100 names v99, but the descriptor allots 8 VGPRs";
    expect("gfx942", preload, &format!("s_endpgm;.p2align 8;{wide};s_endpgm"), &[], message);
}

#[test]
fn an_address_is_followed_however_it_travels() {
    let (take, wide) = (address("wide"), format!("v_mov_b32 v99, 0;{RETURN}"));
    let spill = "v_writelane_b32 v1, s16, 0;v_writelane_b32 v1, s17, 1;s_mov_b64 s[16:17], 0";
    let reload = "v_readlane_b32 s4, v1, 0;v_readlane_b32 s5, v1, 1;s_swappc_b64 s[30:31], s[4:5]";
    let got = ".globl wide;s_getpc_b64 s[4:5];s_add_u32 s4, s4, wide@gotpcrel32@lo+4;s_addc_u32 s5, s5, wide@gotpcrel32@hi+12";
    let tail = format!("{take};s_setpc_b64 s[16:17]");
    for kernel in [
        format!("{take};s_mov_b64 vcc, s[16:17];1:;s_swappc_b64 s[30:31], vcc;s_cbranch_scc0 1b"),
        format!("{take};{spill};{reload}"),
        format!("{got};s_load_dwordx2 s[4:5], s[4:5], 0;s_swappc_b64 s[30:31], s[4:5]"),
        format!(
            "{};s_cbranch_scc0 1f;{take};1:;s_swappc_b64 s[30:31], s[16:17]",
            address("narrow")
        ),
        call("tail"),
        "s_call_b64 s[30:31], wide".into(),
        format!(
            "s_getpc_b64 s[4:5];1:;s_add_u32 s4, s4, 2f-1b;s_addc_u32 s5, s5, 0;s_setpc_b64 s[4:5];.long -1;2:;{}",
            call("wide")
        ),
    ] {
        let functions = [("narrow", RETURN), ("tail", &tail), ("wide", &wide)];
        let Some(bytes) = assemble("gfx900", "", &(kernel.clone() + ";s_endpgm"), &functions)
        else {
            return;
        };
        let verdict = verdict(&bytes);
        assert!(
            verdict.starts_with("code-registers: `wide`") && !verdict.contains('\n'),
            "{kernel}: {verdict}"
        );
    }
    let clobbered = format!("{take};{spill};v_mov_b32 v1, 0;{reload};s_endpgm");
    expect(
        "gfx900",
        "",
        &clobbered,
        &[("wide", &wide)],
        "Pointer: `k` at 0x3c calls or jumps through a pointer",
    );
}

#[test]
fn a_subroutine_returns_through_the_registers_that_it_was_called_with() {
    expect("gfx900", "", "s_call_b64 s[8:9], 1f;s_endpgm;1:;s_setpc_b64 s[8:9]", &[], "");
    let loaded = format!("s_load_dwordx2 s[30:31], s[4:5], 0;{RETURN}");
    let message = "Pointer: `f` at 0x10 calls or jumps through a pointer";
    expect("gfx900", "", "s_call_b64 s[30:31], f;s_endpgm", &[("f", &loaded)], message);
}

#[test]
fn what_cannot_be_followed_is_not_audited_but_what_can_still_counts() {
    for (gpu, code, expected) in [
        (
            "gfx900",
            &*call("elsewhere"),
            "Unlinked: `k` at 0x14 calls `elsewhere`, which is not in the file",
        ),
        (
            "gfx900",
            "s_set_gpr_idx_on s0, 1",
            "Registers: `k` at 0x0 chooses a register at run time",
        ),
        (
            "gfx1201",
            "s_alloc_vgpr 64;v_mov_b32 v63, 0",
            "Registers: `k` at 0x0 asks for its VGPRs at run time",
        ),
        ("gfx700", "s_nop 0", "Processor: gfxlink cannot read the instructions of gfx700"),
        (
            "gfx900",
            "s_swappc_b64 s[30:31], s[4:5];v_mov_b32 v8, 0",
            "code-registers: `k` at 0x4 names v8, but the descriptor allots 8 VGPRs\nPointer: `k` at 0x0 calls or jumps through a pointer",
        ),
    ] {
        expect(gpu, "", &format!("{code};s_endpgm"), &[], expected);
    }
}

#[test]
fn banks_hold_until_they_are_changed() {
    let code =
        "s_set_vgpr_msb 0x40;v_mov_b32 v1, v200;s_set_vgpr_msb 0x4000;v_mov_b32 v255, 0;s_endpgm";
    expect("gfx1250", "next_free_vgpr 258", code, &[], "");
    let message = "code-registers: `k` at 0x4 names v257, but the descriptor allots 256 VGPRs";
    expect("gfx1250", "next_free_vgpr 256", code, &[], message);
    let either = "s_cbranch_scc0 1f;s_set_vgpr_msb 0x40;1:;s_endpgm";
    expect(
        "gfx1250",
        "",
        either,
        &[],
        "Registers: `k` at 0x8 chooses its bank of VGPRs at run time",
    );
}

#[test]
fn frames_add_up_in_the_processors_own_unit() {
    for (gpu, unit, enable, store) in [
        (
            "gfx900",
            64,
            "system_sgpr_private_segment_wavefront_offset 1",
            "buffer_store_dword v0, off, s[0:3], s32 offset:12",
        ),
        ("gfx942", 1, "enable_private_segment 1", "scratch_store_dword off, v0, s32 offset:12"),
    ] {
        let kernel = format!("s_mov_b32 s32, {};{};s_endpgm", 16 * unit, call("outer"));
        let saved =
            format!("s_mov_b64 s[34:35], s[30:31];{};s_mov_b64 s[30:31], s[34:35]", call("leaf"));
        let outer = format!("s_addk_i32 s32, {0};{saved};s_addk_i32 s32, -{0};{RETURN}", 32 * unit);
        let check = |size: u32, leaf: &str| {
            let settings = format!("{enable};private_segment_fixed_size {size}");
            assemble(
                gpu,
                &settings,
                &kernel,
                &[("outer", &outer), ("leaf", &format!("{leaf};{RETURN}"))],
            )
            .map(|it| verdict(&it))
        };
        let Some(enough) = check(64, store) else { return };
        assert_eq!(enough, "");
        let short = check(60, store).unwrap();
        assert!(
            short.starts_with("code-stack: `leaf`")
                && short.ends_with("at least 64 bytes, but the kernel declares 60"),
            "{short}"
        );
        // A store on a path that may never be taken proves nothing.
        assert!(
            check(60, &format!("s_cbranch_scc0 1f;{store};1:"))
                .unwrap()
                .starts_with("Stack: `leaf`")
        );
        assert!(check(44, "s_nop 0").unwrap().starts_with("code-stack: `outer`"));
    }
    // In assembly `s32` is often just a register.
    expect(
        "gfx942",
        "",
        &format!("s_mov_b32 s32, 4096;{};s_endpgm", call("f")),
        &[("f", RETURN)],
        "",
    );
}

const PROGRAM: &str = "
    #define NOINLINE static __attribute__((noinline))
    NOINLINE int leaf(int n) { volatile int a[50]; a[0] = n; a[49] = n; return a[n]; }
    NOINLINE int wide(int n) { __asm__ volatile(\"\\tv_mov_b32 v70, 0\" ::: \"v70\"); return n; }
    NOINLINE int middle(int n) { return leaf(n) + wide(n); }
    __attribute__((amdgpu_kernel)) void empty(void) {
    #if defined(__OPTIMIZE__) && !defined(__gfx1250__) // which has a prologue even then
        __builtin_unreachable();
    #endif
    }
    __attribute__((amdgpu_kernel)) void k(int *p) { for (int i = 0; i < p[1]; i++) p[i] = middle(p[i]); }";

#[test]
fn compiled_code_is_sound_until_its_descriptor_shrinks() {
    for gpu in ["gfx803", "gfx906", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]
    {
        for level in ["-O0", "-O2"] {
            let Some(bytes) = clang(gpu, "c", PROGRAM, &[level]) else { return };
            assert_eq!(
                (verdict(&bytes), audited(&bytes).audited),
                (String::new(), 2),
                "{gpu} {level}"
            );

            let object = CodeObject::parse(&bytes).unwrap();
            let kernel = object.kernels().unwrap().into_iter().find(|it| it.name == "k").unwrap();
            let at =
                object.bytes_from(&kernel.symbol).unwrap().as_ptr().addr() - bytes.as_ptr().addr();
            let mut descriptor = Descriptor::read(&bytes[at..]).unwrap();
            descriptor.set(Field::VGPR_BLOCKS, descriptor.get(Field::VGPR_BLOCKS) - 1);
            let mut shrunk = bytes.clone();
            shrunk[at..][..Descriptor::SIZE].copy_from_slice(&descriptor.0);
            let verdict = verdict(&shrunk);
            // Without optimisation, AGPRs lie above its VGPRs.
            let culprit = if level == "-O2" { "`wide` at" } else { "" };
            assert!(
                verdict.starts_with(&format!("code-registers: {culprit}")),
                "{gpu} {level}: {verdict}"
            );
        }
    }
}

#[test]
fn a_kernel_that_awaits_its_link_has_no_finding() {
    let Some(bytes) =
        clang("gfx90a", "c", PROGRAM, &["-O2", "-mllvm", "-amdgpu-enable-object-linking"])
    else {
        return;
    };
    assert_eq!(verdict(&bytes), "Unlinked: its descriptor is not final before the link");
}

#[test]
fn code_that_many_entries_share_takes_linear_time() {
    // Each of 30,000 subroutines runs through all that follow: 450 million steps, if nothing stops it.
    let calls = ".rept 30000;s_call_b64 s[30:31], 30000;.endr;s_endpgm";
    let kernel = format!("{calls};.rept 30000;v_nop;.endr;{RETURN}");
    let Some(bytes) = assemble("gfx900", "", &kernel, &[]) else { return };
    assert!(verdict(&bytes).ends_with("is too tangled to follow"));
}

#[test]
fn the_samples_are_sound_and_damage_to_them_never_panics() {
    for name in [
        "containers/gfx900.co",
        "containers/gfx1100.co",
        "kernels/v2-final.o",
        "kernels/v3.o",
        "kernels/v5.o",
    ] {
        let bytes = sample(name);
        assert!(
            audited(&bytes).findings.is_empty() && audited(&bytes).audited > 0,
            "{name}: {}",
            verdict(&bytes)
        );
        for damaged in mutations(&bytes, 1).take(1500) {
            let _ = CodeObject::parse(&damaged).map(|object| audit(&object));
        }
    }
}

#[test]
fn damage_to_code_and_debug_information_never_panics_an_explanation_or_a_listing() {
    let Some(bytes) = clang("gfx90a", "c", PROGRAM, &["-O2", "-g"]) else { return };
    let explained = mutations(&bytes, 3).take(1500).filter_map(|bytes| {
        let object = CodeObject::parse(&bytes).ok()?;
        drop(excerpts(&object, "k", true));
        let answers = explain(&object, kernels(&object).ok()?, Launch::default()).ok()?;
        answers
            .iter()
            .map(|it| Some(it.why.as_ref()?.sections(&it.kernel).len()))
            .sum::<Option<usize>>()
    });
    assert!(explained.count() > 300);
}
