//! Pages that fault. Guard regions (Linux 6.13) cost no mapping; older kernels need `mprotect`.

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use opnew_sys::pages::{PAGE, Pages};
use opnew_sys::syscall::syscall;
use rustix::io::Errno;
use rustix::mm::{self, MprotectFlags};

const MADV_GUARD_INSTALL: usize = 102;
const MADV_GUARD_REMOVE: usize = 103;

static NEEDS_MAPPINGS: AtomicBool = AtomicBool::new(false);

/// Whether fences have turned out to count against `vm.max_map_count`.
pub fn needs_mappings() -> bool {
    NEEDS_MAPPINGS.load(Relaxed)
}

/// Returns whether the pages now fault.
///
/// # Safety
/// They are the heap's, and their contents are not needed.
pub unsafe fn raise(pages: Pages) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        if !needs_mappings() {
            match syscall(libc::SYS_madvise, [pages.start, pages.length, MADV_GUARD_INSTALL]) {
                // An older kernel, or memory locked by `mlockall`.
                Err(Errno::INVAL) => NEEDS_MAPPINGS.store(true, Relaxed),
                result => return result.is_ok(),
            }
        }
        let raised = mm::mprotect(pages.start as _, pages.length, MprotectFlags::empty()).is_ok();
        if raised {
            pages.try_discard();
        }
        raised
    }
}

/// Makes the page at `start` fault for good, so that a runaway write ends in its own mapping.
///
/// # Safety
/// As for [`raise`].
pub(super) unsafe fn raise_border(start: usize) {
    /// Where each costs two mappings, the later ones are left out.
    const AFFORDABLE: usize = 4096;
    static RAISED: AtomicUsize = AtomicUsize::new(0);
    if !needs_mappings() || RAISED.fetch_add(1, Relaxed) < AFFORDABLE {
        // SAFETY: the caller's promise.
        unsafe { raise(Pages { start, length: PAGE }) };
    }
}

/// Undoes [`raise`]. Returns whether the pages can be used.
pub fn lower(pages: Pages) -> bool {
    if needs_mappings() { open(pages) } else { remove_guards(pages) }
}

/// Makes pages of the heap usable, whoever protected them and however.
pub fn open(pages: Pages) -> bool {
    remove_guards(pages);
    pages.make_writable()
}

fn remove_guards(pages: Pages) -> bool {
    // SAFETY: pages with no guard are left as they are.
    unsafe { syscall(libc::SYS_madvise, [pages.start, pages.length, MADV_GUARD_REMOVE]) }.is_ok()
}
