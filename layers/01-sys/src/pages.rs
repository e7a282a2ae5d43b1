//! Private anonymous memory.

use crate::answer::Answer;
use crate::syscall::syscall;
use core::ffi::c_void;
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

pub const PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 << 20;

/// A range of whole pages. Holding one says nothing about who owns them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pages {
    pub start: usize,
    pub length: usize,
}

impl Pages {
    /// Maps zeroed, writable pages. `length` is a multiple of [`PAGE`].
    pub fn map(length: usize) -> Option<Self> {
        Self::map_with(0, length, MapFlags::empty())
    }

    /// Like [`Pages::map`], at `hint` if nothing is there. Nothing is ever replaced.
    pub fn map_near(hint: usize, length: usize) -> Option<Self> {
        // Linux 6.7 to 6.11 pass over a mere hint unless there is a huge page to spare behind it.
        Self::map_with(hint, length, MapFlags::FIXED_NOREPLACE)
            .or_else(|| Self::map_with(hint, length, MapFlags::empty()))
    }

    fn map_with(hint: usize, length: usize, flags: MapFlags) -> Option<Self> {
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, flags | MapFlags::PRIVATE);
        // SAFETY: without `MAP_FIXED` the kernel takes only unused addresses.
        let start = unsafe { mm::mmap_anonymous(hint as _, length, access, flags) };
        Some(Self { start: start.ok()? as usize, length })
    }

    /// Like [`Pages::map`], at a multiple of the power of two `align`.
    pub fn map_aligned(length: usize, align: usize) -> Option<Self> {
        let padded = Self::map(length.checked_add(align.saturating_sub(PAGE))?)?;
        let kept = Self { start: padded.start.next_multiple_of(align), length };
        for spare in
            [Self::between(padded.start, kept.start), Self::between(kept.end(), padded.end())]
        {
            if spare.length > 0 {
                // SAFETY: mapped just above, and not handed out.
                unsafe { spare.unmap() };
            }
        }
        Some(kept)
    }

    pub const fn between(start: usize, end: usize) -> Self {
        Self { start, length: end - start }
    }

    pub const fn end(self) -> usize {
        self.start + self.length
    }

    fn pointer(self) -> *mut c_void {
        self.start as _
    }

    /// Fails only when the process has too many mappings to split one.
    ///
    /// # Safety
    /// The caller owns the pages, and nothing uses them.
    pub unsafe fn unmap(self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { mm::munmap(self.pointer(), self.length) }.is_ok()
    }

    /// Gives the memory back to the kernel. The pages stay mapped, and read as zero.
    ///
    /// # Safety
    /// The caller owns the pages, and needs none of their contents.
    pub unsafe fn discard(self) {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.try_discard() {
                self.pointer().cast::<u8>().write_bytes(0, self.length);
            }
        }
    }

    /// As [`Pages::discard`], but fails for pages that are locked by `mlock`.
    ///
    /// # Safety
    /// As for [`Pages::discard`].
    pub unsafe fn try_discard(self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { mm::madvise(self.pointer(), self.length, Advice::LinuxDontNeed) }.is_ok()
            && is_advice_followed()
    }

    /// Changes the length, moving the pages if need be. Fails if they span several mappings.
    ///
    /// # Safety
    /// The caller owns the pages, and on success uses only the new range.
    pub unsafe fn remap(self, length: usize) -> Option<Self> {
        // SAFETY: the caller's promise.
        let start =
            unsafe { mm::mremap(self.pointer(), self.length, length, MremapFlags::MAYMOVE) };
        Some(Self { start: start.ok()? as usize, length })
    }

    /// Makes the pages zero in the child of a `fork`. Needs Linux 4.14.
    ///
    /// # Safety
    /// Zero is a valid value for everything in the pages.
    pub unsafe fn wipe_on_fork(self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { mm::madvise(self.pointer(), self.length, Advice::LinuxWipeOnFork) }.is_ok()
            && is_advice_followed()
    }

    /// Allows or forbids transparent huge pages.
    pub fn set_huge(self, huge: bool) {
        self.hint(if huge { Advice::LinuxHugepage } else { Advice::LinuxNoHugepage });
    }

    /// Takes all the page faults in one call, on Linux 5.14 and later.
    pub fn populate(self) {
        self.hint(Advice::LinuxPopulateWrite);
    }

    fn hint(self, advice: Advice) {
        // SAFETY: these hints change no contents, so a refusal is harmless too.
        let _ = unsafe { mm::madvise(self.pointer(), self.length, advice) };
    }

    /// Undoes `mprotect`, and returns whether the kernel agreed.
    pub fn make_writable(self) -> bool {
        let access = MprotectFlags::READ | MprotectFlags::WRITE;
        // SAFETY: more access cannot break anything that worked.
        unsafe { mm::mprotect(self.pointer(), self.length, access) }.is_ok()
    }

    /// Undoes what a program may have done to the pages of a block: `mprotect`, and advice on `fork`.
    pub fn reset_attributes(self) {
        self.make_writable();
        self.hint(Advice::LinuxDoFork);
        self.hint(Advice::LinuxKeepOnFork);
    }
}

/// Old versions of QEMU answer all advice with success and follow none, so they accept nonsense too.
fn is_advice_followed() -> bool {
    static ANSWER: Answer = Answer::new();
    ANSWER.get_or_ask(|| {
        // gVisor accepts anything for an empty range.
        let page = &raw const ANSWER as usize & !(PAGE - 1);
        // SAFETY: no advice has this number.
        unsafe { syscall(libc::SYS_madvise, [page, PAGE, i32::MAX as usize]) }.is_err()
    })
}
