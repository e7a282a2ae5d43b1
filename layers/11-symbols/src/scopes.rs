//! Rebuilds `Class::method` for an inlined function whose debug entry only says `method`.

use std::cell::RefCell;

use gimli::{AttributeValue, UnitOffset, UnitRef, constants as dw};
use rustc_hash::FxHashMap;

use crate::dwarf::Reader;

/// Bounds the chains of references and of scopes, which damaged debug information can make circular.
const MAX_DEPTH: usize = 16;

/// A namespace, class or function, and the range of entries that it encloses.
struct Scope {
    start: UnitOffset,
    end: UnitOffset,
    parent: Option<usize>,
}

/// The scopes of each unit that was asked about, in the order of their entries.
#[derive(Default)]
pub(crate) struct Scopes(RefCell<FxHashMap<UnitKey, Vec<Scope>>>);

/// A unit's offset, and which split file that offset is in.
type UnitKey = (usize, Option<gimli::DwoId>);

impl Scopes {
    pub fn qualified_name(
        &self,
        unit: UnitRef<'_, Reader>,
        mut entry: UnitOffset,
    ) -> Option<String> {
        let mut units = self.0.borrow_mut();
        let key = (unit.header.offset().0, unit.dwo_id);
        let scopes = units.entry(key).or_insert_with(|| read_scopes(unit).unwrap_or_default());
        let mut names = Vec::new();
        for _ in 0..MAX_DEPTH {
            entry = declaration(unit, entry)?;
            names.push(name(unit, entry, names.last().is_some_and(|inner| inner == "operator()"))?);
            match enclosing(scopes, entry) {
                Some(scope) => entry = scope,
                None => break,
            }
        }
        names.reverse();
        Some(names.join("::"))
    }
}

/// The entry that declares what `offset` defines or instantiates.
fn declaration(unit: UnitRef<'_, Reader>, mut offset: UnitOffset) -> Option<UnitOffset> {
    for _ in 0..MAX_DEPTH {
        let entry = unit.entry(offset).ok()?;
        match entry
            .attr_value(dw::DW_AT_abstract_origin)
            .or(entry.attr_value(dw::DW_AT_specification))
        {
            Some(AttributeValue::UnitRef(next)) => offset = next,
            Some(_) => return None,
            None => return Some(offset),
        }
    }
    None
}

fn name(unit: UnitRef<'_, Reader>, offset: UnitOffset, callable: bool) -> Option<String> {
    let entry = unit.entry(offset).ok()?;
    Some(match entry.attr_value(dw::DW_AT_name) {
        Some(name) => unit.attr_string(name).ok()?.to_string_lossy().into_owned(),
        None if entry.tag() == dw::DW_TAG_namespace => "(anonymous namespace)".into(),
        None if callable => "{lambda}".into(),
        None => "{unnamed type}".into(),
    })
}

fn enclosing(scopes: &[Scope], entry: UnitOffset) -> Option<UnitOffset> {
    let mut scope = &scopes[scopes.partition_point(|scope| scope.start < entry).checked_sub(1)?];
    while scope.end <= entry {
        scope = &scopes[scope.parent?];
    }
    Some(scope.start)
}

fn read_scopes(unit: UnitRef<'_, Reader>) -> gimli::Result<Vec<Scope>> {
    let mut scopes: Vec<Scope> = Vec::new();
    // For each entry whose children are being read, its scope if it is one.
    let mut open: Vec<Option<usize>> = Vec::new();
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let start = entries.next_offset();
        let Some(abbreviation) = entries.read_abbreviation()? else {
            if let Some(Some(closed)) = open.pop() {
                scopes[closed].end = start;
            }
            continue;
        };
        entries.skip_attributes(abbreviation.attributes())?;
        if !abbreviation.has_children() {
            continue;
        }
        let is_scope = matches!(
            abbreviation.tag(),
            dw::DW_TAG_namespace
                | dw::DW_TAG_class_type
                | dw::DW_TAG_structure_type
                | dw::DW_TAG_union_type
                | dw::DW_TAG_subprogram
        );
        let parent = open.iter().rev().find_map(|scope| *scope);
        open.push(is_scope.then_some(scopes.len()));
        if is_scope {
            scopes.push(Scope { start, end: start, parent });
        }
    }
    Ok(scopes)
}
