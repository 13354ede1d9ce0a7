//! Bitcode inputs.

mod watcher;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use gfxlink_abi::magic::is_bitcode;
use gfxlink_codegen::{Compiled, Error, Options, Partition, RemoteCache, WholeProgram, compile};
use gfxlink_linker::Input;

use super::request::Request;
use super::summary;
use crate::failure::{Failure, Outcome};
use crate::{cache_location, output, terminal};
use watcher::Watcher;

/// The flags that matter only when there is bitcode to compile.
#[derive(Default)]
pub(super) struct Flags {
    pub(super) clang: Option<PathBuf>,
    pub(super) lld: Option<PathBuf>,
    pub(super) partition: Option<Partition>,
    pub(super) whole_program: Option<WholeProgram>,
    pub(super) cache_dir: Option<PathBuf>,
    /// An empty address turns off the one in the environment.
    pub(super) remote_cache: Option<Option<RemoteCache>>,
    pub(super) no_cache: bool,
    pub(super) launcher: Option<OsString>,
    pub(super) work_dir: Option<PathBuf>,
}

/// Calls `link` with the inputs, the bitcode among them replaced by objects.
pub(super) fn with_objects(
    request: &Request,
    inputs: Vec<Input<'_>>,
    link: impl FnOnce(&[Input<'_>]) -> Outcome,
) -> Outcome {
    if !inputs.iter().any(|input| is_bitcode(input.bytes())) {
        return link(&inputs);
    }
    let options = options(request)?;
    let watcher = Watcher::start(request.verbose)?;
    let compiled = compile(&inputs, &request.options, &options, &watcher);
    let has_warned = watcher.finish();
    let compiled = compiled.map_err(|error| match error {
        Error::Refused(report) => summary::refuse(request, &report),
        error => Failure::Error(error.to_string()),
    })?;

    let has_warned = print_diagnostics(&compiled) || has_warned;
    if request.lto.save_temps {
        save(&compiled, &request.output)?;
    }
    if has_warned && request.fatal_warnings {
        return Err(Failure::Error(
            "compiling gave warnings, and --fatal-warnings makes them errors".into(),
        ));
    }
    if let Some(path) = &request.lto.record {
        let parts: Vec<_> =
            compiled.objects().iter().map(|it| &it.optimization_record[..]).collect();
        output::write_file(path, &parts.concat())?;
    }
    match compiled.emitted() {
        Some(bytes) => output::write_file(&request.output, bytes),
        None => link(&compiled.link_inputs(&inputs)),
    }
}

/// Says whether any was a warning. Units that hold the same function often say the same of it.
fn print_diagnostics(compiled: &Compiled) -> bool {
    let (mut said, mut has_warned) = (HashSet::from([""]), false);
    for object in compiled.objects().iter().filter(|object| said.insert(&object.diagnostics)) {
        let text = format!("{}: the compiler says\n{}", object.name, object.diagnostics);
        let is_warning = object.diagnostics.contains("warning: ");
        if is_warning {
            terminal::warning(text)
        } else {
            terminal::note(text)
        }
        has_warned |= is_warning;
    }
    has_warned
}

fn options(request: &Request) -> Outcome<Options> {
    let (flags, lto) = (&request.bitcode, &request.lto);
    let mut options = Options::default();
    options.clang.clone_from(&flags.clang);
    options.lld.clone_from(&flags.lld);
    if !flags.no_cache {
        options.cache = cache_location::cache(flags.cache_dir.as_deref())?;
        options.remote_cache = flags
            .remote_cache
            .clone()
            .map_or_else(cache_location::remote_cache_in_environment, Ok)?;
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
    options.jobserver = inherited_jobserver();
    Ok(options)
}

/// The jobserver of make, ninja or Cargo.
#[expect(unsafe_code, reason = "make hands it over as open file descriptors")]
fn inherited_jobserver() -> Option<jobserver::Client> {
    // SAFETY: this process has opened no pipe of its own, so descriptors that are pipes were
    // inherited. The client checks that they are pipes, and works on copies.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
}

/// A program's path, a CMake list, or shell words. No shell is run.
fn launcher_words(command: &OsStr) -> Outcome<Vec<OsString>> {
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
    let words = words.ok_or_else(|| Failure::Usage("--launcher: a quote is not closed".into()))?;
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

fn save(compiled: &Compiled, output: &Path) -> Outcome {
    let folder = output.with_added_extension("objects");
    fs::create_dir_all(&folder).map_err(|error| output::cannot_write(&folder, error))?;
    for (number, object) in compiled.objects().iter().enumerate() {
        let stem = Path::new(&object.name).file_stem().unwrap_or_default().to_string_lossy();
        let stem: String = stem.replace(' ', "-").chars().take(60).collect();
        output::write_file(&folder.join(format!("{number}-{stem}.o")), &object.bytes)?;
    }
    Ok(())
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
