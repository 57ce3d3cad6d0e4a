//! Reads a binary, makes up a recording that fits its code, and lays it out.
#![no_main]

use hotblocks::Job;
use hotblocks::binary::{Binary, Flow};
use hotblocks_fuzz::{file, use_one_thread};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    use_one_thread();
    let elf = file(bytes);
    let Ok(binary) = Binary::open(elf.path(), &[]) else { return };
    std::hint::black_box(binary.units());
    let (mut branches, mut points) = (String::new(), String::new());
    for function in binary.functions() {
        let body = binary.body(function);
        for (block, instruction) in body.instructions() {
            let (start, from, count) = (body.block(block).address.0, instruction.address.0, 1 + block.0 % 7);
            if let Flow::Jump(to) | Flow::Conditional(to) | Flow::Call(Some(to)) = instruction.flow {
                branches += &format!("B {from:x} {:x} {count} 0\nF {start:x} {from:x} {count}\n", to.0);
                points += &format!("S {from:x} {count}\n");
            }
        }
    }
    let recording = if bytes.len().is_multiple_of(3) { points } else { branches };
    drop(Job::new(elf.path(), file(recording.as_bytes()).path()).run(&|_, _, _| {}));
});
