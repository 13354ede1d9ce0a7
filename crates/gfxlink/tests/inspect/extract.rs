use std::fs;

use gfxlink_testkit::sample;

use crate::folder::Folder;

fn listing(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_files_are_those_that_went_in() {
    let folder = Folder::new();
    folder.container("a.bin", "ccob-v3.bin").succeed("extract a.bin -o out/deep");
    assert_eq!(listing(&folder, "out/deep"), ["gfx1100.co", "gfx900.co"]);
    for name in ["gfx1100.co", "gfx900.co"] {
        assert!(folder.read(&format!("out/deep/{name}")) == sample(&format!("containers/{name}")));
    }
    folder
        .container("b.bin", "ccob-twice.bin")
        .succeed("extract b.bin -o some --target gfx900 --name idle");
    assert_eq!(listing(&folder, "some"), ["gfx900.1.co", "gfx900.2.co"]);
    folder.run("extract a.bin -o none --name absent").fails_with("no kernel's name matches");
    assert!(!folder.path("none").exists());
}

#[test]
fn nothing_is_written_outside_the_folder() {
    let mut code = sample("containers/gfx900.co");
    code[48] = 0xfe;
    let triple = b"amdgcn-amd-amdhsa--gfx900";
    let at = code.windows(triple.len()).position(|window| window == triple).unwrap();
    code[at..][..triple.len()].copy_from_slice(b"amdgcn-amd--gfx/../../own");
    let folder = Folder::new();
    folder
        .write("a.co", code)
        .container("b.co", "gfx900.co")
        .write("precious", "kept")
        .write("out/other", "");
    std::os::unix::fs::symlink("../precious", folder.path("out/gfx900.co")).unwrap();
    folder.succeed("extract a.co b.co -o out");
    assert_eq!(listing(&folder, "out"), ["gfx900.co", "gfx_______own.co", "other"]);
    assert_eq!(folder.read("precious"), b"kept");
}

#[test]
fn an_input_is_never_replaced() {
    let folder = Folder::new();
    folder.container("in/gfx1100.co", "bundle.bin");
    for line in ["extract in/gfx1100.co -o in", "report in/gfx1100.co -o ./in/gfx1100.co"] {
        folder.run(line).fails_with("it is also an input");
        assert_eq!(listing(&folder, "in"), ["gfx1100.co"]);
        assert!(folder.read("in/gfx1100.co") == sample("containers/bundle.bin"));
    }
}
