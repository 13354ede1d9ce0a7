//! Holds a code object against the entry of the container that it is in.

use gfxlink_abi::target::{Feature, Target};

use super::{Finding, Findings, Rule};
use crate::container::{Entry, Packing};
use crate::device::aim::{self, Aim};

/// How much of a plain bundle HIP searches for entries.
const TABLE_LIMIT: u64 = 4096;

/// What keeps the runtime from finding or loading the code in an entry. `target` and `version` are
/// the code object's own.
pub fn check_entry(entry: &Entry, target: &str, version: u8) -> Vec<Finding> {
    let (mut findings, id) = (Findings::default(), &entry.id);
    if entry.packing == Packing::Bundle && aim::is_for_hip(id) && entry.table_end > TABLE_LIMIT {
        let end = entry.table_end;
        findings.warning(
            Rule::BundleTable,
            format!(
                "its entry ends at byte {end} of the bundle's table, of which HIP reads \
                 {TABLE_LIMIT}; compress the bundle, or give it fewer targets"
            ),
        );
    }
    if let (Aim::Gpu(promised), code @ Aim::Gpu(held)) = (Aim::of(id), Aim::of(target)) {
        let or = |stated, other| if stated == Feature::Any { other } else { stated };
        let mut lucky: Target = promised;
        lucky.xnack = or(promised.xnack, held.xnack);
        lucky.sramecc = or(promised.sramecc, held.sramecc);
        let message = format!("its entry is for {promised}, but its code is for {held}");
        // Before version 4 code cannot leave a feature open, and ids name none.
        if version < 4 && promised.processor == held.processor {
            return findings.list;
        } else if code.fit(lucky).is_none() {
            findings.error(Rule::BundleId, format!("{message}; the runtime tries no other entry"));
        } else if code.fit(promised).is_none() {
            let message = format!("{message}, so it is also picked where it cannot load");
            findings.warning(Rule::BundleId, message);
        }
    }
    findings.list
}
