//! Version scripts, and their patterns against the script's own last line.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut script = gfxlink_linker::VersionScript::default();
    if script.add(text).is_ok() {
        script.exports(text.lines().last().unwrap_or_default().as_bytes());
    }
});
