//! The forms in which a report is shown. Each writes to any `Write`.

mod distributions;
mod html;
mod json;
mod pprof;
mod table;
mod text;

pub use html::html;
pub use json::json;
pub use pprof::pprof;
pub use text::{TextOptions, headline, text};
