//! A text gives the same result however an editor saved it.

use crate::folder::{Folder, sample_text};

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn variants(text: &str, comment: &str) -> Vec<String> {
    let with_tabs = |width: usize| {
        each_line(text, |line| {
            let spaces = line.len() - line.trim_start_matches(' ').len();
            "\t".repeat(spaces / width) + &line[spaces - spaces % width..]
        })
    };
    vec![
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.trim_end().into(),
        text.replace(":  ", ":\t").replace(" = ", "\t=\t"),
        with_tabs(2),
        with_tabs(4),
        with_tabs(8),
        each_line(text, |line| {
            if line.is_empty() { line.into() } else { format!("{line}  {comment} it's é") }
        }),
        format!("{comment} first\n{text}"),
    ]
}

#[test]
fn line_ends_marks_tabs_and_comments_change_nothing() {
    let folder = Folder::new();
    for (sample, comment, words) in [
        ("kernels/header.s", "//", "asm in --emit asm"),
        ("kernels/header.stats.yaml", "#", "meta in"),
        ("kernels/v2-early.s", ";", "meta in --to v3"),
        ("kernels/v2-final.s", "//", "meta in"),
        ("kernels/v5.s", ";", "meta in"),
        ("runtime/dashes-in-flow.s", ";", "meta in"),
        ("mir/override.mir", "#", "mir in"),
    ] {
        let text = sample_text(sample);
        let expected = folder.write("in", &text).alone(words).ok();
        for (index, variant) in variants(&text, comment).into_iter().enumerate() {
            let ran = folder.write("in", variant).alone(words);
            assert_eq!(ran.out, expected, "variant {index} of {sample}: {}", ran.err);
        }
    }
}

#[test]
fn a_caret_stays_in_place_after_tabs_and_a_mark() {
    let text =
        "\u{feff}Version: [ 3, 0 ]\r\nKernels:\r\n\t- Name: k\r\n\t\tStats: { WavefrontSize: é }";
    let ran = Folder::new().write("in", text).alone("meta in");
    assert!(ran.errors()[0].starts_with("in:4:27: WavefrontSize: invalid number"), "{}", ran.err);
}

#[test]
fn other_encodings_and_escape_sequences_get_plain_messages() {
    let folder = Folder::new();
    assert!(
        folder.write("in", b"a\n; \xe9\n").alone("meta in").errors()[0]
            .starts_with("in:2:3: this is not UTF-8")
    );
    assert!(folder.write("in", b"a\0\n\0").alone("mir in").errors()[0].contains("UTF-16"));
    let ran = folder.write("in", ".amdgpu_lds \x1b[2J\u{9b}\n").alone("asm in -o out.o");
    assert!(ran.errors().len() == 1 && !ran.err.contains(['\x1b', '\u{9b}']), "{}", ran.err);
}
