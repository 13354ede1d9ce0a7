//! Learns what clang and `ld.lld` are, and what they can do.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::find::{find_clang, find_program, lld_in, version_in_name};
use super::process::{Children, Finished};
use crate::cache::Store;
use crate::error::{Error, Result};
use crate::key::Key;
use crate::options::Options;

pub(crate) const OBJECT_LINKING: &str = "-amdgpu-enable-object-linking";

#[derive(Default)]
pub(crate) struct Toolchain {
    pub(crate) clang: PathBuf,
    pub(crate) lld: Option<PathBuf>,
    /// The program that generates code can write resource records.
    pub(crate) has_object_linking: bool,
    /// The same for the same programs, wherever they are installed.
    pub(crate) identity: Key,
}

#[derive(Serialize, Deserialize)]
struct Facts {
    /// Where a clang behind a wrapper says that it is.
    installed_in: Option<PathBuf>,
    has_object_linking: bool,
    identity: Key,
    /// The program and LLVM's libraries. While none changes, the facts hold.
    files: Vec<(PathBuf, Option<Stamp>)>,
}

type Stamp = (u64, u64, i64, i64);

fn stamp(path: &Path) -> Option<Stamp> {
    let facts = fs::metadata(path).ok()?;
    Some((facts.ino(), facts.len(), facts.ctime(), facts.ctime_nsec()))
}

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Clang,
    Lld,
}

impl Toolchain {
    pub(crate) fn find(options: &Options, store: &Store, version: Option<u32>) -> Result<Self> {
        let is_cached = options.cache.is_some() || options.remote_cache.is_some();
        let mut prober =
            Prober { store, is_cached, children: Children::default(), hashes: Vec::new() };
        let clang = find_clang(options.clang.as_deref(), version)?;
        let of_clang = prober.examine(Tool::Clang, &clang)?;
        let real = clang.canonicalize().map_err(Error::io("run", &clang))?;
        let beside = || of_clang.installed_in.as_deref().or(real.parent()).and_then(lld_in);
        let lld = options.lld.as_deref().map(find_program).transpose()?.or_else(beside);
        let of_lld = lld.as_ref().map(|lld| prober.examine(Tool::Lld, lld)).transpose()?;
        let generator = of_lld.as_ref().unwrap_or(&of_clang);
        let identity = of_clang.identity.and(generator.identity);
        Ok(Self { has_object_linking: generator.has_object_linking, identity, clang, lld })
    }
}

/// The major version of this clang, or else of the one that a shell would run.
///
/// # Errors
/// If it cannot be run, or is not clang.
pub fn clang_version(clang: Option<&Path>) -> Result<u32, Error> {
    let plain =
        || ["clang++", "clang"].into_iter().find_map(|name| find_program(name.as_ref()).ok());
    let path = find_clang(clang.map(Into::into).or_else(plain).as_deref(), None)?;
    let mut command = Command::new(&path);
    command.arg("--version");
    let done = Children::default().run(command)?;
    let version = done
        .output
        .split_once("clang version ")
        .and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
    version.ok_or_else(|| unfit(Tool::Clang, &path, done))
}

fn unfit(tool: Tool, path: &Path, done: Finished) -> Error {
    match tool {
        _ if !done.status.success() => Error::compiler(&path.display().to_string(), done),
        Tool::Clang => Error::NotClang(path.into()),
        Tool::Lld => Error::NotLld(path.into()),
    }
}

struct Prober<'a> {
    store: &'a Store<'a>,
    is_cached: bool,
    children: Children,
    /// Both programs use the same large libraries.
    hashes: Vec<(PathBuf, Key)>,
}

impl Prober<'_> {
    /// Asking takes longer than a cached link, so the answers are cached too.
    fn examine(&mut self, tool: Tool, path: &Path) -> Result<Facts> {
        let real = path.canonicalize().map_err(Error::io("run", path))?;
        let key = Key::new(if tool == Tool::Clang { "clang" } else { "lld" })
            .with(real.as_os_str().as_encoded_bytes())
            .with(env::var_os("LD_LIBRARY_PATH").unwrap_or_default().as_encoded_bytes());
        let known =
            self.store.get(key).and_then(|entry| postcard::from_bytes::<Facts>(&entry).ok());
        if let Some(facts) =
            known.filter(|it| it.files.iter().all(|(path, old)| stamp(path) == *old))
        {
            return Ok(facts);
        }

        let mut magic = [0; 4];
        let is_elf = File::open(&real).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *b"\x7fELF";
        let is_wrapper = !is_elf || tool == Tool::Clang && version_in_name(&real).is_none();
        let mut facts = self.ask(tool, path)?;
        facts.installed_in.take_if(|_| !is_wrapper);
        let libraries =
            if is_wrapper || !self.is_cached { Vec::new() } else { self.llvm_libraries(&real)? };
        for file in
            std::iter::once(real).chain(libraries).filter(|_| self.is_cached).collect::<Vec<_>>()
        {
            facts.files.push((file.clone(), stamp(&file)));
            facts.identity = facts.identity.and(self.hash(file)?);
        }
        // What a wrapper runs can change while the wrapper does not.
        if let (false, Ok(entry)) = (is_wrapper, postcard::to_allocvec(&facts)) {
            self.store.put(key, &entry);
        }
        Ok(facts)
    }

    /// With -v, one run both prints the version and tries the option.
    fn ask(&self, tool: Tool, path: &Path) -> Result<Facts> {
        let run = |arguments: &[&str]| {
            let mut command = Command::new(path);
            command.args(arguments);
            self.children.run(command)
        };
        let (start, end, mark): (&[_], &[_], _) = match tool {
            Tool::Clang => (
                &["-v", "--no-default-config", "--target=amdgcn-amd-amdhsa", "-nogpulib"],
                &["-fsyntax-only", "-x", "c", "/dev/null"],
                "clang version",
            ),
            Tool::Lld => (&["-flavor", "gnu", "-v"], &[], "LLD"),
        };
        let mut done = run(&[start, &["-mllvm", OBJECT_LINKING], end].concat())?;
        let has_object_linking = done.status.success();
        // Any other failure is no answer, and an answer would be remembered.
        if done.output.contains("Unknown command line argument") {
            done = run(&[start, end].concat())?;
        }
        let line = |mark| done.output.lines().find(|line| line.contains(mark));
        let Some(version) = line(mark).filter(|_| done.status.success()) else {
            return Err(unfit(tool, path, done));
        };
        let installed_in =
            line("InstalledDir: ").map(|it| it.trim_start_matches("InstalledDir: ").into());
        Ok(Facts {
            installed_in,
            has_object_linking,
            identity: Key::of(version),
            files: Vec::new(),
        })
    }

    /// The code generator is usually in a shared library, which a package can update alone.
    fn llvm_libraries(&self, program: &Path) -> Result<Vec<PathBuf>> {
        let mut command = Command::new(program);
        command.arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1");
        let listing = self.children.run(command)?.output;
        let library = |line: &str| {
            let (name, place) = line.trim().split_once(" => ")?;
            let is_llvm =
                ["libLLVM", "libclang", "liblld"].iter().any(|start| name.starts_with(start));
            Some(PathBuf::from(place.rsplit_once(" (")?.0)).filter(|_| is_llvm)
        };
        Ok(listing.lines().filter_map(library).collect())
    }

    fn hash(&mut self, file: PathBuf) -> Result<Key> {
        if let Some((_, hash)) = self.hashes.iter().find(|(known, _)| *known == file) {
            return Ok(*hash);
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update_mmap(&file).map_err(Error::io("read", &file))?;
        self.hashes.push((file, hasher.finalize().into()));
        Ok(hasher.finalize().into())
    }
}
