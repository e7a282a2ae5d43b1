//! Programs in which a preloaded library would not take effect.

use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Sym};
use object::{LittleEndian as LE, ReadCache, ReadRef};
use opnew_abi::is_rivals_call;
use rustix::process::{getgid, getuid};
use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Static,
    Privileged,
    OtherArchitecture,
    OtherLibc,
    Sanitizer,
    OtherAllocator,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Static => {
                "it is statically linked, so nothing can be preloaded; \
                 link it dynamically, or with libopnew.a"
            }
            Self::Privileged => {
                "it is set-uid, set-gid or has capabilities, so the loader ignores LD_PRELOAD; \
                 run a plain copy, or link it with -lopnew"
            }
            Self::OtherArchitecture => "it is built for another architecture; build it for x86-64",
            Self::OtherLibc => "it is built for musl; build it for glibc",
            Self::Sanitizer => {
                "it is built with a sanitizer, which needs its own allocator; \
                 build it without -fsanitize"
            }
            Self::OtherAllocator => {
                "it hands blocks to jemalloc, mimalloc or gperftools by their own calls; \
                 build it without that allocator"
            }
        })
    }
}

pub fn find(program: &Path) -> Option<Obstacle> {
    // The kernel follows this many `#!` lines.
    inspect(program, 5)
}

fn inspect(path: &Path, scripts_left: u32) -> Option<Obstacle> {
    if !path.is_file() {
        return None;
    }
    let Ok(file) = File::open(path) else { return privileged(path) };
    let data = &ReadCache::new(file);
    let start = data.read_bytes_at(0, data.len().ok()?.min(256)).ok()?;
    if let Some(line) = start.strip_prefix(b"#!") {
        let interpreter = line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty())?;
        return inspect(Path::new(OsStr::from_bytes(interpreter)), scripts_left.checked_sub(1)?);
    }
    if !start.starts_with(&elf::ELFMAG) {
        return None;
    }
    match FileHeader64::<LE>::parse(data) {
        Ok(header) if header.e_machine(LE) == elf::EM_X86_64 => linkage(header, data)
            .or_else(|| privileged(path))
            .or_else(|| own_allocator(header, data)),
        _ => Some(Obstacle::OtherArchitecture),
    }
}

fn privileged(path: &Path) -> Option<Obstacle> {
    let file = path.metadata().ok()?;
    let has_capabilities =
        rustix::fs::getxattr(path, "security.capability", &mut [0u8; 32]).is_ok();
    let gains = file.mode() & libc::S_ISUID != 0 && file.uid() != getuid().as_raw()
        || file.mode() & libc::S_ISGID != 0 && file.gid() != getgid().as_raw()
        || has_capabilities && !getuid().is_root();
    gains.then_some(Obstacle::Privileged)
}

fn linkage(header: &FileHeader64<LE>, data: &ReadCache<File>) -> Option<Obstacle> {
    let segments = header.program_headers(LE, data).ok()?;
    if let Some(loader) = segments.iter().find_map(|segment| segment.interpreter(LE, data).ok()?) {
        return String::from_utf8_lossy(loader).contains("ld-musl").then_some(Obstacle::OtherLibc);
    }
    // The loader itself names no loader, and does preload.
    let dynamic = segments.iter().find_map(|segment| segment.dynamic(LE, data).ok()?);
    let is_loader =
        dynamic.into_iter().flatten().any(|entry| entry.tag32(LE) == Some(elf::DT_SONAME));
    (!is_loader).then_some(Obstacle::Static)
}

fn own_allocator(header: &FileHeader64<LE>, data: &ReadCache<File>) -> Option<Obstacle> {
    const ENTRY_POINTS: [&[u8]; 5] =
        [b"__asan_init", b"__hwasan_init", b"__lsan_init", b"__msan_init", b"__tsan_init"];
    let sections = header.sections(LE, data).ok()?;
    let symbols = sections.symbols(LE, data, elf::SHT_DYNSYM).ok()?;
    let names = sections.section(symbols.string_section()).ok()?;
    let names = object::read::elf::SectionHeader::data(names, LE, data).ok()?;
    let name_at = |offset: usize| names.get(offset..)?.split(|&byte| byte == 0).next();
    let instrumented = symbols
        .iter()
        .filter(|symbol| !(symbol.is_weak() && symbol.is_undefined(LE)))
        .filter_map(|symbol| name_at(symbol.st_name(LE) as usize))
        .any(|name| ENTRY_POINTS.contains(&name));
    // LeakSanitizer instruments nothing: only its library gives it away.
    let (dynamic, _) = sections.dynamic(LE, data).ok()??;
    let needs = |libraries: &[&[u8]]| {
        dynamic
            .iter()
            .filter(|entry| entry.tag32(LE) == Some(elf::DT_NEEDED))
            .filter_map(|entry| name_at(entry.d_val(LE) as usize))
            .any(|name| libraries.iter().any(|library| name.starts_with(library)))
    };
    if instrumented || needs(&[b"liblsan.", b"libasan."]) {
        return Some(Obstacle::Sanitizer);
    }
    let imports = symbols.iter().filter(|symbol| symbol.is_undefined(LE));
    let calls_rival = needs(&[b"libjemalloc", b"libmimalloc", b"libtcmalloc"])
        && imports.filter_map(|symbol| name_at(symbol.st_name(LE) as usize)).any(is_rivals_call);
    calls_rival.then_some(Obstacle::OtherAllocator)
}
