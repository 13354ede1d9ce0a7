use std::fs::File;
use std::os::unix::fs::symlink;

use gfxlink_testkit::objects::Function;
use gfxlink_testkit::{sample, tool};
use serde_json::json;

use crate::folder::{Folder, object, succeed};

fn three_kernels() -> Folder {
    let folder = Folder::new();
    let kernel = |name, vgprs| Function::kernel(name).vgprs(vgprs);
    folder.link(
        "a.co",
        [kernel("light", 8), kernel("_Z5heavyPf", 104), kernel("middle", 72).stack(32)],
    );
    folder
}

#[test]
fn every_generation_gives_what_llvm_reads() {
    let folder = Folder::new();
    for (name, keys) in [
        (
            "v2-final",
            ["NumSGPRs:", "NumVGPRs:", "GroupSegmentFixedSize:", "PrivateSegmentFixedSize:"],
        ),
        (
            "v3",
            [
                ".sgpr_count:",
                ".vgpr_count:",
                ".group_segment_fixed_size:",
                ".private_segment_fixed_size:",
            ],
        ),
        (
            "v5",
            [
                ".sgpr_count:",
                ".vgpr_count:",
                ".group_segment_fixed_size:",
                ".private_segment_fixed_size:",
            ],
        ),
    ] {
        let notes = String::from_utf8(sample(&format!("kernels/{name}.notes.txt"))).unwrap();
        let first = |key| notes.split_whitespace().skip_while(|&word| word != key).nth(1).unwrap();
        let listing =
            folder.write("k.o", sample(&format!("kernels/{name}.o"))).succeed("kernels --json k.o");
        let blend = &listing.json()["kernels"][0];
        assert_eq!(
            ["sgprs", "vgprs", "lds", "scratch"].map(|key| blend[key].to_string()),
            keys.map(first)
        );
        assert_eq!(listing.column("kernels", "name"), ["blend", "idle"]);
        assert_eq!(listing.column("kernels", "workgroup_min"), [64, 1], "{name}");
    }
}

#[test]
fn occupancy_is_what_clang_says() {
    let Some(clang) = tool("clang-23") else { return };
    let folder = Folder::new();
    let cases = [
        (20, 4, "1,1024", ""),
        (70, 20000, "256,256", ""),
        (150, 4, "64,64", ""),
        (9, 4, "1,256", "\"amdgpu-waves-per-eu\"=\"1,2\""),
    ];
    let kernel = |(index, (vgprs, lds, sizes, extra))| {
        format!(
            "@lds{index} = internal addrspace(3) global [{lds} x i8] poison
            define amdgpu_kernel void @k{index}() \"amdgpu-flat-work-group-size\"=\"{sizes}\" {extra} {{
              call void asm sideeffect \"\", \"v,~{{v{vgprs}}}\"(ptr addrspace(3) @lds{index})
              ret void
            }}\n"
        )
    };
    folder.write("k.ll", cases.into_iter().enumerate().map(kernel).collect::<String>());
    for target in ["gfx900", "gfx90a", "gfx1100", "gfx1100 -mcumode", "gfx1030 -mwavefrontsize64"] {
        let flags = format!("--target=amdgcn-amd-amdhsa -nogpulib -O1 -w k.ll -mcpu={target}");
        let assembly = succeed(&mut folder.command(&clang, &format!("{flags} -S -o -"))).out;
        let comments = assembly.lines().filter_map(|line| line.strip_prefix("; Occupancy: "));
        let expected: Vec<u32> = comments.map(|waves| waves.parse().unwrap()).collect();
        succeed(&mut folder.command(&clang, &format!("{flags} -c -o k.o")));
        let listing = folder.succeed("kernels --json k.o");
        assert_eq!(listing.column("kernels", "occupancy"), expected, "{target}");
        // Where clang enforces the last kernel's limit of two waves, it does so by padding.
        let is_padded = listing.column("kernels", "limited_by")[3] == json!(["padding"]);
        assert_eq!(is_padded, expected[3] <= 2, "{target}");
    }
}

#[test]
fn the_table_puts_the_worst_first_with_its_next_step() {
    let lines = three_kernels().succeed("kernels a.co").lines();
    assert!(lines[1].starts_with("heavy(float*) gfx90a 104 0 "), "{lines:?}");
    assert!(lines[1].ends_with("4/8 VGPRs 8 fewer VGPRs gives 5 waves"), "{lines:?}");
    assert!(lines[3].starts_with("light ") && lines[3].ends_with(" 8/8"), "{lines:?}");
}

#[test]
fn figures_before_the_link_come_with_a_caveat() {
    let folder = three_kernels();
    assert!(folder.succeed("kernels input.o").err.contains("counts only its own body"));
    assert_eq!(folder.succeed("kernels a.co").err, "");
}

#[test]
fn rows_are_sorted_and_filtered() {
    let folder = three_kernels();
    let names =
        |flags| folder.succeed(&format!("kernels a.co --json {flags}")).column("kernels", "name");
    assert_eq!(names("--sort name"), ["_Z5heavyPf", "light", "middle"]);
    assert_eq!(names("--sort vgprs --reverse"), ["light", "middle", "_Z5heavyPf"]);
    assert_eq!(names("--sort scratch --limit 1"), ["middle"]);
    assert_eq!(
        names("--name y(float --name l?g --target gfx9* --sort name"),
        ["_Z5heavyPf", "light"]
    );
    folder
        .run("kernels a.co --target gfx900")
        .fails_with("no code for gfx900; there is code for gfx90a");
    assert!(folder.run("kernels a.co --name absent").err.contains("no kernel's name matches"));
}

#[test]
fn many_long_names_give_a_summary_that_fits() {
    let folder = Folder::new();
    let kernel = |index| Function::kernel(&format!("k{}_{index}", "x".repeat(3000))).vgprs(index);
    folder.write("a.o", object((1..=200).map(kernel)).bytes());
    let run = succeed(folder.gfxlink("kernels a.o").env("COLUMNS", "80"));
    assert!(run.out.lines().count() < 80 && run.out.lines().all(|line| line.chars().count() <= 80));
    run.shows(&["gfx90a 200 0 0 64 136 0 0"]);
    run.shows(&["The worst 20 of 200 kernels; --all lists them all."]);
    assert!(run.out.contains("x_200\n"));
    let whole = folder.succeed("kernels a.o --all --wide");
    assert_eq!(whole.out.lines().filter(|line| line.len() > 3000).count(), 201);
}

#[test]
fn names_stay_text() {
    let folder = Folder::new();
    let name = "=1+1\x1b[2J\",\nx";
    folder
        .link("a.co", [Function::kernel(name).stack(16)])
        .write("b.toml", "[[budget]]\nmax_scratch = 0");
    folder.link("b.co", [Function::kernel("other")]);
    for line in [
        "kernels a.co",
        "kernels --csv a.co",
        "why =1 a.co",
        "check --budget b.toml a.co",
        "diff a.co b.co",
        "diff --markdown a.co b.co",
    ] {
        let out = folder.run(line).out;
        assert!(out.contains(r"=1+1\u{1b}[2J") && !out.contains('\x1b'), "{line}: {out}");
    }
    let csv = folder.succeed("kernels --csv a.co").out;
    assert!(csv.lines().count() == 2 && csv.contains(r#","'=1+1\u{1b}[2J"",\nx","#), "{csv}");
    assert_eq!(folder.succeed("kernels --json a.co").column("kernels", "name"), [name]);
}

#[test]
fn a_file_without_machine_code_says_so() {
    let folder = Folder::new();
    folder.write("empty", "").write("a.bc", b"BC\xc0\xde1234").write("texts/a.txt", "words");
    for file in ["texts", "/bin/sh"] {
        folder.run(&format!("kernels {file}")).fails_with(&format!("{file}: no AMD GPU code"));
    }
    folder.run("kernels empty").fails_with("empty: it is empty");
    folder.run("kernels a.bc").fails_with("a.bc: holds no machine code, only LLVM bitcode");
    folder.run("kernels absent").fails_with("absent: cannot read");
    let mixed = folder.container("b.bin", "bundle.bin").succeed("kernels --json empty b.bin");
    assert_eq!(
        (mixed.column("kernels", "name").len(), &*mixed.err),
        (4, "note: empty: it is empty\n")
    );
}

#[test]
fn one_damaged_code_object_is_reported_and_the_rest_listed() {
    let mut bundle = sample("containers/bundle.bin");
    let code = sample("containers/gfx900.co");
    let start = bundle.windows(code.len()).position(|window| window == code).unwrap();
    // The section table's offset, and the first byte of the metadata.
    for (at, cause) in [(0x2b, "damaged code object"), (0x214, "damaged metadata")] {
        let sound = std::mem::replace(&mut bundle[start + at], 0xc1);
        let run = Folder::new().write("lib.so", &bundle).run("kernels --json lib.so");
        run.fails_with(&format!("amdgcn-amd-amdhsa--gfx900: {cause}"));
        assert_eq!(run.column("kernels", "target"), ["gfx1100", "gfx1100"]);
        bundle[start + at] = sound;
    }
}

#[test]
fn an_unknown_processor_is_listed_without_occupancy() {
    let mut code = sample("containers/gfx900.co");
    code[48] = 0xfe;
    let run = Folder::new().write("a.co", code).succeed("kernels --json a.co");
    assert_eq!(run.column("kernels", "lds"), [384, 0]);
    assert_eq!(run.column("kernels", "occupancy"), [json!(null), json!(null)]);
}

#[test]
fn a_folder_gives_each_file_once() {
    let folder = Folder::new();
    folder.container("lib/deep/a.so.1", "gfx900.co").container("outside.co", "gfx1100.co");
    for (target, link) in [
        ("deep/a.so.1", "lib/a.so"),
        ("..", "lib/deep/up"),
        ("../outside.co", "lib/o"),
        ("gone", "lib/z"),
    ] {
        symlink(target, folder.path(link)).unwrap();
    }
    std::fs::hard_link(folder.path("lib/deep/a.so.1"), folder.path("lib/hard")).unwrap();
    let run = folder.succeed("kernels --json --name blend lib");
    assert_eq!(run.column("kernels", "file"), ["lib/deep/a.so.1", "lib/o"]);
}

#[test]
fn compressed_input_needs_no_temporary_file_and_has_a_limit() {
    let folder = Folder::new();
    let input = File::open(folder.container("a.bin", "ccob-v3.bin").path("a.bin")).unwrap();
    let run = succeed(
        folder.gfxlink("kernels --json -").stdin(input).env("TMPDIR", folder.path("absent")),
    );
    assert_eq!(run.column("kernels", "name").len(), 4);
    folder.run("kernels a.bin --max-inflated 4KiB").fails_with("over the limit of 4096");
}
