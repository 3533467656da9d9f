//! `index.html`, as a reader uses it on a phone, a tablet and a laptop.

use crate::{
    browser::{Browser, Key},
    runs::Desk,
    support::{Driver, Finished, PROGRAM, finish, repository, swapping_script},
};
use assay_ir::spirv::Op;
use serde_json::json;
use std::{env, fs, path::Path, process::Command};

const WIDTHS: [u32; 3] = [390, 768, 1280];
const WRONG: &str = "convert-sat-nan-not-zero";
const CRASH: &str = "identity-vector-crash";
const REFUSAL: &str = "uniform-decoration-rejected";
const LONG_LABEL: &str = "a-compiler-with-a-very-long-label-26";
const TRACKER: &str = "https://bugs.example/issues?id=7&tab=notes";

fn desk_with_cases() -> Desk {
    let desk = Desk::new();
    for fault in [WRONG, CRASH, REFUSAL] {
        let case = fs::read_to_string(repository().join(format!("corpus/faults/{fault}.case")));
        desk.write(&format!("cases/{fault}.case"), &case.unwrap());
    }
    desk
}

/// Two nights on 11 compilers, and their report in `page/`. On `gpu` the wrong value is known,
/// the refusal is fixed and the crash is new. The long label has the wrong value anew.
fn two_nights() -> Desk {
    let desk = desk_with_cases();
    let config = |gpu: &str, long: &str| {
        let sound: String =
            (1..10).map(|n| format!("[targets.sound-{n}]\ntarget = \"builtin\"\n")).collect();
        let faulty = format!("[targets.gpu]\ntarget = \"builtin:{gpu}\"\n");
        format!("{faulty}[targets.{LONG_LABEL}]\ntarget = \"{long}\"\n{sound}")
    };
    let night = "run cases --config night.toml --baseline known.csv --jobs 2";
    desk.write("night.toml", &config(&format!("{WRONG},{REFUSAL}"), "builtin"));
    desk.assay(&format!("{night} --update-baseline --out first")).exits(1);
    let entries = desk.read("known.csv");
    let entries = entries.lines().filter(|entry| !entry.contains(".case")).map(|entry| {
        format!("{entry},{}\n", if entry.contains("refused") { "javascript:1" } else { TRACKER })
    });
    desk.write("known.csv", &entries.collect::<String>());
    desk.write("night.toml", &config(&format!("{WRONG},{CRASH}"), &format!("builtin:{WRONG}")));
    desk.assay(&format!("{night} --out second")).exits(1);

    let mut earlier = desk.summary("first");
    earlier["settings"]["seed"] = json!("20260301");
    earlier["targets"][1]["version"] = json!("Mesa 25.3.0-devel (git-0123456789) (LLVM 21.1.0)");
    desk.write("earlier/summary.json", &earlier.to_string());
    desk.assay("report earlier second --out page").exits(1);
    desk
}

/// The compiler and the status of each finding that the filters leave.
fn listed(browser: &mut Browser) -> String {
    browser.text("shown('.finding').map(({ dataset }) => `${dataset.compiler} ${dataset.status}`).join(', ')")
}

fn paste_in_shell(desk: &Desk, folder: &str, command: &str) -> Finished {
    let folders = [Path::new(PROGRAM).parent().unwrap(), Path::new("/usr/bin"), Path::new("/bin")];
    let mut shell = Command::new("sh");
    shell.current_dir(desk.path(folder)).env("PATH", env::join_paths(folders).unwrap());
    finish(shell.args(["-c", command]))
}

#[test]
fn the_page_works_at_each_width() {
    let desk = two_nights();
    let Some(mut browser) = Browser::start(&desk) else { return };
    for width in WIDTHS {
        browser.resize(width);
        for part in
            [overview, filters, search, links, compilers, trend, coverage, nothing_overflows]
        {
            browser.open("page/index.html");
            part(&mut browser);
        }
    }
    commands(&mut browser, &desk);
}

#[test]
fn regressions_are_told_from_old_bugs_and_a_variant_has_its_link_and_command() {
    let desk = desk_with_cases();
    let builds = format!("--target builtin:{WRONG},{CRASH} --against builtin:{WRONG}");
    desk.assay(&format!("run cases {builds} --jobs 1 --out run")).exits(1);
    // The old bug's folder stands in for a variant of the regression.
    let [new, old] = ["new", "preexisting"].map(|key| {
        desk.summary("run")[key][0].as_str().unwrap().replace("builtin/", "run/findings/")
    });
    let id = old.rsplit('/').next().unwrap();
    for file in ["finding.json", "patterns.json", "report.md", "reduced.case"] {
        let text = desk.read(&format!("{old}/{file}")).replace(id, "other-form");
        desk.write(&format!("{new}/variants/other-form/{file}"), &text);
    }
    desk.assay("report run --out page").exits(1);

    let Some(mut browser) = Browser::start(&desk) else { return };
    browser.resize(390);
    browser.open("page/index.html?status=preexisting");
    assert_eq!(listed(&mut browser), "builtin preexisting");
    let table = browser.ask("all('#overview .number').map((cell) => cell.innerText).join(' ')");
    assert_eq!(table, "Regressions Pre-existing Known Fixed 1 1 0 0");
    browser.open("page/index.html?status=new&operation=OpConvertFToS#builtin/other-form");
    assert_eq!(listed(&mut browser), "builtin new");
    browser.holds("isInSight(one('.variant code'))");
    let command = browser.text("one('.variant .command pre').innerText");
    assert!(command.contains("variants/other-form/reduced.case"), "{command}");
    paste_in_shell(&desk, "page", &command).exits(1);
    nothing_overflows(&mut browser);
}

#[test]
fn a_command_names_a_tool_with_the_settings_of_its_config() {
    let desk = Desk::new();
    desk.write("a.case", include_str!("add-one.case"));
    desk.write("tool", &swapping_script(Op::IAdd, Op::ISub, 5));
    let settings = "enable = [\"Int64\"]\ntimeout = \"77s\"";
    let target = "target = \"cmd:sh ${CONFIG_DIR}/tool {in} {out}\"";
    desk.write("night.toml", &format!("[targets.tool]\n{target}\n{settings}"));
    desk.assay("run a.case --config night.toml --no-reduce --out run").exits(1);
    let Some(mut browser) = Browser::start(&desk) else { return };
    browser.open("run/index.html");
    let command = browser.text("one('.command pre').textContent");
    assert!(command.contains("--config") && command.contains("1m 17s"), "{command}");
    paste_in_shell(&desk, "run", &command).exits(1);
}

fn overview(browser: &mut Browser) {
    let rows = "all('#overview tr').map((row) => all('#overview :is(th, td)')
        .filter((cell) => cell.parentNode === row).slice(1).map((cell) => cell.innerText).join(' '))";
    let rows = browser.ask(rows);
    assert_eq!(rows[0], "New Pre-existing Known Fixed");
    assert_eq!(
        [&rows[2], &rows[1], &rows[3], &rows[12]],
        ["1 0 1 1", "1 0 0 0", "0 0 0 0", "2 0 1 1"]
    );
    browser.holds("one('main').firstElementChild.id === 'overview' && isInSight(one('#overview tbody td:last-child'))");
    browser.load_by(|browser| browser.click("#overview tbody .count.fixed"));
    assert_eq!(listed(browser), "gpu fixed");
    browser.holds("isInSight(shown('.finding .id')[0])");
}

fn filters(browser: &mut Browser) {
    browser.choose("verdict", "mismatch");
    assert_eq!(listed(browser), format!("{LONG_LABEL} new, gpu known"));
    browser.choose("operation", "OpConvertFToS");
    browser.choose("compiler", "gpu");
    assert_eq!(listed(browser), "gpu known");
    browser
        .holds("shown('#compilers tbody tr').length === 1 && one('#shown').innerText === '1 of 4'");

    let query = browser.text("location.search");
    assert_eq!(query, "?compiler=gpu&verdict=mismatch&operation=OpConvertFToS");
    browser.open(&format!("page/index.html{query}&token=kept"));
    assert_eq!(listed(browser), "gpu known");
    browser.choose("status", "fixed");
    assert_eq!(listed(browser), "");
    browser.click("#clear");
    browser.holds("shown('.finding').length === 4 && location.search === '?token=kept'");

    browser.open("page/index.html?operation=OpConvertFToS");
    assert_eq!(listed(browser), format!("{LONG_LABEL} new, gpu known"));
    browser.open("page/index.html?compiler=retired");
    browser.holds("shown('.finding').length === 0 && one('[name=compiler]').value === 'retired'");
}

fn search(browser: &mut Browser) {
    browser.search("NAN  gpu convertftos");
    assert_eq!(listed(browser), "gpu known");
    let query = browser.text("location.search");
    browser.search("OpFunctionEnd");
    browser.holds("one('.listing').textContent.includes('OpFunctionEnd')");
    assert_eq!(listed(browser), "");
    browser.open(&format!("page/index.html{query}"));
    assert_eq!(listed(browser), "gpu known");
}

fn links(browser: &mut Browser) {
    let is_shown = "all('.finding[open]').length === 1 && ['.badge', '.id'].every((part) =>
        isInSight(one(`.finding[open] ${part}`)))";
    for status in ["known", "fixed"] {
        let finding = format!(".finding[data-status={status}]");
        let id = browser.text(&format!("one('{finding} .id').textContent"));
        let link = browser.text(&format!("one('{finding} .permalink').hash"));
        assert_eq!(link, format!("#gpu/{id}"));
        // On the first night it was new, and had another place. A filter never hides what is linked.
        for page in ["first/index.html", "page/index.html?status=new", "page/index.html"] {
            browser.open(&format!("{page}{link}"));
            browser.holds(is_shown);
            assert_eq!(browser.text("one('.finding[open] .id').innerText"), id);
        }
    }
    assert_eq!(browser.ask("all('.tracker').map((link) => link.href)"), json!([TRACKER]));
    browser.holds("!one('[href^=javascript]')");

    browser.open("page/index.html#gpu/long-gone");
    browser
        .holds("isInSight(one('#absent')) && one('#absent').innerText.includes('gpu/long-gone')");
    browser.focus("#compilers tbody a");
    browser.press(Key::Enter);
    browser.holds(is_shown);
    browser.holds(
        "one('#absent').hidden && document.activeElement.matches('.finding[open] > summary')",
    );
}

fn compilers(browser: &mut Browser) {
    // As many rows as a real night has.
    browser.ask("all('#compilers tbody tr').forEach((row) => row.after(...Array.from({ length: 20 }, () => row.cloneNode(true))))");
    browser.ask("one('#compilers tbody tr:last-child').scrollIntoView({ block: 'end' })");
    browser.holds("all('#compilers thead span').length === 12 && all('#compilers thead span').every(isInSight)");
    browser.holds("all('#compilers tbody tr:last-child > *').every(isInSight)");
}

fn trend(browser: &mut Browser) {
    let rows = "shown('#trend tbody tr').map((row) => row.innerText.split(/\\s+/).slice(2).join(' ').trim())";
    browser.holds("shown('#trend tbody tr')[0].innerText.includes('gpu changed')");
    browser.choose("compiler", "gpu");
    let tonight = format!("– changed: {} 3 1 0 1 1", env!("CARGO_PKG_VERSION"));
    let earlier = "20260301 Mesa 25.3.0-devel (git-0123456789) (LLVM 21.1.0) 3 2 0 0 0";
    assert_eq!(browser.ask(rows), json!([tonight, earlier]));
    browser.ask("one('#trend').scrollIntoView()");
    browser.holds("shown('#trend :is(th, .date, .seed, .versions, .number)').every(isInSight)");
}

fn coverage(browser: &mut Browser) {
    browser.choose("compiler", "sound-1");
    browser.ask("shown('.family').find((family) => family.innerText.startsWith('Conversion')).id = 'conversion'");
    browser.focus("#conversion summary");
    browser.press(Key::Enter);
    for _ in 0..browser.ask("all('#conversion button').findIndex((row) => row.innerText.startsWith('OpConvertFToS from f32')) + 1").as_u64().unwrap() {
        browser.press(Key::Tab);
    }
    browser.press(Key::Enter);
    let counts = browser.text("one('.counts').innerText");
    for saying in ["exact", "not run", "no such form"] {
        assert!(counts.contains(saying), "{counts}");
    }
    browser.holds("isInSight(document.activeElement) && /[1-9]/.test(document.activeElement.querySelector('.e').innerText)");
}

#[test]
fn what_a_driver_lacks_is_unsupported_and_not_merely_not_run() {
    let (desk, Some(target)) = (Desk::new(), Driver::SwiftShader.target()) else { return };
    desk.write("a.case", include_str!("add-one.case"));
    desk.assay(&format!("run a.case --target {target} --out run")).exits(0);
    let Some(mut browser) = Browser::start(&desk) else { return };
    browser.open("run/index.html");
    browser.ask("all('button.row').find((row) => row.textContent === 'OpAtomicIAdd').id = 'add'");
    browser.ask("one('#add').parentNode.open = true");
    browser.click("#add");
    let counts = browser.text("one('.counts').innerText");
    let saying = |ty| counts.lines().find(|line| line.split([' ', ',', ':']).any(|it| it == ty));
    for (ty, end) in [("i32", ": not run"), ("i64", ": unsupported"), ("f32", ": no such form")] {
        assert!(saying(ty).unwrap().ends_with(end), "{counts}");
    }
}

/// Only a listing may scroll sideways.
fn nothing_overflows(browser: &mut Browser) {
    browser.ask("all('.finding, #trend details, .map:first-of-type, .map:first-of-type details').forEach((each) => (each.open = true))");
    browser.ask("all('.id, #compilers tbody code').forEach((id) => id.append('_long'.repeat(20)))");
    let wide = "shown('html, .scroll, .finding, .map, form').filter((each) => each.scrollWidth > each.clientWidth)
        .map((each) => `${innerWidth} px: ${each.tagName} in ${each.closest('[id]')?.id}`)";
    assert_eq!(browser.ask(wide), json!([]));
}

/// Each is copied by the keyboard, pasted, and run.
fn commands(browser: &mut Browser, desk: &Desk) {
    for (status, exit) in [("new", 1), ("known", 1), ("fixed", 0)] {
        browser.open("page/index.html");
        browser.focus(&format!(".finding[data-status={status}] > summary"));
        browser.press(Key::Enter);
        for _ in 0..browser.ask("all('.finding[open] :is(a, button)').findIndex((each) => each.matches('.copy')) + 1").as_u64().unwrap() {
            browser.press(Key::Tab);
        }
        browser.press(Key::Enter);
        browser.holds("await (async () => { while (document.activeElement.innerText === 'Copy') await new Promise(requestAnimationFrame); })(), document.activeElement.innerText === 'Copied'");
        browser.focus("[name=search]");
        browser.press(Key::Paste);
        paste_in_shell(desk, "page", &browser.text("document.activeElement.value")).exits(exit);
    }
}
