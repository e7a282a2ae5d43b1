//! Checks once what every analysis takes for granted.

use super::{NodeId, Profile, TextId};
use opnew_format::profile::{Counts, MAX_SLOTS, Slot};

/// Far more than the recorder keeps, even with everything inlined.
const MAX_FRAMES: usize = 1 << 14;
/// Leaves room to add figures and times without overflow.
const MAX_FIGURE: u128 = 1 << 61;

type Verdict = Result<(), &'static str>;

fn ensure(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Profile {
    pub(super) fn validate(&self) -> Verdict {
        ensure(self.references_hold(), "it refers to an entry that is missing")?;
        self.validate_stacks()?;
        ensure(self.timeline.len() <= MAX_SLOTS, "its timeline is too long")?;
        let in_order = self.timeline.is_sorted_by_key(|slot| slot.start_ns);
        ensure(
            in_order && self.timeline.iter().all(|slot| slot.start_ns <= slot.end_ns),
            "its time runs backwards",
        )?;
        ensure(
            self.times().all(|time| u128::from(time) <= MAX_FIGURE),
            "it holds an impossible time",
        )?;
        ensure(
            self.figures().map(u128::from).sum::<u128>() <= MAX_FIGURE,
            "it holds an impossible count",
        )
    }

    fn references_hold(&self) -> bool {
        let text = |id: Option<TextId>| id.is_none_or(|id| self.texts.holds(id));
        let stack = |id: Option<NodeId>| id.is_none_or(|id| self.nodes.holds(id));
        let mut lanes = self.timeline.iter().flat_map(|slot| &slot.lanes);
        self.modules.iter().all(|module| text(Some(module.path)))
            && self.calls.iter().all(|call| {
                call.module.is_none_or(|id| self.modules.holds(id))
                    && !call.frames.is_empty()
                    && call.frames.iter().all(|frame| text(frame.function) && text(frame.file))
            })
            && self.nodes.iter().all(|node| self.calls.holds(node.call))
            && self.sites.iter().all(|site| stack(site.stack) && text(site.type_name))
            && self.throws.iter().all(|throw| {
                text(Some(throw.type_name))
                    && stack(throw.stack)
                    && throw.catches.iter().all(|catch| stack(catch.stack))
            })
            && lanes.all(|lane| lane.lead == 0 || (lane.leader as usize) < self.sites.len())
    }

    fn validate_stacks(&self) -> Verdict {
        let mut depths = Vec::with_capacity(self.nodes.len());
        for node in self.nodes.iter() {
            let outer = match node.caller {
                Some(caller) => *depths.get(caller.index()).ok_or("a stack contains itself")?,
                None => 0,
            };
            let depth = outer + self.calls[node.call].frames.len();
            ensure(depth <= MAX_FRAMES, "a stack is too deep")?;
            depths.push(depth);
        }
        Ok(())
    }

    fn times(&self) -> impl Iterator<Item = u64> {
        let sites = self.sites.iter().flat_map(|site| [site.usage.first_ns, site.usage.last_ns]);
        let slots = self.timeline.iter().map(|slot| slot.end_ns);
        let peaks = self.processes.iter().map(|process| process.peak_ns);
        sites.chain(slots).chain(peaks).chain([self.run.duration_ns])
    }

    /// Every number that some analysis adds up.
    fn figures(&self) -> impl Iterator<Item = u64> {
        let sites = self.sites.iter().flat_map(|site| {
            let sizes = site.usage.mixed_sizes.iter().flat_map(|sizes| sizes.iter().copied());
            figures_of_counts(&site.usage.counts).chain(sizes).chain([site.usage.bytes_at_peak])
        });
        let throws = self
            .throws
            .iter()
            .flat_map(|throw| throw.catches.iter().map(|catch| catch.count).chain([throw.count]));
        let slots = self.timeline.iter().flat_map(figures_of_slot);
        sites.chain(throws).chain(slots).chain([self.run.process_count, self.peak_bytes()])
    }
}

fn figures_of_counts(counts: &Counts) -> impl Iterator<Item = u64> {
    let blocks = [
        counts.allocations,
        counts.frees,
        counts.temporary,
        counts.freed_by_other_thread,
        counts.outgrown,
    ];
    let bytes = [counts.bytes_allocated, counts.bytes_freed, counts.bytes_outgrown];
    let order = [
        counts.newest_first,
        counts.oldest_first,
        counts.out_of_order,
        counts.alone,
        counts.bursts,
        counts.drains,
    ];
    blocks.into_iter().chain(bytes).chain(order).chain(counts.lifetimes)
}

fn figures_of_slot(slot: &Slot) -> impl Iterator<Item = u64> {
    let changes = [slot.growth, slot.rise, slot.resident_growth].map(i64::unsigned_abs);
    let lanes = slot.lanes.map(|lane| lane.allocations);
    [slot.allocations, slot.bytes_allocated, slot.frees]
        .into_iter()
        .chain(changes)
        .chain(slot.sizes)
        .chain(lanes)
}
