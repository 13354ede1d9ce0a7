//! A scratch folder in which to run the program.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use gfxlink_testkit::objects::{Function, Object};
use gfxlink_testkit::sample;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Folder(TempDir);

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Run {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// One key of every item of a list in the JSON.
    pub(crate) fn column(&self, list: &str, key: &str) -> Vec<Value> {
        self.json()[list].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
    }

    /// The lines of standard output, with single spaces.
    pub(crate) fn lines(&self) -> Vec<String> {
        self.out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[track_caller]
    pub(crate) fn shows(&self, lines: &[&str]) {
        assert!(
            self.lines().windows(lines.len()).any(|window| window == lines),
            "{}{}",
            self.out,
            self.err
        );
    }

    #[track_caller]
    pub(crate) fn fails_with(&self, message: &str) {
        assert!(self.status == 1 && self.err.contains(message), "{self:?}");
    }
}

/// A gfx90a object with these functions.
pub(crate) fn object(functions: impl IntoIterator<Item = Function>) -> Object {
    functions.into_iter().fold(Object::new("gfx90a"), Object::with)
}

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn container(&self, name: &str, sample_name: &str) -> &Self {
        self.write(name, sample(&format!("containers/{sample_name}")))
    }

    pub(crate) fn link(&self, name: &str, functions: impl IntoIterator<Item = Function>) -> &Self {
        self.write("input.o", object(functions).bytes())
            .succeed(&format!("link input.o -o {name}"));
        self
    }

    /// Runs any program here, with the words of `line`.
    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(line.split_whitespace()).current_dir(self.0.path()).env_remove("COLUMNS");
        command.env("GFXLINK_CACHE_DIR", self.path("cache"));
        command
    }

    pub(crate) fn gfxlink(&self, line: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_gfxlink"), line)
    }

    pub(crate) fn run(&self, line: &str) -> Run {
        finish(&mut self.gfxlink(line))
    }

    #[track_caller]
    pub(crate) fn succeed(&self, line: &str) -> Run {
        succeed(&mut self.gfxlink(line))
    }
}

pub(crate) fn finish(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { status: output.status.code().expect("no signal"), out, err }
}

#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> Run {
    let run = finish(command);
    assert_eq!(run.status, 0, "{}{}", run.out, run.err);
    run
}
