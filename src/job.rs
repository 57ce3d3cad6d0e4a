//! The main job as a list of passes: binaries and recordings in, the text of the layout files out.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use crate::binary::{Architecture, Binary, Compiler, Driver, NoMap};
use crate::build::flags;
use crate::emit::{self, Dialect, Heading, Output};
use crate::layout::{self, Effort, Layout, Rules};
use crate::profile::{self, Profile};
use crate::samples::{self, Recording, Samples, Target};

/// The share of a recording's branches that must fit the code, when no build id shows that it is of this build.
const LEAST_FIT_BY_NAME: f64 = 0.9;
/// The same when build ids agree. It is lower because a kernel patches its own code.
const LEAST_FIT_BY_ID: f64 = 0.5;

/// What to lay out, and how.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The binaries that were profiled.
    pub binaries: Vec<PathBuf>,
    /// The recordings, which add up. `-` is standard input.
    pub recordings: Vec<PathBuf>,
    /// Files that hold what was stripped from the binaries.
    pub debug_files: Vec<PathBuf>,
    /// The first binary's name or path in the recordings, where no build id tells.
    pub recorded_as: Option<PathBuf>,
    /// Whether to find the binaries by name even where both sides have a build id.
    pub ignore_build_id: bool,
    /// Whether all binaries share one pair of files. Those with no sample are then passed over.
    pub combine: bool,
    /// The major version of the LLVM that will read the files, if not the one that built the binaries.
    pub llvm_version: Option<u32>,
    /// Whether to use the counts as sampled, without making them consistent. Nothing is cloned then.
    pub no_repair: bool,
    /// How the layout is made.
    pub layout: layout::Options,
}

/// One pair of files, and the binaries that it is for.
pub struct Files {
    /// The text of the cluster file.
    pub clusters: Vec<u8>,
    /// The text of the symbol order.
    pub order: Vec<u8>,
    /// The compiler that they are written for.
    pub compiler: Compiler,
    /// Whether the rebuild gains from functions without padding.
    pub pack_functions: bool,
    /// What became of each binary.
    pub binaries: Vec<BinaryStats>,
}

/// The figures of one binary.
#[derive(Clone, Debug, serde::Serialize)]
pub struct BinaryStats {
    /// Its path, as given.
    #[serde(serialize_with = "path_as_text")]
    pub path: PathBuf,
    /// Its build id.
    pub build_id: Option<crate::address::BuildId>,
    /// What became of its branches.
    pub branches: profile::Stats,
    /// What its layout holds.
    #[serde(flatten)]
    pub layout: layout::Stats,
    /// The hot functions that keep their block order, because the cluster file cannot name them alone.
    pub unnamed_functions: usize,
}

/// The result of a [`Job`]. Nothing has been written yet.
pub struct Outcome {
    /// A pair of files for each binary, or one for all.
    pub files: Vec<Files>,
    /// What was used of the recordings.
    pub samples: samples::Stats,
    /// The recordings that end early.
    pub cut_short: Vec<PathBuf>,
    /// How long each pass took.
    pub phases: Phases,
}

/// The time of each pass, in order.
#[derive(Clone, Debug, Default)]
pub struct Phases(pub Vec<(&'static str, Duration)>);

impl Phases {
    /// Runs `work`, and adds its time to the phase `name`.
    pub fn time<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, time)) => *time += start.elapsed(),
            None => self.0.push((name, start.elapsed())),
        }
        result
    }
}

impl Job {
    /// A job with the default settings.
    pub fn new(binary: impl Into<PathBuf>, recording: impl Into<PathBuf>) -> Job {
        Job { binaries: vec![binary.into()], recordings: vec![recording.into()], ..Job::default() }
    }

    /// Runs the job. `progress` is told the recording being read, how many of its bytes are done, and how many it has.
    pub fn run(&self, progress: &(dyn Fn(&Path, u64, u64) + Sync)) -> Result<Outcome> {
        let mut phases = Phases::default();
        let binaries = phases.time("binaries", || self.open_binaries())?;
        let (mut samples, is_verified) = phases.time("recordings", || self.read_recordings(&binaries, progress))?;
        let profiles = phases.time("profile", || self.profile(&binaries, &mut samples, is_verified))?;
        let profiled: Vec<(&Binary, Profile)> = binaries.iter().zip(profiles).collect();
        let builds = profiled.chunks(if self.combine { profiled.len() } else { 1 });
        let files = builds.map(|build| self.lay_out(build, samples.stats().independent, &mut phases)).collect();
        Ok(Outcome { files, samples: samples.stats(), cut_short: samples.cut_short, phases })
    }

    fn open_binaries(&self) -> Result<Vec<Binary>> {
        ensure!(!self.binaries.is_empty() && !self.recordings.is_empty(), "name a binary and a recording");
        let mut binaries: Vec<Binary> = Vec::new();
        for path in &self.binaries {
            let binary = Binary::open(path, &self.debug_files).map_err(with_cure)?;
            // A pattern such as `libz.so*` names one file several times.
            if !binaries.iter().any(|known| known.is_same(&binary)) {
                binaries.push(binary);
            }
        }
        if let Some(stray) = self
            .debug_files
            .iter()
            .find(|&file| !binaries.iter().any(|binary| binary.debug_path.as_ref() == Some(file)))
        {
            return Err(anyhow!(
                "{}: it is not the debug file of {}; name the one from the same link",
                stray.display(),
                self.binaries[0].display()
            ));
        }
        Ok(binaries)
    }

    /// Also returns whether build ids showed that every sample is of these very builds.
    fn read_recordings(
        &self,
        binaries: &[Binary],
        progress: &(dyn Fn(&Path, u64, u64) + Sync),
    ) -> Result<(Samples, bool)> {
        let mut targets: Vec<_> =
            binaries.iter().map(|binary| Target { ignore_build_id: self.ignore_build_id, ..binary.into() }).collect();
        targets[0].recorded_as = self.recorded_as.as_deref();
        let (mut samples, mut is_verified) = (Samples::new(binaries.len()), true);
        for path in &self.recordings {
            let recording = Recording::read(path, &targets, &|done, total| progress(path, done, total))?;
            for (binary, finding) in binaries
                .iter()
                .zip(&recording.findings)
                .filter(|(_, finding)| !finding.is_verified && !finding.counts.is_empty())
            {
                is_verified = false;
                // In the sum, one recording of another build would hide among the good ones.
                if self.recordings.len() > 1 {
                    let alone =
                        Profile::new(binary, &finding.counts, &profile::Options { repair: false, keep_unseen: false });
                    check_fit(binary, &alone, path, LEAST_FIT_BY_NAME)?;
                }
            }
            samples.add(path, recording, binaries)?;
        }
        Ok((samples, is_verified))
    }

    fn profile(&self, binaries: &[Binary], samples: &mut Samples, is_verified: bool) -> Result<Vec<Profile>> {
        let repair = !self.no_repair && self.layout.effort > Effort::Low;
        let options = profile::Options { repair, keep_unseen: layout::is_sparse(samples.stats().independent) };
        let all_counts = std::mem::take(&mut samples.counts);
        let profiles: Vec<_> =
            binaries.iter().zip(all_counts).map(|(binary, counts)| Profile::new(binary, &counts, &options)).collect();
        let may_be_idle = self.combine && profiles.iter().any(|profile| !profile.graphs.is_empty());
        for (binary, profile) in binaries.iter().zip(&profiles) {
            check_fit(
                binary,
                profile,
                &self.recordings[0],
                if is_verified { LEAST_FIT_BY_ID } else { LEAST_FIT_BY_NAME },
            )?;
            if profile.graphs.is_empty() && !may_be_idle {
                let flag = flags::for_profiling(binary.compiler).compile.join(" ");
                let is_unmapped = profile.stats.dropped.get(profile::BranchDrop::NoMap) > 0;
                ensure!(
                    !is_unmapped,
                    "{}: all its samples are in code with no address map; compile that code with {flag} too",
                    binary.path.display()
                );
                return Err(samples.nothing_of(binary));
            }
        }
        Ok(profiles)
    }

    /// Makes the one pair of files of a build.
    fn lay_out(&self, build: &[(&Binary, Profile)], samples: u64, phases: &mut Phases) -> Files {
        let oldest = build
            .iter()
            .map(|(binary, _)| binary.compiler)
            .min_by_key(|compiler| compiler.llvm)
            .expect("a build has a binary");
        let compiler = Compiler { llvm: self.llvm_version.unwrap_or(oldest.llvm), ..oldest };
        let dialect = Dialect::of(compiler.llvm);
        let wanted: Vec<_> = build
            .iter()
            .map(|(binary, profile)| (*binary, profile.graphs.iter().map(|graph| graph.function).collect()))
            .collect();
        let headings = phases.time("names", || emit::headings(&wanted, dialect));
        let lay_out = |((binary, profile), headings): (&(&Binary, Profile), &Vec<_>)| {
            Layout::new(profile, &rules(binary, compiler, profile, headings), samples, &self.layout)
        };
        let layouts: Vec<Layout> = phases.time("layout", || build.iter().zip(&headings).map(lay_out).collect());

        let outputs: Vec<_> = (build.iter().zip(&layouts).zip(&headings))
            .map(|(((binary, _), layout), headings)| Output { binary, layout, headings })
            .collect();
        let (clusters, order) = phases
            .time("text", || rayon::join(|| emit::cluster_file(&outputs, dialect), || emit::order_file(&outputs)));
        let stats = outputs.iter().zip(build).map(|(output, (binary, profile))| BinaryStats {
            path: binary.path.clone(),
            build_id: binary.build_id().cloned(),
            branches: profile.stats.clone(),
            layout: output.layout.stats.clone(),
            unnamed_functions: output.headings.iter().filter(|headings| headings.is_empty()).count(),
        });
        // The kernel relies on the alignment of its functions, and aarch64 has no padding to lose.
        let may_pack = |binary: &Binary| binary.architecture() == Architecture::X86_64 && !binary.is_kernel_code();
        let pack_functions = outputs.iter().all(|output| may_pack(output.binary))
            && layouts.iter().any(|layout| !layout.stats.fits_cache);
        Files { clusters, order, compiler, pack_functions, binaries: stats.collect() }
    }
}

fn rules(binary: &Binary, compiler: Compiler, profile: &Profile, headings: &[Vec<Heading>]) -> Vec<Rules> {
    let rules = profile.graphs.iter().zip(headings).map(|(graph, headings)| Rules {
        // The kernel's `asm goto` cannot be seen in its code, and the compiler refuses to clone its targets. The names
        // of one function may be those of folded twins, in which the path's blocks have other ids.
        may_clone: compiler.can_clone()
            && !binary.is_kernel_code()
            && headings.iter().map(|heading| heading.names.len()).sum::<usize>() == 1,
        // On aarch64 a conditional branch cannot reach another part, so the compiler makes its other way a taken one.
        may_cut: binary.architecture() == Architecture::X86_64,
        may_reorder: !headings.is_empty(),
        may_split: !headings.is_empty() && !binary.is_in_special_section(graph.function),
        knows_compiler_order: !binary.is_laid_out(),
    });
    rules.collect()
}

fn check_fit(binary: &Binary, profile: &Profile, recording: &Path, least: f64) -> Result<()> {
    ensure!(
        profile.stats.fit() >= least,
        "{}: only {:.0}% of its samples in {} fit the code, so it is of another build; record this binary, or name the one that was recorded",
        samples::name(recording),
        (100.0 * profile.stats.fit()).floor(),
        binary.path.display()
    );
    Ok(())
}

/// Adds to the error of a binary with no map the flag that its compiler needs.
fn with_cure(error: anyhow::Error) -> anyhow::Error {
    let Some(&NoMap(compiler)) = error.downcast_ref() else { return error };
    let flags = flags::for_profiling(if compiler.driver == Driver::Gcc {
        Compiler { driver: Driver::Clang, llvm: 19 }
    } else {
        compiler
    });
    let who = if compiler.driver == Driver::Gcc {
        "GCC cannot write one, so build it with clang and"
    } else {
        "build it with"
    };
    let lto = flags.link_with_lto.first().map_or(String::new(), |flag| format!(" (under LTO, link with {flag})"));
    anyhow!("{error:#}; {who} {}{lto}, and do not strip it", flags.compile.join(" "))
}

/// JSON has no way to write a path that is not UTF-8.
pub(crate) fn path_as_text<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
