//! Look-ups in sorted lists.

/// The items whose key is `wanted`, in a list that is sorted by `key`.
pub fn with_key<T, K: Ord>(items: &[T], wanted: K, key: impl Fn(&T) -> K) -> &[T] {
    let rest = &items[items.partition_point(|item| key(item) < wanted)..];
    &rest[..rest.partition_point(|item| key(item) == wanted)]
}
