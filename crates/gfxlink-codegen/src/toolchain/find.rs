//! Finds clang and `ld.lld`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Error, Result};

/// The version that a plain `clang` counts as.
const UNNUMBERED: u32 = 22;

/// The clang that compiles bitcode, as [`Options::clang`](crate::Options::clang) describes.
pub(super) fn find_clang(named: Option<&Path>) -> Result<PathBuf> {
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
pub(super) fn version_in_name(path: &Path) -> Option<u32> {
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
        let real = file.path().canonicalize().ok()?;
        // Among equals the first on the path wins, unless only a later one has its linker.
        let version = named.max(version_in_name(&real).unwrap_or(0));
        let version = if version == 0 { UNNUMBERED } else { version };
        Some(((version, lld_in(real.parent()?).is_some(), named == 0), file.path()))
    });
    let (_, path) = clangs.min_by_key(|(version, _)| std::cmp::Reverse(*version))?;
    std::path::absolute(path).ok()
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
