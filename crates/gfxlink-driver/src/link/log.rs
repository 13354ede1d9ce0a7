//! A link's warnings and notes, as they arise.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use gfxlink_linker::Report;

use super::request::Request;
use crate::{Error, Message, Observer, Result, Severity};

pub(super) struct Log<'s> {
    pub(super) observer: &'s dyn Observer,
    pub(super) is_verbose: bool,
    hides_warnings: bool,
    are_warnings_fatal: bool,
    has_warned_of_code: AtomicBool,
    messages: Mutex<Vec<Message>>,
}

impl<'s> Log<'s> {
    pub(super) fn new(request: &Request<'_>, observer: &'s dyn Observer) -> Self {
        let log = Self {
            observer,
            is_verbose: request.printing.verbose,
            hides_warnings: request.no_warnings,
            are_warnings_fatal: request.fatal_warnings && !request.no_warnings,
            has_warned_of_code: AtomicBool::new(false),
            messages: Mutex::default(),
        };
        request.warnings.iter().for_each(|warning| log.add(warning.clone()));
        log
    }

    /// For what concerns the flags or the machine, which is never fatal.
    pub(super) fn add(&self, message: Message) {
        if !self.hides_warnings || message.severity == Severity::Note && message.cause != "omitted"
        {
            self.observer.message(&message);
            self.messages.lock().unwrap_or_else(PoisonError::into_inner).push(message);
        }
    }

    /// For what concerns the program.
    pub(super) fn add_about_code(&self, message: Message) {
        self.has_warned_of_code.fetch_or(message.severity == Severity::Warning, Ordering::Relaxed);
        self.add(message);
    }

    pub(super) fn add_warnings(&self, report: &Report) {
        let warnings = Message::of_report(report, gfxlink_linker::Severity::Warning);
        warnings.into_iter().for_each(|warning| self.add_about_code(warning));
    }

    /// Carries out `--fatal-warnings`.
    pub(super) fn checkpoint(&self) -> Result {
        let is_stopped = self.are_warnings_fatal && self.has_warned_of_code.load(Ordering::Relaxed);
        if is_stopped { Err(Error::FatalWarnings) } else { Ok(()) }
    }

    pub(super) fn into_messages(self) -> Vec<Message> {
        self.messages.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
