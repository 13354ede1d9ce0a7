//! The jobs as another program calls them: in memory, on its own threads, and stopped at will.

use std::process::Command;
use std::sync::Mutex;

use gfxlink_driver::link::{Link, Request, link};
use gfxlink_driver::scan::Filter;
use gfxlink_driver::{Error, Message, Observer, Severity, Source, kernels, metadata};
use gfxlink_testkit::objects::{Function, Object, archive};

fn object(function: Function) -> Vec<u8> {
    Object::new("gfx90a").with(function).bytes()
}

/// Links a kernel `k`, which has workgroups of 1,024 and calls `f`.
fn link_with(callee: &[u8], words: &[&str], observer: &dyn Observer) -> Link {
    let main = object(Function::kernel("k").workgroup(1024).calls("f"));
    let mut request = Request::new();
    request.add_args(words).unwrap();
    request.add_input(Source::bytes("main.o", &main));
    request.add_input(Source::bytes("f", callee));
    link(&request, observer)
}

#[derive(Default)]
struct Recorder(Mutex<Vec<Message>>);

impl Observer for Recorder {
    fn message(&self, message: &Message) {
        self.0.lock().unwrap().push(message.clone());
    }
}

#[test]
fn an_archive_in_memory_links_and_the_result_can_be_inspected() {
    let members = [object(Function::kernel("unused")), object(Function::new("f").vgprs(50))];
    let library = archive(&[("a.o", &members[0]), ("f.o", &members[1])], false);
    assert_eq!(link_with(&library, &["--whole-archive"], &()).kernels[1].file, "f(a.o)");

    let code_object = link_with(&library, &[], &()).result.unwrap();
    let source = Source::bytes("linked", &code_object);
    let listing =
        kernels::list(std::slice::from_ref(&source), &Filter::default(), Default::default(), &());
    let rows: Vec<_> = listing
        .rows()
        .iter()
        .map(|it| (&*it.origin.file, &*it.kernel.name, it.kernel.vgprs))
        .collect();
    assert_eq!(rows, [("linked", "k", 50)]);
    let documents = metadata::read(&source, &metadata::Request::default(), &());
    assert!(documents.found[0].1.text.contains("k.kd"));
}

#[test]
fn a_refusal_comes_as_data_beside_the_kernels() {
    let refused = link_with(&object(Function::new("f").vgprs(200)), &[], &());
    assert!(matches!(refused.result, Err(Error::Refused(_))));
    assert_eq!((refused.kernels[0].vgprs, refused.kernels[0].vgpr_budget), (200, 128));
    let [error] = &refused.messages()[..] else { panic!("{refused:?}") };
    assert_eq!(
        (error.severity, error.cause, error.kernel.as_deref()),
        (Severity::Error, "launch-budget", Some("k"))
    );
}

#[test]
fn warnings_reach_the_observer_and_the_result() {
    let (recursive, recorder) = (object(Function::new("f").calls("f")), Recorder::default());
    let done = link_with(&recursive, &["--gdb-index"], &recorder);
    assert_eq!(
        done.warnings.iter().map(|it| it.cause).collect::<Vec<_>>(),
        ["usage", "dynamic-stack"]
    );
    assert_eq!(*recorder.0.lock().unwrap(), done.warnings);

    assert!(matches!(
        link_with(&recursive, &["--fatal-warnings"], &()).result,
        Err(Error::FatalWarnings)
    ));
    let quiet = link_with(&recursive, &["--fatal-warnings", "-w"], &());
    assert!(quiet.result.is_ok() && quiet.warnings.is_empty());
}

#[test]
fn an_observer_can_stop_a_job() {
    struct Stop;
    impl Observer for Stop {
        fn interrupted(&self) -> bool {
            true
        }
    }
    let callee = object(Function::new("f"));
    assert!(matches!(link_with(&callee, &[], &Stop).result, Err(Error::Interrupted)));
    let scan = kernels::list(
        &[Source::bytes("f", &callee)],
        &Filter::default(),
        Default::default(),
        &Stop,
    );
    assert_eq!(scan.messages, Error::Interrupted.messages());
}

#[test]
fn no_link_starts_the_global_thread_pool() {
    let objects: Vec<_> = (0..20).map(|at| object(Function::kernel(&format!("k{at}")))).collect();
    for count in [2, 20] {
        let mut request = Request::new();
        objects[..count].iter().for_each(|bytes| request.add_input(Source::bytes("a.o", bytes)));
        assert_eq!(link(&request, &()).kernels.len(), count);
    }
    rayon::ThreadPoolBuilder::new().build_global().unwrap();
}

#[test]
fn every_option_of_lld_is_taken_or_refused_with_a_reason() {
    let Some(lld) = gfxlink_testkit::tool("ld.lld-23") else { return };
    let help = String::from_utf8(Command::new(lld).arg("--help").output().unwrap().stdout).unwrap();
    let spellings = help
        .lines()
        .filter(|line| line.starts_with("  -"))
        .filter_map(|line| line.split_whitespace().next());
    let names: Vec<_> = spellings.map(|it| it.split(['=', '<']).next().unwrap()).collect();
    assert!(names.len() > 300);
    let is_unknown = |name: &&str| {
        Request::new()
            .add_args([name, "0"])
            .is_err_and(|error| error.to_string().starts_with("unknown flag"))
    };
    assert_eq!(names.into_iter().filter(is_unknown).collect::<Vec<_>>(), [""; 0]);
}
