//! Compilers that fail, warn, are too old, are interrupted, or run under make or a launcher.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use gfxlink_testkit::tool;
use rustix::process::{Pid, Signal, kill_process};

use crate::project::{GFXLINK, Project, compiled, expect, kernel, using_vgprs, wait_until};

#[test]
fn diagnostics_name_the_source_and_warnings_outlast_the_cache() {
    let Some(project) = Project::with_two_files() else { return };
    let with_assembly = |text| {
        format!(
            r#"define hidden void @leaf() {{ call void asm sideeffect "{text}", ""() ret void }}"#
        )
    };
    project.bitcode("warns", &with_assembly(r".warning \22mind this\22"));
    for _ in 0..2 {
        let log = project.link("main warns");
        assert!(log.contains("warning: main.hip") && log.contains("mind this"), "{log}");
    }
    let before = project.read("out");
    project.bitcode("fails", &with_assembly("no_such_instruction"));
    let log = project.refuse("main fails --whole-program=auto");
    assert!(
        log.contains("error: kernel `entry` (main.hip)") && log.contains("no_such_instruction"),
        "{log}"
    );
    assert!(before == project.read("out"));
}

#[test]
fn damaged_bitcode_is_named() {
    let Some(project) = Project::with_two_files() else { return };
    project.write("cut", &project.read("leaf")[..200]);
    let log = project.refuse("main cut --threads=1");
    assert!(log.contains("error: cut: ") && !log.contains("gfxlink-"), "{log}");
}

#[test]
fn what_is_named_as_a_compiler_must_be_one() {
    let Some(project) = Project::with_two_files() else { return };
    assert!(project.refuse("main leaf --clang=true").contains("is not clang"));
    assert!(project.refuse("main leaf --lld=true").contains("is not LLVM's ld.lld"));
    assert!(project.refuse("main leaf --clang=./absent").contains("absent"));
}

#[test]
fn without_object_linking_kernels_that_keep_calls_share_a_unit() {
    let Some(project) = Project::with_two_units() else { return };
    let renames = r#"for word; do shift; set -- "$@" "$(echo "$word" | sed s/object-linking/nothing/)"; done"#;
    let old = project.script("old", &format!("{renames}\nexec '{}' \"$@\"", project.lld.display()));
    let table = "declare hidden void @leaf() @table = protected addrspace(1) global ptr @leaf\n";
    let call = "%callee = load ptr, ptr addrspace(1) @table call void %callee()";
    project
        .bitcode("table", &[table, &kernel("one", 256, call), &kernel("two", 256, call)].concat());
    let log = project
        .assert_like_lto("main leaf other table", &format!("--lld={old} --partition=kernel"));
    assert!(compiled(&log).len() == 3 && log.contains("`table` and 2 more"), "{log}");
}

#[test]
fn without_an_lld_the_program_is_cut_at_files_with_a_warning() {
    let Some(project) = Project::with_two_files() else { return };
    let clang = project.clang.display();
    let body = format!(
        r#"[ "$1" != -v ] || {{ '{clang}' "$@" 2>&1 | grep -v InstalledDir; exit; }}; exec '{clang}' "$@""#
    );
    let words = format!("main leaf --clang={}", project.script("alone", &body));
    let log = project.link(&words);
    assert!(
        compiled(&log) == ["entry", "leaf"] && log.contains("has no ld.lld beside it"),
        "{log}"
    );
    assert_eq!(project.figure("entry", "vgprs"), 50);
    assert!(!project.link(&format!("{words} --partition=file")).contains("warning"));
}

#[test]
fn a_killed_job_is_tried_once_more_and_never_changes_the_output() {
    let Some(project) = Project::with_two_files() else { return };
    project.link("main leaf --no-cache");
    let good = project.read("out");
    let tries = project.path("tries");
    for (kills, code) in [(1, 0), (2, 1)] {
        project.write("tries", "");
        let body = format!(
            r#"echo >>'{0}'; "$@"; [ "$(wc -l <'{0}')" -gt {kills} ] || kill -KILL $$"#,
            tries.display()
        );
        let launcher = project.script("unlucky", &body);
        let words = format!("main leaf --no-cache --whole-program=auto --launcher={launcher}");
        let log = expect(&mut project.linker(&words), code);
        assert!(project.read("tries").len() == 2 && good == project.read("out"), "{log}");
        assert_eq!(log.contains("did not finish"), code == 1, "{log}");
    }
}

#[test]
fn a_launchers_jobs_have_their_files_in_the_work_folder_and_name_them_in_full() {
    let Some(project) = Project::with_two_units() else { return };
    project.link("main leaf other --no-cache");
    let local = project.read("out");
    let shared = project.path("new/shared");
    let body = format!(r#"case "$*" in *'{}'/*) cd /; exec "$@";; esac; exit 9"#, shared.display());
    project.script("elsewhere", &body);
    project.link(
        "main leaf other --no-cache --launcher=./elsewhere --work-dir=new/shared --threads=4",
    );
    assert!(local == project.read("out"));
    assert_eq!(fs::read_dir(shared).unwrap().count(), 0);
}

#[test]
fn a_launcher_that_delivers_nothing_does_not_poison_the_cache() {
    let Some(project) = Project::with_two_files() else { return };
    assert!(project.refuse("main leaf --launcher=true").contains("no object"));
    project.link("main leaf");
}

#[test]
fn a_signal_leaves_no_child_and_no_file() {
    use std::os::unix::process::ExitStatusExt;
    let Some(project) = Project::with_two_files() else { return };
    let pid_file = project.path("pid");
    let body =
        format!("sleep 600 & echo $! >'{0}.new'; mv '{0}.new' '{0}'; wait", pid_file.display());
    let words = format!("main leaf --threads=1 --launcher={}", project.script("slow", &body));
    for signal in [Signal::INT, Signal::TERM] {
        // In a background job the linker would inherit an ignored SIGINT. A handler is not inherited.
        signal_hook::flag::register_conditional_default(
            signal.as_raw(),
            std::sync::Arc::new(true.into()),
        )
        .unwrap();
        let mut linker = project.linker(&words).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| pid_file.exists());
        kill_process(Pid::from_child(&linker), signal).unwrap();
        assert_eq!(linker.wait().unwrap().signal(), Some(signal.as_raw()));
        let sleeper = format!("/proc/{}/exe", fs::read_to_string(&pid_file).unwrap().trim());
        wait_until(|| !Path::new(&sleeper).exists());
        project.assert_no_temporaries();
        assert!(!project.path("out").exists());
        fs::remove_file(&pid_file).unwrap();
    }
}

#[test]
fn makes_jobserver_and_ltos_option_set_how_many_compilers_run() {
    let Some(project) = Project::new() else { return };
    let Some(make) = tool("make") else { return };
    let names = ["a", "b", "c", "d", "e"];
    for name in names {
        project.bitcode(name, &using_vgprs(&format!("amdgpu_kernel void @{name}()"), 1));
    }
    // Each job waits until three have started, and notes how many run at that moment.
    let count = format!(
        r#"p='{}'; touch "$p/started.$$" "$p/running.$$"
        for _ in $(seq 600); do [ "$(ls "$p" | grep -c started)" -ge 3 ] && break; sleep 0.1; done
        sleep 0.2; ls "$p" | grep -c running >>"$p/counts"; "$@"; rm "$p/running.$$""#,
        project.path("").display()
    );
    let (count, clang) = (project.script("count", &count), project.clang.display());
    let link = format!(
        "'{GFXLINK}' link -shared -plugin-opt=mcpu=gfx90a --partition=kernel --no-cache --clang='{clang}' --launcher={count}"
    );
    project.write("Makefile", format!("out:\n\t+{link} $(LIMIT) {} -o out\n", names.join(" ")));
    for (words, most) in [(["-j3", "LIMIT="], "3"), (["-j5", "LIMIT=-plugin-opt=jobs=1"], "1")] {
        project.write("counts", "");
        let log = expect(project.command(&make).arg("-sB").args(words), 0);
        assert_eq!(log, "", "make complains of tokens that are not returned");
        let counts = fs::read_to_string(project.path("counts")).unwrap();
        assert_eq!(counts.lines().max(), Some(most));
    }
}

#[test]
fn a_parent_that_ignores_sigchld_changes_nothing() {
    let Some(project) = Project::with_two_files() else { return };
    let linker = project.linker("main leaf");
    let mut shell = project.command("bash");
    shell
        .args(["-c", "trap '' CHLD; exec \"$@\"", "-"])
        .arg(linker.get_program())
        .args(linker.get_args());
    crate::project::expect(&mut shell, 0);
    assert_eq!(project.figure("entry", "vgprs"), 50);
}

#[test]
fn saved_objects_are_those_of_the_last_link_and_never_lie_beside_a_device() {
    let Some(project) = Project::with_two_files() else { return };
    let saved = |folder: &str| {
        let names = fs::read_dir(project.path(folder)).unwrap().map(|it| it.unwrap().file_name());
        names.filter(|name| name.as_encoded_bytes().ends_with(b".o")).count()
    };
    project.link("main leaf --save-temps --partition=file");
    assert_eq!(saved("out.objects"), 2);
    project.write("out.objects/7-mine.o", "");
    project.link("leaf main --save-temps --whole-program=always");
    assert_eq!((saved("out.objects"), project.read("out.objects/7-mine.o")), (2, Vec::new()));
    project.link("main leaf --save-temps --partition=file -o /dev/null");
    assert_eq!(saved("a.out.objects"), 2);
}

#[test]
fn what_the_systems_loader_says_of_clang_does_not_fail_the_link() {
    let Some(project) = Project::with_two_files() else { return };
    expect(project.linker("main leaf").env("LD_PRELOAD", "absent.so"), 0);
}
