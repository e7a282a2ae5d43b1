//! The frame that a stack is blamed on.

use crate::stored::{Call, Frame, ModuleId, NodeId, Owner, Profile};
use opnew_symbols::file_name;
use opnew_symbols::{display_path, printable, shorten};

/// A line of source, or an instruction where the line is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub frame: Frame,
    pub module: Option<ModuleId>,
    /// 0 if the line is known.
    offset: u64,
}

impl Place {
    pub fn new(call: &Call, frame: &Frame) -> Self {
        let offset = if frame.line.is_some() { 0 } else { call.offset };
        Self { frame: Frame { column: None, ..*frame }, module: call.module, offset }
    }

    /// Higher for a frame that the reader can do more about.
    fn rank(&self) -> u8 {
        match self.frame.owner {
            Owner::Program if self.frame.line.is_some() => 2,
            Owner::Program | Owner::Library => 1,
            Owner::Runtime => 0,
        }
    }
}

pub(crate) struct Places<'a> {
    profile: &'a Profile,
    /// For each node, the call and the position in it of the innermost frame of the highest rank.
    blamed: Vec<(NodeId, u32)>,
}

impl<'a> Places<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut places = Self { profile, blamed: Vec::with_capacity(profile.nodes.len()) };
        for (id, node) in profile.nodes.with_ids() {
            let own = (0..profile.calls[node.call].frames.len() as u32)
                .rev()
                .map(|position| (id, position));
            let outer = node.caller.map(|caller| places.blamed[caller.index()]);
            let best =
                outer.into_iter().chain(own).max_by_key(|&candidate| places.at(candidate).rank());
            places.blamed.push(best.unwrap_or((id, 0)));
        }
        places
    }

    pub fn of(&self, stack: Option<NodeId>) -> Option<Place> {
        stack.map(|node| self.at(self.blamed[node.index()]))
    }

    fn at(&self, (node, position): (NodeId, u32)) -> Place {
        let call = &self.profile.calls[self.profile.nodes[node].call];
        Place::new(call, &call.frames[position as usize])
    }

    /// `src/scene.cpp:41`, or `libfoo.so+0x1a2b`.
    pub fn location(&self, place: Option<Place>) -> String {
        let Some(place) = place else { return "an unknown place".to_owned() };
        let text = match (
            self.profile.text(place.frame.file),
            place.frame.line,
            self.module_name(place),
        ) {
            (Some(file), Some(line), _) => format!("{}:{line}", short_path(file)),
            (.., Some(module)) => format!("{module}+{:#x}", place.offset),
            (.., None) => format!("{:#x}", place.offset),
        };
        printable(&text).into_owned()
    }

    pub fn function(&self, place: Option<Place>) -> Option<String> {
        self.profile.text(place?.frame.function).map(short_name)
    }

    /// The location, and the function if that is known.
    pub fn describe(&self, place: Option<Place>) -> String {
        let location = self.location(place);
        self.function(place).map(|function| format!("{location} in {function}")).unwrap_or(location)
    }

    pub fn module_name(&self, place: Place) -> Option<&'a str> {
        place.module.map(|module| file_name(&self.profile.texts[self.profile.modules[module].path]))
    }
}

/// A function's or type's name, fit for a line of text.
pub(crate) fn short_name(name: &str) -> String {
    printable(&shorten(name)).into_owned()
}

/// Relative to the working directory, or else the file and its folder.
fn short_path(path: &str) -> String {
    let path = display_path(path);
    match path.rmatch_indices('/').nth(1) {
        Some((at, _)) if at > 0 && path.starts_with('/') => format!("…{}", &path[at..]),
        _ => path.to_owned(),
    }
}
