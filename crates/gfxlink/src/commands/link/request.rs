//! What a command line asks for, and the syntax of ld's command line.
//!
//! A long flag takes one dash or two, and its value after `=` or as the next word. A flag of one
//! letter also takes its value joined, as in `-lfoo`. The order of inputs and flags matters.

use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gfxlink_abi::target::Target;
use gfxlink_linker::{Options, Report, Severity};

use super::flags::{FLAGS, Flag, Takes};
use super::{bitcode, lto};
use crate::failure::{Failure, Outcome};

/// An input, with the state of the flags before it.
pub(super) struct Operand {
    /// A path, or what follows `-l`.
    pub(super) name: OsString,
    pub(super) is_library: bool,
    pub(super) position: Position,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub(super) whole_archive: bool,
    /// Between `--start-lib` and `--end-lib`, where objects act as an archive's members.
    pub(super) in_library: bool,
}

#[derive(Default)]
pub(super) struct Request {
    pub(super) operands: Vec<Operand>,
    pub(super) position: Position,
    pub(super) library_folders: Vec<PathBuf>,
    pub(super) output: PathBuf,
    pub(super) map: Option<PathBuf>,
    pub(super) options: Options,
    pub(super) version_scripts: Vec<PathBuf>,
    pub(super) bitcode: bitcode::Flags,
    pub(super) lto: lto::Flags,
    pub(super) threads: Option<NonZero<usize>>,
    pub(super) fatal_warnings: bool,
    pub(super) verbose: bool,
    pub(super) time: bool,
    pub(super) json: bool,
    pub(super) help: bool,
    pub(super) show_version: bool,
    pub(super) only_version: bool,
}

impl Request {
    pub(super) fn parse(words: Vec<OsString>) -> Outcome<Self> {
        let mut request = Self { output: "a.out".into(), ..Self::default() };
        // For ld, `-h` takes a library's name. Alone, it can only ask for help.
        let mut words = if words == ["-h"] { vec!["--help".into()] } else { words }.into_iter();
        while let Some(word) = words.next() {
            if word == "-" || !word.as_bytes().starts_with(b"-") {
                request.add_operand(word, false);
                continue;
            }
            let shown = without_password(&word);
            let mistaken = |mistake| Failure::Usage(format!("{shown}: {mistake}"));
            if let Some(taken) = request.take_lto_option(&word, &mut words) {
                taken.map_err(mistaken)?;
                continue;
            }
            let (flag, joined) = find(word.as_bytes()).ok_or_else(|| unknown(&shown))?;
            let value = match (flag.takes, joined) {
                (Takes::Nothing, Some(_)) => Err("it takes no value"),
                (Takes::Value(_), None) => words.next().ok_or("it needs a value"),
                (_, joined) => Ok(OsStr::from_bytes(joined.unwrap_or_default()).to_owned()),
            };
            (value.map_err(String::from).and_then(|value| (flag.apply)(&mut request, &value)))
                .map_err(mistaken)?;
        }
        request.options.target = request.target().map_err(Failure::Usage)?;
        request.read_version_scripts()?;
        Ok(request)
    }

    fn take_lto_option(
        &mut self,
        word: &OsStr,
        rest: &mut impl Iterator<Item = OsString>,
    ) -> Option<Result<(), String>> {
        let option = word.to_str()?.trim_start_matches('-');
        let (name, joined) =
            option.split_once('=').map_or((option, None), |(name, it)| (name, Some(it)));
        Some(match (lto::needs_value(name)?, joined) {
            (false, Some(_)) => Err("it takes no value".into()),
            (true, None) => match rest.next() {
                Some(value) => self.lto.option(name, Some(&value.to_string_lossy())),
                None => Err("it needs a value".into()),
            },
            (_, value) => self.lto.option(name, value),
        })
    }

    pub(super) fn add_operand(&mut self, name: OsString, is_library: bool) {
        self.operands.push(Operand { name, is_library, position: self.position });
    }

    pub(super) fn validate(&self) -> Outcome {
        let is_stdout = |path: &Path| path == Path::new("-");
        let printed =
            [is_stdout(&self.output), self.map.as_deref().is_some_and(is_stdout), self.json];
        let mistake = if self.operands.is_empty() && self.options.target.is_none() {
            "there are no input files; --help lists the flags"
        } else if printed.iter().filter(|&&prints| prints).count() > 1 {
            "only one of `-o -`, -M and --json can have standard output"
        } else if self.map.as_ref() == Some(&self.output) && !self.output.starts_with("/dev") {
            "the map and the output must be different files"
        } else {
            return Ok(());
        };
        Err(Failure::Usage(mistake.into()))
    }

    /// Whether `--fatal-warnings` stops a link with this report.
    pub(super) fn is_stopped_by_warnings(&self, report: &Report) -> bool {
        self.fatal_warnings && report.count(Severity::Warning) > 0
    }

    fn target(&self) -> Result<Option<Target>, String> {
        let Some(mut name) = self.lto.mcpu.clone() else { return Ok(None) };
        for feature in &self.lto.features {
            if let Some((sign, feature @ ("xnack" | "sramecc"))) = feature.split_at_checked(1) {
                name += &format!(":{feature}{sign}");
            }
        }
        name.parse().map(Some).map_err(|error| format!("-plugin-opt=mcpu: {error}"))
    }

    fn read_version_scripts(&mut self) -> Outcome {
        for path in &self.version_scripts {
            let contents = crate::input::open(path)?;
            let script = self.options.version_script.get_or_insert_default();
            script
                .add(&String::from_utf8_lossy(&contents))
                .map_err(|error| Failure::at(path, error))?;
        }
        Ok(())
    }
}

/// A flag as messages show it. A server's address may hold a password, even under a mistyped name.
fn without_password(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    match word.split_once('=') {
        Some((name, value)) if name.contains("remote") || value.contains("://") => name.into(),
        _ => word.into_owned(),
    }
}

/// The flag, and the value within the same word.
fn find(word: &[u8]) -> Option<(&'static Flag, Option<&[u8]>)> {
    let has_two_dashes = word.starts_with(b"--");
    let body = &word[1 + usize::from(has_two_dashes)..];
    let names =
        || FLAGS.iter().flat_map(|flag| flag.names().map(move |name| (flag, name.as_bytes())));
    let whole = names().find_map(|(flag, name)| match body.strip_prefix(name)? {
        [] => Some((flag, None)),
        [b'=', value @ ..] if name.len() > 1 => Some((flag, Some(value))),
        level @ [b'0'..=b'9'] if matches!(flag.takes, Takes::Level) => Some((flag, Some(level))),
        _ => None,
    });
    let joined = || {
        let (flag, _) = names().find(|&(flag, name)| {
            matches!(flag.takes, Takes::Value(_)) && body.get(..1) == Some(name) && !has_two_dashes
        })?;
        Some((flag, Some(&body[1..])))
    };
    whole.or_else(joined)
}

fn unknown(word: &str) -> Failure {
    let typed = word.trim_start_matches('-').split('=').next().unwrap_or_default();
    let spellings = FLAGS.iter().flat_map(|flag| flag.spellings.split(' '));
    let rated = spellings.map(|flag| (strsim::jaro(typed, flag.trim_start_matches('-')), flag));
    let nearest =
        rated.filter(|rated| rated.0 > 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|n| n.1);
    let hint = nearest.map_or(String::new(), |nearest| format!("the nearest is {nearest}, and "));
    Failure::Usage(format!("unknown flag {word}\nhelp: {hint}--help lists them all"))
}
