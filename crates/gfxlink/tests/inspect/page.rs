//! The page as a user moves through it. It runs in a frame, which can be resized and navigated.

use gfxlink_testkit::objects::{Function, Object};
use serde_json::{Value, json};

use crate::folder::{Folder, object};
use crate::report::dump_body;

const HELPERS: &str = "
    const frame = document.body.appendChild(document.createElement('iframe'));
    const loaded = (act) => new Promise((done) => { frame.onload = () => setTimeout(done, 400); act(); });
    const open = (width, hash = '') => {
        frame.style = `width:${width}px;height:700px;border:0`;
        return loaded(() => (frame.src = `page.html?${Math.random()}${hash}`));
    };
    const page = () => frame.contentDocument;
    const one = (selector) => page().querySelector(selector);
    const all = (selector) => [...page().querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((node) => node.textContent);
    const names = () => texts('#body .name');
    const set = (id, value) => { one(id).value = value; one(id).dispatchEvent(new Event('input')); };
    const sort = (title) => all('#head button').find((node) => node.textContent === title).click();
    const press = (key) => page().activeElement.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
    const view = () => [one('#search').value, names(), texts('aside h2')];
    const box = (node) => node.getBoundingClientRect();
    const isWithin = (inner, outer) => {
        const [a, b] = [box(inner), box(outer)];
        return a.left >= b.left && a.right <= b.right + 1 && a.top >= b.top && a.bottom <= b.bottom + 1;
    };";

/// What an asynchronous script returns that drives the report of these files.
fn session(folder: &Folder, files: &str, script: &str) -> Option<Value> {
    folder.succeed(&format!("report {files} -o page.html"));
    let finish = "(result) => (document.body.textContent = JSON.stringify(result))";
    let run = format!("(async () => {{ {script} }})().catch(String).then({finish});");
    folder.write(
        "probe.html",
        format!("<meta charset=utf-8><body><script>{HELPERS} {run}</script></body>"),
    );
    dump_body(folder, "--allow-file-access-from-files --virtual-time-budget=20000")
}

fn kernels<const N: usize>(names: [&str; N]) -> Folder {
    let folder = Folder::new();
    folder
        .link("a.co", names.iter().zip(1..).map(|(name, at)| Function::kernel(name).vgprs(8 * at)));
    folder
}

#[test]
fn a_view_outlasts_a_reload_another_window_and_the_back_button() {
    let folder = kernels(["scan_a", "scan_b", "scan_c", "sort"]);
    folder.write("other.html", "elsewhere");
    let script = "
        await open(1280);
        set('#search', 'scan'); sort('Kernel'); all('#body .row')[1].click();
        const [views, hash] = [[view()], frame.contentWindow.location.hash];
        await loaded(() => frame.contentWindow.location.reload()); views.push(view());
        await loaded(() => frame.contentWindow.location.assign('other.html'));
        await loaded(() => frame.contentWindow.history.back()); views.push(view());
        await open(1280, hash); views.push(view());
        return views;";
    let Some(seen) = session(&folder, "a.co", script) else { return };
    assert_eq!(seen, json!(vec![json!(["scan", ["scan_a", "scan_b", "scan_c"], ["scan_b"]]); 4]));
}

#[test]
fn after_sorting_the_pane_shows_a_row_in_view() {
    let folder = Folder::new();
    folder.link("a.co", (0..200).map(|at| Function::kernel(&format!("k{at:03}")).vgprs(at + 1)));
    let script = "
        await open(1280);
        sort('Kernel');
        const row = one('#body [aria-selected=true]');
        return [row.firstChild.textContent, texts('aside h2'), isWithin(row, one('#table'))];";
    let Some(seen) = session(&folder, "a.co", script) else { return };
    assert_eq!(seen, json!(["k000", ["k000"], true]));
}

#[test]
fn long_names_are_told_apart_in_the_rows_and_whole_in_the_pane() {
    let name = |functor| {
        format!("void lib::launch<{}app::{functor}, 256>(int*)", "lib::Policy<long>, ".repeat(40))
    };
    let folder = kernels([&name("Advect"), &name("Diffuse")]);
    let script = "
        await open(1280);
        const [heading, limit] = [one('aside h2'), all('#head > *').at(-1)];
        const isCut = (node) => node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight;
        one('aside button').click();
        return {
            functors: names().map((name) => name.match(/Advect|Diffuse/)[0]),
            cut: [...all('#body .name'), heading].some(isCut),
            limit: [limit.textContent, isWithin(limit, one('#table'))],
            whole: [heading.textContent, one('#symbol').textContent, String(page().getSelection())],
            buttons: all('aside button').length,
        };";
    let Some(seen) = session(&folder, "a.co", script) else { return };
    let whole = vec![name("Diffuse"); 3];
    let expected = json!({"functors": ["Diffuse", "Advect"], "cut": false, "limit": ["Limit", true], "whole": whole, "buttons": 2});
    assert_eq!(seen, expected);

    let table = folder.succeed("kernels a.co").out;
    assert!(table.contains("Advect") && table.contains("Diffuse"), "{table}");
}

#[test]
fn search_has_wildcards_combines_words_and_ignores_the_folder() {
    let folder = Folder::new();
    for (gpu, file) in [("gfx900", "build/old.o"), ("gfx90a", "build/new.o")] {
        let code = Object::new(gpu).with(Function::kernel("csrgemm_fill_multipass"));
        folder.write(file, code.with(Function::kernel("csrmv")).bytes());
    }
    let script = "
        await open(1280);
        const found = (query) => (set('#search', query), names().length);
        const counts = ['csrgemm*multipass', 'csrgemm gfx90a', 'build', 'old.o', 'csr?v'].map(found);
        set('#search', 'csrmv');
        return [counts, texts('#body .row > :nth-child(2)').sort(), texts('#head button').filter((it) => /spills/.test(it))];";
    let Some(seen) = session(&folder, "build", script) else { return };
    assert_eq!(seen, json!([[2, 1, 0, 2, 2], ["new.o", "old.o"], ["VGPR spills", "SGPR spills"]]));
}

#[test]
fn the_keyboard_is_enough_in_a_narrow_window() {
    let folder = kernels(["a", "b"]);
    let script = "
        await open(400);
        one('#search').focus(); press('ArrowDown');
        const [focused, outline] = [page().activeElement.id, getComputedStyle(page().activeElement).outlineStyle];
        one('aside').scrollTop = 100; press('ArrowDown');
        const pane = [texts('aside h2'), isWithin(one('aside h2'), one('aside'))];
        press('ArrowUp'); press('ArrowUp');
        return [focused, outline, pane, page().activeElement.id, page().documentElement.scrollWidth];";
    let Some(seen) = session(&folder, "a.co", script) else { return };
    assert_eq!(seen, json!(["table", "solid", [["a"], true], "search", 400]));
}

#[test]
fn a_kernel_without_chains_has_its_own_cause_and_next_step() {
    let folder = Folder::new();
    folder.write("early.o", object([Function::kernel("early")]).bytes());
    folder.write("flat.o", object([Function::kernel("flat")]).finished().bytes());
    folder.write("old.o", Object::new("gfx700").with(Function::kernel("old")).finished().bytes());
    folder.link("many.co", (0..=2000).map(|at| Function::kernel(&format!("k{at}"))));
    let script = "
        await open(1280);
        return ['early', 'flat', 'gfx700', 'k2000'].map((query) => (set('#search', query), one('#remark').textContent));";
    let Some(seen) = session(&folder, "early.o flat.o old.o many.co", script) else { return };
    for (at, cause) in
        ["not linked yet", "Compile it with -g", "not of gfx700", "2000 worst"].iter().enumerate()
    {
        assert!(seen[at].as_str().is_some_and(|remark| remark.contains(cause)), "{seen}");
    }
}

#[test]
fn no_line_of_the_chart_crosses_a_label() {
    let folder = Folder::new();
    folder.link("a.co", [Function::kernel("k").reserved_lds(32768)]);
    let script = "
        await open(1280);
        const overlap = (a, b) => a.left <= b.right && b.left <= a.right && a.top <= b.bottom && b.top <= a.bottom;
        const lines = all('svg .steps, svg .ceiling').map(box);
        return [lines.length, all('svg text').filter((it) => lines.some((line) => overlap(box(it), line))).length];";
    let Some(seen) = session(&folder, "a.co", script) else { return };
    assert_eq!(seen, json!([2, 0]));
}
