//! Outside programs that some tests need.

use std::env;
use std::io::Write;
use std::path::PathBuf;

/// The program with this name on `PATH`.
pub fn find_tool(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// The program with this name on `PATH`. If there is none, the test must return: see [`skip`].
pub fn tool(name: &str) -> Option<PathBuf> {
    let found = find_tool(name);
    if found.is_none() {
        skip(&format!("{name} is not on PATH"));
    }
    found
}

/// Says that the running test is skipped, or fails it if `GFXLINK_NO_SKIP` is set, as in CI.
pub fn skip(reason: &str) {
    assert!(env::var_os("GFXLINK_NO_SKIP").is_none(), "this test may not skip, but {reason}");
    let thread = std::thread::current();
    // The test harness would hide what `eprintln!` prints in a test that passes.
    let _ = writeln!(std::io::stderr(), "skipped {}: {reason}", thread.name().unwrap_or("a test"));
}
