//! `gfxlink link`: from ld's command line to a code object.

use std::ffi::OsString;
use std::io::{self, Write};
use std::time::Duration;

use gfxlink_abi::names::demangle;
use gfxlink_driver::link::{Kernel, Link, Printing, Request, help, link};
use gfxlink_driver::{Error, Severity};
use serde_json::{Value, json};

use crate::failure::{Outcome, conclude};
use crate::table::{Column, Table};
use crate::watcher::Watcher;
use crate::{process, terminal};

const USAGE: &str = "Link objects, archives and bitcode into a code object for an AMD GPU.

Usage: gfxlink link [FLAGS] INPUT... -o OUTPUT
       ld-gfxlink [FLAGS] INPUT... -o OUTPUT

An INPUT is an object, an archive, bitcode, or @FILE for the words in FILE.";

const EXAMPLES: &str = "Examples:
  gfxlink link main.o flux.o -Llib -lphysics -o program.hsaco --verbose

To pass a flag through clang, write -Xoffload-linker before it (-Wl, for OpenCL or plain C):
  clang++ -fgpu-rdc --hip-link *.o -o app $(gfxlink flags) -Xoffload-linker --verbose";

#[derive(clap::Args)]
#[command(disable_help_flag = true, after_long_help = format!("{}\n{EXAMPLES}", help()))]
pub(crate) struct Args {
    /// Inputs and flags, as for ld
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "INPUT|FLAG")]
    words: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Outcome {
    run_words(args.words)
}

pub(crate) fn run_words(words: Vec<OsString>) -> Outcome {
    let mut request = Request::new();
    request.output = Some("a.out".into());
    request.add_args(words)?;
    let printing = request.printing;
    if printing.help {
        return print(&format!("{USAGE}\n\n{}\n{EXAMPLES}\n", help()));
    }
    if printing.version {
        // Build systems look for these words before they pass GNU flags.
        print(concat!("gfxlink ", env!("CARGO_PKG_VERSION"), " (compatible with GNU linkers)\n"))?;
        if printing.only_version || !request.has_inputs() {
            return Ok(());
        }
    }
    request.jobserver = process::inherited_jobserver();
    request.omits_kernels = !printing.verbose && !printing.json;

    let done = Watcher::watch(|watcher| link(&request, watcher));
    let errors = match done.result {
        Ok(_) => Vec::new(),
        Err(error @ (Error::Usage(_) | Error::ClosedPipe)) => return Err(error.into()),
        Err(ref error) => error.messages(),
    };
    conclude(&errors, false, || match request.output {
        _ if printing.json => print_json(&done, printing),
        Some(output) if output.as_os_str() == "-" => {
            Ok(print_tables(&done, printing, &mut io::stderr())?)
        }
        _ => Ok(print_tables(&done, printing, &mut terminal::stdout())?),
    })
}

fn print(text: &str) -> Outcome {
    let mut out = terminal::stdout();
    out.write_all(text.as_bytes())?;
    Ok(out.flush()?)
}

fn print_json(done: &Link, printing: Printing) -> Outcome {
    let seconds =
        |&(phase, time): &(_, Duration)| json!({"phase": phase, "seconds": time.as_secs_f64()});
    let mut diagnostics = done.messages();
    diagnostics.retain(|message| message.severity != Severity::Note);
    crate::json::print(&json!({
        "linked": done.result.is_ok(),
        "target": done.target.map(|target| target.to_string()),
        "kernels": done.kernels,
        "diagnostics": diagnostics,
        "phases": printing.time.then(|| done.phases.iter().map(seconds).collect::<Value>()),
    }))
}

fn print_tables(done: &Link, printing: Printing, out: &mut impl Write) -> io::Result<()> {
    if let Some(target) = done.target.filter(|_| printing.verbose) {
        writeln!(out, "Linked for {target}:")?;
        print_kernels(&done.kernels, out)?;
    }
    if printing.time {
        let mut table = Table::new([Column::left("PHASE"), Column::right("MS")]);
        let total = ("total", done.phases.iter().map(|phase| phase.1).sum());
        for (phase, time) in done.phases.iter().chain([&total]) {
            table.row([phase.to_string(), format!("{:.2}", time.as_secs_f64() * 1e3)]);
        }
        table.print(out)?;
    }
    out.flush()
}

fn print_kernels(kernels: &[Kernel], out: &mut impl Write) -> io::Result<()> {
    let figures =
        ["VGPRS", "AGPRS", "SGPRS", "LDS", "SCRATCH", "WORKGROUP", "WAVES"].map(Column::right);
    let mut table = Table::new([Column::left("KERNEL").elastic()].into_iter().chain(figures));
    let at_least =
        |bytes: u32, is_dynamic: bool| format!("{bytes}{}", if is_dynamic { "+" } else { "" });
    for kernel in kernels {
        table.row([
            demangle(&kernel.name).into_owned(),
            kernel.vgprs.to_string(),
            kernel.agprs.to_string(),
            kernel.sgprs.to_string(),
            at_least(kernel.lds, kernel.dynamic_lds),
            at_least(kernel.scratch, kernel.dynamic_stack),
            kernel.max_workgroup_size.to_string(),
            kernel.occupancy.to_string(),
        ]);
    }
    table.print(out)
}
