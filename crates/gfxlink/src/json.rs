//! Results as JSON.

use std::io::{self, Write};

use gfxlink_inspect::SCHEMA;
use serde::Serialize;

use crate::failure::Outcome;
use crate::terminal;

/// Prints the fields of `body` as one object, after the schema number.
pub(crate) fn print(body: &impl Serialize) -> Outcome {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        schema: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    let mut out = terminal::stdout();
    serde_json::to_writer(&mut out, &Versioned { schema: SCHEMA, body })
        .map_err(io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}
