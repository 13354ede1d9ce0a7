//! Tells a link's inputs from a finished binary, and makes links of them.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;

use gfxlink_inspect::container::{self, Found, Skipped};
use tempfile::TempDir;

use super::Args;
use crate::binaries::Origin;
use crate::failure::{Failure, Outcome};
use crate::{input, words};

/// One link to analyse.
#[derive(Default)]
pub(super) struct Job {
    pub(super) words: Vec<OsString>,
    /// Holds device code that was taken out of host objects.
    folder: Option<TempDir>,
    /// For each file in the folder, the host object that it came from.
    hosts: HashMap<String, String>,
}

impl Job {
    pub(super) fn restore_name(&self, file: &mut String) {
        if let Some(host) = self.hosts.get(file) {
            file.clone_from(host);
        }
    }

    fn add_embedded(&mut self, host: String, bytes: &[u8]) -> std::io::Result<()> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(TempDir::new()?),
        };
        let path = folder.path().join(format!("{}.o", self.hosts.len()));
        fs::write(&path, bytes)?;
        self.hosts.insert(path.display().to_string(), host);
        self.words.push(path.into());
        Ok(())
    }
}

/// The links that the arguments describe, or `None` if they name anything that is linked already.
///
/// Device objects, bitcode and their archives make one link. Host objects hold device code for any
/// number of targets, and make a link for each.
pub(super) fn find(args: &Args) -> Outcome<Option<Vec<Job>>> {
    let mut by_target = BTreeMap::<String, Job>::new();
    let (mut direct, mut is_link) = (Vec::new(), !args.link_words.is_empty());
    for path in &args.files {
        // A pipe can be read only once, and a folder is no input of a link.
        if !path.is_file() {
            is_link |= path.as_os_str().as_encoded_bytes().starts_with(b"@");
            direct.push(path.into());
            continue;
        }
        let mut is_direct = false;
        for (place, found) in container::unlinked(&input::open(path)?, &args.selection.options()) {
            let target = place.steps.last().and_then(|id| Some(&id[id.find("gfx")?..]));
            match (found, target) {
                (Found::Code(None), _) => return Ok(None),
                (Found::Code(Some(bytes)), Some(target)) => {
                    let job = by_target.entry(target.into()).or_default();
                    if args.selection.includes(target) {
                        let added =
                            job.add_embedded(Origin::new(path, &place, String::new()).file, &bytes);
                        added.map_err(|error| {
                            Failure::at(path, format_args!("cannot unpack: {error}"))
                        })?;
                    }
                }
                (Found::Code(_) | Found::Skipped(Skipped::ThinMember(_)), _)
                    if place.steps.is_empty() =>
                {
                    is_direct = true
                }
                (Found::Unreadable(cause), _)
                    if place.members.is_empty() && place.steps.is_empty() =>
                {
                    return Err(Failure::at(path, cause));
                }
                (Found::Unreadable(_), _) => return Ok(None),
                _ => {}
            }
        }
        is_link |= is_direct;
        direct.extend(is_direct.then(|| path.into()));
    }
    direct.extend(args.link_words.iter().cloned());
    if by_target.is_empty() {
        return Ok(is_link.then(|| vec![Job { words: direct, ..Job::default() }]));
    }
    let targets = words::list(by_target.keys());
    by_target.retain(|_, job| !job.words.is_empty());
    if by_target.is_empty() {
        return Err(Failure::Error(format!("these inputs are for {targets}")));
    }
    let jobs = by_target.into_iter().map(|(target, mut job)| {
        job.words.extend(driver_words(&target).map(OsString::from));
        job.words.extend(direct.iter().cloned());
        job
    });
    Ok(Some(jobs.collect()))
}

/// What clang tells the linker of a target, so that the objects are the real link's, from its cache.
fn driver_words(target: &str) -> impl Iterator<Item = String> {
    let mut parts = target.split(':');
    let processor = format!("-plugin-opt=mcpu={}", parts.next().unwrap_or_default());
    let features = parts.filter_map(|feature| {
        let (name, sign) = feature.split_at_checked(feature.len().checked_sub(1)?)?;
        Some(format!("-plugin-opt=-mattr={sign}{name}"))
    });
    std::iter::once(processor).chain(features)
}
