//! The command line.

use std::process::Command;

use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Function, Object};
use serde_json::{Value, json};

use crate::{Folder, callee, expect};

#[test]
fn the_lines_that_drivers_write_all_link() {
    let folder = Folder::new();
    folder.write("list", "{\n  global:\n    k;\n    k.kd;\n  local:\n    *;\n};\n");
    for line in [
        "--no-undefined -shared -plugin /nowhere/LLVMgold.so -plugin-opt=mcpu=gfx90a -plugin-opt=O3 \
         --lto-CGO3 --no-undefined main.o f.o -plugin-opt=-mattr=+xnack -mllvm -amdgpu-early-inline-all=true",
        "-flavor gnu -m elf64_amdgpu --no-undefined -shared -plugin-opt=-amdgpu-internalize-symbols \
         --lto-partitions=8 -plugin-opt=thinlto --whole-archive main.o f.o --no-whole-archive",
        "--version-script=list --no-undefined-version main.o f.o --as-needed -L . -Bdynamic \
         --eh-frame-hdr -z noexecstack --gc-sections -shared -O1 --strip-all",
        "main.o f.o -h name -e k -E --icf=safe -unresolved-symbols=report-all",
        "-( main.o -) --start-group f.o --end-group --threads 3 -melf64_amdgpu -zdefs -uf --build-id=0xab01",
    ] {
        assert_eq!(folder.vgprs(line), 50);
    }
}

#[test]
fn a_linkers_name_makes_the_program_a_linker() {
    let folder = Folder::new();
    folder.link("main.o f.o");
    let gfxlink = env!("CARGO_BIN_EXE_gfxlink");
    for (name, words) in
        [("ld.gfxlink", &[][..]), ("lld", &["-flavor", "gnu"]), ("gfxlink", &["link", "-shared"])]
    {
        std::os::unix::fs::symlink(gfxlink, folder.path(name)).unwrap();
        let mut command = Command::new(folder.path(name));
        let output = command
            .current_dir(folder.path(""))
            .args(words)
            .args(["main.o", "f.o", "-o", "-"])
            .output()
            .unwrap();
        assert!(output.stdout == folder.read("a.out"), "{name}");
    }
    let help = Command::new(gfxlink).args(["link", "--help"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&help.stdout), folder.link("--help"));
    assert!(folder.link("--help").contains("--fit-workgroups"));
    assert!(folder.link("--version").ends_with("(compatible with GNU linkers)\n"));
}

#[test]
fn a_wrong_call_says_what_is_wrong() {
    let folder = Folder::new();
    for (words, phrase) in [
        ("main.o --gc-section", "nearest is --gc-sections"),
        ("main.o --dynamc-stack=4", "nearest is --dynamic-stack"),
        ("main.o -fit-workgroup", "nearest is --fit-workgroups"),
        ("main.o -o", "-o: it needs a value"),
        ("main.o --verbose=1", "takes no value"),
        ("main.o --threads=0", "1 or more"),
        ("main.o --dynamic-stack=lots", "`lots`"),
        ("main.o --indirect-calls=some", "all or typed"),
        ("main.o --build-id=0xabc", "pairs of hex digits"),
        ("main.o -m elf_x86_64", "elf64_amdgpu"),
        ("main.o -flavor link", "expected gnu"),
        ("main.o -plugin-opt=mcpu=gfx1", "gfx1"),
        ("main.o -r", "archive instead"),
        ("main.o --json -o -", "standard output"),
        ("-shared", "no input files"),
    ] {
        folder.fails(words, 2, &[phrase]);
    }
    folder.fails(
        "main.o f.o -plugin-opt=mcpu=gfx942",
        1,
        &["main.o is built for gfx90a", "gfx942"],
    );
}

#[test]
fn response_files_read_the_same_however_they_are_saved() {
    let folder = Folder::new();
    folder.write("with space/it's.o", callee(60));
    folder.write("inner", "\"with space/it's.o\"");
    let utf16: Vec<u8> =
        "\u{feff}main.o @inner\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        &b"main.o\n\"with space/it's.o\"\n"[..],
        b"\xef\xbb\xbfmain.o\r\n\twith\\ space/it\\'s.o\r\n\r\n",
        b"  'main'.o \\\r\n @inner",
        &utf16,
    ] {
        folder.write("list", text);
        assert_eq!(folder.vgprs("@list"), 60);
    }
    folder.write("open", "main.o\n'f.o");
    folder.fails("@open", 1, &["open: line 2"]);
    folder.write("loop", "main.o @loop");
    folder.fails("@loop", 1, &["includes itself"]);
    folder.fails("@absent", 1, &["absent: cannot read"]);
}

#[test]
fn a_damaged_version_script_is_named() {
    let folder = Folder::new();
    folder.write("list", "{\n k\n};;");
    folder.fails("main.o f.o --version-script list", 1, &["list: line 3"]);
}

#[test]
fn the_options_of_the_link_reach_it() {
    let folder = Folder::new();
    let functions = [
        Function::new("f").vgprs(200).calls("f").calls_pointer("v"),
        Function::new("g").type_id("i").stack(9),
    ];
    folder.write("f.o", functions.into_iter().fold(Object::new("gfx90a"), Object::with).bytes());
    folder.fails(
        "main.o f.o --dynamic-stack=64",
        1,
        &["error: kernel `k` needs 200 VGPRs", "└ f  f.o"],
    );
    folder.fails(
        "main.o f.o --fit-workgroups --fatal-warnings",
        1,
        &["warning:", "--fatal-warnings"],
    );
    for (flag, stack) in [("", 73), ("--indirect-calls=typed", 64)] {
        let output = folder
            .command(&format!("main.o f.o --fit-workgroups --dynamic-stack 64 {flag}"))
            .output()
            .unwrap();
        expect(&output, 0, &["warning: kernel `k`", "is now 512"]);
        assert_eq!(
            Loaded::new(&folder.read("a.out")).figure("k", ".private_segment_fixed_size"),
            stack
        );
    }
}

#[test]
fn errors_past_the_limit_are_counted() {
    let folder = Folder::new();
    let kernel =
        (0..5).fold(Function::kernel("k"), |kernel, at| kernel.calls(&format!("u{at}\x1b[2J")));
    folder.write("many.o", Object::new("gfx90a").with(kernel).bytes());
    folder.fails("many.o --error-limit=2", 1, &["`u0\\u{1b}[2J`", "`u1", "3 more errors"]);
    folder.fails(
        "a.o b.o c.o --error-limit=2",
        1,
        &["a.o: cannot read", "b.o: cannot read", "1 more file"],
    );
}

#[test]
fn kernels_phases_and_the_map_are_printed_on_request() {
    let folder = Folder::new();
    assert_eq!(folder.link("main.o f.o"), "");
    let table = folder.link("main.o f.o --verbose");
    assert!(table.starts_with("Linked for gfx90a"), "{table}");
    assert_eq!(
        table.lines().nth(2).unwrap().split_whitespace().collect::<Vec<_>>(),
        ["k", "50", "0", "12", "0", "0", "1024", "8"]
    );
    assert!(
        ["parse", "write", "total"]
            .iter()
            .all(|phase| folder.link("main.o f.o --time").contains(phase))
    );
    folder.link("main.o f.o -Map=map");
    assert_eq!(folder.link("main.o f.o -M").as_bytes(), folder.read("map"));

    let linked: Value = serde_json::from_str(&folder.link("main.o f.o --json")).unwrap();
    let kernel = &linked["kernels"][0];
    assert_eq!(
        json!([linked["schema"], linked["linked"], kernel["file"], kernel["vgprs"]]),
        json!([1, true, "main.o", 50])
    );
    let refused: Value =
        serde_json::from_slice(&folder.command("main.o --json").output().unwrap().stdout).unwrap();
    assert_eq!(
        json!([refused["linked"], refused["diagnostics"][0]["cause"]]),
        json!([false, "undefined-symbol"])
    );
}

#[test]
fn other_flags_of_lld_change_nothing_warn_or_say_why_not() {
    let folder = Folder::new();
    folder.link("main.o f.o -o plain");
    for flags in [
        "--discard-locals --image-base=0",
        "-rpath /opt -R/opt --no-relax -z separate-code",
        "-b elf -EL",
    ] {
        folder.link(&format!("main.o f.o {flags}"));
        assert!(folder.read("a.out") == folder.read("plain"), "{flags}");
    }
    let warned = folder.command("main.o f.o --gdb-index -yf --fatal-warnings").output().unwrap();
    expect(&warned, 0, &["warning: --gdb-index is ignored: ", "warning: -yf is ignored: "]);
    for (flag, why) in [
        ("--wrap=f", "define the function"),
        ("-Tscript.ld", "loader sets the layout"),
        ("--image-base=0x1000", "address 0"),
        ("--pack-dyn-relocs=relr", "loader"),
        ("--exclude-libs ALL", "--version-script"),
        ("--pop-state", "--push-state"),
    ] {
        folder.fails(&format!("main.o f.o {flag}"), 2, &[why]);
    }
    for far in ["--frobnicate", "-fPIC", "--gpu-max-threads=4"] {
        folder.fails(&format!("main.o {far}"), 2, &["unknown flag", "help: --help"]);
    }
}

#[test]
fn a_size_takes_units() {
    let folder = Folder::new();
    folder.write("f.o", Object::new("gfx90a").with(Function::new("f").calls("f")).bytes());
    folder.link("main.o f.o --dynamic-stack=4KiB");
    assert_eq!(Loaded::new(&folder.read("a.out")).figure("k", ".private_segment_fixed_size"), 4096);
}

#[test]
fn a_version_script_means_the_same_in_utf_16_and_its_names_must_exist() {
    let folder = Folder::new();
    let script = "\u{feff}# exports\r{ global: k; local: *; };";
    folder.write("list", script.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    folder.link("main.o f.o --version-script list");
    assert_eq!(Loaded::new(&folder.read("a.out")).exports(), ["k", "k.kd"]);
    folder.write("list", "{ global: kk; local: *; };");
    folder.fails("main.o f.o --version-script list --no-undefined-version", 1, &["`kk`"]);
    folder.link("main.o f.o --version-script list --undefined-version");
}

#[test]
fn the_dependency_file_names_what_was_read() {
    let folder = Folder::new();
    folder.write(
        "root/lib/libf$.a",
        gfxlink_testkit::objects::archive(&[("f.o", &callee(50))], false),
    );
    folder.link("main.o --sysroot=root -L=/lib --push-state --whole-archive -lf$ --pop-state --dependency-file=deps");
    let expected = "a.out: \\\n main.o \\\n root/lib/libf$$.a\n\nmain.o:\n\nroot/lib/libf$$.a:\n";
    assert_eq!(String::from_utf8(folder.read("deps")).unwrap(), expected);
}
