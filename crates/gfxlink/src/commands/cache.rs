//! `gfxlink cache`.

use std::io::Write;
use std::path::PathBuf;

use indicatif::{BinaryBytes, FormattedDuration};
use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::{json, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to do
    #[arg(value_enum, default_value = "show")]
    action: Action,
    /// The cache's folder [default: $GFXLINK_CACHE_DIR, else gfxlink in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Print as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Print its folder, size and limit, and how well it has served
    Show,
    /// Remove every entry
    Clear,
}

#[derive(Serialize)]
struct State {
    path: String,
    entries: u64,
    size: u64,
    limit: u64,
    hits: u64,
    misses: u64,
    seconds_saved: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    freed: Option<u64>,
}

pub(crate) fn run(args: Args) -> Outcome {
    let homeless =
        || Failure::Usage("there is no home folder: name the cache with --cache-dir".into());
    let cache = gfxlink_driver::cache::find(args.cache_dir.as_deref())?.ok_or_else(homeless)?;
    let failed = |error| {
        Failure::Error(format!("{}: {error}", terminal::plain(&cache.folder().to_string_lossy())))
    };
    let cleared =
        (args.action == Action::Clear).then(|| cache.clear()).transpose().map_err(failed)?;
    let usage = cache.usage().map_err(failed)?;
    let statistics = cache.statistics();
    let state = State {
        path: cache.folder().display().to_string(),
        entries: usage.entries,
        size: usage.bytes,
        limit: cache.limit(),
        hits: statistics.hits,
        misses: statistics.misses,
        seconds_saved: statistics.saved.as_secs_f64(),
        freed: cleared.map(|cleared| cleared.bytes),
    };
    if args.json {
        return json::print(&state);
    }
    let mut out = terminal::stdout();
    writeln!(out, "folder   {}", terminal::plain(&state.path))?;
    writeln!(out, "entries  {}", state.entries)?;
    writeln!(out, "size     {} of {}", BinaryBytes(state.size), BinaryBytes(state.limit))?;
    writeln!(out, "hits     {}", state.hits)?;
    writeln!(out, "misses   {}", state.misses)?;
    writeln!(out, "saved    {} of compiling", FormattedDuration(statistics.saved))?;
    if let Some(freed) = state.freed {
        writeln!(out, "freed    {}", BinaryBytes(freed))?;
    }
    Ok(out.flush()?)
}
