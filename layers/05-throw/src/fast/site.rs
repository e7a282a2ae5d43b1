//! What a throw needs to know about one return address, checked once and kept in a cache line.

use super::landing::LandingPad;
use super::lsda::{self, Action, Actions, Memory};
use super::{matching, runtime};
use crate::statistics::Reason;
use core::mem::MaybeUninit;
use core::ops::Range;
use gimli::DwEhPe;
use opnew_sys::elf::Module;
use opnew_unwind::{FrameInfo, Obstacle, Rule, Site, SiteCache};

pub static SITES: SiteCache<CallSite> = SiteCache::new();

/// A longer chain of actions is taken for a loop.
const MOST_ACTIONS: usize = 4096;

/// What a C++ personality routine would have to do at a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// The frame has no routine at all.
    None,
    Pass,
    Cleanup,
    /// Try the catch clauses.
    Match,
    /// The fast path stops here.
    Refuse,
}

/// Addresses are kept as distances from the return address.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct CallSite {
    pub rule: Rule,
    personality: usize,
    pub duty: Duty,
    /// Why a throw stops here, if it does.
    pub refusal: Reason,
    type_encoding: DwEhPe,
    pushed_words: u8,
    landing_pad: i32,
    first_action: i32,
    types: i32,
    /// The part of the LSDA that was read.
    lsda: Range32,
}

#[derive(Clone, Copy, Default)]
struct Range32 {
    start: i32,
    length: u32,
}

// With its key, stamp and hint, a site fills one cache line.
const _: () = assert!(size_of::<CallSite>() == 44);

impl CallSite {
    #[inline(always)]
    pub fn personality(&self) -> usize {
        self.personality
    }

    #[inline(always)]
    pub fn landing(&self, pc: usize) -> LandingPad {
        let pushed_arguments = 8 * usize::from(self.pushed_words);
        LandingPad { address: pc.wrapping_add(self.landing_pad as usize), pushed_arguments }
    }

    /// With [`Duty::Match`], a chain that ends and that stays within the module.
    #[inline(always)]
    pub fn actions(&self, pc: usize) -> Actions {
        let [first, types] =
            [self.first_action, self.types].map(|far| pc.wrapping_add(far as usize));
        Actions { first, types, encoding: self.type_encoding }
    }

    fn new(rule: Rule, duty: Duty) -> Self {
        Self {
            rule,
            personality: 0,
            duty,
            type_encoding: gimli::DW_EH_PE_omit,
            refusal: Reason::UnknownPersonality,
            pushed_words: 0,
            landing_pad: 0,
            first_action: 0,
            types: 0,
            lsda: Range32::default(),
        }
    }

    fn read_lsda(&mut self, pc: usize, module: &Module, info: &FrameInfo) -> Result<Duty, Reason> {
        let Some(start) = info.lsda else { return Ok(Duty::Pass) };
        let distance = |address: usize| {
            i32::try_from(address.wrapping_sub(pc) as isize).map_err(|_| Reason::UnusualFrame)
        };
        let bytes = module.bytes_from(start).ok_or(Reason::DamagedTables)?;
        let call = lsda::find_call(bytes, info.function, pc)?.ok_or(Reason::Terminate)?;
        let mut memory = Checked { module, lsda: start..start + bytes.len(), end: call.table_end };
        let (duty, has_cleanup) = match (call.landing_pad, call.actions) {
            (None, _) => (Duty::Pass, false),
            (Some(pad), _) if !module.is_code(pad) => return Err(Reason::DamagedTables),
            (Some(_), None) => (Duty::Cleanup, true),
            (Some(_), Some(actions)) => check_chain(&actions, &mut memory)?,
        };
        if let (Duty::Match, Some(actions)) = (duty, call.actions) {
            (self.first_action, self.types) = (distance(actions.first)?, distance(actions.types)?);
            self.type_encoding = actions.encoding;
        }
        if has_cleanup {
            runtime::wake_system_unwinder(self.personality);
        }
        self.landing_pad = distance(call.landing_pad.unwrap_or(pc))?;
        let words = u8::try_from(info.pushed_arguments / 8).ok();
        self.pushed_words = words
            .filter(|_| info.pushed_arguments.is_multiple_of(8))
            .ok_or(Reason::UnusualFrame)?;
        self.lsda = Range32 { start: distance(start)?, length: (memory.end - start) as u32 };
        Ok(duty)
    }
}

impl Site for CallSite {
    fn decode(pc: usize, module: &Module, info: &FrameInfo) -> Self {
        if let Some(obstacle) = info.rule.obstacle() {
            return Self::blocked(obstacle);
        }
        let mut site = Self::new(info.rule, Duty::None);
        if let Some(personality) = info.personality {
            site.personality = runtime::behind_stub(personality);
            match site.read_lsda(pc, module, info) {
                Ok(duty) => site.duty = duty,
                Err(reason) => (site.duty, site.refusal) = (Duty::Refuse, reason),
            }
        }
        site
    }

    fn blocked(obstacle: Obstacle) -> Self {
        Self { refusal: obstacle.into(), ..Self::new(Rule::blocked(obstacle), Duty::Refuse) }
    }

    fn sources(site: &MaybeUninit<Self>, pc: usize) -> Range<usize> {
        // SAFETY: any bytes make two integers.
        let Range32 { start, length } = unsafe { (*site.as_ptr()).lsda };
        let start = pc.wrapping_add(start as usize);
        start..start.saturating_add(length as usize)
    }
}

impl From<gimli::Error> for Reason {
    fn from(error: gimli::Error) -> Self {
        Obstacle::from(error).into()
    }
}

/// Reads the whole chain once, so that each throw can follow it without checks. Also says
/// whether it has a cleanup.
fn check_chain(actions: &Actions, memory: &mut Checked) -> Result<(Duty, bool), Reason> {
    let (mut address, mut duty, mut has_cleanup) = (actions.first, Duty::Cleanup, false);
    for _ in 0..MOST_ACTIONS {
        let (action, next) = actions.read(address, memory)?;
        match action {
            Action::Cleanup => has_cleanup = true,
            Action::Catch { type_info, .. }
                if type_info != 0 && !matching::is_type_info(type_info) =>
            {
                break;
            }
            Action::Catch { .. } | Action::Specification => duty = Duty::Match,
        }
        let Some(next) = next else { return Ok((duty, has_cleanup)) };
        address = next;
    }
    Err(Reason::DamagedTables)
}

struct Checked<'a> {
    module: &'a Module,
    /// From the LSDA to the end of its segment.
    lsda: Range<usize>,
    /// The end of what has been read there.
    end: usize,
}

impl Memory for Checked<'_> {
    fn bytes<const N: usize>(&mut self, address: usize) -> gimli::Result<[u8; N]> {
        let bytes = self.module.bytes_from(address).and_then(|rest| rest.first_chunk());
        let bytes = *bytes.ok_or(gimli::Error::OffsetOutOfBounds(address as u64))?;
        // The slot of an indirect catch type lies elsewhere, and is read at each throw.
        if self.lsda.contains(&address) {
            self.end = self.end.max(address + N);
        }
        Ok(bytes)
    }
}
