//! The runtime's choice, applied to all that some files hold.
//!
//! The code is first sorted into sets of alternatives, of which a GPU needs one. A bundle is such
//! a set. So are the images of a host file, the entries for one bundle in all kpack archives, and
//! the files in one folder that are named for GPUs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};
use gfxlink_abi::sort::Sort;
use serde::{Serialize, Serializer};

use super::aim::{self, Aim, Fit};
use super::names::NamedPath;
use super::release::{self, Need};
use super::{Device, Release};
use crate::check::Severity;
use crate::container::{Entry, Found, Packing, Place, Skipped};

/// One thing that a walk has found in a file.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// The file's path.
    pub file: String,
    /// Whether the user named the file itself, and not a folder above it.
    pub is_named: bool,
    /// Where it is in the file.
    pub place: Place,
    /// What it is. A code object is given by its index among the [`Code`]s.
    pub found: Found<usize>,
}

/// What a survey needs to know of a code object.
#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    /// The target in its header.
    pub target: &'a str,
    /// The code object version.
    pub version: u8,
    /// The mangled names of its kernels.
    pub kernels: &'a [String],
}

/// The kind of a [`Gap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GapRule {
    /// Nothing suits the device.
    NoCode,
    /// What suits it needs a later release of ROCm.
    Release,
    /// The runtime picks an entry that it then cannot load.
    WrongEntry,
    /// The files do not tell.
    Unknown,
}

impl GapRule {
    /// A name that stays the same in later releases, such as `no-code`.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoCode => "no-code",
            Self::Release => "rocm-release",
            Self::WrongEntry => "wrong-entry",
            Self::Unknown => "device-unknown",
        }
    }
}

impl Serialize for GapRule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A bundle that a device gets no code from, or may not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// An error if the kernels are sure to be lost.
    pub severity: Severity,
    /// The kind.
    pub rule: GapRule,
    /// What is wrong.
    pub message: String,
    /// The path, then any members in brackets.
    pub file: String,
    /// The way to the bundle within that.
    pub place: String,
    /// The device.
    pub device: Device,
    /// The targets that there is code for.
    pub targets: Vec<String>,
    /// The mangled names of the kernels that are lost.
    pub kernels: Vec<String>,
}

/// How one device fares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// The device.
    pub device: Device,
    /// The features that were left out of its name.
    pub assumed: Vec<&'static str>,
    /// How many bundles have code for it.
    pub served: usize,
    /// How many of those have it as SPIR-V.
    pub from_spirv: usize,
    /// For each file, how many of its bundles have none.
    pub files: BTreeMap<String, usize>,
}

/// What some files have for some devices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Survey {
    /// The release that the devices are held to.
    pub rocm: Option<Release>,
    /// How many bundles, and other sets of alternatives, there are.
    pub bundles: usize,
    /// How each device fares.
    pub devices: Vec<Tally>,
    /// The bundles that fail a device, in the order of the files.
    #[serde(skip)]
    pub gaps: Vec<Gap>,
    /// The indices of the code objects that any of the devices is given.
    #[serde(skip)]
    pub picked: BTreeSet<usize>,
}

/// Who chooses among a set of alternatives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Chooser {
    Hip,
    Kpack,
    /// A linker, OpenMP's runtime or a library's own loader, which takes all that suits.
    Loader,
    /// A program that keeps code objects in its data, and may do without.
    Program,
}

struct Set<'a> {
    chooser: Chooser,
    file: String,
    place: String,
    options: Vec<Alternative<'a>>,
}

struct Alternative<'a> {
    id: &'a str,
    aim: Aim<'a>,
    entry: Option<&'a Entry>,
    found: &'a Found<usize>,
    code: Option<&'a Code<'a>>,
}

type Failure = (GapRule, String);

/// Finds what each device is given by each bundle, under a release of ROCm or the latest.
pub fn survey(
    sightings: &[Sighting],
    code: &[Code],
    devices: &[Device],
    rocm: Option<Release>,
) -> Survey {
    let sets = sets(sightings, code);
    let tallies = devices.iter().map(|&device| Tally {
        device,
        assumed: device.assumed(),
        served: 0,
        from_spirv: 0,
        files: BTreeMap::new(),
    });
    let (mut tallies, mut gaps, mut picked) =
        (tallies.collect::<Vec<_>>(), vec![], BTreeSet::new());
    for set in &sets {
        for tally in &mut tallies {
            match set.choose(tally.device, rocm) {
                Ok(chosen) => {
                    tally.served += 1;
                    tally.from_spirv += usize::from(chosen[0].aim == Aim::SpirV);
                    gaps.extend(chosen[0].doubt().map(|doubt| set.gap(tally.device, doubt)));
                    picked.extend(chosen.iter().filter_map(|it| match it.found {
                        Found::Code(index) => Some(*index),
                        _ => None,
                    }));
                }
                Err(failure) => {
                    *tally.files.entry(set.file.clone()).or_default() += 1;
                    gaps.push(set.gap(tally.device, failure));
                }
            }
        }
    }
    if !sets.iter().any(|set| set.chooser == Chooser::Kpack) {
        gaps.extend(sightings.iter().flat_map(|sighting| without_archives(sighting, devices)));
    }
    Survey { rocm, bundles: sets.len(), devices: tallies, gaps, picked }
}

/// A gap for each device if this is a library's reference to kpack archives.
fn without_archives(sighting: &Sighting, devices: &[Device]) -> Vec<Gap> {
    let Found::Skipped(Skipped::KpackReference(paths)) = &sighting.found else { return vec![] };
    let message = format!("its code is in kpack archives; check them too: {}", paths.join(", "));
    let (file, place) = (sighting.with_members(&sighting.place.members), String::new());
    let set = Set { chooser: Chooser::Kpack, file, place, options: Vec::new() };
    devices.iter().map(|&device| set.gap(device, (GapRule::Unknown, message.clone()))).collect()
}

impl Sighting {
    fn with_members(&self, members: &[String]) -> String {
        members.iter().fold(self.file.clone(), |file, member| format!("{file}({member})"))
    }

    /// Its folder, if it is a loose file that was not asked for, and whose path names a GPU.
    fn folder_of_alternatives(&self) -> Option<String> {
        match self.place.members.split_last() {
            Some((member, outer)) => {
                let folder = NamedPath::of(member)?.folder;
                let folder = if folder.is_empty() { "./" } else { folder };
                Some(format!("{}({folder})", self.with_members(outer)))
            }
            None if self.is_named => None,
            None => Some(NamedPath::of(&self.file)?.folder.into()),
        }
    }
}

fn sets<'a>(sightings: &'a [Sighting], code: &'a [Code]) -> Vec<Set<'a>> {
    let (mut sets, mut open) = (Vec::<Set>::new(), HashMap::new());
    for sighting in sightings {
        let Sighting { place: Place { members, steps, entry }, found, .. } = sighting;
        let code = if let Found::Code(index) = found { code.get(*index) } else { None };
        let Some(id) = entry.as_ref().map(|entry| &*entry.id).or(code.map(|code| code.target))
        else {
            continue;
        };
        let way = &steps[..entry.as_ref().map_or(steps.len(), |entry| entry.depth)];
        let folder = way.is_empty().then(|| sighting.folder_of_alternatives()).flatten();
        let file = sighting.with_members(members);
        let (chooser, file, place) = match (entry.as_ref().map(|entry| &entry.packing), folder) {
            (Some(Packing::Kpack(bundle)), _) => (Chooser::Kpack, file, bundle.clone()),
            (_, Some(folder)) => (Chooser::Loader, folder, "the files named for GPUs".into()),
            (Some(Packing::Bundle | Packing::Compressed(_)), _) => {
                (Chooser::Hip, file, way.join(", "))
            }
            (None, _) if !way.is_empty() => (Chooser::Program, file, String::new()),
            _ => (Chooser::Loader, file, String::new()),
        };
        let home = if chooser == Chooser::Kpack { String::new() } else { file.clone() };
        let at = open.entry((chooser, home, place.clone())).or_insert(sets.len());
        // An archive may have two members of one name.
        let last = sets.get(*at).and_then(|set| set.options.last()?.entry);
        if chooser == Chooser::Hip && last.map(|it| it.index) >= entry.as_ref().map(|it| it.index) {
            *at = sets.len();
        }
        if *at == sets.len() {
            sets.push(Set { chooser, file, place, options: Vec::new() });
        }
        let entry = entry.as_ref();
        sets[*at].options.push(Alternative { id, aim: Aim::of(id), entry, found, code });
    }
    let is_foreign =
        |it: &Alternative| it.aim == Aim::Other && it.code.is_none() && !it.id.is_empty();
    sets.retain(|set| !set.options.iter().all(is_foreign));
    sets
}

impl<'a> Set<'a> {
    /// What the device is given: at least one alternative.
    fn choose(
        &self,
        device: Device,
        rocm: Option<Release>,
    ) -> Result<Vec<&Alternative<'a>>, Failure> {
        let fit = |it: &Alternative| match (self.chooser, it.aim.fit(device.target())?) {
            (Chooser::Hip, _) if !aim::is_for_hip(it.id) => None,
            (Chooser::Kpack, Fit::SpirV) => None,
            (_, fit) => Some(fit),
        };
        let mut suited: Vec<_> =
            self.options.iter().filter_map(|it| Some((fit(it)?, it))).collect();
        let features =
            |id: &str| if self.chooser == Chooser::Kpack { id.matches(':').count() } else { 0 };
        suited.order_by(|&(fit, it)| (fit, Reverse(features(it.id))));
        let unmet = |need: Option<Need>| {
            let ((what, first), rocm) = need.zip(rocm).filter(|((_, first), rocm)| first > rocm)?;
            let message = format!("ROCm {rocm} cannot load the code for {device}");
            Some((GapRule::Release, format!("{message}: {what} needs ROCm {first}")))
        };
        let Some(&(best, first)) = suited.first() else {
            return Err((GapRule::NoCode, self.lack(device)));
        };
        // A release passes over the kinds of entry that it does not know.
        suited.retain(|&(fit, it)| unmet(release::for_fit(fit, it.packing())).is_none());
        if let Some(failure) =
            unmet(release::for_fit(best, first.packing())).filter(|_| suited.is_empty())
        {
            return Err(failure);
        }
        if matches!(self.chooser, Chooser::Hip | Chooser::Kpack) {
            suited.truncate(1);
        }
        let fault = |&(_, it): &(Fit, &Alternative)| {
            unmet(it.packing().and_then(release::for_packing))
                .or_else(|| it.mislabelled(device).map(|message| (GapRule::WrongEntry, message)))
                .or_else(|| unmet(release::for_code_object(it.code?.version)))
        };
        match suited.iter().find_map(fault) {
            Some(failure) => Err(failure),
            None => Ok(suited.into_iter().map(|(_, it)| it).collect()),
        }
    }

    fn targets(&self) -> Vec<String> {
        let name = |it: &Alternative| match it.aim {
            _ if self.chooser == Chooser::Hip && !aim::is_for_hip(it.id) => it.id.to_owned(),
            Aim::Other => it.id.to_owned(),
            aim => aim.to_string(),
        };
        let names = self.options.iter().filter(|it| !it.id.is_empty()).map(name);
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn lack(&self, device: Device) -> String {
        let remark = match self.chooser {
            Chooser::Program => ". It lies in the program's data, which may do without",
            _ => "",
        };
        match &self.targets()[..] {
            [] => format!("no code for {device}, nor for any other GPU"),
            all => format!("no code for {device}; there is code for {}{remark}", all.join(", ")),
        }
    }

    fn gap(&self, device: Device, (rule, message): Failure) -> Gap {
        let is_sure = rule != GapRule::Unknown && self.chooser != Chooser::Program;
        let code =
            self.options.iter().filter_map(|it| it.code).filter(|_| rule != GapRule::Unknown);
        let kernels: BTreeSet<_> = code.flat_map(|code| code.kernels).collect();
        Gap {
            severity: if is_sure { Severity::Error } else { Severity::Warning },
            rule,
            message,
            file: self.file.clone(),
            place: self.place.clone(),
            device,
            targets: self.targets(),
            kernels: kernels.into_iter().cloned().collect(),
        }
    }
}

impl Alternative<'_> {
    fn packing(&self) -> Option<&Packing> {
        self.entry.map(|entry| &entry.packing)
    }

    /// How it differs from what its id promises the device.
    fn mislabelled(&self, device: Device) -> Option<String> {
        let holds = match (self.found, self.code) {
            (Found::Unreadable(_), _) => "cannot be read".into(),
            (_, Some(code)) if Aim::of(code.target).fit(device.target()).is_none() => {
                format!("holds code for {}", code.target)
            }
            _ => return None,
        };
        Some(format!("{device} is given the entry {}, which {holds}", self.id))
    }

    fn doubt(&self) -> Option<Failure> {
        let message = "HIP misreads the size of a compressed bundle of version 1; \
                       `gfxlink prune` writes version 2";
        (self.packing() == Some(&Packing::Compressed(1)))
            .then(|| (GapRule::Unknown, message.into()))
    }
}
