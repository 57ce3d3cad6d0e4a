//! The commands of the guides in `docs`.

use super::repository;

/// The guides say `clang`, as most systems do.
const PREAMBLE: &str = "PATH=/usr/lib/llvm-22/bin:$PATH\n";

/// The `sh` blocks under `heading` in `page`, each as a script.
pub fn guide(page: &str, heading: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository("docs").join(page)).unwrap();
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|rest| PREAMBLE.to_owned() + rest.split("```").next().unwrap());
    let blocks = Vec::from_iter(blocks);
    assert!(!blocks.is_empty(), "{page} has no commands under {heading}");
    blocks
}
