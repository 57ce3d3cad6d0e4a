//! `hotblocks completions` and `hotblocks man`, both made from the commands' own definitions.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::output;

/// Prints the completion script for a shell
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

/// Prints the man page, or writes the pages of all commands
#[derive(clap::Args)]
pub struct Pages {
    /// Write a page for each command, and for each of cargo-hotblocks, into this folder
    #[arg(long, short, value_name = "DIR", value_parser = super::output_folder())]
    output: Option<PathBuf>,
}

pub fn completions(Completions { shell }: Completions) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut super::Arguments::command(), "hotblocks", &mut script);
    super::print(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
}

pub fn pages(Pages { output }: Pages) -> Result<ExitCode> {
    let mut pages = Vec::new();
    for program in [super::Arguments::command(), super::cargo::Arguments::command()] {
        let mut program = program.disable_help_subcommand(true);
        program.build();
        add_pages(&program, &mut pages)?;
    }
    let Some(folder) = output else {
        return super::print(str::from_utf8(&pages[0].1)?).map(|()| ExitCode::SUCCESS);
    };
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let files = Vec::from_iter(pages.into_iter().map(|(name, text)| (folder.join(name), text)));
    output::write_all(&files, &[]).map(|()| ExitCode::SUCCESS)
}

fn add_pages(command: &Command, pages: &mut Vec<(String, Vec<u8>)>) -> Result<()> {
    let (page, mut text) = (Man::new(command.clone()).source(concat!("hotblocks ", env!("CARGO_PKG_VERSION"))), vec![]);
    page.render(&mut text)?;
    pages.push((page.get_filename(), text));
    command.get_subcommands().filter(|own| !own.is_hide_set()).try_for_each(|own| add_pages(own, pages))
}
