//! Unwind tables with one wrong byte, for every byte of them.

use crate::compare::build;
use crate::plugins::plugin;
use object::{Object, ObjectSection};
use opnew_testkit::{Run, Toolchain};

fn damage_never_makes_opnew_fail_first(section: &str) {
    let plugin = plugin(Toolchain::Gcc).compile();
    let file = std::fs::read(&plugin).unwrap();
    let file = object::File::parse(&*file).unwrap();
    let section = file.section_by_name(section).unwrap();
    let stock = Run::new(build("damage.cpp", Toolchain::Gcc).compile())
        .arg("every_byte")
        .arg(&plugin)
        .args([section.address(), section.size()].map(|number| number.to_string()));
    let [stock, ours] = [stock.clone(), stock.preloaded()].map(|run| run.succeeds());
    assert!(!ours.stderr.contains("opnew: "), "{}", ours.stderr);
    let (stock, ours) = (stock.stdout, ours.stdout);

    assert!(stock.contains("failed") && stock.contains("unharmed"), "{stock}");
    assert_eq!(stock.lines().count(), ours.lines().count());
    let is_worse = |(stock, ours): &(&str, &str)| {
        ours.ends_with("fault in opnew") || stock.ends_with("unharmed") && stock != ours
    };
    let worse: Vec<_> = stock.lines().zip(ours.lines()).filter(is_worse).collect();
    assert!(worse.is_empty(), "{worse:?}");
}

#[test]
fn frame_descriptions() {
    damage_never_makes_opnew_fail_first(".eh_frame");
}

#[test]
fn the_index_of_frame_descriptions() {
    damage_never_makes_opnew_fail_first(".eh_frame_hdr");
}

#[test]
fn call_sites_and_actions() {
    damage_never_makes_opnew_fail_first(".gcc_except_table");
}
