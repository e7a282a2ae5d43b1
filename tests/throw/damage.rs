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
    // What follows a wild jump varies with the address space, so a loss has to show every time.
    let mut losses = harmed_only_under_opnew(&stock);
    for _ in 0..5 {
        if !losses.is_empty() {
            let again = harmed_only_under_opnew(&stock);
            losses.retain(|damage| again.contains(damage));
        }
    }
    assert!(losses.is_empty(), "{losses:?}");
}

fn harmed_only_under_opnew(stock: &Run) -> Vec<String> {
    let [stock, ours] = [stock.clone(), stock.clone().preloaded()].map(|run| run.succeeds());
    assert!(!ours.stderr.contains("opnew: "), "{}", ours.stderr);
    assert_eq!(ours.stdout.lines().find(|line| line.ends_with("fault in opnew")), None);
    assert!(stock.stdout.contains("failed") && stock.stdout.contains("unharmed"), "{stock}");
    assert_eq!(stock.stdout.lines().count(), ours.stdout.lines().count());
    let pairs = stock.stdout.lines().zip(ours.stdout.lines());
    let losses = pairs.filter(|(stock, ours)| stock.ends_with("unharmed") && stock != ours);
    losses.map(|(_, ours)| ours.into()).collect()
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
