//! Finds the live blocks that nothing points to.
//!
//! `roots` lists the memory that the program can name, `mark` follows its pointers, and `groups`
//! sorts what is left by the stack of its roots. Each step is linear in the heap.

mod cycle;
mod groups;
mod mark;
mod pointers;
mod residency;
mod roots;
mod stacks;

pub use groups::Survey;
pub use roots::is_sealed;

use crate::heap::{self, Mark};
use crate::proc::Mapping;
use crate::world::{Standing, World};

/// `None` if memory ran out.
pub fn survey(
    world: &World,
    own: Standing,
    mappings: &[Mapping],
    generation: u32,
) -> Option<Survey> {
    let residency = residency::Residency::new();
    let roots = roots::Roots::find(world, own, mappings, &residency)?;
    let survey = mark::mark_reachable(&roots, &residency, generation)
        .and_then(|()| Survey::take(&residency, generation));
    if survey.is_none() {
        live_blocks().for_each(|block| block.set_mark(Mark::Unseen));
    }
    survey
}

fn live_blocks() -> impl Iterator<Item = heap::Block> {
    heap::blocks().filter(|block| block.is_live())
}
