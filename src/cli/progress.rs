//! The progress bar.

use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::samples;

/// Work that ends sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

/// A bar on standard error, if that is a terminal. It vanishes when dropped.
pub struct Bar {
    bar: ProgressBar,
    is_quiet: bool,
    shown: std::sync::Once,
}

impl Bar {
    pub fn new(is_quiet: bool) -> Bar {
        Bar {
            bar: ProgressBar::hidden().with_finish(ProgressFinish::AndClear),
            is_quiet,
            shown: std::sync::Once::new(),
        }
    }

    pub fn update(&self, recording: &Path, done: u64, total: u64) {
        if self.is_quiet || self.bar.elapsed() < PATIENCE {
            return;
        }
        self.shown.call_once(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}");
            self.bar.set_style(style.expect("the template is valid"));
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        });
        if self.bar.length() != Some(total) {
            self.bar.set_length(total);
            self.bar.set_message(format!("reading {}", samples::name(recording)));
        }
        self.bar.set_position(done);
    }
}
