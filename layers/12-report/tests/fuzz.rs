//! Whatever the reader accepts, every analysis and every renderer must cope with.
//!
//! The checksum would stop nearly all damage at the door, so it is put right after each mutation.
//! `PROPTEST_CASES=1000000` makes this a long run.

use opnew_report::render::{self, TextOptions};
use opnew_report::{Profile, Report, merge};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::Cell;
use std::io::sink;

const GOOD: &[u8] = include_bytes!("../../../tests/profile/fixtures/version-1.opnew");
const CHECKSUM_AT: usize = 12;
const BODY_AT: usize = 24;

/// What to put in place of one byte: nothing, a small number, any byte, or a very large number.
fn replacement() -> impl Strategy<Value = Vec<u8>> {
    let huge = (4..10usize, 0..0x80u8)
        .prop_map(|(length, last)| [vec![0xff; length], vec![last]].concat());
    prop_oneof![1 => Just(Vec::new()), 6 => vec(0..4u8, 1), 3 => vec(any::<u8>(), 1), 4 => huge]
}

fn mutated(edits: Vec<(Index, Vec<u8>)>) -> Vec<u8> {
    let mut body = GOOD[BODY_AT..].to_vec();
    for (index, bytes) in edits {
        let at = index.index(body.len());
        body.splice(at..=at, bytes);
    }
    [
        &GOOD[..CHECKSUM_AT],
        &crc32fast::hash(&body).to_le_bytes(),
        &(body.len() as u64).to_le_bytes(),
        &body,
    ]
    .concat()
}

fn show_in_every_way(profile: &Profile, baseline: &Profile) {
    let mut report = Report::new(profile);
    render::text(&report, &TextOptions { rows: 100, width: 80 }, &mut sink()).unwrap();
    report.compare_with(&Report::new(baseline));
    render::text(&report, &TextOptions { rows: 100, width: 0 }, &mut sink()).unwrap();
    render::json(&report, &mut sink()).unwrap();
    render::html(&report, &mut sink()).unwrap();
    render::pprof(profile, &mut sink()).unwrap();
}

#[test]
fn damaged_profiles_are_refused_or_shown() {
    let good = Profile::read(GOOD).unwrap();
    let cases = std::env::var("PROPTEST_CASES").map_or(3000, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    };
    let accepted = Cell::new(0);
    let outcome =
        TestRunner::new(config).run(&vec((any::<Index>(), replacement()), 1..4), |edits| {
            if let Ok(profile) = Profile::read(&mutated(edits)[..]) {
                accepted.set(accepted.get() + 1);
                show_in_every_way(&profile, &good);
                Report::new(&merge(vec![good.clone(), profile]));
            }
            Ok(())
        });
    outcome.unwrap();
    assert!(
        (cases / 10..cases * 9 / 10).contains(&accepted.get()),
        "{} were accepted",
        accepted.get()
    );
}

#[test]
fn every_prefix_is_refused_and_the_whole_is_written_back_unchanged() {
    assert!((0..GOOD.len()).all(|length| Profile::read(&GOOD[..length]).is_err()));
    let mut written = Vec::new();
    Profile::read(GOOD).unwrap().write(&mut written).unwrap();
    assert_eq!(written, GOOD);
}
