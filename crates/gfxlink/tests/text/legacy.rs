//! Assembly that was written for the assemblers of code object version 2.

use gfxlink_abi::code_object::CodeObject;

use crate::folder::{Folder, assemblers};

const START: &str = ".hsa_code_object_version 2,1\n.hsa_code_object_isa\n.text\n";

fn kernel(name: &str, code: &str) -> String {
    let header = ".amd_kernel_code_t\n.end_amd_kernel_code_t";
    format!(".p2align 8\n.globl {name}\n.amdgpu_hsa_kernel {name}\n{name}:\n{header}\n{code}\n")
}

/// The object's version, and the bytes of one section.
fn assembled(assembler: &str, text: &str, section: &str) -> (u8, Vec<u8>) {
    let folder = Folder::new();
    let words = format!("asm in.s -o out.o --mcpu gfx906 --assembler {assembler}");
    folder.write("in.s", text).gfxlink(&words).ok();
    let bytes = folder.read("out.o");
    let object = CodeObject::parse(&bytes).unwrap();
    (object.version(), object.section_named(section.as_ref()).unwrap().data.into())
}

#[test]
fn the_predefined_symbols_count_each_kernels_registers() {
    let counts = ".data\n.byte .kernel.sgpr_count, .kernel.vgpr_count\n.text";
    let text = format!(
        "{START}{}{}.data\n.byte .option.machine_version_major, .option.machine_version_stepping\n",
        kernel("large", &format!("v_mov_b32 v6, s10\n{counts}")),
        kernel("small", &format!("v_mov_b32 v1, s2\n{counts}")),
    );
    for assembler in assemblers() {
        assert_eq!(assembled(assembler, &text, ".data"), (2, vec![11, 7, 3, 2, 9, 6]));
    }
}

#[test]
fn only_the_branch_that_is_taken_decides_the_version() {
    let old =
        format!("{START}{}.data\n.byte .option.machine_version_major", kernel("k", "s_endpgm"));
    let text = |taken| format!(".if {taken}\n{old}\n.else\n.data\n.byte 1\n.endif\n");
    for assembler in assemblers() {
        assert_eq!(assembled(assembler, &text(1), ".data"), (2, vec![9]));
        assert_eq!(assembled(assembler, &text(0), ".data"), (6, vec![1]));
    }
}

#[test]
fn a_load_into_lds_loses_its_destination() {
    let old = "buffer_load_dword v0, v1, s[4:7], 0 offen lds\nbuffer_load_ubyte v[2], off, s[4:7], s1, lds\n";
    let new = "buffer_load_dword v1, s[4:7], 0 offen lds\nbuffer_load_ubyte off, s[4:7], s1, lds\n";
    for assembler in assemblers() {
        assert_eq!(assembled(assembler, old, ".text"), assembled(assembler, new, ".text"));
    }
}

#[test]
fn early_metadata_keeps_its_isa() {
    let folder = Folder::new();
    let block = ".amdgpu_code_object_metadata\nVersion: [ 1, 0 ]\nIsa: { EUsPerCU: 4 }\n\
                 Kernels: [ { Name: k } ]\n.end_amdgpu_code_object_metadata\n";
    folder.write("in.s", block).alone("asm in.s -o out.o --mcpu fiji").ok();
    assert!(folder.alone("meta out.o").ok().contains("EUsPerCU"));
}

#[test]
fn version_2_objects_link_unless_their_notes_differ() {
    let folder = Folder::new();
    for name in ["a", "b"] {
        folder.write("in.s", format!("{START}{}", kernel(name, ".long 0xbf810000")));
        folder.alone(&format!("asm in.s -o {name}.o --mcpu gfx900")).ok();
    }
    folder.alone("link a.o b.o -o out").ok();
    let [linked, input] = ["out", "a.o"].map(|name| folder.read(name));
    let [linked, input] = [&linked, &input].map(|bytes| CodeObject::parse(bytes).unwrap());
    assert_eq!((linked.notes(), linked.e_flags()), (input.notes(), input.e_flags()));
    assert_eq!((linked.version(), linked.kernels().unwrap().len()), (2, 2));

    folder
        .write("in.s", ".hsa_code_object_version 2,0\n")
        .alone("asm in.s -o c.o --mcpu gfx900")
        .ok();
    assert!(folder.alone("link a.o c.o -o out").errors()[0].contains("different notes"));
}
