//! A Rust program on `opnew::Global`. Its argument names what it does.

use std::alloc::{Layout, alloc_zeroed, dealloc, realloc};
use std::hint::black_box;

#[global_allocator]
static HEAP: opnew::Global = opnew::Global;

unsafe extern "C" {
    fn malloc(size: usize) -> *mut u8;
    fn free(block: *mut u8);
}

const BIG: usize = 8 << 20;

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("work") => {
            collections_cross_threads();
            every_layout_is_kept();
            an_arena_is_reused();
        }
        Some("share") => malloc_uses_the_same_heap(),
        Some("leak") => leak(),
        Some("reserve") => print!("{}", black_box(&mut Vec::<u8>::new()).try_reserve(BIG).is_ok()),
        other => panic!("no case {other:?}"),
    }
}

fn collections_cross_threads() {
    let words = std::thread::spawn(|| (0..10_000).map(|n| n.to_string()).collect::<Vec<_>>());
    assert_eq!(words.join().unwrap().concat().len(), 38_890);
}

fn every_layout_is_kept() {
    for align in (0..=21).map(|power| 1 << power) {
        for size in [1, 24, 3000, 200_000] {
            let layout = |size| Layout::from_size_align(size, align).unwrap();
            // SAFETY: each block is used within its layout, and released once.
            unsafe {
                let block = black_box(alloc_zeroed(layout(size)));
                assert!(block.addr().is_multiple_of(align) && *block.add(size - 1) == 0);
                block.write_bytes(7, size);
                let grown = black_box(realloc(block, layout(size), 3 * size));
                assert!(grown.addr().is_multiple_of(align) && *grown.add(size - 1) == 7);
                dealloc(grown, layout(3 * size));
            }
        }
    }
}

fn an_arena_is_reused() {
    let mut arena = opnew::Arena::new();
    let held = [(); 3].map(|()| {
        let numbers: Vec<&mut u64> = (0..1000).map(|number| arena.alloc(number)).collect();
        assert_eq!(numbers.iter().map(|number| **number).sum::<u64>(), 499_500);
        let usage = arena.usage();
        arena.reset();
        usage
    });
    assert_eq!(held[1], held[2]);
}

fn malloc_uses_the_same_heap() {
    let before = opnew::usage().live;
    let from_rust = black_box(vec![1u8; BIG]).leak();
    // SAFETY: one heap serves both, so `free` takes either block.
    unsafe {
        let from_c = black_box(malloc(BIG));
        assert!(opnew::usage().live >= before + 2 * BIG);
        free(from_c);
        free(from_rust.as_mut_ptr());
    }
    assert!(opnew::usage().live < before + BIG);
}

#[inline(never)]
fn leak() {
    black_box(Box::leak(Box::new([1u8; 4321])));
}
