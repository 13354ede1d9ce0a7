//! Compilers that fail, warn, are too old, are interrupted, or run under make or a launcher.

use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use gfxlink_testkit::tool;
use rustix::process::{Pid, Signal, kill_process};

use crate::project::{GFXLINK, Project, expect, using_vgprs};

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let pause = || std::thread::sleep(Duration::from_millis(20));
    assert!((0..6000).any(|_| condition() || (pause(), false).1), "it never happened");
}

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
        assert!(log.contains("warning: warns.hip") && log.contains("mind this"), "{log}");
    }
    let before = project.read("out");
    project.bitcode("fails", &with_assembly("no_such_instruction"));
    let log = project.refuse("main fails --whole-program=auto");
    assert!(log.contains("error: fails.hip") && log.contains("no_such_instruction"), "{log}");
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
fn a_compiler_without_object_linking_gets_advice() {
    let Some(project) = Project::with_two_files() else { return };
    let renames = r#"for word; do shift; set -- "$@" "$(echo "$word" | sed s/object-linking/nothing/)"; done"#;
    let old =
        project.script("old", &format!("{renames}\nexec '{}' \"$@\"", project.clang.display()));
    let log = project.refuse(&format!("main leaf --clang={old}"));
    assert!(
        log.contains("lacks AMDGPU object linking") && log.contains("install clang 23"),
        "{log}"
    );
    assert!(project.refuse("main leaf --clang=true").contains("is not clang"));
    assert!(project.refuse("main leaf --clang=./absent").contains("absent"));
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
fn makes_jobserver_sets_how_many_compilers_run() {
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
        "'{GFXLINK}' link -shared -plugin-opt=mcpu=gfx90a --clang='{clang}' --launcher={count}"
    );
    project.write("Makefile", format!("out:\n\t+{link} {} -o out\n", names.join(" ")));
    let log = expect(project.command(make).args(["-s", "-j3"]), 0);
    assert_eq!(log, "", "make complains of tokens that are not returned");
    let counts = fs::read_to_string(project.path("counts")).unwrap();
    assert_eq!(counts.lines().max(), Some("3"));
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn two_machines_share_results_through_ccache_and_redis() {
    let Some(first) = Project::with_two_files() else { return };
    let Some(second) = Project::with_two_files() else { return };
    let (Some(ccache), Some(redis)) = (tool("ccache"), tool("redis-server")) else { return };
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut server = first.command(redis);
    server.args(["--bind", "127.0.0.1", "--save", "", "--logfile", "redis.log", "--port"]);
    let _server = Server(server.arg(free.to_string()).spawn().unwrap());
    let log = || fs::read_to_string(first.path("redis.log")).unwrap_or_default();
    wait_until(|| log().contains("Ready to accept connections"));

    let remote_hits = |project: &Project| {
        let settings = [
            ("CCACHE_DIR", project.path("ccache").display().to_string()),
            ("CCACHE_REMOTE_STORAGE", format!("redis://127.0.0.1:{free}")),
        ];
        let mut linker = project.linker(&format!("main leaf --launcher={}", ccache.display()));
        expect(linker.envs(settings.clone()), 0);
        let statistics = expect(project.command(&ccache).arg("--print-stats").envs(settings), 0);
        statistics
            .lines()
            .find_map(|line| line.strip_prefix("remote_storage_hit\t"))
            .unwrap()
            .to_owned()
    };
    assert_eq!([remote_hits(&first), remote_hits(&second)], ["0", "2"]);
    assert!(first.read("out") == second.read("out"));
}
