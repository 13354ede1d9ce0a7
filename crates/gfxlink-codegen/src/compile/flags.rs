//! The compiler's flags, and what they mean for cutting and caching.

use std::path::Path;

use gfxlink_abi::sort::Sort;

use crate::error::Result;
use crate::key::Key;
use crate::resolve::Target;
use crate::session::Session;
use crate::toolchain::{OBJECT_LINKING, files};

/// It would delete what only other units use. The plan applies its meaning.
const INTERNALIZE: &str = "amdgpu-internalize-symbols";

/// Options that take a module for the whole program.
const ASSUME_ALL: [&str; 4] = [
    "amdgpu-link-time-closed-world",
    "amdgpu-enable-hipstdpar",
    "whole-program-visibility",
    "cs-profile-generate",
];
/// Options that write one file for the link, which no cache would give back.
const WRITE_FILES: [&str; 5] =
    ["dwo_dir=", "stats-file=", "time-trace", "obj-path=", "info-output-file="];
const EMIT: [&str; 2] = ["emit-llvm", "emit-asm"];

pub(crate) struct Flags {
    /// For every unit.
    pub(super) words: Vec<String>,
    /// Everything but a unit's text that decides its object.
    pub(super) key: Key,
    pub(super) is_cacheable: bool,
    /// The result is IR or assembly.
    pub(crate) emits_no_object: bool,
    /// An option that works only on a program that is compiled whole.
    pub(crate) needs_whole_program: Option<String>,
}

/// An option without its dashes, and without the prefixes by which it has several spellings.
fn bare(option: &str) -> &str {
    let name = option.trim_start_matches('-');
    name.trim_start_matches("plugin-opt=").trim_start_matches("lto-")
}

pub(crate) fn internalizes(llvm_options: &[String]) -> bool {
    let last = llvm_options.iter().rev().find_map(|option| bare(option).strip_prefix(INTERNALIZE));
    last.is_some_and(|value| !["=0", "=false"].contains(&value))
}

impl Flags {
    pub(crate) fn new(session: &Session, target: &Target) -> Result<Self> {
        let (options, has_lld) = (session.options, session.toolchain.lld.is_some());
        // A bundle names sramecc before xnack and the driver may not, which must not miss the cache.
        let mut features = options.features.clone();
        features.order_by(|feature| !feature.ends_with("sramecc"));
        features.extend(target.missing_feature.map(Into::into));
        let is_ours = |option: &&String| {
            [INTERNALIZE, &OBJECT_LINKING[1..]].iter().any(|it| bare(option).starts_with(it))
        };
        let llvm_options = options.llvm_options.iter().filter(|option| !is_ours(option));
        let lto_options = options.lto_options.iter().filter(|_| has_lld);

        let (processor, level) = (target.processor, options.level);
        let mut words: Vec<String> = Vec::new();
        if has_lld {
            words.extend(
                ["-flavor", "gnu", "-r", "--threads=1", "--no-color-diagnostics"].map(Into::into),
            );
            words.extend([format!("-plugin-opt=mcpu={processor}"), format!("--lto-O{level}")]);
            // That is ld.lld's default too.
            words.push(format!("--lto-CGO{}", options.codegen_level.unwrap_or(level.max(2))));
            words.extend(
                (!features.is_empty())
                    .then(|| format!("-plugin-opt=-mattr={}", features.join(","))),
            );
            words.extend(llvm_options.clone().flat_map(|option| ["-mllvm".into(), option.clone()]));
            words.extend(lto_options.clone().cloned());
        } else {
            // Nothing about the installation may have a say.
            words.extend(
                [
                    "--no-default-config",
                    "-nogpulib",
                    "-fno-crash-diagnostics",
                    "-fno-color-diagnostics",
                ]
                .map(Into::into),
            );
            words.extend([
                format!("--target={}", target.triple),
                format!("-mcpu={processor}"),
                format!("-O{level}"),
            ]);
            words.extend(
                features
                    .iter()
                    .flat_map(|it| ["-Xclang", "-target-feature", "-Xclang", it].map(Into::into)),
            );
            words.extend(llvm_options.clone().flat_map(|option| clang_flags(option)));
        }

        let passed = llvm_options.chain(lto_options);
        let mut key = words
            .iter()
            .fold(session.key("flags"), Key::with)
            .with(&target.triple)
            .with(&target.data_layout);
        key = key.with([options.keeps_optimization_record.into()]);
        // An option such as --lto-sample-profile=FILE changes code by the file's contents.
        let paths = passed
            .clone()
            .filter_map(|option| bare(option).split_once('='))
            .map(|it| Path::new(it.1));
        for path in paths.filter(|path| path.is_file()) {
            key = key.with(files::read(path)?);
        }
        let find = |names: &[&str]| {
            let is_on = |option: &&String| !option.ends_with("=0") && !option.ends_with("=false");
            passed
                .clone()
                .filter(is_on)
                .find(|it| names.iter().any(|name| bare(it).starts_with(name)))
        };
        let writes_files = find(&WRITE_FILES).or(find(&EMIT));
        // Only records in YAML can be joined.
        let binary_record = find(&["opt-remarks-format=bitstream"]);
        Ok(Self {
            words,
            key,
            is_cacheable: writes_files.is_none(),
            emits_no_object: find(&EMIT).is_some(),
            needs_whole_program: writes_files.or(find(&ASSUME_ALL)).or(binary_record).cloned(),
        })
    }
}

/// Clang filters remarks by its own flags, and would drop those that LLVM's options ask for.
fn clang_flags(option: &str) -> Vec<String> {
    match option.trim_start_matches('-').strip_prefix("pass-remarks") {
        Some(rest) if ["=", "-missed=", "-analysis="].iter().any(|kind| rest.starts_with(kind)) => {
            vec![format!("-Rpass{rest}")]
        }
        _ => vec!["-mllvm".into(), option.into()],
    }
}
