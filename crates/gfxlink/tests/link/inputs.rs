//! Archives, libraries, and inputs that misbehave.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Function, Object, archive};

use crate::{Folder, LINKER, callee, expect};

fn extra() -> Vec<u8> {
    Object::new("gfx90a").with(Function::kernel("extra")).bytes()
}

#[test]
fn libraries_give_the_members_that_are_needed() {
    let folder = Folder::new();
    folder.write(
        "one/libx.a",
        archive(&[("notes", b"odd"), ("extra.o", &extra()), ("f.o", &callee(60))], false),
    );
    folder.write("two/libx.a", archive(&[("f.o", &callee(70)), ("extra.o", &extra())], false));
    let has_extra = || Loaded::new(&folder.read("out")).exports().contains(&"extra.kd");
    for (words, vgprs, extra) in [
        ("-lx main.o -Lone -L two", 60, false),
        ("main.o -Ltwo -l:libx.a -u extra", 70, true),
        ("main.o one/libx.a f.o", 50, false),
        ("main.o --whole-archive two/libx.a --no-whole-archive one/libx.a", 70, true),
        ("main.o --start-lib f.o --end-lib two/libx.a", 50, false),
    ] {
        assert_eq!((folder.vgprs(words), has_extra()), (vgprs, extra), "{words}");
    }
    folder.fails("main.o -Lone -ly", 1, &["-ly: cannot find liby.a", "not in one"]);
    folder.fails("main.o f.o --whole-archive two/libx.a", 1, &["both f.o and two/libx.a(f.o)"]);
    folder.write("cut.a", &folder.read("two/libx.a")[..200]);
    folder.fails("main.o cut.a", 1, &["cut.a: the archive is damaged"]);
}

#[test]
fn no_output_replaces_an_input() {
    let folder = Folder::new();
    folder.write("libf.a", archive(&[("f.o", &callee(50))], false));
    folder.write("thin.a", archive(&[("f.o", &callee(50))], true));
    std::os::unix::fs::symlink("f.o", folder.path("alias")).unwrap();
    folder.write("words", "f.o");
    folder.write("list", "{ global: *; };");
    for (inputs, file) in [
        ("f.o", "./f.o"),
        ("f.o", "alias"),
        ("-L. -lf", "libf.a"),
        ("thin.a", "f.o"),
        ("@words", "words"),
        ("f.o --version-script list", "list"),
        ("f.o --lto-sample-profile=list", "list"),
    ] {
        for flag in ["-o", "-Map", "--dependency-file", "--opt-remarks-filename"] {
            let before = folder.read(file);
            folder.fails(
                &format!("main.o {inputs} {flag} {file}"),
                1,
                &[file, "it is also an input"],
            );
            assert!(folder.read(file) == before);
        }
    }
    folder.fails("main.o f.o -plugin-opt=stats-file=f.o", 1, &["also an input"]);
    let mut piped = folder.command("main.o - -o f.o");
    expect(
        &piped.stdin(std::fs::File::open(folder.path("f.o")).unwrap()).output().unwrap(),
        1,
        &["also an input"],
    );
    folder.fails("main.o f.o -o out -Map ./out", 2, &["different files"]);
}

#[test]
fn a_file_that_is_given_twice_is_told_so() {
    Folder::new().fails("f.o main.o ./f.o", 1, &["the same file is given twice"]);
}

#[test]
fn a_line_break_in_a_files_name_starts_no_line() {
    let folder = Folder::new();
    for (name, contents) in [("a\n::x", &b"text"[..]), ("b\n::x", b""), ("c\n::x", b"!<arch>\nx")] {
        folder.write(name, contents);
        for command in ["link", "kernels", "meta", "mir", "info"] {
            for name in [name, &format!("absent{name}")] {
                let mut gfxlink = std::process::Command::new(env!("CARGO_BIN_EXE_gfxlink"));
                let said = gfxlink
                    .current_dir(folder.path(""))
                    .args([command, name])
                    .output()
                    .unwrap()
                    .stderr;
                assert!(!String::from_utf8_lossy(&said).contains("\n::x"), "{command} {name:?}");
            }
        }
    }
}

#[test]
fn many_threads_are_not_started_in_a_small_address_space() {
    let folder = Folder::new();
    let line = format!(
        "ulimit -v 4000000; exec '{}' --threads=128 main.o {}",
        crate::LINKER,
        "-z muldefs f.o ".repeat(9)
    );
    let mut shell = std::process::Command::new("sh");
    expect(&shell.current_dir(folder.path("")).args(["-c", &line]).output().unwrap(), 0, &[]);
}

#[test]
fn a_thin_archives_members_lie_beside_it() {
    let folder = Folder::new();
    folder.write("lib/thin.a", archive(&[("f.o", &callee(80))], true));
    folder.fails("main.o lib/thin.a", 1, &["lib/thin.a", "lib/f.o: cannot read"]);
    folder.write("lib/f.o", callee(80));
    assert_eq!(folder.vgprs("main.o lib/thin.a"), 80);
}

#[test]
fn what_is_no_object_is_named() {
    let folder = Folder::new();
    folder.write("empty.o", "");
    folder.write("source.o", "int main() {}");
    folder.fails(
        "main.o empty.o source.o",
        1,
        &["empty.o: not an ELF object", "source.o: not an ELF"],
    );
    folder.fails("main.o .", 1, &[".: cannot read"]);
    folder.fails(&format!("main.o {LINKER}"), 1, &["not an object for an AMD GPU"]);
}

#[test]
fn more_inputs_than_open_files_and_the_same_bytes_from_any_folder() {
    let folder = Folder::new();
    let names: Vec<_> = (0..100).map(|at| format!("{at}.o")).collect();
    for (at, name) in names.iter().enumerate() {
        let bytes =
            Object::new("gfx90a").with(Function::kernel(&format!("k{at}")).calls("f")).bytes();
        folder.write(name, &bytes);
        folder.write(&format!("elsewhere/{name}"), &bytes);
    }
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        "ulimit -n 20 && exec \"$@\"",
        "sh",
        LINKER,
        "--threads=4",
        "-o",
        "first",
        "f.o",
    ]);
    expect(&limited.args(&names).current_dir(folder.path("")).output().unwrap(), 0, &[]);
    folder.link(&format!("--threads=1 -o second ./f.o elsewhere/{}", names.join(" elsewhere/")));
    assert!(folder.read("first") == folder.read("second"));
}

/// Links into `out`, and runs `change` once `main.o` is mapped.
fn link_beside(folder: &Folder, change: impl FnOnce()) -> std::process::Output {
    folder.write("out", "old");
    // The linker maps main.o, and then waits for its second input, which is a pipe.
    rustix::fs::mkfifoat(rustix::fs::CWD, folder.path("pipe"), 0o600.into()).unwrap();
    let linker = folder.command("main.o pipe -o out").stderr(Stdio::piped()).spawn().unwrap();
    let pipe = File::create(folder.path("pipe")).unwrap();
    change();
    fs::write(folder.path("pipe"), callee(50)).unwrap();
    drop(pipe);
    linker.wait_with_output().unwrap()
}

#[test]
fn an_input_that_shrinks_during_the_link_is_an_error() {
    let folder = Folder::new();
    expect(&link_beside(&folder, || folder.write("main.o", "")), 1, &["main.o: the file shrank"]);
    assert_eq!(folder.read("out"), b"old");
}

#[test]
fn an_input_may_be_replaced_during_the_link_but_not_rewritten() {
    let other = Function::kernel("k").workgroup(1024).calls("f").vgprs(99);
    let other = Object::new("gfx90a").with(other).bytes();
    let folder = Folder::new();
    // Two writes can fall within one tick of the file system's clock.
    let file = File::options().write(true).open(folder.path("main.o")).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    expect(
        &link_beside(&folder, || folder.write("main.o", &other)),
        1,
        &["main.o: the file changed"],
    );
    assert_eq!(folder.read("out"), b"old");

    let folder = Folder::new();
    folder.write("new.o", &other);
    let replace = || fs::rename(folder.path("new.o"), folder.path("main.o")).unwrap();
    expect(&link_beside(&folder, replace), 0, &[]);
    assert_eq!(Loaded::new(&folder.read("out")).figure("k", ".vgpr_count"), 50);
}

#[test]
fn a_link_goes_on_where_no_thread_can_start() {
    let folder = Folder::new();
    let words = format!("main.o f.o {}", "empty.o ".repeat(10));
    folder.write("empty.o", Object::new("gfx90a").bytes());
    folder.link(&format!("{words} -o expected"));
    // No system has room for a stack of this size.
    let stack = ("RUST_MIN_STACK", (1_u64 << 60).to_string());
    let mut link = folder.command(&format!("{words} --threads=4 -o out"));
    expect(&link.envs([stack.clone()]).output().unwrap(), 0, &[]);
    assert!(folder.read("out") == folder.read("expected"));
    let mut check = Command::new(env!("CARGO_BIN_EXE_gfxlink"));
    check.args(["check", "--no-code"]).arg(folder.path("out"));
    expect(&check.envs([stack]).output().unwrap(), 0, &[]);
}
