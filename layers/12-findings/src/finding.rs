//! The one type that every output format is made from.

use std::sync::Arc;

use opnew_format::check::{self as record, Amount, Mistake, Noticed};
use opnew_reader::Process;
use opnew_symbols::{Stack, shorten};

use crate::explain::names::first_argument;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    MismatchedDelete,
    WrongSizeDelete,
    DoubleDelete,
    InvalidDelete,
    Overrun,
    Underrun,
    UseAfterFree,
    Leak,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::MismatchedDelete,
        Self::WrongSizeDelete,
        Self::DoubleDelete,
        Self::InvalidDelete,
        Self::Overrun,
        Self::Underrun,
        Self::UseAfterFree,
        Self::Leak,
    ];

    pub fn name(self) -> &'static str {
        self.name_and_meaning().0
    }

    pub fn meaning(self) -> &'static str {
        self.name_and_meaning().1
    }

    fn name_and_meaning(self) -> (&'static str, &'static str) {
        match self {
            Self::MismatchedDelete => (
                "mismatched-delete",
                "A block was released in a way that does not match its allocation",
            ),
            Self::WrongSizeDelete => {
                ("wrong-size-delete", "A delete gave a size or alignment that is not the block's")
            }
            Self::DoubleDelete => ("double-delete", "A block was released twice"),
            Self::InvalidDelete => {
                ("invalid-delete", "A pointer that is not a heap block was released")
            }
            Self::Overrun => ("overrun", "Memory past the end of a block was accessed"),
            Self::Underrun => ("underrun", "Memory before the start of a block was accessed"),
            Self::UseAfterFree => ("use-after-free", "A released block was accessed"),
            Self::Leak => ("leak", "Blocks were never released and can no longer be reached"),
        }
    }
}

#[derive(Clone)]
pub struct Finding {
    pub(crate) detail: Detail,
    /// The first process in which it happened.
    pub process: Arc<Process>,
    /// How often it happened; for a leak, the number of lost roots.
    pub count: u64,
    /// Where it happened or was noticed. A leak has its allocation here too.
    pub(crate) stack: Stack,
    pub(crate) allocated: Option<Stack>,
    pub(crate) freed: Option<Stack>,
    /// The allocation failure that led to it.
    pub failed_new: Option<Arc<crate::FailedNew>>,
}

#[derive(Clone)]
pub(crate) enum Detail {
    Misuse(Misuse),
    Leak(Leak),
}

/// Any mistake but a leak.
#[derive(Clone)]
pub(crate) struct Misuse {
    pub facts: record::Finding,
    /// The class that the block was built as.
    pub built_as: Option<String>,
    /// The class that the block's vtable pointer named at the time, which may be a base.
    pub seen_as: Option<String>,
    /// The static variable that was released.
    pub variable: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Leak {
    pub roots: Amount,
    /// What only the roots lead to.
    pub kept: Amount,
    pub class: Option<String>,
    /// Blocks that each point to the next, and the last to the first.
    pub cycle: Vec<Blocks>,
    pub shared_cycle: bool,
    /// The largest groups of kept blocks.
    pub kept_groups: Vec<Blocks>,
    pub escape: Option<Escape>,
}

/// Blocks from one stack.
#[derive(Clone)]
pub(crate) struct Blocks {
    pub amount: Amount,
    pub class: Option<String>,
    pub allocated: Stack,
}

/// An exception that left a function which had the leaked blocks in its care.
#[derive(Clone)]
pub(crate) struct Escape {
    pub left: Left,
    pub exception: Option<String>,
    pub thrown: Stack,
}

#[derive(Clone)]
pub(crate) enum Left {
    Constructor { class: String },
    Destructor { class: String },
    Function(String),
}

/// A signal that ended a process.
#[derive(Clone)]
pub struct Crash {
    pub(crate) facts: record::Crash,
    pub process: Arc<Process>,
    pub count: u64,
    pub(crate) stack: Stack,
    pub failed_new: Option<Arc<crate::FailedNew>>,
}

/// Equal for findings, or crashes, that a reader would call the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity(Option<Kind>, [Vec<Position>; 3]);

/// A frame without what differs between two copies of the same line.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Position {
    function: Option<Arc<str>>,
    file_or_module: Option<Arc<str>>,
    line_or_offset: u64,
}

fn positions(stack: Option<&Stack>) -> Vec<Position> {
    let frames = stack.into_iter().flatten();
    frames
        .map(|frame| Position {
            function: frame.function.clone(),
            file_or_module: frame.file.clone().or_else(|| frame.module.clone()),
            line_or_offset: frame.line.map_or(frame.offset, u64::from),
        })
        .collect()
}

impl Finding {
    pub fn kind(&self) -> Kind {
        let Detail::Misuse(misuse) = &self.detail else { return Kind::Leak };
        match misuse.facts.mistake {
            Mistake::MismatchedDelete => Kind::MismatchedDelete,
            Mistake::WrongSizeDelete => Kind::WrongSizeDelete,
            Mistake::DoubleDelete => Kind::DoubleDelete,
            Mistake::InvalidDelete => Kind::InvalidDelete,
            Mistake::Overrun => Kind::Overrun,
            Mistake::Underrun => Kind::Underrun,
            Mistake::UseAfterFree => Kind::UseAfterFree,
        }
    }

    /// The block's requested size, or a leak's total.
    pub fn bytes(&self) -> u64 {
        match &self.detail {
            Detail::Misuse(misuse) => misuse.facts.block.size,
            Detail::Leak(leak) => leak.roots.bytes + leak.kept.bytes,
        }
    }

    pub fn identity(&self) -> Identity {
        let stack = Some(&self.stack).filter(|_| !self.noticed_by_chance());
        Identity(
            Some(self.kind()),
            [stack, self.allocated.as_ref(), self.freed.as_ref()].map(positions),
        )
    }

    /// Whether `stack` has nothing to do with the mistake, as when damage is found at exit.
    pub(crate) fn noticed_by_chance(&self) -> bool {
        matches!(&self.detail, Detail::Misuse(misuse) if matches!(misuse.facts.noticed, Noticed::AtReuse | Noticed::InSweep))
    }

    /// Whether one of its stacks has used up `depth` without reaching the program's own code.
    pub(crate) fn is_cut_in_library(&self, depth: usize) -> bool {
        let stack = Some(&self.stack).filter(|_| !self.noticed_by_chance());
        [stack, self.allocated.as_ref(), self.freed.as_ref()].into_iter().flatten().any(|stack| {
            let calls = stack.iter().filter(|frame| !frame.inlined).count();
            // The checker's own frames are left out, and may have taken one place more.
            calls + 1 >= depth && !stack.iter().any(|frame| frame.own)
        })
    }

    /// Counts `other`, which has the same identity, as more of this.
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.count += other.count;
        if let (Detail::Leak(leak), Detail::Leak(more)) = (&mut self.detail, &other.detail) {
            leak.roots += more.roots;
            leak.kept += more.kept;
            for group in &more.kept_groups {
                let place = positions(Some(&group.allocated));
                match leak
                    .kept_groups
                    .iter_mut()
                    .find(|known| positions(Some(&known.allocated)) == place)
                {
                    Some(known) => known.amount += group.amount,
                    None => leak.kept_groups.push(group.clone()),
                }
            }
        }
    }
}

impl Blocks {
    /// Whether these hold the counts of `shared_ptr`s whose objects were allocated apart.
    pub fn are_shared_counts(&self) -> bool {
        self.counted_type().is_some()
    }

    /// The type of those objects.
    pub fn counted_type(&self) -> Option<String> {
        const CLASSES: &[&str] =
            &["::_Sp_counted_ptr", "::_Sp_counted_deleter", "::__shared_ptr_pointer"];
        let class = self.class.as_deref()?;
        let pointer =
            CLASSES.iter().find_map(|known| first_argument(&class[class.find(known)?..], known))?;
        Some(shorten(pointer.trim_end_matches('*')))
    }
}

impl Misuse {
    /// Whether only the damage was seen, and not the write that did it.
    pub fn is_damage(&self) -> bool {
        matches!(self.facts.noticed, Noticed::AtRelease | Noticed::AtReuse | Noticed::InSweep)
    }
}

impl Crash {
    pub fn identity(&self) -> Identity {
        Identity(None, [Some(&self.stack), None, None].map(positions))
    }

    /// Whether the C++ runtime ended the process because nothing could catch an exception.
    pub fn is_uncaught_exception(&self) -> bool {
        const THROWERS: &[&str] = &[
            "__cxa_throw",
            "__cxa_rethrow",
            "__cxa_call_terminate",
            "__clang_call_terminate",
            "__gxx_personality_v0",
            "std::rethrow_exception",
        ];
        let throws = |function: &str| THROWERS.iter().any(|thrower| function.starts_with(thrower));
        self.facts.signal == signal_hook::consts::SIGABRT
            && self.stack.iter().any(|frame| frame.function.as_deref().is_some_and(throws))
    }
}
