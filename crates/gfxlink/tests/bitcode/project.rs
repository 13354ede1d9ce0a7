//! A folder of small IR modules, and ways to link them and look at the result.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use gfxlink_abi::code_object::{CodeObject, SymbolTable};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const GFXLINK: &str = env!("CARGO_BIN_EXE_gfxlink");
pub(crate) const TARGET: [&str; 3] = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib"];

/// A kernel in `main` that calls a function in `leaf`.
pub(crate) const MAIN: &str = "declare hidden void @leaf()
    define protected amdgpu_kernel void @entry() { call void @leaf() ret void }";

/// A function that needs `count` VGPRs.
pub(crate) fn using_vgprs(header: &str, count: u32) -> String {
    format!(
        r#"define {header} {{ call void asm sideeffect "", "~{{v{}}}"() ret void }}"#,
        count - 1
    )
}

/// A kernel that outweighs a batch, though the optimiser leaves only one store of `value`.
pub(crate) fn long_kernel(name: &str, value: u32) -> String {
    kernel(name, 256, &format!("store i32 {value}, ptr %p\n").repeat(5000))
}

pub(crate) struct Project {
    folder: TempDir,
    pub(crate) clang: PathBuf,
    pub(crate) lld: PathBuf,
}

/// What a command printed, if it ended as expected.
#[track_caller]
pub(crate) fn expect(command: &mut Command, code: i32) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let text = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert_eq!(status.code(), Some(code), "{command:?}\n{text}");
    text
}

#[track_caller]
pub(crate) fn wait_until(condition: impl Fn() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(20));
    assert!((0..6000).any(|_| condition() || (pause(), false).1), "it never happened");
}

/// The first definition of each unit that a verbose link compiled, sorted.
pub(crate) fn compiled(log: &str) -> Vec<&str> {
    let units = log.lines().filter_map(|line| line.strip_prefix("note: compiling "));
    let titles = units.filter_map(|unit| unit.split(" (").next());
    let mut names: Vec<_> = titles.map(|title| title.split('`').nth(1).unwrap_or(title)).collect();
    names.sort_unstable();
    names
}

/// A kernel whose workgroups have at most `size` threads. It has one argument, `%p`.
pub(crate) fn kernel(name: &str, size: u32, body: &str) -> String {
    let bound = format!(r#""amdgpu-flat-work-group-size"="1,{size}""#);
    format!("define protected amdgpu_kernel void @{name}(ptr %p) {bound} {{ {body} ret void }}\n")
}

impl Project {
    pub(crate) fn new() -> Option<Self> {
        let installed = gfxlink_testkit::tool("ld.lld-23")?.canonicalize().unwrap();
        let [clang, lld] = ["clang", "ld.lld"].map(|name| installed.with_file_name(name));
        if !clang.exists() {
            gfxlink_testkit::skip("ld.lld-23 has no clang beside it");
            return None;
        }
        let project = Self { folder: tempfile::tempdir().unwrap(), clang, lld };
        fs::create_dir(project.path("tmp")).unwrap();
        Some(project)
    }

    /// `main` and a `leaf` of 50 VGPRs.
    pub(crate) fn with_two_files() -> Option<Self> {
        let project = Self::new()?;
        project.bitcode("main", MAIN);
        project.bitcode("leaf", &using_vgprs("hidden void @leaf()", 50));
        Some(project)
    }

    /// The same, and `other` with a kernel that is long enough for a unit of its own.
    pub(crate) fn with_two_units() -> Option<Self> {
        let project = Self::with_two_files()?;
        project.bitcode("other", &long_kernel("apart", 1));
        Some(project)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Written by a child: a file that this process had open could be busy when run.
    pub(crate) fn script(&self, name: &str, body: &str) -> String {
        self.write("script.txt", format!("#!/bin/sh\n{body}\n"));
        expect(self.command("cp").args(["script.txt", name]), 0);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self.path(name).display().to_string()
    }

    /// A command that keeps all its files in the project.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("TMPDIR", self.path("tmp"));
        command.env("XDG_CACHE_HOME", self.path("cache")).env("XDG_DATA_HOME", self.path("data"));
        for name in [
            "MAKEFLAGS",
            "GFXLINK_CACHE_DIR",
            "GFXLINK_CACHE_SIZE",
            "GFXLINK_REMOTE_CACHE",
            "CARGO_MAKEFLAGS",
        ] {
            command.env_remove(name);
        }
        command
    }

    fn translate(&self, name: &str, ir: &str, flags: &[&str]) {
        let head =
            format!("source_filename = \"{name}.hip\"\ntarget triple = \"amdgcn-amd-amdhsa\"");
        self.write("source.ll", format!("{head}\n{ir}"));
        let mut clang = self.command(&self.clang);
        expect(clang.args(TARGET).args(flags).args(["-c", "source.ll", "-o", name]), 0);
    }

    /// Makes the file `name`, whose source is called `name.hip`.
    pub(crate) fn bitcode(&self, name: &str, ir: &str) {
        self.translate(name, ir, &["-emit-llvm", "-Xclang", "-disable-llvm-passes"]);
    }

    pub(crate) fn object(&self, name: &str, ir: &str) {
        self.translate(name, ir, &["-O2", "-mllvm", "-amdgpu-enable-object-linking"]);
    }

    /// A link of `out` that never falls back, with these words added.
    pub(crate) fn linker(&self, words: &str) -> Command {
        let mut command = self.command(GFXLINK);
        command.args(["link", "-shared", "--no-undefined", "-plugin-opt=mcpu=gfx90a", "-o", "out"]);
        command.args(["--verbose", "--whole-program=never", "--clang"]).arg(&self.clang);
        command.args(words.split_whitespace());
        command
    }

    #[track_caller]
    pub(crate) fn link(&self, words: &str) -> String {
        expect(&mut self.linker(words), 0)
    }

    #[track_caller]
    pub(crate) fn refuse(&self, words: &str) -> String {
        let log = expect(&mut self.linker(words), 1);
        self.assert_no_temporaries();
        log
    }

    /// Links, and returns all the IR that the compiler was given.
    pub(crate) fn steered_ir(&self, words: &str) -> String {
        const EACH_UNIT: &str = "for word; do case $word in */unit.bc)";
        let seen = self.path("seen");
        let spy = self.script(
            "spy",
            &format!(
                "{EACH_UNIT} cat \"${{word%.bc}}.ll\" >>'{}';; esac; done; exec \"$@\"",
                seen.display()
            ),
        );
        self.write("seen", "");
        self.link(&format!("--no-cache --threads=1 --launcher={spy} {words}"));
        fs::read_to_string(seen).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_no_temporaries(&self) {
        let left: Vec<_> = fs::read_dir(self.path("tmp")).unwrap().collect();
        assert!(left.is_empty(), "{left:?}");
    }

    /// Links the file `lto` with `ld.lld`, as [`Self::link`] does `out`.
    #[track_caller]
    pub(crate) fn link_by_lto(&self, words: &str) -> String {
        let mut lld = self.command(&self.lld);
        lld.args(["-shared", "--no-undefined", "-plugin-opt=mcpu=gfx90a", "-o", "lto"]);
        expect(lld.args(words.split_whitespace()), 0)
    }

    /// Links both ways, and holds each kernel's figures against LTO's.
    #[track_caller]
    pub(crate) fn assert_like_lto(&self, inputs: &str, own_words: &str) -> String {
        self.link_by_lto(inputs);
        let log = self.link(&format!("{inputs} {own_words}"));
        let figures = |file| {
            let keys = ["name", "vgprs", "agprs", "sgprs", "lds", "scratch", "occupancy"];
            let rows =
                self.kernels(file).into_iter().map(|row| keys.map(|key| row[key].to_string()));
            rows.collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(figures("out"), figures("lto"), "{log}");
        log
    }

    /// The disassembly of `out`, if there is a disassembler.
    pub(crate) fn code(&self, words: &[&str]) -> Option<String> {
        let objdump = gfxlink_testkit::tool("llvm-objdump-22")?;
        Some(expect(self.command(objdump).arg("-d").args(words).arg("out"), 0))
    }

    pub(crate) fn out_has(&self, text: &str) -> bool {
        self.read("out").windows(text.len()).any(|bytes| bytes == text.as_bytes())
    }

    pub(crate) fn kernels(&self, file: &str) -> Vec<Value> {
        let listing = expect(self.command(GFXLINK).args(["kernels", "--json", file]), 0);
        serde_json::from_str::<Value>(listing.lines().next().unwrap()).unwrap()["kernels"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// One figure of a kernel of `out`.
    #[track_caller]
    pub(crate) fn figure(&self, kernel: &str, key: &str) -> u64 {
        let kernels = self.kernels("out");
        let found = kernels.iter().find(|row| row["name"] == kernel).unwrap();
        found[key].as_u64().unwrap_or_else(|| panic!("no {key} in {found}"))
    }

    pub(crate) fn has_symbol(&self, table: SymbolTable, name: &str) -> bool {
        let bytes = self.read("out");
        let symbols = CodeObject::parse(&bytes).unwrap().symbols(table).unwrap();
        symbols.iter().any(|symbol| symbol.name == name.as_bytes())
    }
}
