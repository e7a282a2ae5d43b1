//! The checker's own heap. Everything known about a block lives apart from it, out of the reach
//! of a stray write.
//!
//! ```text
//! address --map--> span --index--> slot + record = block
//! ```

mod block;
mod cache;
mod class;
pub mod cookie;
pub mod fence;
pub mod large;
mod map;
mod private;
pub mod signature;
mod span;
mod store;

pub use block::{Block, Mark, PackedSlot, Slot, State};
pub use cache::Cache;
pub use class::Class;
pub use map::{GRANULE, blocks, extent, find, is_own, nearest, slot_at};
pub use private::map_private;
