//! Wheels, which Python's `zipfile` packs and unpacks.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gfxlink_testkit::tool;
use serde_json::json;

use super::aligned;
use super::hosts::Project;
use crate::device::code;
use crate::folder::{Folder, succeed};

const RECORD: &str = "pkg-1.dist-info/RECORD";

/// A file's row, with the hash from `sha256sum`.
fn row(folder: &Folder, root: &str, path: &str) -> String {
    let script =
        r#"sha256sum <"$0" | head -c 64 | tr a-f A-F | basenc -d --base16 | basenc --base64url"#;
    let file = folder.path(&format!("{root}/{path}"));
    let hash = succeed(folder.command("sh", "-c").arg(script).arg(&file)).out;
    let path = if path.contains(',') { format!("\"{path}\"") } else { path.into() };
    format!(
        "{path},sha256={},{}\r\n",
        hash.trim_end_matches(['=', '\n']),
        file.metadata().unwrap().len()
    )
}

/// Writes `in.whl` with these files and a record of them.
fn pack(folder: &Folder, files: &[(&str, Vec<u8>)]) -> Option<()> {
    tool("python3").and(tool("basenc"))?;
    let mut record = String::new();
    for (path, bytes) in files {
        record += &row(folder.write(&format!("in/{path}"), bytes), "in", path);
    }
    folder.write(&format!("in/{RECORD}"), record + RECORD + ",,\r\n");
    folder.write(&format!("in/{RECORD}.jws"), "{}");
    let first = folder.path(&format!("in/{}", files[0].0));
    fs::set_permissions(first, fs::Permissions::from_mode(0o750)).unwrap();
    succeed(&mut folder.command("python3", "-m zipfile -c in.whl in/pkg in/pkg-1.dist-info"));
    Some(())
}

fn python(folder: &Folder, line: &str) -> String {
    succeed(folder.command("python3", "-c").arg(format!("from zipfile import *\n{line}"))).out
}

#[test]
fn a_wheel_loses_code_and_loose_files_and_its_record_follows() {
    let Some(project) = Project::new("") else { return };
    project.run("cc", "-shared a.o b.o c.o -o lib.so");
    let folder = &project.0;
    let stay = [
        ("pkg/lib,1.so", folder.read("lib.so")),
        ("pkg/__init__.py", Vec::new()),
        ("pkg/blas/K-gfx908.hsaco", code("gfx908")),
        ("pkg/blas/index_gfx900.dat", b"an index".to_vec()),
        ("pkg/blas/misnamed_gfx900.co", code("gfx908")),
        ("pkg/blas/unnamed.co", code("gfx900")),
        ("pkg/amd-gfx90x/other.co", aligned(&["gfx906"], "")),
        ("pkg/amd-gfx90x/flash.aks2", b"AKS2 and more".to_vec()),
        ("pkg/vendored-2.dist-info/RECORD", b"pkg/blas/K-gfx900.hsaco,,\n".to_vec()),
    ];
    let go = [
        ("pkg/blas/K-gfx900.hsaco", code("gfx900")),
        ("pkg/blas/T_gfx1100.co", aligned(&["gfx1100"], "")),
        ("pkg/amd-gfx11xx/flash.aks2", b"AKS2 and more".to_vec()),
    ];
    let Some(()) = pack(folder, &[&stay[..], &go].concat()) else { return };
    let run = folder.succeed("prune in.whl --target gfx908 -o out.whl --json");
    let left = ["in.whl(pkg/blas/index_gfx900.dat)", "in.whl(pkg/blas/unnamed.co)"];
    assert_eq!(run.column("left_alone", "file"), left);
    assert_eq!(
        run.json()["targets"][2],
        json!({"target": "gfx11xx", "kept": 0, "kept_bytes": 0, "removed": 1, "removed_bytes": 13})
    );

    succeed(&mut folder.command("python3", "-m zipfile -e out.whl out"));
    folder.succeed("prune lib.so --target gfx908 -o pruned.so");
    assert!(folder.read("out/pkg/lib,1.so") == folder.read("pruned.so"));
    assert!(stay[1..].iter().all(|(path, bytes)| folder.read(&format!("out/{path}")) == *bytes));
    let gone = go.iter().map(|(path, _)| *path).chain(["pkg-1.dist-info/RECORD.jws"]);
    assert!(gone.into_iter().all(|path| !folder.path(&format!("out/{path}")).exists()));
    let record: String = stay.iter().map(|(path, _)| row(folder, "out", path)).collect();
    assert_eq!(
        String::from_utf8(folder.read(&format!("out/{RECORD}"))).unwrap(),
        record + RECORD + ",,\r\n"
    );
    let facts = |wheel| {
        let member = format!("it = ZipFile('{wheel}').getinfo('pkg/lib,1.so')");
        python(folder, &format!("{member}\nprint(oct(it.external_attr >> 16), it.date_time)"))
    };
    assert!(facts("out.whl") == facts("in.whl") && facts("out.whl").starts_with("0o100750"));
}

#[test]
fn a_folder_that_would_lose_all_its_loose_files_is_an_error_unless_allowed() {
    let folder = Folder::new();
    let files = [("pkg/K-gfx900.co", code("gfx900")), ("pkg/gfx906/K.co", code("gfx906"))];
    let Some(()) = pack(&folder, &files) else { return };
    folder.run("prune in.whl --target gfx908 -o out.whl").fails_with(
        "in.whl(pkg/): the folder would lose all its code, which is for gfx900, gfx906",
    );
    assert!(!folder.path("out.whl").exists());
    folder.succeed("prune in.whl --target gfx906 -o out.whl");
    folder.succeed("prune in.whl --target gfx908 -o out.whl --allow-empty");
}

#[test]
fn the_top_folder_of_a_wheel_has_a_name_in_messages() {
    let folder = Folder::new();
    let Some(_) = tool("python3") else { return };
    folder.write("K-gfx900.co", code("gfx900"));
    succeed(&mut folder.command("python3", "-m zipfile -c in.whl K-gfx900.co"));
    folder.run("prune in.whl --target gfx908 --dry-run").fails_with("in.whl(./): the folder");
    assert!(
        folder.run("check --device gfx908 in.whl").out.contains("in.whl(./): 1 bundle without")
    );
}

#[test]
fn a_member_that_is_refused_stops_the_wheel_unless_it_may_stay() {
    let (folder, whole) = (Folder::new(), aligned(&["gfx900", "gfx908"], ""));
    let files = [("pkg/good", whole.clone()), ("pkg/bad", whole[..9000].to_vec())];
    let Some(()) = pack(&folder, &files) else { return };
    let run = folder.run("prune in.whl --target gfx908 -o out.whl");
    run.fails_with("in.whl(pkg/bad): ");
    assert!(run.err.contains("--keep-going") && !folder.path("out.whl").exists());
    let run = folder.succeed("prune in.whl --target gfx908 -o out.whl --keep-going");
    assert!(run.err.contains("warning: in.whl(pkg/bad): copied as it is"), "{run:?}");
    succeed(&mut folder.command("python3", "-m zipfile -e out.whl out"));
    assert!(folder.read("out/pkg/bad") == files[1].1);
    assert!(folder.read("out/pkg/good") == aligned(&["gfx908"], ""));
}

#[test]
fn stored_members_stay_so_and_many_need_zip64() {
    let Some(folder) = tool("python3").map(|_| Folder::new()) else { return };
    folder.write("bundle", aligned(&["gfx900", "gfx908"], ""));
    let pack = "with ZipFile('in.zip', 'w') as z:\n z.write('bundle')\n z.comment = b'note'\n \
                for n in range(66000): z.writestr(str(n), '')";
    python(&folder, pack);
    folder.succeed("prune in.zip --target gfx908 -o out.zip");
    let facts = "z = ZipFile('out.zip')\nit = z.getinfo('bundle')\n\
                 print(z.testzip(), len(z.namelist()), z.comment, it.compress_type, it.file_size)";
    assert_eq!(python(&folder, facts), "None 66001 b'note' 0 8768\n");

    let mut damaged = folder.read("in.zip");
    damaged[5000] ^= 1;
    folder.write("in.zip", damaged).run("prune in.zip --target gfx908 -o x").fails_with("checksum");
}
