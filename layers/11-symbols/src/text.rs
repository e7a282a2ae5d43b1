//! Paths, names and numbers, made fit to print.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

/// The path relative to the working directory, if it lies below it.
pub fn display_path(path: &str) -> &str {
    static WORKING_DIRECTORY: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        std::env::current_dir().ok().filter(|directory| directory.parent().is_some())
    });
    WORKING_DIRECTORY
        .as_ref()
        .and_then(|directory| Path::new(path).strip_prefix(directory).ok()?.to_str())
        .unwrap_or(path)
}

/// Escapes control characters, so that a name cannot drive the terminal or forge a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// `1,234,567`
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 byte`, `2 bytes`, `2 processes`
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with(['s', 'h']) => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(number))
}

/// Removes `.` and `..`, which compilers leave in the paths that they record.
pub(crate) fn normalize_path(path: &str) -> String {
    // After a symbolic link, only the file system knows what `..` means.
    if path.starts_with('/')
        && path.contains("/../")
        && let Ok(real) = std::fs::canonicalize(path)
    {
        return real.to_string_lossy().into_owned();
    }
    let mut normal = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            other => normal.push(other),
        }
    }
    normal.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("a\x1b[2J\nb é"), "a\\u{1b}[2J\\nb é");
    }

    #[test]
    fn dots_are_removed_from_paths_that_no_longer_exist() {
        assert_eq!(normalize_path("/gone/build/../src/./a.cpp"), "/gone/src/a.cpp");
        assert_eq!(normalize_path("./csu/../../b.c"), "../b.c");
    }
}
