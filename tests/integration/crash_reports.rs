//! Crash reports name the code in the parts of split functions.

use hotblocks::binary::Linked;
use hotblocks::part_names::{AfterLink, NamesAtRisk, export_parts, needs_exported_parts};

use crate::support::{Folder, Program, Toolchain, assert_has};

/// Each function calls `report` from its blocks 1 and 3, and that prints what `dladdr` makes of the caller.
const REPORTER: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
#define BODY { if (n > 0) report(); if (n > 1) report(); return n; }
extern "C" {
void report() {
  Dl_info info;
  dladdr((char *)__builtin_return_address(0) - 1, &info);
  puts(info.dli_sname ? info.dli_sname : "?");
}
int strong(int n) BODY
inline int shared(int n) BODY
__attribute__((visibility("hidden"))) int hidden(int n) BODY
static int local(int n) asm("local");
static int local(int n) BODY
int alias(int n) __attribute__((alias("local")));
}
int main() { strong(2); shared(2); hidden(2); alias(2); }
"#;
const REPORTER_NAMES: &str =
    "strong.__part.1\nstrong.cold\nshared.__part.1\nshared.cold\n?\n?\nalias.__part.1\nalias.cold\n";

/// Compiles the reporter into `app.o`, with block 1 of each function in a second cluster, and block 3 in the cold part.
fn compile_reporter(folder: &Folder, compiler: &str, more_source: &str) {
    folder.write("app.cpp", format!("{REPORTER}{more_source}"));
    let clusters = ["strong", "shared", "hidden", "local"].map(|name| format!("!{name}\n!!0 2 4\n!!1\n"));
    folder.write("app.clusters", clusters.concat());
    folder.write("app.order", "strong.cold\nshared.__part.1\nmain\nstrong.__part.1\nstrong\n");
    let flags = "-O0 -fPIE -ffunction-sections -fbasic-block-sections=list=app.clusters";
    folder.run(&format!("{compiler} {flags} -c app.cpp"));
}

fn export(folder: &Folder, from: &str, to: &str) {
    let exported = export_parts(&folder.read(from)).unwrap();
    assert!(export_parts(&exported).unwrap() == exported, "a second call adds more");
    folder.write(to, exported);
}

#[test]
fn dladdr_names_exported_parts_with_each_linker() {
    for (version, linker) in [(16, "lld"), (19, "bfd"), (19, "gold"), (22, "lld -Wl,--icf=safe,--gc-sections")] {
        let (folder, compiler) = (Folder::new(), Toolchain::x86_64(version).compiler("app.cpp"));
        compile_reporter(&folder, &compiler, "");
        export(&folder, "app.o", "exported.o");
        // A second copy of the inline function, which the linker discards.
        folder.run(&format!(
            "sed -E '/^(int|static|__attr)/d; s/^void report/static void report/' app.cpp >other.cpp
            echo 'int other() {{ return shared(0); }}' >>other.cpp
            {compiler} -O0 -fPIE -fbasic-block-sections=list=app.clusters -c other.cpp"
        ));
        export(&folder, "other.o", "other.o");
        let link = format!("{compiler} -fuse-ld={linker} -rdynamic");
        assert_eq!(folder.run_cleanly(&format!("{link} app.o -o plain; ./plain")), "?\n".repeat(8));
        assert_eq!(folder.run_cleanly(&format!("{link} exported.o other.o -o app; strip app; ./app")), REPORTER_NAMES);
    }
}

#[test]
fn dladdr_names_exported_parts_on_aarch64() {
    let (folder, compiler) = (Folder::new(), Toolchain::aarch64(22).compiler("app.cpp"));
    compile_reporter(&folder, &compiler, "");
    export(&folder, "app.o", "app.o");
    folder.run_cleanly(&format!("{compiler} -rdynamic app.o -o app"));
    let names = folder.run_cleanly("qemu-aarch64 -L /usr/aarch64-linux-gnu app");
    assert_has(&names, &["strong.", "shared.", "alias."]);
    assert_eq!(names.matches('?').count(), 2, "only the hidden function has no name:\n{names}");
}

#[test]
fn parts_are_exported_from_an_object_with_extended_section_indices() {
    let (folder, compiler) = (Folder::new(), Toolchain::x86_64(22).compiler("app.cpp"));
    let sections = r#"asm(".macro one\n.section .rodata.n\\@,\"a\"\n.byte 0\n.endm\n.rept 66000\none\n.endr\n.text");"#;
    compile_reporter(&folder, &compiler, sections);
    assert_has(&folder.run_cleanly("readelf -SW app.o | grep symtab"), &[".symtab_shndx"]);
    export(&folder, "app.o", "app.o");
    assert_eq!(folder.run_cleanly(&format!("{compiler} -rdynamic app.o -o app; ./app")), REPORTER_NAMES);
}

#[test]
fn named_parts_change_neither_the_layout_nor_what_we_read() {
    let (folder, compiler) = (Folder::new(), Toolchain::x86_64(22).compiler("app.cpp"));
    compile_reporter(&folder, &format!("{compiler} -fbasic-block-address-map"), "");
    export(&folder, "app.o", "exported.o");
    let link = format!("{compiler} -rdynamic -Wl,--symbol-ordering-file=app.order");
    folder.run_cleanly(&format!("{link} app.o -o plain; {link} exported.o -o named; hotblocks name-parts named"));

    // More dynamic symbols move all the code alike.
    let read = |name: &str| {
        let (binary, linked) = (folder.binary(name), Linked::open(&folder.path(name), &[]).unwrap());
        let start = binary.entry(folder.function(name, "main")).0;
        let functions = binary.symbols().map(|(address, name)| (name.to_vec(), address.0.wrapping_sub(start), true));
        let symbols = linked.symbols().unwrap().into_iter();
        let symbols = symbols.map(|it| (it.name.to_vec(), it.address.0.wrapping_sub(start), it.is_function));
        let mut all = Vec::from_iter(functions.chain(symbols));
        all.sort();
        all
    };
    assert_eq!(read("named"), read("plain"));
    let verify = "hotblocks verify named --clusters app.clusters --order app.order --ignore-absent";
    assert_has(&folder.run_cleanly(verify), &["applied:  4 of 4", "order:    5 of 5"]);
}

#[test]
fn rust_backtraces_name_typed_parts() {
    let source = "
        #[inline(never)]
        fn fail(n: usize) -> usize { if n == 1 { panic!() } n }
        fn main() { std::hint::black_box(fail(std::env::args().count())); }";
    for mangling in ["", "-Csymbol-mangling-version=v0"] {
        let program = Program::from_text("app.rs", source).flags(mangling);
        program.build();
        let binary = program.binary("app");
        let is_fail = |name: &[u8]| name.windows(9).any(|window| window == b"3app4fail");
        let (entry, name) = binary.symbols().find(|(_, name)| is_fail(name)).unwrap();
        let function = binary.function_starting_at(entry).unwrap();
        assert!(NamesAtRisk::new(&binary, AfterLink::Nothing).unwrap().must_stay_whole(function));
        assert!(!NamesAtRisk::new(&binary, AfterLink::TypeParts).unwrap().must_stay_whole(function));

        for (clusters, frame) in [("c 0", ": app::fail.cold\n"), ("c 0\nc 1 2", ": app::fail.__part.1\n")] {
            program.write("app.clusters", format!("v1\nf {}\n{clusters}\n", str::from_utf8(name).unwrap()));
            program.compile("relinked", "-Cllvm-args=-basic-block-sections=app.clusters");
            let backtrace = || program.expect(101, "RUST_BACKTRACE=1 ./relinked").stderr;
            assert!(!backtrace().contains("app::fail"), "Rust now names untyped parts");
            program.run_cleanly("hotblocks name-parts relinked");
            assert_has(&backtrace(), &[frame]);
        }
    }
}

#[test]
fn typing_writes_only_where_there_is_an_untyped_part() {
    let (folder, compiler) = (Folder::new(), Toolchain::x86_64(22).compiler("app.cpp"));
    compile_reporter(&folder, &compiler, "");
    folder.run_cleanly(&format!("{compiler} app.o -o app; strip app -o stripped; hotblocks name-parts app"));
    assert_has(&folder.run_cleanly("readelf -sW app | grep strong.cold"), &["FUNC"]);
    let state = "stat -c %y app stripped; cksum app stripped";
    assert_eq!(folder.run_cleanly(state), folder.run_cleanly(&format!("hotblocks name-parts app stripped; {state}")));
    assert_has(&folder.expect(1, "hotblocks name-parts app.o").stderr, &["app.o: it is not linked yet"]);
    assert_has(&folder.expect(1, "hotblocks name-parts app.cpp").stderr, &["app.cpp: it is not an ELF file"]);
}

#[test]
fn only_functions_that_would_lose_their_names_stay_whole() {
    let program = Program::from_text("app.cpp", REPORTER).flags("-O0 -fPIC");
    program.write("exports", "{ strong; };");
    let silent = "-Ddladdr=no_such_function -Wl,--unresolved-symbols=ignore-all";
    // Whether an exported function stays whole with untouched parts, and with exported ones.
    for (flags, untouched, exported) in [
        ("", false, false),
        ("-rdynamic", true, false),
        ("-rdynamic -no-pie", true, false),
        (&format!("-rdynamic {silent}"), false, false),
        ("-Wl,--dynamic-list=exports", true, true),
        (&format!("-shared {silent}"), true, true),
    ] {
        program.compile("app", &format!("{} {flags}", program.map_flags()));
        let stays_whole = |after_link, name| {
            let at_risk = NamesAtRisk::new(&program.binary("app"), after_link).unwrap();
            at_risk.must_stay_whole(program.function("app", name))
        };
        assert_eq!(stays_whole(AfterLink::Nothing, "strong"), untouched, "{flags}");
        assert_eq!(stays_whole(AfterLink::TypeParts, "strong"), untouched, "{flags}");
        assert_eq!(stays_whole(AfterLink::TypeAndExportParts, "strong"), exported, "{flags}");
        assert!(!stays_whole(AfterLink::NamesNotNeeded, "strong") && !stays_whole(AfterLink::Nothing, "hidden"));
        assert_eq!(needs_exported_parts(&program.path("app")).unwrap(), untouched && !exported, "{flags}");
    }
}

#[test]
fn a_damaged_object_never_causes_a_panic() {
    let folder = Folder::new();
    compile_reporter(&folder, "clang++-22", "");
    let (object, mut random) = (folder.read("app.o"), fastrand::Rng::with_seed(1));
    for _ in 0..5000 {
        let mut damaged = object.clone();
        for _ in 0..random.usize(1..8) {
            damaged[random.usize(..object.len())] = random.u8(..);
        }
        let _ = export_parts(&damaged);
    }
    assert!(export_parts(&object[..object.len() / 2]).is_err());
    assert_has(&export_parts(b"BC\xc0\xde").unwrap_err().to_string(), &["bitcode"]);
}
