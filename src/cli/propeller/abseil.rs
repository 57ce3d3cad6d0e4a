//! Reads flags as Abseil does.

use anyhow::{Context, Result, bail, ensure};

/// The flags that take no value of their own.
const SWITCHES: [&str; 15] = [
    "http",
    "ignore_build_id",
    "prof_sym_list",
    "propeller_call_chain_clustering",
    "propeller_chain_split",
    "propeller_inter_function_ordering",
    "propeller_layout_only",
    "propeller_output_module_name",
    "propeller_split_only",
    "propeller_verbose_cluster_output",
    "use_ml",
    "log_decisions",
    "alsologtostderr",
    "logtostderr",
    "log_prefix",
];

/// The flags of Abseil's logging, and of glog before it. They change no output file.
const LOGGING: [&str; 9] = [
    "alsologtostderr",
    "logtostderr",
    "log_prefix",
    "log_backtrace_at",
    "log_dir",
    "minloglevel",
    "stderrthreshold",
    "v",
    "vmodule",
];

/// Names and values, but for those of logging, from Abseil's spellings: `--name=value`, `--name value`, `-name`, `--switch` and `--noswitch`.
pub fn flags(arguments: Vec<String>) -> Result<Vec<(String, String)>> {
    let (mut arguments, mut flags) = (arguments.into_iter(), Vec::new());
    while let Some(argument) = arguments.next() {
        ensure!(argument.starts_with('-'), "{argument}: expected a flag, such as --binary=FILE");
        let flag = argument.trim_start_matches('-');
        flags.push(match (flag.split_once('='), flag.strip_prefix("no")) {
            (Some((name, value)), _) => (name.into(), value.into()),
            _ if SWITCHES.contains(&flag) => (flag.into(), "true".into()),
            (_, Some(name)) if SWITCHES.contains(&name) => (name.into(), "false".into()),
            _ => (
                flag.into(),
                arguments.next().with_context(|| format!("{argument}: it is unknown, or lacks its value"))?,
            ),
        });
    }
    flags.retain(|(name, _): &(String, String)| !LOGGING.contains(&&name[..]));
    Ok(flags)
}

pub fn switch(value: &str) -> Result<bool> {
    match &value.to_ascii_lowercase()[..] {
        "true" | "t" | "yes" | "y" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "0" => Ok(false),
        _ => bail!("expected true or false"),
    }
}
