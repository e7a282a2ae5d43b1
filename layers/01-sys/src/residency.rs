//! Which pages hold something. `mincore` and `pagemap` both tell, and each can be out of reach.

use crate::answer::Answer;
use crate::pages::{PAGE, Pages};
use crate::syscall::syscall;
use crate::{environment, thread};
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags, open};

/// How many pages are asked about at once.
pub const BATCH: usize = 256;

pub enum Source {
    /// Takes a page in swap for an untouched one.
    Mincore,
    Pagemap(OwnedFd),
}

impl Source {
    /// A process that has dropped its privileges may not open it.
    pub fn pagemap() -> Option<Self> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        open(c"/proc/thread-self/pagemap", flags, Mode::empty()).ok().map(Self::Pagemap)
    }

    /// Not where the call may be fatal. A container's system call filter allows it. systemd's for
    /// services kills at it, and so may one that a program gives itself, which takes `no_new_privs`.
    pub fn mincore() -> Option<Self> {
        // SAFETY: both options only read a flag of the thread's.
        let is_set = |option: i32| unsafe { syscall(libc::SYS_prctl, [option as usize]) } != Ok(0);
        let is_strict = || is_set(libc::PR_GET_NO_NEW_PRIVS) || is_service();
        (!(is_set(libc::PR_GET_SECCOMP) && is_strict())).then_some(Self::Mincore)
    }

    /// Sets the lowest bit of a flag if its page, counting from `start`, holds something. There
    /// are at most [`BATCH`].
    pub fn read(&self, start: usize, flags: &mut [u8]) -> Option<()> {
        /// The bits of an entry that say "present" and "swapped".
        const HAS_CONTENTS: u64 = 3 << 62;
        let Self::Pagemap(file) = self else {
            let arguments = [start, flags.len() * PAGE, flags.as_mut_ptr() as usize];
            // SAFETY: the kernel writes one byte for each page.
            return unsafe { syscall(libc::SYS_mincore, arguments) }.ok().map(drop);
        };
        let entries = &mut [[0; 8]; BATCH][..flags.len()];
        let (offset, length) = ((start / PAGE * 8) as u64, size_of_val(entries));
        (rustix::io::pread(file, entries.as_flattened_mut(), offset) == Ok(length)).then_some(())?;
        for (flag, entry) in flags.iter_mut().zip(entries) {
            *flag = (u64::from_ne_bytes(*entry) & HAS_CONTENTS != 0).into();
        }
        Some(())
    }
}

/// Whether systemd started the process. Ask at the start: servers clear their environment.
pub fn is_service() -> bool {
    static ANSWER: Answer = Answer::new();
    ANSWER.get_or_ask(|| environment::variable("INVOCATION_ID").is_some())
}

impl Pages {
    /// How many of the bytes hold something. `None` if the kernel will not say.
    pub fn resident_bytes(self) -> Option<usize> {
        // A new descriptor could take a number that another thread counts on.
        let source = Source::mincore().or_else(|| thread::is_alone().then(Source::pagemap)?)?;
        let count = |start: usize| {
            let flags = &mut [0; BATCH][..BATCH.min((self.end() - start) / PAGE)];
            source.read(start, flags)?;
            Some(flags.iter().filter(|&flag| flag & 1 == 1).count() * PAGE)
        };
        (self.start..self.end()).step_by(BATCH * PAGE).map(count).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_source_tells_touched_pages_from_untouched_ones() {
        let pages = Pages::map(3 * PAGE).unwrap();
        // SAFETY: mapped just above.
        unsafe { ((pages.start + PAGE) as *mut u8).write_volatile(1) };
        for source in [Source::Mincore, Source::pagemap().unwrap()] {
            let mut flags = [0; 3];
            source.read(pages.start, &mut flags).unwrap();
            assert_eq!(flags.map(|flag| flag & 1), [0, 1, 0]);
        }
        assert_eq!(pages.resident_bytes(), Some(PAGE));
    }
}
