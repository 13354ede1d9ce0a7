//! The linker's flags: one table for parsing, for help, and for suggestions.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use gfxlink_codegen::{Partition, WholeProgram};
use gfxlink_linker::{BuildId, IndirectCalls, Strip};

use super::lto::level;
use super::request::Request;
use crate::cache_location::remote_cache;
use crate::terminal;

pub(super) const USAGE: &str =
    "Link objects, archives and bitcode into a code object for an AMD GPU.

Usage: gfxlink link [FLAGS] INPUT... -o OUTPUT
       ld-gfxlink [FLAGS] INPUT... -o OUTPUT

An INPUT is an object, an archive, bitcode, or @FILE for the words in FILE.";

/// More threads than this only cost memory.
const MOST_THREADS: usize = 1024;

#[derive(Clone, Copy)]
pub(super) enum Takes {
    Nothing,
    /// After `=`, joined to a single letter, or as the next word.
    Value(&'static str),
    /// Only after `=`.
    Optional(&'static str),
    /// A joined digit.
    Level,
}

type Applied = Result<(), String>;

pub(super) struct Flag {
    /// With their usual dashes, and spaces between.
    pub(super) spellings: &'static str,
    pub(super) takes: Takes,
    /// Empty for a flag that is accepted only because drivers pass it.
    help: &'static str,
    pub(super) apply: fn(&mut Request, &OsStr) -> Applied,
}

impl Flag {
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.spellings.split(' ').map(|spelling| spelling.trim_start_matches('-'))
    }
}

macro_rules! flags {
    ($($spellings:literal, $takes:expr, $help:literal, |$request:pat_param, $value:pat_param| $effect:expr;)+) => {
        pub(super) const FLAGS: &[Flag] = &[$(Flag {
            spellings: $spellings,
            takes: $takes,
            help: $help,
            apply: |$request, $value| {
                $effect;
                Ok(())
            },
        },)+];
    };
}

use Takes::{Level, Nothing, Optional, Value};

flags! {
    "-o --output", Value("FILE"), "Write the code object here [default: a.out]",
        |r, v| r.output = v.into();
    "-L --library-path", Value("DIR"), "Look for libraries here",
        |r, v| r.library_folders.push(v.into());
    "-l --library", Value("NAME"), "Link libNAME.a, or with :FILE that file",
        |r, v| r.add_operand(v.into(), true);
    "--whole-archive", Nothing, "Link every member of the archives that follow",
        |r, _| r.position.whole_archive = true;
    "--no-whole-archive", Nothing, "Link only the members that are needed [default]",
        |r, _| r.position.whole_archive = false;
    "--start-lib", Nothing, "Treat the objects that follow as an archive's members",
        |r, _| r.position.in_library = true;
    "--end-lib", Nothing, "End --start-lib",
        |r, _| r.position.in_library = false;
    "-u --undefined", Value("SYMBOL"), "Take this symbol from an archive, and keep it",
        |r, v| r.options.roots.push(v.as_bytes().into());
    "--no-undefined", Nothing, "Refuse undefined symbols even where no kernel reaches them",
        |r, _| r.options.no_undefined = true;
    "--gc-sections", Nothing, "Drop sections that nothing leads to",
        |r, _| r.options.gc_sections = true;
    "--no-gc-sections", Nothing, "Keep them [default]",
        |r, _| r.options.gc_sections = false;
    "--version-script", Value("FILE"), "Export only the symbols that this script leaves global",
        |r, v| r.version_scripts.push(v.into());
    "-S --strip-debug", Nothing, "Leave out debug sections",
        |r, _| r.options.strip = r.options.strip.max(Strip::Debug);
    "-s --strip-all", Nothing, "Also leave out local symbols, and the record for `gfxlink why`",
        |r, _| r.options.strip = Strip::All;
    "--build-id", Optional("KIND"), "Add a build ID: fast, md5, sha1, uuid, 0xHEX or none",
        |r, v| r.options.build_id = build_id(text(v)?)?;

    "--indirect-calls", Value("all|typed"), "Which address-taken functions a pointer may reach [default: all]",
        |r, v| r.options.indirect_calls = choice(v, &[("all", IndirectCalls::All), ("typed", IndirectCalls::Typed)])?;
    "--dynamic-stack", Value("BYTES"), "Add this much stack to kernels with recursion or alloca",
        |r, v| r.options.dynamic_stack = Some(number(v)?);
    "--fit-workgroups", Nothing, "Lower a kernel's largest workgroup to what its registers allow",
        |r, _| r.options.fit_workgroups = true;

    "--clang", Value("PATH"), "Compile bitcode with this clang [default: the one that runs the link]",
        |r, v| r.bitcode.clang = Some(v.into());
    "--lld", Value("PATH"), "Run LTO on each unit with this ld.lld [default: the one beside clang]",
        |r, v| r.bitcode.lld = Some(v.into());
    "--partition", Value("auto|kernel|file"), "Where to cut bitcode into units [default: auto]",
        |r, v| r.bitcode.partition = Some(choice(v, &[("auto", Partition::Auto), ("kernel", Partition::Kernel), ("file", Partition::File)])?);
    "--whole-program", Value("auto|never|always"), "When to compile bitcode in one piece [default: auto]",
        |r, v| r.bitcode.whole_program = Some(choice(v, &[("auto", WholeProgram::Auto), ("never", WholeProgram::Never), ("always", WholeProgram::Always)])?);
    "--cache-dir", Value("DIR"), "Keep compiled bitcode here [default: in the user's cache folder]",
        |r, v| r.bitcode.cache_dir = folder(v);
    "--remote-cache", Value("redis://HOST"), "Share it through this server [default: $GFXLINK_REMOTE_CACHE]",
        |r, v| r.bitcode.remote_cache = Some(remote_cache(v)?);
    "--no-cache", Nothing, "Neither read nor write any cache",
        |r, _| r.bitcode.no_cache = true;
    "--launcher", Value("COMMAND"), "Put this before each compile, such as 'srun -n1'",
        |r, v| r.bitcode.launcher = Some(v.into());
    "--work-dir", Value("DIR"), "Put the compilers' files here, for a launcher's machines [default: $TMPDIR]",
        |r, v| r.bitcode.work_dir = folder(v);
    "--save-temps", Optional("STAGE"), "Keep each unit's object beside the output",
        |r, _| r.lto.save_temps = true;
    "-plugin-opt", Value("OPTION"), "mcpu=GPU, -mattr=FEATURES, O0 to O3, or an option of LTO or LLVM",
        |r, v| r.lto.plugin_option(text(v)?)?;
    "-mllvm", Value("OPTION"), "Pass an option to LLVM",
        |r, v| r.lto.llvm_option(text(v)?);
    "--lto-O", Level, "The optimization level for bitcode [default: 2]",
        |r, v| r.lto.optimization = Some(level(text(v)?)?);
    "--lto-CGO", Level, "The level of its code generator",
        |r, v| r.lto.codegen_level = Some(level(text(v)?)?);

    "-Map", Value("FILE"), "Write a map of the sections, symbols and LDS",
        |r, v| r.map = Some(v.into());
    "-M --print-map", Nothing, "Print that map",
        |r, _| r.map = Some("-".into());
    "--verbose", Nothing, "Print a row for each kernel, and what was compiled",
        |r, _| r.verbose = true;
    "--time", Nothing, "Print how long each phase took",
        |r, _| r.time = true;
    "--json", Nothing, "Print the kernels and the diagnostics as JSON",
        |r, _| r.json = true;
    "--error-limit", Value("N"), "Describe at most N errors and N warnings; 0 for all [default: 20]",
        |r, v| r.options.error_limit = number(v)?;
    "--fatal-warnings", Nothing, "Refuse a link that has warnings",
        |r, _| r.fatal_warnings = true;
    "--no-fatal-warnings", Nothing, "Do not [default]",
        |r, _| r.fatal_warnings = false;
    "--threads", Value("N"), "Use N threads, and run at most N compilers [default: one per core]",
        |r, v| r.threads = Some(number::<usize>(v)?.min(MOST_THREADS).try_into().map_err(|_| "it must be 1 or more")?);
    "--help", Nothing, "Print this help",
        |r, _| r.help = true;
    "--version", Nothing, "Print the version",
        |r, _| (r.show_version, r.only_version) = (true, true);
    "-v -V", Nothing, "Print the version, and link",
        |r, _| r.show_version = true;

    "-e --entry", Value("SYMBOL"), "", |r, v| r.options.roots.push(v.as_bytes().into());
    "-flavor", Value("gnu"), "", |_, v| choice(v, &[("gnu", ())])?;
    "-m", Value("elf64_amdgpu"), "", |_, v| choice(v, &[("elf64_amdgpu", ())])?;
    "-z", Value("KEYWORD"), "", |r, v| keyword(r, text(v)?);
    "--compress-debug-sections", Value("KIND"), "", |_, v| compression(v)?;
    "-r --relocatable", Nothing, "", |_, _| refuse_partial_link()?;
    "-O", Value("LEVEL"), "", |_, v| number::<u32>(v)?;
    "--unresolved-symbols", Value("WHICH"), "", |r, v| r.options.no_undefined = v == "report-all";
    "-plugin --hash-style -h --soname --icf", Value("VALUE"), "", |_, _| {};
    "--color-diagnostics", Optional("WHEN"), "", |_, _| {};
    "-shared -Bshareable -( -) --start-group --end-group --as-needed --no-as-needed -Bdynamic \
     -Bstatic -Bsymbolic -static --eh-frame-hdr --no-eh-frame-hdr --no-undefined-version \
     --undefined-version --no-color-diagnostics --demangle --no-demangle -E --export-dynamic \
     -Bsymbolic-functions --allow-shlib-undefined --no-allow-shlib-undefined -x -X", Nothing, "", |_, _| {};
}

fn text(value: &OsStr) -> Result<&str, String> {
    value.to_str().ok_or_else(|| "its value is not UTF-8".into())
}

fn number<N: FromStr>(value: &OsStr) -> Result<N, String> {
    let value = text(value)?;
    value.parse().map_err(|_| format!("`{value}` is not a whole number in its range"))
}

/// An empty one, as an unset variable in a script gives, stands for the default.
fn folder(value: &OsStr) -> Option<PathBuf> {
    (!value.is_empty()).then(|| value.into())
}

fn choice<T: Copy>(value: &OsStr, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|(name, _)| value == *name).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("expected {}, not `{}`", names.join(" or "), value.display())
    })
}

/// Every kind is a hash of the output, so that a link can be repeated. The kind sets its size.
fn build_id(kind: &str) -> Result<Option<BuildId>, String> {
    let digits = kind.strip_prefix("0x").filter(|digits| !digits.is_empty());
    let byte = |pair: &[u8]| {
        let [high, low] =
            <[u8; 2]>::try_from(pair).ok()?.map(|digit| char::from(digit).to_digit(16));
        Some((high? << 4 | low?) as u8)
    };
    let given = digits.and_then(|digits| digits.as_bytes().chunks(2).map(byte).collect());
    Ok(Some(match (kind, given) {
        ("none", _) => return Ok(None),
        ("fast", _) => BuildId::Hash(8),
        ("md5" | "uuid", _) => BuildId::Hash(16),
        ("" | "sha1" | "tree", _) => BuildId::Hash(20),
        (_, Some(bytes)) => BuildId::Given(bytes),
        _ => {
            return Err(
                "expected fast, md5, sha1, uuid, none, or 0x and pairs of hex digits".into()
            );
        }
    }))
}

fn keyword(request: &mut Request, keyword: &str) {
    match keyword {
        "defs" | "undefs" => request.options.no_undefined = keyword == "defs",
        "noexecstack" | "now" | "relro" | "norelro" | "text" | "notext" => {}
        _ => terminal::warning(format_args!("-z {keyword} is ignored")),
    }
}

fn compression(kind: &OsStr) -> Applied {
    if choice(kind, &[("none", false), ("zlib", true), ("zstd", true)])? {
        terminal::warning("--compress-debug-sections is ignored; llvm-objcopy can compress them");
    }
    Ok(())
}

fn refuse_partial_link() -> Applied {
    Err("a partial link is not supported: a kernel's needs and LDS are known only for the whole \
         program\nhelp: put the objects into an archive instead"
        .into())
}

pub(super) fn help() -> String {
    let (mut help, mut accepted) = ("Flags:\n".to_owned(), Vec::new());
    for flag in FLAGS {
        if flag.help.is_empty() {
            accepted
                .extend(flag.spellings.split(' ').filter(|_| !flag.spellings.starts_with("-r")));
            continue;
        }
        let usage = flag.spellings.replace(' ', ", ");
        let usage = match flag.takes {
            Nothing => usage,
            Value(name) => format!("{usage}={name}"),
            Optional(name) => format!("{usage}[={name}]"),
            Level => format!("{usage}<0-3>"),
        };
        let gap =
            if usage.len() > 26 { format!("\n{:30}", "") } else { " ".repeat(28 - usage.len()) };
        let _ = writeln!(help, "  {usage}{gap}{}", flag.help);
    }
    help +=
        "\nThe other options of ld.lld's LTO, such as --lto-newpm-passes, have their effect too.\n";
    help += "\nAccepted because compiler drivers pass them:\n";
    accepted.chunks(6).fold(help, |help, row| format!("{help}  {}\n", row.join(" ")))
}
