//! The user's commands: the build, the training and the test.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::Product;
use crate::toolchain::flags;

/// A command of the user's.
#[derive(Clone, Debug)]
pub enum Task {
    /// Text for `sh -c`.
    Shell(OsString),
    /// The first binary of the build, with these arguments, which no shell sees.
    Product(Vec<OsString>),
}

impl Task {
    /// The program and its arguments.
    pub fn words(&self, products: &[Product]) -> Vec<OsString> {
        match self {
            Task::Shell(text) => vec!["sh".into(), "-c".into(), text.clone()],
            Task::Product(arguments) => [&[Path::new(".").join(&products[0].path).into()], &arguments[..]].concat(),
        }
    }

    /// The command that runs it.
    pub fn command(&self, products: &[Product]) -> Command {
        let words = self.words(products);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        command
    }

    /// As the user would type it.
    pub fn text(&self, products: &[Product]) -> String {
        match self {
            Task::Shell(text) => text.display().to_string(),
            _ => flags::quoted(&self.words(products).iter().map(|word| word.display().to_string()).collect::<Vec<_>>()),
        }
    }
}
