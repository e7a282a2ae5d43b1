//! Checks every invariant of the heap, while no other thread uses it.

use crate::map;
use crate::shelf::Shelf;
use crate::span::Span;
use crate::store::Store;
use crate::{cache, shelves};
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use opnew_sys::pages::Pages;

/// Checks the heap, and lists free spans and the calling thread's cached blocks.
pub fn validate() -> Vec<Pages> {
    let mut unused = Store::lock().validate();
    shelves::opened().for_each(validate_shelf);
    unused.extend(cache::validate().iter().map(|block| Pages { start: block.0, length: 1 }));
    unused
}

fn validate_shelf(shelf: &'static Shelf) {
    let contents = shelf.lock();
    let mut free_bytes = 0;
    for slab in contents.partial_slabs() {
        let (span, blocks) = (slab.span, slab.shape.blocks());
        let class = span.class().expect("a slab has a class");
        assert!(ptr::eq(class.shape(), slab.shape) && shelf.is_stocked(class));
        assert!(span.shelf().is_some_and(|owner| ptr::eq(owner, shelf)));
        assert_eq!(span.length(), slab.shape.slab_length());
        for address in [span.start(), span.end() - 1] {
            assert!(Span::slab_at(address).is_some_and(|named| ptr::eq(named, span)));
            assert_eq!(map::class(address), Some(class));
        }
        let words = span.free.iter().map(|word| word.load(Relaxed));
        assert_eq!(words.map(|bits| bits.count_ones() as usize).sum::<usize>(), span.count());
        assert!(0 < span.count() && span.count() < blocks, "a listed slab is full or empty");
        free_bytes += span.count() * class.size();
    }
    // The rest of the difference is what slabs waste at their ends.
    let spare = contents.span_bytes - contents.lent_bytes;
    assert!((free_bytes..=free_bytes + contents.span_bytes / 32).contains(&spare));
}
