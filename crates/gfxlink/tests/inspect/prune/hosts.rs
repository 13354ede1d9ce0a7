//! Objects, archives, libraries and executables, which are run before and after with a stand-in
//! for HIP's runtime.

use std::os::unix::fs::symlink;

use gfxlink_testkit::{sample, tool};
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol};

use super::aligned;
use crate::folder::{Folder, succeed};

const TARGETS: &[&str] = &["gfx900", "gfx906", "gfx908", "gfx1030", "gfx1100"];
const UNITS: &str = "a.o b.o c.o";

/// A folder with the objects `a.o`, `b.o` and `c.o`, each with a bundle, and `main.o` and `runtime.o`.
pub(super) struct Project(pub(super) Folder);

impl Project {
    pub(super) fn new(flags: &str) -> Option<Self> {
        tool("cc")?;
        let project = Self(Folder::new());
        project.0.write("unit.c", include_str!("unit.c")).write("main.c", include_str!("main.c"));
        project.0.write("runtime.c", include_str!("runtime.c"));
        project.run("cc", "-O1 -fPIC -c main.c runtime.c");
        for name in ["a", "b", "c"] {
            project.unit(name, &aligned(TARGETS, name), flags);
        }
        Some(project)
    }

    fn with_lld(flags: &str) -> Option<Self> {
        let (lld, project) = (tool("ld.lld-22")?, Self::new(flags)?);
        symlink(lld, project.0.path("ld.lld")).unwrap();
        Some(project)
    }

    fn unit(&self, name: &str, bundle: &[u8], flags: &str) {
        self.0.write("bundle", bundle);
        self.run(
            "cc",
            &format!("-O1 -g -fPIC -c unit.c -DNAME={name} -DFILE=bundle -o {name}.o {flags}"),
        );
    }

    pub(super) fn run(&self, program: &str, line: &str) -> String {
        succeed(self.0.command(program, line).env("LD_LIBRARY_PATH", ".")).out
    }

    fn start(&self, program: &str) -> String {
        self.run(self.0.path(program).to_str().unwrap(), "")
    }

    /// Prunes a file to gfx908 under its own name. The old one gets `.old` added.
    fn prune(&self, name: &str, flags: &str) {
        std::fs::rename(self.0.path(name), self.0.path(&format!("{name}.old"))).unwrap();
        self.0.succeed(&format!("prune {name}.old --target gfx908 -o {name} {flags}"));
    }

    fn refusal(&self, name: &str, message: &str) {
        self.0.run(&format!("prune {name} --target gfx908 -o out")).fails_with(message);
        assert!(!self.0.path("out").exists());
    }

    /// Holds a linked file against the one that it was pruned from.
    fn compare(&self, name: &str) {
        let (old, new) = (self.0.read(&format!("{name}.old")), self.0.read(name));
        let symbols = |bytes: &[u8]| {
            let file = object::File::parse(bytes).unwrap();
            let all = file.symbols().chain(file.dynamic_symbols());
            let all = all.filter(|it| !it.name().unwrap().contains("hip_fatbin"));
            all.map(|it| format!("{it:?}")).collect::<Vec<_>>()
        };
        assert_eq!(symbols(&old), symbols(&new));
        let removed = 3 * (2 * 4672 + 2 * 7232);
        assert!((old.len() - new.len()) * 10 >= removed * 9, "{name}: {}", new.len());

        let header = FileHeader64::<LE>::parse(&*new).unwrap();
        let segments = header.program_headers(LE, &*new).unwrap();
        let loads: Vec<_> = segments.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD).collect();
        let bias = |it: &elf::ProgramHeader64<LE>| it.p_vaddr(LE) - it.p_offset(LE);
        assert!(loads.is_sorted_by_key(|it| it.p_vaddr(LE)));
        assert!(loads.iter().all(|it| bias(it) % it.p_align(LE) == 0));
        // Where Linux 4.18 looks for the table.
        for table in segments.iter().filter(|it| it.p_type(LE) == elf::PT_PHDR && name == "app") {
            assert_eq!(table.p_vaddr(LE), bias(loads[0]) + header.e_phoff(LE));
        }
    }
}

/// What a program prints once only gfx908 is left.
fn only_gfx908(printed: &str) -> String {
    let lines = printed.split_inclusive('\n');
    let kept: String =
        lines.filter(|line| !line.contains("gfx") || line.contains("gfx908")).collect();
    assert!(kept.matches("gfx908").count() == 3 && kept.ends_with("main abc 7 2\n"), "{printed}");
    kept
}

#[test]
fn executables_and_libraries_of_both_linkers_still_run() {
    let Some(project) = Project::with_lld("") else { return };
    for linker in ["-fuse-ld=bfd", "-B. -fuse-ld=lld"] {
        for flags in [
            "-pie",
            "-no-pie",
            "-static",
            "-pie -Wl,-z,pack-relative-relocs",
            "-pie -Wl,--emit-relocs",
            "-no-pie -s -Wl,-z,noseparate-code,-z,max-page-size=0x200000",
            "-shared",
            "-shared -Wl,-z,pack-relative-relocs",
            "-shared -s -Wl,-z,max-page-size=0x200000",
        ] {
            let name = if flags.contains("-shared") { "libunits.so" } else { "app" };
            if name == "app" {
                project.run("cc", &format!("{linker} {flags} main.o runtime.o {UNITS} -o app"));
            } else {
                project.run("cc", &format!("{linker} {flags} {UNITS} -o {name}"));
                project.run("cc", "main.o runtime.o -L. -lunits -o app");
            }
            let expected = only_gfx908(&project.start("app"));
            project.prune(name, "");
            assert_eq!(project.start("app"), expected, "{linker} {flags}");
            project.compare(name);
        }
    }
}

#[test]
fn pointers_through_exported_symbols_are_corrected() {
    let Some(project) = Project::with_lld("-DEXPORTED") else { return };
    for linker in ["-fuse-ld=bfd", "-B. -fuse-ld=lld"] {
        project.run("cc", &format!("{linker} -shared {UNITS} -o libunits.so"));
        project.run("cc", "main.o runtime.o -L. -lunits -o app");
        let expected = only_gfx908(&project.start("app"));
        project.prune("libunits.so", "");
        assert_eq!(project.start("app"), expected);
        let (bytes, bundle) = (project.0.read("libunits.so"), aligned(&["gfx908"], "b"));
        let file = object::File::parse(&*bytes).unwrap();
        let symbol = file.symbol_by_name("__hip_fatbin_b").unwrap();
        let section = file.section_by_name(".hip_fatbin").unwrap();
        assert!(section.data_range(symbol.address(), symbol.size()) == Ok(Some(&bundle)));
    }
}

#[test]
fn objects_and_archives_still_link() {
    let Some(project) = Project::with_lld("") else { return };
    // Two bundles in one section, and a member of odd size with a long name.
    project.run("cc", "-r b.o c.o -o two-units-in-one-object.o");
    project.0.write("odd.txt", "odd");
    project.run("ar", "rcs libunits.a odd.txt two-units-in-one-object.o a.o");
    project.run("cc", "main.o runtime.o libunits.a -o app");
    let expected = only_gfx908(&project.start("app"));
    project.prune("libunits.a", "");
    for linker in ["-fuse-ld=bfd", "-B. -fuse-ld=lld"] {
        project.run("cc", &format!("{linker} main.o runtime.o libunits.a -o app"));
        assert_eq!(project.start("app"), expected);
    }
    project.prune("two-units-in-one-object.o", "");
    project.prune("a.o", "");
    project.run("ar", "rcs again.a odd.txt two-units-in-one-object.o a.o");
    assert!(project.0.read("again.a") == project.0.read("libunits.a"));
    assert!(project.0.read("a.o.old").len() - project.0.read("a.o").len() > 4 * 4672);
}

#[test]
fn pruning_in_steps_ends_as_pruning_at_once() {
    let Some(project) = Project::new("") else { return };
    project.run("cc", &format!("main.o runtime.o {UNITS} -o whole"));
    project.0.succeed("prune whole --target gfx908,gfx1100 -o app");
    project.prune("app", "");
    project.0.succeed("prune whole --target gfx908 -o direct");
    assert!(project.0.read("app") == project.0.read("direct"));
    project.prune("app", "");
    assert!(project.0.read("app") == project.0.read("direct"));
}

#[test]
fn bundles_that_grow_get_a_segment_of_their_own() {
    let Some(project) = Project::with_lld("") else { return };
    for flags in ["-pie", "-no-pie", "-B. -fuse-ld=lld", "-Wl,-z,pack-relative-relocs"] {
        project.run("cc", &format!("{flags} main.o runtime.o {UNITS} -o whole"));
        let printed = project.start("whole");
        project.0.succeed("prune whole --compress -o packed");
        assert_eq!(project.start("packed").matches("CCOB").count(), 3);
        assert!(project.0.read("packed").len() < project.0.read("whole").len() - 100_000);
        project.0.succeed("prune packed --decompress -o app");
        assert_eq!(project.start("app"), printed);
        project.prune("app", "");
        assert_eq!(project.start("app"), only_gfx908(&printed));
    }
}

#[test]
fn an_emptied_bundle_can_still_be_registered() {
    let Some(project) = Project::new("") else { return };
    project.unit("c", &aligned(&["gfx900"], "c"), "");
    project.run("cc", &format!("main.o runtime.o {UNITS} -o app"));
    project.refusal("app", "app: .hip_fatbin, offset 0x16000: the bundle would lose all its code");
    project.prune("app", "--allow-empty");
    let printed = project.start("app");
    assert_eq!((printed.matches("host-").count(), printed.matches("gfx").count()), (3, 2));
}

#[test]
fn hccs_bundles_stay_back_to_back() {
    let Some(project) = Project::new("") else { return };
    let series = |targets: &[&str]| crate::device::bundle_for(targets).repeat(3);
    project.0.write("series", series(TARGETS));
    project.0.write("kernel.s", ".section .kernel, \"aw\"\n.incbin \"series\"\n");
    project.run("cc", "-shared -Wa,--noexecstack kernel.s main.o -o libunits.so");
    project.run("cc", &format!("runtime.o {UNITS} -L. -lunits -o app"));
    let printed = project.start("app");
    project.prune("libunits.so", "");
    assert_eq!(project.start("app"), printed);
    project.compare("libunits.so");
    let bytes = project.0.read("libunits.so");
    let file = object::File::parse(&*bytes).unwrap();
    assert!(file.section_by_name(".kernel").unwrap().data().unwrap() == series(&["gfx908"]));
    project.0.run("prune libunits.so --compress -o out").fails_with("HCC");
}

#[test]
fn any_other_pointer_into_the_section_is_refused() {
    let Some(project) = Project::new("") else { return };
    let mut uses = vec!["-DPOINTER=0", "-DPOINTER=100"];
    if cfg!(target_arch = "x86_64") {
        uses.extend(["-DINSTRUCTION", "-DINSTRUCTION -fno-pic"]);
    }
    for pointer in uses {
        project.unit("b", &aligned(TARGETS, "b"), pointer);
        project.refusal("b.o", "points into the section");
        let all = ["-no-pie", "-pie", "-pie -Wl,-z,pack-relative-relocs"];
        for flags in &all[..if pointer.contains("no-pic") { 1 } else { 3 }] {
            project.run("cc", &format!("{flags} main.o runtime.o {UNITS} -o app"));
            project.refusal("app", "points into the section");
        }
    }
    project.run("ar", &format!("rcs lib.a {UNITS}"));
    project.refusal("lib.a", "lib.a(b.o): .hip_fatbin: something at .");
    let run = project.0.succeed("prune lib.a --target gfx908 -o out.a --keep-going --json");
    assert_eq!(run.column("left_alone", "file"), ["lib.a(b.o)"]);
    assert_eq!(run.column("bundles", "file"), ["lib.a(a.o)", "lib.a(c.o)"]);
}

#[test]
fn relocations_for_a_section_that_is_not_there_are_refused() {
    let Some(project) = Project::new("") else { return };
    let mut object = project.0.read("a.o");
    let table = u64::from_le_bytes(object[40..48].try_into().unwrap()) as usize;
    let is_rela = |header: &&mut [u8]| header[4..8] == 4_u32.to_le_bytes();
    let header = object[table..].chunks_mut(64).find(is_rela).unwrap();
    header[44..48].fill(0x7f);
    project.0.write("damaged.o", object);
    project.refusal("damaged.o", "damaged or truncated ELF file");
}

#[test]
fn files_with_parts_of_unknown_meaning_are_refused() {
    let Some(project) = Project::new("") else { return };
    project.run("cc", &format!("main.o runtime.o {UNITS} -o app"));
    let app = project.0.read("app");
    project.0.write("signed", [&app[..], b"signature"].concat());
    project.refusal("signed", "other data appended");
    let mut bare = app.clone();
    bare[40..48].fill(0);
    bare[60..64].fill(0);
    project.0.write("bare", bare).write("short", &app[..app.len() - 9]);
    project.refusal("bare", "without a section table");
    project.refusal("short", "damaged or truncated ELF file");

    project.0.write("bundle", aligned(TARGETS, "d"));
    project.0.write("d.s", ".section .hip_fatbin, \"a\"\n.balign 4096\n.incbin \"bundle\"\n");
    project.run("cc", &format!("-Wa,--noexecstack main.o runtime.o {UNITS} d.s -o app"));
    project.refusal("app", "no record points at the bundle at offset 0x21000");
}

#[test]
fn code_outside_the_bundles_stays_and_is_reported() {
    let Some(project) = Project::new("") else { return };
    project.0.write("code", sample("containers/gfx900.co"));
    project.0.write("images", sample("containers/offload-binary.bin"));
    let source = ".data\n.incbin \"code\"\n.section .llvm.offloading, \"a\"\n.incbin \"images\"\n";
    project.0.write("d.s", source);
    project.run("cc", "-Wa,--noexecstack -shared d.s -o only.so");
    project.refusal("only.so", "are not in a bundle that HIP registers");
    project.run("cc", &format!("-Wa,--noexecstack -shared d.s {UNITS} -o both.so"));
    let run = project.0.succeed("prune both.so --target gfx908 -o out");
    assert!(run.err.contains("both.so: .data: 4672 bytes of code for other GPUs"), "{run:?}");
    assert!(run.err.contains("both.so: .llvm.offloading: 11904 bytes"), "{run:?}");
    let targets = project.0.succeed("kernels out --json").column("targets", "code_objects");
    assert_eq!(targets, [1, 2, 3]);
}

#[test]
fn the_sections_of_other_gpus_leave_an_rdc_object() {
    let Some(project) = Project::with_lld("") else { return };
    let name = |gpu| format!("__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--{gpu}");
    let image = |gpu| format!(".section \"{}\"\n.ascii \"BC\\300\\336{gpu}\"\n", name(gpu));
    let host = ".section .data.a, \"awG\", %progbits, group, comdat\n.globl a\na: .quad b\n\
                .section .data.b, \"aw\"\nb: .quad 42\n";
    project.0.write("use.c", "extern long *a; int main(void) { return *a != 42; }");
    // More sections than the header and the symbols have room to count.
    for filler in [0, 66_000] {
        let filler: String = (0..filler).map(|at| format!(".section s{at}\n.byte 0\n")).collect();
        let parts = [image("gfx900"), image("gfx908"), filler, image("gfx1100"), host.into()];
        project.0.write("rdc.s", parts.concat());
        project.run("cc", "-Wa,--noexecstack -c rdc.s");
        project.prune("rdc.o", "");
        let bytes = project.0.read("rdc.o");
        let file = object::File::parse(&*bytes).unwrap();
        let images: Vec<_> =
            file.sections().filter(|it| it.name().unwrap().contains("gfx")).collect();
        assert_eq!((images.len(), images[0].data().unwrap()), (1, &b"BC\xc0\xdegfx908"[..]));
        project.run("cc", "-B. -fuse-ld=lld use.c rdc.o -o app");
        project.start("app");
    }
    // A partial link gives each section a symbol.
    project.0.write("rdc.s", [image("gfx900"), host.into(), image("gfx908")].concat());
    project.run("cc", "-Wa,--noexecstack -r rdc.s -o rdc.o");
    project.prune("rdc.o", "");
    for linker in ["-fuse-ld=bfd", "-B. -fuse-ld=lld"] {
        project.run("cc", &format!("{linker} use.c rdc.o -o app"));
        project.start("app");
    }
}
