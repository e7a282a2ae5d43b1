//! Debian's own allocation-heavy programs, each with a generated input worth about a second.

use std::fs;
use std::time::Duration;

use super::inputs;
use crate::Run;
use crate::packages::{find, provide};
use crate::paths::kept_dir;

/// A real program and a job for it.
#[derive(Clone, Copy, Debug)]
pub struct RealProgram {
    /// The name in tables.
    pub name: &'static str,
    package: &'static str,
    arguments: &'static str,
    input_file: &'static str,
    input: fn(usize) -> String,
    /// What `input` is given at scale 1.
    input_size: usize,
}

const OUTPUT_DIR: &str = "out";
const DOXYFILE: &str = "INPUT = library.cpp\nOUTPUT_DIRECTORY = out\nEXTRACT_ALL = YES\nEXTRACT_PRIVATE = YES\n\
    SOURCE_BROWSER = YES\nREFERENCED_BY_RELATION = YES\nGENERATE_LATEX = NO\nHAVE_DOT = NO\nCLASS_GRAPH = TEXT\nQUIET = YES\n";

impl RealProgram {
    /// All of them. Only `jq` is not written in C++.
    pub const ALL: [Self; 10] = [
        Self {
            name: "cppcheck",
            package: "cppcheck",
            arguments: "--quiet --enable=style --output-file=/dev/stdout library.cpp",
            input_file: "library.cpp",
            input: inputs::cpp_library,
            input_size: 100,
        },
        Self {
            name: "doxygen",
            package: "doxygen",
            arguments: "Doxyfile",
            input_file: "library.cpp",
            input: inputs::cpp_library,
            input_size: 130,
        },
        Self {
            name: "clang-format",
            package: "clang-format-19",
            arguments: "--style=Google library.cpp",
            input_file: "library.cpp",
            input: inputs::cpp_library,
            input_size: 400,
        },
        Self {
            name: "clang++",
            package: "clang-19",
            arguments: "-O2 -S -o - library.cpp",
            input_file: "library.cpp",
            input: inputs::cpp_library,
            input_size: 35,
        },
        Self {
            name: "z3",
            package: "z3",
            arguments: "schedule.smt2",
            input_file: "schedule.smt2",
            input: inputs::schedules,
            input_size: 350,
        },
        Self {
            name: "cmake",
            package: "cmake",
            arguments: "-P script.cmake",
            input_file: "script.cmake",
            input: inputs::cmake_script,
            input_size: 12000,
        },
        Self {
            name: "cvc5",
            package: "cvc5",
            arguments: "--quiet --incremental --force-logic=QF_LIA schedule.smt2",
            input_file: "schedule.smt2",
            input: inputs::schedules,
            input_size: 150,
        },
        Self {
            name: "yosys",
            package: "yosys",
            arguments: "-q -f verilog -p proc -p opt -p techmap -p opt -b verilog -o /dev/stdout circuit.v",
            input_file: "circuit.v",
            input: inputs::circuit,
            input_size: 10,
        },
        Self {
            name: "protoc",
            package: "protobuf-compiler",
            arguments: "--cpp_out=. --descriptor_set_out=/dev/stdout messages.proto",
            input_file: "messages.proto",
            input: inputs::messages,
            input_size: 1500,
        },
        Self {
            name: "jq",
            package: "jq",
            arguments: "-c group_by(.city)|map({city:.[0].city,orders:map(.orders[])|sort_by(.price)|.[:3],tags:map(.tags[])|unique})
                customers.json",
            input_file: "customers.json",
            input: inputs::customers,
            input_size: 35000,
        },
    ];

    /// The job, with `scale` times the usual input. A program that cannot be installed is left out with a notice.
    pub fn job(&self, scale: f64) -> Option<Run> {
        let program = provide(self.package, || find(&[&format!("{}-19", self.name), self.name]))
            .inspect_err(|why| eprintln!("{} is left out: {why}", self.name))
            .ok()?;
        let size = (self.input_size as f64 * scale).ceil() as usize;
        let dir = kept_dir(format!("{}-{size}", self.name));
        let write = |file, text: &str| {
            fs::write(dir.join(file), text).expect("the target directory is writable")
        };
        write(self.input_file, &(self.input)(size));
        let job = Run::new(program)
            .args(self.arguments.split_whitespace())
            .dir(&dir)
            .limit(Duration::from_secs(3600));
        if self.name == "doxygen" {
            write("Doxyfile", DOXYFILE);
            return Some(job.writes(dir.join(OUTPUT_DIR)));
        }
        Some(job)
    }
}
