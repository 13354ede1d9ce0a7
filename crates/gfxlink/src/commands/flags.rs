//! `gfxlink flags`.

use std::io::Write;
use std::path::PathBuf;

use gfxlink_driver::compiler_flags::{Driver, Request, cmake_include, flags};

use crate::failure::{Failure, Outcome};
use crate::watcher::Watcher;
use crate::{json, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The compiler that links the program [default: the clang++ on PATH]
    #[arg(long, value_name = "PATH")]
    clang: Option<PathBuf>,
    /// For the new offload driver, which OpenMP uses, where it is not that compiler's default
    #[arg(long, conflicts_with = "old_driver")]
    new_driver: bool,
    /// For the old offload driver and --offload-device-only, which look for `lld` in a -B folder
    #[arg(long)]
    old_driver: bool,
    /// Let the build system generate code; the flags then go on the compile lines too
    #[arg(long)]
    objects: bool,
    /// Print the path of a file for -DCMAKE_PROJECT_INCLUDE, which finds each link's flags itself
    #[arg(long, conflicts_with_all = ["clang", "new_driver", "old_driver", "objects", "json"])]
    cmake: bool,
    /// The folder for -B, --objects or --cmake, made if need be [default: one in the user's data folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print the compile flags and the link flags apart, as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Outcome {
    let program = std::env::current_exe();
    let program =
        program.map_err(|error| Failure::Error(format!("cannot find gfxlink: {error}")))?;
    if args.cmake {
        // Unquoted, for `-DCMAKE_PROJECT_INCLUDE="$(gfxlink flags --cmake)"`.
        return print(&Watcher::watch(|watcher| {
            cmake_include(&program, args.dir.as_deref(), watcher)
        })?);
    }
    let driver = args.old_driver.then_some(Driver::Old).or(args.new_driver.then_some(Driver::New));
    let request = Request { clang: args.clang, driver, objects: args.objects, folder: args.dir };
    let flags = Watcher::watch(|watcher| flags(&program, &request, watcher))?;
    if args.json {
        return json::print(&flags);
    }

    let mut words: Vec<_> = flags.compile.iter().chain(&flags.link).map(|w| quoted(w)).collect();
    if args.objects {
        // One line then serves for compiling and linking, each of which ignores a part.
        words.insert(0, "--start-no-unused-arguments".into());
        words.push("--end-no-unused-arguments".into());
    }
    print(&words.join(" "))
}

fn print(line: &str) -> Outcome {
    let mut out = terminal::stdout();
    writeln!(out, "{line}")?;
    Ok(out.flush()?)
}

/// Unquoted wherever that is safe, since `$(gfxlink flags)` does not remove quotes.
fn quoted(word: &str) -> String {
    let is_plain =
        word.chars().all(|c| !c.is_ascii() || c.is_alphanumeric() || "-_=+./:,@%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
