//! The output is whole or untouched, whatever happens.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::process::Command;

use gfxlink_testkit::objects::{Function, Object};

use crate::{Folder, LINKER, callee, expect};

#[test]
fn a_failed_link_leaves_the_old_output_and_nothing_else() {
    let folder = Folder::new();
    folder.write("out", "old");
    folder.fails("main.o -o out -Map=map", 1, &["undefined symbol `f`"]);
    folder.fails("main.o f.o -o out -Map=absent/map", 1, &["absent/map: cannot write"]);
    folder.fails("main.o f.o -o /dev/full -Map=out", 1, &["/dev/full: cannot write"]);
    folder.fails("main.o f.o -o out -Map=/dev/full", 1, &["/dev/full: cannot write"]);
    folder.fails("main.o f.o -o out -Map=out", 2, &["different files"]);
    let far = Function::new("f").relocation("k", 14, 2);
    folder.write("far.o", Object::new("gfx90a").with(far).bytes());
    folder.fails("main.o far.o -o out", 1, &["REL16"]);
    assert_eq!(folder.read("out"), b"old");
}

#[test]
fn a_place_that_cannot_be_written_is_an_error() {
    let folder = Folder::new();
    for (path, phrase) in [
        ("absent/out", "No such file"),
        (".", "directory"),
        ("/proc/out", "/proc/out"),
        ("/dev/full", "No space"),
    ] {
        folder.fails(&format!("main.o f.o -o {path}"), 1, &["cannot write", phrase]);
    }
}

/// The disk is a small file system that only the script sees.
#[test]
fn a_full_or_read_only_disk_leaves_the_old_output() {
    let folder = Folder::new();
    let on_disk = |script: &str| {
        let script = format!("mkdir -p disk && mount -t tmpfs -o size=1m none disk && {script}");
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", &script, LINKER]).current_dir(folder.path("")).output()
    };
    if !on_disk("true").is_ok_and(|output| output.status.success()) {
        return gfxlink_testkit::skip("unshare cannot mount a private file system");
    }
    folder.write("big.o", Object::new("gfx90a").with(Function::new("f").padding(3 << 20)).bytes());
    for (setup, words, phrase) in [
        ("", "big.o", "No space left"),
        ("cat /dev/zero >disk/filler 2>/dev/null;", "f.o", "No space left"),
        ("mount -o remount,ro disk;", "f.o", "Read-only"),
    ] {
        let script = format!(
            "printf old >disk/out; {setup} \"$0\" main.o {words} -o disk/out; status=$?
             cat disk/out; ls -A -I filler disk; exit $status"
        );
        let output = on_disk(&script).unwrap();
        expect(&output, 1, &["disk/out: cannot write", phrase]);
        assert_eq!(String::from_utf8_lossy(&output.stdout), "oldout\n");
    }
}

/// The signal for a file past its size limit is a kill in the middle of the write.
#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_output() {
    let folder = Folder::new();
    folder.write("out", "old");
    let run = |setup: &str| {
        let script = format!("ulimit -c 0; ulimit -f 1; {setup} exec \"$0\" main.o f.o -o out");
        let output =
            Command::new("sh").args(["-c", &script, LINKER]).current_dir(folder.path("")).output();
        assert_eq!((folder.read("out"), folder.names().len()), (b"old".to_vec(), 3));
        output.unwrap()
    };
    expect(&run("trap '' XFSZ;"), 1, &["out: cannot write"]);
    assert_eq!(run("").status.code(), None);
}

#[test]
fn of_two_links_to_one_output_one_wins_whole() {
    let folder = Folder::new();
    folder.write("g.o", callee(90));
    folder.link("main.o f.o -o first");
    folder.link("main.o g.o -o second");
    let start = |input: &&str| folder.command(&format!("main.o {input} -o out")).spawn().unwrap();
    for mut link in ["f.o", "g.o"].iter().cycle().take(12).map(start).collect::<Vec<_>>() {
        assert!(link.wait().unwrap().success());
        assert!([folder.read("first"), folder.read("second")].contains(&folder.read("out")));
    }
    assert_eq!(folder.names().len(), 6);
}

#[test]
fn devices_pipes_and_symbolic_links_are_not_replaced() {
    let folder = Folder::new();
    folder.link("main.o f.o");
    folder.link("main.o f.o -o /dev/null");
    assert!(fs::metadata("/dev/null").unwrap().file_type().is_char_device());

    rustix::fs::mkfifoat(rustix::fs::CWD, folder.path("pipe"), 0o600.into()).unwrap();
    let mut link = folder.command("main.o f.o -o pipe").spawn().unwrap();
    assert!(folder.read("pipe") == folder.read("a.out") && link.wait().unwrap().success());
    assert!(fs::metadata(folder.path("pipe")).unwrap().file_type().is_fifo());

    folder.write("real", "old");
    std::os::unix::fs::symlink("real", folder.path("link")).unwrap();
    folder.link("main.o f.o -o link");
    assert!(folder.read("real") == folder.read("a.out") && folder.path("link").is_symlink());
    fs::remove_file(folder.path("real")).unwrap();
    folder.link("main.o f.o -o link");
    assert!(folder.read("real") == folder.read("a.out") && folder.path("link").is_symlink());

    std::os::unix::fs::symlink("loop", folder.path("loop")).unwrap();
    folder.fails("main.o f.o -o loop", 1, &["loop: cannot write"]);
}

#[test]
fn a_file_that_the_caller_holds_open_gets_the_output() {
    let folder = Folder::new();
    folder.link("main.o f.o");
    for path in ["/dev/stdout", "/dev/fd/1"] {
        let (mut held, mut bytes) = (tempfile::tempfile().unwrap(), Vec::new());
        let mut link = folder.command(&format!("main.o f.o -o {path}"));
        expect(&link.stdout(held.try_clone().unwrap()).output().unwrap(), 0, &[]);
        std::io::Read::read_to_end(&mut held, &mut bytes).unwrap();
        assert!(bytes == folder.read("a.out"));
    }
}

#[test]
fn a_report_replaces_an_earlier_one_in_its_folder_but_no_code_object() {
    let folder = Folder::new();
    folder.link("main.o f.o -o app");
    let report = |output| {
        let mut gfxlink = std::process::Command::new(env!("CARGO_BIN_EXE_gfxlink"));
        gfxlink.current_dir(folder.path("")).args(["report", ".", "-o", output]).output().unwrap()
    };
    (0..2).for_each(|_| crate::expect(&report("page.html"), 0, &[]));
    crate::expect(&report("app"), 1, &["app: cannot write: it is also an input"]);
    assert!(folder.read("app").starts_with(b"\x7fELF"));
}

#[test]
fn an_extraction_that_is_killed_leaves_no_file() {
    let folder = Folder::new();
    folder.link("main.o f.o -o app");
    let mut gfxlink = std::process::Command::new(env!("CARGO_BIN_EXE_gfxlink"));
    gfxlink.current_dir(folder.path("")).args(["extract", "app", "-", "-o", "out"]);
    let mut gfxlink = gfxlink.stdin(std::process::Stdio::piped()).spawn().unwrap();
    // A pipe holds less than this, so the first file is done once it is taken.
    std::io::Write::write_all(gfxlink.stdin.as_mut().unwrap(), &vec![0; 4 << 20]).unwrap();
    gfxlink.kill().and_then(|()| gfxlink.wait()).unwrap();
    assert_eq!(std::fs::read_dir(folder.path("out")).unwrap().count(), 0);
}
