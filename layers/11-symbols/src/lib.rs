//! Turns recorded addresses into frames that a person can read.
//!
//! Nothing is opened until an address in a module is asked for, and each address is resolved once.

mod construction;
mod debug_file;
mod demangle;
mod dwarf;
mod elf;
mod frame;
mod module;
mod operators;
mod origin;
mod rtti;
mod scopes;
mod shorten;
mod source;
mod symbol_table;
mod symbolizer;
mod text;

pub use construction::{Written, constructed_class};
pub use demangle::{demangle, demangle_type};
pub use frame::{Frame, Stack, blamed_depth, first_own};
pub use operators::hides_operator_new;
pub use origin::{file_name, is_runtime_library, is_system_path};
pub use shorten::shorten;
pub use source::{Sources, read_text};
pub use symbolizer::{Address, ModuleId, Symbolizer};
pub use text::{counted, display_path, grouped, printable};
