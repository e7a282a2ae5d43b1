//! Lets a program live with a block that ends exactly at its guard page.
//!
//! Such a block may not be 16-aligned, and compilers fill new objects with aligned vector moves.
//! Each of those has a twin that takes any address and differs in one byte.

use opnew_sys::pages::PAGE;
use rustix::mm::{MprotectFlags, mprotect};

use crate::memory::{bytes_at, page_of};
use crate::shared::{Fresh, Lock, Shared};

const LONGEST_INSTRUCTION: usize = 15;

/// How many instructions have been changed.
struct Patches(usize);

impl Fresh for Patches {
    const FRESH: Self = Self(0);
}

static PATCHES: Shared<Patches> = Shared::new(Lock::Code);

// How many there were when this thread last faulted.
opnew_sys::thread_word!(mod seen = "__opnew_check_patches_seen");

/// Turns the aligned move at `address` into its twin. Returns whether the instruction is worth
/// another try, as it also is if another thread may have just changed it.
pub fn relax(address: usize) -> bool {
    let _signals = super::hold_back();
    let Patches(count) = &mut *PATCHES.lock();
    *count += usize::from(patch(address));
    let is_news = seen::get() != *count;
    seen::set(*count);
    is_news
}

fn patch(address: usize) -> bool {
    let Some((offset, byte)) = twin(bytes_at(address, LONGEST_INSTRUCTION)) else { return false };
    let code = MprotectFlags::READ | MprotectFlags::EXEC;
    let page = page_of(address + offset) as _;
    // SAFETY: the page is this process's private copy of code, and stays executable throughout.
    // The new instruction does all that the old one did.
    unsafe {
        let is_writable = mprotect(page, PAGE, code | MprotectFlags::WRITE).is_ok();
        if is_writable {
            ((address + offset) as *mut u8).write_volatile(byte);
            let _ = mprotect(page, PAGE, code);
        }
        is_writable
    }
}

/// The place and the new value of the byte to change.
fn twin(code: &[u8]) -> Option<(usize, u8)> {
    // Where the opcode is, and the change that turns an operand-size prefix into `rep`.
    let from_vex =
        |at: usize| code.get(at).filter(|&byte| byte & 3 == 1).map(|byte| (at, byte ^ 3));
    let (opcode, to_rep) = match *code {
        [0x0f, ..] => (1, None),
        [0x40..=0x4f, 0x0f, ..] => (2, None),
        [0x66, 0x0f, ..] => (2, Some((0, 0xf3))),
        [0x66, 0x40..=0x4f, 0x0f, ..] => (3, Some((0, 0xf3))),
        [0xc5, ..] => (2, from_vex(1)),
        [0xc4, map, ..] if map & 0x1f == 1 => (3, from_vex(2)),
        [0x62, map, ..] if map & 7 == 1 => (4, from_vex(2)),
        _ => return None,
    };
    match code.get(opcode)? {
        // movaps and movapd, to movups and movupd.
        0x28 => Some((opcode, 0x10)),
        0x29 => Some((opcode, 0x11)),
        // movdqa to movdqu.
        0x6f | 0x7f => to_rep,
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::twin;

    /// Both sides of each pair are as GNU as assembles them.
    #[test]
    fn aligned_moves_become_unaligned_ones() {
        let pairs: [(&[u8], &[u8]); 6] = [
            (b"\x0f\x29\x00", b"\x0f\x11\x00"),
            (b"\x41\x0f\x28\x00", b"\x41\x0f\x10\x00"),
            (b"\x66\x41\x0f\x7f\x00", b"\xf3\x41\x0f\x7f\x00"),
            (b"\xc5\xf9\x6f\x00", b"\xc5\xfa\x6f\x00"),
            (b"\xc4\xc1\x79\x7f\x00", b"\xc4\xc1\x7a\x7f\x00"),
            (b"\x62\xe1\xfd\x08\x7f\x00", b"\x62\xe1\xfe\x08\x7f\x00"),
        ];
        for (aligned, unaligned) in pairs {
            let (offset, byte) = twin(aligned).unwrap();
            let mut patched = aligned.to_vec();
            patched[offset] = byte;
            assert_eq!(patched, unaligned);
            assert_eq!(twin(unaligned), None);
        }
    }
}
