//! Writes findings to the record, each distinct one once.

use core::sync::atomic::Ordering::Relaxed;

use opnew_abi::Form;
use opnew_format::check::{
    Access, BlockFacts, Call, FINDING, Finding, Mistake, Noticed, Occurrences, Origin, Place,
    Releaser, Site,
};
use opnew_format::{Location, StackId};
use opnew_record::Recorder;
use zerocopy::IntoBytes;

use crate::heap::{self, Block};
use crate::memory::{WORD, word_at};
use crate::scratch::{self, Map};
use crate::shared::{Lock, Shared};
use crate::{damage, proc, settings, signals, site};

/// The fork generation, the mistake, and the stacks of the mistake, allocation and release.
type Key = (u32, Mistake, [u32; 3]);

static WRITTEN: Shared<Map<Key, Option<&'static Occurrences>>> = Shared::new(Lock::Findings);

#[must_use]
pub struct Report {
    pub finding: Finding,
    block: Option<Block>,
}

impl Report {
    pub fn new(mistake: Mistake, noticed: Noticed, stack: StackId, address: usize) -> Self {
        let block = BlockFacts {
            size: 0,
            vtable: Location::NONE,
            sibling_vtable: Location::NONE,
            site: Site(0),
            allocated: StackId::NONE,
            freed: StackId::NONE,
            align: 0,
            origin: Origin::None,
        };
        let finding = Finding {
            mistake,
            noticed,
            releaser: Releaser::None,
            access: Access::None,
            call: Call::NONE,
            place: Place::Unknown,
            faulted: false,
            stops: false,
            stack,
            thread: 0,
            address: address as u64,
            offset: 0,
            length: 0,
            elements: 0,
            given_size: 0,
            given_align: 0,
            variable: Location::NONE,
            block,
        };
        Self { finding, block: None }
    }

    /// A stray access, from its first bad byte.
    pub fn of_access(
        block: Block,
        address: usize,
        access: Access,
        noticed: Noticed,
        stack: StackId,
    ) -> Self {
        let mut report =
            Self::new(damage::mistake_at(block, address), noticed, stack, address).about(block);
        report.finding.access = access;
        report
    }

    pub fn about(mut self, block: Block) -> Self {
        self.finding.offset = self.finding.address.wrapping_sub(block.start() as u64) as i64;
        let facts = &mut self.finding.block;
        (facts.size, facts.align) = (block.size() as u64, block.align() as u32);
        (facts.allocated, facts.freed) = (block.allocated(), block.freed());
        facts.origin = match block.form() {
            Form::Malloc => Origin::Malloc,
            Form::New => Origin::New,
            Form::NewArray => Origin::NewArray,
            Form::Pool => Origin::Pool,
            Form::Region => Origin::Region,
        };
        self.block = Some(block);
        self
    }

    pub fn send(mut self) {
        let is_new = {
            let _signals = signals::hold_back();
            let recorder = opnew_record::current();
            let mut written = WRITTEN.lock();
            let mut spare = None;
            let entry =
                scratch::entry(&mut written, self.key(recorder), || None).unwrap_or(&mut spare);
            match entry {
                Some(occurrences) => _ = occurrences.0.fetch_add(1, Relaxed),
                None => *entry = self.write(recorder),
            }
            entry.is_some_and(|occurrences| occurrences.0.load(Relaxed) == 1)
        };
        if is_new && settings().stop {
            stop(self.finding.stops);
        }
    }

    fn key(&self, recorder: &Recorder) -> Key {
        let Finding { mistake, noticed, stack, block, .. } = self.finding;
        // Such a stack has nothing to do with the block, and must not make one bug look like many.
        let is_by_chance = matches!(noticed, Noticed::AtReuse | Noticed::InSweep);
        let stack = if is_by_chance { StackId::NONE } else { stack };
        (recorder.generation(), mistake, [stack, block.allocated, block.freed].map(StackId::get))
    }

    fn write(&mut self, recorder: &Recorder) -> Option<&'static Occurrences> {
        let finding = &mut self.finding;
        finding.thread = opnew_sys::thread::id();
        finding.stops = settings().stop && recorder.is_recording() && !proc::is_traced();
        if let Some(block) = self.block {
            finding.block.site = site::of(finding.block.allocated);
            finding.block.vtable = recorder.locate(first_word(block));
            if finding.mistake == Mistake::WrongSizeDelete {
                finding.block.sibling_vtable =
                    recorder.locate(sibling(block).map_or(0, first_word));
            }
        }
        for stack in [finding.stack, finding.block.allocated, finding.block.freed] {
            recorder.publish(stack);
        }
        let first = |occurrences: &mut Occurrences| *occurrences.0.get_mut() = 1;
        recorder.append(FINDING, &[finding.as_bytes()], first).map(|occurrences| &*occurrences)
    }
}

/// Where an object keeps its vtable. Zero if the block has no such word.
pub fn first_word(block: Block) -> usize {
    word_at(block.start()).filter(|_| block.is_live() && block.size() >= WORD).unwrap_or(0)
}

fn sibling(block: Block) -> Option<Block> {
    heap::blocks().find(|other| {
        other.is_live()
            && other.size() == block.size()
            && other.allocated() == block.allocated()
            && other.start() != block.start()
    })
}

/// Waits for a debugger to attach, or hands control to the one that is there.
fn stop(waits: bool) {
    if waits {
        // Yama otherwise lets only an ancestor attach. Without Yama the call fails, harmlessly.
        let _ = rustix::process::set_ptracer(rustix::process::PTracer::Any);
        signals::raise(libc::SIGSTOP);
    } else if proc::is_traced() {
        signals::raise(libc::SIGTRAP);
    }
}
