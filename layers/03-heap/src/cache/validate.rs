//! Checks the invariants written above [`Cache`].

use super::{Cache, thread};
use crate::block::Block;
use crate::class::Class;
use crate::map;
use crate::span::Span;
use core::sync::atomic::Ordering::Relaxed;

/// Checks the calling thread's cache, and lists the small blocks in it.
pub fn validate() -> Vec<Block> {
    let all_bins = |cache: &mut Cache| {
        assert_eq!(cache.front.span_bytes.load(Relaxed), cache.spans.bytes());
        Class::all().flat_map(|class| cache.validate_bin(class)).collect()
    };
    thread::with_cache(all_bins).unwrap_or_default()
}

impl Cache {
    fn validate_bin(&mut self, class: Class) -> Vec<Block> {
        let (capacity, room) = (self.capacity(class), self.front.bin(class).room());
        assert!(room <= capacity);
        assert_eq!(usize::from(self.front.capacities[class.index()].load(Relaxed)), capacity);
        // SAFETY: every stack has a lowest slot.
        assert_eq!(unsafe { self.lowest_slot(class).read() }, Block::NONE);

        let mut blocks = self.stack(class)[..capacity - room].to_vec();
        blocks.sort_by_key(|block| block.0);
        assert!(blocks.windows(2).all(|pair| pair[0] != pair[1]), "a block is cached twice");
        for block in &blocks {
            assert_eq!(map::class(block.0), Some(class));
            let slab = Span::slab_at(block.0).expect("a cached block lies in a slab");
            let offset = block.0 - slab.start();
            assert!(offset.is_multiple_of(class.size()));
            let index = offset / class.size();
            assert_eq!(slab.free[index / 64].load(Relaxed) >> (index % 64) & 1, 0, "also free");
        }
        blocks
    }
}
