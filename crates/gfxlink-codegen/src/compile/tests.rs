use super::*;
use crate::cache::Cache;
use crate::exercise::{all_units, with_program};
use crate::options::Options;
use crate::plan::{Cut, Planner, Settings};
use crate::toolchain::Children;

/// Gives a unit's text as its object, and notes what it is asked for.
#[derive(Default)]
struct Echo(Mutex<Vec<String>>);

impl Backend for Echo {
    fn assemble(&self, jobs: &[&Job], _: &Children) -> Result<Vec<String>> {
        Ok(vec![String::new(); jobs.len()])
    }

    fn generate(&self, job: &Job, _: &Children) -> Result<Product> {
        self.0.lock().unwrap().push(job.title.clone());
        Ok(Product { object: files::read(&job.path(backend::TEXT))?, ..Product::default() })
    }
}

/// The units that were compiled, and all objects, of two kernels that store these values.
fn build(cache: Option<&Cache>, values: [u8; 2], tail: &str) -> (Vec<String>, Vec<Vec<u8>>) {
    let kernel = |(name, value)| {
        format!(
            "define amdgpu_kernel void @{name}(ptr %p) {{\n  store i8 {value}, ptr %p\n  ret void\n}}\n"
        )
    };
    let text = ["a", "b"].into_iter().zip(values).map(kernel).collect::<String>() + tail;
    let (options, backend) =
        (Options { cache: cache.cloned(), ..Options::default() }, Echo::default());
    let products = with_program(&[&text], |program, target| {
        let session = Session::without_toolchain(&options, &());
        let settings =
            Settings { cut: Cut::Kernels, has_open_units: true, has_trials: true, inlines: true };
        let (flags, units) =
            (Flags::new(&session, target)?, all_units(&Planner::new(program, target, settings)?));
        Compiler::new(&session, program, target, &flags, &backend).compile(&units)
    });
    (backend.0.into_inner().unwrap(), products.unwrap().into_iter().map(|it| it.object).collect())
}

#[test]
fn the_cache_gives_what_compiling_would_with_or_without_debug_information() {
    for tail in ["", "!llvm.dbg.cu = !{!0}\n!0 = distinct !DICompileUnit(language: DW_LANG_C)\n"] {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), u64::MAX);
        assert_eq!(build(Some(&cache), [1, 2], tail).0.len(), 2);
        let (compiled, objects) = build(Some(&cache), [1, 3], tail);
        assert_eq!(compiled, ["kernel `b` (text)"]);
        assert_eq!(objects, build(None, [1, 3], tail).1);
    }
}
