//! `.amdgpu.info` from text to object and back, beside clang 23.

use std::fmt::Write;

use gfxlink_abi::info::type_id_of_signature;
use gfxlink_testkit::{Random, tool};

use crate::folder::{CC1AS, Folder};

/// Blocks in any order, with edges spread over several blocks of one function.
fn random_blocks(random: &mut Random) -> String {
    let mut text = String::new();
    let mut has_counts = [false; 8];
    for _ in 0..random.below(14) {
        let function = random.below(8);
        let may_count = !std::mem::replace(&mut has_counts[function], random.percent(50));
        has_counts[function] |= !may_count;
        writeln!(text, ".amdgpu_info f{function}").unwrap();
        for _ in 0..random.below(6) {
            let (symbol, id) = (random.below(10), random.pick(&["v", "vi", "ii", "lliiii", ""]));
            let operator = random.pick(&["+", "*", "|", "&", "^", "<<", ">>", "/", "%"]);
            let number =
                format!("{:#x} {operator} {} + 010", random.below(999), 1 + random.below(9));
            let count = random.pick(&["num_sgpr", "num_vgpr", "num_agpr", "private_segment_size"]);
            let entry = match random.below(7) {
                0 => format!("use lds{symbol}"),
                1 => format!("call f{symbol}"),
                2 => format!("indirect_call \"{id}\""),
                3 => format!("typeid \"{id}\""),
                _ if !(may_count && has_counts[function]) => continue,
                4 => format!("flags {}", random.below(8)),
                _ => format!("{count} {number}"),
            };
            writeln!(text, "  .amdgpu_{entry}").unwrap();
        }
        text.push_str(".end_amdgpu_info\n");
    }
    text
}

#[test]
fn random_records_give_clangs_object_and_clangs_text() {
    let Some(clang) = tool("clang-23") else { return };
    let (folder, mut random) = (Folder::new(), Random::new(3));
    for _ in 0..60 {
        let text = random_blocks(&mut random);
        folder
            .write("in.s", &text)
            .run(&clang, &format!("{CC1AS} -filetype obj in.s -o clang.o"))
            .ok();
        folder.alone("asm in.s -o ours.o --mcpu gfx900").ok();
        assert_eq!(folder.essence("ours.o"), folder.essence("clang.o"), "{text}");

        let printed = folder.run(&clang, &format!("{CC1AS} -filetype asm in.s -o -")).ok();
        let ours = folder.alone("info clang.o").ok();
        assert_eq!(
            ours,
            printed[printed.find("\t.amdgpu_info").unwrap_or(printed.len())..],
            "{text}"
        );
        folder.write("again.s", &ours).alone("asm again.s -o again.o --mcpu gfx900").ok();
        assert!(ours.is_empty() || folder.read("again.o") == folder.read("clang.o"), "{text}");
    }
}

#[test]
fn what_clang_loses_survives() {
    let text = "\t.amdgpu_info \"odd name\"\n\t\t.amdgpu_flags 24\n\t\t.amdgpu_num_sgpr 0\n\
        \t\t.amdgpu_num_vgpr 4294967295\n\t\t.amdgpu_private_segment_size 0\n\
        \t\t.amdgpu_call \"a\\\"b\"\n\t\t.amdgpu_typeid \"v\\012\\377\"\n\
        \t\t.amdgpu_entry 12, \" \\000\\000\\000\"\n\t\t.amdgpu_entry 200, \"\"\n\t.end_amdgpu_info\n\n";
    let folder = Folder::new();
    folder.write("in.s", text).alone("asm in.s -o out.o").ok();
    assert_eq!(folder.alone("info out.o").ok(), text);
    let function = &folder.alone("info out.o --json").json()["objects"][0]["functions"][0];
    assert_eq!((&function["flags"], &function["calls"][0]), (&24.into(), &"a\"b".into()));
}

#[test]
fn local_functions_keep_their_names_in_an_archive() {
    let folder = Folder::new();
    let text = ".long 0\n.type helper,@function\nhelper: .long 0\n\
                .amdgpu_info helper\n.amdgpu_call helper\n.end_amdgpu_info\n";
    folder.write("in.s", text).alone("asm in.s -o a.o").ok();
    folder.write("b.o", folder.read("a.o"));
    let Some(ar) = tool("ar") else { return };
    folder.run(ar, "rcS lib.a a.o b.o").ok();
    let block = "\t.amdgpu_info helper\n\t\t.amdgpu_call helper\n\t.end_amdgpu_info\n\n";
    assert_eq!(
        folder.alone("info lib.a").ok(),
        format!("; lib.a(a.o)\n{block}; lib.a(b.o)\n{block}")
    );
}

#[test]
fn one_run_reports_every_mistake() {
    let text = ".amdgpu_info\n.amdgpu_bogus 1\n.amdgpu_use\n.amdgpu_call 3\n.amdgpu_indirect_call v\n\
                .amdgpu_typeid\n42\n.end_amdgpu_info\n.amdgpu_info g\n";
    let folder = Folder::new();
    let ran = folder.write("in.s", text).write("out.o", "old").alone("asm in.s -o out.o");
    let expected = [
        "in.s:1:13: expected symbol name after .amdgpu_info",
        "in.s:2:1: unknown .amdgpu_info directive '.amdgpu_bogus'",
        "in.s:3:12: expected resource symbol for .amdgpu_use",
        "in.s:4:14: expected callee symbol for .amdgpu_call",
        "in.s:5:23: expected type ID string for .amdgpu_indirect_call",
        "in.s:6:15: expected type ID string for .amdgpu_typeid",
        "in.s:7:1: expected directive or .end_amdgpu_info",
        "in.s:10:1: expected directive or .end_amdgpu_info",
    ];
    assert_eq!(ran.errors(), expected);
    assert!(ran.err.contains("4 | .amdgpu_call 3\n  |              ^\n"), "{}", ran.err);
    assert_eq!(folder.read("out.o"), b"old");
}

#[test]
fn counts_neither_wrap_nor_conflict() {
    let block =
        |name, count| format!(".amdgpu_info {name}\n.amdgpu_num_vgpr {count}\n.end_amdgpu_info\n");
    let text = [block("f", "1"), block("f", "2"), block("g", "-1"), block("h", "1 << 32")].concat();
    let ran = Folder::new().write("in.s", text).alone("asm in.s -o out.o");
    let places: Vec<_> =
        ran.errors().iter().map(|error| error.split(": ").next().unwrap()).collect();
    assert_eq!(places, ["in.s:4:1", "in.s:8:18", "in.s:11:18"]);
    assert!(ran.err.contains("1 | .amdgpu_info f"), "{}", ran.err);
}

#[test]
fn type_ids_are_those_that_clang_records() {
    assert_eq!(Folder::new().alone("info --typeid double(double,i128)").ok(), "lliiii\n");
    let Some(clang) = tool("clang-23") else { return };
    let types = "i1;i16;i33;i65;i128;half;double;ptr;ptr addrspace(1);ptr addrspace(3);ptr addrspace(5);\
        ptr addrspace(6);ptr addrspace(8);<3 x float>;<3 x i8>;<5 x i16>;<2 x ptr>;[3 x i16];[2 x <3 x i32>];\
        { i8, i64 };{ i32, i128 };{ i8, <3 x i32> };<{ i8, i32 }>;{ i64, i8 };{ i8, { i16, i8 }, i8 }";
    let types: Vec<_> = types.split(';').collect();
    let define = |(n, ty)| {
        format!("@p{n} = global ptr @f{n}\ndefine {ty} @f{n}({ty} %a) {{ ret {ty} %a }}\n")
    };
    let folder = Folder::new();
    folder.write("in.ll", types.iter().enumerate().map(define).collect::<String>());
    let flags =
        "--target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -mllvm -amdgpu-enable-object-linking";
    folder.run(clang, &format!("{flags} -c in.ll -o out.o")).ok();
    let listing = folder.alone("info --json out.o").json();
    for (index, ty) in types.iter().enumerate() {
        let id = type_id_of_signature(&format!("{ty}({ty})")).unwrap();
        assert_eq!(listing["objects"][0]["functions"][index]["type_ids"][0], id, "{ty}");
    }
}

#[test]
fn a_name_cannot_reorder_the_terminals_text() {
    let folder = Folder::new();
    let text = ".amdgpu_info \"a\u{202e}\"\n.amdgpu_call b\n.end_amdgpu_info\n";
    folder.write("in.s", text).alone("asm in.s -o a.o").ok();
    let printed = folder.alone("info a.o").ok();
    assert!(printed.contains(r#""a\342\200\256""#), "{printed}");
    folder.write("again.s", printed).alone("asm again.s -o b.o").ok();
    assert_eq!(folder.read("a.o"), folder.read("b.o"));
}
