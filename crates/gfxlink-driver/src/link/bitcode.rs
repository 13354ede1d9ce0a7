//! Compiling the bitcode among the inputs.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use gfxlink_abi::magic::is_bitcode;
use gfxlink_codegen::{Compiled, Options};
use gfxlink_linker::Input;

use super::log::Log;
use super::request::Request;
use super::temps;
use crate::output::{self, Inputs};
use crate::words::shown;
use crate::{Error, Message, Progress, Result, Severity, cache};

/// Nothing if there is no bitcode.
pub(super) fn compile(
    request: &Request<'_>,
    link_options: &gfxlink_linker::Options,
    inputs: &[Input<'_>],
    log: &Log<'_>,
) -> Result<Option<Compiled>> {
    if !inputs.iter().any(|input| is_bitcode(input.bytes())) {
        return Ok(None);
    }
    let options = options(request)?;
    log.observer.progress(Progress::CompilingStarts);
    let compiled = gfxlink_codegen::compile(inputs, link_options, &options, log);
    log.observer.progress(Progress::CompilingEnded);
    let compiled = compiled?;

    // Units that hold the same function often say the same of it.
    let mut said = HashSet::from([""]);
    for object in compiled.objects().iter().filter(|object| said.insert(&object.diagnostics)) {
        let text = format!("{}: the compiler says\n{}", shown(&object.name), object.diagnostics);
        let severity = if object.diagnostics.contains("warning: ") {
            Severity::Warning
        } else {
            Severity::Note
        };
        log.add_about_code(Message::new(severity, "compiler", text));
    }
    Ok(Some(compiled))
}

/// The objects, which help most when the link fails, and the optimisation record.
pub(super) fn write_side_files(
    request: &Request<'_>,
    compiled: &Compiled,
    read: &Inputs,
    log: &Log<'_>,
) -> Result {
    if request.lto.save_temps {
        temps::save(compiled.objects(), &temps::folder(request.output.as_deref()), read)?;
    }
    log.checkpoint()?;
    let Some(path) = &request.lto.record else { return Ok(()) };
    let parts: Vec<_> = compiled.objects().iter().map(|it| &it.optimization_record[..]).collect();
    output::write_file(path, &parts.concat(), read)
}

fn options(request: &Request<'_>) -> Result<Options> {
    let (flags, lto) = (&request.compiling, &request.lto);
    let mut options = Options::default();
    options.clang.clone_from(&flags.clang);
    options.lld.clone_from(&flags.lld);
    if !flags.no_cache {
        options.cache = cache::find(flags.cache_dir.as_deref())?;
        options.remote_cache =
            flags.remote_cache.clone().map_or_else(cache::remote_in_environment, Ok)?;
    }
    options.processor = request.options.target.map(|target| target.processor);
    options.features.clone_from(&lto.features);
    options.level = lto.optimization.unwrap_or(options.level);
    options.codegen_level = lto.codegen_level;
    options.llvm_options.clone_from(&lto.llvm_options);
    options.lto_options.clone_from(&lto.passed_on);
    options.keeps_optimization_record = lto.record.is_some();
    options.launcher =
        flags.launcher.as_deref().map(launcher_words).transpose()?.unwrap_or_default();
    options.work_dir.clone_from(&flags.work_dir);
    options.partition = flags.partition.unwrap_or(options.partition);
    options.whole_program = flags.whole_program.unwrap_or(options.whole_program);
    options.jobs = request.threads.into_iter().chain(lto.jobs).min();
    options.jobserver.clone_from(&request.jobserver);
    Ok(options)
}

/// A program's path, a CMake list, or shell words. No shell is run.
fn launcher_words(command: &OsStr) -> Result<Vec<OsString>> {
    let bytes = command.as_bytes();
    let is_list = bytes.contains(&b';') && !bytes.iter().any(|byte| b"'\"".contains(byte));
    let words = if Path::new(command).is_file() {
        Some(vec![bytes.to_vec()])
    } else if is_list {
        Some(
            bytes
                .split(|&byte| byte == b';')
                .filter(|word| !word.is_empty())
                .map(Vec::from)
                .collect(),
        )
    } else {
        shlex::bytes::split(bytes.trim_ascii())
    };
    let words = words.ok_or_else(|| Error::Usage("--launcher: a quote is not closed".into()))?;
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

#[cfg(test)]
mod tests {
    use super::launcher_words;

    #[test]
    fn a_launcher_is_a_cmake_list_or_shell_words() {
        for command in ["env;A=b c;ccache;", "env 'A=b c' ccache", " env\t\"A=b c\"  ccache\r\n"] {
            assert_eq!(launcher_words(command.as_ref()).unwrap(), ["env", "A=b c", "ccache"]);
        }
        assert!(launcher_words("env 'A".as_ref()).is_err());
    }
}
