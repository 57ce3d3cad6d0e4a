//! The completions and the man pages.

use crate::support::{Folder, assert_has};

#[test]
fn bash_completes_commands_and_options() {
    let folder = Folder::new();
    let complete = |words: &str| {
        folder.run_cleanly(&format!(
            "source <(hotblocks completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _hotblocks hotblocks ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        ))
    };
    assert_eq!(complete("hotblocks ver"), "verify\n");
    assert_eq!(complete("hotblocks verify --clu"), "--clusters\n");
    for shell in ["zsh", "fish"] {
        assert_has(&folder.run_cleanly(&format!("hotblocks completions {shell}")), &["ignore-absent"]);
    }
}

#[test]
fn each_command_has_a_page() {
    let folder = Folder::new();
    let page = folder.run_cleanly("hotblocks man; hotblocks man --output man/man1");
    assert_eq!(page, folder.text("man/man1/hotblocks.1"));
    assert_has(&page, &[".TH hotblocks 1", r"hotblocks\-verify(1)"]);
    assert_has(&folder.text("man/man1/hotblocks-verify.1"), &[r"\-\-ignore\-absent"]);
    assert_has(&folder.text("man/man1/cargo-hotblocks-optimize.1"), &[r"\-\-train", r"\-\-features"]);
}
