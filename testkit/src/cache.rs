//! Makes a file once, and again only when what it was made from has changed.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::paths::kept_dir;

pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Keeps other threads and processes out of `dir` until the result is dropped.
pub(crate) fn lock(dir: &Path) -> File {
    let file = File::create(dir.join(".lock")).expect("the cache is writable");
    file.lock().expect("the cache can be locked");
    file
}

/// The file `name` as `recipe` makes it. `make` writes the path it is given and returns the files it read.
pub(crate) fn made(
    name: &str,
    recipe: impl Hash,
    make: impl FnOnce(&Path) -> Vec<PathBuf>,
) -> PathBuf {
    let dir = kept_dir(format!("{:016x}", digest((name, recipe))));
    let _lock = lock(&dir);
    let (product, stamp) = (dir.join(name), dir.join(".inputs"));
    if !product.exists() || !is_current(&stamp) {
        // Another test may be running the old file, so it is replaced and never rewritten.
        let draft = dir.join(format!("new-{name}"));
        let inputs = make(&draft);
        fs::rename(&draft, &product).expect("the recipe wrote its product");
        fs::write(&stamp, describe(inputs)).expect("the cache is writable");
    }
    product
}

fn is_current(stamp: &Path) -> bool {
    fs::read_to_string(stamp).is_ok_and(|recorded| {
        let inputs = recorded.lines().filter_map(|line| line.split_once(' '));
        describe(inputs.map(|(_, path)| PathBuf::from(path))) == recorded
    })
}

fn describe(inputs: impl IntoIterator<Item = PathBuf>) -> String {
    let line =
        |path: PathBuf| format!("{:016x} {}\n", digest(fs::read(&path).ok()), path.display());
    inputs.into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_remade_only_when_an_input_changes() {
        let dir = crate::scratch();
        let input = dir.path().join("an input");
        let mut times_made = 0;
        for text in ["one", "one", "two"] {
            fs::write(&input, text).unwrap();
            let product = made("copy", &input, |product| {
                times_made += 1;
                fs::copy(&input, product).unwrap();
                vec![input.clone()]
            });
            assert_eq!(fs::read_to_string(product).unwrap(), text);
        }
        assert_eq!(times_made, 2);
    }
}
