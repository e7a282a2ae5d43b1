//! One workload through every way of using opnew, at two sizes and with few and many threads.

use opnew_testkit::bench::{Options, compare_under_loads};
use opnew_testkit::{Build, Link, Run, scratch};

const WORKLOAD: &str = "containers";
const COMMANDS: [&str; 9] = [
    "run",
    "run --zero-on-free",
    "run --stats",
    "profile --sample 512K",
    "profile",
    "trace --in no-such-function",
    "check",
    "check --fail-new 4000000000",
    "check --guard",
];

pub fn compare(program: &Build, options: &Options) {
    let folder = scratch();
    let plain = Run::new(program.compile()).dir(&folder);
    let mut ways = vec![("preloaded".into(), plain.clone().preloaded())];
    for (name, link) in
        [("-lopnew", Link::Shared), ("libopnew.a", Link::Archive), ("-static", Link::FullyStatic)]
    {
        ways.push((name.into(), Run::new(program.clone().link(link).compile())));
    }
    for command in COMMANDS {
        ways.push((
            command.into(),
            plain.clone().wrapped_in(&Run::opnew(command.split(' ')).arg("--")),
        ));
    }
    println!("## Interfaces\n\n{}", compare_under_loads(plain, WORKLOAD, ways, options));
}
