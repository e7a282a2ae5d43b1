//! What the recorder writes in this process and in a fork of it is what the reader finds.

use opnew_format::Kind;
use opnew_reader::{RecordDirectory, SharedRoot, is_in_use};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const NUMBER: Kind = Kind(0x1000);
/// Enough to need several mappings.
const ENTRIES: u64 = 200_000;

#[test]
fn entries_stacks_and_the_root_reach_the_reader() {
    let directory = RecordDirectory::create().unwrap();
    let (name, value) = directory.variable();
    // SAFETY: this is the only test in its process.
    unsafe { std::env::set_var(name, value) };

    let recorder = opnew_record::current();
    let stack = opnew_record::capture();
    let addresses: Vec<usize> = opnew_record::frames(stack).collect();
    assert!(addresses.len() > 3);
    assert_eq!(opnew_record::intern(&addresses), stack);
    assert_ne!(opnew_record::intern(&addresses[1..]), stack);
    recorder.publish(stack);
    for number in 0..ENTRIES {
        *recorder.append::<u64>(NUMBER, &[b"ta", b"il"], |_| ()).unwrap() = number;
    }

    // SAFETY: the child only uses the recorder, which needs no fork handler, and kills itself.
    unsafe {
        if libc::fork() == 0 {
            opnew_record::current().publish(stack);
            libc::raise(libc::SIGKILL);
        }
        libc::wait(std::ptr::null_mut());
    }

    let paths = directory.paths().unwrap();
    SharedRoot::<AtomicU64>::open(&paths[0]).unwrap().store(7, Relaxed);
    assert_eq!(recorder.root::<AtomicU64>().load(Relaxed), 7);
    assert_eq!([&paths[0], &paths[1]].map(|path| is_in_use(path).unwrap()), [true, false]);

    let [parent, child] = &directory.read_all().unwrap()[..] else {
        panic!("expected two records")
    };
    assert!(parent.entries::<u64>(NUMBER).eq((0..ENTRIES).map(|number| (number, &b"tail"[..]))));
    assert_eq!(child.entries::<u64>(NUMBER).count(), 0);
    assert_eq!((parent.process.forked, child.process.forked), (false, true));
    assert_eq!(child.process.parent_pid, std::process::id());
    assert!(std::env::args_os().eq(parent.process.arguments.iter().cloned()));
    for record in [parent, child] {
        let frames = record.stack(stack);
        assert!(frames.iter().map(|location| location.address()).eq(addresses.iter().copied()));
        let (module, _) = record.resolve(frames[0]).unwrap();
        assert_eq!(module.path, std::env::current_exe().unwrap());
        assert_eq!(module.path, record.process.executable);
        assert!(!module.build_id.is_empty());
    }
}
