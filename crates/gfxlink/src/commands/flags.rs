//! `gfxlink flags`.

use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use gfxlink_codegen::{Error, clang_version};
use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::{cache_location, json, output, terminal};

/// The name that `-fuse-ld=gfxlink` looks for, which Cargo cannot give to a program.
const FUSE_LD_NAME: &str = "ld.gfxlink";

const CMAKE_INCLUDE: &str = include_str!("flags.cmake");

/// The versions of clang from which on these hold.
const NEW_DRIVER_CALLS_LINKER: u32 = 20;
const NEW_DRIVER_IS_DEFAULT: u32 = 23;
const HAS_OBJECT_LINKING: u32 = 23;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The compiler that links the program [default: the newest clang on PATH]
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
    /// The folder for -B or --cmake, made if need be [default: one in the user's data folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print the compile flags and the link flags apart, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Flags {
    compile: Vec<String>,
    link: Vec<String>,
}

pub(crate) fn run(args: Args) -> Outcome {
    let program = env::current_exe();
    let program =
        program.map_err(|error| Failure::Error(format!("cannot find gfxlink: {error}")))?;
    // An installation that cannot be written to has this name in the -B folder only.
    let alias = program.with_file_name(FUSE_LD_NAME);
    if symlink(program.file_name().unwrap_or_default(), &alias).is_ok() {
        announce(&alias, "a link to gfxlink for -fuse-ld=gfxlink");
    }
    if args.cmake {
        let include = cmake_include(&linker_folder(&program, args.dir)?)?;
        // Unquoted, for `-DCMAKE_PROJECT_INCLUDE="$(gfxlink flags --cmake)"`.
        return print(text(&include)?);
    }

    let version = match clang_version(args.clang.as_deref()) {
        Err(Error::NoCompiler) => NEW_DRIVER_IS_DEFAULT,
        version => version.map_err(|error| Failure::Error(error.to_string()))?,
    };
    let lacks = |what: &str, remedy: &str| {
        Err(Failure::Error(format!("clang {version} {what}\nhelp: {remedy}")))
    };
    if args.objects && version < HAS_OBJECT_LINKING {
        return lacks(
            "writes no resource records",
            "leave out --objects, or name clang 23 or later with --clang",
        );
    }
    if args.new_driver && version < NEW_DRIVER_CALLS_LINKER {
        return lacks(
            "runs LTO inside its new driver",
            "use the old driver, or name a newer clang with --clang",
        );
    }
    let sibling = program.with_file_name("ld-gfxlink");
    let link = if args.old_driver || !args.new_driver && version < NEW_DRIVER_IS_DEFAULT {
        vec![format!("-B{}", text(&linker_folder(&program, args.dir)?)?)]
    } else {
        let linker = match sibling.is_file() {
            true => sibling,
            false => linker_folder(&program, args.dir)?.join(FUSE_LD_NAME),
        };
        let path = format!("--ld-path={}", text(&linker)?);
        match version < NEW_DRIVER_IS_DEFAULT {
            true => vec!["-Xlinker".into(), format!("--device-compiler={path}")],
            false => vec!["-Xoffload-compiler".into(), path],
        }
    };
    let compile = ["-fno-offload-lto", "-Xarch_device", "-mllvm=-amdgpu-enable-object-linking"];
    let compile = compile.into_iter().filter(|_| args.objects).map(String::from).collect();
    let flags = Flags { compile, link };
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

fn announce(made: &Path, what: &str) {
    terminal::note(format_args!("made {}, {what}", terminal::plain(&made.to_string_lossy())));
}

/// Writes the file unless it is up to date, since CMake configures again when it changes.
fn cmake_include(folder: &Path) -> Outcome<PathBuf> {
    let path = folder.join("gfxlink.cmake");
    let heading = CMAKE_INCLUDE.split('.').next().unwrap_or_default();
    match fs::read(&path) {
        Ok(old) if old == CMAKE_INCLUDE.as_bytes() => return Ok(path),
        Ok(old) if !old.starts_with(heading.as_bytes()) => {
            return Err(Failure::at(&path, "another file has this name; name another --dir"));
        }
        _ => output::write_file(&path, CMAKE_INCLUDE.as_bytes())?,
    }
    announce(&path, "which CMake reads whenever it configures the build");
    Ok(path)
}

fn text(path: &Path) -> Outcome<&str> {
    let printable = path.to_str().filter(|text| terminal::plain(text) == *text);
    printable.ok_or_else(|| Failure::at(path, "this path cannot be printed as a flag"))
}

/// Unquoted wherever that is safe, since `$(gfxlink flags)` does not remove quotes.
fn quoted(word: &str) -> String {
    let is_plain =
        word.chars().all(|c| !c.is_ascii() || c.is_alphanumeric() || "-_=+./:,@%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A folder in which `lld` is this program. It has no `ld.lld`, which would capture the host link.
fn linker_folder(program: &Path, chosen: Option<PathBuf>) -> Outcome<PathBuf> {
    // Each installation has a folder of its own, named after its place.
    let own = || {
        let place = program.parent()?.strip_prefix("/").ok()?;
        Some(
            cache_location::user_folder("XDG_DATA_HOME", ".local/share")?
                .join("linkers")
                .join(place),
        )
    };
    let homeless = || Failure::Usage("there is no home folder: name a folder with --dir".into());
    let folder = chosen.or_else(own).ok_or_else(homeless)?;
    let is_new = !folder.exists();
    let made = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
    let folder =
        made.map_err(|error| Failure::at(&folder, format_args!("cannot make: {error}")))?;
    if is_new {
        announce(&folder, "a folder for the names under which clang finds gfxlink");
    }
    for name in ["lld", FUSE_LD_NAME] {
        let link = folder.join(name);
        point(&link, program)
            .map_err(|error| Failure::at(&link, format_args!("cannot make: {error}")))?;
    }
    Ok(folder)
}

/// Makes `link` lead to `program`. It replaces only a link to some gfxlink, never a real `lld`.
fn point(link: &Path, program: &Path) -> io::Result<()> {
    let leads_there = || link.canonicalize().is_ok_and(|target| target == program);
    if leads_there() {
        return Ok(());
    }
    if fs::read_link(link).is_ok_and(|old| old.ends_with("gfxlink") || old.ends_with("ld-gfxlink"))
    {
        fs::remove_file(link)?;
    }
    // Another job of the same build may be making it too.
    let made = symlink(program, link).map(|()| announce(link, "a link to gfxlink"));
    made.or_else(|error| if leads_there() { Ok(()) } else { Err(error) })
}
