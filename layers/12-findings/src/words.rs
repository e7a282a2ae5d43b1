//! Numbers and names, as sentences need them.

use opnew_format::check::Amount;
pub use opnew_symbols::{counted, grouped};

pub fn bytes(number: u64) -> String {
    counted(number, "byte")
}

/// `48 bytes in 2 blocks`
pub fn amount(amount: Amount) -> String {
    format!("{} in {}", bytes(amount.bytes), counted(amount.blocks, "block"))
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
    }
}
