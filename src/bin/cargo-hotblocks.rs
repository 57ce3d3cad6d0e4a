//! The `cargo hotblocks` command.

fn main() -> std::process::ExitCode {
    hotblocks::cli::cargo::main()
}
