//! `gfxlink check --device`.

use gfxlink_testkit::objects::{Function, Object, archive};
use gfxlink_testkit::{bundle, sample};
use serde_json::json;

use crate::folder::{Folder, Run};

pub(crate) const SPIRV: &str = "amdgcnspirv";

/// A sample code object whose header is changed to name this target.
pub(crate) fn code(target: &str) -> Vec<u8> {
    if target == SPIRV {
        return b"\x03\x02\x23\x07 and so on".to_vec();
    }
    let parsed: gfxlink_abi::target::Target = target.parse().unwrap();
    let name = if parsed.processor.generation() < 10 { "gfx900" } else { "gfx1100" };
    let mut code = sample(&format!("containers/{name}.co"));
    code[48..52].copy_from_slice(&parsed.e_flags(5).to_le_bytes());
    code
}

pub(crate) fn id(target: &str) -> String {
    let start = if target == SPIRV { "hip-spirv64" } else { "hipv4-amdgcn" };
    format!("{start}-amd-amdhsa--{target}")
}

/// A bundle as HIP's: an empty entry for the host, then one for each target.
pub(crate) fn bundle_for(targets: &[&str]) -> Vec<u8> {
    let host = ("host-x86_64-unknown-linux-gnu-".to_owned(), Vec::new());
    let entries: Vec<_> =
        [host].into_iter().chain(targets.iter().map(|it| (id(it), code(it)))).collect();
    bundle(&entries.iter().map(|(id, code)| (&**id, &**code)).collect::<Vec<_>>())
}

/// The severities and rules of the findings about devices.
fn gaps(run: &Run) -> Vec<String> {
    let findings = run.json()["findings"].as_array().unwrap().clone();
    let gaps = findings.iter().filter(|finding| !finding["device"].is_null());
    gaps.map(|it| format!("{} {}", it["severity"], it["rule"]).replace('"', "")).collect()
}

fn verdict(file: &[u8], flags: &str) -> String {
    gaps(&Folder::new().write("file", file).run(&format!("check file --json {flags}"))).join(", ")
}

#[test]
fn features_generic_targets_and_spirv_are_matched_as_hip_does() {
    for (targets, device, has_code) in [
        (&["gfx90a"][..], "gfx90a:sramecc-:xnack+", true),
        (&["gfx90a:xnack-"], "gfx90a", true),
        (&["gfx90a:xnack+"], "gfx90a", false),
        (&["gfx90a:xnack-"], "gfx90a:xnack+", false),
        (&["gfx90a:sramecc-"], "gfx90a", false),
        (&["gfx90a:sramecc-"], "amdgcn-amd-amdhsa--GFX90A:sramecc-", true),
        (&["gfx9-generic"], "gfx906", true),
        (&["gfx9-generic:xnack+"], "gfx906", false),
        (&["gfx9-generic", "gfx9-4-generic"], "gfx908", false),
        (&["gfx9-generic", "gfx9-4-generic"], "gfx90a", false),
        (&["gfx9-4-generic"], "gfx950", true),
        (&["gfx11-generic"], "gfx1151", true),
        (&["gfx11-generic"], "gfx1170", false),
        (&["gfx1100"], "gfx1101", false),
        (&["gfx1100", SPIRV], "gfx90a", true),
        (&[], "gfx90a", false),
    ] {
        let found = verdict(&bundle_for(targets), &format!("--device {device}"));
        assert_eq!(found, if has_code { "" } else { "error no-code" }, "{targets:?} {device}");
    }
    let openmp = bundle(&[("openmp-amdgcn-amd-amdhsa--gfx900", &code("gfx900"))]);
    assert_eq!(verdict(&openmp, "--device gfx900"), "error no-code");
}

#[test]
fn each_bundle_without_code_is_named_with_its_kernels_and_targets() {
    let folder = Folder::new();
    let only = Object::new("gfx90a").xnack(true).with(Function::kernel("_Z4lostPf")).bytes();
    let lacking = bundle(&[(&id("gfx90a:xnack+"), &only)]);
    let first = bundle_for(&["gfx90a"]);
    folder.write("env/lib/a.so", [&first[..], &lacking].concat()).write("env/b.so", &first);
    folder.write("env/notes.txt", "text");
    let run = folder.run("check --device gfx90a env");
    run.fails_with("gfx90a:sramecc+:xnack-: sramecc+ and xnack- assumed");
    run.shows(&[
        "error[no-code]: no code for gfx90a:sramecc+:xnack-; there is code for gfx90a:xnack+",
        &format!("in env/lib/a.so: offset {:#x}", first.len()),
        "1 kernel lost:",
        "lost(float*)",
    ]);
    run.shows(&[
        "gfx90a:sramecc+:xnack- has code in 2 of 3 bundles.",
        "env/lib/a.so: 1 bundle without",
    ]);
    let json = folder.run("check --device gfx90a env --json").json();
    assert_eq!(json["findings"][0]["kernels"], json!(["_Z4lostPf"]));
    assert_eq!(json["findings"][0]["targets"], json!(["gfx90a:xnack+"]));
    assert_eq!(json["devices"][0]["assumed"], json!(["sramecc+", "xnack-"]));
}

#[test]
fn only_what_the_device_is_given_is_checked() {
    let folder = Folder::new();
    let broken = Object::new("gfx90a").with(Function::kernel("k").vgprs(200).workgroup(1024));
    let entries = [(id("gfx90a"), broken.bytes()), (id("gfx900"), code("gfx900"))];
    folder.write("a", bundle(&entries.each_ref().map(|(id, code)| (&**id, &**code))));
    assert_eq!(folder.succeed("check a --device gfx900 --json").json()["code_objects"], 1);
    assert!(folder.run("check a --device gfx900,gfx90a").out.contains("error[launch-budget]"));
    folder.write("b", bundle_for(&[SPIRV]));
    let run = folder.succeed("check b --device gfx1100");
    run.shows(&["gfx1100 has code in 1 of 1 bundle (1 as SPIR-V, which the runtime compiles)."]);
}

#[test]
fn the_first_entry_that_suits_is_taken_even_if_it_is_wrong() {
    let (right, wrong) = (code("gfx900"), code("gfx906"));
    let (any, off) = (id("gfx900"), id("gfx900:xnack-"));
    assert_eq!(verdict(&bundle(&[(&any, &right), (&off, &wrong)]), "--device gfx900"), "");
    for first in [&wrong[..], b"rubbish"] {
        let found = verdict(&bundle(&[(&any, first), (&off, &right)]), "--device gfx900");
        assert_eq!(found, "error wrong-entry");
    }
}

#[test]
fn a_release_loads_only_what_it_knows() {
    let folder = Folder::new();
    folder
        .write("plain", bundle_for(&["gfx9-generic"]))
        .succeed("prune plain --compress -o packed");
    let container = |name: &str| sample(&format!("containers/{name}"));
    for (file, device, too_old, first) in [
        (container("bundle.bin"), "gfx1100", "6.2.4", "6.3"),
        (container("ccob-v2.bin"), "gfx900", "6.1", "6.2"),
        (container("ccob-v3.bin"), "gfx900", "6.4.1-83", "7"),
        (folder.read("plain"), "gfx906", "6.3", "6.4"),
        (folder.read("packed"), "gfx906", "6.4", "7.0"),
        (bundle_for(&[SPIRV]), "gfx906", "6.3", "6.10"),
        (bundle(&[(&id("gfx900"), &sample("kernels/v4.o"))]), "gfx900", "4.0", "4.1"),
    ] {
        let found = |rocm| verdict(&file, &format!("--device {device} --rocm {rocm}"));
        assert_eq!([found(too_old), found(first)], ["error rocm-release", ""], "{too_old}");
    }
    folder
        .write("both", bundle_for(&["gfx9-generic", SPIRV]))
        .succeed("prune both --compress -o both.z");
    let run = folder.succeed("check both.z --device gfx906 --rocm 6.4 --json");
    assert_eq!(run.json()["devices"][0]["from_spirv"], 1);
    assert_eq!(
        verdict(&container("ccob-v1-zlib.bin"), "--device gfx900"),
        "warning device-unknown"
    );
}

#[test]
fn other_containers_need_one_alternative_that_suits() {
    for name in ["offload-binary.bin", "plain.kpack", "zstd.kpack"] {
        let file = sample(&format!("containers/{name}"));
        assert_eq!(verdict(&file, "--device gfx900,gfx1100"), "", "{name}");
        assert_eq!(verdict(&file, "--device gfx90a"), "error no-code", "{name}");
    }
    assert_eq!(verdict(&code("gfx900"), "--device gfx906"), "error no-code");
    let data = [&b"data"[..], &code("gfx900"), &code("gfx1100")].concat();
    assert_eq!(verdict(&data, "--device gfx1100"), "");
    assert_eq!(verdict(&data, "--device gfx906"), "warning no-code");
    let twins = [("a.o", &bundle_for(&["gfx900"])[..]), ("a.o", &bundle_for(&["gfx906"]))];
    assert_eq!(verdict(&archive(&twins, false), "--device gfx900"), "error no-code");
}

#[test]
fn files_named_for_gpus_stand_in_for_each_other() {
    let folder = Folder::new();
    folder.write("env/blas/K-gfx900.hsaco", code("gfx900"));
    folder.write("env/blas/T_gfx1100.co", bundle_for(&["gfx1100"]));
    folder.write("env/blas/gfx906/gemm.co", code("gfx906"));
    assert_eq!(gaps(&folder.run("check env --json --device gfx900,gfx906,gfx1100")), [""; 0]);
    let run = folder.run("check env --json --device gfx90a");
    assert_eq!((run.status, run.column("findings", "file")), (1, vec![json!("env/blas/")]));
    let named =
        folder.run("check env/blas/K-gfx900.hsaco env/blas/T_gfx1100.co --json --device gfx900");
    assert_eq!(named.column("findings", "file"), ["env/blas/T_gfx1100.co"]);
}

#[test]
fn what_names_no_gpu_is_a_wrong_call() {
    for (flags, message) in [
        ("--device gfx9999", "unknown processor `gfx9999`"),
        ("--device gfx1100:xnack+", "gfx1100 has no xnack"),
        ("--device gfx90a:xnack+:xnack-", "xnack is given twice"),
        ("--device gfx11-generic", "a family of GPUs"),
        ("--device gfx90a --rocm new", "written like 6.4"),
        ("--rocm 6.4", "--device"),
        ("--device gfx90a --target gfx900", "cannot be used with"),
    ] {
        let run = Folder::new().run(&format!("check file {flags}"));
        assert!(run.status == 2 && run.err.contains(message), "{run:?}");
    }
}
