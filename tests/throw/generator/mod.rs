//! Writes random C++ programs that log everything an exception does to them.
//!
//! A program is an executable, a library that it links, and a plug-in that it opens. A function
//! calls only functions with higher numbers, in any of the three.

mod classes;
mod statements;

use fastrand::Rng;
use statements::Writer;

pub const MODULES: usize = 3;
const FUNCTIONS: usize = 24;
const PARAMETERS: &str = "long a, long b, long c, long d, long e, long f, long g, long h";

/// The source of each module.
pub fn program(seed: u64) -> [String; MODULES] {
    let mut random = Rng::with_seed(seed);
    let classes = classes::hierarchy(&mut random);
    let homes: [usize; FUNCTIONS] = std::array::from_fn(|_| random.usize(..MODULES));
    let mut writer = Writer::new(random, homes);
    std::array::from_fn(|module| {
        let own = || (0..FUNCTIONS).filter(move |&function| homes[function] == module);
        let mut text = format!("#include \"generated.hpp\"\n{classes}");
        // Last first, so that each is declared before those that call it.
        for function in own().rev() {
            let body = writer.function(function);
            text += &format!("static long f{function}({PARAMETERS}) {{\n{body}}}\n");
        }
        let entries: String =
            own().map(|own| format!("world.functions[{own}] = f{own};\n")).collect();
        text + &format!("__attribute__((constructor)) static void enrol() {{\n{entries}}}\n")
    })
}
