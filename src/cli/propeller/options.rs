//! What each of Propeller's options means for `layout`.

use anyhow::{Context, Result, ensure};

use super::abseil::switch;
use crate::cli::layout;

pub const UNSUPPORTED: &str = "hotblocks cannot honour this; leave it out";

/// Options that can be honoured only at their defaults.
const FIXED: [(&str, &str); 25] = [
    ("http", "false"),
    ("prefetch_directives_path", ""),
    ("cfg_dump_file_name", ""),
    ("cfg_dump_dir_name", ""),
    ("write_function_guid", "false"),
    ("code_layout_params.chain_split", "true"),
    ("code_layout_params.chain_split_threshold", "0"),
    ("code_layout_params.cluster_merge_size_threshold", "2097152"),
    ("code_layout_params.fallthrough_weight", "10"),
    ("code_layout_params.forward_jump_weight", "1"),
    ("code_layout_params.backward_jump_weight", "1"),
    ("code_layout_params.forward_jump_distance", "1024"),
    ("code_layout_params.backward_jump_distance", "680"),
    ("code_layout_params.always_fallthrough_branch_weight", "0"),
    ("code_layout_params.always_taken_nonfallthrough_branch_weight", "0"),
    ("path_profile_options.hot_cutoff_percentile", "80"),
    ("path_profile_options.max_path_length", "6"),
    ("path_profile_options.min_flow_ratio", "0.8"),
    ("path_profile_options.min_initial_cloning_score", "-100"),
    ("path_profile_options.min_final_cloning_score", "10"),
    ("path_profile_options.icache_penalty_factor", "0.6"),
    ("path_profile_options.base_penalty_factor", "1"),
    ("path_profile_options.max_icache_penalty_interval_millis", "10000"),
    ("path_profile_options.max_time_diff_in_path_buffer_millis", "1000"),
    ("path_profile_options.clone_indirect_branch_blocks", "false"),
];

/// Applies one field of `PropellerOptions`.
pub fn set(layout: &mut layout::Arguments, option: &str, value: &str) -> Result<()> {
    match (option, value) {
        ("binary_name", _) => layout.job.inputs.binary = value.into(),
        ("cluster_out_name", _) => layout.clusters = Some(value.into()),
        ("symbol_order_out_name", _) => layout.order = Some(value.into()),
        ("input_profiles.name", _) => layout.job.inputs.recordings.push(value.into()),
        // The format is told from the contents.
        ("input_profiles.type", "PERF_LBR" | "PERF_SPE" | "FREQUENCIES_PROTO") => {}
        ("profiled_binary_name", _) => layout.job.inputs.recorded_as = (!value.is_empty()).then(|| value.into()),
        ("ignore_build_id", _) => layout.job.inputs.ignore_build_id = switch(value)?,
        // Units are named wherever they are needed, and functions in other sections are always left alone.
        ("output_module_name" | "filter_non_text_functions", _) => _ = switch(value)?,
        // These add counts and comments, which change no layout.
        ("write_cfg_profile" | "verbose_cluster_output", _) => _ = switch(value)?,
        ("write_bb_hash", _) => layout.block_hashes = switch(value)?,
        ("cluster_out_version", "VERSION_0" | "1") => layout.job.switches.llvm_version = Some(16),
        ("cluster_out_version", "VERSION_1" | "LATEST" | "2") => {}
        ("code_layout_params.split_functions", _) => layout.job.switches.no_splitting = !switch(value)?,
        ("code_layout_params.reorder_hot_blocks", _) => layout.job.switches.no_block_order = !switch(value)?,
        ("code_layout_params.call_chain_clustering", _) => layout.job.switches.no_function_order = !switch(value)?,
        ("code_layout_params.inter_function_reordering", _) => layout.job.switches.no_pieces = !switch(value)?,
        ("path_profile_options.enable_cloning", _) => layout.job.switches.no_cloning = !switch(value)?,
        _ => {
            let default = FIXED.iter().find(|fixed| fixed.0 == option).context(UNSUPPORTED)?.1;
            let is_same_switch = default.parse().is_ok_and(|default: bool| switch(value).ok() == Some(default));
            let is_same_number = default.parse().is_ok_and(|default: f64| value.parse() == Ok(default));
            ensure!(value == default || is_same_switch || is_same_number, UNSUPPORTED);
        }
    }
    Ok(())
}
