//! A random class hierarchy, with bases that are virtual, repeated, ambiguous or private.

use fastrand::Rng;

pub const CLASSES: usize = 10;

pub fn hierarchy(random: &mut Rng) -> String {
    (0..CLASSES).map(|class| definition(class, random)).collect()
}

fn definition(class: usize, random: &mut Rng) -> String {
    let count = random.usize(..=3);
    let bases: Vec<String> = (random.choose_multiple(0..class, count).into_iter())
        .map(|base| {
            let kinds = ["public", "public", "public virtual", "public virtual", "protected"];
            format!("{} ::C{base}", kinds[random.usize(..kinds.len())])
        })
        .collect();
    let colon = if bases.is_empty() { "" } else { ":" };
    let polymorphic =
        if random.bool() { format!("virtual void m{class}() {{}}") } else { String::new() };
    format!("struct C{class} {colon} {} {{ Serial s{class}; {polymorphic} }};\n", bases.join(", "))
}
