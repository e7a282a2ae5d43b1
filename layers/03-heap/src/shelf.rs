//! The slabs that one thread, or one separate heap, allocates from.
//!
//! Blocks come and go in batches under the shelf's lock. A thread that frees another's blocks
//! takes that lock too, so they are reusable at once even if their owner is idle or gone.

use crate::block::{Block, stop_at_bad_release};
use crate::cache::Regular;
use crate::class::{CLASS_SLOTS, Class};
use crate::list::SpanList;
use crate::lock::{Forget, ForkLock, Guard, SHELF_WORDS};
use crate::slab::Slab;
use crate::span::{Span, State};
use crate::store::{Fill, Store};
use core::ptr;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use opnew_sys::pages::PAGE;

/// A class with this many slabs is likely to fill its next one, and wastes little if not.
const BUSY_SLABS: u32 = 8;

#[repr(align(64))]
pub struct Shelf {
    /// A bit for each class that has a partial slab, for a look without the lock.
    stocked: [AtomicU64; CLASS_SLOTS / 64],
    contents: ForkLock<Contents>,
    /// Used only by a separate heap.
    pub regular: Regular,
}

/// A slab is on `partial` exactly while `0 < free blocks < all blocks`.
pub struct Contents {
    partial: [SpanList; CLASS_SLOTS],
    /// Only a separate heap lists its full slabs and large blocks, to release them all at once.
    pub held: Option<SpanList>,
    /// How many slabs each class has.
    slab_counts: [u32; CLASS_SLOTS],
    /// Bytes in all of its spans, and how many of those are handed out.
    pub span_bytes: usize,
    pub lent_bytes: usize,
    pub epoch: u32,
}

impl Forget for Contents {
    fn forget(&mut self) {
        self.partial = [SpanList::EMPTY; _];
        self.held = self.held.and(Some(SpanList::EMPTY));
        (self.span_bytes, self.lent_bytes, self.slab_counts) = (0, 0, [0; _]);
        self.epoch += 1;
    }
}

/// What to do when the partial slabs have too few blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shortage {
    Accept,
    AddSlabs,
}

impl Shelf {
    pub const fn new(is_separate: bool) -> Self {
        let contents = Contents {
            partial: [SpanList::EMPTY; _],
            held: if is_separate { Some(SpanList::EMPTY) } else { None },
            slab_counts: [0; _],
            span_bytes: 0,
            lent_bytes: 0,
            epoch: 0,
        };
        Self {
            stocked: [const { AtomicU64::new(0) }; _],
            contents: ForkLock::new(contents),
            regular: Regular::new(),
        }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, Contents> {
        // Neighbours in an array get different words.
        let word = ptr::from_ref(self) as usize / size_of::<Self>() % SHELF_WORDS;
        // SAFETY: a shelf in use never moves, so the word is always the same.
        unsafe { self.contents.lock(word) }
    }

    /// Whether it had a free block of `class` a moment ago.
    pub fn is_stocked(&self, class: Class) -> bool {
        self.stocked[class.index() / 64].load(Relaxed) >> (class.index() % 64) & 1 == 1
    }

    fn note_stock(&self, contents: &Contents, class: Class) {
        let (word, bit) = (&self.stocked[class.index() / 64], class.index() % 64);
        let stocked = contents.partial[class.index()].first().is_some();
        word.store(word.load(Relaxed) & !(1 << bit) | u64::from(stocked) << bit, Relaxed);
    }

    /// Fills `slots` from its end, and returns how many blocks it found.
    pub fn take(&'static self, class: Class, slots: &mut [Block], shortage: Shortage) -> usize {
        let (mut contents, shape) = (self.lock(), class.shape());
        let mut missing = slots.len();
        while missing > 0 {
            let listed = contents.partial[class.index()].first();
            // A new slab is not worth it just to round off a batch.
            let may_add = shortage == Shortage::AddSlabs && missing > slots.len() / 2;
            let Some(span) =
                listed.or_else(|| may_add.then(|| self.add_slab(&mut contents, class))?)
            else {
                break;
            };
            missing -= Slab { span, shape }.take(&mut slots[..missing]);
            if span.count() == 0 {
                contents.partial[class.index()].remove(span);
                contents.held.iter_mut().for_each(|held| held.push_back(span));
                self.bring_forward(&mut contents, class, span.end());
            }
        }
        contents.lent_bytes += (slots.len() - missing) * shape.size();
        self.note_stock(&contents, class);
        slots.len() - missing
    }

    /// Makes the slab at `address` the next to be used, if it has much room. A structure that is
    /// built in the holes of an old heap then runs on through memory, as the prefetcher likes it.
    fn bring_forward(&self, contents: &mut Contents, class: Class, address: usize) {
        // Only the holder of this lock makes a span name this shelf, or stop naming it.
        let is_own = |span: &&Span| {
            span.shelf().is_some_and(|shelf| ptr::eq(shelf, self)) && span.epoch() == contents.epoch
        };
        if let Some(span) = Span::slab_at(address).filter(is_own)
            && span.state() == State::Slab
            && span.class() == Some(class)
            && span.count() > class.shape().blocks() / 2
        {
            let partial = &mut contents.partial[class.index()];
            partial.remove(span);
            partial.push_front(span);
        }
    }

    fn add_slab(&'static self, contents: &mut Contents, class: Class) -> Option<&'static Span> {
        let is_busy = contents.slab_counts[class.index()] >= BUSY_SLABS;
        let fill = if is_busy && class.size() <= PAGE { Fill::Dense } else { Fill::Unknown };
        let span = Store::take_slab(class, fill, contents.held.is_none())?;
        span.set_shelf(Some(self));
        span.set_epoch(contents.epoch);
        Slab { span, shape: class.shape() }.free_all();
        contents.span_bytes += span.length();
        contents.slab_counts[class.index()] += 1;
        contents.partial[class.index()].push_back(span);
        Some(span)
    }

    /// Returns `blocks` to whichever shelves they came from, and overwrites the slice.
    /// The answer is how often it went from one slab to another.
    pub fn give(class: Class, mut blocks: &mut [Block]) -> usize {
        let slab_of = |block: Block| {
            let span = Span::slab_at(block.0).filter(|span| span.class() == Some(class));
            let owned = span.and_then(|span| Some((span, span.shelf()?)));
            owned.unwrap_or_else(|| stop_at_bad_release(block.0))
        };
        let mut runs = 0;
        while let Some(&first) = blocks.first() {
            let shelf = slab_of(first).1;
            let mut contents = shelf.lock();
            let (mut next, mut foreign) = (0, 0);
            while let Some(&block) = blocks.get(next) {
                let (span, owner) = slab_of(block);
                if ptr::eq(owner, shelf) {
                    next += contents.give_to_slab(class, span, &blocks[next..]);
                    runs += 1;
                } else {
                    blocks[foreign] = block;
                    (next, foreign) = (next + 1, foreign + 1);
                }
            }
            shelf.note_stock(&contents, class);
            blocks = &mut blocks[..foreign];
        }
        runs
    }
}

impl Contents {
    #[inline]
    fn give_to_slab(&mut self, class: Class, span: &'static Span, blocks: &[Block]) -> usize {
        if span.epoch() != self.epoch {
            return 1;
        }
        let (partial, shape) = (&mut self.partial[class.index()], class.shape());
        if span.count() == 0 {
            self.held.iter_mut().for_each(|held| held.remove(span));
            // At the back, it gathers more free blocks before it is used, or empties.
            partial.push_back(span);
        }
        let given = Slab { span, shape }.give(blocks);
        self.lent_bytes -= given * shape.size();
        if span.count() == shape.blocks() {
            partial.remove(span);
            self.span_bytes -= span.length();
            self.slab_counts[class.index()] -= 1;
            span.set_shelf(None);
            Store::give(span);
        }
        given
    }

    pub fn partial_slabs(&self) -> impl Iterator<Item = Slab> {
        Class::all().flat_map(|class| {
            self.partial[class.index()].iter().map(move |span| Slab { span, shape: class.shape() })
        })
    }

    /// Gives back every span of a separate heap, live blocks and all.
    pub fn release_all(&mut self) {
        for list in self.partial.iter_mut().chain(&mut self.held) {
            while let Some(span) = list.pop() {
                span.set_shelf(None);
                Store::give(span);
            }
        }
        (self.span_bytes, self.lent_bytes, self.slab_counts) = (0, 0, [0; _]);
    }
}
