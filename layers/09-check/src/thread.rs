//! What the checker keeps for each thread.
//!
//! No destructor runs when a thread ends, since libc still frees memory after the last one. A new
//! thread takes over the state of one that the kernel no longer knows.

use core::cell::UnsafeCell;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use opnew_format::StackId;
use opnew_format::check::{FailNew, Guard};
use opnew_sys::pages::PAGE;

use crate::counts::Counts;
use crate::heap::{self, Cache};
use crate::quarantine::{Quarantine, Wards};
use crate::stack::OwnStack;
use crate::{settings, shared, signals};

opnew_sys::thread_word!(mod own = "__opnew_check_thread");

static NEWEST: AtomicPtr<Thread> = AtomicPtr::new(null_mut());
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// Where the search for an ended thread goes on from.
static CURSOR: AtomicPtr<Thread> = AtomicPtr::new(null_mut());

/// Looking at four states for each new thread keeps three quarters of them in use.
const SEARCH_LENGTH: usize = 4;
/// With many threads, each still gets this share of the quarantine.
const LEAST_SHARE: usize = 16;
/// The bytes of fenced slots that a thread holds back. They take addresses, but no memory.
const FENCED_BYTES: usize = 256 << 20;
/// The totals in the record are brought up to date after this many allocations.
const PUBLISH_EVERY: u64 = 4096;
/// Which stacks are busy is found out anew after this many.
const RECOUNT_EVERY: u64 = 1 << 20;

#[repr(C)]
pub struct Thread {
    pub counts: Counts,
    /// The fork generation that the counts and the id belong to.
    generation: AtomicU32,
    id: AtomicU32,
    /// The stack of the exception that is looking for its handler.
    pub thrown: AtomicU32,
    older: AtomicPtr<Thread>,
    signal_stack: OwnStack,
    local: UnsafeCell<Local>,
}

/// The part that only the thread itself uses.
#[repr(C)]
pub struct Local {
    /// Neither guards nor failures have been asked for.
    pub is_plain: bool,
    pub poisoned: Wards,
    pub fenced: Quarantine,
    pub cache: Cache,
}

impl Thread {
    /// `None` if memory has run out.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        let generation = opnew_record::current().generation();
        // SAFETY: the word is null or leads to a state, and those are never unmapped.
        match unsafe { (own::get() as *const Self).as_ref() } {
            Some(thread) if thread.generation() == generation => Some(thread),
            before => Self::begin(before, generation),
        }
    }

    /// # Safety
    /// `self` is the calling thread's, and no other reference to its local part is in use.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller promises exclusive use")]
    pub unsafe fn local(&self) -> &mut Local {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.local.get() }
    }

    #[inline(always)]
    pub fn generation(&self) -> u32 {
        self.generation.load(Relaxed)
    }

    pub fn take_thrown(&self) -> StackId {
        StackId::from_raw(self.thrown.swap(0, Relaxed))
    }

    #[inline(always)]
    pub fn count_allocation(&self, size: usize) {
        self.counts.bytes_allocated.add(size);
        let count = self.counts.allocations.add(1);
        if count.is_multiple_of(PUBLISH_EVERY) || count == 1 {
            self.catch_up(count);
        }
    }

    #[inline(always)]
    pub fn count_release(&self, size: usize) {
        self.counts.bytes_released.add(size);
        self.counts.releases.add(1);
    }

    #[cold]
    fn catch_up(&self, allocations: u64) {
        self.counts.publish();
        // SAFETY: counting comes last in an allocation.
        let wards = &mut unsafe { self.local() }.poisoned;
        wards.set_byte_limit(quarantine_share());
        if allocations % RECOUNT_EVERY == RECOUNT_EVERY / 8 {
            wards.count_afresh();
        }
    }

    /// Sets up a new thread, or the one that a fork has just copied.
    #[cold]
    fn begin(copied: Option<&'static Self>, generation: u32) -> Option<&'static Self> {
        let id = opnew_sys::thread::id();
        if let Some(thread) = copied {
            thread.counts.reset();
            thread.id.store(id, Relaxed);
            thread.generation.store(generation, Release);
            return copied;
        }
        let thread = Self::take_over(id, generation).or_else(|| Self::create(id, generation))?;
        own::set(core::ptr::from_ref(thread) as usize);
        thread.signal_stack.use_for_signals();
        Some(thread)
    }

    /// Threads that a fork left behind are passed over: their state may be torn.
    fn take_over(id: u32, generation: u32) -> Option<&'static Self> {
        (0..SEARCH_LENGTH.min(COUNT.load(Relaxed))).find_map(|_| {
            let thread = follow(&CURSOR).or_else(|| follow(&NEWEST))?;
            CURSOR.store(thread.older.load(Relaxed), Release);
            let owner = thread.id.load(Relaxed);
            let has_ended = thread.generation() == generation && !signals::exists(owner);
            (has_ended && thread.id.compare_exchange(owner, id, AcqRel, Relaxed).is_ok())
                .then_some(thread)
        })
    }

    fn create(id: u32, generation: u32) -> Option<&'static Self> {
        let poisoned = Wards::new(quarantine_share())?;
        let fenced =
            Quarantine::new(if settings().guard == Guard::Off { 0 } else { FENCED_BYTES }, PAGE)?;
        let signal_stack = OwnStack::for_signals()?;
        let place = heap::map_private(size_of::<Self>())?.start as *mut Self;
        // SAFETY: fresh pages, in which zero bytes are valid for all but the fields written here.
        let thread = unsafe {
            (&raw mut (*place).signal_stack).write(signal_stack);
            let local = UnsafeCell::raw_get(&raw const (*place).local);
            (&raw mut (*local).poisoned).write(poisoned);
            (&raw mut (*local).fenced).write(fenced);
            (*local).is_plain =
                settings().guard == Guard::Off && settings().fail_new == FailNew::Never;
            &*place
        };
        thread.id.store(id, Relaxed);
        thread.generation.store(generation, Relaxed);
        if COUNT.fetch_add(1, Relaxed) == 0 {
            shared::map_locks();
            signals::start();
        }
        NEWEST.update(Release, Relaxed, |older| {
            thread.older.store(older, Relaxed);
            place
        });
        Some(thread)
    }
}

/// Whether a second thread has used the heap.
#[inline(always)]
pub fn has_company() -> bool {
    COUNT.load(Relaxed) > 1
}

fn quarantine_share() -> usize {
    settings().quarantine / COUNT.load(Relaxed).clamp(1, LEAST_SHARE)
}

fn follow(link: &AtomicPtr<Thread>) -> Option<&'static Thread> {
    // SAFETY: links are null or lead to a state, and those are never unmapped.
    unsafe { link.load(Acquire).as_ref() }
}

/// The states that this process has used.
fn all() -> impl Iterator<Item = &'static Thread> {
    let generation = opnew_record::current().generation();
    core::iter::successors(follow(&NEWEST), |thread| follow(&thread.older))
        .filter(move |thread| thread.generation() == generation)
}

/// The calling thread's, if it has used the heap.
pub fn signal_stack() -> Option<OwnStack> {
    // SAFETY: the word is null or leads to a state, and those are never unmapped.
    unsafe { (own::get() as *const Thread).as_ref() }.map(|thread| thread.signal_stack)
}

/// The threads that have used the heap. Some may have ended.
pub fn ids() -> impl Iterator<Item = u32> {
    all().map(|thread| thread.id.load(Relaxed))
}

/// Brings the record up to date with every thread.
pub fn publish_totals() {
    all().for_each(|thread| thread.counts.publish());
}
