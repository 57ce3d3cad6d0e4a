//! The `hotblocks` command.

fn main() -> std::process::ExitCode {
    hotblocks::cli::main()
}
