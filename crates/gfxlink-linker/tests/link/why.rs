//! Explanations, from a linked file and from a refused link.

use gfxlink_linker::why::{Demand, Explainer, Frame, RecordError, SECTION, VariableKind};
use gfxlink_linker::{Input, Options, Strip, analyze};
use gfxlink_testkit::linked::{BASE, Loaded};
use gfxlink_testkit::objects::{Function, Object};
use gfxlink_testkit::{mutations, sample};

use crate::{link, link_with, object, options, with_inputs};

fn program(workgroup: u32) -> [Object; 2] {
    let kernel = Function::kernel("k")
        .workgroup(workgroup)
        .stack(8)
        .uses("tile")
        .calls("a")
        .calls_pointer("v");
    let functions = [
        Function::new("a").vgprs(30).stack(16).calls("b").uses("dynamic"),
        Function::new("b").vgprs(150).stack(500).calls("a"),
        Function::new("target").type_id("v").vgprs(70).stack(200).flags(4),
        Function::new("unreached").vgprs(250),
    ];
    [object([kernel]).lds("tile", 100, 4), object(functions).lds("dynamic", 0, 8)]
}

fn text(chain: &[Frame]) -> String {
    let frame = |f: &Frame| {
        format!("{}{} {} {}", if f.indirect { "*" } else { "" }, f.function, f.file, f.own)
    };
    chain.iter().map(frame).collect::<Vec<_>>().join(", ")
}

fn check(explainer: &Explainer) {
    assert_eq!(explainer.kernels().collect::<Vec<_>>(), ["k"]);
    let explanation = explainer.explain(0).unwrap();
    let parts = |d: &Demand| {
        format!("{}: {}; {}: {}", d.amount, text(&d.chain), d.next_amount, text(&d.next_chain))
    };
    assert_eq!(
        parts(&explanation.vgprs),
        "150: k 0.o 4, a 1.o 30, b 1.o 150; 70: k 0.o 4, *target 1.o 70"
    );
    assert_eq!(
        parts(&explanation.stack),
        "524: k 0.o 8, a 1.o 16, b 1.o 500; 208: k 0.o 8, *target 1.o 200"
    );
    assert_eq!(explanation.agprs, Demand::default());
    assert_eq!(text(&explanation.recursion), "k 0.o 8, a 1.o 16, b 1.o 500, a 1.o 16");
    assert_eq!(text(&explanation.dynamic_frame), "k 0.o 8, *target 1.o 200");
    let variables: Vec<_> = explanation
        .variables
        .iter()
        .map(|v| (&v.name[..], v.kind, v.address, &v.user.function[..]))
        .collect();
    assert_eq!(
        variables,
        [("tile", VariableKind::Static, 0, "k"), ("dynamic", VariableKind::Dynamic, 104, "a")]
    );
    assert_eq!((explanation.functions, explanation.lds), (4, 104));
    assert_eq!(explainer.explain(1), None);
}

#[test]
fn a_linked_file_explains_itself() {
    let linked = link(&program(256));
    let explainer = Explainer::of_code_object(&linked.bytes).unwrap();
    check(&explainer);
    let address = explainer.explain(0).unwrap().vgprs.chain[2].address;
    assert_eq!(address, Some(Loaded::new(&linked.bytes).address("b") - BASE));
}

#[test]
fn a_refused_link_is_explained_too() {
    with_inputs(&program(1024), |inputs| {
        let options = Options::default();
        let analysis = analyze(inputs, &options).unwrap();
        assert!(analysis.report().is_refusal() && analysis.lay_out().is_err());
        check(&analysis.explainer());
        let reached: Vec<_> =
            analysis.functions_reached(0).into_iter().map(|f| (f.input, f.vgprs)).collect();
        assert_eq!(reached, [(0, 4), (1, 30), (1, 150), (1, 70)]);
    });
}

/// The sample is `program(256)`, linked by the first release. It must never be made again.
#[test]
fn version_1_of_the_record_stays_readable() {
    check(&Explainer::of_code_object(&sample("why/v1.co")).unwrap());
}

#[test]
fn folders_and_temporary_names_stay_out_of_the_output() {
    let bytes = object([Function::kernel("k")]).bytes();
    let linked = |name: &str| {
        gfxlink_linker::link(&[Input::object(name, &bytes)], &Options::default()).unwrap().bytes
    };
    assert!(linked("/one/main-gfx90a-0a1b2c.o") == linked("two/main-gfx90a-ffeedd.o"));
    assert!(linked("/one/lib.a(x/m.o)") == linked("lib.a(m.o)"));
    assert!(linked("a.o") != linked("b.o"));
}

#[test]
fn a_missing_later_or_damaged_record_is_an_error() {
    let stripped = link_with(&program(256), &options(|o| o.strip = Strip::All));
    assert_eq!(Explainer::of_code_object(&stripped.bytes).err(), Some(RecordError::Absent));

    let bytes = link(&program(256)).bytes;
    let record = Loaded::new(&bytes).section(SECTION).unwrap();
    let start = record.as_ptr().addr() - bytes.as_ptr().addr();
    let with_record = |record: &[u8]| {
        let mut bytes = bytes.clone();
        bytes[start..].iter_mut().zip(record).for_each(|(old, new)| *old = *new);
        Explainer::of_code_object(&bytes)
    };
    assert_eq!(with_record(b"gfxlink why\0\x02").err(), Some(RecordError::UnknownVersion(2)));
    let readable = mutations(record, 1).take(3000).filter_map(|record| with_record(&record).ok());
    assert!((1..3000).contains(&readable.filter_map(|explainer| explainer.explain(0)).count()));
}
