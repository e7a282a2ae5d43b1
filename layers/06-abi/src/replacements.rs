//! Which allocation functions the program defines itself.
//!
//! opnew's entry points all lie in one section. A name that is bound to anything else was replaced.

use crate::shadowed;
use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicUsize};
use opnew_heap::Gate;
use opnew_sys::{bound_address, elf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replacements {
    pub operators_new: bool,
    pub operators_delete: bool,
    /// `malloc` or `free`.
    pub malloc: bool,
}

#[derive(Clone, Copy)]
pub enum Operator {
    New = 0,
    Delete = 4,
}

const MALLOC: usize = 8;
const FREE: usize = 9;

fn names() -> impl Iterator<Item = &'static CStr> {
    shadowed::basic_names().chain([c"malloc", c"free"])
}

/// The program's version of each of [`names`], or zero.
static REPLACED: [AtomicUsize; 10] = [const { AtomicUsize::new(0) }; _];
/// The entry points of a copy of opnew that is linked into the program and hands over to this one.
static GUEST: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];
static SUMMARY: AtomicU8 = AtomicU8::new(UNKNOWN);

const UNKNOWN: u8 = 0;
const NONE: u8 = 1;
const SOME: u8 = 2;

/// Whether the program replaces anything.
#[inline]
pub fn any() -> bool {
    let summary = SUMMARY.load(Acquire);
    summary != NONE && (summary == SOME || survey())
}

pub fn replacements() -> Replacements {
    let forms = [(false, false), (true, false), (false, true), (true, true)];
    let among = |operator: Operator| {
        any() && forms.iter().any(|&(array, aligned)| operator.replaced(array, aligned).is_some())
    };
    Replacements {
        operators_new: among(Operator::New),
        operators_delete: among(Operator::Delete),
        malloc: any() && REPLACED[MALLOC..].iter().any(|slot| slot.load(Relaxed) != 0),
    }
}

/// Whether a call to `free` from anywhere in the process reaches opnew.
pub fn owns_free() -> bool {
    !any() || REPLACED[FREE].load(Relaxed) == 0
}

/// Opens the fast paths, but not past an operator of the program's own.
pub fn open_gates() {
    if !any() {
        Gate::Operators.open();
    }
    Gate::Main.open();
}

impl Operator {
    /// The program's version of this operator. Ask [`any`] first.
    #[inline]
    pub fn replaced(self, array: bool, aligned: bool) -> Option<usize> {
        let form = usize::from(array) + 2 * usize::from(aligned);
        let bound = Some(REPLACED[self as usize + form].load(Relaxed));
        bound.filter(|&address| address != 0).or_else(|| shadowed::form(self, form))
    }
}

#[cold]
fn survey() -> bool {
    let functions = [bound_malloc() as usize, bound_free() as usize];
    let bound = operator_bindings().unwrap_or_default().into_iter().chain(functions);
    let mut found = defines_entry_points() && shadowed::survey();
    for ((slot, name), address) in REPLACED.iter().zip(names()).zip(bound) {
        let is_replaced =
            address != 0 && !is_opnews(address) && !is_opnews(elf::behind_stub(name, address));
        slot.store(if is_replaced { address } else { 0 }, Relaxed);
        found |= is_replaced;
    }
    SUMMARY.store(if found { SOME } else { NONE }, Release);
    found
}

fn operator_bindings() -> Option<[usize; 8]> {
    // SAFETY: the export macro defines the table.
    bound_address!("__opnew_operator_bindings").map(|table| unsafe { *(table as *const _) })
}

/// False in a Rust program, which has no `malloc` and no operators of ours.
pub fn defines_entry_points() -> bool {
    operator_bindings().is_some()
}

pub(crate) fn is_opnews(address: usize) -> bool {
    let [start, end] = own_entry_points();
    (start..end).contains(&address)
        || (GUEST[0].load(Relaxed)..GUEST[1].load(Relaxed)).contains(&address)
}

/// Lives in the section itself, so that the section exists in a Rust program too.
#[unsafe(link_section = "opnew_entries")]
#[inline(never)]
pub fn own_entry_points() -> [usize; 2] {
    let (start, end);
    // SAFETY: takes the addresses of two symbols that the linker defines.
    unsafe {
        core::arch::asm!(
            ".hidden __start_opnew_entries, __stop_opnew_entries",
            "lea {}, [rip + __start_opnew_entries]",
            "lea {}, [rip + __stop_opnew_entries]",
            out(reg) start,
            out(reg) end,
            options(nostack, nomem, pure),
        );
    }
    [start, end]
}

/// Only the copy that the names are bound to matters.
pub fn note_guest(entry_points: Range<usize>) {
    let is_guests = |(slot, name): (&AtomicUsize, _)| match slot.load(Relaxed) {
        0 => false,
        bound => entry_points.contains(&elf::behind_stub(name, bound)),
    };
    if !any() || !REPLACED.iter().zip(names()).any(is_guests) {
        return;
    }
    GUEST[0].store(entry_points.start, Relaxed);
    GUEST[1].store(entry_points.end, Relaxed);
    survey();
}

macro_rules! bound_functions {
    ($($getter:ident = $name:literal: $signature:ty;)*) => {$(
        #[doc = concat!("Whichever `", $name, "` the process uses.")]
        pub fn $getter() -> $signature {
            // SAFETY: libc defines the name if nothing else does, and C fixes its signature.
            unsafe { core::mem::transmute::<usize, $signature>(bound_address!(defined $name).unwrap_unchecked()) }
        }
    )*};
}

bound_functions! {
    bound_malloc = "malloc": unsafe extern "C" fn(usize) -> *mut u8;
    bound_aligned_alloc = "aligned_alloc": unsafe extern "C" fn(usize, usize) -> *mut u8;
    bound_realloc = "realloc": unsafe extern "C" fn(*mut u8, usize) -> *mut u8;
    bound_free = "free": unsafe extern "C" fn(*mut u8);
}
