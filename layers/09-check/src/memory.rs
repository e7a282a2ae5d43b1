//! Reads memory that may not be there.

use opnew_sys::pages::PAGE;
use opnew_sys::syscall::syscall;
use rustix::io::Errno;

pub const WORD: usize = size_of::<usize>();

pub fn page_of(address: usize) -> usize {
    address & !(PAGE - 1)
}

/// Whether the page that holds `address` can be read.
pub fn is_readable(address: usize) -> bool {
    // The kernel copies the new mask in before it rejects the unknown operation.
    let arguments = [usize::MAX, page_of(address), 0, WORD];
    // SAFETY: the call always fails, and changes nothing.
    address >= PAGE && unsafe { syscall(libc::SYS_rt_sigprocmask, arguments) } == Err(Errno::INVAL)
}

/// The aligned word at `address`.
pub fn word_at(address: usize) -> Option<usize> {
    // SAFETY: just found readable.
    (address.is_multiple_of(WORD) && is_readable(address))
        .then(|| unsafe { *(address as *const usize) })
}

/// Up to `limit` bytes from `address`, as far as they can be read.
pub fn bytes_at(address: usize, limit: usize) -> &'static [u8] {
    let end = address.saturating_add(limit);
    let unreadable = (page_of(address)..end).step_by(PAGE).find(|&page| !is_readable(page));
    match unreadable.unwrap_or(end).saturating_sub(address) {
        0 => &[],
        // SAFETY: just found readable.
        length => unsafe { core::slice::from_raw_parts(address as *const u8, length) },
    }
}
