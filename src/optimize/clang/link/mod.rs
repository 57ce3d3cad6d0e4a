//! Stands in for the linker during a build.
//!
//! Each link is first made as the build asks, by the project's own linker, which says what it loaded. If it is of a
//! named binary and there is a layout, the hot objects are then compiled again, and the link is repeated with those.
//!
//! Linker flags given to clang would make every call a link, even `clang -v` or the making of a precompiled header.

mod archive;
mod inputs;
mod linker;
mod plan;
mod recompile;
mod record;
mod relink;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output, Stdio};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result};
pub use plan::Plan;
pub use record::{LINKS, Link, PARTIAL_LINKS};

use self::linker::RealLinker;
use self::relink::Relinker;
use super::compare::LinkSummary;
use super::compilation::value_of;
use super::object::Object;
use super::{diagnosis, gate, watch};
use crate::binary::Image;
use crate::optimize::{Complaint, Trouble, retry, shortened};
use crate::part_names;
use crate::toolchain::flags::LayoutFiles;

/// The name by which clang calls the stand-in. CMake knows a link by it.
pub const NAME: &str = "ld";
const STRIP_FLAGS: [&str; 5] = ["-s", "--strip-all", "-strip-all", "-x", "--discard-all"];
const DEPENDENCY_FLAG: &str = "--dependency-file";

/// Does the link that clang asks of the stand-in in `folder`.
pub fn run(folder: &Path, arguments: &[OsString]) -> Result<ExitStatus> {
    let (plan, arguments) = (Plan::read(folder)?, linker::expand(arguments));
    let linker =
        RealLinker::find(&plan.own_override, &arguments).context("cannot tell which linker this build uses")?;
    let here = env::current_dir()?;
    let output = here.join(value_of(&arguments, "-o").unwrap_or("a.out".as_ref()));
    let is_named = plan.is_named(&output);
    if is_named && plan.is_unknown_tree && !gate::has_been_used(folder) {
        return Err(watch::refuse(folder, diagnosis::built_already(&shortened(&output))));
    }
    if linker.kind.is_none() {
        let cause = format!("{} is not a linker that takes an order; link with -fuse-ld=lld", linker.program.display());
        return match is_named {
            true => Err(watch::refuse(folder, cause)),
            false => Ok(linker::command(&linker.program, &arguments, folder)?.status()?),
        };
    }
    let mut record = Link {
        program: linker.program.clone().into(),
        arguments: arguments.clone(),
        folder: here.into(),
        output: output.clone().into(),
        inputs: Vec::new(),
        ended: SystemTime::now(),
        build_id: None,
        hash: None,
        is_named,
        has_layout: false,
        has_lto: false,
        complaints: Vec::new(),
        note: linker.note.clone(),
    };
    let keeps_copy = !linker::is_partial(&arguments) && (is_named || plan.may_become_named(&output));
    let is_strip_flag = |argument: &mut OsString| keeps_copy && STRIP_FLAGS.iter().any(|flag| argument == flag);
    let strip_flags = record.arguments.extract_if(.., is_strip_flag).collect();
    let scratch = tempfile::tempdir_in(folder)?;
    let mut job = LinkJob { folder, scratch: scratch.path(), plan: &plan, linker, output, strip_flags, record };
    let status = job.link(keeps_copy)?;

    let LinkJob { mut record, output, .. } = job;
    record.ended = SystemTime::now();
    if linker::is_partial(&arguments) {
        record.hash = Object::open(&output).filter(|_| status.success()).as_ref().map(Object::hash);
        record.write(&folder.join(PARTIAL_LINKS))?;
    } else if status.success() || !record.complaints.is_empty() {
        record.write(&folder.join(LINKS))?;
    }
    Ok(status)
}

struct LinkJob<'a> {
    /// That of the run.
    folder: &'a Path,
    /// That of this link.
    scratch: &'a Path,
    plan: &'a Plan,
    linker: RealLinker,
    output: PathBuf,
    /// They are held back for one more link, after a copy with the symbols has been made.
    strip_flags: Vec<OsString>,
    record: Link,
}

impl LinkJob<'_> {
    fn link(&mut self, keeps_copy: bool) -> Result<ExitStatus> {
        let mut layout = self.plan.layout.as_ref().filter(|_| self.record.is_named);
        let mut printed = self.first_link(layout)?;
        let diagnostics = match printed.status.success() {
            true => retry::layout_warnings(&printed.stderr),
            false => Some(String::from_utf8_lossy(&printed.stderr).into_owned()),
        };
        if let Some(diagnostics) = diagnostics.filter(|_| layout.is_some()) {
            // If it fails without the layout too, that is the user's own error.
            (layout, printed) = (None, self.first_link(None)?);
            let (subject, trouble) = (shortened(&self.output).display().to_string(), Trouble::Diagnostics(diagnostics));
            self.record.complaints.extend(printed.status.success().then_some(Complaint {
                subject,
                functions: None,
                trouble,
            }));
        } else if build_id(&self.output).is_some_and(|id| self.plan.build_ids.contains(&id)) && layout.is_none() {
            layout = self.plan.layout.as_ref();
        }
        let _ = (io::stdout().write_all(&printed.stdout), io::stderr().write_all(&printed.stderr));
        if !printed.status.success() {
            return Ok(printed.status);
        }

        let mut arguments = self.record.arguments.clone();
        if let Some(layout) = layout {
            self.hide_from_dependency_file(layout)?;
            let status = self.apply(layout, &mut arguments)?;
            if !status.success() {
                return Ok(status);
            }
        }
        self.record.build_id = build_id(&self.output);
        let Some(id) = self.record.build_id.clone().filter(|_| keeps_copy || layout.is_some()) else {
            return Ok(printed.status);
        };
        fs::copy(&self.output, copy_with_symbols(self.folder, &id))
            .context("cannot keep a copy of the binary; make room, or set TMPDIR")?;
        if self.strip_flags.is_empty() {
            return Ok(printed.status);
        }
        arguments.extend(self.strip_flags.iter().cloned().chain([format!("--build-id=0x{id}").into()]));
        self.link_again(&arguments, layout)
    }

    /// Links with the build's own objects, and finds which are loaded. Under LTO, this applies the layout already.
    fn first_link(&mut self, layout: Option<&LayoutFiles>) -> Result<Output> {
        let mut arguments = self.linker.complete(&self.record.arguments, layout);
        arguments.extend(inputs::TRACE_FLAGS.map(OsString::from));
        let mut printed =
            linker::command(&self.linker.program, &arguments, self.scratch)?.stdin(Stdio::inherit()).output()?;
        let rest;
        (self.record.inputs, rest) = inputs::read_trace(&printed.stdout, self.record.folder.as_ref());
        if !linker::has(&self.record.arguments, &["-t", "--trace"]) {
            printed.stdout = rest;
        }
        let has_fat_objects = linker::has(&arguments, &["--fat-lto-objects"]);
        let may_count = self.record.is_named || self.plan.may_become_named(&self.output);
        self.record.has_lto =
            has_fat_objects || may_count && inputs::loaded(&self.record.inputs).iter().any(Object::is_bitcode);
        Ok(printed)
    }

    /// Links again with the new objects, and puts those into `arguments`. Where there are complaints, the first link's
    /// output stays, so that the build can go on and show all of them.
    fn apply(&mut self, layout: &LayoutFiles, arguments: &mut Vec<OsString>) -> Result<ExitStatus> {
        let exports_parts = !self.record.has_lto && part_names::needs_exported_parts(&self.output)?;
        let first = Object::open(&self.output).context("the linker wrote no file")?;
        let relinked = Relinker::new(layout, exports_parts, self.folder)?.apply(&self.record, &first, self.scratch)?;
        let summary = LinkSummary::of(&first);
        drop(first);
        let mut status = ExitStatus::default();
        match relinked {
            Err(complaints) => self.record.complaints = complaints,
            Ok(changed) => {
                if changed != *arguments || !self.record.is_named {
                    status = self.link_again(&changed, Some(layout))?;
                }
                let relinked = Object::open(&self.output).filter(|_| status.success());
                if let Some(difference) = relinked.and_then(|relinked| summary.difference(&LinkSummary::of(&relinked)))
                {
                    return Err(watch::refuse(
                        self.folder,
                        diagnosis::links_by_path(&shortened(&self.output), &difference),
                    ));
                }
                (*arguments, self.record.has_layout) = (changed, true);
            }
        }
        if status.success() {
            part_names::type_parts(&self.output)?;
        }
        Ok(status)
    }

    fn link_again(&mut self, arguments: &[OsString], layout: Option<&LayoutFiles>) -> Result<ExitStatus> {
        let arguments = self.linker.complete(&without_dependency_file(arguments), layout);
        let printed = linker::command(&self.linker.program, &arguments, self.scratch)?.output()?;
        if !printed.status.success() {
            let _ = io::stderr().write_all(&printed.stderr);
            let trouble = Trouble::Diagnostics(String::from_utf8_lossy(&printed.stderr).into_owned());
            let subject = shortened(&self.output).display().to_string();
            self.record.complaints.extend(layout.map(|_| Complaint { subject, functions: None, trouble }));
        }
        Ok(printed.status)
    }

    /// A build that goes by the linker's list of the files that it read would link again once ours are gone. The
    /// linker itself takes their places there.
    fn hide_from_dependency_file(&self, layout: &LayoutFiles) -> Result<()> {
        let arguments = &self.record.arguments;
        let joined = arguments
            .iter()
            .rev()
            .find_map(|it| it.as_bytes().strip_prefix(DEPENDENCY_FLAG.as_bytes())?.strip_prefix(b"="));
        let Some(path) = joined.map(OsStr::from_bytes).or(value_of(arguments, DEPENDENCY_FLAG)) else { return Ok(()) };
        let ours = crate::optimize::folder_of(&layout.order).as_os_str().as_bytes();
        let stand_by = self.linker.program.display().to_string().replace(' ', "\\ ");
        let mut text = Vec::new();
        for word in fs::read(path)?.split_inclusive(|byte| b" \n:".contains(byte)) {
            match word.starts_with(ours) {
                true => text.extend(stand_by.as_bytes().iter().chain(word.last())),
                false => text.extend(word),
            }
        }
        Ok(fs::write(path, text)?)
    }
}

/// Only the first link writes it, since later ones read files of ours.
fn without_dependency_file(mut arguments: &[OsString]) -> Vec<OsString> {
    let mut kept = Vec::new();
    while let Some(argument) = arguments.split_off_first() {
        match argument.as_bytes().strip_prefix(DEPENDENCY_FLAG.as_bytes()) {
            Some([]) => _ = arguments.split_off_first(),
            Some(_) => {}
            None => kept.push(argument.clone()),
        }
    }
    kept
}

/// Where the output of the link with this build id is kept, in case the build strips it.
fn copy_with_symbols(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("binary-{id}"))
}

/// Whether a link of the run in `folder` has made the binary at `path`.
pub fn is_recorded_in(folder: &Path, path: &Path) -> bool {
    build_id(path).is_some_and(|id| copy_with_symbols(folder, &id).exists())
}

pub fn build_id(path: &Path) -> Option<String> {
    Some(hex::encode(&Image::open(path).ok()?.build_id?.0))
}
