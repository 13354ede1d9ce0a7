//! What the page's script reads. Whatever repeats is stored once, which keeps large reports small.

use std::collections::HashMap;
use std::hash::Hash;

use gfxlink_abi::names::demangle;
use gfxlink_abi::occupancy::occupancy;
use gfxlink_inspect::kernel::Kernel;
use serde::{Serialize, Serializer};

use crate::binaries::Origin;
use crate::story::Section;
use crate::{terminal, words};

pub(super) struct Entry {
    pub(super) kernel: Kernel,
    pub(super) sections: Option<Vec<Section>>,
}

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
        values.sort_unstable_by_key(|&(_, position)| position);
        serializer.collect_seq(values.into_iter().map(|(value, _)| value))
    }
}

/// The most VGPRs for each number of waves, and the waves that everything but VGPRs allows.
type Chart = (Vec<[u32; 2]>, u32);

/// Texts, counts, whether the stack is dynamic, the chart and the story, as `page.js` unpacks them.
type Row = ([usize; 7], [Option<u64>; 9], bool, Option<usize>, Option<usize>);

#[derive(Serialize)]
pub(super) struct Data<'a> {
    title: String,
    complete: bool,
    max_stories: usize,
    texts: Pool<String>,
    charts: Pool<Chart>,
    stories: Vec<&'a [Section]>,
    kernels: Vec<Row>,
}

impl<'a> Data<'a> {
    pub(super) fn new(title: String, complete: bool, rows: &[(&Origin, &'a Entry)]) -> Self {
        let (mut texts, mut charts) = (Pool(HashMap::new()), Pool(HashMap::new()));
        let (mut names, mut stories) = (HashMap::new(), Vec::new());
        let rows = rows.iter().map(|&(origin, Entry { kernel, sections })| {
            let [name, short_name, symbol] = *names.entry(&kernel.name).or_insert_with(|| {
                [
                    &demangle(&kernel.name),
                    without_namespaces(&words::short_name(&kernel.name)),
                    &kernel.name,
                ]
                .map(|name| texts.text(name))
            });
            let step = kernel.next_step.map(|step| step.to_string()).unwrap_or_default();
            let [file, target, limit, step] =
                [&origin.file, &kernel.target, &words::list(&kernel.limited_by), &step]
                    .map(|text| texts.text(text));
            let [vgprs, agprs, sgprs, lds, scratch] =
                [kernel.vgprs, kernel.agprs, kernel.sgprs, kernel.lds, kernel.scratch]
                    .map(|n| Some(n.into()));
            let [spills, waves, max_waves] =
                [kernel.spills(), kernel.occupancy, kernel.max_occupancy].map(|n| n.map(u64::from));
            stories.extend(sections.as_deref());
            (
                [name, short_name, symbol, file, target, limit, step],
                [vgprs, agprs, sgprs, lds, scratch, spills, kernel.code_size, waves, max_waves],
                kernel.dynamic_stack == Some(true),
                chart(kernel).map(|chart| charts.add(chart)),
                sections.is_some().then(|| stories.len() - 1),
            )
        });
        let kernels = rows.collect();
        Self { title, complete, max_stories: super::MAX_STORIES, texts, charts, stories, kernels }
    }
}

/// The table has room for the start of a name only, and namespaces would fill it.
fn without_namespaces(name: &str) -> &str {
    let name = name.trim_start_matches("(anonymous namespace)::");
    let path = name.split(['<', '(']).next().unwrap_or(name);
    path.rfind("::").map_or(name, |at| &name[at + 2..])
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
