//! The tools that opnew is measured against, installed from package registries on first use.
//!
//! They are kept in `$OPNEW_PEERS`, by default `~/.cache/opnew-peers`. conda-forge has the newest
//! builds; without `micromamba`, Debian's older ones stand in.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::packages::{attempt, find, provide};
use crate::{Run, Toolchain, cache};

/// Something to compare with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// A library to preload.
    Jemalloc,
    /// A library to preload.
    Gperftools,
    /// A library to preload.
    Snmalloc,
    /// A library to preload.
    Mimalloc,
    /// A program.
    Valgrind,
    /// A program.
    Heaptrack,
    /// A directory for `LD_LIBRARY_PATH`, with the newest libgcc_s and libstdc++.
    NewestGcc,
}

impl Peer {
    /// The peers that replace `malloc` and `operator new`.
    pub const ALLOCATORS: [Self; 4] =
        [Self::Jemalloc, Self::Gperftools, Self::Snmalloc, Self::Mimalloc];

    /// The name in tables and after `--with`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Where the peer is. One that cannot be installed is left out, with a notice that says why.
    pub fn path(self) -> Option<PathBuf> {
        let home = home();
        fs::create_dir_all(home.join("alloc")).expect("the peers' directory is writable");
        let _lock = cache::lock(&home);
        self.install(&home).inspect_err(|why| eprintln!("{} is left out: {why}", self.name())).ok()
    }

    fn install(self, home: &Path) -> Result<PathBuf, String> {
        let runtime = |file| conda(&home.join("gcc"), &["libgcc", "libstdcxx", "gperftools"], file);
        let tool = |name: &str| {
            conda(&home.join("tools"), &["valgrind", "heaptrack"], &format!("bin/{name}"))
                .or_else(|_| provide(name, || find(&[name])))
        };
        match self {
            Self::Jemalloc => debian_library("libjemalloc2", "libjemalloc.so.2"),
            Self::Gperftools => runtime("lib/libtcmalloc_minimal.so")
                .or_else(|_| debian_library("libtcmalloc-minimal4", "libtcmalloc_minimal.so.4")),
            Self::Snmalloc => from_crate(home, "snmalloc.so", SNMALLOC),
            Self::Mimalloc => from_crate(home, "mimalloc.so", MIMALLOC),
            Self::Valgrind | Self::Heaptrack => tool(&self.name()),
            Self::NewestGcc => runtime("lib"),
        }
    }
}

fn home() -> PathBuf {
    let cache = || {
        env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")))
    };
    let chosen = env::var_os("OPNEW_PEERS").map(PathBuf::from);
    chosen.or_else(|| Some(cache()?.join("opnew-peers"))).expect("HOME or OPNEW_PEERS is set")
}

fn conda(prefix: &Path, packages: &[&str], file: &str) -> Result<PathBuf, String> {
    let path = prefix.join(file);
    if !path.exists() {
        let micromamba = find(&["micromamba"]).ok_or("install micromamba")?;
        eprintln!("installing {}", packages.join(", "));
        attempt(
            &Run::new(micromamba)
                .args(["create", "-y", "-q", "-c", "conda-forge", "-p"])
                .arg(prefix)
                .args(packages),
        )?;
    }
    Ok(path)
}

fn debian_library(package: &str, file: &str) -> Result<PathBuf, String> {
    let dirs = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];
    provide(package, || dirs.iter().map(|dir| Path::new(dir).join(file)).find(|path| path.exists()))
}

// Packaged builds of these two are old or do not replace `malloc`, so their makers' crates are compiled.
const MANIFEST: &str = r#"[package]
name = "peers"
edition = "2024"
[workspace]
[dependencies]
libmimalloc-sys = "3"
snmalloc-sys = "0.7"
"#;
const OPTIMIZED_LIBRARY: &str = "-O3 -DNDEBUG -shared -fPIC -pthread -fvisibility=hidden -ftls-model=initial-exec -fno-builtin-malloc";
const MIMALLOC: &str =
    "-std=c++17 -DMI_BUILD_RELEASE -DMI_MALLOC_OVERRIDE -DMI_SHARED_LIB -DMI_SHARED_LIB_EXPORT
    -Ivendor/libmimalloc-sys/mimalloc/include -x c++ vendor/libmimalloc-sys/mimalloc/src/static.c";
const SNMALLOC: &str = r#"-std=c++20 -mcx16 -mprfchw -DSNMALLOC_HAS_LINUX_FUTEX_H -DSNMALLOC_PLATFORM_HAS_GETENTROPY
    -DSNMALLOC_USE_PTHREAD_DESTRUCTORS -DSNMALLOC_USE_WAIT_ON_ADDRESS=1
    -DSNMALLOC_EXPORT=__attribute__((visibility("default"))) -Ivendor/snmalloc-sys/upstream/src
    vendor/snmalloc-sys/upstream/src/snmalloc/override/malloc.cc
    vendor/snmalloc-sys/upstream/src/snmalloc/override/new.cc"#;

fn from_crate(home: &Path, file: &str, recipe: &str) -> Result<PathBuf, String> {
    let library = home.join("alloc").join(file);
    if !library.exists() {
        eprintln!("building {file}");
        let crates = home.join("crates");
        fs::create_dir_all(crates.join("src"))
            .and_then(|()| fs::write(crates.join("src/lib.rs"), ""))
            .and_then(|()| fs::write(crates.join("Cargo.toml"), MANIFEST))
            .map_err(|error| format!("{}: {error}", crates.display()))?;
        attempt(&Run::new(env!("CARGO")).dir(&crates).args(["vendor", "-q", "vendor"]))?;
        let flags = OPTIMIZED_LIBRARY.split_whitespace().chain(recipe.split_whitespace());
        attempt(&Run::new(Toolchain::Gcc.cxx()).dir(&crates).args(flags).arg("-o").arg(&library))?;
    }
    Ok(library)
}
