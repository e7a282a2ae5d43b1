//! Sizes as people type them.

const EXPECTED: &str = "expected a size such as 4096, 64K, 1.5G or 2GiB";
const TOO_LARGE: &str = "the size does not fit in 64 bits";

/// Reads `4096`, `64K`, `1.5G` or `2GiB`. Every unit is a power of 1024, in either case.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim_ascii();
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = unit_bytes(&text.as_bytes()[number.len()..]).ok_or(EXPECTED)?;
    let mut parts = number.trim_ascii_end().as_bytes().splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    if whole.len() + fraction.len() == 0 || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return Err(EXPECTED);
    }
    let scaled = |digit: &u8| u64::from(digit - b'0') * unit;
    let fraction = fraction.iter().rev().fold(0, |sum, digit| (sum + scaled(digit)) / 10);
    let whole =
        whole.iter().try_fold(0u64, |sum, digit| sum.checked_mul(10)?.checked_add(scaled(digit)));
    whole.and_then(|whole| whole.checked_add(fraction)).ok_or(TOO_LARGE)
}

fn unit_bytes(unit: &[u8]) -> Option<u64> {
    let [letter, suffix @ ..] = unit else { return Some(1) };
    let power = b"BKMGTP".iter().position(|known| known.eq_ignore_ascii_case(letter))?;
    let spelled_out = suffix.eq_ignore_ascii_case(b"B") || suffix.eq_ignore_ascii_case(b"iB");
    (suffix.is_empty() || power > 0 && spelled_out).then_some(1 << (10 * power))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling() {
        for (text, bytes) in [
            ("4096", 4096),
            ("12B", 12),
            ("64K", 65_536),
            ("64 kb", 65_536),
            ("1.5G", 1_610_612_736),
            (".25M", 262_144),
            (" 2GiB\r", 2_147_483_648),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for text in ["", "K", ".", "-1", "1e3", "1.2.3", "12 apples", "1BB", "1é"] {
            assert_eq!(parse_size(text), Err(EXPECTED), "{text}");
        }
        assert_eq!(parse_size("99999999T"), Err(TOO_LARGE));
    }
}
