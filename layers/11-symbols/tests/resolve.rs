//! Resolves the stack of one program, built with each arrangement of debug information.

use std::path::{Path, PathBuf};
use std::process::Command;

use opnew_symbols::{Address, Stack, Symbolizer};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/stack.cpp");

struct Program {
    directory: PathBuf,
    symbolizer: Symbolizer,
    printed: Vec<(String, Address)>,
}

fn shell(directory: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    let output = command
        .args(["-ec", script])
        .env("SOURCE", SOURCE)
        .current_dir(directory)
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Program {
    /// Compiles with `compiler`, runs `afterwards` on the result, and runs the program.
    fn build(name: &str, compiler: &str, afterwards: &str) -> Self {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("symbols").join(name);
        let _ = std::fs::remove_dir_all(&directory);
        std::fs::create_dir_all(&directory).unwrap();
        let script = format!(
            "{compiler} -Wall -Wextra -Werror \"$SOURCE\" -o app\n{afterwards}\n\"$PWD/app\""
        );
        let mut symbolizer = Symbolizer::default();
        let printed = shell(&directory, &script)
            .lines()
            .map(|line| {
                let (label, rest) = line.split_once(' ').unwrap();
                let (path, offset) = rest.rsplit_once(' ').unwrap();
                let module = Some(symbolizer.module(Path::new(path), &[]));
                (label.to_owned(), Address { module, offset: offset.parse().unwrap() })
            })
            .collect();
        Self { directory, symbolizer, printed }
    }

    fn addresses(&self, label: &str) -> Vec<Address> {
        self.printed.iter().filter(|(name, _)| name == label).map(|&(_, address)| address).collect()
    }

    fn stack(&mut self) -> Stack {
        self.symbolizer.stack(self.addresses("frame"))
    }

    fn assert_fully_resolved(mut self) {
        let stack = self.stack();
        let source = std::fs::read_to_string(SOURCE).unwrap();
        let expected = [
            ("(anonymous namespace)::Scene::capture", "innermost call", true),
            ("load(int)", "inlined call", false),
            ("main", "outermost call", false),
        ];
        assert_eq!(stack.len(), expected.len(), "{stack:#?}");
        for (frame, (function, comment, inlined)) in stack.iter().zip(expected) {
            assert!(frame.function.as_deref().unwrap().starts_with(function), "{frame:?}");
            assert_eq!(frame.file.as_deref(), Some(SOURCE));
            assert!(
                source.lines().nth(frame.line.unwrap() as usize - 1).unwrap().ends_with(comment),
                "{frame:?}"
            );
            assert_eq!((frame.inlined, frame.own), (inlined, true));
        }
    }
}

const SEPARATE: &str =
    "objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app";

#[test]
fn every_arrangement_of_debug_information_gives_the_same_frames() {
    let clang = ["clang++-19", "clang++"]
        .into_iter()
        .find(|name| Command::new(name).output().is_ok())
        .unwrap();
    for (name, compiler, afterwards) in [
        ("plain", "g++ -g", ""),
        ("optimized", "g++ -g -O2 -no-pie", ""),
        ("clang", &format!("{clang} -g -O2"), ""),
        ("zlib", "g++ -gdwarf-4 -gz", ""),
        ("zstd", "g++ -g", "objcopy --compress-debug-sections=zstd app"),
        ("separate", "g++ -g", SEPARATE),
        ("checksum", "g++ -g -Wl,--build-id=none", SEPARATE),
        ("split", "g++ -g -O2 -gsplit-dwarf", ""),
        ("package", "g++ -gdwarf-4 -gsplit-dwarf", "dwp -o app.dwp *.dwo; rm *.dwo"),
    ] {
        println!("{name}");
        Program::build(name, compiler, afterwards).assert_fully_resolved();
    }
}

#[test]
fn a_stripped_program_gets_offsets_and_still_names_its_classes() {
    for (name, compiler) in [("stripped", "g++ -s"), ("stripped-fixed", "g++ -s -no-pie -fno-pie")]
    {
        let mut program = Program::build(name, compiler, "");
        let stack = program.stack();
        assert_eq!((&stack[0].function, &stack[0].file), (&None, &None));
        assert_eq!(
            stack[0].to_string(),
            format!("app+{:#x}", program.addresses("frame")[0].offset - 1)
        );
        assert!(
            stack
                .iter()
                .any(|frame| !frame.own && frame.module.as_deref().unwrap().contains("libc.so"))
        );
        let class = |label| program.symbolizer.class_of_vtable(program.addresses(label)[0]);
        assert_eq!(class("vtable").as_deref(), Some("geo::Mesh<3>"));
        assert_eq!((class("variable"), class("frame")), (None, None));
    }
}

#[test]
fn the_symbol_table_names_functions_classes_and_variables() {
    let mut program = Program::build("symbols", "g++ -fno-rtti", "");
    let names: Vec<_> =
        program.stack().iter().map(|frame| frame.short_function().unwrap()).collect();
    assert_eq!(names, ["load(int)", "main"]);
    let symbolizer = &program.symbolizer;
    assert_eq!(
        symbolizer.class_of_vtable(program.addresses("vtable")[0]).as_deref(),
        Some("geo::Mesh<3>")
    );
    assert_eq!(
        symbolizer.variable(program.addresses("variable")[0]).as_deref(),
        Some("geo::table")
    );
}

#[test]
fn a_rebuilt_module_gives_no_names_rather_than_wrong_ones() {
    let program = Program::build("rebuilt", "g++ -g -Wl,--build-id=0x0102030405060708", "");
    let offset = program.addresses("frame")[0].offset;
    let resolve = |build_id: &[u8]| {
        let mut symbolizer = Symbolizer::default();
        let module = Some(symbolizer.module(&program.directory.join("app"), build_id));
        assert!(symbolizer.problems().is_empty(), "nothing is opened before it is needed");
        (symbolizer.stack([Address { module, offset }])[0].line.is_some(), symbolizer.problems())
    };
    assert_eq!(resolve(&[1, 2, 3, 4, 5, 6, 7, 8]), (true, vec![]));
    let (resolved, problems) = resolve(&[9; 8]);
    assert!(!resolved && problems[0].contains("rebuilt"), "{problems:?}");
}
