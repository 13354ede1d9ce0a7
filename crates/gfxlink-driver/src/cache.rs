//! Where the cache of compiled bitcode is, and how large it may grow.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gfxlink_codegen::RemoteCache;
pub use gfxlink_codegen::{Cache, CacheStatistics, CacheUsage};

use crate::words::shown;
use crate::{Error, Result};

const SIZE_VARIABLE: &str = "GFXLINK_CACHE_SIZE";
const REMOTE_VARIABLE: &str = "GFXLINK_REMOTE_CACHE";

/// An environment variable that is set and not empty.
fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// gfxlink's folder in the one that an XDG variable names, or in its default below the home.
pub(crate) fn user_folder(xdg_variable: &str, default: &str) -> Option<PathBuf> {
    let named = variable(xdg_variable).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(default)))?.join("gfxlink"))
}

/// The cache in `folder`, or where the environment puts it. A user without a home has none.
///
/// # Errors
/// If `GFXLINK_CACHE_SIZE` is no size.
pub fn find(folder: Option<&Path>) -> Result<Option<Cache>> {
    let limit = match variable(SIZE_VARIABLE) {
        None => Cache::DEFAULT_LIMIT,
        Some(text) => parse_size::parse_size(text.to_string_lossy().trim()).map_err(|_| {
            Error::Usage(format!(
                "{SIZE_VARIABLE} is `{}`, not a size such as 500MB or 2GiB",
                shown(text)
            ))
        })?,
    };
    let folder = folder.map(Path::to_owned).or_else(|| variable("GFXLINK_CACHE_DIR"));
    let folder = folder.or_else(|| user_folder("XDG_CACHE_HOME", ".cache"));
    Ok(folder.map(|folder| Cache::new(folder, limit)))
}

/// The server at this address, or none if it is empty.
pub(crate) fn remote(address: &OsStr) -> Result<Option<RemoteCache>, String> {
    let parsed = (!address.is_empty()).then(|| address.to_string_lossy().parse::<RemoteCache>());
    parsed.transpose().map_err(|error| error.to_string())
}

pub(crate) fn remote_in_environment() -> Result<Option<RemoteCache>> {
    let address = env::var_os(REMOTE_VARIABLE).unwrap_or_default();
    remote(&address).map_err(|error| Error::Usage(format!("{REMOTE_VARIABLE}: {error}")))
}
