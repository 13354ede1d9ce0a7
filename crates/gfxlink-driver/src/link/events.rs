//! What happens while bitcode is compiled, as progress and messages.

use gfxlink_abi::names::demangle;
use gfxlink_codegen::Event;

use super::log::Log;
use crate::words::shown;
use crate::{Message, Progress};

impl gfxlink_codegen::Observer for Log<'_> {
    fn event(&self, event: Event<'_>) {
        let detail = |text: std::fmt::Arguments<'_>| {
            if self.is_verbose {
                self.add(Message::note("compiler", shown(text.to_string())));
            }
        };
        let warn = |cause, text: String| self.add(Message::warning(cause, text));
        let warn_of_code = |text: String| self.add_about_code(Message::warning("compiler", text));
        match event {
            Event::Queued(count) => self.observer.progress(Progress::UnitsQueued(count)),
            Event::Finished => self.observer.progress(Progress::UnitFinished),
            Event::Started { processor, compiler } => {
                detail(format_args!("generating code for {processor} with {}", compiler.display()));
            }
            Event::Compiling { unit, reason } => {
                self.observer.progress(Progress::UnitStarted(unit));
                detail(format_args!("compiling {unit}: {reason}"));
            }
            Event::Reused(unit) => detail(format_args!("reusing {unit} from the cache")),
            Event::Tightening { kernel, registers, budget } => detail(format_args!(
                "kernel `{}` needs {registers} registers and may have {budget}: tightening its \
                 functions",
                demangle(kernel)
            )),
            Event::CompiledWhole(cause) => warn_of_code(format!(
                "the program is compiled whole, so every edit recompiles all of it: {cause}\n\
                 help: --whole-program=always skips this warning"
            )),
            Event::CompiledTogether(cause) => warn_of_code(format!(
                "the code that kernels share is compiled whole, so an edit to any of it \
                 recompiles all: {cause}\n\
                 help: --whole-program=never shows the full error; =always skips this warning"
            )),
            Event::NoLld(clang) => warn(
                "compiler",
                format!(
                    "{} has no ld.lld beside it, so the program is cut at files. Calls between \
                 files are not inlined, and kernels need more registers and scratch than \
                 with LTO\n\
                 help: install the lld of that version, or name it with --lld=PATH; \
                 --partition=file skips this warning",
                    shown(clang)
                ),
            ),
            Event::LtoOptionsIgnored => warn(
                "compiler",
                "without an ld.lld, the options that only LTO takes have no effect\n\
                 help: name one with --lld=PATH"
                    .into(),
            ),
            Event::RemoteCacheFailed(cache, error) => warn(
                "cache",
                format!(
                    "cannot use the remote cache at {cache}, so the link goes on without it: \
                 {error}"
                ),
            ),
            Event::CacheFailed(error) => warn(
                "cache",
                format!("cannot write to the cache: {error}\nhelp: use --cache-dir or --no-cache"),
            ),
            _ => {}
        }
    }

    fn interrupted(&self) -> bool {
        self.observer.interrupted()
    }
}
