//! `gfxlink_link`: what has been added, and then what came of it.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::fmt::Display;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use gfxlink_driver::link::{Request, link};
use gfxlink_driver::{Error, Source};

use crate::kernel::{Kernel, c_string};
use crate::status::Status;

/// A request borrows its bytes, so it is put together only for the link itself.
enum Added {
    Bytes(String, Vec<u8>),
    File(PathBuf),
    Words(Vec<OsString>),
}

#[derive(Default)]
pub(crate) struct Link {
    added: Vec<Added>,
    /// The options so far, to try further ones on.
    options: Request<'static>,
    /// `None` until it is finished.
    kernels: Option<Vec<Kernel>>,
    code: Option<Vec<u8>>,
    log: CString,
}

impl Link {
    pub(crate) fn add_bytes(&mut self, name: &OsStr, bytes: &[u8]) -> Result<(), Status> {
        self.change(|this| {
            this.added.push(Added::Bytes(name.display().to_string(), bytes.into()));
            Ok(())
        })
    }

    pub(crate) fn add_file(&mut self, path: &OsStr) -> Result<(), Status> {
        self.change(|this| {
            this.added.push(Added::File(path.into()));
            Ok(())
        })
    }

    pub(crate) fn add_options(&mut self, words: &[&OsStr]) -> Result<(), Status> {
        self.change(|this| {
            let mut options = this.options.clone();
            options.add_args(words).map_err(|error| this.bad_option(&error))?;
            this.options = options;
            this.added.push(Added::Words(words.iter().map(Into::into).collect()));
            Ok(())
        })
    }

    pub(crate) fn finish(&mut self) -> Result<(), Status> {
        self.change(|this| {
            this.kernels = Some(Vec::new());
            let added = mem::take(&mut this.added);
            let request = request(&added).map_err(|error| this.bad_option(&error))?;
            let done = link(&request, &());
            this.write_log(done.messages());
            this.kernels = Some(done.kernels.iter().map(Kernel::from).collect());
            this.code = Some(done.result.map_err(|error| match error {
                Error::Usage(_) => Status::BadOption,
                _ => Status::Refused,
            })?);
            Ok(())
        })
    }

    pub(crate) fn code(&self) -> Result<&[u8], Status> {
        self.code.as_deref().ok_or(Status::WrongState)
    }

    pub(crate) fn kernels(&self) -> Result<&[Kernel], Status> {
        self.kernels.as_deref().ok_or(Status::WrongState)
    }

    pub(crate) fn log(&self) -> &CStr {
        &self.log
    }

    /// Works on a link that is not finished. A panic stops here.
    fn change(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Status>) -> Result<(), Status> {
        if self.kernels.is_some() {
            return Err(Status::WrongState);
        }
        catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref().copied()).unwrap_or("a panic");
            self.write_log([format_args!("error: a bug in gfxlink: {text}")]);
            Err(Status::InternalError)
        })
    }

    fn bad_option(&mut self, error: &Error) -> Status {
        self.write_log(error.messages());
        Status::BadOption
    }

    fn write_log(&mut self, messages: impl IntoIterator<Item = impl Display>) {
        let mut log = self.log.to_string_lossy().into_owned();
        log.extend(messages.into_iter().map(|message| format!("{message}\n")));
        self.log = c_string(&log);
    }
}

fn request(added: &[Added]) -> Result<Request<'_>, Error> {
    let mut request = Request::new();
    for item in added {
        match item {
            Added::Bytes(name, bytes) => request.add_input(Source::bytes(name, bytes)),
            Added::File(path) => request.add_input(path.as_path().into()),
            Added::Words(words) => request.add_args(words)?,
        }
    }
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No input is known to cause one, so C cannot test this.
    #[test]
    fn a_panic_becomes_a_status_and_a_line_of_the_log() {
        let (mut link, number) = (Link::default(), std::hint::black_box(2));
        assert!(matches!(link.change(|_| panic!("first")), Err(Status::InternalError)));
        assert!(matches!(link.change(|_| panic!("number {number}")), Err(Status::InternalError)));
        let log = c"error: a bug in gfxlink: first\nerror: a bug in gfxlink: number 2\n";
        assert_eq!(link.log(), log);
    }
}
