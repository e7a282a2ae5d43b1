//! Figures as people read them.

pub use opnew_symbols::{counted, grouped as count, printable};

/// `512 B`, `1.50 KiB`, `120 MiB`.
pub fn bytes(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.max(1).ilog(1024);
    format!("{} {}", three_digits(bytes as f64 / 1024f64.powi(power as i32)), UNITS[power as usize])
}

/// `250 ns`, `1.50 ms`, `120 s`.
pub fn duration(nanoseconds: u64) -> String {
    let power = nanoseconds.max(1).ilog(1000).min(3);
    let unit = ["ns", "µs", "ms", "s"][power as usize];
    format!("{} {unit}", three_digits(nanoseconds as f64 / 1000f64.powi(power as i32)))
}

pub fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// `part` as a fraction of `whole`, or 0 if that is nothing.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// Only nothing is `0%`, and only everything is `100%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 1.0 => "<1%".to_owned(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".to_owned(),
        percent => format!("{percent:.0}%"),
    }
}

fn three_digits(value: f64) -> String {
    let decimals =
        if value.fract() == 0.0 || value >= 100.0 { 0 } else { 1 + usize::from(value < 10.0) };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!(
            [0, 1023, 1536, 64 << 20, u64::MAX].map(bytes),
            ["0 B", "1023 B", "1.50 KiB", "64 MiB", "16 EiB"]
        );
        assert_eq!([0, 12_340, 7_200_000_000_000].map(duration), ["0 ns", "12.3 µs", "7200 s"]);
        assert_eq!(
            [0.0, 0.004, 0.5, 0.999, 1.0].map(percent),
            ["0%", "<1%", "50%", ">99%", "100%"]
        );
    }
}
