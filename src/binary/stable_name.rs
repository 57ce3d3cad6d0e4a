//! The part of a symbol's name that stays the same from build to build.

use std::borrow::Cow;

use memchr::memmem;

/// `name` without what a rebuild may change: `.llvm.N`, `.__uniq.N`, the `.N` of LTO, and Rust's hashes.
///
/// ```
/// use hotblocks::binary::stable_name;
///
/// assert_eq!(*stable_name(b"_ZL4initv.__uniq.271828.llvm.314159"), *b"_ZL4initv");
/// assert_eq!(*stable_name(b"_ZN3app4main17h0123456789abcdefE.12"), *b"app::main");
/// ```
pub fn stable_name(name: &[u8]) -> Cow<'_, [u8]> {
    let marked = [&b".llvm."[..], b".__uniq."].into_iter().filter_map(|mark| memmem::find(name, mark)).min();
    let name = &name[..marked.unwrap_or(name.len())];
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let name = name[..name.len() - digits].strip_suffix(b".").filter(|_| digits > 0).unwrap_or(name);
    match str::from_utf8(name).map(rustc_demangle::try_demangle) {
        Ok(Ok(path)) => format!("{path:#}").into_bytes().into(),
        _ => name.into(),
    }
}
