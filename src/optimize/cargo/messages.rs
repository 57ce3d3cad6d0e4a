//! What Cargo says as JSON, of a workspace and of a build.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

/// The output of `cargo metadata --no-deps`.
#[derive(Deserialize)]
pub struct Workspace {
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
    pub packages: Vec<Package>,
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub default_run: Option<String>,
    pub targets: Vec<Target>,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    pub crate_types: Vec<String>,
}

impl Target {
    pub fn is(&self, crate_type: &str) -> bool {
        self.crate_types.iter().any(|own| own == crate_type)
    }
}

#[derive(Deserialize)]
pub struct Artifact {
    pub package_id: String,
    pub target: Target,
    pub filenames: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact(Artifact),
    BuildScriptExecuted { env: Vec<(String, String)> },
}

/// The output of `cargo build` with [`Messages::FORMAT`].
#[derive(Default)]
pub struct Messages {
    pub artifacts: Vec<Artifact>,
    /// The variables that build scripts set.
    pub variables: BTreeMap<String, String>,
}

impl Messages {
    /// Leaves the compiler's errors on standard error, as text.
    pub const FORMAT: &str = "--message-format=json-render-diagnostics";

    /// Other lines are passed over: a procedural macro can print anything.
    pub fn parse(output: &[u8]) -> Messages {
        let mut built = Messages::default();
        for message in output.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice) {
            match message {
                Message::CompilerArtifact(artifact) => built.artifacts.push(artifact),
                Message::BuildScriptExecuted { env } => built.variables.extend(env),
            }
        }
        built
    }
}
