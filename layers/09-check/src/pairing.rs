//! Does a release agree with the block that it names?

use core::ptr::NonNull;

use opnew_abi::{Form, Release, glibc};
use opnew_format::StackId;
use opnew_format::check::{Access, Mistake, Noticed, Place, Releaser};
use opnew_sys::elf::Module;
use opnew_unwind::Frame;
use rustix::thread::{Timespec, nanosleep};

use crate::heap::{self, Block, cookie, signature};
use crate::memory::{WORD, word_at};
use crate::report::Report;
use crate::{site, thread};

#[inline(always)]
fn is_proper(block: Block, address: usize, release: Release) -> bool {
    block.is_live()
        && block.start() == address
        && block.has_form(release.form)
        && has_shape(block, release)
}

#[inline(always)]
fn has_shape(block: Block, release: Release) -> bool {
    // Only the aligned operators must be paired: `free` takes any alignment.
    let align_is_free = release.align == 0 && !matches!(release.form, Form::New | Form::NewArray);
    (release.size == Release::UNSIZED || release.size == block.size())
        && (align_is_free || block.has_align(release.align))
}

pub fn releaser(form: Form) -> Releaser {
    match form {
        Form::Malloc => Releaser::Free,
        Form::New => Releaser::Delete,
        Form::NewArray => Releaser::DeleteArray,
        Form::Pool => Releaser::Pool,
        Form::Region => Releaser::Region,
    }
}

/// Whether a pointer from outside the heap came from glibc's own allocator.
pub fn is_glibcs(pointer: NonNull<u8>) -> bool {
    let address = pointer.as_ptr() as usize;
    word_at(address.wrapping_sub(WORD)).is_some()
        && place_of(address) == Place::Unknown
        && glibc::owns(pointer)
}

/// What a release is to act on.
pub enum Target {
    Block(Block),
    Glibcs,
    Nothing,
}

/// Reports the release if it is wrong.
#[inline(always)]
pub fn target(
    pointer: NonNull<u8>,
    release: Release,
    releaser: Releaser,
    stack: StackId,
) -> Target {
    let address = pointer.as_ptr() as usize;
    match heap::find(address) {
        Some(block) if is_proper(block, address, release) => Target::Block(block),
        None if is_glibcs(pointer) => Target::Glibcs,
        _ => judge(address, release, releaser, stack).map_or(Target::Nothing, Target::Block),
    }
}

/// Reports what is wrong with a release. Returns the live block that the program meant, if any.
#[cold]
pub fn judge(
    address: usize,
    release: Release,
    releaser: Releaser,
    stack: StackId,
) -> Option<Block> {
    let report = |mistake| {
        let mut report = Report::new(mistake, Noticed::InTheAct, stack, address);
        report.finding.releaser = releaser;
        report.finding.given_size =
            if release.size == Release::UNSIZED { 0 } else { release.size as u64 };
        report.finding.given_align = release.align as u64;
        report
    };
    if let Some(block) = signature::source_of_poison(address as u64) {
        let mut report =
            Report::new(Mistake::UseAfterFree, Noticed::ByStalePointer, stack, block.start());
        (report.finding.releaser, report.finding.access) = (releaser, Access::Read);
        report.about(block).send();
        return None;
    }
    let Some(block) = single_object_after(address, release).or_else(|| used_block_at(address))
    else {
        let mut report = report(Mistake::InvalidDelete);
        report.finding.place = place_of(address);
        report.finding.variable = opnew_record::current().locate(address);
        report.send();
        return None;
    };
    if is_proper(block, address, release) {
        // The slot was changing hands, and holds a new block by now.
        report(Mistake::DoubleDelete).about(block).send();
        return None;
    }
    let elements = elements_before(block, address);
    let is_named = block.start() == address
        || address < block.start() && is_cookie_before(block, address, release);
    let mistake = if block.is_released() && (is_named || is_cookie_length(block, address)) {
        Mistake::DoubleDelete
    } else if !is_named && (elements.is_none() || release.form == Form::NewArray) {
        Mistake::InvalidDelete
    } else if block.start() != address || !block.has_form(release.form) {
        if block.start() == address && is_pardoned(block, release.form, releaser, stack) {
            return Some(block);
        }
        Mistake::MismatchedDelete
    } else {
        Mistake::WrongSizeDelete
    };
    let mut report = report(mistake).about(block);
    match mistake {
        Mistake::InvalidDelete => report.finding.place = Place::Block,
        Mistake::MismatchedDelete => report.finding.elements = elements.unwrap_or(0) as u64,
        _ => {}
    }
    report.send();
    // An arena does not hear of this, and will release its block itself.
    let stays = block.has_form(Form::Region)
        && release.form != Form::Region
        && releaser != Releaser::Realloc;
    (matches!(mistake, Mistake::MismatchedDelete | Mistake::WrongSizeDelete) && !stays)
        .then_some(block)
}

/// A slot is vacant for a moment while another thread releases its block.
fn used_block_at(address: usize) -> Option<Block> {
    const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000 };
    const PAUSES: usize = 1000;
    let is_changing = |block: Block| !block.is_used() && block.allocated() != StackId::NONE;
    for _ in (0..PAUSES)
        .take_while(|_| thread::has_company() && heap::find(address).is_some_and(is_changing))
    {
        let _ = nanosleep(&PAUSE);
    }
    heap::find(address).filter(Block::is_used)
}

/// Whether `delete[]` has stepped back to `address` over a cookie that the block does not have.
fn is_cookie_before(block: Block, address: usize, release: Release) -> bool {
    release.form == Form::NewArray
        && !block.has_form(Form::NewArray)
        && cookie::lengths(release.align).contains(&(block.start().wrapping_sub(address)))
}

/// A long cookie reaches back into the slot before the block's.
fn single_object_after(address: usize, release: Release) -> Option<Block> {
    let block = heap::find(address.wrapping_add(release.align)).filter(Block::is_used)?;
    (release.align != 0 && is_cookie_before(block, address, release)).then_some(block)
}

fn is_cookie_length(block: Block, address: usize) -> bool {
    cookie::fits(block, address.wrapping_sub(block.start()))
}

/// The count in the cookie, if `address` is the first element of an array that has one.
fn elements_before(block: Block, address: usize) -> Option<usize> {
    if !block.is_live() || !is_cookie_length(block, address) {
        return None;
    }
    word_at(address - WORD).filter(|&count| cookie::is_count(block, address - block.start(), count))
}

/// Whether a pairing that looks wrong is right, because an operator that is not the checker's
/// stands between the program and `malloc` or `free`. The loader's tables show these. Private
/// operators show only in files, so the command pardons those.
fn is_pardoned(block: Block, form: Form, releaser: Releaser, stack: StackId) -> bool {
    let replaced = opnew_abi::replacements();
    let is_operator = |form| matches!(form, Form::New | Form::NewArray);
    if block.has_form(Form::Malloc) {
        is_operator(form) && replaced.operators_new
    } else if releaser == Releaser::Free {
        is_operator(block.form()) && (replaced.operators_delete || calls_own_delete(stack))
    } else {
        // An array form that the program did not replace forwards to the single form.
        is_operator(block.form())
            && is_operator(form)
            && (replaced.operators_new || replaced.operators_delete)
    }
}

/// Some libraries, such as Debian's libc++abi, are bound to their own `operator delete`.
fn calls_own_delete(stack: StackId) -> bool {
    let caller = site::foreign_frames(stack).next().and_then(Module::containing);
    caller.is_some_and(|module| !module.name.is_empty() && module.symbol(c"_ZdlPv").is_some())
}

fn place_of(address: usize) -> Place {
    let here = Frame::here();
    // The kernel leaves these bytes above the main thread's frames.
    let main_top = opnew_sys::environment::auxiliary(libc::AT_RANDOM);
    let top = Some(opnew_sys::thread::pointer()).filter(|&top| top > here.sp).unwrap_or(main_top);
    if Module::containing(address).is_some() {
        Place::Static
    } else if (here.sp..top).contains(&address) && !heap::is_own(address) {
        Place::Stack
    } else {
        Place::Unknown
    }
}
