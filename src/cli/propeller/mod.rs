//! The drop-in commands, which translate the flags of Propeller's two tools into those of `layout`.

mod abseil;
mod options;
pub mod text_proto;

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use self::abseil::{flags, switch};
use self::options::{UNSUPPORTED, set};
use super::switches::Switches;
use super::{job, layout};

pub(super) const CREATE_LLVM_PROF: &str = "create_llvm_prof";
pub(super) const CREATE_LLVM_PROF_HELP: &str = "Example:\n  create_llvm_prof --format=propeller --binary=vmlinux --profile=perf.data \
    --out=X_cc_profile.txt --propeller_symorder=X_ld_profile.txt";
pub(super) const GENERATE: &str = "generate_propeller_profiles";
pub(super) const GENERATE_HELP: &str =
    "Example:\n  generate_propeller_profiles --binary=app --profile=perf.data --cc_profile=cc.txt --ld_profile=ld.txt";

/// The older tool's flags that are options of the newer one, under the newer names.
const OLDER_FLAGS: [(&str, &str); 12] = [
    ("profiled_binary_name", "profiled_binary_name"),
    ("ignore_build_id", "ignore_build_id"),
    ("http", "http"),
    ("propeller_output_module_name", "output_module_name"),
    ("propeller_verbose_cluster_output", "verbose_cluster_output"),
    ("propeller_cluster_encoding_version", "cluster_out_version"),
    ("propeller_call_chain_clustering", "code_layout_params.call_chain_clustering"),
    ("propeller_inter_function_ordering", "code_layout_params.inter_function_reordering"),
    ("propeller_chain_split", "code_layout_params.chain_split"),
    ("propeller_chain_split_threshold", "code_layout_params.chain_split_threshold"),
    ("propeller_forward_jump_distance", "code_layout_params.forward_jump_distance"),
    ("propeller_backward_jump_distance", "code_layout_params.backward_jump_distance"),
];

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// That tool's flags. One that cannot be honoured is an error
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    flags: Vec<String>,
}

pub(super) fn create_llvm_prof(arguments: Arguments) -> Result<layout::Arguments> {
    let mut layout = defaults();
    (layout.job.inputs.binary, layout.job.inputs.recordings) = ("a.out".into(), vec!["perf.data".into()]);
    let mut is_propeller = false;
    for (name, value) in flags(arguments.flags)? {
        let mut apply = || {
            match (&name[..], &value[..]) {
                ("format", "propeller") => is_propeller = true,
                ("binary", _) => layout.job.inputs.binary = value.clone().into(),
                ("profile", _) => layout.job.inputs.recordings = recordings(&value, ';')?,
                ("profiler", "perf" | "perf_spe") | ("propeller_cfg_dump_dir", "") => {}
                ("out" | "gcov", _) => layout.clusters = Some(value.clone().into()),
                ("propeller_symorder", _) => layout.order = Some(value.clone().into()),
                ("propeller_split_only", _) => layout.job.switches.no_block_order = switch(&value)?,
                ("propeller_layout_only", _) => layout.job.switches.no_splitting = switch(&value)?,
                ("prof_sym_list", _) if !switch(&value)? => {}
                _ => set(&mut layout, OLDER_FLAGS.iter().find(|flag| flag.0 == name).context(UNSUPPORTED)?.1, &value)?,
            }
            anyhow::Ok(())
        };
        apply().with_context(|| format!("--{name}={value}"))?;
    }
    ensure!(is_propeller, "hotblocks writes only Propeller's files; add --format=propeller");
    ensure!(
        !(layout.job.switches.no_block_order && layout.job.switches.no_splitting),
        "--propeller_split_only and --propeller_layout_only exclude each other; leave one out"
    );
    ensure!(
        layout.clusters.is_some() && layout.order.is_some(),
        "name the outputs with --out and --propeller_symorder"
    );
    Ok(layout)
}

pub(super) fn generate_propeller_profiles(arguments: Arguments) -> Result<layout::Arguments> {
    // The kernel's guide calls this tool with the older one's flags.
    if flags(arguments.flags.clone())?.iter().any(|(name, _)| name == "format") {
        return create_llvm_prof(arguments);
    }
    let mut layout = defaults();
    for (name, value) in flags(arguments.flags)? {
        let mut apply = || {
            match (&name[..], &value[..]) {
                ("binary", _) => layout.job.inputs.binary = value.clone().into(),
                ("profile", _) => layout.job.inputs.recordings.extend(recordings(&value, ',')?),
                ("profile_type", _) => set(&mut layout, "input_profiles.type", &value)?,
                ("cc_profile", _) => layout.clusters = Some(value.clone().into()),
                ("ld_profile", _) => layout.order = Some(value.clone().into()),
                ("use_ml" | "log_decisions", _) if !switch(&value)? => {}
                ("training_log", "") => {}
                ("propeller_options", _) => {
                    for (option, value) in text_proto::fields(&value)? {
                        set(&mut layout, &option, &value).context(option)?;
                    }
                }
                _ => bail!(UNSUPPORTED),
            }
            anyhow::Ok(())
        };
        apply().with_context(|| {
            if name == "propeller_options" { format!("--{name}") } else { format!("--{name}={value}") }
        })?;
    }
    ensure!(
        !layout.job.inputs.binary.as_os_str().is_empty() && !layout.job.inputs.recordings.is_empty(),
        "name the inputs with --binary and --profile"
    );
    ensure!(layout.clusters.is_some() && layout.order.is_some(), "name the outputs with --cc_profile and --ld_profile");
    Ok(layout)
}

/// Those tools neither clone nor lay out across functions unless asked.
fn defaults() -> layout::Arguments {
    let switches = Switches { no_cloning: true, no_pieces: true, ..Default::default() };
    let job = job::Arguments { switches, ..Default::default() };
    layout::Arguments { job, ..Default::default() }
}

/// Paths with `separator` between them, or `@FILE` with one on each line.
fn recordings(value: &str, separator: char) -> Result<Vec<std::path::PathBuf>> {
    let paths: Vec<_> = match value.strip_prefix('@') {
        None => value.split(separator).filter(|path| !path.is_empty()).map(Into::into).collect(),
        Some(list) => {
            let text =
                fs::read_to_string(list).context("cannot read the list; check its path, and save it as UTF-8")?;
            crate::text::check(text.as_bytes())?;
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect()
        }
    };
    ensure!(!paths.is_empty(), "it names no recording; name at least one");
    Ok(paths)
}
