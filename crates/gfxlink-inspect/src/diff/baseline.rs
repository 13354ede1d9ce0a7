//! Reads back what `gfxlink kernels --json` printed.

use serde::Deserialize;

use crate::SCHEMA;
use crate::container::is_text;
use crate::kernel::Kernel;

/// How much of a file is looked at to tell text from a binary.
const SNIFFED: usize = 4096;

#[derive(Deserialize)]
struct Version {
    schema: u32,
}

#[derive(Deserialize)]
struct Listing {
    kernels: Vec<Row>,
}

/// A kernel, and the file that it is in.
#[derive(Clone, Debug, Deserialize)]
pub struct Row {
    /// The path, with any member; empty if it is not known.
    #[serde(default)]
    pub file: String,
    /// The kernel.
    #[serde(flatten)]
    pub kernel: Kernel,
}

/// Why text is no baseline.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BaselineError {
    /// A shell leaves this behind when the command that should have written it fails.
    #[error("it is empty; `gfxlink kernels --json` saves a baseline")]
    Empty,
    /// It is other text, such as a table or CSV.
    #[error("it is text, but not JSON; `gfxlink kernels --json` saves a baseline")]
    NotJson,
    /// It is damaged, or other JSON.
    #[error("not the output of `gfxlink kernels --json`: {0}")]
    Json(#[from] serde_json::Error),
    /// A later release wrote it.
    #[error("schema {0} is unknown; gfxlink reads schema {SCHEMA}")]
    Schema(u32),
}

/// The kernels of a baseline in UTF-8 or, with a byte-order mark, UTF-16. `None` if `bytes` are a binary.
pub fn read(bytes: &[u8]) -> Option<Result<Vec<Row>, BaselineError>> {
    if !is_text(&bytes[..bytes.len().min(SNIFFED)]) {
        return None;
    }
    let text = gfxlink_text::source::decode(bytes).0;
    Some(match text.trim_start().chars().next() {
        None => Err(BaselineError::Empty),
        Some('{' | '[') => parse(&text),
        Some(_) => Err(BaselineError::NotJson),
    })
}

fn parse(text: &str) -> Result<Vec<Row>, BaselineError> {
    match serde_json::from_str::<Version>(text)?.schema {
        SCHEMA => Ok(serde_json::from_str::<Listing>(text)?.kernels),
        other => Err(BaselineError::Schema(other)),
    }
}

#[cfg(test)]
mod tests {
    use super::read;

    const LEAST: &str = r#"{"schema": 1, "kernels": [{"file": "a.so", "target": "gfx90a", "name": "k",
        "vgprs": 24, "agprs": 0, "sgprs": 30, "lds": 1024, "scratch": 0, "later": []}]}"#;

    #[test]
    fn optional_keys_may_be_absent_and_new_ones_present_in_any_encoding() {
        let text = format!("\u{feff}\r\n{}", LEAST.replace('\n', "\r\n"));
        let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &wide] {
            let kernels = read(bytes).unwrap().unwrap();
            assert_eq!((kernels[0].kernel.lds, kernels[0].kernel.vgpr_spills), (1024, None));
        }
    }

    #[test]
    fn other_text_is_refused_and_a_binary_is_left_alone() {
        let refusal = |text: &str| read(text.as_bytes()).unwrap().unwrap_err().to_string();
        assert!(
            refusal(&LEAST.replace("\"schema\": 1", "\"schema\": 2"))
                .starts_with("schema 2 is unknown")
        );
        assert!(
            refusal(&LEAST.replace("\"lds\"", "\"x\"")).contains("missing field `lds` at line 2")
        );
        assert!(refusal("KERNEL  TARGET\nk  gfx90a\n").starts_with("it is text, but not JSON"));
        assert!(read(&gfxlink_testkit::sample("containers/gfx900.co")).is_none());
        let damaged = gfxlink_testkit::mutations(LEAST.as_bytes(), 1).take(1000);
        assert!(damaged.filter(|text| matches!(read(text), Some(Err(_)))).count() > 300);
    }
}
