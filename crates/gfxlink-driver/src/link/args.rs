//! The syntax of ld's command line.
//!
//! A long flag takes one dash or two, and its value after `=` or as the next word. A flag of one
//! letter also takes its value joined, as in `-lfoo`. The order of inputs and flags matters.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::flags::{Effect, FLAGS, Flag, Takes};
use super::other_flags::OTHER_FLAGS;
use super::request::Request;
use super::{lto, response};
use crate::words::shown;
use crate::{Error, Message, Result, Source};

/// The letters that take a joined value. With `-f` and `-b` among them, a compiler's flag or a
/// mistyped one would be taken for theirs.
const JOINING: &[u8] = b"LORTehlmouyz";

impl Request<'_> {
    /// Takes ld's flags, the paths of inputs, and `@FILE` for the words in a file. A flag and its
    /// value must come in one call.
    ///
    /// # Errors
    /// If a flag is unknown, wrong or cannot be honoured, or a response file cannot be read.
    pub fn add_args(&mut self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Result {
        let words = response::expand(
            words.into_iter().map(Into::into).collect(),
            &mut self.response_files,
        )?;
        // For ld, `-h` takes a library's name. Alone, it can only ask for help.
        let mut words = if words == ["-h"] { vec!["--help".into()] } else { words }.into_iter();
        while let Some(word) = words.next() {
            if word == "-" || !word.as_bytes().starts_with(b"-") {
                self.add_input(Source::Path(word.into()));
                continue;
            }
            let taken = match self.take_lto_option(&word, &mut words) {
                Some(taken) => taken,
                None => {
                    let (flag, joined) = find(word.as_bytes()).ok_or_else(|| unknown(&word))?;
                    self.take_flag(&word, flag, joined, &mut words)
                }
            };
            taken.map_err(|mistake| {
                Error::Usage(format!("{}: {mistake}", without_password(&word)))
            })?;
        }
        self.options.target = self.lto_target()?.or(self.options.target);
        Ok(())
    }

    fn take_flag(
        &mut self,
        word: &OsStr,
        flag: &Flag,
        joined: Option<&[u8]>,
        rest: &mut impl Iterator<Item = OsString>,
    ) -> Result<(), String> {
        let mut value = || match (flag.takes, joined) {
            (Takes::Nothing, Some(_)) => Err("it takes no value"),
            (Takes::Value(_), None) => rest.next().ok_or("it needs a value"),
            (_, joined) => Ok(OsStr::from_bytes(joined.unwrap_or_default()).to_owned()),
        };
        match flag.effect {
            Effect::Refused(why) => return Err(why.into()),
            Effect::Applied(apply) => apply(self, &value()?)?,
            Effect::Needless => drop(value()?),
            Effect::Unheeded(why) => {
                value()?;
                let warning = format!("{} is ignored: {why}", without_password(word));
                self.warnings.push(Message::warning("usage", warning));
            }
        }
        Ok(())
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
}

/// A flag as messages show it. A server's address may hold a password, even under a mistyped name.
fn without_password(word: &OsStr) -> String {
    let word = shown(word);
    match word.split_once('=') {
        Some((name, value)) if name.contains("remote") || value.contains("://") => name.into(),
        _ => word,
    }
}

/// The flag, and the value within the same word.
fn find(word: &[u8]) -> Option<(&'static Flag, Option<&[u8]>)> {
    let has_two_dashes = word.starts_with(b"--");
    let body = &word[1 + usize::from(has_two_dashes)..];
    let flags = || FLAGS.iter().chain(OTHER_FLAGS);
    let names = || flags().flat_map(|flag| flag.names().map(move |name| (flag, name.as_bytes())));
    let whole = names().find_map(|(flag, name)| match body.strip_prefix(name)? {
        [] => Some((flag, None)),
        [b'=', value @ ..] if name.len() > 1 => Some((flag, Some(value))),
        level @ [b'0'..=b'9'] if matches!(flag.takes, Takes::Level) => Some((flag, Some(level))),
        _ => None,
    });
    let joined = || {
        let (letter, value) =
            body.split_first().filter(|it| JOINING.contains(it.0) && !has_two_dashes)?;
        let (flag, _) = names().find(|&(_, name)| name == [*letter])?;
        Some((flag, Some(value)))
    };
    whole.or_else(joined)
}

fn unknown(word: &OsStr) -> Error {
    let word = without_password(word);
    let typed = word.trim_start_matches('-').split('=').next().unwrap_or_default();
    let hint =
        nearest(typed).map_or(String::new(), |nearest| format!("the nearest is {nearest}, and "));
    Error::Usage(format!("unknown flag {word}\nhelp: {hint}--help lists the flags"))
}

/// A flag that a slip of the hand turns into `typed`, or that starts with it.
fn nearest(typed: &str) -> Option<&'static str> {
    let accepted =
        FLAGS.iter().chain(OTHER_FLAGS).filter(|flag| !matches!(flag.effect, Effect::Refused(_)));
    let spellings = accepted.flat_map(|flag| flag.spellings.split_whitespace());
    let near = spellings.filter_map(|spelling| {
        let name = spelling.trim_start_matches('-');
        let slips = strsim::osa_distance(typed, name);
        let is_near = typed.len() >= 4 && (slips <= 1 + typed.len() / 8 || name.starts_with(typed));
        is_near.then_some((slips, spelling))
    });
    near.min_by_key(|&(slips, _)| slips).map(|(_, spelling)| spelling)
}
