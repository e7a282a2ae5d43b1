//! Numbers and names, as sentences need them.

use std::collections::BTreeSet;

use opnew_format::check::Amount;
pub use opnew_symbols::{counted, grouped};

pub fn bytes(number: u64) -> String {
    counted(number, "byte")
}

/// `a 40-byte`, `an 8-byte`, `an 11,000-byte`
pub fn sized(bytes: u64) -> String {
    let number = grouped(bytes);
    let leading = number.split(',').next().unwrap_or_default();
    let starts_with_vowel = leading.starts_with('8') || leading == "11" || leading == "18";
    format!("{} {number}-byte", if starts_with_vowel { "an" } else { "a" })
}

/// `48 bytes in 2 blocks`
pub fn amount(amount: Amount) -> String {
    format!("{} in {}", bytes(amount.bytes), counted(amount.blocks, "block"))
}

/// `a, b, c and 7 more`
pub fn listed(names: &BTreeSet<String>) -> String {
    const SHOWN: usize = 3;
    let first = Vec::from_iter(names.iter().take(SHOWN).map(String::as_str)).join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

pub fn was_or_were(number: u64) -> &'static str {
    if number == 1 { "was" } else { "were" }
}

pub fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_nouns_agree() {
        assert_eq!(bytes(1), "1 byte");
        assert_eq!(bytes(1_002_030), "1,002,030 bytes");
        assert_eq!(counted(0, "process"), "0 processes");
        assert_eq!(
            [sized(80), sized(110), sized(18_000)],
            ["an 80-byte", "a 110-byte", "an 18,000-byte"]
        );
    }
}
