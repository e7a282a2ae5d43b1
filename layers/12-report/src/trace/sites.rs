//! What a traced stack says about its events.

use crate::analysis::short_name;
use crate::collect::allocated_type;
use opnew_format::StackId;
use opnew_reader::Record;
use opnew_symbols::{Address, Stack, Symbolizer, Written, display_path, first_own, printable};

pub(super) struct Site {
    /// `demo.cpp:12 in main`
    pub place: String,
    pub stack: Stack,
    call: Option<Address>,
}

/// What precedes the elements of an array whose class has a destructor.
#[derive(Clone, Copy)]
pub(super) struct Cookie {
    pub size: u64,
    pub length: u64,
}

impl Cookie {
    /// The size of an element, if this cookie fits a block of `bytes`.
    pub fn element_size(self, bytes: u64) -> Option<u64> {
        let rest = bytes.checked_sub(self.size)?;
        let element = rest
            .checked_div(self.length)
            .filter(|&element| element > 0 && element * self.length == rest)?;
        // A cookie is longer than a word only to keep the elements aligned.
        (self.size == 8 || element.is_multiple_of(self.size)).then_some(element)
    }
}

impl Site {
    pub fn new(record: &Record, stack: StackId, symbolizer: &mut Symbolizer) -> Self {
        let address = |location| match record.resolve(location) {
            Some((module, offset)) => {
                Address { module: Some(symbolizer.module(&module.path, &module.build_id)), offset }
            }
            None => Address { module: None, offset: location.address() as u64 },
        };
        let addresses: Vec<_> = record.stack(stack).into_iter().map(address).collect();
        let call = addresses.first().copied();
        let stack = symbolizer.stack(addresses);
        let place = first_own(&stack).map_or("an unknown place".to_owned(), |frame| {
            let line = frame
                .file
                .as_deref()
                .zip(frame.line)
                .map(|(file, line)| format!("{}:{line}", printable(display_path(file))));
            let location = line.unwrap_or_else(|| frame.location());
            frame
                .short_function()
                .map(|function| format!("{location} in {function}"))
                .unwrap_or(location)
        });
        Self { place, stack, call }
    }

    /// Whether any function, file or module of the stack has `text` in its name.
    pub fn passes_through(&self, text: &str) -> bool {
        let mut names = self
            .stack
            .iter()
            .flat_map(|frame| [&frame.function, &frame.file, &frame.module])
            .flatten();
        names.any(|name| name.contains(text))
    }

    /// The type that an `operator new` was called for.
    pub fn built_type(&self, symbolizer: &mut Symbolizer) -> Option<String> {
        let frames = self.stack.iter().take_while(|frame| frame.is_runtime());
        let name =
            allocated_type(frames.map(|frame| (frame.function.as_deref(), frame.line.is_some())))
                .map(str::to_owned)
                .or_else(|| symbolizer.type_built_after(self.call?).map(Written::into_name))?;
        Some(short_name(&name))
    }

    /// The cookie that the code after an `operator new[]` is about to write.
    pub fn cookie(&self, symbolizer: &mut Symbolizer) -> Option<Cookie> {
        symbolizer.cookie_stored_after(self.call?).map(|(size, length)| Cookie { size, length })
    }
}
