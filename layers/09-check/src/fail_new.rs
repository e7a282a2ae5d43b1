//! Makes a chosen `new` fail, to test what the program does when memory runs out.

use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use opnew_format::check::{FAILED_NEW, FailNew, NEW_SITE, NewSite};
use opnew_format::{Kind, StackId};
use opnew_record::Column;

use crate::settings;
use crate::site::{self, Matcher};

/// A forked child counts on from its parent.
static CALLS: AtomicU64 = AtomicU64::new(0);

/// Counts one call of `new`.
pub fn should_fail(size: usize, stack: StackId) -> bool {
    static LISTED: Column<AtomicBool> = Column::new();
    static CHOSEN: Matcher = Matcher::new();
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);

    let next_ordinal = || CALLS.fetch_add(1, Relaxed) + 1;
    let (kind, ordinal, applies) = match settings().fail_new {
        FailNew::Never => return false,
        FailNew::List => (
            NEW_SITE,
            next_ordinal(),
            LISTED.reserve(stack.get()).is_some_and(|listed| !listed.swap(true, Relaxed)),
        ),
        FailNew::Nth(chosen) => {
            let ordinal = next_ordinal();
            (FAILED_NEW, ordinal, ordinal == chosen)
        }
        FailNew::At(site) => (
            FAILED_NEW,
            next_ordinal(),
            CHOSEN.matches(stack, site) && !HAS_FAILED.swap(true, Relaxed),
        ),
    };
    if applies {
        write(kind, NewSite { site: site::of(stack), ordinal, size: size as u64, stack });
    }
    applies && kind == FAILED_NEW
}

fn write(kind: Kind, call: NewSite) {
    let recorder = opnew_record::current();
    recorder.publish(call.stack);
    recorder.append(kind, &[], |entry| *entry = call);
}
