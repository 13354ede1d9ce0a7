//! Version scripts.

use gfxlink_linker::{Cause, Severity, UndefinedVersion, VersionScript};
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::mutations;
use gfxlink_testkit::objects::{Data, Function};

use crate::{assert_says, link_with, object, only, options, refusal_with};

const SCRIPT: &str = "# Exports.\nV1 {\n  global:\n    keep; pre_*; \"lit*\";\n    extern \"C++\" { ns::*; \"f(int)\" };\n  \
                      local: /* the rest */\n    pre_not; *;\n} V0;\n";

fn script(text: &str) -> VersionScript {
    let mut script = VersionScript::default();
    script.add(text).unwrap();
    script
}

#[test]
fn exact_names_beat_patterns_however_the_script_is_saved() {
    let names =
        ["keep", "pre_a", "lit*", "_ZN2ns1gEv", "_Z1fi", "pre_not", "little", "_Z1fd", "other"];
    let crowded = SCRIPT.replace(":\n    ", ":").replace("; ", ";");
    for text in [
        SCRIPT.into(),
        SCRIPT.replace('\n', "\r\n"),
        SCRIPT.replace("  ", "\t").trim_end().into(),
        crowded,
    ] {
        let exported = names.map(|name| script(&text).exports(name.as_bytes()));
        assert_eq!(exported, [true, true, true, true, true, false, false, false, false], "{text}");
    }
    assert!(script("{ local: a; };").exports(b"b"));
    assert!(!script("{ global: *; local: x?; };").exports(b"xy"));
}

#[test]
fn a_descriptor_is_exported_whatever_the_script_says() {
    let objects = [object([Function::kernel("k"), Function::kernel("other")]).with(Data::new("x"))];
    let linked = link_with(
        &objects,
        &options(|o| o.version_script = Some(script("{\n global:\n k;\n k.kd;\n local:\n *;\n};"))),
    );
    assert_eq!(Loaded::new(&linked.bytes).exports(), ["k", "k.kd", "other.kd"]);
}

#[test]
fn mistakes_have_a_line() {
    for (text, expected) in [
        ("{\n a\n b;\n};", "line 2: expected `;` after the symbol"),
        ("{\n a;\n", "line 2: expected `}`"),
        ("{ a; }", "line 1: expected `;`"),
        ("\n\n/* open", "line 3: the comment has no end"),
    ] {
        assert_eq!(VersionScript::default().add(text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn damaged_scripts_are_read_or_refused() {
    let read =
        |bytes: Vec<u8>| VersionScript::default().add(&String::from_utf8_lossy(&bytes)).is_ok();
    let readable =
        mutations(SCRIPT.as_bytes(), 1).take(3000).filter(|bytes| read(bytes.clone())).count();
    assert!((1..3000).contains(&readable));
}

#[test]
fn slips_are_read_as_meant_or_refused() {
    assert!(!script("# comment\r{ local: *; };").exports(b"a"));
    let error = VersionScript::default().add("{\r extern \"c++\" { f; };\r};").unwrap_err();
    assert_says(&error.to_string(), &["line 2", "\"C++\""]);
}

/// As `ld.lld` decides.
#[test]
fn the_first_name_and_the_last_pattern_decide_among_versions() {
    let script = script("V1 { global: a*; local: x; }; V2 { global: x; local: ab*; };");
    assert_eq!(
        ["ac", "abc", "x"].map(|name| script.exports(name.as_bytes())),
        [true, false, false]
    );
}

#[test]
fn a_name_that_nothing_defines_is_reported() {
    let objects = [object([Function::new("_Z1fi"), Function::new("g")])];
    let with = |text: &str, level| {
        options(|o| (o.version_script, o.undefined_version) = (Some(script(text)), level))
    };
    let sound = "{ g; extern \"C++\" { \"f(int)\"; }; nothing*; local: absent; *; };";
    let report = link_with(&objects, &with(sound, UndefinedVersion::Refuse)).report;
    assert!(report.diagnostics().is_empty());
    for (old, new) in [("g;", "gg;"), ("f(int)", "f(long)")] {
        let (slip, name) = (sound.replacen(old, new, 1), new.trim_end_matches(';'));
        let refused = with(&slip, UndefinedVersion::Refuse);
        assert_says(&refusal_with(&objects, &refused, Cause::UndefinedSymbol), &[name]);
        let warned = link_with(&objects, &with(&slip, UndefinedVersion::Warn)).report;
        assert_says(&only(&warned, Severity::Warning, Cause::UndefinedSymbol), &[name]);
        let allowed = link_with(&objects, &with(&slip, UndefinedVersion::Allow)).report;
        assert!(allowed.diagnostics().is_empty());
    }
}
