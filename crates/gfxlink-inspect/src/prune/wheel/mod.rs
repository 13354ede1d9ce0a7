//! Python wheels, and other zip files. A member that does not change keeps its compressed bytes.

mod record;
mod zip;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::task::{Job, Task};
use super::{Cause, Leftover, Refusal, Rewritten};
use crate::container::format::Format;
use crate::container::part::{Label, label};
use crate::device::aim::Aim;
use crate::device::names::NamedPath;
use zip::{Data, Member};

/// The start of AOTriton's compressed archives of kernels. Only their paths tell their GPU.
const AOTRITON_MAGIC: &[u8] = b"AKS2";

#[derive(Default)]
enum Change {
    #[default]
    None,
    Removed,
    /// The new contents, and their hash as `RECORD` has it.
    Replaced(Data<'static>, String),
}

pub(super) fn prune<'a>(task: &mut Task, bytes: &'a [u8]) -> Rewritten<'a> {
    let (members, comment) = zip::read(bytes)?;
    let jobs = members.iter().map(|member| Job {
        label: Label::Member(label(member.name)),
        inflates_to: member.data.size,
        part: member,
    });
    let mut changes = task.each(jobs.collect(), |task, it| task.member(|task| change(task, it)))?;
    if changes.iter().all(|change| matches!(change, Change::None)) {
        return Ok(None);
    }
    if !task.request.allow_empty {
        check_folders(task, &members, &changes)?;
    }
    for (at, member) in members.iter().enumerate() {
        if record::is_signature(member.name) {
            changes[at] = Change::Removed;
        }
    }
    if let Some(at) = record::find(&members)? {
        changes[at] = task.enter(Label::Member(label(members[at].name)), |task| {
            let text = record::update(&contents(task, &members[at])?, &members, &changes)?;
            Ok(Change::Replaced(members[at].data.replaced(&text.into())?, String::new()))
        })?;
    }
    let members = members.into_iter().zip(changes).filter_map(|(member, change)| match change {
        Change::None => Some(member),
        Change::Removed => None,
        Change::Replaced(data, _) => Some(Member { data, ..member }),
    });
    zip::write(members, comment).map(Some)
}

/// The loose files of a folder stand in for each other as a bundle's entries do, so one must stay.
fn check_folders(task: &mut Task, members: &[Member], changes: &[Change]) -> Result<(), Refusal> {
    let paths: Vec<_> = members.iter().map(|member| label(member.name)).collect();
    let (mut removed, mut served) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    for (path, change) in paths.iter().zip(changes).filter(|(path, _)| !path.ends_with('/')) {
        let Some(named) = NamedPath::of(path) else { continue };
        if matches!(change, Change::Removed) {
            removed.entry(named.folder).or_default().insert(named.to_string());
        } else if task.request.may_be_meant(&named) {
            served.insert(named.folder);
        }
    }
    match removed.into_iter().find(|(folder, _)| !served.contains(folder)) {
        Some((folder, gpus)) => {
            let label = Label::Member(if folder.is_empty() { "./" } else { folder }.into());
            task.enter(label, |_| Err(Cause::EmptiedFolder(gpus.into_iter().collect()).into()))
        }
        None => Ok(()),
    }
}

fn contents<'m>(task: &mut Task, member: &'m Member) -> Result<Cow<'m, [u8]>, Refusal> {
    match member.data.packed()? {
        Some(packed) => task.inflate(&packed).map(Cow::Owned),
        None => member.data.stored().map(Cow::Borrowed),
    }
}

fn change(task: &mut Task, member: &Member) -> Result<Change, Refusal> {
    let path = label(member.name);
    let named = NamedPath::of(&path);
    let is_for_others = named.as_ref().is_some_and(|named| !task.request.may_be_meant(named));
    let start = member.data.start()?;
    let format = match Format::of(&start) {
        Some(format) => format,
        None if is_for_others && start.starts_with(AOTRITON_MAGIC) => {
            let family = named.map(|named| named.to_string()).unwrap_or_default();
            task.remove_file(vec![(family, member.data.size)]);
            return Ok(Change::Removed);
        }
        None => {
            if is_for_others && member.data.size > 0 {
                task.note(Leftover::Data(member.data.size));
            }
            return Ok(Change::None);
        }
    };
    let bytes = contents(task, member)?;

    // A library finds its loose files by their names, so the name and the code must agree.
    if named.is_some() && matches!(format, Format::CodeObject | Format::Series | Format::Kpack) {
        let held = task.look_into(&bytes);
        match held.iter().any(|(id, _)| task.request.may_use(Aim::of(id))) || held.is_empty() {
            true => {}
            false if is_for_others => {
                task.remove_file(held);
                return Ok(Change::Removed);
            }
            false => return Ok(Change::None),
        }
    }
    Ok(match super::file(task, &bytes)? {
        Some(new) => Change::Replaced(member.data.replaced(&new)?, record::hash(&new)),
        None => Change::None,
    })
}
