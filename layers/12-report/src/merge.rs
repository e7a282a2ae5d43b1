//! Adds processes and whole profiles together, keeping each text, call and stack once.

use crate::stored::{
    Call, CallId, Catch, Frame, Module, ModuleId, Node, NodeId, Process, Profile, Run, Site,
    TextId, Throw,
};
use opnew_format::profile::{MAX_SLOTS, Origin, Slot, coarsen};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

const MAX_PROCESSES: usize = 100;
/// The position of a site that was left out.
pub(crate) const NO_SITE: u32 = u32::MAX;

/// One profile for several runs. Their timelines are laid over each other from the start.
pub fn merge(mut profiles: Vec<Profile>) -> Profile {
    if profiles.len() == 1 {
        return profiles.remove(0);
    }
    let mut builder = Builder::default();
    profiles.into_iter().for_each(|profile| builder.add_profile(profile));
    builder.finish()
}

#[derive(Default)]
pub(crate) struct Builder {
    pub profile: Profile,
    texts: FxHashMap<Box<str>, TextId>,
    modules: FxHashMap<Module, ModuleId>,
    calls: FxHashMap<Call, CallId>,
    nodes: FxHashMap<Node, NodeId>,
    sites: FxHashMap<(Option<NodeId>, Origin, Option<TextId>), u32>,
    throws: FxHashMap<(Option<NodeId>, TextId), usize>,
}

impl Builder {
    pub fn text(&mut self, text: &str) -> TextId {
        match self.texts.get(text) {
            Some(&id) => id,
            None => {
                *self.texts.entry(text.into()).or_insert(self.profile.texts.push(text.to_owned()))
            }
        }
    }

    pub fn module(&mut self, path: &str, build_id: &[u8]) -> ModuleId {
        let module = Module { path: self.text(path), build_id: build_id.to_owned() };
        *self
            .modules
            .entry(module)
            .or_insert_with_key(|module| self.profile.modules.push(module.clone()))
    }

    pub fn call(&mut self, call: Call) -> CallId {
        // A compiler copies calls when it unrolls a loop. To the reader they are one.
        let offset =
            if call.frames.iter().all(|frame| frame.line.is_some()) { 0 } else { call.offset };
        *self
            .calls
            .entry(Call { offset, ..call.clone() })
            .or_insert_with(|| self.profile.calls.push(call))
    }

    pub fn node(&mut self, node: Node) -> NodeId {
        *self.nodes.entry(node).or_insert_with(|| self.profile.nodes.push(node))
    }

    /// Returns the site's position in the profile.
    pub fn add_site(&mut self, site: Site) -> u32 {
        let sites = &mut self.profile.sites;
        let position = *self
            .sites
            .entry((site.stack, site.origin, site.type_name))
            .or_insert(sites.len() as u32);
        match sites.get_mut(position as usize) {
            Some(known) => known.usage.add(&site.usage),
            None => sites.push(site),
        }
        position
    }

    pub fn add_throw(&mut self, throw: Throw) {
        let throws = &mut self.profile.throws;
        let position = *self.throws.entry((throw.stack, throw.type_name)).or_insert_with(|| {
            throws.push(Throw { count: 0, catches: Vec::new(), ..throw });
            throws.len() - 1
        });
        throws[position].count += throw.count;
        for catch in throw.catches {
            let catches = &mut throws[position].catches;
            match catches.iter_mut().find(|known| known.stack == catch.stack) {
                Some(known) => known.count += catch.count,
                None => catches.push(catch),
            }
        }
    }

    /// Returns whether the highest peak is now among these. Their sites then tell who holds it.
    pub fn add_processes(&mut self, processes: Vec<Process>) -> bool {
        let profile = &mut self.profile;
        let is_highest = processes.iter().any(|process| process.peak_bytes > profile.peak_bytes());
        if is_highest {
            profile.sites.iter_mut().for_each(|site| site.usage.bytes_at_peak = 0);
        }
        profile.processes.extend(processes);
        profile.processes.sort_by_key(|process| Reverse(process.peak_bytes));
        profile.processes.truncate(MAX_PROCESSES);
        is_highest
    }

    /// `positions` translates the site numbers in `slots`.
    pub fn add_slots(&mut self, slots: impl Iterator<Item = Slot>, positions: &[u32]) {
        self.profile.timeline.extend(slots.map(|mut slot| {
            for lane in &mut slot.lanes {
                let position =
                    positions.get(lane.leader as usize).filter(|&&position| position != NO_SITE);
                (lane.leader, lane.lead) =
                    position.map_or((0, 0), |&position| (position, lane.lead));
            }
            slot
        }));
        self.shorten_timeline(16 * MAX_SLOTS);
    }

    pub fn note(&mut self, note: String) {
        if !self.profile.run.notes.contains(&note) {
            self.profile.run.notes.push(note);
        }
    }

    pub fn add_profile(&mut self, other: Profile) {
        let texts: Vec<_> = other.texts.iter().map(|text| self.text(text)).collect();
        let text = |id: Option<TextId>| id.map(|id| texts[id.index()]);
        let nodes = self.add_stacks(&other, text);
        let node = |id: Option<NodeId>| id.map(|id| nodes[id.index()]);

        self.add_run(other.run);
        let holds_peak = self.add_processes(other.processes);
        let add_site = |mut site: Site| {
            site.usage.bytes_at_peak *= u64::from(holds_peak);
            self.add_site(Site { stack: node(site.stack), type_name: text(site.type_name), ..site })
        };
        let positions: Vec<_> = other.sites.into_iter().map(add_site).collect();
        self.add_slots(other.timeline.into_iter(), &positions);
        for throw in other.throws {
            let catches = throw
                .catches
                .iter()
                .map(|&catch| Catch { stack: node(catch.stack), ..catch })
                .collect();
            self.add_throw(Throw {
                type_name: texts[throw.type_name.index()],
                stack: node(throw.stack),
                catches,
                ..throw
            });
        }
    }

    /// Returns this profile's id for each node of `other`.
    fn add_stacks(
        &mut self,
        other: &Profile,
        text: impl Fn(Option<TextId>) -> Option<TextId>,
    ) -> Vec<NodeId> {
        let modules: Vec<_> = other
            .modules
            .iter()
            .map(|module| self.module(&other.texts[module.path], &module.build_id))
            .collect();
        let frame = |frame: &Frame| Frame {
            function: text(frame.function),
            file: text(frame.file),
            ..*frame
        };
        let add_call = |call: &Call| {
            let module = call.module.map(|id| modules[id.index()]);
            self.call(Call {
                module,
                offset: call.offset,
                frames: call.frames.iter().map(frame).collect(),
            })
        };
        let calls: Vec<_> = other.calls.iter().map(add_call).collect();
        let mut nodes: Vec<NodeId> = Vec::with_capacity(other.nodes.len());
        for node in other.nodes.iter() {
            let caller = node.caller.map(|id| nodes[id.index()]);
            nodes.push(self.node(Node { caller, call: calls[node.call.index()] }));
        }
        nodes
    }

    fn add_run(&mut self, other: Run) {
        let run = &mut self.profile.run;
        if run.command.is_empty() {
            (run.command, run.started_ns) = (other.command, other.started_ns);
        }
        run.duration_ns = run.duration_ns.max(other.duration_ns);
        run.sample_interval = run.sample_interval.max(other.sample_interval);
        run.process_count += other.process_count;
        other.notes.into_iter().for_each(|note| self.note(note));
    }

    fn shorten_timeline(&mut self, limit: usize) {
        let timeline = &mut self.profile.timeline;
        if timeline.len() <= limit {
            return;
        }
        timeline.sort_by_key(|slot| slot.start_ns);
        let kept = |shift: u32| {
            timeline.chunk_by(|a, b| a.start_ns >> shift == b.start_ns >> shift).count()
        };
        let shift = (0..u64::BITS).find(|&shift| kept(shift) <= MAX_SLOTS).unwrap_or(u64::BITS - 1);
        let length = coarsen(&mut timeline.iter_mut().collect::<Vec<_>>(), shift);
        timeline.truncate(length);
    }

    /// The profile so far, fit to be stored.
    pub fn settled(&mut self) -> &Profile {
        self.shorten_timeline(MAX_SLOTS);
        let profile = &mut self.profile;
        profile.timeline.sort_by_key(|slot| slot.start_ns);
        profile.run.duration_ns =
            profile.timeline.iter().map(|slot| slot.end_ns).fold(profile.run.duration_ns, u64::max);
        profile
    }

    pub fn finish(mut self) -> Profile {
        self.settled();
        self.profile
    }
}
