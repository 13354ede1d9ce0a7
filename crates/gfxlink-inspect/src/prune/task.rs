//! The pruning of one part: where it is, and what has been decided in it.

use gfxlink_abi::sort::Sort;
use gfxlink_abi::threads::{self, Grain};

use super::{Decision, Fate, Leftover, Refusal, Report, Request};
use crate::container::inflate::{Inflater, Packed};
use crate::container::part::Label;
use crate::container::{self, Found, LARGE_PART, Place, Skipped};
use crate::device::aim::Aim;
use crate::kernel::target_name;

pub(super) struct Task<'t> {
    pub(super) request: &'t Request<'t>,
    pub(super) inflater: &'t Inflater,
    pub(super) report: Report,
    place: Place,
    /// The bytes that the enclosing parts have inflated to.
    inflated: u64,
}

/// A part, its label, and the bytes that it inflates to.
pub(super) struct Job<P> {
    pub(super) label: Label,
    pub(super) inflates_to: u64,
    pub(super) part: P,
}

/// Code that a walk has found: the id of its entry or else its target, and its size.
pub(super) type Held = (String, u64);

impl<'t> Task<'t> {
    pub(super) fn new(request: &'t Request<'t>, inflater: &'t Inflater) -> Self {
        Self { request, inflater, report: Report::default(), place: Place::default(), inflated: 0 }
    }

    fn run<T>(
        &self,
        label: Label,
        work: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> (Result<T, Refusal>, Report) {
        let mut child = Self { place: self.place.child(label), report: Report::default(), ..*self };
        (work(&mut child).map_err(|refusal| refusal.within(&child.place)), child.report)
    }

    /// Works on a part of this one.
    pub(super) fn enter<T>(
        &mut self,
        label: Label,
        work: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (result, report) = self.run(label, work);
        self.report.append(report);
        result
    }

    /// Works on several parts: the small ones on all cores, then the large ones in turn.
    pub(super) fn each<P: Send, T: Send>(
        &mut self,
        jobs: Vec<Job<P>>,
        work: impl Fn(&mut Self, P) -> Result<T, Refusal> + Sync,
    ) -> Result<Vec<T>, Refusal> {
        let (large, small): (Vec<_>, Vec<_>) =
            jobs.into_iter().enumerate().partition(|(_, job)| job.inflates_to > LARGE_PART);
        let run = |(at, job): (usize, Job<P>)| (at, self.run(job.label, |it| work(it, job.part)));
        let mut results = threads::consume(small, Grain::Items, run);
        results.extend(large.into_iter().map(run));
        results.order_by(|&(at, _)| at);
        let results = results.into_iter().map(|(_, (result, report))| {
            self.report.append(report);
            result
        });
        results.collect()
    }

    /// Works on a member, whose refusal the request may turn into a leftover.
    pub(super) fn member<T: Default>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        match self.run(Label::None, work) {
            (Err(Refusal { place, cause }), _) if self.request.keep_going => {
                self.report.leftovers.push((*place, Leftover::Refused(cause.into())));
                Ok(T::default())
            }
            (result, report) => {
                self.report.append(report);
                result
            }
        }
    }

    pub(super) fn inflate(&mut self, packed: &Packed) -> Result<Vec<u8>, Refusal> {
        let bytes = self.inflater.inflate(packed, self.inflated).map_err(Refusal::damaged)?;
        self.inflated += packed.size;
        Ok(bytes)
    }

    /// Decides on entries with these ids and sizes, as [`Request::keeps`] does, and records it.
    pub(super) fn decide(&mut self, entries: &[Held], is_final: bool) -> Vec<bool> {
        let ids: Vec<_> = entries.iter().map(|(id, _)| &**id).collect();
        let keeps = self.request.keeps(&ids, is_final);
        let (mut aims, mut fates) = (Vec::new(), Vec::new());
        for ((id, bytes), &kept) in entries.iter().zip(&keeps) {
            let aim = Aim::of(id);
            if aim != Aim::Other {
                (self.request.progress)();
                aims.push(aim);
                fates.push(Fate { target: aim.to_string(), bytes: *bytes, kept });
            }
        }
        self.report.decisions.push(Decision {
            place: self.place.clone(),
            lacks: if aims.is_empty() { Vec::new() } else { self.request.lacking(&aims) },
            is_emptied: !fates.is_empty() && !fates.iter().any(|fate| fate.kept),
            is_file_removed: false,
            entries: fates,
        });
        keeps
    }

    /// Records that this part is a loose file, which goes with all that it holds.
    pub(super) fn remove_file(&mut self, held: Vec<Held>) {
        let fate =
            |(id, bytes): Held| Fate { target: Aim::of(&id).to_string(), bytes, kept: false };
        self.report.decisions.push(Decision {
            place: self.place.clone(),
            entries: held.into_iter().map(fate).collect(),
            lacks: Vec::new(),
            is_emptied: false,
            is_file_removed: true,
        });
    }

    /// The code in any bytes. What cannot be read has no target.
    pub(super) fn look_into(&self, bytes: &[u8]) -> Vec<Held> {
        let mut options = container::Options::default();
        options.max_inflated = self.request.options.max_inflated.saturating_sub(self.inflated);
        let found = container::walk(bytes, &options, |object| {
            (self.request.progress)();
            Ok((target_name(object), object.bytes().len() as u64))
        });
        let held = found.into_iter().filter_map(|(place, found)| match (place.entry, found) {
            (_, Found::Skipped(Skipped::EmptyBundle)) => None,
            (Some(entry), Found::Code((_, size))) => Some((entry.id, size)),
            (None, Found::Code(held)) => Some(held),
            (Some(entry), Found::Skipped(_)) => Some((entry.id, 0)),
            _ => Some(Held::default()),
        });
        held.collect()
    }

    /// Records the code for other GPUs in a part that stays as it is.
    pub(super) fn leave(&mut self, label: Label, bytes: &[u8]) {
        let held = self.look_into(bytes);
        let unused = held.iter().filter(|(id, _)| !self.request.may_use(Aim::of(id)));
        if let size @ 1.. = unused.map(|(_, size)| size).sum() {
            self.report.leftovers.push((self.place.child(label), Leftover::Code(size)));
        }
    }

    pub(super) fn note(&mut self, leftover: Leftover) {
        self.report.leftovers.push((self.place.clone(), leftover));
    }
}
