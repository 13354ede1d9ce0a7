//! Writing the code objects inside binaries to a folder.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::observer::go_on;
use crate::output::Output;
use crate::scan::{self, Filter, Scan};
use crate::{Error, Observer, Result, Source};

/// A code object's new file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Written {
    /// Its path.
    pub path: PathBuf,
    /// Its size in bytes.
    pub size: usize,
}

/// A code object's number is known only at the end, and inflated ones are too large to keep. So
/// they wait in a file without a name, which even a kill cannot leave behind.
struct Spool<'p> {
    folder: &'p Path,
    file: Mutex<Option<File>>,
}

impl Spool<'_> {
    /// Returns the offset of the bytes.
    fn add(&self, bytes: &[u8]) -> io::Result<u64> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(
                fs::create_dir_all(self.folder)
                    .and_then(|()| tempfile::tempfile_in(self.folder))?,
            ),
        };
        let offset = file.stream_position()?;
        file.write_all(bytes).map(|()| offset)
    }

    fn get(&self, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = vec![0; size];
        file.as_ref().ok_or(io::ErrorKind::NotFound)?.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }
}

/// Writes each code object that has a wanted kernel to `folder`, which is made if need be.
pub fn extract(
    sources: &[Source<'_>],
    filter: &Filter,
    folder: &Path,
    observer: &dyn Observer,
) -> Scan<Written> {
    let spool = Spool { folder, file: Mutex::default() };
    let Scan { found, messages, inputs, .. } =
        scan::scan(sources, &filter.selection, observer, |object| {
            let is_wanted = filter.names.is_empty() || !filter.kernels(object)?.is_empty();
            Ok(is_wanted.then(|| (spool.add(object.bytes()), object.bytes().len())))
        });
    let mut scan = Scan { messages, inputs, ..Scan::default() };
    if !found.is_empty() && found.iter().all(|(_, spooled)| spooled.is_none()) {
        scan.messages.push(crate::Message::error("usage", filter.explain_emptiness()));
    }
    let write_all = || -> Result {
        let mut spooled = Vec::new();
        for (origin, (offset, size)) in
            found.into_iter().filter_map(|(origin, it)| Some((origin, it?)))
        {
            spooled.push((origin, offset.map_err(Error::io("write", folder))?, size));
        }
        let names = file_names(spooled.iter().map(|(origin, ..)| &*origin.target));
        names.iter().try_for_each(|name| scan.inputs.protect(&folder.join(name)))?;
        for ((origin, offset, size), name) in spooled.into_iter().zip(names) {
            go_on(observer)?;
            let path = folder.join(name);
            let bytes = spool.get(offset, size).map_err(Error::io("write", &path))?;
            Output::in_place_of(&path, &bytes, &scan.inputs)?.commit()?;
            scan.found.push((origin, Written { path, size }));
        }
        Ok(())
    };
    if let Err(error) = write_all() {
        scan.messages.extend(error.messages());
    }
    scan
}

/// `gfx90a_xnack-.co` for a target's only code object, else `gfx90a_xnack-.1.co` and so on. An
/// unknown processor's name comes from the file, so nothing but harmless characters is kept.
fn file_names<'a>(targets: impl Iterator<Item = &'a str>) -> Vec<String> {
    let is_harmless = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-".contains(c);
    let stems: Vec<_> = targets.map(|target| target.replace(|c| !is_harmless(c), "_")).collect();
    let mut tallies = HashMap::<&str, (usize, usize)>::new();
    stems.iter().for_each(|stem| tallies.entry(stem).or_default().1 += 1);
    let names = stems.iter().map(|stem| {
        let (number, total) = tallies.entry(stem).or_default();
        *number += 1;
        let digits = total.ilog10() as usize + 1;
        if *total == 1 { format!("{stem}.co") } else { format!("{stem}.{number:0digits$}.co") }
    });
    names.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_distinct_and_never_paths() {
        let targets = ["gfx900", "gfx90a:xnack-", "gfx900", "gfx/../../x", "gfx\\..\\..\0x"];
        let expected = [
            "gfx900.1.co",
            "gfx90a_xnack-.co",
            "gfx900.2.co",
            "gfx_______x.1.co",
            "gfx_______x.2.co",
        ];
        assert_eq!(super::file_names(targets.into_iter()), expected);
    }
}
