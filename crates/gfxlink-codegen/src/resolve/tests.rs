use super::*;
use crate::exercise::with_program;

fn define(words: &str) -> String {
    format!("define {words} {{\n  ret void\n}}\n")
}

/// Where the last file's use of `name` leads: the file and the name.
fn target(texts: &[&str], name: &str) -> Result<(usize, String)> {
    with_program(texts, |program, _| {
        let used = (0..program.len()).rfind(|&node| program.symbol(node).name == name).unwrap();
        let target = program.target(used);
        Ok((program.place(target).0, program.symbol(target).name.clone()))
    })
}

fn error(texts: &[&str]) -> String {
    with_program(texts, |_, _| Ok(())).unwrap_err().to_string()
}

#[test]
fn strong_beats_weak_and_else_the_first_wins() {
    let [strong, weak, inline] =
        ["", "weak ", "linkonce_odr "].map(|it| define(&format!("{it}void @f()")));
    let user = "declare void @f()\n";
    for (texts, winner) in
        [([&*weak, &inline, user], 0), ([&inline, &weak, user], 0), ([&weak, &strong, &inline], 1)]
    {
        assert_eq!(target(&texts, "f").unwrap().0, winner);
    }
    assert!(error(&[&strong, &strong]).contains("`f` is defined in both"));
}

#[test]
fn a_local_is_its_own_files() {
    let texts = [&*define("void @f()"), &define("internal void @f()")];
    assert_eq!(target(&texts, "f").unwrap().0, 1);
}

#[test]
fn an_alias_leads_to_its_own_files_body_even_if_that_has_lost_its_name() {
    let library = "@a = alias void (), ptr @f\n".to_owned() + &define("weak void @f()");
    let texts = [&*library, &define("void @f()"), "declare void @a()\ndeclare void @f()\n"];
    assert_eq!(
        [target(&texts, "a").unwrap(), target(&texts, "f").unwrap()],
        [(0, "f".into()), (1, "f".into())]
    );
}

#[test]
fn a_group_wins_or_loses_whole() {
    let file = |more: &str| {
        format!("$f = comdat any\n@guard = linkonce_odr global i8 0, comdat($f)\n{more}")
    };
    let (first, second) = (file(&define("void @f() comdat")), file(&define("void @f() comdat")));
    assert_eq!(["f", "guard"].map(|name| target(&[&first, &second], name).unwrap().0), [0, 0]);
}

#[test]
fn only_what_the_host_could_tell_from_a_copy_is_exported() {
    let text = [
        define("void @plain()"),
        define("hidden void @hidden()"),
        define("linkonce_odr void @inline() unnamed_addr"),
        define("linkonce_odr void @compared()"),
        define("void @hidden_by_a_user()"),
    ];
    let exports = with_program(
        &[&text.concat(), "declare hidden void @hidden_by_a_user()\n"],
        |program, _| {
            let nodes = (0..program.len()).filter(|&node| program.status(node).is_exported);
            Ok(nodes.map(|node| program.symbol(node).name.clone()).collect::<Vec<_>>())
        },
    );
    assert_eq!(exports.unwrap(), ["plain", "compared"]);
}

#[test]
fn module_flags_merge_as_their_behaviour_says() {
    let flag = |behavior, value| {
        format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 {behavior}, !\"level\", i32 {value}}}\n")
    };
    let merged = |behavior| {
        with_program(&[&flag(behavior, 2), &flag(behavior, 5), &flag(behavior, 1)], |it, _| {
            Ok(it.flags[0].value.clone())
        })
    };
    assert_eq!([7, 8, 2].map(|behavior| merged(behavior).unwrap()), ["i32 5", "i32 1", "i32 2"]);
    assert!(merged(1).unwrap_err().to_string().contains("its `level` is `i32 5`"));
}

#[test]
fn files_that_cannot_be_one_program_are_refused() {
    let lds = |size| format!("@tile = addrspace(3) global [{size} x i8] undef\n");
    assert!(error(&[&lds(4), &lds(8)]).contains("`tile` in LDS has another type"));
    assert!(error(&["target triple = \"amdgpu10.30-amd-amdhsa\"\n"]).contains("built for gfx1030"));
}
