//! Random function bodies. Their eight parameters stay live across every call and handler.

use super::FUNCTIONS;
use super::classes::CLASSES;
use fastrand::Rng;

const VARIABLES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
const DIGEST: &str = "a + 3 * b + 5 * c + 7 * d + 11 * e + 13 * f + 17 * g + 19 * h";

#[derive(Clone, Copy)]
struct Scope {
    function: usize,
    /// How many more levels may be nested.
    room: usize,
    in_handler: bool,
}

pub struct Writer {
    random: Rng,
    /// The module of each function.
    homes: [usize; FUNCTIONS],
    places: usize,
}

impl Writer {
    pub fn new(random: Rng, homes: [usize; FUNCTIONS]) -> Self {
        Self { random, homes, places: 0 }
    }

    pub fn function(&mut self, function: usize) -> String {
        let frame = match self.random.usize(..8) {
            0 => "alignas(64) char aligned[64]; asm(\"\" :: \"r\"(aligned));",
            1 => "asm(\"\" :: \"r\"(__builtin_alloca(below(200))));",
            2 => {
                "alignas(64) char both[64]; asm(\"\" :: \"r\"(both), \"r\"(__builtin_alloca(a & 63)));"
            }
            3 => "char large[5000]; asm(\"\" :: \"r\"(large));",
            _ => "",
        };
        let body = self.block(Scope { function, room: 3, in_handler: false });
        format!("if (--world.fuel < 0) return 0;\n{frame}\n{body}return ({DIGEST}) % 1009;\n")
    }

    /// A number that tells one line of the log from another.
    fn place(&mut self) -> usize {
        self.places += 1;
        self.places
    }

    fn variable(&mut self) -> &'static str {
        VARIABLES[self.random.usize(..VARIABLES.len())]
    }

    fn block(&mut self, scope: Scope) -> String {
        (0..self.random.usize(1..=scope.room + 1)).map(|_| self.statement(scope)).collect()
    }

    fn statement(&mut self, scope: Scope) -> String {
        let inner = Scope { room: scope.room.saturating_sub(1), ..scope };
        let place = self.place();
        match self.random.usize(..if scope.room == 0 { 9 } else { 16 }) {
            0..=3 => self.call(scope),
            4 | 5 => format!("if (below(3) == 0) THROW({});\n", self.thrown()),
            6 if scope.in_handler => "if (below(2)) THROW();\n".into(),
            7 if scope.in_handler => "world.kept = std::current_exception();\n".into(),
            6 => "if (world.kept) ++world.throws, std::rethrow_exception(world.kept);\n".into(),
            7 | 8 => format!("Guard guard{place}{{{place}}}; {} ^= below(99);\n", self.variable()),
            9 | 10 => format!("{{ Guard guard{{{place}}};\n{}}}\n", self.block(inner)),
            11 => {
                let body = self.call(inner);
                let caught = format!("catch (...) {{ note(\"swallow\", {place}, {DIGEST}); }}");
                format!("OnExit exit{place}{{[=]() mutable {{ try {{ {body} }} {caught} }}}};\n")
            }
            12 => format!("for (int i = 0; i < 2; ++i) {{\n{}}}\n", self.block(inner)),
            _ => {
                let (body, handlers) = (self.block(inner), self.handlers(inner));
                format!("try {{\n{body}}} {handlers}note(\"after\", {place}, {DIGEST});\n")
            }
        }
    }

    fn call(&mut self, scope: Scope) -> String {
        let Some(callee) = self.random.choice(scope.function + 1..FUNCTIONS) else {
            return format!("if (below(2)) THROW({});\n", self.thrown());
        };
        // A direct call may be inlined.
        let is_direct = self.homes[callee] == self.homes[scope.function] && self.random.bool();
        let target =
            if is_direct { format!("f{callee}") } else { format!("world.functions[{callee}]") };
        let arguments = VARIABLES.map(|_| self.variable()).join(", ");
        format!("{} = {target}({arguments});\n", self.variable())
    }

    fn thrown(&mut self) -> String {
        let class = self.random.usize(..CLASSES);
        match self.random.usize(..10) {
            0 => format!("int({})", self.variable()),
            1 => format!("new C{class}"),
            2 => [format!("(C{class} *)0"), "nullptr".into()][self.random.usize(..2)].clone(),
            _ => format!("C{class}()"),
        }
    }

    fn handlers(&mut self, scope: Scope) -> String {
        let count = self.random.usize(1..=3);
        let mut classes = self.random.choose_multiple(0..CLASSES, count);
        self.random.shuffle(&mut classes);
        let mut clauses: Vec<(String, String)> = (classes.into_iter())
            .map(|class| match self.random.usize(..6) {
                0 => (format!("const C{class} *it"), format!("it ? it->s{class}.number : -1")),
                1 => (format!("C{class} it"), format!("it.s{class}.number")),
                _ => (format!("C{class} &it"), format!("it.s{class}.number")),
            })
            .collect();
        match self.random.usize(..6) {
            0 => clauses.push(("int it".into(), "it".into())),
            1 | 2 => clauses.push(("...".into(), "0".into())),
            _ => {}
        }
        let scope = Scope { in_handler: true, room: scope.room.min(1), ..scope };
        let handler = |(declaration, value)| {
            let (place, body) = (self.place(), self.block(scope));
            let notes =
                format!("note(\"catch\", {place}, {value}); note(\"live\", {place}, {DIGEST});");
            format!("catch ({declaration}) {{ {notes}\n{body}}}\n")
        };
        clauses.into_iter().map(handler).collect()
    }
}
