//! What the checker is told by the command, and what it writes back.
//!
//! | kind | fixed part | tail |
//! |---|---|---|
//! | [`FINDING`] | [`Occurrences`] | one [`Finding`] |
//! | [`LEAK`] | [`Leak`] | its [`Member`]s |
//! | [`SCAN`] | [`Scan`] | |
//! | [`CRASH`] | [`Crash`] | |
//! | [`THROW`] | [`Throw`] | |
//! | [`LAUNCH`] | [`Launch`] | the program's name |
//! | [`NEW_SITE`], [`FAILED_NEW`] | [`NewSite`] | |
//!
//! The root of the file is [`Totals`].

mod events;
mod finding;
mod leak;
mod settings;
mod totals;

pub use events::{Crash, Launch, NewSite, Throw};
pub use finding::{
    Access, BlockFacts, Call, Finding, Mistake, Noticed, Occurrences, Origin, Place, Releaser,
};
pub use leak::{Amount, Leak, Member, Scan};
pub use settings::{BadSetting, FailNew, Guard, Settings, Site};
pub use totals::{Gap, Totals};

use crate::Kind;

pub const FINDING: Kind = Kind(0x100);
pub const LEAK: Kind = Kind(0x101);
pub const SCAN: Kind = Kind(0x102);
pub const CRASH: Kind = Kind(0x103);
pub const THROW: Kind = Kind(0x104);
pub const NEW_SITE: Kind = Kind(0x105);
pub const FAILED_NEW: Kind = Kind(0x106);
pub const LAUNCH: Kind = Kind(0x107);
