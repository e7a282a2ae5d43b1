//! This process's record.

use crate::log::Log;
use crate::{PerProcess, identity, modules, stacks};
use core::cell::UnsafeCell;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use opnew_format::{
    ENTRY_ALIGN, Header, Kind, Location, RECORD_MAGIC, ROOT_OFFSET, ROOT_SIZE, StackId,
};
use opnew_sys::lock::RawLock;
use opnew_sys::stderr::die;
use opnew_sys::thread;
use zerocopy::FromBytes;

// SAFETY: zero bytes are a free lock and valid atomics, and the log may be uninitialised.
static RECORDER: PerProcess<Recorder> = unsafe { PerProcess::new() };
/// These two reach a forked child, which so learns of its parent.
static LAST_GENERATION: AtomicU32 = AtomicU32::new(0);
static LAST_HEADER: AtomicPtr<Header> = AtomicPtr::new(null_mut());

// Set from before a thread asks for the lock until after it has let go, so that no signal can come
// between the two.
opnew_sys::thread_word!(mod inside = "__opnew_record_inside");

/// The record of the calling process, which is opened on first use.
#[inline(always)]
pub fn current() -> &'static Recorder {
    let recorder = RECORDER.get();
    if recorder.generation.load(Acquire) == 0 {
        recorder.open();
    }
    recorder
}

/// Whether the caller is a signal handler that has interrupted the recorder, which then refuses it.
pub fn is_busy() -> bool {
    inside::get() != 0
}

/// Writes a process's record. Every method may be called from a signal handler; one that has
/// interrupted its own thread in here fails instead of waiting.
pub struct Recorder {
    generation: AtomicU32,
    is_recording: AtomicBool,
    header: AtomicPtr<Header>,
    lock: RawLock,
    log: UnsafeCell<core::mem::MaybeUninit<Log>>,
}

// SAFETY: only the holder of the lock reaches the log.
unsafe impl Sync for Recorder {}

impl Recorder {
    /// Counts from 1, and is higher in a forked child than in its parent.
    #[inline]
    pub fn generation(&self) -> u32 {
        self.generation.load(Relaxed)
    }

    /// Whether a command will read the record.
    pub fn is_recording(&self) -> bool {
        self.is_recording.load(Relaxed)
    }

    pub fn mark_exited(&self) {
        self.header().flags.fetch_or(Header::EXITED, Relaxed);
    }

    /// Tells the reader that something could not be recorded.
    pub fn mark_incomplete(&self) {
        self.header().flags.fetch_or(Header::INCOMPLETE, Relaxed);
    }

    /// The tool's own area, which starts as zero. Use one `T` throughout, made of atomics.
    #[inline]
    pub fn root<T: FromBytes + Sync>(&self) -> &'static T {
        const { assert!(size_of::<T>() <= ROOT_SIZE && align_of::<T>() <= ROOT_OFFSET) };
        // SAFETY: the area is mapped for good, large and aligned enough, and any bytes are a `T`.
        unsafe { &*self.header.load(Relaxed).byte_add(ROOT_OFFSET).cast() }
    }

    /// Adds an entry: a zeroed `T` as `fill` leaves it, then `tail`. Later changes reach the file too.
    pub fn append<T: FromBytes>(
        &self,
        kind: Kind,
        tail: &[&[u8]],
        fill: impl FnOnce(&mut T),
    ) -> Option<&'static mut T> {
        self.exclusively(|writer| writer.append(kind, tail, fill))
    }

    /// Writes a stack and its modules to the record, unless they are there already.
    pub fn publish(&self, stack: StackId) {
        if !stacks::is_published(stack, self.generation()) {
            self.exclusively(|writer| stacks::publish(stack, writer));
        }
    }

    /// An address of code or static data in a form that the reader can resolve, even after
    /// `dlclose`. [`Location::NONE`] if it lies in no module.
    pub fn locate(&self, address: usize) -> Location {
        let location = modules::locate(address);
        self.exclusively(|writer| modules::publish(location.module(), writer))
            .map_or(Location::NONE, |()| location)
    }

    /// Runs `change` while no other thread changes the record, the stacks or the modules.
    pub(crate) fn exclusively<R>(
        &self,
        change: impl FnOnce(&mut Writer) -> Option<R>,
    ) -> Option<R> {
        if is_busy() {
            return None;
        }
        inside::set(1);
        self.lock.acquire();
        // SAFETY: `open` has set the log, and this thread holds the lock.
        let log = unsafe { (*self.log.get()).assume_init_mut() };
        let result = change(&mut Writer { log, generation: self.generation() });
        // SAFETY: acquired above.
        unsafe { self.lock.release() };
        inside::set(0);
        result
    }

    fn header(&self) -> &Header {
        // SAFETY: `open` has set the pointer, to pages that stay mapped.
        unsafe { &*self.header.load(Relaxed) }
    }

    #[cold]
    fn open(&self) {
        let _signals = thread::BlockedSignals::all();
        self.lock.acquire();
        if self.generation() == 0 {
            let generation = LAST_GENERATION.fetch_add(1, Relaxed) + 1;
            let log = self.create_log(generation);
            // SAFETY: this thread holds the lock.
            unsafe { (*self.log.get()).write(log) };
            self.generation.store(generation, Release);
        }
        // SAFETY: acquired above.
        unsafe { self.lock.release() };
    }

    fn create_log(&self, generation: u32) -> Log {
        let birth = identity::Birth::now();
        let file = birth.create_file();
        self.is_recording.store(file.is_some(), Relaxed);
        // SAFETY: a forked child inherits the mapping of its parent's record.
        if let (None, Some(parent)) = (&file, unsafe { LAST_HEADER.load(Relaxed).as_ref() }) {
            parent.unrecorded_children.fetch_add(1, Relaxed);
        }
        let Some(mut log) = file.or_else(Log::private) else {
            die(format_args!("no memory is left to start recording"))
        };
        let header = log.header();
        self.header.store(core::ptr::from_ref(header).cast_mut(), Relaxed);
        if self.is_recording() {
            LAST_HEADER.store(self.header.load(Relaxed), Relaxed);
        }
        header.flags.store(if generation > 1 { Header::FORKED } else { 0 }, Relaxed);
        birth.describe(header, &mut Writer { log: &mut log, generation });
        header.magic.store(RECORD_MAGIC, Release);
        log
    }
}

/// The log, in the hands of the thread that holds the lock.
pub(crate) struct Writer<'a> {
    log: &'a mut Log,
    pub generation: u32,
}

impl Writer<'_> {
    pub fn append<T: FromBytes>(
        &mut self,
        kind: Kind,
        tail: &[&[u8]],
        fill: impl FnOnce(&mut T),
    ) -> Option<&'static mut T> {
        const { assert!(align_of::<T>() <= ENTRY_ALIGN) };
        let length = size_of::<T>() + tail.iter().map(|part| part.len()).sum::<usize>();
        // SAFETY: the log hands out `length` aligned zero bytes once, and keeps them mapped.
        let entry = self.log.append(kind, length, |start| unsafe {
            let mut next = start.add(size_of::<T>());
            for part in tail {
                next.copy_from_nonoverlapping(part.as_ptr(), part.len());
                next = next.add(part.len());
            }
            let entry = &mut *start.cast::<T>();
            fill(entry);
            entry
        });
        if entry.is_none() {
            self.log.header().flags.fetch_or(Header::INCOMPLETE, Relaxed);
        }
        entry
    }
}
