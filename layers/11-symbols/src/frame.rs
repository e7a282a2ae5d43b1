//! One call in a stack.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::{display_path, printable, shorten};

/// Frames, innermost first, with inlined calls expanded and opnew's own left out.
pub type Stack = Vec<Arc<Frame>>;

/// One call in a stack. What is unknown is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Frame {
    /// The demangled name, in full.
    pub function: Option<Arc<str>>,
    /// The name as the linker knows it.
    #[serde(skip)]
    pub symbol: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// The path of the executable or shared library.
    pub module: Option<Arc<str>>,
    /// The address within the module, as `addr2line` takes it.
    pub offset: u64,
    /// Whether this call was inlined into the next frame.
    #[serde(skip)]
    pub inlined: bool,
    /// Whether this is the program's code rather than a system library's or header's.
    #[serde(skip)]
    pub own: bool,
}

impl Frame {
    /// `src/scene.cpp:41:3`, or `libfoo.so+0x1a2b` without line information.
    pub fn location(&self) -> String {
        let text = match (&self.file, self.line, self.column, &self.module) {
            (Some(file), Some(line), Some(column), _) => {
                format!("{}:{line}:{column}", display_path(file))
            }
            (Some(file), Some(line), None, _) => format!("{}:{line}", display_path(file)),
            (Some(file), None, ..) => display_path(file).to_owned(),
            (None, .., Some(module)) => {
                format!("{}+{:#x}", module.rsplit('/').next().unwrap_or(module), self.offset)
            }
            (None, .., None) => format!("{:#x}", self.offset),
        };
        printable(&text).into_owned()
    }

    /// Whether this is the C or C++ library, also where its templates were instantiated elsewhere.
    pub fn is_runtime(&self) -> bool {
        crate::origin::is_runtime(self)
    }

    /// Whether the name of the function, file or module contains `text`.
    pub fn mentions(&self, text: &str) -> bool {
        [&self.function, &self.file, &self.module]
            .into_iter()
            .flatten()
            .any(|name| name.contains(text))
    }

    /// The function's name without the noise of the standard library's templates.
    pub fn short_function(&self) -> Option<String> {
        self.function.as_deref().map(|name| printable(&shorten(name)).into_owned())
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.short_function() {
            Some(function) => write!(f, "{function} at {}", self.location()),
            None => f.write_str(&self.location()),
        }
    }
}

/// The frame to blame: the innermost of the program's own, or else of any library but the runtime.
pub fn first_own(stack: &[Arc<Frame>]) -> Option<&Arc<Frame>> {
    stack.get(blamed_depth(stack))
}

/// Where in the stack [`first_own`] is.
pub fn blamed_depth(stack: &[Arc<Frame>]) -> usize {
    let first = |wanted: fn(&Frame) -> bool| stack.iter().position(|frame| wanted(frame));
    first(|frame| frame.own).or_else(|| first(|frame| !frame.is_runtime())).unwrap_or(0)
}
