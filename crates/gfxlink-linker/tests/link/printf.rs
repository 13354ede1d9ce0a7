//! `printf` formats across files.

use gfxlink_linker::Cause;
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::Function;

use crate::{assert_says, link, object, refusal};

const OPENCL: &str = "1:1:4:%d";

#[test]
fn opencl_formats_stay_within_one_file() {
    let printer = || {
        object([Function::kernel("own").calls("log").calls("quiet"), Function::new("log")])
            .printf(OPENCL)
    };
    let quiet = || object([Function::new("quiet")]);
    let linked = link(&[printer(), quiet()]);
    assert_eq!(Loaded::new(&linked.bytes).metadata()["amdhsa.printf"][0].as_str(), Some(OPENCL));

    let second = quiet().printf(OPENCL);
    assert_says(&refusal(&[printer(), second], Cause::Printf), &["0.o and 1.o both use printf"]);
    let foreign = quiet().with(Function::kernel("other").hidden_arguments().calls("log"));
    assert_says(&refusal(&[printer(), foreign], Cause::Printf), &["`other` reaches 0.o", "printf"]);
}

#[test]
fn only_callers_of_an_outside_allocator_print() {
    let objects = |callee| {
        let functions = [Function::new("log").calls("__printf_alloc"), Function::new("twice")];
        [
            object(functions).printf(OPENCL),
            object([Function::kernel("k").calls(callee), Function::new("__printf_alloc")]),
        ]
    };
    link(&objects("twice"));
    refusal(&objects("log"), Cause::Printf);
}

#[test]
fn buffered_formats_merge_and_their_kernels_get_a_buffer() {
    let objects = |version| {
        let kernels = [
            Function::kernel("loud").hidden_arguments().calls("a"),
            Function::kernel("quiet").hidden_arguments(),
        ];
        let (a, b) = (object([Function::new("a")]), object([Function::new("b")]));
        [object(kernels), a.printf("0:0:1f,x").printf("0:0:2e,y"), b.printf("0:0:2e,y")]
            .map(|o| o.version(version))
    };
    let linked = link(&objects(6));
    let loaded = Loaded::new(&linked.bytes);
    assert_eq!(loaded.metadata()["amdhsa.printf"], ["0:0:1f,x", "0:0:2e,y"].into_iter().collect());
    let added = &loaded.entry("loud")[".args"][2];
    assert_eq!(
        (added[".value_kind"].as_str(), added[".offset"].as_u64()),
        (Some("hidden_printf_buffer"), Some(80))
    );
    assert_eq!(loaded.entry("quiet")[".args"].as_array().map(Vec::len), Some(4));
    assert_says(&refusal(&objects(4), Cause::Printf), &["`loud`", "version 5"]);
}
