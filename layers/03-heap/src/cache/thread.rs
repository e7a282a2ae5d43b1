//! Gives each thread its cache, and takes it back when the thread ends.

use super::front::Front;
use super::lodging::{self, Lodging};
use super::{Cache, Sweep};
use crate::block::Block;
use crate::class::Class;
use crate::lock;
use crate::settings::Gate;
use crate::shelf::Shelf;
use crate::shelves::Seat;
use crate::span::Span;
use crate::store::Store;
use core::ffi::c_void;
use core::mem::transmute;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

// The calls made so far up to `WARM_UP`, or `ENDED`, or the address of the thread's `Lodging`.
opnew_sys::thread_word!(mod own = "opnew_own_cache");

/// A thread gets its cache only after this many calls. Many never make more, and the blocks that
/// a new thread is handed go home, where they share no cache line with another thread's.
const WARM_UP: usize = 16;
const ENDED: usize = WARM_UP + 1;

#[inline]
fn current() -> Option<&'static Lodging> {
    let word = own::get();
    // SAFETY: only `move_in` stores a value this high.
    (word > ENDED).then(|| unsafe { &*(word as *const Lodging) })
}

/// Runs `work` on the calling thread's cache, if it has one. `work` calls nothing that allocates.
#[inline]
pub(super) fn with_cache<T>(work: impl FnOnce(&mut Cache) -> T) -> Option<T> {
    // SAFETY: this thread holds the lodging.
    current().map(|lodging| unsafe { lodging.room.with_cache(work) })
}

#[inline]
pub fn allocate(class: Class) -> Option<NonNull<u8>> {
    with_cache(|cache| cache.allocate(class)).unwrap_or_else(|| allocate_uncached(class))
}

#[cold]
fn allocate_uncached(class: Class) -> Option<NonNull<u8>> {
    count_uncached_call();
    let mut block = [Block::NONE];
    Seat::GUEST.take(class, &mut block);
    block[0].pointer()
}

/// # Safety
/// `block` is a released block of `class`, in a cacheable slab.
#[inline]
pub unsafe fn release(class: Class, block: Block) {
    // SAFETY: the caller's promise.
    if with_cache(|cache| unsafe { cache.release(class, block) }).is_none() {
        release_uncached(class, block);
    }
}

#[cold]
fn release_uncached(class: Class, block: Block) {
    count_uncached_call();
    Shelf::give(class, &mut [block]);
}

/// Gives back everything that the calling thread, or any that has ended, has cached.
pub fn drain() {
    lodging::sweep_parked(Sweep::Everything);
    with_cache(|cache| cache.sweep(Sweep::Everything));
}

/// A large block that the calling thread has cached.
#[inline]
pub fn take_span(size: usize, align: usize) -> Option<&'static Span> {
    let cached = with_cache(|cache| {
        cache.sweep_if_asked();
        cache.with_spans(|spans, _| spans.take(size, align))
    });
    cached.unwrap_or_else(|| {
        count_uncached_call();
        None
    })
}

#[inline]
pub fn give_span(span: &'static Span) {
    with_cache(|cache| cache.with_spans(|spans, budget| spans.give(span, budget)))
        .unwrap_or_else(|| Store::give(span));
}

#[cold]
fn count_uncached_call() {
    lock::arm_for_fork();
    match own::get() {
        0 => {
            // First, because the program may wrap the pthread calls and allocate in them.
            own::set(1);
            if call_at_thread_exit().is_none() {
                own::set(ENDED);
            }
        }
        calls @ ..WARM_UP => own::set(calls + 1),
        WARM_UP => move_in(),
        _ => {}
    }
}

/// Apart, since a new cache is built on the stack.
#[inline(never)]
fn move_in() {
    let Some(lodging) = Lodging::take() else { return };
    own::set(ptr::from_ref(lodging) as usize);
    lead_gates_to(Some(&lodging.room.front));
}

static IS_GUEST: AtomicBool = AtomicBool::new(false);

/// From now on only a host leads this copy's gates, which must not bypass it.
pub fn become_guest() {
    IS_GUEST.store(true, Release);
}

fn lead_gates_to(front: Option<&'static Front>) {
    if IS_GUEST.load(Acquire) {
        return;
    }
    follow(front);
    // SAFETY: only `add_follower` stores one, and the executable is never unloaded.
    let follower = unsafe { transmute::<*mut (), Option<Follower>>(FOLLOWER.load(Acquire)) };
    follower.filter(|_| Gate::Main.is_open()).inspect(|follower| follower(front));
}

/// What a copy of this heap in the executable gives to the copy that it has handed over to, so
/// that its own fast paths use that one's caches.
pub type Follower = extern "C" fn(Option<&'static Front>);

static FOLLOWER: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

/// Leads the calling thread's open gates to `front`, or closes them.
pub extern "C" fn follow(front: Option<&'static Front>) {
    for gate in [Gate::Main, Gate::Operators, Gate::Tool] {
        gate.lead_to(front.filter(|_| gate.is_open()));
    }
}

pub fn add_follower(follower: Follower) {
    FOLLOWER.store(follower as *mut (), Release);
    lead_gates_to(current().map(|lodging| &lodging.room.front));
}

extern "C" fn move_out(_: *mut c_void) {
    lead_gates_to(None);
    let lodging = current();
    own::set(ENDED);
    // SAFETY: this thread held the lodging, and no longer leads to it.
    lodging.inspect(|lodging| unsafe { lodging.leave() });
}

const NO_KEY: u32 = u32::MAX;
const DELETED_KEY: u32 = NO_KEY - 1;
static KEY: AtomicU32 = AtomicU32::new(NO_KEY);

fn call_at_thread_exit() -> Option<()> {
    // The libc of a `dlmopen` namespace hands out keys that the main one has too. A cache that is
    // left behind serves the next thread on the same stack.
    if opnew_sys::elf::startup_modules().is_empty() {
        return Some(());
    }
    // SAFETY: plain pthread calls, on a key that was created here.
    unsafe {
        if KEY.load(Acquire) == NO_KEY {
            let mut key = 0;
            (libc::pthread_key_create(&mut key, Some(move_out)) == 0).then_some(())?;
            if KEY.compare_exchange(NO_KEY, key, AcqRel, Acquire).is_err() {
                libc::pthread_key_delete(key);
            }
        }
        let key = KEY.load(Acquire);
        (key != DELETED_KEY && libc::pthread_setspecific(key, ptr::dangling()) == 0).then_some(())
    }
}

/// Leaves ending threads no call into this code, which may be about to be unloaded.
pub fn stop_watching_threads() {
    let key = KEY.swap(DELETED_KEY, AcqRel);
    if key < DELETED_KEY {
        // SAFETY: the key was created here, and is deleted once.
        unsafe { libc::pthread_key_delete(key) };
    }
}
