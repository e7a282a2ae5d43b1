//! Resolves stacks, remembering every address, name and path that it has seen.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::demangle::without_clone_suffix;
use crate::module::Module;
use crate::text::normalize_path;
use crate::{Frame, Stack, demangle, demangle_type, hides_operator_new, origin};

/// A module that a [`Symbolizer`] knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleId(u32);

/// A place in a module, the same in every process that loads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    /// `None` for memory outside any module, such as generated code.
    pub module: Option<ModuleId>,
    /// The address at run time, less the module's load bias.
    pub offset: u64,
}

/// Resolves addresses. The files that it opens stay mapped until the process exits.
#[derive(Default)]
pub struct Symbolizer {
    modules: Vec<Module>,
    ids: FxHashMap<(PathBuf, Vec<u8>), ModuleId>,
    frames: FxHashMap<Address, Stack>,
    names: Names,
    skips_runtime_lines: bool,
    private_operators: FxHashMap<PathBuf, bool>,
    pub(crate) sources: crate::Sources,
}

impl Symbolizer {
    /// One that names the functions of the C and C++ libraries, but not their lines. Unpacking the
    /// debug information of libc alone takes 50 ms and 40 MiB.
    pub fn without_runtime_lines() -> Self {
        Self { skips_runtime_lines: true, ..Self::default() }
    }

    /// Registers a module without opening it. An empty `build_id` accepts any file at `path`.
    pub fn module(&mut self, path: &Path, build_id: &[u8]) -> ModuleId {
        *self.ids.entry((path.to_owned(), build_id.to_owned())).or_insert_with(|| {
            let is_skipped =
                self.skips_runtime_lines && origin::is_runtime_library(&path.to_string_lossy());
            self.modules.push(Module::new(path, build_id, !is_skipped));
            ModuleId(self.modules.len() as u32 - 1)
        })
    }

    /// Resolves return addresses, innermost first. The stack ends at `main`.
    pub fn stack(&mut self, return_addresses: impl IntoIterator<Item = Address>) -> Stack {
        self.resolve(return_addresses.into_iter().map(call_before))
    }

    /// Like [`Self::stack`], where the first address is that of an interrupted instruction.
    pub fn fault_stack(&mut self, addresses: impl IntoIterator<Item = Address>) -> Stack {
        let mut addresses = addresses.into_iter();
        self.resolve(addresses.next().into_iter().chain(addresses.map(call_before)))
    }

    /// The class of an object whose first word is `vtable`, or `None` if that is no vtable pointer.
    pub fn class_of_vtable(&self, vtable: Address) -> Option<String> {
        self.module_of(vtable)?.class_name(vtable.offset).map(demangle_type)
    }

    /// The name of the static variable, or the function, that covers `address`.
    pub fn variable(&self, address: Address) -> Option<String> {
        self.module_of(address)?.symbol(address.offset).map(|symbol| demangle(symbol.name))
    }

    /// As [`hides_operator_new`], which reads each file only once.
    pub fn hides_operator_new(&mut self, module: &Path) -> bool {
        *self.private_operators.entry(module.into()).or_insert_with(|| hides_operator_new(module))
    }

    /// One line for each module that was needed but is missing or has changed.
    pub fn problems(&self) -> Vec<String> {
        self.modules.iter().filter_map(Module::problem).collect()
    }

    pub(crate) fn module_of(&self, address: Address) -> Option<&Module> {
        address.module.map(|ModuleId(index)| &self.modules[index as usize])
    }

    fn resolve(&mut self, instructions: impl Iterator<Item = Address>) -> Stack {
        let mut stack = Stack::with_capacity(instructions.size_hint().0);
        for address in instructions {
            let frames = self.frames.entry(address).or_insert_with(|| match address.module {
                Some(ModuleId(index)) => {
                    self.names.frames(&self.modules[index as usize], address.offset)
                }
                None => vec![Arc::new(Frame { offset: address.offset, ..Frame::default() })],
            });
            stack.extend_from_slice(frames);
            // What lies below is the same in every stack, and naming it means reading libc's debug file.
            if frames.last().is_some_and(|frame| frame.symbol.as_deref().is_some_and(is_outermost))
            {
                break;
            }
        }
        stack
    }
}

/// `main`; or, in a stripped program and before `main`, the function that calls it.
fn is_outermost(symbol: &str) -> bool {
    symbol == "main" || symbol.starts_with("__libc_start_")
}

/// A return address may already belong to the next line or function.
fn call_before(address: Address) -> Address {
    Address { offset: address.offset.saturating_sub(1), ..address }
}

/// Demangled names and tidied paths, by their raw text.
#[derive(Default)]
struct Names {
    functions: FxHashMap<Arc<str>, Arc<str>>,
    files: FxHashMap<Box<str>, Arc<str>>,
}

impl Names {
    fn frames(&mut self, module: &Module, offset: u64) -> Stack {
        if origin::is_opnew_library(&module.name) || module.is_opnew_entry(offset) {
            return Stack::new();
        }
        let calls = module.calls(offset);
        let mut frames = Stack::with_capacity(calls.len());
        for (index, call) in calls.iter().enumerate() {
            let (symbol, function) = call.name.as_deref().map(|name| self.function(name)).unzip();
            match function.as_deref() {
                Some(name) if origin::is_opnew_interface(name) => continue,
                Some(name) if origin::is_in_linked_copy(name) && module.links_opnew() => {
                    // Whatever was inlined into the allocator is part of it.
                    frames.clear();
                    continue;
                }
                _ => {}
            }
            let mut frame = Frame {
                function,
                symbol,
                file: call.file.map(|file| self.file(file)),
                line: call.line,
                column: call.column.filter(|&column| column > 0),
                module: Some(module.name.clone()),
                offset,
                inlined: index + 1 < calls.len(),
                own: false,
            };
            frame.own = origin::is_own(&frame);
            frames.push(Arc::new(frame));
        }
        frames
    }

    fn function(&mut self, raw: &str) -> (Arc<str>, Arc<str>) {
        let symbol = without_clone_suffix(raw);
        if let Some((symbol, function)) = self.functions.get_key_value(symbol) {
            return (symbol.clone(), function.clone());
        }
        let names: (Arc<str>, Arc<str>) = (symbol.into(), demangle(symbol).into());
        self.functions.insert(names.0.clone(), names.1.clone());
        names
    }

    fn file(&mut self, raw: &str) -> Arc<str> {
        match self.files.get(raw) {
            Some(path) => path.clone(),
            None => self.files.entry(raw.into()).or_insert(normalize_path(raw).into()).clone(),
        }
    }
}
