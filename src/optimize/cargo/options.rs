//! The options of `cargo build`, which are passed on to it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

/// What to build, and how.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cargo")]
pub struct Options {
    /// The package to build. May repeat
    #[arg(long = "package", short, value_name = "SPEC")]
    pub packages: Vec<String>,
    /// Build all packages of the workspace
    #[arg(long, alias = "all")]
    pub workspace: bool,
    /// Leave this package out of --workspace. May repeat
    #[arg(long, value_name = "SPEC")]
    pub exclude: Vec<String>,
    /// Build this binary. May repeat
    #[arg(long, value_name = "NAME")]
    pub bin: Vec<String>,
    /// Build all binaries
    #[arg(long)]
    pub bins: bool,
    /// Build this example. May repeat
    #[arg(long, value_name = "NAME")]
    pub example: Vec<String>,
    /// Build the package's cdylib
    #[arg(long)]
    pub lib: bool,

    /// The features to turn on, separated by commas or spaces. May repeat
    #[arg(long, short = 'F')]
    pub features: Vec<String>,
    /// Turn on all features
    #[arg(long)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    pub no_default_features: bool,

    /// The profile to build with [default: release]
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build with the release profile, as by default
    #[arg(long, short, conflicts_with = "profile")]
    pub release: bool,
    /// The target to build for
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The folder for all that is built
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,
    /// The path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// How many jobs to run at once
    #[arg(long, short, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<String>,
    /// A setting of Cargo's, or a file of them. May repeat
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    pub config: Vec<OsString>,
    /// An unstable flag of Cargo's. May repeat
    #[arg(short = 'Z', value_name = "FLAG")]
    pub unstable: Vec<String>,
    /// Build even packages that ask for a newer Rust
    #[arg(long)]
    pub ignore_rust_version: bool,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    pub locked: bool,
    /// Use no network
    #[arg(long)]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    pub frozen: bool,
    /// Leave Cargo's progress out of its output
    #[arg(long, short)]
    pub quiet: bool,
    /// Whether Cargo's output is in colour
    #[arg(long, value_name = "WHEN")]
    pub color: Option<String>,
}

impl Options {
    /// `cargo SUBCOMMAND`, under the user's settings.
    pub(super) fn command(&self, subcommand: &str) -> Command {
        // Cargo tells its subcommands where it is, which keeps to the toolchain that the user chose.
        let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        command.arg(subcommand).args(valued("--config", &self.config)).args(valued("-Z", &self.unstable));
        command.args(switches([("--offline", self.offline || self.frozen)]));
        command
    }

    /// The arguments that say where the workspace is.
    pub(super) fn place(&self) -> Vec<OsString> {
        valued("--manifest-path", &self.manifest_path)
    }

    /// The arguments that hold for any package.
    pub(super) fn manner(&self) -> Vec<OsString> {
        [valued("--profile", [self.profile.as_deref().unwrap_or("release")]), valued("--target", &self.target)].concat()
    }

    /// The rest of the arguments of the build.
    pub(super) fn selection(&self) -> Vec<OsString> {
        let switches = switches([
            ("--workspace", self.workspace),
            ("--bins", self.bins),
            ("--lib", self.lib),
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--ignore-rust-version", self.ignore_rust_version),
            ("--quiet", self.quiet),
            ("--locked", self.locked || self.frozen),
        ]);
        [
            valued("--package", &self.packages),
            valued("--exclude", &self.exclude),
            valued("--bin", &self.bin),
            valued("--example", &self.example),
            valued("--features", &self.features),
            valued("--target-dir", &self.target_dir),
            valued("--jobs", &self.jobs),
            valued("--color", &self.color),
            switches,
        ]
        .concat()
    }
}

fn valued(option: &str, values: impl IntoIterator<Item = impl Into<OsString>>) -> Vec<OsString> {
    values.into_iter().flat_map(|value| [option.into(), value.into()]).collect()
}

fn switches<const N: usize>(all: [(&str, bool); N]) -> Vec<OsString> {
    all.into_iter().filter(|&(_, is_on)| is_on).map(|(switch, _)| switch.into()).collect()
}
