// Panics unwind through split functions, and run the destructors on the way.
//# unseen arguments: panic
use std::cell::Cell;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};

struct Cleanup<'a>(&'a Cell<u32>);

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() + 1);
    }
}

#[inline(never)]
fn note(value: u32) -> u32 {
    black_box(value) / 3
}

#[inline(never)]
fn check(mut value: u32, cleaned: &Cell<u32>) -> u32 {
    let _cleanup = Cleanup(cleaned);
    assert!(value % 4999 != 4998);
    assert!(value != 1_000_000, "never in training");
    if value % 41 < 2 {
        value += note(value) + note(1);
    }
    if value % 43 > 40 {
        value ^= note(value) * note(9);
    }
    value
}

fn main() {
    set_hook(Box::new(|_| {}));
    let cleaned = Cell::new(0);
    let values = (0..30_000).chain(std::env::args().nth(1).map(|_| 1_000_000));
    let results = values.map(|value| catch_unwind(AssertUnwindSafe(|| check(value, &cleaned))).unwrap_or(7));
    println!("{} {}", results.map(u64::from).sum::<u64>(), cleaned.get());
}
