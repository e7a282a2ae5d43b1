//! The buckets of the size and lifetime histograms.

/// Up to 8 bytes, up to 16, and so on to 32 MiB, then all that is larger.
pub const SIZE_BUCKETS: usize = 24;
/// Under 1 µs, under 10 µs, and so on to 10 s, then all that is longer.
pub const LIFETIME_BUCKETS: usize = 9;

pub type SizeHistogram = [u64; SIZE_BUCKETS];
pub type LifetimeHistogram = [u64; LIFETIME_BUCKETS];

#[inline]
pub fn size_bucket(bytes: u64) -> usize {
    ((bytes.saturating_sub(1) | 7).ilog2() as usize - 2).min(SIZE_BUCKETS - 1)
}

/// The largest size in a bucket, or `None` for the last.
pub fn size_limit(bucket: usize) -> Option<u64> {
    (bucket < SIZE_BUCKETS - 1).then(|| 8 << bucket)
}

#[inline]
pub fn lifetime_bucket(nanoseconds: u64) -> usize {
    if nanoseconds < 1000 {
        0
    } else {
        (nanoseconds.ilog10() as usize - 2).min(LIFETIME_BUCKETS - 1)
    }
}

/// The first lifetime that is too long for a bucket, or `None` for the last.
pub fn lifetime_limit(bucket: usize) -> Option<u64> {
    (bucket < LIFETIME_BUCKETS - 1).then(|| 1000 * 10u64.pow(bucket as u32))
}

/// Adds `other` to `histogram`, bucket by bucket.
pub fn add_histogram<const N: usize>(histogram: &mut [u64; N], other: &[u64; N]) {
    for (count, more) in histogram.iter_mut().zip(other) {
        *count += more;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_the_edges_of_their_buckets() {
        for bucket in 0..SIZE_BUCKETS - 1 {
            let limit = size_limit(bucket).unwrap();
            assert_eq!((size_bucket(limit), size_bucket(limit + 1)), (bucket, bucket + 1));
        }
        for bucket in 0..LIFETIME_BUCKETS - 1 {
            let limit = lifetime_limit(bucket).unwrap();
            assert_eq!((lifetime_bucket(limit - 1), lifetime_bucket(limit)), (bucket, bucket + 1));
        }
        assert_eq!((size_bucket(0), size_bucket(u64::MAX)), (0, SIZE_BUCKETS - 1));
        assert_eq!((lifetime_bucket(0), lifetime_bucket(u64::MAX)), (0, LIFETIME_BUCKETS - 1));
    }
}
