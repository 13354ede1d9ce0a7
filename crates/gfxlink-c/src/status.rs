//! `gfxlink_status`.

use std::ffi::{CStr, c_int};

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) enum Status {
    Ok,
    Refused,
    BadOption,
    NullArgument,
    WrongState,
    OutOfRange,
    InternalError,
}

impl Status {
    /// It takes a number, since C may pass one that is no status.
    pub(crate) fn describe(status: c_int) -> &'static CStr {
        let texts = [
            (Self::Ok, c"success"),
            (Self::Refused, c"the link is refused"),
            (Self::BadOption, c"the options are wrong"),
            (Self::NullArgument, c"an argument is null"),
            (Self::WrongState, c"the link is not in a state for this call"),
            (Self::OutOfRange, c"an index or size is out of range"),
            (Self::InternalError, c"a bug in gfxlink"),
        ];
        let known = texts.into_iter().find(|&(known, _)| known as c_int == status);
        known.map_or(c"unknown status", |(_, text)| text)
    }
}
