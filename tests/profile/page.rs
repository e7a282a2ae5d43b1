//! The HTML page, in Chromium.

use crate::support::{Stored, case, list};
use opnew_testkit::packages::{is_root, require};
use opnew_testkit::{Build, Run};
use std::fs;

/// Opens the page, runs `steps` in it, and gives the lines that they pass to `note`.
fn drive(stored: &Stored, steps: &str) -> Vec<String> {
    let page = stored.render("html");
    let prelude = "const notes = []; const note = (text) => notes.push(text);
        const text = (selector) => document.querySelector(selector).textContent;
        const type = (id, value) => Object.assign(byId(id), { value }).dispatchEvent(new Event('input'));";
    let epilogue = "document.body.textContent = ['', ...notes, ''].join('@@');";
    let html = fs::read_to_string(&page).unwrap();
    assert!(!html.contains("http:") && !html.contains("https:"));
    fs::write(&page, format!("{html}<script>{prelude}\n{steps}\n{epilogue}</script>")).unwrap();
    let offline = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ];
    let outcome = Run::new(require(&["chromium", "chromium-browser"], "chromium"))
        .args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--window-size=1400,1000",
            "--enable-logging=stderr",
            "--dump-dom",
        ])
        .args(offline.into_iter().chain(is_root().then_some("--no-sandbox")))
        .arg(format!("--user-data-dir={}", stored.path("browser").display()))
        .arg(format!("file://{}", page.display()))
        .succeeds();
    assert!(!outcome.stderr.contains("CONSOLE"), "{}", outcome.stderr);
    let parts: Vec<_> = outcome.stdout.split("@@").map(str::to_owned).collect();
    parts[1..parts.len() - 1].to_vec()
}

#[test]
fn names_stay_text_in_every_format() {
    let stored = Stored::of(case("objects.cpp", &["names"]));
    let file = "</script><img src=x onerror=document.body.remove()>.cpp";
    let report = stored.json();
    let innermost = |field: &str, ending: &str| {
        list(&report["sites"])
            .iter()
            .any(|site| site["stack"][0][field].as_str().is_some_and(|text| text.ends_with(ending)))
    };
    assert!(innermost("file", file) && innermost("function", "operator<(Key, Key)"));
    let notes = drive(&stored, "note(document.images.length); note(text('#sites tbody'));");
    assert_eq!(notes[0], "0");
    assert!(
        notes[1].contains("script&gt;&lt;img src=x") && notes[1].contains("operator&lt;(Key, Key)"),
        "{notes:?}"
    );
}

#[test]
fn tables_sort_filter_and_select() {
    let steps = "note(text('#tiles b')); note(document.querySelectorAll('.advice').length);
        note(text('#sites tbody td:nth-child(2)'));
        document.querySelector('#sites th:nth-child(3) button').click();
        note(text('#sites tbody td:nth-child(3)'));
        type('site-search', 'message');
        note(document.querySelectorAll('#sites tbody tr').length);
        document.querySelector('#sites tbody tr').click();
        note(text('#details dd')); note(text('#details .histogram'));";
    let notes = drive(&Stored::of(case("patterns.cpp", &["advice"])), steps);
    assert_eq!(notes, ["168,011", "5", "80,000", "38.1 MiB", "1", "Message", "≤8 B40,000"]);
}

#[test]
fn a_flame_graph_of_100_000_stacks_searches_and_zooms() {
    let program = Build::new("benches/profile/programs/stacks.cpp").flags(["-O2"]).compile();
    let steps = "const flame = byId('flame');
        const point = (kind, share, row) => {
          const { left, top, width } = flame.getBoundingClientRect();
          flame.dispatchEvent(new MouseEvent(kind, { clientX: left + share * width, clientY: top + (row + 0.5) * BOX_HEIGHT }));
        };
        type('flame-search', 'Step<2, 7>'); note(text('#flame-status'));
        const rows = Math.round(flame.clientHeight / BOX_HEIGHT);
        const named = [...Array(rows).keys()].find((row) => (point('mousemove', 0.05, row), text('#tooltip').startsWith('Step<4')));
        point('click', 0.05, named); note(byId('flame-reset').disabled);
        point('mousemove', 0.99, named); note(byId('tooltip').lastChild.textContent);
        byId('flame-reset').click(); note(byId('flame-reset').disabled);
        note(document.querySelectorAll('*').length < 3000);";
    let notes = drive(&Stored::of(Run::new(program)), steps);
    assert_eq!(
        notes,
        ["Stacks that match: 10,000 (10%)", "false", "Allocations: 10,000 (10%)", "true", "true"]
    );
}
