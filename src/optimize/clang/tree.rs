//! Finds a project's build folders, and asks their build systems which objects they make.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use walkdir::WalkDir;

/// A folder with one of these is the top of a build tree.
pub const TOP_MARKERS: [&str; 3] = ["CMakeCache.txt", "build.ninja", "config.status"];
/// These can be in each of its folders.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// The top of the build tree that `binary` lies in.
pub fn top_of(binary: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(binary).ok()?;
    let folder = absolute.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok())?;
    let has = |folder: &Path, markers: [&str; 3]| markers.iter().any(|marker| folder.join(marker).is_file());
    let top = folder.ancestors().find(|folder| has(folder, TOP_MARKERS));
    let with_makefiles = folder.ancestors().skip_while(|folder| !has(folder, MAKEFILES));
    top.or_else(|| with_makefiles.take_while(|folder| has(folder, MAKEFILES)).last()).map(PathBuf::from)
}

/// What the build systems in `folders` make on their way to `binaries`, if any has a list of that.
pub fn listed_products(folders: &[PathBuf], binaries: &[PathBuf]) -> Option<Vec<PathBuf>> {
    let lists = folders.iter().filter_map(|folder| of_ninja(folder, binaries).or_else(|| of_cmake(folder)));
    lists.reduce(|one, other| [one, other].concat())
}

/// Meson builds through Ninja too.
fn of_ninja(folder: &Path, binaries: &[PathBuf]) -> Option<Vec<PathBuf>> {
    let folder = folder.canonicalize().ok().filter(|folder| folder.join("build.ninja").is_file())?;
    let would_clean = |targets: &[PathBuf]| {
        let mut command = Command::new("ninja");
        command.current_dir(&folder).args(["-n", "-v", "-t", "clean", "--"]).args(targets).stdin(Stdio::null());
        let output = command.output().ok().filter(|output| output.status.success())?.stdout;
        let names = output.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"Remove "));
        Some(Vec::from_iter(names.map(|name| folder.join(OsStr::from_bytes(name)))))
    };
    let target = |binary: &PathBuf| Some(std::path::absolute(binary).ok()?.strip_prefix(&folder).ok()?.to_owned());
    // A binary that is no target, such as an installed one, may come from any of them.
    let targets: Option<Vec<PathBuf>> = binaries.iter().map(target).collect();
    targets.and_then(|targets| would_clean(&targets)).or_else(|| would_clean(&[]))
}

/// With makefiles, CMake writes a script for each target, with one quoted name on each line.
fn of_cmake(folder: &Path) -> Option<Vec<PathBuf>> {
    folder.join("CMakeFiles/Makefile.cmake").is_file().then_some(())?;
    let scripts = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_name() == "cmake_clean.cmake");
    let mut products = Vec::new();
    for script in scripts {
        // The script is FOLDER/CMakeFiles/TARGET.dir/cmake_clean.cmake, and runs in FOLDER.
        let (Some(base), Ok(text)) = (script.path().ancestors().nth(3), fs::read(script.path())) else { continue };
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let names = lines.filter_map(|line| line.strip_prefix(b"\"")?.strip_suffix(b"\""));
        products.extend(names.map(|name| base.join(OsStr::from_bytes(name))));
    }
    Some(products)
}
