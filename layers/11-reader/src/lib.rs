//! The command's side of the record files that `opnew check`, `profile` and `trace` collect.

mod directory;
mod record;
mod shared_root;

pub use directory::RecordDirectory;
pub use record::{Module, Process, Record, is_in_use, record_paths};
pub use shared_root::SharedRoot;
