//! Only the hot objects of the named binaries are compiled again, however the build brings them to the link.

use super::{IS_REBUILD, MAKE, Project, TRAIN};
use crate::support::assert_has;

const MAIN: &str = "clang-22 -O2 -c main.c";
const MACHINE: &str = "clang-22 -O2 -w -Dmain=run_machine -c";

/// Lays out `app`, whose `inputs` are made once by `prepare`, as behind a stamp file. Returns the messages.
#[track_caller]
fn optimize_with(project: &Project, prepare: &str, inputs: &str) -> String {
    project
        .write("build", format!("set -e\n[ -e stamp ] || {{ {prepare}; touch stamp; }}\nclang-22 {inputs} -o app\n"));
    project.optimize(&format!("--binary app --build 'sh build' {TRAIN}"))
}

#[track_caller]
fn assert_all_laid_out(project: &Project, said: &str) {
    assert!(!said.contains("stays as it is") && !said.contains("but gets no layout"), "{said}");
    assert_has(&project.text("hotblocks-layout/layout.clusters"), &["f churn\n", "f run_machine\n"]);
    project.assert_laid_out("app");
    project.assert_works("./app");
}

#[test]
fn libraries_of_each_kind_behind_a_stamp_file() {
    for (linker, archive, inputs) in [
        ("bfd", "ar rc lib/libm8.a lib/branchy.o", "-Llib -lm8"),
        ("gold", "ar rc lib/libm8.a lib/branchy.o; rm lib/branchy.o", "-L lib -l:libm8.a"),
        ("lld", "ar rc lib/libm8.a lib/branchy.o", "-Wl,--whole-archive lib/libm8.a -Wl,--no-whole-archive"),
        ("bfd", "ar rcT lib/libm8.a lib/branchy.o", "lib/libm8.a"),
        ("gold", "ar rcT lib/libm8.a lib/branchy.o", "lib/libm8.a"),
        ("lld", "ar rcT lib/libm8.a lib/branchy.o", "lib/libm8.a"),
        ("lld", "mv lib/branchy.o 'lib/a (b).o'; echo '\"lib/a (b).o\"' >list", "-Wl,@list"),
    ] {
        let project = Project::new();
        let prepare = format!("{MAIN}; mkdir lib; (cd lib; {MACHINE} ../branchy.c); {archive}");
        let said = optimize_with(&project, &prepare, &format!("-fuse-ld={linker} main.o {inputs}"));
        assert_all_laid_out(&project, &said);
        // The second run compiles nothing, and knows the commands from the first.
        let said = project.optimize(&format!("--binary app --build 'sh build' {TRAIN}"));
        assert_all_laid_out(&project, &said);
    }
}

#[test]
fn a_source_that_the_build_generates_and_removes() {
    let project = Project::new();
    let prepare = format!("{MAIN}; cp branchy.c made.c; {MACHINE} made.c; rm made.c");
    let said = optimize_with(&project, &prepare, "main.o made.o");
    assert_all_laid_out(&project, &said);
    assert_all_laid_out(&project, &project.optimize(&format!("--binary app --build 'sh build' {TRAIN}")));
}

#[test]
fn objects_of_one_name_and_a_folder_that_the_debug_info_hides() {
    let project = Project::new();
    let compile = "clang-22 -O2 -g -w -ffile-compilation-dir=. -c unit.c";
    let prepare = format!(
        "mkdir a b; cp main.c a/unit.c; cp branchy.c b/unit.c; (cd a; {compile}); (cd b; {compile} -Dmain=run_machine); \
         ar qc all.a a/unit.o b/unit.o"
    );
    assert_all_laid_out(&project, &optimize_with(&project, &prepare, "all.a"));
}

#[test]
fn an_object_that_is_not_what_its_command_makes_now_stays_as_it_is() {
    let header = "echo '#define BIAS 0' >bias.h; echo '#define BIAS 7' >other.h; mkdir default spare; cp other.h spare/bias.h; sleep 0.02; echo 'int bias(void) { return BIAS; }' >>branchy.c";
    for (edit, reason) in [
        ("sed -i s/0/7/ bias.h", "gives another object now"),
        ("ln -sf other.h bias.h", "gives another object now"),
        ("rm bias.h; rm -r default; mv spare default", "gives another object now"),
        ("rm bias.h", "no longer compiles"),
        ("objcopy --redefine-sym bias=renamed branchy.o", "the build edits the object"),
        ("llvm-objcopy-22 --rename-section .bss=.bss.other branchy.o", "the build edits the object"),
    ] {
        let project = Project::new();
        project.run("sed -i 's|8 \\* atoi|40 * atoi|' main.c");
        let prepare = format!("{MAIN}; {header}; {MACHINE} -Idefault -include bias.h branchy.c; {edit}");
        assert_has(&optimize_with(&project, &prepare, "main.o branchy.o"), &["branchy.c stays as it is", reason]);
        assert!(project.symbols("app").contains(&"churn.cold".into()));
        assert!(!project.text("hotblocks-layout/layout.order").contains("run_machine"));
        project.run("cp app first; hotblocks optimize --binary app --build 'sh build' --apply; cmp app first");
    }
}

#[test]
fn a_header_that_is_written_again_with_the_same_text_is_no_change() {
    let project = Project::new();
    let prepare = format!("{MAIN}; touch same.h; {MACHINE} -include same.h branchy.c; touch same.h");
    assert_all_laid_out(&project, &optimize_with(&project, &prepare, "main.o branchy.o"));
}

#[test]
fn the_time_of_day_in_a_hot_object_is_no_change() {
    let project = Project::new();
    let prepare = format!("{MAIN}; echo 'char when[] = __TIME__;' >>branchy.c; {MACHINE} branchy.c; sleep 1");
    assert_all_laid_out(&project, &optimize_with(&project, &prepare, "main.o branchy.o"));
}

#[test]
fn split_debug_info_fits_the_result_and_the_objects() {
    let project = Project::new();
    let prepare = format!("{MAIN} -g -gsplit-dwarf; {MACHINE} -g -gsplit-dwarf branchy.c; cp main.dwo was");
    assert_all_laid_out(&project, &optimize_with(&project, &prepare, "main.o branchy.o"));
    let places = project.run("cmp main.dwo was; llvm-dwarfdump-22 --debug-info app | grep DW_AT_dwo_name").stdout;
    assert_eq!(places.matches(".hotblocks-").count(), 2, "{places}");
    project.run_cleanly("llvm-dwp-22 -e app -o app.dwp");
}

#[test]
fn cold_objects_and_other_programs_are_left_alone() {
    let project = Project::new();
    let inline = "__attribute__((noinline)) inline unsigned mix(unsigned x) { return x % 7 ? x * 3 : x / 5 + 1; }\n";
    project.write("first.cpp", format!("{inline}unsigned first(unsigned x) {{ return mix(x) + 1; }}"));
    project.write("second.cpp", format!("{inline}unsigned second(unsigned x) {{ return mix(x) + 2; }}"));
    project.write(
        "app.cpp",
        "unsigned mix(unsigned);
        __attribute__((noinline)) int process(int x) { return (x & 0xffff) * 31 + 7; }
        int main() { unsigned x = 1; for (int n = 0; n < 50000000; n++) x = mix(process(x)); return x == 3; }",
    );
    // With the cluster of the other `process`, its landing pad would be at offset 0.
    project.write(
        "tool.cpp",
        "[[noreturn]] __attribute__((noinline)) void fail(int v) { throw v; }
        __attribute__((noinline)) int process(int x) { try { fail(x); } catch (int) { return 0; } }
        int main(int count, char **) { return process(count); }",
    );
    project.write(
        "Makefile",
        "CXXFLAGS = -O2 -g\nall: app tool\napp: app.o first.o second.o\ntool: tool.o first.o\napp tool:\n\t$(CXX) $^ -o $@\n",
    );
    let files = "stat -c '%n %i %z' tool *.o";
    let count = "ls ${CC_PRINT_OPTIONS_FILE%/*}/objects >recompiled || true";
    project.write("train", format!("[ -e before ] || {files} >before; ./app"));
    project.optimize(&format!("--binary app --build 'make CXX=clang++-22; {count}' --train 'sh train'"));
    assert_eq!(project.text("recompiled").lines().count(), 2);
    assert_eq!(project.run(&format!("./tool; {files}")).stdout, project.text("before"));
}

#[test]
fn a_binary_that_is_a_copy_of_what_the_linker_wrote() {
    let project = Project::with_rules("bin/tool: app\n\tmkdir -p bin; cp app $@\n");
    let arguments = "--binary bin/tool --build 'make CC=clang-22 bin/tool'";
    project.optimize(&format!("{arguments} --train 'bin/tool 2000000'"));
    project.assert_laid_out("bin/tool");
    project.run("mv bin/tool first; make clean; rm -r \"$XDG_CACHE_HOME/hotblocks\"");
    project.optimize(&format!("{arguments} --apply"));
    project.run("cmp bin/tool first; make --question bin/tool");
}

#[test]
fn the_linkers_list_of_what_it_read_names_no_file_of_ours() {
    for linker in ["lld", "bfd"] {
        let project = Project::with_rules("-include app.d\n");
        let make = format!("make CC=clang-22 LDFLAGS=\"-fuse-ld={linker} -Wl,--dependency-file=app.d\"");
        project.optimize(&format!("--binary app --build '{make}' {TRAIN}"));
        project.assert_laid_out("app");
        project.run("grep -q main.o app.d; make --question app");
    }
}

#[test]
fn a_build_that_compiles_everything_again_each_time() {
    let project = Project::new();
    let build = format!("make clean; make CC=clang-22; {IS_REBUILD} || true");
    assert_all_laid_out(&project, &project.optimize(&format!("--binary app --build '{build}' {TRAIN}")));
}

#[test]
fn the_switches_of_layout_apply() {
    let project = Project::new();
    project.optimize(&format!("{MAKE} {TRAIN} --skip 'chu*' --no-cloning"));
    let clusters = project.text("hotblocks-layout/layout.clusters");
    assert!(!clusters.contains("churn") && !clusters.contains("\np ") && project.is_split("app"), "{clusters}");
}

#[test]
fn a_shared_library_behind_a_stamp_file_needs_the_clean_command() {
    let project = Project::new();
    let library = "clang-22 -O2 -w -shared -fPIC -Dmain=run_machine branchy.c -o libmachine.so";
    let program = "clang-22 -O2 main.c -L. -lmachine -Wl,-rpath,$PWD -o app";
    let build = format!("[ -e stamp ] || {library}; touch stamp; {program}");
    let arguments = format!("--binary app --binary libmachine.so --build '{build}' {TRAIN}");
    assert_has(&project.refused(&arguments), &["takes for done, add --clean"]);
    project.assert_works("./app");
    project.optimize(&format!("{arguments} --clean 'rm stamp'"));
    project.assert_laid_out("libmachine.so");
}

#[test]
fn a_crash_report_by_dladdr_names_the_parts() {
    let project = Project::new();
    let report = "void *frames[8]; backtrace_symbols_fd(frames, backtrace(frames, 8), 1); exit(0);";
    let main = project
        .text("main.c")
        .replace("abort();", report)
        .replace("rare == 0xdeadbeef && value == 7", "rare == 7777777");
    project.write(
        "main.c",
        format!(
            "#include <execinfo.h>\n{}",
            main.replace("unsigned value = 1;", "unsigned value = 1; if (count > 2) rare = 7777777;")
        ),
    );
    project.optimize(&format!("--binary app --build 'make CC=clang-22 LDFLAGS=-rdynamic' {TRAIN}"));
    assert_has(&project.run("./app 5 crash").stdout, &["(churn.cold+", "(main"]);
}

#[test]
fn an_object_that_another_has_replaced_is_compiled_as_that_one_was() {
    let project = Project::new();
    project.run("sed -i 's/1013904223/ADDEND/' main.c");
    let main = format!("{MAIN} -DADDEND=5; {MAIN} -DADDEND=1013904223 -o tuned.o; mv tuned.o main.o");
    assert_all_laid_out(
        &project,
        &optimize_with(&project, &format!("{main}; {MACHINE} branchy.c"), "main.o branchy.o"),
    );
}

#[test]
fn an_archive_that_an_option_names_stays_unexported() {
    let project = Project::new();
    let prepare = format!("{MAIN}; {MACHINE} branchy.c; ar rc libhot.a branchy.o");
    assert_all_laid_out(
        &project,
        &optimize_with(&project, &prepare, "-rdynamic main.o libhot.a -Wl,--exclude-libs,libhot.a"),
    );
    assert!(!project.run("nm -D app").stdout.contains("run_machine"));
}

#[test]
fn a_linker_script_that_goes_by_the_path_of_an_object() {
    let project = Project::new();
    project.run("mkdir obj; echo '__attribute__((used, section(\".entries\"))) static int entry = 1;' >>main.c");
    let script = |pattern| {
        project.write("script", format!("SECTIONS {{ .table : {{ KEEP({pattern}(.entries)) }} }} INSERT AFTER .data;"))
    };
    script("*obj/*.o");
    let inputs = "-fuse-ld=lld obj/main.o branchy.o -Wl,-T,script";
    assert_all_laid_out(
        &project,
        &optimize_with(&project, &format!("{MAIN} -o obj/main.o; {MACHINE} branchy.c"), inputs),
    );
    assert_has(&project.run("objdump -t app").stdout, &["O .table"]);
    script("obj/*.o");
    assert_has(&project.refused("--binary app --build 'sh build' --apply"), &["would differ in the place of entry"]);
}

#[test]
fn a_linker_script_that_sorts_objects_by_path_is_refused() {
    let project = Project::new();
    let entry = |name: &str| format!("__attribute__((used, section(\".entries\"))) int {name} = 1;");
    project.write("main.c", project.text("main.c") + &entry("hot_entry"));
    project.write("cold.c", entry("cold_entry"));
    project.write("script", "SECTIONS { .table : { KEEP(SORT(*)(.entries)) } } INSERT AFTER .data;");
    let build = format!("{MAIN}; {MACHINE} branchy.c cold.c; clang-22 main.o cold.o branchy.o -Wl,-T,script -o app");
    assert_has(&project.refused(&format!("--binary app --build '{build}' {TRAIN}")), &["would differ in the place of"]);
    assert!(!project.is_split("app"));
}

#[test]
fn a_layout_with_nothing_in_it_is_refused_before_the_rebuild() {
    let said = Project::new().refused(&format!("{MAKE} {TRAIN} --skip '*'"));
    assert!(said.contains("every hot function must be left alone") && !said.contains("rebuild:"), "{said}");
}
