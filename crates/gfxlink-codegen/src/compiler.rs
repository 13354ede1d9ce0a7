//! Finds clang, and learns what it is and what it can do.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Key};
use crate::error::{Error, Result};
use crate::process::{self, Finished, Stop};

pub(crate) const OBJECT_LINKING: &str = "-amdgpu-enable-object-linking";
const FIRST_WITH_OBJECT_LINKING: u32 = 23;

/// The clang that compiles bitcode, as [`Options::clang`](crate::Options::clang) describes.
pub(crate) fn find_clang(named: Option<&Path>) -> Result<PathBuf> {
    match named {
        Some(name) => find_program(name),
        None => calling_clang().or_else(newest_on_path).ok_or(Error::NoCompiler),
    }
}

/// A program's absolute path, found as a shell would find it.
pub(crate) fn find_program(name: &Path) -> Result<PathBuf> {
    let is_bare = name.parent() == Some(Path::new(""));
    let mut on_path = path_folders().into_iter().map(|folder| folder.join(name));
    let path = if is_bare { on_path.find(|path| path.is_file()) } else { Some(name.into()) };
    let path = path.ok_or(std::io::ErrorKind::NotFound.into());
    let checked = path.and_then(|path| path.metadata().and(std::path::absolute(path)));
    checked.map_err(Error::io("run", name))
}

fn path_folders() -> Vec<PathBuf> {
    env::var_os("PATH").map_or(Vec::new(), |path| env::split_paths(&path).collect())
}

/// The version in a name such as `clang++-23`: 0 if it has none, and nothing if it is not clang's.
fn version_in_name(path: &Path) -> Option<u32> {
    let name = path.file_name()?.to_str()?;
    let rest = name.strip_prefix("amd").unwrap_or(name).strip_prefix("clang")?;
    match rest.trim_start_matches('+') {
        "" => Some(0),
        rest => rest.strip_prefix('-')?.split('.').next()?.parse().ok(),
    }
}

/// The parent, or its parent's: a script may stand between the driver and the linker.
fn calling_clang() -> Option<PathBuf> {
    let parent_of = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    let ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of);
    let mut programs = ancestors.take(3).flat_map(|pid| fs::read_link(format!("/proc/{pid}/exe")));
    programs.find(|program| version_in_name(program).is_some())
}

fn newest_on_path() -> Option<PathBuf> {
    let files = path_folders().into_iter().flat_map(fs::read_dir).flatten().flatten();
    let clangs = files.filter_map(|file| {
        let named = version_in_name(&file.path())?;
        let real = version_in_name(&file.path().canonicalize().ok()?).unwrap_or(0);
        // A plain `clang` may be new enough, which `clang-22` is not.
        let version = match named.max(real) {
            0 => (FIRST_WITH_OBJECT_LINKING - 1, true),
            version => (version, false),
        };
        Some((version, file.path()))
    });
    let (_, path) = clangs.min_by_key(|(version, _)| std::cmp::Reverse(*version))?;
    std::path::absolute(path).ok()
}

pub(crate) struct Compiler {
    pub(crate) path: PathBuf,
    /// It is a script or a stand-in such as ccache's, and not clang itself.
    pub(crate) is_wrapper: bool,
    facts: Facts,
}

#[derive(Serialize, Deserialize)]
struct Facts {
    version: String,
    has_object_linking: bool,
    /// A hash of the files below.
    contents: String,
    /// The program and LLVM's libraries. While none changes, the facts hold.
    files: Vec<(PathBuf, Option<Stamp>)>,
}

type Stamp = (u64, u64, i64, i64);

fn stamp(path: &Path) -> Option<Stamp> {
    let facts = fs::metadata(path).ok()?;
    Some((facts.ino(), facts.len(), facts.ctime(), facts.ctime_nsec()))
}

impl Compiler {
    /// Asking clang takes longer than a cached link, so the answers are cached too.
    pub(crate) fn examine(path: PathBuf, cache: Option<&Cache>, stop: Stop) -> Result<Self> {
        let real = path.canonicalize().map_err(Error::io("run", &path))?;
        let mut magic = [0; 4];
        let is_elf = File::open(&real).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *b"\x7fELF";
        let is_wrapper = !is_elf || version_in_name(&real).is_none();
        let key = Key::new("compiler")
            .with(real.as_os_str().as_encoded_bytes())
            .with(env::var_os("LD_LIBRARY_PATH").unwrap_or_default().as_encoded_bytes());
        // What a wrapper runs can change while the wrapper does not.
        let memory = cache.filter(|_| !is_wrapper);
        let known = memory.and_then(|cache| serde_json::from_slice::<Facts>(&cache.get(key)?).ok());
        if let Some(facts) = known.filter(|f| f.files.iter().all(|(path, old)| stamp(path) == *old))
        {
            return Ok(Self { path, is_wrapper, facts });
        }

        let mut facts = ask(&path, is_wrapper, stop)?;
        if cache.is_some() {
            let libraries = if is_wrapper { Vec::new() } else { llvm_libraries(&real, stop)? };
            let mut hasher = blake3::Hasher::new();
            for file in std::iter::once(real).chain(libraries) {
                facts.files.push((file.clone(), stamp(&file)));
                let hashed =
                    File::open(&file).and_then(|open| hasher.update_reader(open).map(drop));
                hashed.map_err(Error::io("read", &file))?;
            }
            facts.contents = hasher.finalize().to_string();
        }
        if let (Some(cache), Ok(entry)) = (memory, serde_json::to_vec(&facts)) {
            // The link warns of a cache that cannot be written when it stores a result.
            let _ = cache.put(key, &entry);
        }
        Ok(Self { path, is_wrapper, facts })
    }

    /// The same for the same compiler, wherever it is installed.
    pub(crate) fn identity(&self) -> Key {
        Key::new("identity").with(&self.facts.version).with(&self.facts.contents)
    }

    pub(crate) fn require_object_linking(&self) -> Result<()> {
        let too_old =
            || Error::OldCompiler { path: self.path.clone(), version: self.facts.version.clone() };
        self.facts.has_object_linking.then_some(()).ok_or_else(too_old)
    }
}

fn ask(clang: &Path, is_wrapper: bool, stop: Stop) -> Result<Facts> {
    let run = |arguments: &[&str]| {
        let mut command = Command::new(clang);
        command.args(arguments);
        process::run(command, is_wrapper, stop)
    };
    let version_line = |done: &Finished| {
        done.output.lines().find(|line| line.contains("clang version")).map(str::to_owned)
    };
    // With -v, one run both tries the option and prints the version.
    let quiet = ["-v", "--no-default-config", "--target=amdgcn-amd-amdhsa", "-nogpulib"];
    let trial = ["-mllvm", OBJECT_LINKING, "-fsyntax-only", "-x", "c", "/dev/null"];
    let tried = run(&[&quiet[..], &trial].concat())?;
    let version = match version_line(&tried) {
        Some(version) => version,
        None => version_line(&run(&["--version"])?).ok_or(Error::NotClang(clang.into()))?,
    };
    let has_object_linking = tried.status.success();
    // A compiler that was killed has not answered, and the answer would be remembered.
    if tried.status.code().is_none() {
        let (file, status) = (clang.display().to_string(), tried.status.to_string());
        return Err(Error::Compiler { file, status, diagnostics: tried.output });
    }
    Ok(Facts { version, has_object_linking, contents: String::new(), files: Vec::new() })
}

/// The code generator is usually in a shared library, which a package can update alone.
fn llvm_libraries(clang: &Path, stop: Stop) -> Result<Vec<PathBuf>> {
    let mut command = Command::new(clang);
    command.arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1");
    let listing = process::run(command, false, stop)?.output;
    let library = |line: &str| {
        let (name, place) = line.trim().split_once(" => ")?;
        let is_llvm = name.starts_with("libLLVM") || name.starts_with("libclang");
        Some(PathBuf::from(place.rsplit_once(" (")?.0)).filter(|_| is_llvm)
    };
    Ok(listing.lines().filter_map(library).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clangs_other_tools_are_not_taken_for_it() {
        let names =
            ["clang", "clang++-23", "amdclang++", "clang-linker-wrapper", "clangd", "ccache"];
        let versions = names.map(|name| version_in_name(Path::new(name)));
        assert_eq!(versions, [Some(0), Some(23), Some(0), None, None, None]);
    }
}
