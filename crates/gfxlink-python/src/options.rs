//! The keywords of the functions that look inside binaries.

use std::fmt::Display;
use std::str::FromStr;

use gfxlink_driver::abi::metadata::Dialect;
use gfxlink_driver::abi::target::{Processor, Target};
use gfxlink_driver::inspect::check::Rule;
use gfxlink_driver::inspect::device::{Device, Release};
use gfxlink_driver::inspect::launch::Launch;
use gfxlink_driver::inspect::pattern::{NamePattern, TargetPattern};
use gfxlink_driver::scan::{Filter, Selection};
use gfxlink_driver::{Error, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Deserialize;

/// Each function sets those that it has.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Options {
    pub(crate) kernel: String,
    pub(crate) strict: bool,
    pub(crate) no_code: bool,
    targets: Vec<String>,
    names: Vec<String>,
    max_inflated: Option<u64>,
    workgroup: Option<u32>,
    dynamic_lds: u32,
    devices: Vec<String>,
    rocm: Option<String>,
    allow: Vec<String>,
    to: Option<String>,
    mcpu: Option<String>,
}

fn wrong(keyword: &str, value: impl Display, cause: impl Display) -> Error {
    Error::Usage(format!("invalid value '{value}' for {keyword}: {cause}"))
}

fn parse<T: FromStr<Err: Display>>(keyword: &str, text: &str) -> Result<T> {
    text.parse().map_err(|cause| wrong(keyword, text, cause))
}

impl Options {
    pub(crate) fn from_json(text: &str) -> PyResult<Self> {
        // By way of a value, so that the message has no place in a text that the user never saw.
        let options = serde_json::from_str(text).and_then(serde_json::from_value);
        options.map_err(|error| PyValueError::new_err(error.to_string()))
    }

    pub(crate) fn selection(&self) -> Selection {
        let targets = self.targets.iter().map(|it| TargetPattern::new(it)).collect();
        Selection { targets, max_inflated: self.max_inflated }
    }

    pub(crate) fn filter(&self) -> Filter {
        let names = self.names.iter().map(|it| NamePattern::part(it)).collect();
        Filter { names, selection: self.selection() }
    }

    pub(crate) fn launch(&self) -> Result<Launch> {
        let most = Processor::MAX_WORKGROUP_SIZE;
        match self.workgroup {
            Some(size) if !(1..=most).contains(&size) => {
                Err(wrong("workgroup", size, format_args!("it has from 1 to {most} work-items")))
            }
            size => Ok(Launch::new(size, self.dynamic_lds)),
        }
    }

    pub(crate) fn devices(&self) -> Result<Vec<Device>> {
        if !self.devices.is_empty() && !self.targets.is_empty() {
            return Err(Error::Usage("give device or target, not both".into()));
        }
        self.devices.iter().map(|it| parse("device", it)).collect()
    }

    pub(crate) fn rocm(&self) -> Result<Option<Release>> {
        if self.rocm.is_some() && self.devices.is_empty() {
            return Err(Error::Usage("rocm needs a device".into()));
        }
        self.rocm.as_deref().map(|it| parse("rocm", it)).transpose()
    }

    pub(crate) fn allowed(&self) -> Result<Vec<Rule>> {
        let rule = |name: &String| {
            let known = Rule::all().find(|rule| rule.name() == name);
            known.ok_or_else(|| wrong("allow", name, "no rule has this name"))
        };
        self.allow.iter().map(rule).collect()
    }

    pub(crate) fn dialect(&self) -> Result<Option<Dialect>> {
        let dialect = |name| {
            Dialect::from_name(name)
                .ok_or_else(|| wrong("to", name, "`gfxlink meta --help` lists the dialects"))
        };
        self.to.as_deref().map(dialect).transpose()
    }

    pub(crate) fn processor(&self) -> Result<Option<Target>> {
        self.mcpu.as_deref().map(|it| parse("mcpu", it)).transpose()
    }
}
