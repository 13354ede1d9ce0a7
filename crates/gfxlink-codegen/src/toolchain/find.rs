//! Finds LLVM's programs.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use gfxlink_abi::sort::Sort;

use super::process::filter;
use crate::error::{Error, Result};

const CLANG: [&str; 4] = ["clang", "clang++", "amdclang", "amdclang++"];

/// The clang that compiles bitcode, as [`Options::clang`](crate::Options::clang) describes.
pub(super) fn find_clang(named: Option<&Path>, wanted: Option<u32>) -> Result<PathBuf> {
    // Another version than the bitcode's would give other kernels than the user's LTO does.
    let best_on_path = || {
        let is_same = |tool: &Tool| tool.has_lld && tool.release == wanted;
        let same = wanted.and_then(|_| on_path(&CLANG).find(is_same));
        same.map(|tool| tool.path).or_else(|| newest(&Vec::from_iter(on_path(&CLANG)), &|| false))
    };
    match named {
        Some(name) => find_program(name),
        None => calling_clang().or_else(best_on_path).ok_or(Error::NoCompiler),
    }
}

/// A program's absolute path, found as a shell would find it.
pub(crate) fn find_program(name: &Path) -> Result<PathBuf> {
    // Of a path, the system tells better what is wrong.
    let is_bare = name.parent() == Some(Path::new(""));
    let path = match is_bare {
        true => which::which(name).map_err(|_| std::io::ErrorKind::NotFound.into()),
        false => name.metadata().map(|_| name.into()),
    };
    path.and_then(std::path::absolute).map_err(Error::io("run", name))
}

/// The release in a name such as `clang++-23`: 0 if it has none, and nothing if the name is no stem's.
fn release_in_name(path: &Path, stems: &[&str]) -> Option<u32> {
    let name = path.file_name()?.to_str()?;
    stems.iter().find_map(|stem| match name.strip_prefix(stem)? {
        "" => Some(0),
        rest => rest.strip_prefix('-')?.split('.').next()?.parse().ok(),
    })
}

/// The same for clang.
pub(super) fn version_in_name(path: &Path) -> Option<u32> {
    release_in_name(path, &CLANG)
}

/// One of LLVM's programs.
#[derive(Clone, Debug)]
pub struct Tool {
    path: PathBuf,
    /// By its name, or that of the file that it leads to.
    release: Option<u32>,
    has_lld: bool,
    is_numbered: bool,
}

impl Tool {
    /// The program at this path.
    pub fn at(path: &Path) -> Self {
        Self { path: path.into(), release: None, has_lld: false, is_numbered: false }
    }

    fn ask_release(&self, stop: &dyn Fn() -> bool) -> Option<u32> {
        let mut command = Command::new(&self.path);
        command.arg("--version");
        let (_, said) = filter(command, &[], stop).ok()?;
        String::from_utf8_lossy(&said).split_once(" version ")?.1.split('.').next()?.parse().ok()
    }
}

/// Each program with one of these names, or such a name and a release, in the order of `PATH`.
pub fn on_path(stems: &[&str]) -> impl Iterator<Item = Tool> {
    let tool = |path: PathBuf| {
        let named = release_in_name(&path, stems)?;
        let path = std::path::absolute(which::which(path).ok()?).ok()?;
        let real = path.canonicalize().ok()?;
        let release =
            Some(named.max(release_in_name(&real, stems).unwrap_or(0))).filter(|&it| it > 0);
        Some(Tool {
            path,
            release,
            has_lld: lld_in(real.parent()?).is_some(),
            is_numbered: named > 0,
        })
    };
    let in_folder = move |folder| {
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut tools: Vec<_> = files.filter_map(|file| tool(file.path())).collect();
        tools.order_by(|tool| tool.path.clone());
        tools
    };
    let folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders.into_iter().flat_map(in_folder)
}

/// The newest. Among equals the first wins, unless only a later one has its linker.
///
/// A program without a release in its name is often old, so it is asked, until `stop` says so.
pub fn newest(tools: &[Tool], stop: &dyn Fn() -> bool) -> Option<PathBuf> {
    let release =
        |tool: &Tool| tool.release.or_else(|| (tools.len() > 1).then(|| tool.ask_release(stop))?);
    let best =
        tools.iter().min_by_key(|tool| Reverse((release(tool), tool.has_lld, !tool.is_numbered)));
    best.map(|tool| tool.path.clone())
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

/// The `ld.lld` that belongs to a clang: an older one would reject its bitcode. The `lld` that a
/// driver finds in a `-B` folder is gfxlink, and so may an `ld.lld` be.
pub(super) fn lld_in(folder: &Path) -> Option<PathBuf> {
    let path = folder.join("ld.lld");
    let real = path.canonicalize().ok()?;
    let is_us = real.file_name()?.to_string_lossy().contains("gfxlink")
        || env::current_exe().is_ok_and(|us| us == real);
    (!is_us).then_some(path)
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
