//! The lines of the program's source files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use crate::Frame;

/// Debug information can name any file, and no source file is larger than this.
const MAX_FILE_SIZE: u64 = 64 << 20;

/// Reads each file once.
#[derive(Default)]
pub struct Sources(RefCell<HashMap<Arc<str>, Vec<Rc<str>>>>);

impl Sources {
    /// The text of the frame's line, if its file can be read.
    pub fn line(&self, frame: &Frame) -> Option<Rc<str>> {
        let (file, index) = (frame.file.as_ref()?, frame.line?.checked_sub(1)?);
        let mut files = self.0.borrow_mut();
        let lines = files
            .entry(file.clone())
            .or_insert_with(|| read(Path::new(&**file)).unwrap_or_default());
        lines.get(index as usize).filter(|line| !line.trim().is_empty()).cloned()
    }
}

fn read(path: &Path) -> Option<Vec<Rc<str>>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_SIZE)?;
    Some(read_text(path).ok()?.lines().map(Rc::from).collect())
}

/// A text file with any byte-order mark and line endings, as UTF-8 with `\n`.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.replace("\r\n", "\n").replace('\r', "\n"))
}
