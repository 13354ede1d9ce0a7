//! What a link prints: diagnostics, a row for each kernel, and the time of each phase.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use gfxlink_abi::names::demangle;
use gfxlink_linker::{Analysis, Diagnostic, Input, Kernel, Report, Severity};
use serde_json::{Value, json};

use super::request::Request;
use crate::failure::{Failure, Outcome};
use crate::table::{Column, Table};
use crate::{terminal, words};

pub(super) struct Timings {
    last: Instant,
    phases: Vec<(&'static str, Duration)>,
}

impl Timings {
    pub(super) fn new(start: Instant) -> Self {
        Self { last: start, phases: Vec::new() }
    }

    pub(super) fn lap(&mut self, phase: &'static str) {
        let time = self.last.elapsed();
        self.add(&[(phase, time)]);
    }

    pub(super) fn add(&mut self, phases: &[(&'static str, Duration)]) {
        self.phases.extend(phases);
        self.last = Instant::now();
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let mut table = Table::new([Column::left("PHASE"), Column::right("MS")]);
        let total = ("total", self.phases.iter().map(|phase| phase.1).sum());
        for (phase, time) in self.phases.iter().chain([&total]) {
            table.row([phase.to_string(), format!("{:.2}", time.as_secs_f64() * 1e3)]);
        }
        table.print(out)
    }
}

/// Prints all that was asked for, and fails if the link is refused.
pub(super) fn conclude(
    request: &Request,
    inputs: &[Input<'_>],
    analysis: Option<&Analysis<'_>>,
    report: &Report,
    timings: &Timings,
) -> Outcome {
    print_diagnostics(report);
    let is_fatal = request.is_stopped_by_warnings(report);
    if is_fatal && !report.is_refusal() {
        terminal::error("the link has warnings, and --fatal-warnings makes them errors");
    }
    let is_linked = !is_fatal && !report.is_refusal();
    let kernels = analysis.map_or(&[][..], Analysis::kernels);
    let print_tables = |mut out: &mut dyn Write| {
        if let Some(analysis) = analysis.filter(|_| request.verbose) {
            writeln!(out, "Linked for {}:", analysis.target())?;
            print_kernels(kernels, &mut out)?;
        }
        if request.time {
            timings.print(&mut out)?;
        }
        out.flush().map_err(Failure::from)
    };
    let printed = if request.json {
        let seconds =
            |&(phase, time): &(_, Duration)| json!({"phase": phase, "seconds": time.as_secs_f64()});
        crate::json::print(&json!({
            "linked": is_linked,
            "target": analysis.map(|analysis| analysis.target().to_string()),
            "kernels": kernels.iter().map(|kernel| kernel_json(kernel, inputs)).collect::<Value>(),
            "diagnostics": report.diagnostics().iter().map(diagnostic_json).collect::<Value>(),
            "phases": request.time.then(|| timings.phases.iter().map(seconds).collect::<Value>()),
        }))
    } else if request.output.as_os_str() == "-" {
        print_tables(&mut io::stderr())
    } else {
        print_tables(&mut terminal::stdout())
    };
    if is_linked { printed } else { Err(Failure::Reported) }
}

/// Prints a refusal that came before there were objects to link.
pub(super) fn refuse(request: &Request, report: &Report) -> Failure {
    let concluded = conclude(request, &[], None, report, &Timings::new(Instant::now()));
    concluded.err().unwrap_or(Failure::Reported)
}

pub(crate) fn print_diagnostics(report: &Report) {
    for diagnostic in report.diagnostics() {
        match diagnostic.severity {
            Severity::Error => terminal::error(diagnostic),
            Severity::Warning => terminal::warning(diagnostic),
        }
    }
    for (severity, noun) in [(Severity::Warning, "more warning"), (Severity::Error, "more error")] {
        if let omitted @ 1.. = report.omitted(severity) {
            terminal::note(format_args!(
                "{}; --error-limit=0 shows all",
                words::count(omitted, noun)
            ));
        }
    }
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
            at_least(kernel.stack, kernel.dynamic_stack),
            kernel.max_workgroup_size.to_string(),
            kernel.waves.to_string(),
        ]);
    }
    table.print(out)
}

fn kernel_json(kernel: &Kernel, inputs: &[Input<'_>]) -> Value {
    json!({
        "name": kernel.name,
        "file": inputs[kernel.input].name(),
        "finished": kernel.finished,
        "vgprs": kernel.vgprs,
        "agprs": kernel.agprs,
        "sgprs": kernel.sgprs,
        "lds": kernel.lds,
        "dynamic_lds": kernel.dynamic_lds,
        "scratch": kernel.stack,
        "dynamic_stack": kernel.dynamic_stack,
        "barriers": kernel.barriers,
        "wave_size": kernel.mode.wave_size.lanes(),
        "max_workgroup_size": kernel.max_workgroup_size,
        "vgpr_budget": kernel.vgpr_budget,
        "occupancy": kernel.waves,
    })
}

fn diagnostic_json(diagnostic: &Diagnostic) -> Value {
    json!({
        "severity": if diagnostic.severity == Severity::Error { "error" } else { "warning" },
        "cause": diagnostic.cause.name(),
        "kernel": diagnostic.kernel,
        "message": diagnostic.to_string(),
    })
}
