//! What the page's script reads. Whatever repeats is stored once, which keeps large reports small.

use std::collections::HashMap;
use std::hash::Hash;

use gfxlink_abi::names::demangle;
use gfxlink_abi::occupancy::occupancy;
use gfxlink_abi::sort::Sort;
use gfxlink_driver::report::Entry;
use gfxlink_driver::scan::Origin;
use gfxlink_inspect::explain::Section;
use gfxlink_inspect::kernel::Kernel;
use gfxlink_inspect::label::{common_folder, labels};
use serde::{Serialize, Serializer};

use crate::{terminal, words};

/// The characters that a row shows of a name, in a small window too.
const LABEL_WIDTH: usize = 60;

/// Distinct values, each known by its position.
struct Pool<T>(HashMap<T, usize>);

impl<T: Eq + Hash> Pool<T> {
    fn add(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }
}

impl Pool<String> {
    fn text(&mut self, text: &str) -> usize {
        self.add(terminal::plain(text).into())
    }
}

impl<T: Serialize> Serialize for Pool<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut values: Vec<_> = self.0.iter().collect();
        values.order_by(|&(_, position)| position);
        serializer.collect_seq(values.into_iter().map(|(value, _)| value))
    }
}

/// The most VGPRs for each number of waves, and the waves that everything but VGPRs allows.
type Chart = (Vec<[u32; 2]>, u32);

/// Texts, counts, flags, the chart and the explanation, as `page.js` unpacks them.
type Row = ([usize; 9], [Option<u64>; 10], u8, Option<usize>, Option<usize>);

#[derive(Serialize)]
pub(super) struct Data<'a> {
    title: String,
    complete: bool,
    texts: Pool<String>,
    charts: Pool<Chart>,
    explanations: Vec<&'a [Section]>,
    kernels: Vec<Row>,
}

impl<'a> Data<'a> {
    pub(super) fn new(title: String, complete: bool, rows: &[(&Origin, &'a Entry)]) -> Self {
        let (mut texts, mut charts) = (Pool(HashMap::new()), Pool(HashMap::new()));
        let (mut names, mut explanations) = (HashMap::new(), Vec::new());
        let symbols: Vec<_> = rows.iter().map(|(_, entry)| &*entry.kernel.name).collect();
        let folder = common_folder(rows.iter().map(|(origin, _)| &*origin.file));
        let rows =
            rows.iter().zip(labels(&symbols, LABEL_WIDTH)).map(|(&(origin, entry), label)| {
                let Entry { kernel, sections, remark, .. } = entry;
                let [name, label, symbol] = *names.entry(&kernel.name).or_insert_with(|| {
                    [&demangle(&kernel.name), &*label, &kernel.name].map(|name| texts.text(name))
                });
                let step = kernel.next_step.map(|step| step.to_string()).unwrap_or_default();
                let limit = words::list(&kernel.limited_by);
                let [file, place, target, limit, step, remark] =
                    [&origin.file[folder..], &origin.place, &kernel.target, &limit, &step, remark]
                        .map(|text| texts.text(text));
                let [vgprs, agprs, sgprs, lds, scratch] =
                    [kernel.vgprs, kernel.agprs, kernel.sgprs, kernel.lds, kernel.scratch]
                        .map(|n| Some(n.into()));
                let [vgpr_spills, sgpr_spills, waves, max_waves] = [
                    kernel.vgpr_spills,
                    kernel.sgpr_spills,
                    kernel.occupancy,
                    kernel.max_occupancy,
                ]
                .map(|n| n.map(u64::from));
                let flags =
                    [kernel.dynamic_stack == Some(true), kernel.dynamic_lds, kernel.unlinked];
                explanations.extend((!sections.is_empty()).then_some(&sections[..]));
                (
                    [name, label, symbol, file, place, target, limit, step, remark],
                    [
                        vgprs,
                        agprs,
                        sgprs,
                        lds,
                        scratch,
                        vgpr_spills,
                        sgpr_spills,
                        kernel.code_size,
                        waves,
                        max_waves,
                    ],
                    flags.into_iter().rev().fold(0, |all, flag| all << 1 | u8::from(flag)),
                    chart(kernel).map(|chart| charts.add(chart)),
                    (!sections.is_empty()).then(|| explanations.len() - 1),
                )
            });
        let kernels = rows.collect();
        Self { title, complete, texts, charts, explanations, kernels }
    }
}

fn chart(kernel: &Kernel) -> Option<Chart> {
    let (processor, usage) = kernel.usage()?;
    let waves = (1..=processor.max_waves()).rev();
    let mut steps: Vec<_> = waves
        .map(|waves| [processor.vgprs_for_waves(usage.mode.wave_size, waves), waves])
        .collect();
    steps.dedup_by_key(|&mut [vgprs, _]| vgprs);
    let terms = occupancy(processor, &usage);
    Some((steps, terms.by_workgroup.min(terms.by_sgprs)))
}
