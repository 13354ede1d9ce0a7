//! `gfxlink mir` beside llc.

use gfxlink_testkit::{Random, tool};
use gfxlink_text::mir::Argument;

use crate::folder::{Folder, Ran, sample_text};

const LLC: &str = "-mtriple=amdgcn-amd-amdhsa -o -";

/// The `name` lines and the `argumentInfo` blocks.
fn argument_info(printed: &str) -> String {
    let mut inside = false;
    let wanted = printed.split_inclusive('\n').filter(|line| {
        inside = *line == "  argumentInfo:\n" || inside && line.starts_with("    ");
        inside || line.starts_with("name:")
    });
    wanted.collect()
}

/// An error line from its line number on. llc has no place for one of its errors.
fn without_file(error: &str) -> &str {
    let error = error.trim_end().trim_start_matches("error: ").split_once(':').unwrap().1;
    error.find("firstKernArgPreloadReg must").map_or(error, |at| &error[at..])
}

fn result(ran: &Ran) -> String {
    match ran.err.lines().find(|line| line.starts_with("error: ")) {
        Some(error) => without_file(error).into(),
        None => argument_info(&ran.out),
    }
}

fn with_arguments(lines: &str) -> String {
    format!("---\nname: f\nmachineFunctionInfo:\n  argumentInfo:\n{lines}...\n")
}

#[test]
fn the_samples_give_llcs_answers() {
    let folder = Folder::new();
    let good = "compiled defaults every-key override suspect";
    let bad = "bad-both bad-class bad-key bad-mask bad-name bad-no-location bad-preload";
    for (names, code) in [(good, 0), (bad, 1)] {
        for name in names.split(' ') {
            let ran = folder.alone(&format!("mir mir/{name}.mir"));
            let oracle = sample_text(&format!("mir/{name}.txt"));
            let expected = if code == 0 { &oracle } else { without_file(&oracle) };
            assert_eq!((ran.code, result(&ran).as_str()), (code, expected), "{name}");
        }
    }
}

fn random_register(random: &mut Random, key: &str, is_sound: bool) -> String {
    let (mut file, mut count) = match key {
        "privateSegmentBuffer" => ("sgpr", 4),
        _ if key.starts_with("workItem") => ("vgpr", 1),
        _ if key.ends_with("Ptr") || ["dispatchID", "flatScratchInit"].contains(&key) => {
            ("sgpr", 2)
        }
        _ => ("sgpr", 1),
    };
    let mut first = random.below(104 / count) * count;
    if !is_sound {
        let names = "$vcc $exec $m0 $flat_scr $tma $vcc_lo $scc $noreg $SGPR0 sgpr0 %0 $sgpr1_lo16 \
                     $sgpr_null64 $src_shared_base $xnack_mask $sgpr01 $sp_reg $nothing";
        if random.percent(40) {
            return random.pick(&names.split(' ').collect::<Vec<_>>()).to_string();
        }
        file = *random.pick(&["sgpr", "sgpr", "vgpr", "agpr", "ttmp"]);
        count = *random.pick(&[count, count, 1, 2, 3, 4, 8, 13]);
        first = *random.pick(&[0, 1, 2, 4, 12, 14, 100, 104, 105, 106, 255, 256, 1023, 1024]);
    }
    let names: Vec<_> = (first..first + count).map(|number| format!("{file}{number}")).collect();
    format!("${}", names.join("_"))
}

fn random_argument(random: &mut Random, key: &str, is_sound: bool) -> String {
    let number =
        |random: &mut Random| match (random.bits() as u32 >> random.below(32), random.below(5)) {
            (_, 0) if !is_sound => random.pick(&["-4", "0x100000000", "09", "four"]).to_string(),
            (number, 1) => format!("{number:#x}"),
            (number, 2) => format!("0{number:o}"),
            (number, 3) => format!("{number:#b}"),
            (number, _) => number.to_string(),
        };
    let register = format!("reg: '{}'", random_register(random, key, is_sound));
    let on_stack = random.percent(25) && !(is_sound && key.starts_with("first"));
    let mut entries = vec![if on_stack { format!("offset: {}", number(random)) } else { register }];
    if random.percent(30) {
        entries.insert(random.below(2), format!("mask: {}", number(random)));
    }
    if !is_sound && random.percent(15) {
        entries.push(random.pick(&["offset: 4", "size: 4"]).to_string());
    }
    if random.percent(70) {
        format!("    {key}: {{ {} }}\n", entries.join(", "))
    } else {
        format!("    {key}:\n      {}\n", entries.join("\n      "))
    }
}

#[test]
fn random_argument_info_agrees_with_llc() {
    let Some(llc) = tool("llc-22") else { return };
    let (folder, mut random) = (Folder::new(), Random::new(19));
    let mut refused = 0;
    for _ in 0..300 {
        let mut keys: Vec<_> = Argument::ALL.iter().map(|argument| argument.key()).collect();
        let mut lines = String::new();
        for index in 0..1 + random.below(8) {
            let key = keys.swap_remove(random.below(keys.len()));
            lines.insert_str(0, &random_argument(&mut random, key, index > 0));
        }
        folder.write("in.mir", with_arguments(&lines));
        let theirs = folder.run(&llc, &format!("{LLC} -mcpu=gfx900 -run-pass=none in.mir"));
        let ours = folder.alone("mir in.mir");
        assert_eq!((ours.code, result(&ours)), (theirs.code, result(&theirs)), "\n{lines}");
        refused += ours.code;
    }
    assert!((50..250).contains(&refused), "{refused}");
}

#[test]
fn a_descriptor_implies_what_llc_chose() {
    let Some(llc) = tool("llc-22") else { return };
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) inreg %out, i32 %n) {
        %stack = alloca [9 x i32], addrspace(5)
        %slot = getelementptr i32, ptr addrspace(5) %stack, i32 %n
        %y = call i32 @llvm.amdgcn.workitem.id.y()
        store volatile i32 %y, ptr addrspace(5) %slot
        store volatile i32 %y, ptr addrspace(1) %out
        ret void }";
    let folder = Folder::new();
    for processor in
        ["gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200", "gfx1250"]
    {
        let llc = |words: &str| {
            folder.run(&llc, &format!("-mtriple=amdgcn-amd-amdhsa -mcpu={processor} {words}"))
        };
        folder.write("in.ll", ir);
        llc("-filetype=obj in.ll -o out.o").ok();
        let expected = argument_info(&llc("-stop-after=finalize-isel in.ll -o -").ok());
        folder.write("ours.mir", folder.alone("mir --from out.o").ok());
        assert_eq!(
            argument_info(&llc("-run-pass=none ours.mir -o -").ok()),
            expected,
            "{processor}"
        );
    }
}

#[test]
fn senseless_arguments_get_warnings() {
    let lines = "    queuePtr: { reg: '$sgpr104_sgpr105' }\n    workGroupInfo: { offset: 6 }\n\
        \x20   workItemIDX: { reg: '$vgpr31', mask: 0x500 }\n    workItemIDZ: { reg: '$vgpr0', mask: 0 }\n";
    let folder = Folder::new();
    let ran = folder.write("in.mir", with_arguments(lines)).alone("mir in.mir --mcpu gfx900");
    let warnings: Vec<_> =
        ran.err.lines().filter_map(|line| line.strip_prefix("warning: in.mir:")).collect();
    let expected = [
        "5:5: gfx900 has no",
        "6:5: the offset 6",
        "7:5: the mask",
        "7:5: workItemIDX overlaps",
        "8:5: the mask",
    ];
    assert_eq!((ran.code, warnings.len()), (0, expected.len()), "{}", ran.err);
    assert!(
        warnings.iter().zip(expected).all(|(warning, start)| warning.starts_with(start)),
        "{}",
        ran.err
    );
    assert_eq!(folder.alone("mir mir/compiled.mir").err, "");
}

#[test]
fn llvm_9_has_its_own_keys_and_defaults() {
    let folder = Folder::new();
    folder.write(
        "in.mir",
        "name: f\nmachineFunctionInfo:\n  ldsSize: 0x10\n  memoryBound: false\n  odd: [ a ]\n",
    );
    let simple = "name:            f\nmachineFunctionInfo:\n  ldsSize:         16\n  argumentInfo:\n    \
        privateSegmentBuffer: { reg: '$sgpr0_sgpr1_sgpr2_sgpr3' }\n    \
        privateSegmentWaveByteOffset: { reg: '$sgpr33' }\n  odd:\n    - a\n";
    assert_eq!(folder.alone("mir in.mir --abi llvm9 --simplify").ok(), simple);
    let full = folder.alone("mir in.mir --abi llvm9").ok();
    assert!(
        full.contains("  maxKernArgAlign: 0\n")
            && full.contains("Reg: '$scratch_wave_offset_reg'\n")
    );
    let ran = folder.alone("mir mir/every-key.mir --abi llvm9");
    assert!(ran.errors()[1].ends_with("unknown key 'LDSKernelId'"));
}

#[test]
fn the_picture_shows_each_arguments_bits() {
    let picture = Folder::new().alone("mir mir/defaults.mir --explain").ok();
    let row = picture.lines().find(|line| line.contains("workItemIDY")).unwrap();
    let cells: Vec<_> = row.split_whitespace().take(3).collect();
    assert_eq!(cells, ["$vgpr31", "............##########..........", "10-19"]);
}

#[test]
fn other_fields_are_judged_and_ordered_as_in_llc() {
    let Some(llc) = tool("llc-22") else { return };
    let folder = Folder::new();
    // llc prints this one default even when it simplifies.
    let block = |ran: &Ran| {
        let rest = ran.out.split_once("machineFunctionInfo:").unwrap_or_default().1;
        rest.split("...\n").next().unwrap().replace("  maxKernArgAlign: 1\n", "")
    };
    for fields in [
        "maxKernArgAlign: 3",
        "maxKernArgAlign: 0",
        "memoryBound: yEs",
        "memoryBound: YES",
        "vgprForAGPRCopy: 'v40'",
        "sgprForEXECCopy: '$sgpr21_sgpr22'",
        "longBranchReservedReg: '$sgpr194_sgpr195'",
        "wwmReservedRegs: [ '$vgpr8', '$lane9' ]",
        "spillPhysVGPRs: [ '%12' ]",
        "psInputAddr: many",
        "returnsVoid: perhaps",
        "argumentInfo: <none>",
        "argumentInfo: { queuePtr: { offset: 4, mask: <none> } }",
        "sgprForEXECCopy: '$sgpr4_sgpr5', wwmReservedRegs: [ '$vgpr1' ], spillPhysVGPRs: [ '$vgpr2' ]",
    ] {
        let info = format!("{{ occupancy: 4, {fields} }}");
        folder.write("in.mir", format!("---\nname: f\nmachineFunctionInfo: {info}\n...\n"));
        let theirs =
            folder.run(&llc, &format!("{LLC} -mcpu=gfx900 -run-pass=none -simplify-mir in.mir"));
        let ours = folder.alone("mir in.mir --simplify");
        assert_eq!((result(&ours), block(&ours)), (result(&theirs), block(&theirs)), "{fields}");
    }
}
