//! The link command as a build system meets it: flags, files, failures and exit statuses.

mod audit;
mod debug_info;
mod flags;
mod inputs;
mod outputs;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Function, Object};
use tempfile::TempDir;

const LINKER: &str = env!("CARGO_BIN_EXE_ld-gfxlink");

/// A folder with `main.o`, whose kernel `k` calls `f`, and `f.o`, where `f` has 50 VGPRs.
struct Folder(TempDir);

fn callee(vgprs: u32) -> Vec<u8> {
    Object::new("gfx90a").with(Function::new("f").vgprs(vgprs)).bytes()
}

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        let kernel = Function::kernel("k").workgroup(1024).calls("f");
        folder.write("main.o", Object::new("gfx90a").with(kernel).bytes());
        folder.write("f.o", callee(50));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The linker, with words that spaces divide.
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(LINKER);
        command.current_dir(&self.0).args(words.split_whitespace());
        command
    }

    /// Standard output, from a link that succeeds without a word on standard error.
    #[track_caller]
    fn link(&self, words: &str) -> String {
        let Output { status, stdout, stderr } = self.command(words).output().unwrap();
        assert_eq!(
            (status.code(), String::from_utf8_lossy(&stderr)),
            (Some(0), "".into()),
            "{words}"
        );
        String::from_utf8_lossy(&stdout).into()
    }

    /// Links into `out`, and returns the VGPRs of `k` there.
    #[track_caller]
    fn vgprs(&self, words: &str) -> u32 {
        self.link(&format!("{words} -o out"));
        Loaded::new(&self.read("out")).figure("k", ".vgpr_count")
    }

    /// The link must end with this status and these phrases, and change nothing in the folder.
    #[track_caller]
    fn fails(&self, words: &str, status: i32, phrases: &[&str]) {
        let before = self.names();
        expect(&self.command(words).output().unwrap(), status, phrases);
        assert_eq!(self.names(), before);
    }
}

#[track_caller]
fn expect(output: &Output, status: i32, phrases: &[&str]) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{stderr}");
    assert!(
        phrases.iter().all(|phrase| stderr.contains(phrase)),
        "not all of {phrases:?} in:\n{stderr}"
    );
}
