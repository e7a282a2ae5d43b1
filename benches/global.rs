//! Races `opnew::Global` against the system allocator, alone and with each peer preloaded.
//!
//! `cargo bench --bench global -- [--with PEER,...] [--rounds N] [--scale X]`

use opnew_testkit::Run;
use opnew_testkit::bench::{Options, compare_under_loads};
use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::LazyLock;
use std::{env, thread};

const SWITCH: &CStr = c"BENCH_USES_GLOBAL";
const WORK: &str = "work";
const ROUNDS: f64 = 150.0;

// SAFETY: nothing here changes the environment. `env::var` would allocate.
static USES_GLOBAL: LazyLock<bool> =
    LazyLock::new(|| !unsafe { libc::getenv(SWITCH.as_ptr()) }.is_null());

/// One program for every contender, so that all run the same code.
struct Either;

#[global_allocator]
static HEAP: Either = Either;

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        unsafe fn $method(&self, $($argument: $type),*) $(-> $result)? {
            // SAFETY: the caller's promise, and the choice never changes.
            unsafe {
                if *USES_GLOBAL { opnew::Global.$method($($argument),*) } else { System.$method($($argument),*) }
            }
        }
    )*};
}

// SAFETY: every call goes to one allocator.
unsafe impl GlobalAlloc for Either {
    forward! {
        alloc(layout: Layout) -> *mut u8;
        alloc_zeroed(layout: Layout) -> *mut u8;
        realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8;
        dealloc(block: *mut u8, layout: Layout);
    }
}

/// An index of words is built, copied and dropped.
fn index_words(random: &mut fastrand::Rng) -> usize {
    let mut index = BTreeMap::<String, Vec<String>>::new();
    for _ in 0..4000 {
        let key = format!("{}/component/name", random.usize(..1000));
        let line = "x".repeat(random.usize(8..108)) + &key;
        index.entry(key).or_default().push(line);
    }
    std::hint::black_box(index.clone()).values().flatten().map(String::len).sum()
}

fn work(share: f64, threads: u64) -> usize {
    let one_thread = move |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..(ROUNDS * share).ceil() as usize).map(|_| index_words(&mut random)).sum::<usize>()
    };
    let others: Vec<_> = (1..threads).map(|seed| thread::spawn(move || one_thread(seed))).collect();
    let own = one_thread(0);
    assert_eq!(opnew::usage().mapped > 0, *USES_GLOBAL);
    own + others.into_iter().map(|other| other.join().unwrap()).sum::<usize>()
}

fn main() {
    if let [_, word, share, threads] = &env::args().collect::<Vec<_>>()[..]
        && word == WORK
    {
        return println!("{}", work(share.parse().unwrap(), threads.parse().unwrap()));
    }
    let options = Options::from_args();
    let plain = Run::new(env::current_exe().unwrap());
    let global = plain.clone().env(SWITCH.to_str().unwrap(), "1");
    let table = compare_under_loads(plain, WORK, vec![("opnew::Global".into(), global)], &options);
    println!("## Rust's global allocator\n\n{table}");
}
