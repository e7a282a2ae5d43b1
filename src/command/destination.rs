//! An output file, which is replaced only by a complete new one.

use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub struct Destination {
    /// As the user gave it.
    pub name: PathBuf,
    target: Target,
}

enum Target {
    StandardOutput,
    /// A device, a pipe, or a descriptor such as `/dev/stdout`.
    Stream,
    File(PathBuf),
}

impl Destination {
    /// Fails now, and not after a long run, if `name` cannot be written or is one of `inputs`.
    pub fn prepare<'a>(name: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let destination = Self { name: name.to_owned(), target: Target::of(name) };
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        if let Target::File(path) = &destination.target {
            let is_input = inputs
                .into_iter()
                .any(|input| identity(input).is_some_and(|input| Some(input) == identity(path)));
            ensure!(!is_input, "{}: it is also an input", destination.failure());
            ensure!(
                !fs::symlink_metadata(path).is_ok_and(|file| file.is_dir()),
                "{}: it is a directory",
                destination.failure()
            );
            draft_for(path).with_context(|| destination.failure())?;
        }
        Ok(destination)
    }

    /// Fails if one output would replace another.
    pub fn ensure_distinct<'a>(all: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let mut files = HashSet::new();
        for (destination, file) in all.into_iter().filter_map(|one| Some((one, one.file()?))) {
            let is_new = files.insert(std::path::absolute(file)?);
            ensure!(is_new, "{}: it is named for two outputs", destination.failure());
        }
        Ok(())
    }

    /// The regular file that will be replaced, if it is one.
    pub fn file(&self) -> Option<&Path> {
        match &self.target {
            Target::File(path) => Some(path),
            _ => None,
        }
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self.target, Target::StandardOutput) || self.name == Path::new("/dev/stdout")
    }

    pub fn write(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |output: &mut dyn Write| {
            let mut output = BufWriter::new(output);
            contents(&mut output).and_then(|()| output.flush())
        };
        let written = match &self.target {
            Target::StandardOutput => fill(&mut io::stdout().lock()),
            Target::Stream => {
                File::options().append(true).open(&self.name).and_then(|mut file| fill(&mut file))
            }
            Target::File(path) => draft_for(path).and_then(|mut draft| {
                fill(draft.as_file_mut())?;
                Ok(draft.persist(path).map(drop)?)
            }),
        };
        unless_reader_left(written).with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        cannot_write(&self.name)
    }
}

impl Target {
    fn of(name: &Path) -> Self {
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
            .iter()
            .any(|start| name.starts_with(start));
        match fs::metadata(name) {
            _ if name == Path::new("-") => Self::StandardOutput,
            Ok(file) if is_descriptor || !(file.is_file() || file.is_dir()) => Self::Stream,
            Ok(file) if file.is_file() => {
                Self::File(name.canonicalize().unwrap_or(name.to_owned()))
            }
            _ => Self::File(name.to_owned()),
        }
    }
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {path:?}")
}

/// `opnew report | head` is no failure.
pub fn unless_reader_left(written: io::Result<()>) -> io::Result<()> {
    written.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

fn draft_for(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    let existing =
        fs::metadata(path).ok().filter(|file| file.is_file()).map(|file| file.permissions());
    let permissions = existing.unwrap_or(Permissions::from_mode(0o666));
    tempfile::Builder::new()
        .prefix(".opnew-")
        .permissions(permissions)
        .tempfile_in(folder)
        // The library's message would name the draft, of which the user knows nothing.
        .map_err(|error| {
            fs::metadata(Path::new(".").join(folder)).err().unwrap_or(error.kind().into())
        })
}
