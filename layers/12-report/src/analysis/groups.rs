//! Sites added up by line and by type.

use super::{Place, Places};
use crate::stored::{Profile, TextId, Usage};
use opnew_format::profile::Origin;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// All stacks through which one line allocates one type in one way.
pub(crate) struct Line {
    pub place: Option<Place>,
    pub type_name: Option<TextId>,
    pub origin: Origin,
    pub usage: Usage,
    /// Positions in the profile, most allocations first.
    pub sites: Vec<u32>,
}

pub(crate) struct TypeGroup {
    pub name: TextId,
    pub usage: Usage,
}

/// The lines, and for each site the position of its line.
pub(super) fn by_line(profile: &Profile, places: &Places) -> (Vec<Line>, Vec<u32>) {
    let mut positions = FxHashMap::default();
    let mut lines = Vec::new();
    for (number, site) in (0..).zip(&profile.sites) {
        let (place, type_name, origin) = (places.of(site.stack), site.type_name, site.origin);
        let position = *positions.entry((place, type_name, origin)).or_insert_with(|| {
            lines.push(Line {
                place,
                type_name,
                origin,
                usage: Usage::default(),
                sites: Vec::new(),
            });
            lines.len() - 1
        });
        lines[position].usage.add(&site.usage);
        lines[position].sites.push(number);
    }
    lines.sort_by_cached_key(|line| Reverse(line.usage.counts.allocations));
    let mut line_of_site = vec![0; profile.sites.len()];
    for (position, line) in (0..).zip(&mut lines) {
        line.sites.sort_by_cached_key(|&site| {
            Reverse(profile.sites[site as usize].usage.counts.allocations)
        });
        line.sites.iter().for_each(|&site| line_of_site[site as usize] = position);
    }
    (lines, line_of_site)
}

pub(super) fn by_type(lines: &[Line]) -> Vec<TypeGroup> {
    let mut usages = FxHashMap::<TextId, Usage>::default();
    for line in lines {
        if let Some(name) = line.type_name {
            usages.entry(name).or_default().add(&line.usage);
        }
    }
    let mut types: Vec<_> =
        usages.into_iter().map(|(name, usage)| TypeGroup { name, usage }).collect();
    types.sort_by_key(|group| (Reverse(group.usage.counts.bytes_allocated), group.name));
    types
}
