//! Numbers in sentences.

use indicatif::HumanCount;

/// A count with its noun, such as `1 block` or `1,024 blocks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// A count that may be negative.
pub fn signed(count: i64) -> String {
    format!("{}{}", if count < 0 { "-" } else { "" }, HumanCount(count.unsigned_abs()))
}

/// A share from 0 to 1. It is never rounded to none or to all.
pub fn percent(share: f64) -> String {
    match share {
        _ if share > 0.0 && share < 0.001 => "<0.1%".into(),
        _ if share < 1.0 && share > 0.999 => ">99.9%".into(),
        _ => format!("{:.1}%", 100.0 * share),
    }
}
