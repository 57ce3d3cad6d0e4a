//! Says in words how one function differs from what the cluster file asks.

use rustc_hash::FxHashSet;

use super::blocks;
use super::cause::shown;
use super::functions::{Finding, wanted_parts};
use super::subject::Subject;
use crate::binary::BlockId;
use crate::emit::{ListedFunction, PartKind};

/// How many block ids a message shows, before and from the first that differs.
const IDS_BEFORE: usize = 2;
const IDS_AFTER: usize = 5;

/// A clause such as "`f` lacks the part `f.cold`", for a function that is not as listed.
pub fn describe(subject: &Subject, listed: &ListedFunction, finding: &Finding, ordered: &FxHashSet<&[u8]>) -> String {
    let name = shown(&listed.names[0]);
    let in_map = subject.linked.body(finding.entry).and_then(|body| blocks::compare(&body, &listed.clusters).err());
    let difference = match in_map {
        Some(blocks::Mismatch::UnknownBlock(id)) => format!("has no block {}", id.0),
        Some(blocks::Mismatch::Order { listed, found }) => {
            let agreed = listed.iter().zip(&found).take_while(|(listed, found)| listed == found).count();
            format!("has blocks {} where the file lists {}", excerpt(&found, agreed), excerpt(&listed, agreed))
        }
        None => of_parts(&name, &subject.parts_of(listed), &wanted_parts(subject, listed, ordered)),
    };
    format!("`{name}` {difference}")
}

fn excerpt(ids: &[BlockId], around: usize) -> String {
    let (start, end) = (around.saturating_sub(IDS_BEFORE), ids.len().min(around + IDS_AFTER));
    let mut words = Vec::from_iter((start > 0).then(|| "...".to_owned()));
    words.extend(ids[start..end].iter().map(|id| id.0.to_string()));
    words.extend((end < ids.len()).then(|| "...".to_owned()));
    words.join(" ")
}

fn of_parts(name: &str, found: &FxHashSet<PartKind>, wanted: &FxHashSet<PartKind>) -> String {
    match (wanted.difference(found).min(), found.difference(wanted).min()) {
        (Some(&missing), _) => format!("lacks the part `{name}{}`", suffix(missing)),
        (None, Some(&extra)) => format!("has a part `{name}{}` that the file does not ask for", suffix(extra)),
        (None, None) => "is not as listed".into(),
    }
}

fn suffix(part: PartKind) -> String {
    match part {
        PartKind::Entry => String::new(),
        PartKind::Cluster(number) => format!(".__part.{number}"),
        PartKind::Cold => ".cold".into(),
        PartKind::LandingPads => ".eh".into(),
    }
}
