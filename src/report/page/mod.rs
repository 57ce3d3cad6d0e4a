//! The report as one page that needs no other file.
//!
//! Its data is JSON, deflated and in base64, so that no name can be read as markup. The functions' details are in
//! chunks, which the page unpacks only when one is chosen.

mod detail;

use std::fmt::Write as _;
use std::io::Write as _;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use serde::Serialize;

use self::detail::{Detail, differences};
use super::code::Code;
use super::footprint::LINE;
use super::{Explainer, Footprint, Overview};
use crate::job::Outcome;
use crate::layout::cost::{CACHE_SIZE, PAGE_SIZE};
use crate::samples;

/// How many functions are packed together. More compress better, and fewer open sooner.
const CHUNK_SIZE: usize = 64;
const STYLES: [&str; 2] = [include_str!("page.css"), include_str!("lists.css")];
const SCRIPTS: [&str; 10] = [
    include_str!("common.js"),
    include_str!("list.js"),
    include_str!("summary.js"),
    include_str!("heat.js"),
    include_str!("functions.js"),
    include_str!("detail.js"),
    include_str!("order.js"),
    include_str!("sites.js"),
    include_str!("flow.js"),
    include_str!("main.js"),
];

#[derive(Serialize)]
struct Summary<'a> {
    samples: &'a samples::Stats,
    cut_short: Vec<String>,
    line_size: u64,
    page_size: u64,
    cache_size: f64,
    chunk_size: usize,
    binaries: Vec<BinarySummary<'a>>,
}

#[derive(Serialize)]
struct BinarySummary<'a> {
    #[serde(flatten)]
    overview: Overview<'a>,
    code_start: String,
    code_lines: u64,
    before: Heat,
    after: Heat,
}

/// The lines that ran, in columns.
#[derive(Serialize)]
struct Heat {
    #[serde(flatten)]
    footprint: Footprint,
    /// From each line to the next, starting at the first of the code.
    steps: Vec<i64>,
    execution: Vec<u64>,
    ranks: Vec<usize>,
}

/// The page for the binaries of one job.
pub fn page(explainers: &[Explainer], outcome: &Outcome) -> Result<String> {
    let (mut binaries, mut data) = (Vec::new(), String::new());
    for (number, explainer) in explainers.iter().enumerate() {
        let (codes, lines) =
            rayon::join(|| explainer.codes(), || explainer.source_lines(0..explainer.function_count()));
        let chunk = |first: usize| {
            let detail =
                |rank| Detail::new(explainer, explainer.list(rank, &codes[explainer.ranked[rank]], &lines, false));
            let details: Vec<_> = (first..explainer.function_count().min(first + CHUNK_SIZE)).map(detail).collect();
            pack(&format!("detail-{number}-{}", first / CHUNK_SIZE), &details)
        };
        let chunks = || {
            (0..explainer.function_count()).into_par_iter().step_by(CHUNK_SIZE).map(chunk).collect::<Result<String>>()
        };
        let (summary, chunks) = rayon::join(|| summarize(explainer, &codes), chunks);
        binaries.push(summary);
        data += &chunks?;
    }
    let summary = Summary {
        samples: &outcome.samples,
        cut_short: outcome.cut_short.iter().map(|path| samples::name(path)).collect(),
        line_size: LINE,
        page_size: PAGE_SIZE,
        cache_size: CACHE_SIZE,
        chunk_size: CHUNK_SIZE,
        binaries,
    };
    write!(data, "{}<script>\n{}</script>", pack("summary", &summary)?, SCRIPTS.join("\n"))?;
    let style = format!("<style>\n{}</style>", STYLES.join("\n"));
    Ok(include_str!("page.html").replace("<!-- style -->", &style).replace("<!-- script -->", &data))
}

fn summarize<'a>(explainer: &'a Explainer, codes: &[Code]) -> BinarySummary<'a> {
    let span = explainer.subject.binary.code_span();
    let start = span.start.0 / PAGE_SIZE * PAGE_SIZE;
    let [before, after] = explainer.footprints_of(codes).map(|footprint| Heat {
        steps: differences(footprint.heat.iter().map(|line| line.number.wrapping_sub(start / LINE) as i64)),
        execution: footprint.heat.iter().map(|line| line.execution as u64).collect(),
        ranks: footprint.heat.iter().map(|line| explainer.ranks[line.graph]).collect(),
        footprint,
    });
    let (code_start, code_lines) = (format!("{start:#x}"), (span.end.0 - start).div_ceil(LINE));
    BinarySummary { overview: explainer.overview(usize::MAX), code_start, code_lines, before, after }
}

fn pack(id: &str, value: &impl Serialize) -> Result<String> {
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::new(4));
    deflater.write_all(&serde_json::to_vec(value)?)?;
    Ok(format!("<script type=\"text/plain\" id=\"{id}\">{}</script>\n", BASE64_STANDARD.encode(deflater.finish()?)))
}
