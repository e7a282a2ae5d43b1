//! Finds debug information that was moved out of a module, by the rules that gdb follows.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use crate::elf::{self, Elf};

const SYSTEM_ROOT: &str = "/usr/lib/debug";

/// The separate debug file of the module at `path`. `binary` is the module, if it can still be read.
pub(crate) fn separate(
    path: &Path,
    build_id: &[u8],
    binary: Option<&Elf>,
) -> Option<(PathBuf, Elf)> {
    by_build_id(build_id).or_else(|| by_link(path, binary?))
}

/// The file into which `dwz` moved what several debug files share.
pub(crate) fn supplementary(path: &Path, debug: &Elf) -> Option<Elf> {
    let (name, build_id) = debug.gnu_debugaltlink().ok()??;
    let beside = path.canonicalize().ok()?.with_file_name(OsStr::from_bytes(name));
    with_build_id(beside, build_id).or_else(|| by_build_id(build_id)).map(|(_, file)| file)
}

fn with_build_id(path: PathBuf, build_id: &[u8]) -> Option<(PathBuf, Elf)> {
    let file = elf::open(&path).ok()?;
    (elf::build_id(&file) == build_id).then_some((path, file))
}

fn by_build_id(build_id: &[u8]) -> Option<(PathBuf, Elf)> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    roots().find_map(|root| {
        with_build_id(root.join(format!(".build-id/{first:02x}/{rest}.debug")), build_id)
    })
}

fn by_link(path: &Path, binary: &Elf) -> Option<(PathBuf, Elf)> {
    let (name, checksum) = binary.gnu_debuglink().ok()??;
    let path = path.canonicalize().ok()?;
    let directory = path.parent()?;
    let below_root = directory.strip_prefix("/").ok()?;
    [directory.to_owned(), directory.join(".debug")]
        .into_iter()
        .chain(roots().map(|root| root.join(below_root)))
        .map(|directory| directory.join(OsStr::from_bytes(name)))
        .filter(|candidate| *candidate != path)
        .find_map(|candidate| match elf::build_id(binary) {
            [] => {
                let file = elf::open(&candidate).ok()?;
                (crc32fast::hash(file.data()) == checksum).then_some((candidate, file))
            }
            build_id => with_build_id(candidate, build_id),
        })
}

/// The directories in `OPNEW_DEBUG_DIRS`, then the system's.
fn roots() -> impl Iterator<Item = PathBuf> {
    let mut roots: Vec<_> =
        std::env::var_os("OPNEW_DEBUG_DIRS").iter().flat_map(std::env::split_paths).collect();
    roots.push(SYSTEM_ROOT.into());
    roots.into_iter()
}
