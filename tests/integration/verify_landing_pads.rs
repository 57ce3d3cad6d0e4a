//! `verify` finds each landing pad at offset 0, and sees none elsewhere.

use std::collections::{BTreeSet, HashMap};

use hotblocks::verify::Check;

use crate::support::{Folder, Program, Toolchain, assert_has};

const CLUSTERS: &str = "-ffunction-sections -fbasic-block-sections=list=app.clusters";
const CHECK: &str = "hotblocks verify --landing-pads-only";

/// With only the entry block listed, the cold part opens with the empty block after `fail`, and then the pad.
fn throwing_program(body: &str) -> Program {
    let source = format!(
        "#include <cstdio>
        struct Guard {{ ~Guard() {{ std::puts(\"handled\"); }} }};
        [[noreturn]] __attribute__((noinline)) void fail(int v) {{ throw v; }}
        extern \"C\" __attribute__((noinline)) void process(int x) {{ {body} }}
        int main(int n, char **) {{ try {{ process(n); }} catch (int) {{}} }}"
    );
    let program = Program::from_text("app.cpp", &source).flags("-g");
    program.write("app.clusters", "!process\n!!0\n");
    program
}

#[test]
fn a_lost_handler_or_destructor_fails_the_check() {
    for body in ["try { fail(x); } catch (int) { Guard(); }", "Guard guard; fail(x);"] {
        for (version, flags) in [(16, ""), (19, "-fno-pic -no-pie"), (22, "-fbasic-block-address-map")] {
            let program = throwing_program(body).toolchain(Toolchain::x86_64(version)).flags(flags);
            program.compile("plain", "");
            program.compile("app", CLUSTERS);
            assert_eq!(program.run_cleanly("./plain"), "handled\n");
            assert_eq!(program.run_cleanly("./app"), "", "clang {version} no longer loses this pad");

            assert_has(&program.run_cleanly(&format!("{CHECK} plain")), &["no split function has a landing pad"]);
            let failure = program.expect(1, &format!("{CHECK} app")).stderr;
            assert_has(&failure, &["broke exception handling", "`process` of app", "offset 0", "lay it out again"]);
            assert_has(&program.expect(1, &format!("strip app; {CHECK} app")).stderr, &["function with a part at 0x"]);
        }
    }
}

#[test]
fn a_lost_pad_fails_a_layout_that_is_applied_and_does_not_list_its_function() {
    let program = throwing_program("Guard guard; fail(x);");
    program.write("app.order", "main\n_Z4faili\n");
    program.compile("app", &format!("{CLUSTERS} -Wl,--symbol-ordering-file=app.order"));
    program.write("none.clusters", "");
    let check = Check::new(&[program.path("app")], &program.path("none.clusters"), &program.path("app.order"));
    let report = check.run().unwrap();
    assert!(!report.is_applied() && report.causes.len() == 1, "{}", report.failure());
    assert_has(&report.failure(), &["`process`"]);
}

fn random_statements(random: &mut fastrand::Rng, depth: u32) -> String {
    let mut text = String::new();
    for _ in 0..random.usize(1..4) {
        text += &match random.usize(..if depth == 0 { 5 } else { 9 }) {
            0 | 1 => format!("may_throw({});", random.u8(..9)),
            2 => format!("if (x == {}) fail();", random.u8(..99)),
            3 => "never_throws();".into(),
            4 => "fail();".into(),
            5 | 6 => format!("{{ Guard guard; {} }}", random_statements(random, depth - 1)),
            7 => format!("try {{ {} }} catch (int) {{ may_throw(x); }}", random_statements(random, depth - 1)),
            _ => format!("if (v) {{ {} }}", random_statements(random, depth - 1)),
        };
    }
    text
}

/// Writes functions with handlers and destructors, and clusters that were not made for them.
fn write_random_functions(folder: &Folder, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut source = String::from(
        "void may_throw(int); [[noreturn]] void fail(); void never_throws() noexcept;
        volatile int v; struct Guard { ~Guard() { never_throws(); } };\n",
    );
    let mut clusters = String::new();
    for function in 0..250 {
        source += &format!("extern \"C\" void f{function}(int x) {{ {} }}\n", random_statements(&mut random, 2));
        let mut ids = Vec::from_iter(1..random.u8(1..8));
        random.shuffle(&mut ids);
        clusters += &format!("!f{function}\n!!0");
        for id in ids.iter().take(random.usize(..=ids.len())) {
            clusters += &format!("{}{id}", if random.u8(..3) == 0 { "\n!!" } else { " " });
        }
        clusters += "\n";
    }
    folder.write("app.cpp", source);
    folder.write("app.clusters", clusters);
}

/// The functions of `app.s` with a line `.uleb128 PAD-BASE # jumps to PAD`, where both labels have one address in `app`.
fn lost_by_labels(folder: &Folder) -> BTreeSet<String> {
    let (symbols, assembly) = (folder.run_cleanly("llvm-nm-22 --defined-only app"), folder.text("app.s"));
    let addresses: HashMap<&str, &str> = symbols.lines().map(|line| (&line[19..], &line[..16])).collect();
    let (mut lost, mut function) = (BTreeSet::new(), "");
    for line in assembly.lines() {
        if let Some((_, name)) = line.split_once("-- Begin function ") {
            function = name;
        } else if line.contains(" jumps to ") {
            let (pad, base) = line.split_whitespace().nth(1).unwrap().split_once('-').unwrap();
            if addresses.get(base) == Some(&addresses[pad]) {
                lost.insert(function.into());
            }
        }
    }
    lost
}

#[test]
fn exactly_the_pads_that_the_assembly_has_at_offset_0_are_found() {
    for (seed, toolchain, flags) in [
        (1, Toolchain::x86_64(16), ""),
        (2, Toolchain::x86_64(22), "-fcf-protection -fuse-ld=bfd"),
        (3, Toolchain::aarch64(22), "-mbranch-protection=standard"),
    ] {
        let (folder, compiler) = (Folder::new(), format!("{} -w -fPIC {flags}", toolchain.compiler("app.cpp")));
        write_random_functions(&folder, seed);
        // Under other names, the compiler's labels reach the symbol table.
        folder.run(&format!(
            "{compiler} -g {CLUSTERS} -S -fverbose-asm app.cpp
            sed -i 's/[.]Ltmp/label/g' app.s; {compiler} -shared -Wl,-Bsymbolic app.s -o app"
        ));
        let printed = folder.expect(1, &format!("{CHECK} app"));
        let found = BTreeSet::from_iter(printed.stderr.split('`').skip(1).step_by(2).map(String::from));
        assert_eq!(found, lost_by_labels(&folder));
        assert!(!printed.stdout.contains("cannot be read"), "{}", printed.stdout);
    }
}

#[test]
fn the_tables_of_other_tools_raise_no_alarm() {
    let program = Program::new("exceptions.cpp");
    program.compile("app", "-Wl,--emit-relocs");
    program.compile("sections", "-fbasic-block-sections=all");
    program.run("llvm-bolt-22 app -o bolted --split-functions --split-strategy=all --split-eh");
    let others = "$(clang++-22 -print-file-name=libstdc++.so.6) $(command -v hotblocks)";
    let report = program.run_cleanly(&format!("{CHECK} app sections bolted {others}"));
    assert!(report.contains("(100%)") && !report.contains("cannot be read"), "{report}");
}

#[test]
fn damaged_tables_never_cause_a_panic() {
    let program = throwing_program("Guard guard; fail(x);");
    program.compile("app", CLUSTERS);
    let (bytes, mut random) = (program.read("app"), fastrand::Rng::with_seed(1));
    let elf = goblin::elf::Elf::parse(&bytes).unwrap();
    let is_table = |name| matches!(elf.shdr_strtab.get_at(name), Some(".eh_frame" | ".gcc_except_table"));
    let tables = elf.section_headers.iter().filter(|section| is_table(section.sh_name));
    let offsets = Vec::from_iter(tables.flat_map(|section| section.file_range().unwrap()));
    let check =
        Check { clusters: None, order: None, ..Check::new(&[program.path("damaged")], "".as_ref(), "".as_ref()) };
    for _ in 0..1000 {
        let mut damaged = bytes.clone();
        for _ in 0..4 {
            damaged[*random.choice(&offsets).unwrap()] = random.u8(..);
        }
        program.write("damaged", damaged);
        check.run().unwrap();
    }
}
