//! From bitcode to IR text and summaries. Clang does the decoding, so no LLVM is linked in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gfxlink_abi::magic::is_bitcode;
use gfxlink_linker::Input;
use rayon::prelude::*;

use crate::cache::Key;
use crate::error::{Error, Result};
use crate::ir::{self, Summary, TRIPLE};
use crate::objects;
use crate::process::Stop;
use crate::program::Unit;
use crate::session::{self, DRIVER_FLAGS, Session};

/// Starting clang costs more than decoding a small file, so one process takes several.
const MOST_FILES_AT_ONCE: usize = 64;

/// The inputs with their summaries. An object that cannot be read has an empty one: the linker
/// will say what is wrong with it.
pub(crate) fn read_units<'a>(session: &Session, inputs: &'a [Input<'a>]) -> Result<Vec<Unit<'a>>> {
    let known = |(input, file): (usize, &'a Input<'a>)| {
        let (name, bytes) = (file.name(), file.bytes());
        let bitcode = is_bitcode(bytes).then(|| Key::new("contents").with(bytes));
        let summary = match bitcode {
            Some(contents) => recall_summary(session, contents),
            None => Some(objects::summarize(bytes).unwrap_or_default()),
        };
        let found = summary.is_some();
        (Unit { input, name, bytes, bitcode, summary: summary.unwrap_or_default() }, found)
    };
    let (mut units, found): (Vec<_>, Vec<_>) = inputs.par_iter().enumerate().map(known).unzip();

    let mut missing: Vec<_> = units.iter().filter(|unit| !found[unit.input]).collect();
    missing.sort_by_key(|unit| std::cmp::Reverse(unit.bytes.len()));
    let count = missing.len().div_ceil(MOST_FILES_AT_ONCE).max(session.width()).min(missing.len());
    let batch = |first| missing.iter().copied().skip(first).step_by(count).collect();
    let batches: Vec<Vec<&Unit>> = (0..count).map(batch).collect();
    let made = session.run_jobs(&batches, |batch, stop| summarize_batch(session, batch, stop))?;
    let mut made: HashMap<_, _> = made.into_iter().flatten().collect();
    for unit in &mut units {
        if let Some(summary) = made.remove(&unit.input) {
            unit.summary = summary;
        }
    }
    Ok(units)
}

fn summary_key(session: &Session, contents: Key) -> Key {
    session.key("summary").with(contents)
}

fn recall_summary(session: &Session, contents: Key) -> Option<Summary> {
    serde_json::from_slice(&session.recall(summary_key(session, contents))?).ok()
}

fn summarize_batch(
    session: &Session,
    units: &[&Unit],
    stop: Stop,
) -> Result<Vec<(usize, Summary)>> {
    let folder = session.folder()?;
    let path = |unit: &Unit| folder.path().join(format!("{}.bc", unit.input));
    // The driver would start a process for each file.
    let mut command = session.clang();
    command.args(["-cc1", "-triple", TRIPLE, "-emit-llvm", "-disable-llvm-passes", "-x", "ir"]);
    for unit in units {
        session::write(&path(unit), unit.bytes)?;
        command.arg(path(unit));
    }
    let done = session.run(command, stop)?;
    // Otherwise each file is read alone, which shows whose fault it is.
    let went_well = done.status.success() && done.output.is_empty();

    let summarize = |unit: &&Unit| {
        if went_well {
            // If this fails, the file is decoded again.
            let _ = std::fs::rename(path(unit).with_extension("ll"), text_path(session, unit));
        }
        let summary = ir::summarize(&text(session, unit, stop)?);
        let summary = summary.map_err(|error| Error::input(unit.name, error))?;
        if let (Some(contents), Ok(entry)) = (unit.bitcode, serde_json::to_vec(&summary)) {
            session.remember(summary_key(session, contents), &entry);
        }
        Ok((unit.input, summary))
    };
    units.iter().map(summarize).collect()
}

fn text_path(session: &Session, unit: &Unit) -> PathBuf {
    session
        .shared_file(&format!("{}.ll", unit.bitcode.map(|key| key.to_string()).unwrap_or_default()))
}

/// A bitcode unit's IR. It is decoded at most once in a session.
pub(crate) fn text(session: &Session, unit: &Unit, stop: Stop) -> Result<String> {
    let path = text_path(session, unit);
    // The parts of one module are compiled at once, and must not each decode it.
    let lock = std::fs::File::create(path.with_extension("lock"));
    let lock =
        lock.and_then(|file| file.lock().map(|()| file)).map_err(Error::io("write", &path))?;
    if !path.exists() {
        decode(session, unit, &path, stop)?;
    }
    drop(lock);
    let text = session::read(&path)?;
    // The first line names the temporary file, and would defeat a launcher's cache.
    let text = String::from_utf8_lossy(&text);
    let body = text.strip_prefix("; ModuleID").and_then(|rest| rest.split_once('\n'));
    Ok(body.map_or(&*text, |(_, body)| body).to_owned())
}

fn decode(session: &Session, unit: &Unit, text: &Path, stop: Stop) -> Result<()> {
    let folder = session.folder()?;
    let bitcode = folder.path().join("input.bc");
    session::write(&bitcode, unit.bytes)?;
    let mut command = session.clang();
    command.args(DRIVER_FLAGS).args(["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]);
    command.args(["-x", "ir"]).arg(&bitcode).arg("-o").arg(text);
    let said = session::diagnostics(session.run(command, stop)?, &bitcode, unit.name)?;
    // Clang makes any module ours, and its warning does not tell what the module was for.
    if said.contains("-Woverride-module") && !unit.bytes.windows(6).any(|word| word == b"amdhsa") {
        return Err(Error::input(unit.name, format!("this bitcode is not for {TRIPLE}")));
    }
    Ok(())
}

/// All these units as one bitcode file. Clang takes an inline definition only if its own file uses
/// it or an earlier one names it, so a first module names those that are `wanted`.
pub(crate) fn merge<'a>(
    session: &Session,
    units: &[&Unit],
    wanted: impl Iterator<Item = &'a str>,
) -> Result<Vec<u8>> {
    let first = ir::declarations_module(wanted);
    let key = session.key("merge").with(&first);
    let key = units.iter().flat_map(|unit| unit.bitcode).fold(key, Key::with);
    if let Some(merged) = session.recall(key) {
        return Ok(merged);
    }
    let folder = session.folder()?;
    let name = |unit: &Unit| format!("input-{}.bc", unit.input);
    session::write(&folder.path().join("first.ll"), first)?;
    let mut arguments = String::from("-x ir first.ll");
    for unit in units {
        session::write(&folder.path().join(name(unit)), unit.bytes)?;
        arguments += "\n-Xclang -mlink-bitcode-file -Xclang ";
        arguments += &name(unit);
    }
    session::write(&folder.path().join("arguments"), arguments)?;
    let mut command = session.clang();
    command.args(DRIVER_FLAGS).args(["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]);
    command.args(["@arguments", "-o", "merged.bc"]).current_dir(&folder);
    let mut done = session.run(command, &|| session.observer.interrupted())?;
    for unit in units {
        done.output = done.output.replace(&name(unit), unit.label());
    }
    session::diagnostics(done, Path::new("merged.bc"), crate::WHOLE_PROGRAM)?;
    let merged = session::read(&folder.path().join("merged.bc"))?;
    session.remember(key, &merged);
    Ok(merged)
}
