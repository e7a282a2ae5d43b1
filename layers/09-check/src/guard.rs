//! `--guard`: each block lies against a page that faults, and a released block faults too.
//!
//! A live block's guard is set once for its slot, and costs nothing more. A fence around a released
//! block costs two system calls and a page fault every time, about a hundred times a plain release.
//! So a program that churns through blocks gets fences for a sample, and poison for the rest.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use opnew_abi::{Form, MIN_ALIGN, Request};
use opnew_format::StackId;
use opnew_format::check::{Gap, Guard};
use opnew_sys::pages::{PAGE, Pages};

use crate::heap::signature::SIGNATURE;
use crate::heap::{Block, Cache, Class, Slot, State, fence, large};
use crate::memory::WORD;
use crate::ration::Ration;
use crate::site::Matcher;
use crate::thread::Local;
use crate::{damage, proc, settings, totals};

/// Every release is fenced until there have been this many, and one more for each slot in use.
const FREE_FENCES: usize = 250_000;
/// Once half of the guards are set, released blocks give theirs up, down to this many in each thread.
const LEAST_FENCED: usize = 4096;
/// Linux's default, for where `/proc` cannot say.
const USUAL_MAPPING_LIMIT: usize = 65_530;

static GUARDS: AtomicUsize = AtomicUsize::new(0);

/// Whether this stack's blocks are to be guarded.
pub fn covers(stack: StackId) -> bool {
    static CHOSEN: Matcher = Matcher::new();
    settings().guard != Guard::Off
        && settings().guard_site.is_none_or(|site| CHOSEN.matches(stack, site))
}

/// A vacant guarded slot and the block's place in it, unless this block goes without a guard.
pub fn place(local: &mut Local, request: Request, stack: StackId) -> Option<Block> {
    let side = settings().guard;
    if !covers(stack) || request.size > Block::MAX_SIZE {
        return None;
    }
    if GUARDS.load(Relaxed) >= guard_limit().0 / 2 {
        local.fenced.release_beyond(LEAST_FENCED, &mut local.cache);
    }
    let align = alignment(request);
    let starts_at_page = side == Guard::Before || align >= PAGE;
    let room =
        if starts_at_page { request.size.max(1) } else { request.size + SIGNATURE + align - 1 };
    let room = room.next_multiple_of(PAGE);
    let slot = match Class::guarded(room).filter(|_| align <= PAGE) {
        Some(class) => take(&mut local.cache, class, stack)?,
        None => take_large(room, align)?,
    };
    let start = if starts_at_page {
        slot.start()
    } else {
        (slot.start() + room - request.size) & !(align - 1)
    };
    Some(Block::new(slot, start, request))
}

/// The least alignment that the program can count on, which leaves the least slack.
fn alignment(request: Request) -> usize {
    let usual = match request.form {
        _ if settings().guard_site.is_some() => 1,
        _ if request.size >= MIN_ALIGN => MIN_ALIGN,
        // As jemalloc and gperftools do: C programs keep tags in the low bits of any pointer.
        Form::Malloc => request.size.next_power_of_two().max(WORD),
        // An array of bytes must suit any object that fits in it.
        _ => 1 << request.size.max(1).ilog2(),
    };
    usual.max(request.align)
}

fn take(cache: &mut Cache, class: Class, stack: StackId) -> Option<Slot> {
    let slot = cache.take(class)?;
    let former = slot.block();
    let pages = Pages { start: slot.start(), length: class.room() };
    let is_ready = match former.state() {
        State::Vacant => may_add_guard(stack) && raise_guard(pages),
        State::Fenced => fence::lower(pages),
        _ => true,
    };
    if !is_ready {
        cache.give(slot.pack());
        return None;
    }
    if former.is_excused() {
        // A fault may have opened the guard.
        raise_guard(pages);
    }
    damage::reclaim(former, stack);
    Some(slot)
}

fn take_large(room: usize, align: usize) -> Option<Slot> {
    let slot = large::take(Class::LARGE_GUARDED, 0, room, align)?;
    raise_guard(Pages { start: slot.start(), length: room });
    Some(slot)
}

/// Sets the guard page of the slot that is `pages`.
fn raise_guard(pages: Pages) -> bool {
    let start = if settings().guard == Guard::Before { pages.start - PAGE } else { pages.end() };
    // SAFETY: the page on either side of a guarded slot belongs to no block.
    unsafe { fence::raise(Pages { start, length: PAGE }) }
}

/// Leaves the program half of its memory, and a quarter of the mappings it may have.
fn guard_limit() -> (usize, Gap) {
    static BY_MEMORY: spin::Lazy<usize> = spin::Lazy::new(|| {
        let machine = rustix::system::sysinfo();
        let bytes = machine.totalram as usize * machine.mem_unit as usize;
        proc::container_memory().map_or(bytes, |limit| limit.min(bytes)) / 2 / PAGE
    });
    static BY_MAPPINGS: spin::Lazy<usize> =
        spin::Lazy::new(|| proc::mapping_limit().unwrap_or(USUAL_MAPPING_LIMIT) * 3 / 4 / 2);
    if fence::needs_mappings() && *BY_MAPPINGS < *BY_MEMORY {
        (*BY_MAPPINGS, Gap::GuardMappings)
    } else {
        (*BY_MEMORY, Gap::GuardMemory)
    }
}

/// The last eighth of the guards is rationed, so that a site which comes late still gets some.
fn may_add_guard(stack: StackId) -> bool {
    static LAST_GUARDS: Ration = Ration::new();
    let (limit, gap) = guard_limit();
    let guards = GUARDS.load(Relaxed);
    let may = guards < limit - limit / 8 || guards < limit && LAST_GUARDS.grants(stack, 0, 0);
    if may {
        GUARDS.fetch_add(1, Relaxed);
    } else {
        totals().note(gap);
    }
    may
}

/// Makes a guarded block fault as it is released. If this returns false, it must be poisoned.
pub fn fence_released(block: Block, freed: StackId) -> bool {
    let pages = Pages { start: block.slot.start(), length: block.slot.class().room() };
    if block.has_own_pages() {
        // The program may have left them protected.
        fence::open(pages);
    }
    if block.is_excused() {
        // A fault may have opened the guard.
        raise_guard(pages);
    }
    if !deserves_fence(freed) {
        return false;
    }
    block.publish_fenced(freed);
    // SAFETY: the block has been released.
    unsafe { fence::raise(pages) }
}

fn deserves_fence(freed: StackId) -> bool {
    static FENCES: Ration = Ration::new();
    let allowance = FREE_FENCES + GUARDS.load(Relaxed);
    settings().guard_all || settings().guard_site.is_some() || FENCES.grants(freed, 1, allowance)
}
