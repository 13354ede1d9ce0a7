//! Which definition wins, which members are linked, and what is exported.

use gfxlink_linker::bitcode::{Binding, Source, SymbolList, Visibility, resolve_symbols};
use gfxlink_linker::{Cause, Input, Options, Severity, Strip};
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Data, Function, Linkage, Object};

use crate::{assert_says, link, link_with, object, only, options, refusal, refusal_with};

#[test]
fn strong_beats_weak_and_else_the_first_wins() {
    use Linkage::{Global, Inline, Weak};
    for (linkages, winner) in
        [([Weak, Global, Weak], 20), ([Weak, Weak, Weak], 10), ([Inline, Inline, Global], 30)]
    {
        let file = |(linkage, vgprs)| object([Function::new("f").linkage(linkage).vgprs(vgprs)]);
        let mut objects: Vec<_> = linkages.into_iter().zip([10, 20, 30]).map(file).collect();
        objects.push(object([Function::kernel("k").calls("f")]));
        let linked = link(&objects);
        let loaded = Loaded::new(&linked.bytes);
        assert_eq!(
            (linked.kernels[0].vgprs, loaded.computed(loaded.address("k"))),
            (winner, loaded.address("f"))
        );
    }
}

#[test]
fn a_template_kernel_is_listed_once() {
    for linkage in [Linkage::Inline, Linkage::Weak] {
        let copy = |vgprs| object([Function::kernel("k").linkage(linkage).vgprs(vgprs)]);
        let linked = link(&[copy(10), copy(90)]);
        let loaded = Loaded::new(&linked.bytes);
        assert_eq!(loaded.figure("k", ".vgpr_count"), 10);
        let descriptor = loaded.address("k.kd");
        assert_eq!(descriptor.wrapping_add(loaded.pointer(descriptor + 16)), loaded.address("k"));
    }
}

#[test]
fn a_kernel_whose_code_is_replaced_is_refused() {
    let objects =
        [object([Function::kernel("k").linkage(Linkage::Weak)]), object([Function::new("k")])];
    assert_says(&refusal(&objects, Cause::BadInput), &["0.o", "`k.kd`", "another file's code"]);
}

#[test]
fn a_local_kernels_descriptor_becomes_global_unless_it_collides() {
    let kernel = |linkage| object([Function::kernel("k").linkage(linkage)]);
    for linkage in [Linkage::Local, Linkage::Hidden] {
        assert_eq!(Loaded::new(&link(&[kernel(linkage)]).bytes).exports(), ["k.kd"]);
    }
    for other in [Linkage::Local, Linkage::Global] {
        let error = refusal(&[kernel(Linkage::Local), kernel(other)], Cause::DuplicateSymbol);
        assert_says(&error, &["0.o", "1.o", "`k`"]);
    }
}

#[test]
fn two_strong_definitions_are_refused() {
    let file = || object([Function::new("_Z1fi")]);
    assert_says(
        &refusal(&[file(), file()], Cause::DuplicateSymbol),
        &["`f(int)`", "0.o and 1.o", "_Z1fi"],
    );
    let clash = [object([Data::new("x")]), Object::new("gfx90a").lds("x", 4, 4)];
    assert_says(&refusal(&clash, Cause::DuplicateSymbol), &["in LDS in 1.o, but not in 0.o"]);
}

#[test]
fn common_symbols_take_the_largest_size_and_alignment() {
    let common = |size, align| {
        object([Data::new("c").linkage(Linkage::Common).bytes(&vec![0; size]).align(align)])
    };
    let first = object([Data::new("first").section(".bss").bytes(&[0])]);
    let linked = link(&[first, common(4, 512), common(100, 4), common(8, 8)]);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!(loaded.address("c") - loaded.address("first"), 512);
    assert_eq!(loaded.read::<100>(loaded.address("c")), [0; 100]);
    let defined = link(&[common(100, 4), object([Data::new("c").bytes(&[7])])]);
    let loaded = Loaded::new(&defined.bytes);
    assert_eq!(loaded.read(loaded.address("c")), [7]);
}

#[test]
fn an_undefined_symbol_is_an_error_where_it_matters() {
    let user = || Function::new("user").calls("_Z3eosd");
    let error = refusal(
        &[object([Function::kernel("k").calls("user")]), object([user()])],
        Cause::UndefinedSymbol,
    );
    assert_says(&error, &["undefined symbol `eos(double)`", "`user` in 1.o", "└ user", "_Z3eosd"]);
    let error = refusal(&[object([Data::new("table").pointer("gone")])], Cause::UndefinedSymbol);
    assert_says(&error, &["`table` in 0.o"]);

    let unreached = [object([user()])];
    only(&link(&unreached).report, Severity::Warning, Cause::UndefinedSymbol);
    refusal_with(&unreached, &options(|o| o.no_undefined = true), Cause::UndefinedSymbol);
}

#[test]
fn an_undefined_weak_symbol_is_null_without_the_loaders_help() {
    let parts =
        object([Function::kernel("k").calls_by_got("hook")]).with(Data::new("p").pointer("hook"));
    let linked = link(&[parts.declares("hook", Linkage::Weak)]);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!(
        [loaded.computed(loaded.address("k")), loaded.address("p")].map(|at| loaded.pointer(at)),
        [0, 0]
    );
    assert_eq!(loaded.section(".rela.dyn"), None);
    let relative = object([Function::kernel("k").calls("hook")]).declares("hook", Linkage::Weak);
    assert_says(&refusal(&[relative], Cause::Relocation), &["`hook`", "REL32_LO"]);
}

#[test]
fn one_hidden_mention_hides_a_name() {
    let definitions = object([
        Function::new("open"),
        Function::new("shy"),
        Function::new("own").linkage(Linkage::Local),
    ]);
    let objects = [
        definitions.with(Data::new("unused")),
        Object::new("gfx90a").declares("shy", Linkage::Hidden),
    ];
    let linked = link(&objects);
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!(loaded.exports(), ["open", "unused"]);
    assert!(loaded.address("shy") < loaded.address("own"));

    let stripped = link_with(&objects, &options(|o| o.strip = Strip::All));
    let loaded = Loaded::new(&stripped.bytes);
    assert_eq!(["unused", "shy", "own"].map(|name| loaded.addresses(name).len()), [1, 0, 0]);
}

#[test]
fn members_are_linked_on_demand_in_any_order() {
    let files = [
        object([Function::new("deep").vgprs(50)]),
        object([Function::kernel("k").calls("near").calls_by_got("optional")])
            .declares("optional", Linkage::Weak),
        object([Function::new("optional"), Function::kernel("unwanted")]),
        object([Function::new("near").calls("deep")]),
        object([Function::new("deep").vgprs(99)]),
        object([Function::kernel("asked")]),
    ]
    .map(|object| object.bytes());
    let mut inputs: Vec<_> = files.iter().map(|bytes| Input::lazy("member", bytes)).collect();
    inputs[1] = Input::object("main", &files[1]);
    inputs.push(Input::lazy("readme", b"not an object"));
    let unfit = object([Function::new("unneeded")]).version(3).bytes();
    inputs.push(Input::lazy("unfit", &unfit));
    let kernels = |options: &Options| {
        let linked = gfxlink_linker::link(&inputs, options).unwrap();
        linked.kernels.into_iter().map(|kernel| (kernel.input, kernel.vgprs)).collect::<Vec<_>>()
    };
    assert_eq!(kernels(&Options::default()), [(1, 50)]);
    assert_eq!(kernels(&options(|o| o.roots.push(b"asked".into()))), [(1, 50), (5, 4)]);
}

#[test]
fn a_member_is_not_linked_for_a_name_that_a_linked_one_defines() {
    let file = |lazy, defines: &[&str], needs: &[&str]| {
        let mut list = SymbolList::new("file", lazy);
        for (names, binding) in [(defines, Binding::Weak), (needs, Binding::Undefined)] {
            names
                .iter()
                .for_each(|name| list.add(name.as_bytes(), binding, Visibility::Default, None));
        }
        Source::Bitcode(list)
    };
    let files = [
        file(true, &["b", "own"], &[]),
        file(true, &["a", "b"], &[]),
        file(false, &["own"], &["own", "a", "b"]),
    ];
    let resolution = resolve_symbols(&files, &Options::default()).unwrap();
    assert_eq!(
        resolution.sources.iter().map(Option::is_some).collect::<Vec<_>>(),
        [false, true, true]
    );
}

#[test]
fn garbage_collection_keeps_what_roots_lead_to() {
    let hidden = |name| Function::new(name).linkage(Linkage::Hidden).own_section();
    let functions = [
        Function::kernel("k").own_section().calls("called").calls_pointer("v"),
        hidden("called"),
        hidden("constructor"),
        hidden("asked"),
        hidden("dead").calls("missing").type_id("v").vgprs(99),
        Function::new("exported").own_section(),
    ];
    let objects = [object(functions).with(
        Data::new("").linkage(Linkage::Private).section(".init_array").pointer("constructor"),
    )];
    let linked = link_with(
        &objects,
        &options(|o| {
            (o.gc_sections, o.no_undefined, o.roots) = (true, true, vec![b"asked".into()])
        }),
    );
    let loaded = Loaded::new(&linked.bytes);
    let names = ["k", "called", "constructor", "asked", "exported", "dead"];
    assert_eq!(names.map(|name| loaded.addresses(name).len()), [1, 1, 1, 1, 1, 0]);
    assert_eq!(linked.kernels[0].vgprs, 4);
}

#[test]
fn on_request_the_first_of_two_strong_definitions_wins() {
    let callee = |vgprs| object([Function::new("f").vgprs(vgprs)]);
    let objects = [object([Function::kernel("k").calls("f")]), callee(30), callee(60)];
    let linked = link_with(&objects, &options(|o| o.allow_multiple_definition = true));
    assert_eq!(linked.kernels[0].vgprs, 30);
}

#[test]
fn local_symbols_can_be_discarded() {
    let functions = [("local", Linkage::Local), ("hidden", Linkage::Hidden)];
    let objects = [object(functions.map(|(name, linkage)| Function::new(name).linkage(linkage)))];
    let linked = link_with(&objects, &options(|o| o.discard_local_symbols = true));
    let file = Loaded::new(&linked.bytes);
    assert_eq!(functions.map(|(name, _)| file.addresses(name).len()), [0, 1]);
}
