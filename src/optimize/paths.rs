//! Small questions about paths.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

/// One name for each file. A pattern such as `libz.so*` names one several times.
pub fn distinct(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    let mut seen = FxHashSet::default();
    let paths = paths.into_iter().map(|path| path.as_ref().to_owned());
    paths.filter(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))).collect()
}

/// `path` from the current folder, if it is in there.
pub fn shortened(path: &Path) -> PathBuf {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).into()
}

/// The folder that `path` is in.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether a library or an object belongs to the system or to the toolchain, so that the user cannot build it.
pub fn is_of_the_system(path: &Path) -> bool {
    const FOLDERS: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/aarch64-linux-gnu"];
    const RUNTIMES: [&str; 14] = [
        "libc.",
        "libc-",
        "libm.",
        "libm-",
        "libc_",
        "libpthread",
        "ld-linux",
        "ld-musl",
        "libgcc",
        "libstdc++",
        "libc++",
        "libunwind",
        "libclang_rt",
        "libstd-",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_start_file = name.contains("crt") && name.len() <= "crtbeginS.o".len() && name.ends_with(".o");
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    is_start_file
        || RUNTIMES.iter().any(|start| name.starts_with(start))
        || FOLDERS.iter().any(|folder| real.starts_with(folder))
}
