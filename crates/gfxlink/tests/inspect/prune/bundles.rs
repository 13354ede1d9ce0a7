//! Which entries stay, how bundles are written, and how files are treated.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use gfxlink_testkit::objects::archive;
use gfxlink_testkit::{bundle, sample, skip, tool};
use serde_json::json;

use super::{PAGE, aligned, entries};
use crate::device::{SPIRV, code, id};
use crate::folder::{Folder, succeed};

#[test]
fn what_the_runtime_could_pick_stays() {
    let all = [
        "gfx9-generic",
        "gfx906:xnack-",
        "gfx90a:xnack+",
        "gfx90a:sramecc+:xnack-",
        "gfx90a:sramecc-:xnack-",
        "gfx1100",
        "gfx11-generic",
        SPIRV,
    ];
    let folder = Folder::new();
    folder.write("in", aligned(&all, ""));
    for (flags, kept) in [
        ("gfx90a", &[2, 3, 4, 7][..]),
        ("gfx90a:xnack-", &[3, 4, 7]),
        ("gfx90a:xnack-:sramecc+ --drop-spirv", &[3]),
        // With xnack on, only the generic code runs.
        ("gfx906 --drop-spirv", &[0, 1]),
        ("gfx906:xnack- --drop-spirv", &[1]),
        ("gfx1100 --drop-spirv", &[5]),
        ("gfx1101 --drop-spirv", &[6]),
        ("gfx11-generic --drop-spirv", &[6]),
        ("gfx110* --drop-spirv", &[5, 6]),
        ("GFX1100,gfx900 --target gfx90a:xnack+", &[0, 2, 5, 7]),
        ("gfx1100,gfx908 --drop-spirv", &[5, 7]),
    ] {
        folder.succeed(&format!("prune in -o out --target {flags}"));
        let kept: Vec<_> = kept.iter().map(|&at| all[at]).collect();
        assert!(folder.read("out") == aligned(&kept, ""), "{flags}");
    }
}

#[test]
fn entries_that_cannot_be_judged_stay() {
    let ids =
        ["cuda-nvptx64-nvidia-cuda--sm_90", &id("gfx14-generic"), &id("gfx1400"), &id("gfx900")];
    let folder = Folder::new();
    folder.write("in", bundle(&ids.map(|id| (id, &b"bytes"[..]))));
    folder.succeed("prune in --target gfx900 -o out");
    let out = folder.read("out");
    let kept: Vec<_> = entries(&out).into_iter().map(|(id, ..)| id).collect();
    assert_eq!(kept, [ids[0], ids[1], ids[3]]);
    assert!(out.len() < folder.read("in").len());
}

#[test]
fn a_bundle_that_would_be_emptied_is_an_error_unless_allowed() {
    let folder = Folder::new();
    let mut first = aligned(&["gfx900", "gfx906"], "");
    first.resize(5 * PAGE, 0);
    folder.write("in", [first, aligned(&["gfx906", "gfx908"], "")].concat()).write("out", "old");
    for flags in ["-o out", "--dry-run"] {
        let run = folder.run(&format!("prune in --target gfx900 {flags}"));
        run.fails_with(
            "in: offset 0x5000: the bundle would lose all its code, which is for gfx906, gfx908",
        );
        run.fails_with("--allow-empty");
    }
    assert_eq!(folder.read("out"), b"old");
    let run = folder.succeed("prune in --target gfx900 -o out --allow-empty");
    assert!(run.err.contains("no code for gfx900 in 1 bundle"), "{run:?}");
    assert!(folder.read("out")[3 * PAGE..] == aligned(&[], ""));
    assert!(folder.run("check out --device gfx900").out.contains("nor for any other GPU"));
}

#[test]
fn compressed_bundles_stay_so_in_version_2_with_a_new_hash() {
    let (Some(zstd), Some(md5sum)) = (tool("zstd"), tool("md5sum")) else { return };
    let folder = Folder::new();
    for name in ["ccob-v1-zlib.bin", "ccob-v2.bin", "ccob-v3.bin", "bundle.bin --compress"] {
        let (name, flag) = name.split_once(' ').unwrap_or((name, ""));
        folder.container("in", name).succeed(&format!("prune in --target gfx1100 -o out {flag}"));
        let out = folder.read("out");
        succeed(&mut folder.write("plain.zst", &out[24..]).command(&zstd, "-dfq plain.zst"));
        let plain = folder.read("plain");
        let sizes = [out.len(), plain.len()].map(|size| (size as u32).to_le_bytes());
        assert_eq!(out[..16], [&b"CCOB\x02\0\x01\0"[..], &sizes.concat()].concat());
        let hash: String = out[16..24].iter().map(|byte| format!("{byte:02x}")).collect();
        assert!(succeed(&mut folder.command(&md5sum, "plain")).out.starts_with(&hash));
        let code = sample("containers/gfx1100.co");
        assert!(entries(&plain)[1..] == [(id("gfx1100"), PAGE, &code[..])], "{name}");

        folder.succeed("prune out --decompress -o again");
        assert!(folder.read("again") == plain);
    }
}

#[test]
fn a_series_is_followed_by_its_sizes() {
    let folder = Folder::new();
    folder.container("twice", "ccob-twice.bin").succeed("prune twice --target gfx900 -o out");
    let targets = folder.succeed("kernels out --json").json()["targets"].clone();
    assert_eq!((&targets[0]["code_objects"], &targets[1]), (&json!(2), &json!(null)));

    let binaries = sample("containers/offload-binary.bin");
    let (first, second) = binaries.split_at(super::number(&binaries, 8));
    for (target, expected) in [("gfx900", first), ("gfx1100", second)] {
        folder.write("in", &binaries).succeed(&format!("prune in --target {target} -o out"));
        assert!(folder.read("out") == expected);
    }
}

#[test]
fn an_offload_binary_with_several_images_is_written_again() {
    let Some(toolchain) = std::env::var_os("GFXLINK_HIP_TOOLCHAIN") else {
        return skip("GFXLINK_HIP_TOOLCHAIN is not set");
    };
    let packer = Path::new(&toolchain).join("llvm/bin/llvm-offload-binary");
    let image = |gpu| format!("--image=file={gpu}.o,triple=amdgcn-amd-amdhsa,arch={gpu},kind=hip ");
    let (folder, gpus) = (Folder::new(), ["gfx900", "gfx1100", "gfx11-generic"]);
    for gpu in gpus {
        folder.write(&format!("{gpu}.o"), [code(gpu), b"odd".into()].concat());
    }
    succeed(&mut folder.command(&packer, &(gpus.map(image).concat() + "-o in")));
    folder.succeed("prune in --target gfx1100 -o out");
    assert!(folder.read("out").len() < folder.read("in").len() - 4672);
    for gpu in &gpus[1..] {
        succeed(&mut folder.command(&packer, &format!("out --image=file=back.o,arch={gpu}")));
        assert!(folder.read("back.o") == folder.read(&format!("{gpu}.o")));
    }
}

#[test]
fn a_dry_run_tells_what_the_real_one_does() {
    let folder = Folder::new();
    folder.write("in", aligned(&["gfx900", "gfx1100"], ""));
    let dry = folder.succeed("prune in --target gfx900 -o out --dry-run");
    assert!(!folder.path("out").exists());
    dry.shows(&["gfx1100 - - 1 7232", "gfx900 1 4672 - -"]);
    dry.shows(&["The output would have 8768 bytes, 55.1% less than 19520."]);
    let json = folder.succeed("prune in --target gfx900 -o out --json").json();
    assert_eq!(json["output_bytes"], folder.read("out").len());
    assert_eq!(
        json["bundles"][0]["entries"][1],
        json!({"target": "gfx1100", "bytes": 7232, "kept": false})
    );
}

#[test]
fn the_input_is_never_the_output() {
    let (folder, input) = (Folder::new(), aligned(&["gfx900", "gfx1100"], ""));
    folder.write("in", &input);
    symlink("in", folder.path("soft")).unwrap();
    fs::hard_link(folder.path("in"), folder.path("hard")).unwrap();
    for output in ["in", "./in", "soft", "hard"] {
        folder
            .run(&format!("prune in --target gfx900 -o {output}"))
            .fails_with("it is also an input");
    }
    let mut piped = folder.gfxlink("prune - --target gfx900 -o in");
    piped.stdin(fs::File::open(folder.path("in")).unwrap());
    crate::folder::finish(&mut piped).fails_with("it is also an input");
    folder.run("prune in --target gfx900 -o missing/out").fails_with("missing/out: cannot write");
    assert!(folder.read("in") == input);

    fs::set_permissions(folder.path("in"), fs::Permissions::from_mode(0o4750)).unwrap();
    folder.succeed("prune in --target gfx900 -o out");
    assert_eq!(folder.path("out").metadata().unwrap().permissions().mode() & 0o7777, 0o750);
    for output in ["-", "/dev/stdout"] {
        let mut command = folder.gfxlink(&format!("prune - --target gfx900 -o {output}"));
        command.stdin(fs::File::open(folder.path("in")).unwrap());
        assert!(command.output().unwrap().stdout == aligned(&["gfx900"], ""));
    }
}

#[test]
fn what_cannot_be_pruned_is_refused_by_name() {
    let whole = aligned(&["gfx900", "gfx1100"], "");
    let folder = Folder::new();
    for (input, message) in [
        (code("gfx900"), "a code object is for one target"),
        (sample("containers/plain.kpack"), "a kpack archive is not rewritten"),
        (archive(&[("a.o", &whole)], true), "a thin archive"),
        (b"BC\xc0\xde".to_vec(), "bitcode is not rewritten"),
        (b"text".to_vec(), "no bundle of AMD GPU code"),
        (Vec::new(), "no bundle of AMD GPU code"),
        (whole[..whole.len() - 1].to_vec(), "damaged bundle"),
        ([&whole[..], b"more"].concat(), "at offset 0x4c40: damaged bundle"),
        (sample("containers/ccob-v2.bin")[..100].to_vec(), "cut short"),
    ] {
        let run = folder.write("in", input).run("prune in --target gfx900 -o out");
        run.fails_with(message);
        assert!(run.err.starts_with("error: in: ") && !folder.path("out").exists(), "{run:?}");
    }
    folder.container("in", "ccob-v2.bin");
    folder.run("prune in --target gfx900 -o out --max-inflated 1K").fails_with("over the limit");
    for flags in ["-o out", "--target gfx900", "--target gfx9O0 -o out", "--target x* -o out"] {
        assert_eq!(folder.run(&format!("prune in {flags}")).status, 2, "{flags}");
    }
}
