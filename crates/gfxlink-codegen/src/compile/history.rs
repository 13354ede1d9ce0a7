//! What the program's last link compiled, kept only to say why a unit is compiled again.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use crate::cache::Store;
use crate::events::Reason;
use crate::key::Key;
use crate::plan::{Member, Unit};
use crate::resolve::{Program, Target};

/// Hashes of what was in the units. Each list is sorted when it is saved.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    settings: Key,
    names: Vec<u64>,
    contents: Vec<u64>,
    treatments: Vec<u64>,
    units: Vec<u64>,
}

/// A link's files get new names each time. So it is known by its sources, or else by the first.
fn keys(program: &Program, target: &Target) -> [Key; 2] {
    let start = Key::new("history").with(target.processor.name());
    let mut sources = program.files.iter().map(|file| &file.index.source);
    [sources.clone().fold(start, Key::with), sources.next().into_iter().fold(start, Key::with)]
}

/// A member's name, and with it its contents, and its treatment.
fn marks(program: &Program, member: &Member) -> [u64; 3] {
    let name = FixedState::default().hash_one(member.lasting_name(program));
    let treatment = FixedState::with_seed(name).hash_one(member.treatment());
    [name, name ^ member.contents(program).short(), treatment]
}

impl History {
    pub(super) fn new(settings: Key) -> Self {
        Self { settings, ..Self::default() }
    }

    pub(super) fn load(store: &Store, program: &Program, target: &Target) -> Option<Self> {
        postcard::from_bytes(&keys(program, target).into_iter().find_map(|key| store.get(key))?)
            .ok()
    }

    pub(super) fn add(&mut self, program: &Program, unit: &Unit, key: Key) {
        self.units.push(key.short());
        for member in &unit.members {
            let [name, contents, treatment] = marks(program, member);
            self.names.push(name);
            self.contents.push(contents);
            self.treatments.push(treatment);
        }
    }

    pub(super) fn save(mut self, store: &Store, program: &Program, target: &Target) {
        for list in [&mut self.names, &mut self.contents, &mut self.treatments, &mut self.units] {
            list.sort_unstable();
            list.dedup();
        }
        let (keys, entry) =
            (keys(program, target), postcard::to_allocvec(&self).unwrap_or_default());
        if store.get(keys[0]).is_none_or(|old| old != entry) {
            keys.into_iter().for_each(|key| store.put(key, &entry));
        }
    }

    pub(super) fn blame(&self, program: &Program, settings: Key, unit: &Unit, key: Key) -> Reason {
        let marked: Vec<_> =
            unit.members.iter().map(|member| (member, marks(program, member))).collect();
        // A definition tells more than a declaration, or than a constant without a name.
        let first = |test: &dyn Fn([u64; 3]) -> bool| {
            let found = marked.iter().filter(|(_, marks)| test(*marks)).map(|(member, _)| member);
            let best = found.min_by_key(|it| (!it.has_body(), program.symbol(it.node).is_private));
            best.map(|member| program.symbol(member.node).name.clone())
        };
        let has = |list: &[u64], mark| list.binary_search(&mark).is_ok();
        let is_known = |name| has(&self.names, name);
        let changed =
            first(&|[name, contents, _]| is_known(name) && !has(&self.contents, contents));
        let changed = changed
            .map(Reason::Changed)
            .or_else(|| first(&|[name, ..]| !is_known(name)).map(Reason::Added));
        let used = || first(&|[.., treatment]| !has(&self.treatments, treatment)).map(Reason::Use);
        match () {
            () if self.settings != settings => Reason::Options,
            () if has(&self.units, key.short()) => Reason::Lost,
            () if unit.has_coarse_key(program) => {
                changed.or_else(used).unwrap_or(Reason::DebugInformation)
            }
            () => changed.or_else(used).unwrap_or(Reason::Regrouped),
        }
    }
}
