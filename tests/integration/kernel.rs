//! The kernel and its modules. One object file is linked as a program, which can be traced, and as each of those.

use std::collections::BTreeMap;

use goblin::elf::Elf;

use crate::support::capture::{Capture, Map, What};
use crate::support::perf_data::{KERNEL_PID, filter};
use crate::support::{Program, assert_has, guide};

const TEXT: u64 = 0xffff_ffff_8100_0000;
const MODULES: u64 = 0xffff_ffff_c040_0000;

fn traced() -> Program {
    let source = std::fs::read_to_string(crate::support::repository("tests/programs/branchy.c")).unwrap();
    let start = "__attribute__((section(\".init.text\"))) int start(int x) { return x ? note(x) + 1 : 3; }";
    trace(Program::from_text("branchy.c", &format!("{source}{start}")))
}

/// Builds and records `app`, and keeps its object.
fn trace(program: Program) -> Program {
    program.run_cleanly("clang-22 -O2 -g -fPIE -ffunction-sections -fbasic-block-address-map -c *.c");
    program.run_cleanly("clang-22 -fuse-ld=lld *.o -o app");
    program.trace("--perf-data perf.data --period 211", "app");
    program
}

/// The address and size of each function, where `place` gives the addresses of the sections.
fn functions(elf: &Elf, place: impl Fn(usize) -> u64) -> BTreeMap<String, (u64, u64)> {
    let symbols = elf.syms.iter().filter(|symbol| symbol.is_function() && symbol.st_size > 0);
    symbols.map(|one| (elf.strtab[one.st_name].into(), (place(one.st_shndx) + one.st_value, one.st_size))).collect()
}

/// The program's recording as a system-wide one, in which its functions ran at `places` in `map`.
fn moved(program: &Program, places: &BTreeMap<String, (u64, u64)>, map: Map) -> Capture {
    let mut capture = Capture::read(&program.read("perf.data"));
    let (own, code) = (capture.map_of("app").clone(), program.binary("app").segments()[0]);
    let shift = own.start - own.offset + code.offset.0 - code.address.0;
    let old = functions(&Elf::parse(&program.read("app")).unwrap(), |_| shift);
    let translate = |address: u64| {
        let found = old.iter().find(|(_, (start, size))| address.wrapping_sub(*start) < *size);
        found.and_then(|(name, (start, _))| Some(places.get(name)?.0 + (address - start))).unwrap_or(u64::MAX << 16)
    };
    capture.samples().for_each(|sample| sample.translate(translate));
    capture.items = [vec![What::Map(Map { is_old: true, ..map }).at(KERNEL_PID, 0)], capture.take_samples()].concat();
    capture.events[0].filter = filter::KERNEL | filter::ANY;
    capture.build_ids.clear();
    capture
}

/// Checks that the recording gives `binary` the program's own profile.
#[track_caller]
fn assert_same_profile(program: &Program, binary: &str, capture: &Capture) {
    program.write("moved.data", capture.file());
    program.run("perf script -i moved.data --show-mmap-events -F pid,ip,brstack > moved.script");
    for name in ["main", "step", "settle", "depth"] {
        let expected = program.graph("app", "perf.data", name);
        for recording in ["moved.data", "moved.script"] {
            let graph = program.graph(binary, recording, name);
            assert_eq!((&graph.nodes, &graph.edges), (&expected.nodes, &expected.edges), "{name} in {recording}");
        }
    }
}

#[test]
fn vmlinux_with_and_without_kaslr() {
    let program = traced();
    let sections =
        "_text = .; .text : { LONG(0) . = ALIGN(4096); _stext = .; *(.text*) } .init.text : { *(.init.text) }";
    program.write("script", format!("SECTIONS {{ . = {TEXT:#x}; {sections} }}"));
    program.run("ld.lld-22 -T script -e main --build-id --unresolved-symbols=ignore-all --noinhibit-exec branchy.o -o app-vmlinux");
    let (bytes, id) = (program.read("app-vmlinux"), program.binary("app-vmlinux").build_id().unwrap().0.clone());
    let mut layouts = Vec::new();
    for (slide, anchor, distance) in [(0, "_text", 0), (0x1e60_0000, "_text", 0), (0x20_0000, "_stext", 4096)] {
        let start = TEXT + slide + distance;
        let map =
            Map { start, length: 1 << 24, offset: start, path: format!("[kernel.kallsyms]{anchor}"), ..Map::default() };
        let mut capture = moved(&program, &functions(&Elf::parse(&bytes).unwrap(), |_| slide), map);
        assert_same_profile(&program, "app-vmlinux", &capture);
        layouts.push(program.layout("app-vmlinux moved.data"));
        for path in ["[kernel.kallsyms]", "/boot/vmlinux"] {
            capture.build_ids = vec![(path.into(), id.clone())];
            program.write("moved.data", capture.file());
            assert!(program.recording("app-vmlinux", "moved.data").findings[0].is_verified);
            capture.build_ids[0].1[0] ^= 1;
            program.write("moved.data", capture.file());
            program.assert_refused("app-vmlinux moved.data", &["another build"]);
        }
    }
    assert!(layouts.iter().all(|layout| *layout == layouts[0]));
}

/// Links the program as `vmlinux`, with its recording in `perf.data`. Returns the link's command.
fn as_vmlinux(program: &Program) -> &'static str {
    // As in the kernel, the cold parts come first, whatever the order says.
    let text = "__split_text_start = .; *(.text.split.*) __split_text_end = .; *(.text*)";
    program.write("script", format!("SECTIONS {{ . = {TEXT:#x}; _text = .; .text : {{ {text} }} }}"));
    let link = "ld.lld-22 -T script -e main --unresolved-symbols=ignore-all --noinhibit-exec *.o -o vmlinux";
    program.run(link);
    let map =
        Map { start: TEXT, length: 1 << 24, offset: TEXT, path: "[kernel.kallsyms]_text".into(), ..Map::default() };
    let places = functions(&Elf::parse(&program.read("vmlinux")).unwrap(), |_| 0);
    program.write("perf.data", moved(program, &places, map).file());
    link
}

#[test]
fn the_hot_code_of_a_function_stays_in_one_part() {
    let program = trace(crate::support::maze(5, 300, 60));
    assert_has(&program.layout("app")[1], &[".__part."]);
    as_vmlinux(&program);
    let [_, order] = program.layout("vmlinux");
    assert!(order.lines().count() > 300 && !order.contains(".__part."), "{order}");
}

#[test]
fn the_guide() {
    let program = traced();
    let link = as_vmlinux(&program);
    let [lay_out, verify] = guide("kernel.md", "Steps").try_into().unwrap();
    program.run(&lay_out);
    program.expect(1, &verify);
    program
        .run("clang-22 -O2 -g -fPIE -ffunction-sections -fbasic-block-sections=list=hot_cc_profile.txt -c branchy.c");
    program.run(&format!("{link} --symbol-ordering-file=hot_ld_profile.txt"));
    program.run(&format!("{} --at-least 100", verify.trim_end()));
}

/// Where Linux puts a module's functions: its executable sections in order, each aligned, with `.init` elsewhere.
fn loaded(bytes: &[u8]) -> BTreeMap<String, (u64, u64)> {
    let (elf, mut end) = (Elf::parse(bytes).unwrap(), MODULES);
    let place = |section: &goblin::elf::SectionHeader| {
        if !section.is_executable() || elf.shdr_strtab[section.sh_name].starts_with(".init") {
            return 0;
        }
        end = end.next_multiple_of(section.sh_addralign) + section.sh_size;
        end - section.sh_size
    };
    let places: Vec<u64> = elf.section_headers.iter().map(place).collect();
    functions(&elf, |section| places[section])
}

#[test]
fn modules() {
    let program = traced();
    program.write("merge", "SECTIONS { .text : { *(.text.s*) *(.text*) } }");
    for (link, path) in [
        ("ld.lld-22 -r", "/lib/modules/6.1.0/kernel/app-one.ko.xz"),
        ("ld.lld-22 -r -T merge", "[app_one]"),
        ("ld.bfd -r", "/lib/modules/6.1.0/app-one.ko"),
    ] {
        program.run_cleanly(&format!("{link} --build-id=sha1 branchy.o -o app-one.ko"));
        let map = Map { start: MODULES, length: 0x4000, path: path.into(), ..Map::default() };
        assert_same_profile(&program, "app-one.ko", &moved(&program, &loaded(&program.read("app-one.ko")), map));
    }
    program.run("for id in 2 3 4; do ld.lld-22 -r --build-id=0x0$id branchy.o -o other$id.ko; done");
    let [clusters, _] =
        program.layout("app-one.ko moved.data --binary other2.ko --binary other3.ko --binary other4.ko --combine");
    assert_has(&clusters, &["f settle\n"]);
}
