use gfxlink_testkit::objects::{Function, Object, archive};
use gfxlink_testkit::tool;
use serde_json::json;

use crate::folder::{Folder, object, succeed};

/// `stencil` calls `flux`, which calls `eos` and `limit`.
fn program(workgroup: u32) -> Folder {
    let stencil =
        Function::kernel("_Z7stencilPf").vgprs(24).workgroup(workgroup).calls("flux").uses("tile");
    let flux = Function::new("flux").vgprs(40).stack(16).calls("eos").calls("limit");
    let leaves = [
        Function::new("eos").vgprs(172).stack(32).uses("table"),
        Function::new("limit").vgprs(96).stack(100),
    ];
    let members = [object([flux]).bytes(), object(leaves).lds("table", 256, 4).bytes()];
    let folder = Folder::new();
    folder
        .write("main.o", object([stencil, Function::kernel("stop")]).lds("tile", 1024, 16).bytes());
    folder.write("libphys.a", archive(&[("flux.o", &members[0]), ("eos.o", &members[1])], false));
    folder
}

const CHAIN: &[&str] = &[
    "VGPRs: 172",
    "stencil(float*) main.o 24",
    "└ flux libphys.a(flux.o) 40",
    "└ eos libphys.a(eos.o) 172",
    "Next: 96, set by limit in libphys.a(eos.o); fixing eos gives up to 5 waves.",
];

#[test]
fn a_binary_and_its_inputs_give_the_same_explanation() {
    let folder = program(256);
    folder.succeed("link main.o libphys.a -o a.co");
    let host = [&b"some host data"[..], &folder.read("a.co"), b"more"].concat();
    folder.write("app", host).write("words", "main.o -L. -lphys -o ignored");
    for files in ["a.co", "app", "main.o libphys.a"] {
        let run = folder.succeed(&format!("why sten {files}"));
        run.shows(CHAIN);
        run.shows(&[
            "└ limit libphys.a(eos.o) 100",
            "Next: 48, set by eos in libphys.a(eos.o); fixing limit saves up to 68.",
        ]);
        run.shows(&[
            "LDS bytes: 1280",
            "tile stencil(float*) in main.o 1024 at 0",
            "table eos in libphys.a(eos.o) 256 at 1024",
        ]);
    }
    for files in ["@words", "main.o -- -L. -lphys"] {
        folder.succeed(&format!("why sten {files}")).shows(&CHAIN[..2]);
    }
    assert!(!folder.path("ignored").exists());
}

#[test]
fn a_refused_link_is_explained() {
    let folder = program(1024);
    assert_eq!(folder.run("link main.o libphys.a -o a.co").status, 1);
    let run = folder.succeed("why stencil main.o libphys.a");
    run.shows(&CHAIN[..4]);
    run.shows(&["It cannot launch: a workgroup of 1024 leaves it 128 VGPRs."]);
    let answer = &folder.succeed("why stencil main.o libphys.a --json").json()["kernels"][0];
    assert_eq!(
        [&answer["refused"], &answer["why"]["vgprs"]["chain"][2]["function"]],
        [&json!(true), &json!("eos")]
    );
}

#[test]
fn recursion_and_pointers_are_shown() {
    let folder = Folder::new();
    let functions = [
        Function::kernel("k").calls_pointer("v"),
        Function::new("walk").type_id("v").stack(16).calls("walk"),
    ];
    let run = folder.link("a.co", functions).succeed("why k a.co");
    run.shows(&[
        "Dynamic stack: recursion",
        "k input.o 0",
        "└ walk (by pointer) input.o 16",
        "└ walk input.o 16",
    ]);
}

#[test]
fn static_kernels_of_one_name_are_each_explained() {
    let folder = Folder::new();
    for (file, hash) in [("fluid.so", "1a"), ("heat.so", "2b")] {
        folder.link(file, [Function::kernel(&format!("_ZL4initv.intern.{hash}"))]);
    }
    let run = folder.succeed("why init fluid.so heat.so --json");
    assert_eq!(run.column("kernels", "file"), ["fluid.so", "heat.so"]);
}

#[test]
fn code_that_cannot_be_read_and_a_doubtful_name_say_so() {
    let folder = program(256);
    folder.succeed("link main.o libphys.a -o a.co --strip-all");
    folder.write("old.o", Object::new("gfx700").with(Function::kernel("k")).bytes());
    folder.succeed("link old.o -o old.co --strip-all");
    let run = folder.run("why k old.co");
    run.fails_with("old.co: no call chains: gfxlink reads the instructions of gfx8 to gfx12.5");
    run.shows(&["10 of 10 waves."]);
    folder.run("why st a.co").fails_with("`st` fits 2 kernels");
    folder.run("why stencil /bin/sh").fails_with("no AMD GPU code");
}

#[test]
fn source_lines_come_from_debug_information() {
    let Some(clang) = tool("clang-23") else { return };
    let folder = Folder::new();
    folder.write("k.cl", "int f(int);\n\nkernel void k(global int* p) { *p = f(*p); }\n");
    folder.write("f.cl", "int g(int x) { return x; }\n\n\n\nint f(int x) { __asm volatile(\"\" ::: \"v100\"); return x; }\n");
    for flags in ["-g", "-gdwarf-4 -ffunction-sections", "-gline-tables-only -gz"] {
        let target = "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -mllvm -amdgpu-enable-object-linking";
        succeed(&mut folder.command(&clang, &format!("{target} {flags} -c k.cl f.cl")));
        folder.succeed("link k.o f.o -o a.co");
        for files in ["a.co", "k.o f.o"] {
            let run = folder.succeed(&format!("why k {files}"));
            run.shows(&["└ f f.o, f.cl:5 101"]);
            assert!(run.out.contains("k.o, k.cl:3"), "{}", run.out);
        }
    }
}

#[test]
fn host_objects_make_a_link_for_each_target() {
    let folder = Folder::new();
    let host = |functions: &dyn Fn() -> Function| {
        let entries = ["gfx900", "gfx90a"].map(|gpu| {
            let code = Object::new(gpu).with(functions()).bytes();
            (format!("hip-amdgcn-amd-amdhsa--{gpu}"), code)
        });
        gfxlink_testkit::bundle(&entries.each_ref().map(|(id, code)| (&**id, &**code)))
    };
    folder
        .write("k.o", host(&|| Function::kernel("k").calls("f")))
        .write("f.o", host(&|| Function::new("f").vgprs(128)));
    let run = folder.succeed("why k k.o f.o --json");
    assert_eq!(run.column("kernels", "occupancy"), [2, 4]);
    folder.succeed("why k k.o f.o --target gfx900").shows(&["k k.o 4", "└ f f.o 128"]);
    folder.run("why k k.o f.o --target gfx942").fails_with("these inputs are for gfx900, gfx90a");

    let code = object([Function::kernel("special")]).bytes();
    folder.write("s.o", gfxlink_testkit::bundle(&[("hip-amdgcn-amd-amdhsa--gfx90a", &code)]));
    let run = folder.succeed("why special k.o f.o s.o --json");
    assert_eq!(run.column("kernels", "target"), ["gfx90a"]);
}
