//! Talking to a running process through the root area of its record.

use memmap2::{MmapOptions, MmapRaw};
use opnew_format::{ENTRY_ALIGN, LOG_OFFSET, ROOT_OFFSET, ROOT_SIZE};
use std::fs::OpenOptions;
use std::io;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use zerocopy::FromBytes;

/// The very memory that the process sees as its root. `T` must consist of atomics.
pub struct SharedRoot<T> {
    mapping: MmapRaw,
    root: PhantomData<T>,
}

impl<T: FromBytes + Sync> SharedRoot<T> {
    pub fn open(path: &Path) -> io::Result<Self> {
        const { assert!(size_of::<T>() <= ROOT_SIZE && align_of::<T>() <= ENTRY_ALIGN) };
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        if file.metadata()?.len() < LOG_OFFSET as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Self { mapping: MmapOptions::new().len(LOG_OFFSET).map_raw(&file)?, root: PhantomData })
    }
}

impl<T: FromBytes + Sync> Deref for SharedRoot<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: `open` checked the size and the alignment, any bytes are a valid `T`, and the
        // mapping lives as long as `self`.
        unsafe { &*self.mapping.as_ptr().add(ROOT_OFFSET).cast() }
    }
}
