//! Tells which faults are heap mistakes, and lets the program go on after them where it can.

use core::ffi::c_int;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{REG_ERR, REG_R8, REG_RBP, REG_RIP, REG_RSP, SIGBUS, SIGSEGV, siginfo_t, ucontext_t};
use opnew_format::StackId;
use opnew_format::check::{Access, Noticed};
use opnew_sys::pages::{PAGE, Pages};
use opnew_unwind::Frame;

use super::{realign, with_room};
use crate::heap::{self, Block, State, fence, large, signature};
use crate::memory::{WORD, is_readable, page_of, word_at};
use crate::report::Report;
use crate::settings;

/// Bits of a page fault's error code.
const WAS_WRITE: usize = 1 << 1;
const WAS_FETCH: usize = 1 << 4;

pub fn register(context: &ucontext_t, index: c_int) -> usize {
    context.uc_mcontext.gregs[index as usize] as usize
}

/// False for a signal that was sent by `kill` or the like.
pub fn is_from_instruction(info: &siginfo_t) -> bool {
    info.si_code > 0
}

/// The address that could not be accessed, if the processor names one.
pub fn address_of(info: &siginfo_t) -> Option<usize> {
    let has_address = [SIGSEGV, SIGBUS].contains(&info.si_signo) && is_from_instruction(info);
    // SAFETY: these signals carry an address.
    (has_address && info.si_code != libc::SI_KERNEL).then(|| unsafe { info.si_addr() } as usize)
}

pub fn frame_of(context: &ucontext_t) -> Frame {
    let [rip, rsp, rbp] = [REG_RIP, REG_RSP, REG_RBP].map(|index| register(context, index));
    match word_at(rsp) {
        // A call through a bad pointer has no code to start from, but has left its return address.
        Some(pc) if !is_readable(rip) => Frame { pc, sp: rsp + 8, bp: rbp },
        _ => Frame::interrupted(rip, rsp, rbp),
    }
}

pub fn stack_of(context: &ucontext_t) -> StackId {
    // SAFETY: the interrupted frame is live until the handler returns.
    unsafe { opnew_record::walk_from(frame_of(context)) }
}

/// Reports a fault that is a heap mistake. Returns whether the instruction can now succeed.
pub fn absorb(info: &siginfo_t, context: &ucontext_t) -> bool {
    if ![SIGSEGV, SIGBUS].contains(&info.si_signo) || !is_from_instruction(info) {
        return false;
    }
    if let Some(address) = address_of(info) {
        return info.si_signo == SIGSEGV && absorb_page_fault(address, context);
    }
    // The address was not canonical, or not aligned as a vector instruction needs.
    if settings().guard_site.is_some() && realign::relax(register(context, REG_RIP)) {
        return true;
    }
    let mut general = (REG_R8..REG_RSP).map(|index| register(context, index));
    if let Some(block) = general.find_map(|word| signature::source_of_poison(word as u64)) {
        report(block, block.start(), Access::Read, Noticed::ByStalePointer, context);
    }
    false
}

fn absorb_page_fault(address: usize, context: &ucontext_t) -> bool {
    let error = register(context, REG_ERR);
    let Some(here) = heap::find(address).filter(|_| error & WAS_FETCH == 0) else { return false };
    let page = Pages { start: page_of(address), length: PAGE };
    let class = here.slot.class();
    if class.is_plain() {
        // The checker is poisoning a block that the program released while it was protected.
        return here.state() == State::Vacant && fence::open(page);
    }
    let is_programs_protection =
        here.is_live() && (page_of(here.start())..here.slot_end()).contains(&address);
    let Some(block) = heap::nearest(address).filter(|_| !is_programs_protection) else {
        return false;
    };
    if !block.is_excused() {
        let access = if error & WAS_WRITE == 0 { Access::Read } else { Access::Write };
        if !has_run_through(block, context) {
            report(block, address, access, Noticed::InTheAct, context);
        }
        block.excuse();
    }
    if large::is_border(page.start) || !fence::open(page) {
        return false;
    }
    if address + WORD == block.start() && error & WAS_WRITE == 0 && page.end() == block.start() {
        // This may be `delete[]` on a single object, looking for a cookie.
        signature::sign_front(block);
    }
    true
}

/// Whether the instruction that faulted last has gone on from that block, and right through this one.
fn has_run_through(block: Block, context: &ucontext_t) -> bool {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let instruction = register(context, REG_RIP);
    LAST.swap(instruction, Relaxed) == instruction
        && block.is_live()
        && block.slot.class().is_guarded()
        && !block.has_own_pages()
        && signature::changes(block).front.is_some()
}

fn report(block: Block, address: usize, access: Access, noticed: Noticed, context: &ucontext_t) {
    with_room(|| {
        let mut report = Report::of_access(block, address, access, noticed, stack_of(context));
        report.finding.faulted = true;
        report.send();
    });
}
