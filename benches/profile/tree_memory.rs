//! The memory of a whole process tree. heaptrack does much of its work in a second process.

use opnew_testkit::Run;
use std::fs;
use std::process::Stdio;
use std::time::Duration;

/// The highest sum of resident memory over `run` and its descendants, in MiB, polled in a run of its own.
pub fn peak_mib(run: &Run) -> f64 {
    let mut child = run
        .command()
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("it ran before");
    let mut peak = 0;
    while child.try_wait().expect("it is our child").is_none() {
        peak = peak.max(resident_pages(&child.id().to_string()));
        std::thread::sleep(Duration::from_millis(2));
    }
    peak as f64 / 256.0
}

/// A process that has just ended counts as nothing.
fn resident_pages(pid: &str) -> u64 {
    let figures = fs::read_to_string(format!("/proc/{pid}/statm")).unwrap_or_default();
    let own = figures.split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0);
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    own + children.split_whitespace().map(resident_pages).sum::<u64>()
}
