//! The commands that stand in for Propeller's two tools.

use hotblocks::cli::propeller::text_proto;

use crate::support::{Example, Program, assert_has};

const OLDER: &str = "create_llvm_prof --format=propeller --out=cc.txt --propeller_symorder=ld.txt";
const NEWER: &str = "generate_propeller_profiles --cc_profile=cc.txt --ld_profile=ld.txt";
const INPUTS: &str = "--binary=wordcount --profile=perf.data";

#[track_caller]
fn files(example: &Example, line: &str) -> [String; 2] {
    example.run(&format!("rm -f cc.txt ld.txt; {line}"));
    ["cc.txt", "ld.txt"].map(|name| example.text(name))
}

#[track_caller]
fn with_options(example: &Example, options: &str) -> [String; 2] {
    example.write(&format!("{}.textproto", options.len()), options);
    files(example, &format!("hotblocks {NEWER} {INPUTS} --propeller_options='{options}'"))
}

#[test]
fn the_kernels_documented_line_gains() {
    let program = Program::new("branchy.c").flags("-gmlt");
    let before = program.record();
    // Later releases of the kernel name the newer tool, and keep the flags.
    let [older, newer] = ["create_llvm_prof", "generate_propeller_profiles"].map(|tool| {
        program.run(&format!(
            "rm -f X_*; hotblocks {tool} --binary=app --profile=perf.data --format=propeller \
             --propeller_output_module_name --out=X_cc_profile.txt --propeller_symorder=X_ld_profile.txt"
        ));
        program.run("cat X_*").stdout
    });
    assert_eq!(older, newer);
    let flags =
        "-ffunction-sections -fbasic-block-sections=list=X_cc_profile.txt -Wl,--symbol-ordering-file=X_ld_profile.txt";
    program.compile("relinked", &format!("{flags} -Wl,--no-warn-symbol-ordering"));
    assert!(program.gain(&before) > 0.1);
}

#[test]
fn by_default_nothing_is_cloned_and_no_function_is_in_pieces() {
    let program = Program::new("branchy.c");
    program.record();
    for tool in [OLDER, NEWER] {
        program.run(&format!("hotblocks {tool} --binary=app --profile=perf.data"));
        assert!(!program.text("cc.txt").contains("\np "), "{tool} clones");
        assert!(!program.text("ld.txt").contains(".__part."), "{tool} lays out across functions");
        assert_has(&program.text("ld.txt"), &["settle\n", "settle.cold\n"]);
    }
    let both = "code_layout_params { inter_function_reordering: true } path_profile_options { enable_cloning: true }";
    program.run(&format!("hotblocks {NEWER} --binary=app --profile=perf.data --propeller_options='{both}'"));
    assert_eq!(["cc.txt", "ld.txt"].map(|name| program.text(name)), program.layout("app"));
}

#[test]
fn links_and_spellings() {
    let example = Example::new();
    example
        .run("for tool in create_llvm_prof generate_propeller_profiles; do ln -s \"$(which hotblocks)\" $tool; done");
    for tool in [OLDER, NEWER] {
        let expected = files(&example, &format!("hotblocks {tool} {INPUTS}"));
        assert_has(&expected[0], &["f scan_word\n"]);
        assert_eq!(files(&example, &format!("./{tool} {INPUTS}")), expected);
        assert_eq!(files(&example, &format!("./{tool} -binary wordcount --profile perf.data")), expected);
        assert_has(&example.run(&format!("./{} --help", tool.split(' ').next().unwrap())).stdout, &["Example:"]);
    }
    let switches = "--noignore_build_id --http=false --propeller_chain_split --propeller_forward_jump_distance=1024";
    assert_eq!(
        files(&example, &format!("./{OLDER} --binary=wordcount {switches}")),
        files(&example, &format!("./{OLDER} {INPUTS}"))
    );
}

#[test]
fn lists_of_recordings() {
    let example = Example::new();
    example.run("cp perf.data 'second one.data'");
    example.write("list", "\u{feff}perf.data\r\n\r\n# a comment\r\nsecond one.data");
    for (tool, list) in
        [(OLDER, "'perf.data;second one.data'"), (NEWER, "'perf.data,second one.data'"), (OLDER, "@list")]
    {
        assert_has(&example.run(&format!("hotblocks {tool} --binary=wordcount --profile={list}")).stderr, &["32 used"]);
    }
    example.write("empty", "# nothing\n");
    for (list, cause) in [("@missing", "cannot read"), ("@empty", "names no recording")] {
        let printed = example.expect(1, &format!("hotblocks {OLDER} --binary=wordcount --profile={list}"));
        assert_has(&printed.stderr, &[list, cause]);
    }
}

#[test]
fn options_take_effect() {
    let example = Example::new();
    // A few samples would not show any block to be cold.
    example.write("perf.data", example.changed(|capture| capture.repeat(500)));
    let usual = with_options(&example, "");
    assert!(usual[1].contains(".cold"));
    assert!(with_options(&example, "cluster_out_version: VERSION_0")[0].starts_with('!'));
    assert!(!with_options(&example, "code_layout_params { split_functions: false }")[1].contains(".cold"));
    assert_ne!(with_options(&example, "code_layout_params: < reorder_hot_blocks: false; >")[0], usual[0]);
    let defaults =
        "output_module_name: true, # a comment\n code_layout_params { fallthrough_weight: 10 chain_split: True }";
    assert_eq!(with_options(&example, defaults), usual);
    let defaults = "write_cfg_profile: true path_profile_options { max_path_length: 6 base_penalty_factor: 1.0 }";
    assert_eq!(with_options(&example, defaults), usual);
    let idle = "--propeller_cfg_dump_dir= --v 2 --stderrthreshold=0 --logtostderr --nolog_prefix";
    assert_eq!(files(&example, &format!("hotblocks {OLDER} {INPUTS} {idle}")), usual);
    assert!(!files(&example, &format!("hotblocks {OLDER} {INPUTS} --propeller_layout_only"))[1].contains(".cold"));

    example.run("mv wordcount renamed; cp renamed wordcount");
    let by_name = "binary_name: \"renamed\" profiled_binary_name: \"wordcount\" ignore_build_id: true";
    assert_eq!(with_options(&example, by_name), usual);
}

#[test]
fn what_cannot_be_honoured_is_named() {
    let example = Example::new();
    for (tool, flag, name) in [
        (OLDER, "--format=extbinary", "--format=extbinary"),
        (OLDER, "--propeller_cfg_dump_dir=dump", "--propeller_cfg_dump_dir"),
        (OLDER, "--propeller_forward_jump_distance=9", "--propeller_forward_jump_distance"),
        (OLDER, "--profiler=text", "--profiler"),
        (OLDER, "--use_lbr", "--use_lbr"),
        (OLDER, "--ignore_build_id=perhaps", "--ignore_build_id"),
        (OLDER, "--propeller_split_only --propeller_layout_only", "--propeller_split_only"),
        (OLDER, "stray", "stray"),
        (NEWER, "--use_ml", "--use_ml"),
        (NEWER, "--profile_type=perf_lbr", "--profile_type"),
        (NEWER, "--propeller_options='write_function_guid: true'", "write_function_guid"),
        (NEWER, "--propeller_options='code_layout_params { fallthrough_weight: 3 }'", "fallthrough_weight"),
        (NEWER, "--propeller_options='code_layout_params {'", "never closed"),
    ] {
        assert_has(&example.expect(1, &format!("hotblocks {tool} {INPUTS} {flag}")).stderr, &[name]);
        assert!(!example.path("cc.txt").exists());
    }
    assert_has(&example.expect(1, &format!("hotblocks create_llvm_prof {INPUTS}")).stderr, &["--format=propeller"]);
    assert_has(
        &example.expect(1, &format!("hotblocks generate_propeller_profiles {INPUTS}")).stderr,
        &["--cc_profile"],
    );
}

#[test]
fn the_text_format() {
    let fields = text_proto::fields("a: 1 b { c: 'x\\'y' d: < e: -2.5 > }; f: \"# {\" # g: 1").unwrap();
    let fields: Vec<_> = fields.iter().map(|(path, value)| format!("{path}={value}")).collect();
    assert_eq!(fields, ["a=1", "b.c=x'y", "b.d.e=-2.5", "f=# {"]);
    assert_eq!(text_proto::fields("# a: 1\rb: 2\r").unwrap(), [("b".into(), "2".into())]);
    for bad in ["a", "a: \"open", "}", "a: '\\n'", "é: 1", &"a {".repeat(100)] {
        assert!(text_proto::fields(bad).is_err(), "{bad}");
    }
}
