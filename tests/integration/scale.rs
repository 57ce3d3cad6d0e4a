//! Large inputs. Their times are for the benchmark; work that is quadratic would make these tests crawl.

use std::fmt::Write;

use crate::support::{Example, Folder};

/// Links `app`, whose functions each have `blocks` blocks of two bytes. All but the last jump over the next.
fn assemble(folder: &Folder, functions: usize, blocks: usize) {
    let (mut code, mut map) = (String::new(), String::new());
    for function in 0..functions {
        writeln!(code, ".type f{function},@function; f{function}: .fill {}, 2, 0x0275; ret; nop", blocks - 1).unwrap();
        writeln!(map, ".byte 2, 0; .quad f{function}; .uleb128 {blocks}").unwrap();
        (0..blocks)
            .for_each(|id| writeln!(map, ".uleb128 {id}, 0, 2, {}", if id + 1 < blocks { 8 } else { 1 }).unwrap());
    }
    folder.write("app.s", format!("{code}.section .llvm_bb_addr_map,\"\",@llvm_bb_addr_map\n{map}"));
    folder.run_cleanly("clang-22 --target=x86_64-linux-gnu -fuse-ld=lld -static -nostdlib -Wl,-e,0 app.s -o app");
}

#[test]
fn one_function_of_20_000_hot_blocks() {
    const BLOCKS: u64 = 20_000;
    let folder = Folder::new();
    assemble(&folder, 1, BLOCKS as usize);
    let start = folder.binary("app").segments()[0].address.0;
    let line = |block| {
        let at = start + 2 * block;
        format!("B {at:x} {:x} {} 0\nF {at:x} {:x} {}\n", at + 4, 50 + block % 97, at + 2, 1 + block % 13)
    };
    folder.write("sums", (0..BLOCKS - 2).map(line).collect::<String>());
    folder.layout("app sums --stats stats.json");
    let stats = &folder.json("stats.json")["outputs"][0]["binaries"][0];
    assert_eq!(stats["hot_bytes"], 2 * BLOCKS);
    assert!(stats["taken_branches_saved"].as_f64().unwrap() > 0.5);
}

#[test]
fn ten_hot_functions_of_100_000() {
    let folder = Folder::new();
    assemble(&folder, 100_000, 3);
    let start = folder.binary("app").segments()[0].address.0;
    let hot = || (0..100_000).step_by(11_111);
    let line = |function: u64| format!("B {:x} {:x} 1000 0\n", start + 6 * function, start + 6 * function + 4);
    folder.write("sums", hot().map(line).collect::<String>());
    let [_, order] = folder.layout("app sums");
    let mut listed: Vec<u64> = order.lines().filter_map(|name| name[1..].parse().ok()).collect();
    listed.sort();
    assert_eq!(listed, Vec::from_iter(hot()));
}

#[test]
fn memory_does_not_grow_with_the_recording() {
    let (example, mut capture) = Example::with_capture();
    capture.build_ids.clear();
    example.write("start", capture.pipe_with(&capture.data()));
    capture.items = capture.take_samples();
    example.write("more", capture.data().repeat(400));
    let peak = |copies: u64| -> u64 {
        let measure =
            "import os, sys; print(os.wait4(os.spawnvp(os.P_NOWAIT, 'hotblocks', sys.argv[1:]), 0)[2].ru_maxrss)";
        let input = format!("<(cat start {})", "more ".repeat(copies as usize));
        let printed = example.run(&format!(
            "python3 -S -c \"{measure}\" hotblocks layout wordcount {input} --threads 2 --stats stats.json"
        ));
        assert_eq!(example.json("stats.json")["samples"]["used"], Example::SAMPLES * (1 + 400 * copies));
        printed.stdout.trim().parse().unwrap()
    };
    let (small, large) = (peak(4), peak(40));
    assert!(large * 5 <= small * 6, "{small} KiB for 20 MB, and {large} KiB for 200 MB");
}

#[test]
fn one_function_that_calls_20_000_others() {
    const CALLEES: u64 = 20_000;
    let folder = Folder::new();
    let callees: String = (0..CALLEES).map(|n| format!(".type f{n},@function; f{n}: ret\n")).collect();
    let record = |name: String, size: u64| format!(".byte 2, 0; .quad {name}; .uleb128 1, 0, 0, {size}, 1\n");
    let map: String = (0..CALLEES).map(|n| record(format!("f{n}"), 1)).chain([record("hub".into(), 3)]).collect();
    let hub = ".type hub,@function; hub: call *%rax; ret";
    folder.write("app.s", format!("{hub}\n{callees}.section .llvm_bb_addr_map,\"\",@llvm_bb_addr_map\n{map}"));
    folder.run_cleanly("clang-22 --target=x86_64-linux-gnu -fuse-ld=lld -static -nostdlib -Wl,-e,0 app.s -o app");
    let hub = folder.binary("app").segments()[0].address.0;
    let line = |n| format!("B {hub:x} {0:x} 1000 0\nB {0:x} {1:x} 1000 0\n", hub + 3 + n, hub + 2);
    folder.write("sums", (0..CALLEES).map(line).collect::<String>());
    assert_eq!(folder.layout("app sums")[1].lines().count() as u64, CALLEES + 1);
}
