//! The mapped record file, which grows without a descriptor.
//!
//! The file is created at its full length, as a hole. Each mapping ends with a spare page, and
//! `mremap` turns that page into the next mapping. So closing descriptors, changing directory or
//! dropping privileges cannot cut a process off from its record, and entries never move.

use core::ffi::CStr;
use core::sync::atomic::Ordering::Release;
use opnew_format::{EntryHeader, Header, Kind, LOG_OFFSET};
use opnew_sys::pages::{PAGE, Pages};
use rustix::fs::{self, FlockOperation, Mode, OFlags};
use rustix::io::Errno;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

const FILE_LENGTH: usize = 16 << 30;
const FIRST_MAPPING: usize = 256 << 10;
const LARGEST_MAPPING: usize = 16 << 20;
const LARGEST_BACKING_STEP: usize = 256 << 10;

/// Invariant: `mapping.start <= next <= backed <= mapping.end()`, and a spare page follows `mapping`.
pub struct Log {
    header: &'static Header,
    mapping: Pages,
    /// The file offset of `mapping`.
    offset: usize,
    next: usize,
    backed: usize,
    file_length: usize,
}

impl Log {
    /// Creates the file `name` in `directory`.
    pub fn create(directory: &CStr, name: &CStr) -> Option<Self> {
        let limit = getrlimit(Resource::Fsize).current.map_or(FILE_LENGTH, |limit| limit as usize);
        let file_length = FILE_LENGTH.min(limit / PAGE * PAGE);
        let directory = fs::open(directory, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::RUSR | Mode::WUSR;
        let file = fs::openat(&directory, name, flags, mode).ok()?;
        // Whatever the program's umask.
        let _ = fs::fchmod(&file, mode);
        // The mapping keeps the lock, which tells the command that the record may still change.
        let _ = fs::flock(&file, FlockOperation::LockExclusive);
        fs::ftruncate(&file, file_length as u64).ok()?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: without `MAP_FIXED` the kernel picks unused addresses.
        let start = unsafe {
            mm::mmap(
                core::ptr::null_mut(),
                FIRST_MAPPING + PAGE,
                access,
                MapFlags::SHARED,
                &file,
                0,
            )
        };
        Self::at(start.ok()? as usize, file_length)
    }

    /// A log that nobody will read, so that the tools need no second mode.
    pub fn private() -> Option<Self> {
        Self::at(Pages::map(FIRST_MAPPING + PAGE)?.start, FILE_LENGTH)
    }

    fn at(start: usize, file_length: usize) -> Option<Self> {
        // SAFETY: the pages stay mapped, and zero bytes are a valid header.
        let header = unsafe { &*(start as *const Header) };
        let mapping = Pages { start, length: FIRST_MAPPING };
        let mut log = Self {
            header,
            mapping,
            offset: 0,
            next: start + LOG_OFFSET,
            backed: start,
            file_length,
        };
        log.back(log.next)?;
        log.publish();
        Some(log)
    }

    pub fn header(&self) -> &'static Header {
        self.header
    }

    /// Adds an entry of `length` zero bytes, which `fill` may change before the reader can see it.
    pub fn append<R>(
        &mut self,
        kind: Kind,
        length: usize,
        fill: impl FnOnce(*mut u8) -> R,
    ) -> Option<R> {
        let stride = EntryHeader::stride(length);
        if stride > self.mapping.end() - self.next {
            self.map_next(stride)?;
        }
        self.back(self.next + stride)?;
        let entry = self.next as *mut EntryHeader;
        // SAFETY: the entry lies in backed memory that has not been handed out.
        unsafe { entry.write(EntryHeader { kind, length: u32::try_from(length).ok()? }) };
        let filled = fill(entry.wrapping_add(1).cast());
        self.next += stride;
        self.publish();
        Some(filled)
    }

    fn publish(&self) {
        self.header.used.store(self.file_offset(self.next) as u64, Release);
    }

    fn file_offset(&self, address: usize) -> usize {
        self.offset + (address - self.mapping.start)
    }

    #[cold]
    fn map_next(&mut self, needed: usize) -> Option<()> {
        if let Some(rest) = (self.mapping.end() - self.next).checked_sub(size_of::<EntryHeader>()) {
            self.append(Kind::PADDING, rest, drop)?;
        }
        let length =
            (self.mapping.length * 2).min(LARGEST_MAPPING).max(needed.next_multiple_of(PAGE));
        // SAFETY: nothing uses the spare page.
        let pages =
            unsafe { Pages { start: self.mapping.end(), length: PAGE }.remap(length + PAGE) }?;
        self.offset += self.mapping.length;
        self.mapping = Pages { start: pages.start, length };
        (self.next, self.backed) = (pages.start, pages.start);
        Some(())
    }

    /// Claims storage up to `end`. A plain store to a full file system would raise `SIGBUS`.
    fn back(&mut self, end: usize) -> Option<()> {
        if end <= self.backed {
            return Some(());
        }
        let room = self.file_length.checked_sub(self.file_offset(end))?;
        let ahead = (self.file_offset(end) / 2).min(LARGEST_BACKING_STEP).min(room);
        let pages = Pages::between(
            self.backed,
            (end + ahead).next_multiple_of(PAGE).min(self.mapping.end()),
        );
        // SAFETY: populating changes no contents.
        match unsafe { mm::madvise(pages.start as _, pages.length, Advice::LinuxPopulateWrite) } {
            // Kernels before 5.14 do not know the advice.
            Ok(()) | Err(Errno::INVAL) => self.backed = pages.end(),
            Err(_) => return None,
        }
        Some(())
    }
}
