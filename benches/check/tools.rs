//! The contenders, each as a command line to put in front of a program.

use opnew_testkit::bench::{Options, Peer};
use opnew_testkit::{Outcome, Run};

pub struct Tool {
    pub name: String,
    prefix: Run,
    /// What it prints only if it has really watched the program.
    proof: &'static str,
}

impl Tool {
    pub fn native() -> Option<Self> {
        Some(Self { name: "native".into(), prefix: Run::new("env"), proof: "" })
    }

    pub fn check(flags: &[&str]) -> Option<Self> {
        let prefix = Run::opnew(["check", "--error-exitcode=0"]).args(flags).arg("--");
        Some(Self {
            name: [&["check"], flags].concat().join(" "),
            prefix,
            proof: " bytes allocated",
        })
    }

    /// Preloaded, with its default and fastest stacks, which follow frame pointers.
    pub fn address_sanitizer(options: &Options) -> Option<Self> {
        let library = Run::new("g++").arg("-print-file-name=libasan.so").succeeds().stdout;
        let prefix = Run::new("env")
            .arg(format!("LD_PRELOAD={}", library.trim()))
            .arg("ASAN_OPTIONS=exitcode=0:help=1");
        options.wants_peer("asan").then(|| Self {
            name: "asan".into(),
            prefix,
            proof: "AddressSanitizer",
        })
    }

    pub fn valgrind(options: &Options) -> Option<Self> {
        let program = options.wants_peer("valgrind").then(|| Peer::Valgrind.path())??;
        let prefix = Run::new(program).args(["--leak-check=full", "--trace-children=yes"]);
        Some(Self { name: "valgrind".into(), prefix, proof: "ERROR SUMMARY" })
    }

    pub fn run(&self, job: Run) -> Run {
        job.wrapped_in(&self.prefix)
    }

    pub fn insist_on_activity(&self, outcome: &Outcome) {
        assert!(outcome.stderr.contains(self.proof), "{} saw nothing: {outcome}", self.name);
    }
}
