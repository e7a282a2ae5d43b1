//! Gives each distinct stack a small number.
//!
//! Stacks form a tree in which a frame points to its caller, so they share their outer frames. The
//! index is keyed by a 64-bit hash of the whole path from the root: a known stack costs one probe.

use crate::recorder::Writer;
use crate::{Column, Index, current, mix, modules};
use core::num::NonZeroU32;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use opnew_format::{Kind, Location, StackEntry, StackId};
use zerocopy::FromZeros;

/// The most calls that a stack can keep.
pub const MAX_DEPTH: usize = 256;
/// Set in [`Node::caller`] and in the index if any frame of the stack lies in an unloadable module.
const UNLOADABLE: u32 = 1 << 31;

static NODES: Column<Node> = Column::new();
static IDS: Index = Index::new();
static COUNT: AtomicU32 = AtomicU32::new(0);
static DEPTH: AtomicUsize = AtomicUsize::new(32);
static NEW_DEPTH: AtomicUsize = AtomicUsize::new(MAX_DEPTH);

#[derive(FromZeros)]
struct Node {
    return_address: AtomicU64,
    caller: AtomicU32,
    /// The generation of the last record that it was written to.
    published: AtomicU32,
}

impl Node {
    fn of(stack: StackId) -> Option<&'static Self> {
        NODES.get(stack.get()).filter(|_| stack != StackId::NONE)
    }

    fn location(&self) -> Location {
        Location::from_raw(self.return_address.load(Relaxed))
    }

    fn caller(&self) -> StackId {
        unmarked(self.caller.load(Relaxed))
    }
}

fn unmarked(marked: u32) -> StackId {
    StackId::from_raw(marked & !UNLOADABLE)
}

/// How many of the innermost calls [`capture`](crate::capture) keeps.
#[inline]
pub fn depth() -> usize {
    DEPTH.load(Relaxed).min(MAX_DEPTH)
}

pub fn set_depth(calls: usize) {
    DEPTH.store(calls, Relaxed);
}

/// From now on, a stack that is not known yet keeps only its innermost `calls`.
pub fn cut_new_stacks(calls: usize) {
    NEW_DEPTH.store(calls, Relaxed);
}

/// Stacks are numbered in the order in which they were first seen.
pub fn newest() -> StackId {
    StackId::from_raw(COUNT.load(Relaxed))
}

/// The number of the stack with these return addresses, innermost first.
///
/// [`StackId::NONE`] if memory has run out.
#[inline]
pub fn intern(addresses: &[usize]) -> StackId {
    let key = key_of(addresses);
    match IDS.get(key).map(NonZeroU32::get) {
        Some(marked) if marked & UNLOADABLE == 0 || is_current(unmarked(marked)) => {
            unmarked(marked)
        }
        _ => add(addresses, key).unwrap_or(StackId::NONE),
    }
}

#[inline]
fn key_of(addresses: &[usize]) -> u64 {
    addresses.iter().rev().fold(0, |hash, &address| mix(hash, address as u64))
}

/// The stack with this key, unless a library in it may have been replaced.
fn permanent(key: u64) -> Option<u32> {
    IDS.get(key).map(NonZeroU32::get).filter(|marked| marked & UNLOADABLE == 0)
}

#[cold]
fn add(addresses: &[usize], raw_key: u64) -> Option<StackId> {
    if let Some((innermost, [_, ..])) = addresses.split_at_checked(NEW_DEPTH.load(Relaxed)) {
        return Some(intern(innermost));
    }
    // Mostly just a few inner calls are new, and each probe is a cache miss.
    let callers = [1, 3, 7, 15].map(|new| Some((new, key_of(addresses.get(new..)?))));
    callers.iter().flatten().for_each(|&(_, key)| IDS.prefetch(key));
    let known_caller =
        callers.into_iter().flatten().find_map(|(new, key)| Some((new, key, permanent(key)?)));
    let (new, mut key, mut marked) = known_caller.unwrap_or((addresses.len(), 0, 0));
    addresses[..new].iter().rev().fold(key, |caller, &address| {
        let key = mix(caller, address as u64);
        IDS.prefetch(key);
        key
    });
    for &address in addresses[..new].iter().rev() {
        let plain_key = mix(key, address as u64);
        if let Some(known) = permanent(plain_key) {
            (key, marked) = (plain_key, known);
            continue;
        }
        // Two libraries that take turns at one address must not share nodes.
        let location = modules::locate(address);
        let unloadable = modules::is_unloadable(location);
        key = if unloadable { mix(key, location.get()) } else { plain_key };
        let caller = marked | if unloadable { UNLOADABLE } else { 0 };
        let add = |_: &mut Writer| IDS.get(key).or_else(|| add_node(key, caller, location));
        marked = IDS.get(key).or_else(|| current().exclusively(add))?.get();
    }
    if key != raw_key {
        current().exclusively(|_| IDS.insert(raw_key, NonZeroU32::new(marked)?));
    }
    Some(unmarked(marked))
}

fn add_node(key: u64, marked_caller: u32, location: Location) -> Option<NonZeroU32> {
    let id = Some(COUNT.load(Relaxed) + 1).filter(|&id| id < UNLOADABLE)?;
    let node = NODES.reserve(id)?;
    node.return_address.store(location.get(), Relaxed);
    node.caller.store(marked_caller, Relaxed);
    COUNT.store(id, Relaxed);
    let marked = NonZeroU32::new(id | marked_caller & UNLOADABLE)?;
    IDS.insert(key, marked).map(|()| marked)
}

fn nodes(stack: StackId) -> impl Iterator<Item = &'static Node> {
    core::iter::successors(Node::of(stack), |node| Node::of(node.caller()))
}

/// The return addresses of a stack, innermost first.
pub fn frames(stack: StackId) -> impl Iterator<Item = usize> {
    nodes(stack).map(|node| node.location().address())
}

/// Whether `dlclose` could give a stack's addresses another meaning. See [`is_current`].
#[inline]
pub fn is_unloadable(stack: StackId) -> bool {
    Node::of(stack).is_some_and(|node| node.caller.load(Relaxed) & UNLOADABLE != 0)
}

/// Whether the modules that a stack was seen in are still the ones at its addresses.
pub fn is_current(stack: StackId) -> bool {
    let mut checked = None;
    nodes(stack)
        .take_while(|node| node.caller.load(Relaxed) & UNLOADABLE != 0)
        .map(Node::location)
        .all(|location| {
            !modules::is_unloadable(location)
                || checked.replace(location.module()) == Some(location.module())
                || modules::locate(location.address()) == location
        })
}

pub fn is_published(stack: StackId, generation: u32) -> bool {
    Node::of(stack).is_none_or(|node| node.published.load(Relaxed) == generation)
}

pub fn publish(mut stack: StackId, writer: &mut Writer) -> Option<()> {
    while !is_published(stack, writer.generation) {
        let node = Node::of(stack)?;
        let (caller, return_address) = (node.caller(), node.location());
        modules::publish(return_address.module(), writer);
        writer.append(Kind::STACK, &[], |entry| {
            *entry = StackEntry { id: stack, caller, return_address }
        })?;
        node.published.store(writer.generation, Relaxed);
        stack = caller;
    }
    Some(())
}
