//! A program of its own, because the thread pool belongs to the whole process.

use gfxlink_linker::{Input, Options, link};
use gfxlink_testkit::objects::{Function, Object};

#[test]
fn a_small_link_starts_no_thread_nor_does_one_that_is_told_not_to() {
    let object = |file: usize| {
        let add = |object: Object, index: usize| {
            let (kernel, tile) = (format!("k{file}_{index}"), format!("tile{file}_{index}"));
            object.lds(&tile, 64, 4).with(Function::kernel(&kernel).uses(&tile))
        };
        (0..4).fold(Object::new("gfx90a"), add).bytes()
    };
    let objects: Vec<_> = (0..7).map(object).collect();
    let inputs: Vec<_> = objects.iter().map(|bytes| Input::object("a.o", bytes)).collect();
    assert_eq!(link(&inputs, &Options::default()).unwrap().kernels.len(), objects.len() * 4);
    let objects: Vec<_> = (0..40).map(object).collect();
    let inputs: Vec<_> = objects.iter().map(|bytes| Input::object("a.o", bytes)).collect();
    let linked = gfxlink_linker::without_threads(|| link(&inputs, &Options::default()));
    assert_eq!(linked.unwrap().kernels.len(), objects.len() * 4);
    // Rayon lets its pool be set up only before its first use.
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap();
}
