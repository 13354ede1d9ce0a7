//! The flags that the link carries out: one table for parsing, for help, and for suggestions.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use gfxlink_abi::compressed_section::Compression;
use gfxlink_codegen::{Partition, WholeProgram};
use gfxlink_inspect::size;
use gfxlink_linker::{BuildId, IndirectCalls, Strip, UndefinedVersion};

use super::lto::level;
use super::request::{Named, Request};
use crate::words::shown;
use crate::{Message, cache};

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
    /// Empty for a flag that is there only because drivers pass it.
    pub(super) help: &'static str,
    pub(super) effect: Effect,
}

#[derive(Clone, Copy)]
pub(super) enum Effect {
    Applied(fn(&mut Request<'_>, &OsStr) -> Applied),
    /// It asks nothing of a code object.
    Needless,
    /// It is ignored for this reason, and the output is right all the same.
    Unheeded(&'static str),
    /// The output would not be what it asks for, for this reason.
    Refused(&'static str),
}

impl Flag {
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.spellings.split_whitespace().map(|spelling| spelling.trim_start_matches('-'))
    }
}

macro_rules! flags {
    ($($spellings:literal, $takes:expr, $help:literal, |$request:pat_param, $value:pat_param| $effect:expr;)+) => {
        pub(super) const FLAGS: &[Flag] = &[$(Flag {
            spellings: $spellings,
            takes: $takes,
            help: $help,
            effect: Effect::Applied(|$request, $value| {
                $effect;
                Ok(())
            }),
        },)+];
    };
}

use Takes::{Level, Nothing, Optional, Value};

flags! {
    "-o --output", Value("FILE"), "Write the code object here [default: a.out]",
        |r, v| r.output = Some(v.into());
    "-L --library-path", Value("DIR"), "Look for libraries here",
        |r, v| r.library_folders.push(v.into());
    "-l --library", Value("NAME"), "Link libNAME.a, or with :FILE that file",
        |r, v| r.add_operand(Named::Library(v.into()));
    "--whole-archive", Nothing, "Link every member of the archives that follow",
        |r, _| r.position.whole_archive = true;
    "--no-whole-archive", Nothing, "Link only the members that are needed [default]",
        |r, _| r.position.whole_archive = false;
    "--start-lib", Nothing, "Treat the objects that follow as an archive's members",
        |r, _| r.position.in_library = true;
    "--end-lib", Nothing, "End --start-lib",
        |r, _| r.position.in_library = false;
    "--push-state", Nothing, "Remember the state of --whole-archive",
        |r, _| r.saved_states.push(r.position.whole_archive);
    "--pop-state", Nothing, "Restore it",
        |r, _| r.position.whole_archive = r.saved_states.pop().ok_or("no --push-state comes before it")?;
    "--sysroot", Value("DIR"), "What `=` stands for at the start of a folder of -L",
        |r, v| r.sysroot = v.into();
    "-u --undefined", Value("SYMBOL"), "Take this symbol from an archive, and keep it",
        |r, v| r.options.roots.push(v.as_bytes().into());
    "--no-undefined", Nothing, "Refuse undefined symbols even where no kernel reaches them",
        |r, _| r.options.no_undefined = true;
    "--allow-multiple-definition", Nothing, "Let the first of several definitions win",
        |r, _| r.options.allow_multiple_definition = true;
    "--gc-sections", Nothing, "Drop sections that nothing leads to",
        |r, _| r.options.gc_sections = true;
    "--no-gc-sections", Nothing, "Keep them [default]",
        |r, _| r.options.gc_sections = false;
    "--version-script", Value("FILE"), "Export only the symbols that this script leaves global",
        |r, v| r.version_scripts.push(v.into());
    "--no-undefined-version", Nothing, "Refuse a name that it exports and nothing defines [default: warn]",
        |r, _| r.options.undefined_version = UndefinedVersion::Refuse;
    "--undefined-version", Nothing, "Allow such a name",
        |r, _| r.options.undefined_version = UndefinedVersion::Allow;
    "-x --discard-all", Nothing, "Leave out the symbols that are local to their file",
        |r, _| r.options.discard_local_symbols = true;
    "--compress-debug-sections", Value("KIND"), "Compress debug sections: zlib, zstd or none",
        |r, v| r.options.compress_debug_sections = choice(v, &[("none", None), ("zlib", Some(Compression::Zlib)), ("zstd", Some(Compression::Zstd))])?;
    "-S --strip-debug", Nothing, "Leave out debug sections",
        |r, _| r.options.strip = r.options.strip.max(Strip::Debug);
    "-s --strip-all", Nothing, "Also leave out local symbols, and the record for `gfxlink why`",
        |r, _| r.options.strip = Strip::All;
    "--build-id", Optional("KIND"), "Add a build ID: fast, md5, sha1, uuid, 0xHEX or none",
        |r, v| r.options.build_id = build_id(text(v)?)?;

    "--indirect-calls", Value("all|typed"), "Which address-taken functions a pointer may reach [default: all]",
        |r, v| r.options.indirect_calls = choice(v, &[("all", IndirectCalls::All), ("typed", IndirectCalls::Typed)])?;
    "--dynamic-stack", Value("SIZE"), "Add this much stack to kernels with recursion or alloca",
        |r, v| r.options.dynamic_stack = Some(size::parse(text(v)?).map_err(|error| error.to_string())?);
    "--fit-workgroups", Nothing, "Lower a kernel's largest workgroup to what its registers allow",
        |r, _| r.options.fit_workgroups = true;

    "--clang", Value("PATH"), "Compile bitcode with this clang [default: the one that runs the link]",
        |r, v| r.compiling.clang = Some(v.into());
    "--lld", Value("PATH"), "Run LTO on each unit with this ld.lld [default: the one beside clang]",
        |r, v| r.compiling.lld = Some(v.into());
    "--partition", Value("auto|kernel|file"), "Where to cut bitcode into units [default: auto]",
        |r, v| r.compiling.partition = Some(choice(v, &[("auto", Partition::Auto), ("kernel", Partition::Kernel), ("file", Partition::File)])?);
    "--whole-program", Value("auto|never|always"), "When to compile bitcode in one piece [default: auto]",
        |r, v| r.compiling.whole_program = Some(choice(v, &[("auto", WholeProgram::Auto), ("never", WholeProgram::Never), ("always", WholeProgram::Always)])?);
    "--cache-dir", Value("DIR"), "Keep compiled bitcode here [default: in the user's cache folder]",
        |r, v| r.compiling.cache_dir = folder(v);
    "--remote-cache", Value("redis://HOST"), "Share it through this server [default: $GFXLINK_REMOTE_CACHE]",
        |r, v| r.compiling.remote_cache = Some(cache::remote(v)?);
    "--no-cache", Nothing, "Neither read nor write any cache",
        |r, _| r.compiling.no_cache = true;
    "--launcher", Value("COMMAND"), "Put this before each compile, such as 'srun -n1'",
        |r, v| r.compiling.launcher = Some(v.into());
    "--work-dir", Value("DIR"), "Put the compilers' files here, for a launcher's machines [default: $TMPDIR]",
        |r, v| r.compiling.work_dir = folder(v);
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
    "--dependency-file", Value("FILE"), "Write a rule for make with the files that were read",
        |r, v| r.dependency_file = Some(v.into());
    "--verbose", Nothing, "Print a row for each kernel, and what was compiled",
        |r, _| r.printing.verbose = true;
    "--time", Nothing, "Print how long each phase took",
        |r, _| r.printing.time = true;
    "--json", Nothing, "Print the kernels and the diagnostics as JSON",
        |r, _| r.printing.json = true;
    "--error-limit", Value("N"), "Describe at most N errors and N warnings; 0 for all [default: 20]",
        |r, v| r.options.error_limit = number(v)?;
    "--fatal-warnings", Nothing, "Refuse a link that has warnings",
        |r, _| r.fatal_warnings = true;
    "--no-fatal-warnings", Nothing, "Do not [default]",
        |r, _| r.fatal_warnings = false;
    "-w --no-warnings", Nothing, "Give no warnings",
        |r, _| r.no_warnings = true;
    "--threads", Value("N"), "Use N threads, and run at most N compilers [default: one per core]",
        |r, v| r.threads = Some(number::<usize>(v)?.min(MOST_THREADS).try_into().map_err(|_| "it must be 1 or more")?);
    "--help", Nothing, "Print this help",
        |r, _| r.printing.help = true;
    "--version", Nothing, "Print the version",
        |r, _| (r.printing.version, r.printing.only_version) = (true, true);
    "-v -V", Nothing, "Print the version, and link",
        |r, _| r.printing.version = true;

    "-e --entry", Value("SYMBOL"), "", |r, v| r.options.roots.push(v.as_bytes().into());
    "-flavor", Value("gnu"), "", |_, v| choice(v, &[("gnu", ())])?;
    "-m", Value("elf64_amdgpu"), "", |_, v| choice(v, &[("elf64_amdgpu", ())])?;
    "-z", Value("KEYWORD"), "", |r, v| keyword(r, text(v)?);
    "-O", Value("LEVEL"), "", |_, v| number::<u32>(v)?;
    "--unresolved-symbols", Value("WHICH"), "", |r, v| r.options.no_undefined = v == "report-all" || v == "ignore-in-shared-libs";
    "--warn-unresolved-symbols", Nothing, "", |r, _| r.options.no_undefined = false;
    "--no-allow-multiple-definition", Nothing, "", |r, _| r.options.allow_multiple_definition = false;
    "-X --discard-locals --discard-none", Nothing, "", |r, _| r.options.discard_local_symbols = false;
    "--image-base", Value("0"), "", |_, v| only(v, &["0", "0x0"], "the GPU's loader needs the first segment at address 0")?;
    "--pack-dyn-relocs", Value("none"), "", |_, v| only(v, &["none"], "the GPU's loader reads no packed relocations")?;
    "-b --format", Value("elf"), "", |_, v| only(v, &["elf", "default"], "inputs are objects, archives or bitcode; use #embed or .incbin for data")?;
    "--oformat", Value("elf"), "", |_, v| only(v, &["elf", "elf64-amdgpu"], "the GPU's loader takes only ELF")?;
    "--rsp-quoting", Value("posix"), "", |_, v| only(v, &["posix"], "response files are quoted as for a POSIX shell")?;
}

/// For a flag that can be honoured with only these values.
fn only(value: &OsStr, values: &[&str], why: &str) -> Applied {
    if values.iter().any(|it| value == *it) { Ok(()) } else { Err(why.into()) }
}

fn text(value: &OsStr) -> Result<&str, String> {
    value.to_str().ok_or_else(|| "its value is not UTF-8".into())
}

fn number<N: FromStr>(value: &OsStr) -> Result<N, String> {
    let value = text(value)?;
    value.parse().map_err(|_| format!("`{}` is not a whole number in its range", shown(value)))
}

/// An empty one, as an unset variable in a script gives, stands for the default.
fn folder(value: &OsStr) -> Option<PathBuf> {
    (!value.is_empty()).then(|| value.into())
}

fn choice<T: Copy>(value: &OsStr, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|(name, _)| value == *name).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("expected {}, not `{}`", names.join(" or "), shown(value))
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

/// Keywords of `-z` that ask nothing of a code object.
const NEEDLESS_KEYWORDS: &str = "noexecstack now lazy relro norelro text notext combreloc nocombreloc \
    separate-code noseparate-code nocopyreloc nodelete nodlopen nodefaultlib origin global initfirst \
    interpose nognustack nopack-relative-relocs nostart-stop-gc nokeep-text-section-prefix";

fn keyword(request: &mut Request<'_>, keyword: &str) {
    match keyword {
        "defs" | "undefs" => request.options.no_undefined = keyword == "defs",
        "muldefs" => request.options.allow_multiple_definition = true,
        _ if NEEDLESS_KEYWORDS.split(' ').any(|it| it == keyword) => {}
        _ => request
            .warnings
            .push(Message::warning("usage", format_args!("-z {} is ignored", shown(keyword)))),
    }
}

/// The flags and what they do, as `--help` lists them.
pub fn help() -> String {
    let mut help = "Flags:\n".to_owned();
    for flag in FLAGS.iter().filter(|flag| !flag.help.is_empty()) {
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
    help + "\nThe other options of ld.lld's LTO, such as --lto-newpm-passes, have their effect too. Any other\n\
            flag of ld.lld is accepted if the output is right without it, and otherwise refused with the reason.\n"
}
