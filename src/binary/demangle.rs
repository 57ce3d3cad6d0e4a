//! Symbols as their source would spell them.

use cpp_demangle::{DemangleOptions, Symbol};

use super::stable_name;

/// A symbol as its source would spell it, without what the compiler adds to keep it unique.
///
/// ```
/// use hotblocks::binary::demangle;
///
/// assert_eq!(demangle(b"_ZL4initi.__uniq.271828.llvm.314159"), "init(int)");
/// assert_eq!(demangle(b"_ZN3app4main17h0123456789abcdefE"), "app::main");
/// assert_eq!(demangle(b"f"), "f");
/// ```
pub fn demangle(symbol: &[u8]) -> String {
    demangle_with(symbol, DemangleOptions::new().no_return_type())
}

/// The same without the parameters of a C++ function.
pub fn demangle_without_parameters(symbol: &[u8]) -> String {
    demangle_with(symbol, DemangleOptions::new().no_return_type().no_params())
}

fn demangle_with(symbol: &[u8], options: DemangleOptions) -> String {
    let name = stable_name(symbol);
    // Without the prefix, a short name such as `f` would be read as a type.
    let cpp = || Symbol::new(&*name).ok()?.demangle_with_options(&options).ok();
    name.starts_with(b"_Z").then(cpp).flatten().unwrap_or_else(|| String::from_utf8_lossy(&name).into())
}
