//! The modules that recorded addresses lie in. One that is unloaded stays on the list.

use crate::identity::{self, PATH_MAX};
use crate::recorder::Writer;
use crate::{Column, Index, current, mix};
use core::cell::UnsafeCell;
use core::num::NonZeroU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU16, AtomicU32};
use opnew_format::{Kind, Location, ModuleEntry, ModuleNumber};
use opnew_sys::elf::Module;
use opnew_unwind::Stamp;
use zerocopy::FromZeros;

const MAX_BUILD_ID: usize = 64;

static KNOWN: Column<Known> = Column::new();
static NUMBERS: Index = Index::new();
static COUNT: AtomicU16 = AtomicU16::new(0);

#[derive(FromZeros)]
struct Known {
    /// The generation of the last record that it was written to.
    published: AtomicU32,
    description: UnsafeCell<Description>,
}

// SAFETY: a description is written before its number is handed out, and never after.
unsafe impl Sync for Known {}

#[derive(FromZeros)]
struct Description {
    entry: ModuleEntry,
    is_permanent: bool,
    build_id: [u8; MAX_BUILD_ID],
    path_length: usize,
    /// With room for the rest of a line of `/proc/self/maps`.
    path: [u8; PATH_MAX + 128],
}

/// `address` with the module that holds it now.
pub fn locate(address: usize) -> Location {
    static LAST_PERMANENT: AtomicU16 = AtomicU16::new(0);
    let last = ModuleNumber(LAST_PERMANENT.load(Acquire));
    let holds =
        |module: &Description| (module.entry.start..module.entry.end).contains(&(address as u64));
    if description(last).is_some_and(holds) {
        return Location::new(last, address);
    }
    let number = Module::containing(address).and_then(number_of).unwrap_or(ModuleNumber::NONE);
    if description(number).is_some_and(|module| module.is_permanent) {
        LAST_PERMANENT.store(number.0, Release);
    }
    Location::new(number, address)
}

/// Whether `dlclose` could put other code at a location.
pub fn is_unloadable(location: Location) -> bool {
    description(location.module()).is_some_and(|module| !module.is_permanent)
}

pub fn publish(number: ModuleNumber, writer: &mut Writer) -> Option<()> {
    let module = description(number)?;
    let published = &KNOWN.get(number.0.into())?.published;
    if published.load(Relaxed) != writer.generation {
        let tail = [
            &module.build_id[..module.entry.build_id_length.into()],
            &module.path[..module.path_length],
        ];
        writer.append(Kind::MODULE, &tail, |entry| *entry = module.entry)?;
        published.store(writer.generation, Relaxed);
    }
    Some(())
}

fn description(number: ModuleNumber) -> Option<&'static Description> {
    let known = KNOWN.get(number.0.into()).filter(|_| number != ModuleNumber::NONE)?;
    // SAFETY: the number was handed out, so the description no longer changes.
    Some(unsafe { &*known.description.get() })
}

fn number_of(module: Module) -> Option<ModuleNumber> {
    let key = mix(mix(0, module.range().start as u64), Stamp::of_module(&module).get());
    let number = NUMBERS
        .get(key)
        .or_else(|| current().exclusively(|_| NUMBERS.get(key).or_else(|| add(&module, key))));
    number.map(|number| ModuleNumber(number.get() as u16))
}

#[cold]
fn add(module: &Module, key: u64) -> Option<NonZeroU32> {
    let number = COUNT.load(Relaxed).checked_add(1)?;
    // SAFETY: the recorder's lock is held, and the number has not been handed out.
    let description = unsafe { &mut *KNOWN.reserve(number.into())?.description.get() };
    let range = module.range();
    let build_id =
        Some(module.build_id()).filter(|id| id.len() <= MAX_BUILD_ID).unwrap_or_default();
    description.entry = ModuleEntry {
        bias: module.bias as u64,
        start: range.start as u64,
        end: range.end as u64,
        number: ModuleNumber(number),
        build_id_length: build_id.len() as u16,
        is_runtime: (range.contains(&(&raw const COUNT as usize)) && !module.name.is_empty())
            .into(),
    };
    description.is_permanent = module.is_permanent();
    description.build_id[..build_id.len()].copy_from_slice(build_id);
    description.path_length = absolute_path(module, &mut description.path);
    COUNT.store(number, Relaxed);
    let number = NonZeroU32::new(number.into())?;
    NUMBERS.insert(key, number).map(|()| number)
}

/// The loader knows no path for the executable, and keeps a relative one as it was given.
fn absolute_path(module: &Module, buffer: &mut [u8]) -> usize {
    let given = module.name.to_bytes();
    if !given.starts_with(b"/")
        && let Some(length) = identity::mapped_path(module.range().start, buffer)
    {
        return length;
    }
    let path =
        if given.is_empty() { opnew_sys::environment::executed_name().to_bytes() } else { given };
    let length = path.len().min(buffer.len());
    buffer[..length].copy_from_slice(&path[..length]);
    length
}
