//! Machines that share their results through a real Redis, on loopback.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::process::Child;
use std::time::Duration;

use gfxlink_testkit::tool;

use crate::project::{Project, compiled, expect, wait_until};

const PASSWORD: &str = "hunter2";

struct Server {
    child: Child,
    port: u16,
}

impl Server {
    fn start(project: &Project) -> Option<Self> {
        let mut command = project.command(tool("redis-server")?);
        let port = listener().local_addr().unwrap().port();
        command.args(["--bind", "127.0.0.1", "--save", "", "--logfile", "redis.log"]);
        command.args(["--requirepass", PASSWORD, "--port", &port.to_string()]);
        let server = Self { child: command.spawn().unwrap(), port };
        let log = || fs::read_to_string(project.path("redis.log")).unwrap_or_default();
        wait_until(|| log().contains("Ready to accept connections"));
        Some(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

/// Links as a machine with an empty cache of its own would.
fn link_afresh(project: &Project, password: &str, port: u16) -> String {
    let _ = fs::remove_dir_all(project.path("cache"));
    let address = format!("redis://:{password}@127.0.0.1:{port}/3");
    let log = expect(project.linker("main leaf other").env("GFXLINK_REMOTE_CACHE", address), 0);
    assert!(!log.contains(password), "{log}");
    log
}

#[test]
fn a_second_machine_compiles_nothing_and_a_damaged_entry_is_rebuilt() {
    let (Some(first), Some(second)) = (Project::with_two_units(), Project::with_two_units()) else {
        return;
    };
    let (Some(server), Some(client)) = (Server::start(&first), tool("redis-cli")) else { return };
    let log = first.link(&format!(
        "main leaf other --remote-cache=redis://:{PASSWORD}@127.0.0.1:{}/3",
        server.port
    ));
    assert!(compiled(&log).len() == 2 && !log.contains("warning"), "{log}");
    assert!(compiled(&link_afresh(&second, PASSWORD, server.port)).is_empty());
    assert!(first.read("out") == second.read("out"));

    let ask = |words: &[&str]| {
        let mut command = first.command(&client);
        command.env("REDISCLI_AUTH", PASSWORD).args(["-n", "3", "-p", &server.port.to_string()]);
        expect(command.args(words), 0)
    };
    let keys = ask(&["keys", "*"]);
    let [damaged, replaced] = keys.lines().collect::<Vec<_>>()[..] else { panic!("{keys}") };
    ask(&["setrange", damaged, "200", "damage"]);
    ask(&["del", replaced]);
    ask(&["lpush", replaced, "a list"]);
    for units in [2, 0] {
        assert_eq!(compiled(&link_afresh(&second, PASSWORD, server.port)).len(), units);
        assert!(first.read("out") == second.read("out"));
    }
    assert!(link_afresh(&second, "wrong-secret", server.port).contains("refuses the password"));
}

#[test]
fn a_server_that_is_down_silent_or_slow_costs_one_warning() {
    let Some(project) = Project::with_two_units() else { return };
    let [down, silent, slow] = [(); 3].map(|()| listener());
    let ports = [&down, &silent, &slow].map(|it| it.local_addr().unwrap().port());
    drop(down);
    std::thread::spawn(move || {
        let (mut client, _) = slow.accept().unwrap();
        while client.write_all(b"+").is_ok() {
            std::thread::sleep(Duration::from_millis(200));
        }
    });
    for port in ports {
        let log = link_afresh(&project, PASSWORD, port);
        assert!(log.matches("warning: ").count() == 1 && log.contains("remote cache"), "{log}");
        assert_eq!(project.kernels("out").len(), 2);
    }
}

#[test]
fn a_wrong_address_is_not_repeated() {
    let Some(project) = Project::with_two_files() else { return };
    for words in [
        "--remote-cache=rediss://:hunter2@host",
        "--remote-cache redis://:hunter2@",
        "--remote-cach=redis://:hunter2@host",
    ] {
        let log = expect(&mut project.linker(&format!("main leaf {words}")), 2);
        assert!(!log.contains(PASSWORD), "{log}");
    }
}
