//! A scratch folder in which to run gfxlink and its oracles.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use gfxlink_abi::code_object::{CodeObject, SymbolTable};
use tempfile::TempDir;

const GFXLINK: &str = env!("CARGO_BIN_EXE_gfxlink");
pub(crate) const CC1AS: &str = "-cc1as -triple amdgcn-amd-amdhsa -target-cpu gfx900";

pub(crate) struct Folder(TempDir);

pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.err);
        self.out
    }

    #[track_caller]
    pub(crate) fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// The first line of each error, without its label.
    #[track_caller]
    pub(crate) fn errors(&self) -> Vec<&str> {
        assert_eq!((self.code, self.out.as_str()), (1, ""), "{}", self.err);
        self.err.lines().filter_map(|line| line.strip_prefix("error: ")).collect()
    }
}

/// One assembler of each sort, as far as they are installed.
pub(crate) fn assemblers() -> impl Iterator<Item = &'static str> {
    ["clang-23", "llvm-mc-22"].into_iter().filter(|name| gfxlink_testkit::tool(name).is_some())
}

pub(crate) fn sample_text(name: &str) -> String {
    String::from_utf8(gfxlink_testkit::sample(name)).unwrap()
}

impl Folder {
    /// A folder with links to the sample folders.
    pub(crate) fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for name in ["kernels", "runtime", "mir", "containers"] {
            let samples = gfxlink_testkit::sample_path(name);
            std::os::unix::fs::symlink(samples, folder.0.path().join(name)).unwrap();
        }
        folder
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub(crate) fn finish(&self, command: &mut Command) -> Ran {
        let output = command.current_dir(&self.0).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or(-1);
        Ran { code, out: text(&output.stdout), err: text(&output.stderr) }
    }

    pub(crate) fn run(&self, program: impl AsRef<OsStr>, words: &str) -> Ran {
        self.finish(Command::new(program).args(words.split(' ')))
    }

    /// Runs gfxlink where it can find no other program.
    pub(crate) fn alone(&self, words: &str) -> Ran {
        self.with_path("", words)
    }

    pub(crate) fn with_path(&self, path: &str, words: &str) -> Ran {
        self.finish(Command::new(GFXLINK).args(words.split(' ')).env("PATH", path))
    }

    pub(crate) fn gfxlink(&self, words: &str) -> Ran {
        self.run(GFXLINK, words)
    }

    /// An object's version, flags, sections, relocations and symbols, without their numbering.
    pub(crate) fn essence(&self, name: &str) -> Vec<String> {
        let bytes = self.read(name);
        let object = CodeObject::parse(&bytes).unwrap();
        let symbols = object.symbols(SymbolTable::Full).unwrap();
        let section_name = |index| object.section(index).unwrap().name().escape_ascii().to_string();
        let mut lines = vec![format!("version {} flags {:x}", object.version(), object.e_flags())];
        for section in object.sections().filter(|section| section.size > 0) {
            let name = section_name(section.index);
            lines.extend(section.relocations().map(|r| {
                let symbol = symbols[r.symbol as usize];
                let target =
                    (symbol.name.escape_ascii().to_string(), symbol.section.map(section_name));
                format!("{name} {} {} {target:?} {}", r.offset, r.kind, r.addend)
            }));
            if !name.starts_with(".rela") && name != ".symtab" && name != ".strtab" {
                let (kind, flags, size) = (section.kind, section.flags, section.size);
                lines.push(format!(
                    "{name} {kind} {flags:x} {size} {}",
                    section.data.escape_ascii()
                ));
            }
        }
        lines.extend(symbols.iter().filter(|symbol| !symbol.name.is_empty()).map(|s| {
            let place = s.section.map_or(s.shndx.to_string(), section_name);
            format!(
                "{} {place} {} {} {} {}",
                s.name.escape_ascii(),
                s.value,
                s.size,
                s.kind,
                s.binding
            )
        }));
        lines.sort();
        lines
    }
}
