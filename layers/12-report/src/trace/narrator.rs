//! Words for events. Blocks and exceptions get numbers, so that a reader can follow them.

use super::sites::{Cookie, Site};
use crate::analysis::short_name;
use opnew_format::StackId;
use opnew_format::profile::Origin;
use opnew_format::trace::{Action, Answer, Event, Stage, cookie_sizes};
use opnew_reader::Record;
use opnew_symbols::{Symbolizer, demangle_type};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The events that belong together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// `new` and `delete` in all their forms.
    New,
    /// The `malloc` family.
    Malloc,
    /// Throwing, catching, rethrowing and destroying an exception.
    Throw,
}

/// Picks blocks and exceptions by where they begin. All their later events are then shown.
pub struct Filter {
    pub kinds: Vec<EventKind>,
    /// A function, file or module that the stack must pass through.
    pub within: Option<String>,
    pub type_name: Option<String>,
}

impl Filter {
    fn accepts(&self, kind: EventKind, site: &Site, type_name: Option<&str>) -> bool {
        self.kinds.contains(&kind)
            && self.within.as_deref().is_none_or(|text| site.passes_through(text))
            && self
                .type_name
                .as_deref()
                .is_none_or(|text| type_name.is_some_and(|name| name.contains(text)))
    }
}

/// What is known of one process.
#[derive(Default)]
pub(super) struct Story {
    sites: FxHashMap<StackId, Rc<Site>>,
    /// What each allocating stack builds.
    products: FxHashMap<StackId, (Option<Rc<str>>, Option<Cookie>)>,
    blocks: FxHashMap<u64, Block>,
    exceptions: FxHashMap<u64, u64>,
}

impl Story {
    pub fn knows(&self, stack: StackId) -> bool {
        self.sites.contains_key(&stack)
    }
}

struct Block {
    number: u64,
    size: u64,
    type_name: Option<Rc<str>>,
    cookie: Option<Cookie>,
}

pub(super) struct Narrator {
    filter: Filter,
    symbolizer: Symbolizer,
    first_pid: Option<u32>,
    blocks: u64,
    exceptions: u64,
}

/// The middle of a line.
struct Words {
    verb: &'static str,
    subject: String,
    details: Vec<String>,
}

impl Narrator {
    pub fn new(filter: Filter) -> Self {
        Self {
            filter,
            symbolizer: Symbolizer::without_runtime_lines(),
            first_pid: None,
            blocks: 0,
            exceptions: 0,
        }
    }

    /// The answer for the process, and the line to print, which is empty if it is filtered out.
    pub fn tell(&mut self, event: &Event, record: &Record, story: &mut Story) -> (Answer, String) {
        let stack = event.stack();
        let site = story
            .sites
            .entry(stack)
            .or_insert_with(|| Site::new(record, stack, &mut self.symbolizer).into())
            .clone();
        let words = match event.action {
            Action::Allocate { origin, address, size, align, nothrow } => {
                self.allocation(story, stack, origin, address, size).map(|mut words| {
                    words.details.extend(
                        alignment(align).into_iter().chain(nothrow.then(|| "nothrow".to_owned())),
                    );
                    words
                })
            }
            Action::Release { origin, address, size, align, cookies } => {
                Some(release(story.blocks.remove(&address), origin, size, align, cookies))
            }
            Action::Exception { stage, object, mangled_type } => {
                self.exception(story, &site, stage, object, mangled_type)
            }
        };
        let Some(Words { verb, subject, details }) = words else {
            return (Answer::Muted, String::new());
        };
        let pid = record.process.pid;
        let process = if *self.first_pid.get_or_insert(pid) == pid {
            String::new()
        } else {
            format!("P{pid} ")
        };
        (
            Answer::Shown,
            format!(
                "{process}T{}  {verb:<8}  {subject:<4} {}  at {}\n",
                event.thread,
                details.join(", "),
                site.place
            ),
        )
    }

    fn allocation(
        &mut self,
        story: &mut Story,
        stack: StackId,
        origin: Origin,
        address: u64,
        size: u64,
    ) -> Option<Words> {
        let site = &story.sites[&stack];
        let kind = if matches!(origin, Origin::Malloc | Origin::Realloc) {
            EventKind::Malloc
        } else {
            EventKind::New
        };
        let (type_name, cookie) = story.products.entry(stack).or_insert_with(|| {
            let type_name =
                (kind == EventKind::New).then(|| site.built_type(&mut self.symbolizer)).flatten();
            (
                type_name.map(Rc::from),
                (origin == Origin::NewArray).then(|| site.cookie(&mut self.symbolizer)).flatten(),
            )
        });
        if !self.filter.accepts(kind, site, type_name.as_deref()) {
            return None;
        }
        let verb = verbs(origin)[0];
        let block =
            Block { number: self.blocks + 1, size, type_name: type_name.clone(), cookie: *cookie };
        let details = block.details();
        if address == 0 {
            return Some(Words { verb, subject: "fails".to_owned(), details });
        }
        self.blocks += 1;
        story.blocks.insert(address, block);
        Some(Words { verb, subject: format!("#{}", self.blocks), details })
    }

    fn exception(
        &mut self,
        story: &mut Story,
        site: &Site,
        stage: Stage,
        object: u64,
        mangled: &[u8],
    ) -> Option<Words> {
        let type_name = short_name(&demangle_type(&String::from_utf8_lossy(mangled)));
        if stage == Stage::Thrown {
            story.exceptions.remove(&object);
        }
        // `std::make_exception_ptr` builds an exception that begins with a rethrow.
        let begins = matches!(stage, Stage::Thrown | Stage::Rethrown)
            && !story.exceptions.contains_key(&object);
        if begins && self.filter.accepts(EventKind::Throw, site, Some(&type_name)) {
            self.exceptions += 1;
            story.exceptions.insert(object, self.exceptions);
        }
        let number = *story.exceptions.get(&object)?;
        let verb = match stage {
            Stage::Thrown => "throw",
            Stage::Rethrown => "rethrow",
            Stage::Caught => "catch",
            Stage::Destroyed => story.exceptions.remove(&object).map(|_| "destroy")?,
        };
        Some(Words { verb, subject: format!("E{number}"), details: vec![type_name] })
    }
}

fn release(
    block: Option<Block>,
    origin: Origin,
    size: Option<u64>,
    align: u64,
    lengths: [u64; 2],
) -> Words {
    let verb = verbs(origin)[1];
    let Some(mut block) = block else {
        return Words {
            verb,
            subject: "#?".to_owned(),
            details: vec!["a block from before the fork".to_owned()],
        };
    };
    // Only an array with a cookie knows its size when it is deleted. Without that, the words could be data.
    if origin == Origin::NewArray && size.is_some() {
        let mut cookies = cookie_sizes(align)
            .into_iter()
            .zip(lengths)
            .map(|(size, length)| Cookie { size, length });
        block.cookie = cookies.find(|cookie| cookie.element_size(block.size).is_some());
    }
    let mut details = block.details();
    details.extend(size.map(|size| {
        if size == block.size { "sized".to_owned() } else { format!("sized as {size} B") }
    }));
    details.extend(alignment(align));
    Words { verb, subject: format!("#{}", block.number), details }
}

impl Block {
    fn details(&self) -> Vec<String> {
        let parts = self.cookie.and_then(|cookie| {
            Some(format!(
                " = {} B cookie + {} × {} B",
                cookie.size,
                cookie.length,
                cookie.element_size(self.size)?
            ))
        });
        let size = format!("{} B{}", self.size, parts.unwrap_or_default());
        self.type_name.as_deref().map(str::to_owned).into_iter().chain([size]).collect()
    }
}

fn alignment(align: u64) -> Option<String> {
    (align > 0).then(|| format!("aligned to {align}"))
}

fn verbs(origin: Origin) -> [&'static str; 2] {
    match origin {
        Origin::Malloc => ["malloc", "free"],
        Origin::Realloc => ["realloc", "free"],
        Origin::New => ["new", "delete"],
        Origin::NewArray => ["new[]", "delete[]"],
        Origin::Pool => ["new(pool)", "delete"],
        Origin::Region => ["new(arena)", "release"],
    }
}
