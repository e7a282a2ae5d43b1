//! Turns a record's tree of return addresses into a profile's tree of named calls.

use crate::merge::Builder;
use crate::stored::{Call, CallId, Frame, ModuleId, Node, NodeId, Owner};
use opnew_format::{Location, ModuleNumber, StackEntry, StackId};
use opnew_reader::Record;
use opnew_symbols::{Address, Symbolizer};
use rustc_hash::FxHashMap;

/// What is known of addresses, for all processes of a run.
pub(super) struct Resolver {
    pub symbolizer: Symbolizer,
    calls: FxHashMap<Address, Resolved>,
    modules: FxHashMap<opnew_symbols::ModuleId, ModuleId>,
}

#[derive(Clone, Copy)]
struct Resolved {
    /// `None` for a call within opnew.
    call: Option<CallId>,
    is_main: bool,
}

impl Resolver {
    pub fn new() -> Self {
        Self {
            symbolizer: Symbolizer::without_runtime_lines(),
            calls: FxHashMap::default(),
            modules: FxHashMap::default(),
        }
    }

    pub fn stacks_of<'a>(&mut self, record: &'a Record, builder: &mut Builder) -> Stacks<'a> {
        let mut modules = FxHashMap::default();
        for module in record.modules.iter().filter(|module| !module.is_runtime) {
            let id = self.symbolizer.module(&module.path, &module.build_id);
            self.modules
                .insert(id, builder.module(&module.path.to_string_lossy(), &module.build_id));
            modules.insert(module.number, id);
        }
        Stacks {
            record,
            modules,
            nodes: vec![None; record.stack_entries().len()],
            pending: Vec::new(),
        }
    }

    fn resolve(&mut self, address: Address, builder: &mut Builder) -> Resolved {
        *self.calls.entry(address).or_insert_with(|| {
            let frames = self.symbolizer.stack([address]);
            let call = frames.first().map(|innermost| Call {
                module: address.module.map(|id| self.modules[&id]),
                offset: innermost.offset,
                frames: frames.iter().map(|frame| stored_frame(frame, builder)).collect(),
            });
            let is_main =
                frames.last().is_some_and(|frame| frame.symbol.as_deref() == Some("main"));
            Resolved { call: call.map(|call| builder.call(call)), is_main }
        })
    }
}

fn stored_frame(frame: &opnew_symbols::Frame, builder: &mut Builder) -> Frame {
    Frame {
        function: frame.function.as_deref().map(|name| builder.text(name)),
        file: frame.file.as_deref().map(|path| builder.text(path)),
        line: frame.line,
        column: frame.column,
        owner: match (frame.own, frame.is_runtime()) {
            (true, _) => Owner::Program,
            (false, false) => Owner::Library,
            (false, true) => Owner::Runtime,
        },
    }
}

/// The stacks of one record.
pub(super) struct Stacks<'a> {
    pub record: &'a Record,
    modules: FxHashMap<ModuleNumber, opnew_symbols::ModuleId>,
    /// For each of the record's stack entries, what it became, once that is known.
    nodes: Vec<Option<Option<NodeId>>>,
    pending: Vec<(usize, Option<CallId>)>,
}

impl Stacks<'_> {
    /// `None` for an address in opnew's own library.
    pub fn address(&self, location: Location) -> Option<Address> {
        match self.record.resolve(location) {
            Some((module, offset)) => {
                Some(Address { module: Some(*self.modules.get(&module.number)?), offset })
            }
            None => Some(Address { module: None, offset: location.address() as u64 }),
        }
    }

    /// The innermost return address of a stack that is not opnew's.
    pub fn innermost(&self, stack: StackId) -> Option<Address> {
        std::iter::successors(self.find(stack), |(_, entry)| self.find(entry.caller))
            .find_map(|(_, entry)| self.address(entry.return_address))
    }

    /// Resolves from the inside out, and so never looks at what lies below `main`.
    pub fn node(
        &mut self,
        stack: StackId,
        resolver: &mut Resolver,
        builder: &mut Builder,
    ) -> Option<NodeId> {
        let mut node = None;
        let mut next = self.find(stack);
        while let Some((position, entry)) = next {
            if let Some(known) = self.nodes[position] {
                node = known;
                break;
            }
            let resolved = self
                .address(entry.return_address)
                .map(|address| resolver.resolve(address, builder));
            self.pending.push((position, resolved.and_then(|resolved| resolved.call)));
            next = if resolved.is_some_and(|resolved| resolved.is_main) {
                None
            } else {
                self.find(entry.caller)
            };
        }
        while let Some((position, call)) = self.pending.pop() {
            node = call.map(|call| builder.node(Node { caller: node, call })).or(node);
            self.nodes[position] = Some(node);
        }
        node
    }

    fn find(&self, stack: StackId) -> Option<(usize, StackEntry)> {
        let entries = self.record.stack_entries();
        // A process that was not forked has published nearly every id from 1 on.
        let guess = (stack.get() as usize).checked_sub(1)?;
        let position = match entries.get(guess) {
            Some(entry) if entry.id == stack => guess,
            _ => entries.binary_search_by_key(&stack, |entry| entry.id).ok()?,
        };
        Some((position, entries[position]))
    }
}
