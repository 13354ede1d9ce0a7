//! The page, as headless Chromium runs it.

use std::os::unix::fs::MetadataExt;

use gfxlink_testkit::objects::Function;
use gfxlink_testkit::{bundle, tool};
use serde_json::{Value, json};

use crate::folder::{Folder, object, succeed};

const HELPERS: &str = "
    const all = (selector) => [...document.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((node) => node.textContent);
    const names = () => texts('#body .name');
    const set = (id, value) => { byId(id).value = value; byId(id).dispatchEvent(new Event('input')); };
    const sort = (title) => all('#head button').find((node) => node.textContent === title).click();";

/// What a script returns when it runs at the end of `page.html`.
fn in_browser(folder: &Folder, script: &str) -> Option<Value> {
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    let probe = format!(
        "<script>{HELPERS} document.body.textContent = JSON.stringify((() => {{ {script} }})());</script>"
    );
    folder.write("probe.html", page.replace("</body>", &format!("{probe}</body>")));
    dump_body(folder, "")
}

/// The JSON that `probe.html` leaves in its body.
pub(crate) fn dump_body(folder: &Folder, more_flags: &str) -> Option<Value> {
    let chromium = tool("chromium")?;
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --user-data-dir=profile --window-size=1400,800 --dump-dom";
    let mut command = folder.command(chromium, &format!("{flags} {more_flags}"));
    // Chromium's sandbox refuses to start as root.
    let is_root = folder.path("").metadata().unwrap().uid() == 0;
    command
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("file://{}", folder.path("probe.html").display()));
    let dom = succeed(&mut command).out;
    let body = dom.split_once("<body>").unwrap().1.split_once("</body>").unwrap().0;
    Some(
        serde_json::from_str(&body.replace("&lt;", "<").replace("&gt;", ">"))
            .expect("the script ran"),
    )
}

#[test]
fn the_table_sorts_and_searches_and_a_kernel_shows_its_explanation() {
    let folder = Folder::new();
    let functions = [
        Function::kernel("alpha").vgprs(8),
        Function::kernel("beta").calls("heavy").uses("tile").uses("halo"),
        Function::kernel("gamma").vgprs(72),
        Function::new("heavy").vgprs(128),
    ];
    folder.write("a.o", object(functions).lds("tile", 3072, 16).lds("halo", 1024, 4).bytes());
    folder.succeed("link a.o -o a.co");
    folder.container("b.co", "gfx900.co").succeed("report a.co b.co -o page.html");
    let script = "
        const seen = { first: names()[0], chain: texts('aside td.name').slice(0, 2), mark: texts('text.here') };
        seen.map = all('.map > div').map((block) => block.style.width).sort();
        set('target', 'gfx90a'); sort('Kernel'); seen.byName = names();
        sort('VGPRs'); sort('VGPRs'); seen.byVgprs = names();
        set('search', 'GAM'); seen.found = [names(), texts('aside h2'), texts('#count')];
        return seen;";
    let Some(seen) = in_browser(&folder, script) else { return };
    let expected = json!({
        "first": "beta",
        "chain": ["beta", "└ heavy"],
        "mark": ["128 VGPRs, 4 waves"],
        "map": ["25%", "75%"],
        "byName": ["alpha", "beta", "gamma"],
        "byVgprs": ["alpha", "gamma", "beta"],
        "found": [["gamma"], ["gamma"], ["1 of 5 kernels"]],
    });
    assert_eq!(seen, expected);
}

#[test]
fn names_never_become_markup() {
    let folder = Folder::new();
    let name = "</script><!--<img src=x>/*DATA*/";
    folder.link("<b>.co", [Function::kernel(name)]).succeed("report <b>.co -o page.html");
    let script = "return [texts('aside h2'), texts('h1'), all('img, b').length];";
    let Some(seen) = in_browser(&folder, script) else { return };
    assert_eq!(seen, json!([[name], ["<b>.co"], 0]));
}

#[test]
fn a_hundred_thousand_kernels_take_a_screenful_of_elements() {
    let folder = Folder::new();
    let code = object((0..1000).map(|index| Function::kernel(&format!("k{index:03}")))).bytes();
    folder
        .write("a.bin", bundle(&[("hip-amdgcn-amd-amdhsa--gfx90a", &code[..]); 100]))
        .succeed("report a.bin -o page.html");
    let script = "
        sort('Kernel');
        byId('table').scrollTop = 1e9;
        byId('table').dispatchEvent(new Event('scroll'));
        return [texts('#count'), names().length < 60, names().at(-1)];";
    let Some(seen) = in_browser(&folder, script) else { return };
    assert_eq!(seen, json!([["100,000 of 100,000 kernels"], true, "k999"]));
}

#[test]
fn a_failure_leaves_the_old_page() {
    let folder = Folder::new();
    folder
        .write("page.html", "old")
        .run("report /bin/sh -o page.html")
        .fails_with("no AMD GPU code");
    assert_eq!(folder.read("page.html"), b"old");
}
