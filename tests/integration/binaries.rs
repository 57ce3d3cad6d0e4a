//! Kinds of binary, and the work of each linker.

use crate::support::{Program, assert_has};

/// Profiles a link by another linker. The relink is lld's, since only lld takes a symbol order.
#[track_caller]
fn assert_gains_after_link(source: &str, flags: &str) -> Program {
    let program = Program::new(source);
    program.compile("app", &format!("{} {flags}", program.map_flags()));
    let before = program.trace("--perf-data perf.data --period 211", "app");
    program.relink("app", "");
    assert!(program.gain(&before) > 0.1, "{flags}");
    assert_eq!(program.profile("app", "perf.data").stats.fit(), 1.0);
    program
}

#[test]
fn links_by_gnu_ld_gold_and_mold() {
    for flags in
        ["-fuse-ld=bfd", "-fuse-ld=bfd -static -ffunction-sections", "-fuse-ld=gold", "-fuse-ld=mold", "-Wl,-q"]
    {
        assert_gains_after_link("branchy.c", flags);
    }
}

#[test]
fn folded_twins_and_aliases() {
    let program = Program::new("folded.c").check();
    assert_eq!(program.function("app", "left"), program.function("app", "right"));
    assert_has(&program.text("app.clusters"), &["f alias left right\n"]);
}

#[test]
fn mold_leaves_records_for_folded_and_discarded_functions() {
    let program = Program::new("folded.c");
    program.compile("app", "-fbasic-block-address-map -fuse-ld=mold");
    let records = program.run("llvm-readobj-22 --bb-addr-map app").stdout;
    assert_eq!((records.matches("At: ").count(), records.matches("At: 0x0\n").count()), (5, 1));
    assert_eq!(program.binary("app").functions().len(), 3);
    program.trace("--perf-data perf.data --period 211", "app");
    assert_has(&program.layout("app")[0], &["left"]);
}

#[test]
fn compressed_sections() {
    let program = Program::new("twins.c").flags("-g");
    program.record();
    for format in ["zlib", "zstd"] {
        program.run(&format!("llvm-objcopy-22 --compress-sections '.llvm_bb*={format}' --compress-debug-sections={format} app app-{format}"));
        let bytes = program.read(&format!("app-{format}"));
        let sections = goblin::elf::Elf::parse(&bytes).unwrap().section_headers;
        assert!(sections.iter().any(|one| one.sh_type == 0x6fff_4c0a && one.sh_flags & 0x800 != 0));
        assert_eq!(program.layout(&format!("app-{format}")), program.layout("app"));
    }
}
