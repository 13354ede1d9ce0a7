//! Writing a link's files: all of them, or none.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gfxlink_abi::sort::Sort;
use gfxlink_linker::{Image, WriteError};

use super::files::Files;
use super::request::Request;
use crate::observer::go_on;
use crate::output::{Inputs, Output};
use crate::{Error, Observer, Result};

/// Returns the code object if the request names no file for it.
pub(super) fn write(
    request: &Request<'_>,
    image: &Image<'_, '_>,
    files: &Files<'_>,
    read: &Inputs,
    observer: &dyn Observer,
) -> Result<Vec<u8>> {
    go_on(observer)?;
    let (output, bytes) = match &request.output {
        Some(path) => (Some(draft(path, image, read, observer)?), Vec::new()),
        None => (None, image.to_vec().map_err(Error::Refused)?),
    };
    let mut reports = Vec::new();
    if let Some(path) = &request.map {
        reports.push(Output::holding(path, image.map().as_bytes(), read)?);
    }
    if let Some(path) = &request.dependency_file {
        reports.push(Output::holding(path, &dependencies(request, files), read)?);
    }
    // Replacing an old output takes a thread some time as well.
    files.release_during(|| files.check_unchanged().and_then(|()| commit(output, reports)))?;
    Ok(bytes)
}

fn draft<'p>(
    path: &'p Path,
    image: &Image<'_, '_>,
    read: &Inputs,
    observer: &dyn Observer,
) -> Result<Output<'p>> {
    let output = Output::create(path, image.size(), read)?;
    let written = image.write(|offset, bytes| match observer.interrupted() {
        true => Err(io::ErrorKind::Interrupted.into()),
        false => output.write_at(offset, bytes),
    });
    match written {
        Ok(()) => Ok(output),
        Err(WriteError::Refused(report)) => Err(Error::Refused(report)),
        Err(error) => go_on(observer).and(Err(Error::io("write", path)(io::Error::other(error)))),
    }
}

fn commit(output: Option<Output<'_>>, reports: Vec<Output<'_>>) -> Result {
    let reports = reports.into_iter().map(|draft| (draft, true));
    let mut drafts: Vec<_> = reports.chain(output.map(|draft| (draft, false))).collect();
    // A stream can still fail, so it goes before any file is replaced.
    drafts.order_by(|(draft, _)| !draft.is_stream());
    for (draft, is_report) in drafts {
        match draft.commit() {
            // Whoever reads the map has seen enough of it, but still wants the output.
            Err(Error::ClosedPipe) if is_report => {}
            result => result?,
        }
    }
    Ok(())
}

/// A rule for make, and an empty one for each input so that removing it is no error.
fn dependencies(request: &Request<'_>, files: &Files<'_>) -> Vec<u8> {
    let escaped = |path: &Path| {
        let mut name = Vec::new();
        for &byte in path.as_os_str().as_bytes() {
            name.extend(match byte {
                b' ' | b'#' => Some(b'\\'),
                b'$' => Some(b'$'),
                _ => None,
            });
            name.push(byte);
        }
        name
    };
    let mut seen = std::collections::HashSet::new();
    let paths = files
        .paths()
        .chain(request.version_scripts.iter().chain(&request.lto.files).map(AsRef::as_ref));
    let names: Vec<_> = paths.filter(|path| seen.insert(*path)).map(escaped).collect();
    let mut text = escaped(request.output.as_deref().unwrap_or("a.out".as_ref()));
    text.push(b':');
    names.iter().for_each(|name| text.extend([b" \\\n ", &name[..]].concat()));
    text.push(b'\n');
    names.iter().for_each(|name| text.extend([b"\n", &name[..], b":\n"].concat()));
    text
}
