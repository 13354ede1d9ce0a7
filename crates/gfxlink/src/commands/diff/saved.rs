//! Reads back what `kernels --json` printed.

use gfxlink_inspect::kernel::Kernel;
use serde::Deserialize;

use crate::json::SCHEMA;

#[derive(Deserialize)]
struct Version {
    schema: u32,
}

#[derive(Deserialize)]
struct Listing {
    kernels: Vec<Kernel>,
}

/// The kernels, unless `bytes` are not JSON at all.
pub(super) fn read(bytes: &[u8]) -> Option<Result<Vec<Kernel>, String>> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if [b"\xff\xfe", b"\xfe\xff"].iter().any(|mark| text.starts_with(*mark)) {
        return Some(Err("this is UTF-16 text; save the listing as UTF-8".into()));
    }
    // A shell leaves this behind when the command that should have written a listing fails.
    if text.trim_ascii_start().is_empty() {
        return Some(Err("it is empty; `gfxlink kernels --json` saves a baseline".into()));
    }
    text.trim_ascii_start().starts_with(b"{").then(|| parse(text))
}

fn parse(text: &[u8]) -> Result<Vec<Kernel>, String> {
    let wrong = |error| format!("not the output of `gfxlink kernels --json`: {error}");
    match serde_json::from_slice::<Version>(text).map_err(wrong)?.schema {
        SCHEMA => Ok(serde_json::from_slice::<Listing>(text).map_err(wrong)?.kernels),
        other => Err(format!("schema {other} is unknown; gfxlink reads schema {SCHEMA}")),
    }
}

#[cfg(test)]
mod tests {
    use super::read;

    const LEAST: &str = r#"{"schema": 1, "kernels": [{"file": "a.so", "target": "gfx90a", "name": "k",
        "vgprs": 24, "agprs": 0, "sgprs": 30, "lds": 1024, "scratch": 0, "later": []}]}"#;

    #[test]
    fn optional_keys_may_be_absent_and_new_ones_present() {
        let text = format!("\u{feff}\r\n{}", LEAST.replace('\n', "\r\n"));
        let kernels = read(text.as_bytes()).unwrap().unwrap();
        assert_eq!((kernels[0].lds, kernels[0].vgpr_spills), (1024, None));
    }

    #[test]
    fn other_json_is_refused() {
        let refusal = |from, to| read(LEAST.replace(from, to).as_bytes()).unwrap().unwrap_err();
        assert!(refusal("\"schema\": 1", "\"schema\": 2").starts_with("schema 2 is unknown"));
        assert!(refusal("\"lds\"", "\"x\"").contains("missing field `lds` at line 2"));
        let damaged = gfxlink_testkit::mutations(LEAST.as_bytes(), 1).take(1000);
        assert!(damaged.filter(|text| matches!(read(text), Some(Err(_)))).count() > 500);
    }
}
