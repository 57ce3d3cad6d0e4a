//! The address map's decoder, against LLVM's own reader and writer.

use std::fmt::Write;

use hotblocks::binary::{Binary, Traits};

use crate::support::{Folder, Program, Toolchain};

/// Each block's address, size, id and traits.
fn blocks(binary: &Binary) -> Vec<[u64; 4]> {
    let blocks = binary.functions().flat_map(|function| binary.body(function).blocks);
    // The last block of a range may claim to fall through, which the decoder corrects.
    let traits = |traits: Traits| u64::from(traits.0 & !Traits::FALLS_THROUGH.0);
    let mut all: Vec<_> =
        blocks.map(|one| [one.address.0, one.size.into(), one.id.0.into(), traits(one.traits)]).collect();
    all.sort();
    all
}

fn blocks_by_llvm(folder: &Folder, version: u32, binary: &str) -> Vec<[u64; 4]> {
    let (mut all, mut base, mut id) = (Vec::<[u64; 4]>::new(), 0, 0);
    for line in folder.run_cleanly(&format!("llvm-readobj-{version} --bb-addr-map {binary}")).lines() {
        let Some((key, value)) = line.trim().split_once(": ") else { continue };
        let hex = || u64::from_str_radix(&value[2..], 16).unwrap();
        match (key, all.last_mut()) {
            ("At" | "Base Address", _) => base = hex(),
            ("ID", _) => id = value.parse().unwrap(),
            ("Offset", _) => all.push([base + hex(), 0, id, 0]),
            ("Size", Some(block)) => block[1] = hex(),
            ("HasReturn", Some(block)) if value == "Yes" => block[3] |= 1,
            ("HasTailCall", Some(block)) if value == "Yes" => block[3] |= 2,
            ("IsEHPad", Some(block)) if value == "Yes" => block[3] |= 4,
            ("HasIndirectBranch", Some(block)) if value == "Yes" => block[3] |= 16,
            _ => {}
        }
    }
    all.sort();
    all
}

#[test]
fn each_compilers_map_reads_as_llvm_reads_it() {
    const PROFILE: &str = "-mllvm -pgo-analysis-map=func-entry-count,bb-freq,br-prob";
    let everything = format!("{PROFILE} -mllvm -emit-bb-hash -mllvm -pgo-analysis-map-emit-bb-sections-cfg");
    for (source, toolchain, flags) in [
        ("branchy.c", Toolchain::x86_64(16), ""),
        ("branchy.c", Toolchain::x86_64(19), PROFILE),
        ("branchy.c", Toolchain::aarch64(19), ""),
        ("exceptions.cpp", Toolchain::x86_64(22), &everything),
        ("branchy.c", Toolchain::x86_64(22), "-fbasic-block-sections=all"),
    ] {
        let program = Program::new(source).toolchain(toolchain).flags(flags);
        program.build();
        let (binary, expected) = (program.binary("app"), blocks_by_llvm(&program, toolchain.version, "app"));
        assert!(expected.len() > 20);
        assert_eq!(blocks(&binary), expected);
        assert_eq!(binary.compiler.llvm, toolchain.version);

        let bytes = program.read("app");
        let elf = goblin::elf::Elf::parse(&bytes).unwrap();
        let functions = elf.syms.iter().filter(|symbol| symbol.is_function() && symbol.st_shndx != 0);
        let mut symbols: Vec<_> = functions.map(|one| (one.st_value, elf.strtab[one.st_name].as_bytes())).collect();
        let mut own: Vec<_> = binary.symbols().map(|(address, name)| (address.0, name)).collect();
        [&mut symbols, &mut own].into_iter().for_each(|list| list.sort());
        assert_eq!(own, symbols);
        let code = elf.program_headers.iter().filter(|header| header.is_executable());
        let segments = binary.segments().iter().map(|one| (one.address.0, one.offset.0, one.size));
        assert!(segments.eq(code.map(|header| (header.p_vaddr, header.p_offset, header.p_filesz))));
    }
}

/// Makes `app`, with code at 0x1000 and a map whose section has these YAML fields.
fn assemble(yaml2obj: u32, section: &str) -> Folder {
    let folder = Folder::new();
    let yaml = format!(
        "--- !ELF
FileHeader: {{Class: ELFCLASS64, Data: ELFDATA2LSB, Type: ET_EXEC, Machine: EM_X86_64}}
ProgramHeaders: [{{Type: PT_LOAD, Flags: [PF_X], VAddr: 0x1000, FirstSec: .text, LastSec: .text}}]
Symbols: [{{Name: f, Type: STT_FUNC, Section: .text, Value: 0x1000}}]
Sections:
- {{Name: .text, Type: SHT_PROGBITS, Flags: [SHF_ALLOC, SHF_EXECINSTR], Address: 0x1000, Size: 0x4800}}
- {{Name: .llvm_bb_addr_map, {section}}}"
    );
    folder.write("map.yaml", yaml);
    folder.run_cleanly(&format!("yaml2obj-{yaml2obj} map.yaml -o app"));
    folder
}

#[test]
fn the_versions_without_ids() {
    let entries = "BBEntries: [{AddressOffset: 0, Size: 3, Metadata: 8}, {AddressOffset: 4, Size: 300, Metadata: 1}]";
    for (yaml2obj, kind, version, second) in [(16, "_V0", 0, 0x1004), (16, "", 0, 0x1004), (16, "", 1, 0x1007)] {
        let section =
            format!("Type: SHT_LLVM_BB_ADDR_MAP{kind}, Entries: [{{Version: {version}, Address: 0x1000, {entries}}}]");
        assert_eq!(blocks(&assemble(yaml2obj, &section).binary("app")), [[0x1000, 3, 0, 0], [second, 300, 1, 1]]);
    }
}

#[test]
fn every_set_of_features_in_every_version() {
    for (version, sets) in [(2, 0x20), (3, 0x40), (4, 0x80), (5, 0x100)] {
        let (mut entries, mut analyses, mut expected) = (String::new(), String::new(), Vec::new());
        // A record with no blocks has no counts for them either. The other exception has a test of its own.
        let is_valid = |features: &u64| (features & 0x10 == 0 || features & 6 == 0) && features & 0x86 != 0x84;
        for features in (0..sets).filter(is_valid) {
            let with = |bit: u64, text: &str| if features & 1 << bit != 0 { text.to_owned() } else { String::new() };
            let (base, more) = (
                0x1000 + 64 * features,
                with(5, ", CallsiteEndOffsets: [2, 3]") + &with(6, ", Hash: 0xfedcba9876543210"),
            );
            let range = |base, id| {
                format!(
                    "{{BaseAddress: {base}, BBEntries: [{{ID: {id}, AddressOffset: 0, Size: 4, Metadata: 8{more}}}, {{ID: {}, AddressOffset: 1, Size: 2, Metadata: 3{more}}}]}}",
                    id + 200
                )
            };
            let ranges = range(base, 0) + &with(3, &format!(", {}", range(base + 32, 1)));
            write!(entries, "{{Version: {version}, Feature: {features}, BBRanges: [{ranges}]}}, ").unwrap();

            let successor = format!("{{ID: 200, BrProb: 0x80000000{}}}", with(7, ", PostLinkBrFreq: 300"));
            let frequency = with(1, &format!("BBFreq: 18000000000000000000, {}", with(7, "PostLinkBBFreq: 999, ")));
            let block = format!("{{{frequency}{}}}, ", with(2, &format!("Successors: [{successor}, {successor}]")));
            let block_list = format!("PGOBBEntries: [{block}{block}{}]", with(3, &block.repeat(2)));
            let block_list = if features & 6 == 0 { "" } else { &block_list };
            write!(analyses, "{{{}{block_list}}}, ", with(0, "FuncEntryCount: 5000000000, ")).unwrap();

            let calls = if features & 0x20 == 0 { 0 } else { 5 };
            for part in (0..=features >> 3 & 1).filter(|_| features & 0x10 == 0) {
                let start = base + 32 * part;
                expected.extend([[start, 4 + calls, part, 0], [start + 5 + calls, 2 + calls, part + 200, 3]]);
            }
        }
        let folder =
            assemble(22, &format!("Type: SHT_LLVM_BB_ADDR_MAP, Entries: [{entries}], PGOAnalyses: [{analyses}]"));
        assert_eq!(blocks(&folder.binary("app")), expected, "version {version}");
    }
}

/// With probabilities and no frequencies, yaml2obj writes a post-link count for each block, but the compiler does not.
#[test]
fn post_link_counts_as_the_compiler_writes_them() {
    let program = Program::new("branchy.c").flags("-fbasic-block-sections=list=counts");
    program.write("counts", "v1\nf settle\ng 0:500,1:300 1:300\nc 0 1\n");
    program.build();
    for data in ["br-prob", "bb-freq", "all"] {
        let more = format!("-mllvm -pgo-analysis-map={data} -mllvm -pgo-analysis-map-emit-bb-sections-cfg");
        program.compile("counted", &format!("{} {more}", program.map_flags()));
        assert_eq!(blocks(&program.binary("counted")), blocks_by_llvm(&program, 22, "app"), "{data}");
    }
}

#[test]
fn future_and_damaged_maps_are_named() {
    const BASE: &str = "0010000000000000";
    for (content, words) in [
        (format!("060000{BASE}0100000401"), ["version 6", "upgrade"]),
        (format!("050001{BASE}0100000401"), ["0x100", "upgrade"]),
        (format!("050000{BASE}01000004"), ["damaged", "link it again"]),
        (format!("050000{BASE}ffffffff0f00000401"), ["damaged", "link it again"]),
        (format!("050000{BASE}010000ffffffff7f01"), ["damaged", "link it again"]),
        ("05080000".into(), ["damaged", "link it again"]),
    ] {
        assemble(22, &format!("Type: SHT_LLVM_BB_ADDR_MAP, Content: '{content}'")).assert_refused("app", &words);
    }
}
