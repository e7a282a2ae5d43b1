//! Inputs for the real programs. The same size always gives the same text.

/// A well-mixed number below `bound` that depends only on `seed`.
fn pick(seed: usize, bound: usize) -> usize {
    let mixed = (seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 33) % bound
}

/// Documented classes with templates, loops and branches, each calling an earlier one.
pub(super) fn cpp_library(classes: usize) -> String {
    let class = |index: usize| {
        include_str!("../../inputs/class.cpp.in")
            .replace("@INDEX@", &index.to_string())
            .replace("@EARLIER@", &pick(index, index.max(1)).to_string())
            .replace("@LIMIT@", &(3 + pick(index, 90)).to_string())
    };
    (0..classes).map(class).collect()
}

/// Small job-shop problems in SMT-LIB, solved one after another.
pub(super) fn schedules(problems: usize) -> String {
    const TASKS: usize = 9;
    let mut text = String::new();
    for problem in 0..problems {
        let length = |task| 1 + pick(problem * TASKS + task, 9);
        let deadline = (0..TASKS).map(length).sum::<usize>() * 3 / 5;
        text += "(push)\n";
        for task in 0..TASKS {
            let latest = deadline.saturating_sub(length(task));
            text +=
                &format!("(declare-const start{task} Int)\n(declare-const machine{task} Bool)\n");
            text += &format!("(assert (<= 0 start{task} {latest}))\n");
            for other in 0..task {
                let before = |first, second| {
                    format!("(<= (+ start{first} {}) start{second})", length(first))
                };
                let (ahead, behind) = (before(task, other), before(other, task));
                text +=
                    &format!("(assert (or (xor machine{task} machine{other}) {ahead} {behind}))\n");
            }
        }
        text += "(check-sat)\n(pop)\n";
    }
    text
}

/// The string and list handling that large CMake projects do for each target.
pub(super) fn cmake_script(targets: usize) -> String {
    include_str!("../../inputs/targets.cmake.in").replace("@TARGETS@", &targets.to_string())
}

/// A JSON array of customers with their orders.
pub(super) fn customers(count: usize) -> String {
    let customer = |id: usize| {
        let order = |line| {
            format!(
                r#"{{"item":"part-{}","price":{}}}"#,
                pick(id + line, 5000),
                pick(id * 7 + line, 999)
            )
        };
        let orders: Vec<String> = (0..=pick(id, 4)).map(order).collect();
        let (city, tag, orders) = (pick(id, 300), pick(id + 1, 40), orders.join(","));
        format!(
            r#"{{"id":{id},"city":"city-{city}","tags":["retail","tier-{tag}"],"orders":[{orders}]}}"#
        )
    };
    format!("[{}]", (0..count).map(customer).collect::<Vec<_>>().join(",\n"))
}

/// A pipeline of arithmetic stages in Verilog.
pub(super) fn circuit(stages: usize) -> String {
    let stage = |index: usize| {
        let [a, b] = [0, 1].map(|side| pick(2 * index + side, index));
        let operator = ["+", "-", "*", "^"][pick(index, 4)];
        format!(
            "reg [15:0] r{index};\nalways @(posedge clock) r{index} <= r{a}[0] ? r{a} {operator} r{b} : r{} + {index};\n",
            index - 1
        )
    };
    let body: String = (1..=stages).map(stage).collect();
    format!(
        "module pipeline(input clock, input [15:0] r0, output [15:0] result);\n{body}assign result = r{stages};\nendmodule\n"
    )
}

/// Protocol Buffers messages, each holding an earlier one.
pub(super) fn messages(count: usize) -> String {
    let message = |index: usize| {
        let earlier = pick(index, index.max(1));
        format!(
            "message M{index} {{ string name = 1; repeated int64 values = 2; M{earlier} part = 3; map<string, double> notes = 4; }}\n"
        )
    };
    format!("syntax = \"proto3\";\n{}", (0..count).map(message).collect::<String>())
}
