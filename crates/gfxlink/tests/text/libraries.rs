//! Round trips over real libraries, which `.ci/checks/metadata` names in the environment.

use std::path::PathBuf;
use std::{env, fs};

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::metadata::{Dialect, Machine};
use gfxlink_inspect::container::{self, Found};
use gfxlink_text::metadata::{Reading, read_note, read_yaml};

use crate::folder::{CC1AS, Folder};

fn files_in(variable: &str, folder: &str) -> Vec<PathBuf> {
    let folder = PathBuf::from(env::var_os(variable).expect(variable)).join(folder);
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    files
}

/// Checks each note of a code object, and counts them.
fn round_trip(object: &CodeObject) -> Result<usize, String> {
    let machine = Machine::of(object).unwrap();
    let notes = object.notes().iter().filter(|note| Dialect::is_in(note));
    for note in notes.clone() {
        let reading = read_note(note, object.version()).unwrap().unwrap();
        if reading.to_note_data() != note.data
            || read_yaml(&reading.to_yaml()).unwrap().to_note_data() != note.data
        {
            return Err("a note changes".into());
        }
        if let Some(problem) =
            reading.problems.iter().chain(&reading.program.check(&machine)).next()
        {
            return Err(problem.to_string());
        }
        let other = if note.is_metadata() { Dialect::V2 } else { Dialect::V4 };
        let converted =
            reading.program.convert(other, &machine).map_err(|cause| cause.to_string())?;
        let converted = read_yaml(&Reading::from(converted.program).to_yaml()).unwrap();
        assert_eq!(converted.problems, []);
    }
    Ok(notes.count())
}

#[test]
#[ignore = "needs real libraries in the folder $CORPUS"]
fn every_note_of_the_corpus_writes_back_to_the_same_bytes() {
    for path in files_in("CORPUS", "") {
        let mut notes = 0;
        for (place, found) in
            container::walk(&fs::read(&path).unwrap(), &Default::default(), |object| {
                Ok(round_trip(object))
            })
        {
            match found {
                Found::Code(Ok(count)) => notes += count,
                Found::Code(Err(cause)) => panic!("{}: {place:?}: {cause}", path.display()),
                Found::Unreadable(cause) => panic!("{}: {place:?}: {cause}", path.display()),
                Found::Skipped(_) => {}
            }
        }
        assert!(notes > 0, "{}", path.display());
        println!("{}: {notes} notes", path.display());
    }
}

#[test]
#[ignore = "needs objects with records in the folder $RCCL/obj"]
fn real_records_survive_text_and_give_clangs_bytes() {
    let folder = Folder::new();
    for path in files_in("RCCL", "obj") {
        let printed = folder.write("real.o", fs::read(&path).unwrap()).alone("info real.o").ok();
        folder.write("in.s", &printed).alone("asm in.s -o ours.o --mcpu gfx900").ok();
        assert_eq!(folder.alone("info ours.o").ok(), printed);
        folder.run("clang-23", &format!("{CC1AS} -filetype obj in.s -o clang.o")).ok();
        assert!(folder.read("ours.o") == folder.read("clang.o"), "{}", path.display());
        let [ours, real] = ["ours.o", "real.o"].map(|name| {
            let mut lines = folder.essence(name);
            lines.retain(|line| line.starts_with(".amdgpu."));
            lines
        });
        assert!(!ours.is_empty() && ours == real, "{}", path.display());
    }
}
