//! `hotblocks optimize` and `hotblocks flags`, on the sample project in `tests/programs/project`.

mod backups;
mod build_systems;
mod coverage;
mod failures;
mod flags;
mod guides;
mod proof;
mod recordings;
mod relinking;
mod retries;
mod timing;
mod trees;

use std::fs;
use std::ops::Deref;

use crate::support::{Folder, Printed, repository};

/// Long enough for the recorder to see every hot function.
const TRAIN: &str = "--train './app 2000000'";
const MAKE: &str = "--binary app --build 'make CC=clang-22'";
const CLEAN: &str = "--clean 'make clean'";
/// Succeeds in a rebuild, and fails in the first build.
const IS_REBUILD: &str = "{ [ -e built-once ] || ! touch built-once; }";
/// Succeeds if `app` has the layout.
const IS_SPLIT: &str = "grep -q churn.cold app";

/// A copy of the sample project.
struct Project {
    folder: Folder,
    /// Where hotblocks keeps what it saw in the tree.
    cache: Folder,
}

impl Deref for Project {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Project {
    fn new() -> Project {
        Project::inside(".")
    }

    fn inside(place: &str) -> Project {
        let folder = Folder::new();
        let sources = fs::read_dir(repository("tests/programs/project")).unwrap().map(|entry| entry.unwrap().path());
        for path in sources.chain([repository("tests/programs/branchy.c")]) {
            folder.write(&format!("{place}/{}", path.file_name().unwrap().display()), fs::read(&path).unwrap());
        }
        Project { folder, cache: Folder::new() }
    }

    /// The sample with these `rules` at the end of its makefile.
    fn with_rules(rules: &str) -> Project {
        let project = Project::new();
        project.write("Makefile", project.text("Makefile") + rules);
        project
    }

    #[track_caller]
    fn expect(&self, status: i32, line: &str) -> Printed {
        self.folder.expect(status, &format!("export XDG_CACHE_HOME='{}'; {line}", self.cache.path("").display()))
    }

    #[track_caller]
    fn run(&self, line: &str) -> Printed {
        self.expect(0, line)
    }

    /// Runs `hotblocks optimize`, and returns its messages.
    #[track_caller]
    fn optimize(&self, arguments: &str) -> String {
        let printed = self.run(&format!("hotblocks optimize {arguments}"));
        assert_eq!(printed.stdout, "");
        printed.stderr
    }

    /// Runs `hotblocks optimize`, which must fail, and returns its messages.
    #[track_caller]
    fn refused(&self, arguments: &str) -> String {
        self.expect(1, &format!("hotblocks optimize {arguments}")).stderr
    }

    /// The functions of `binary` and their parts, by address.
    fn symbols(&self, binary: &str) -> Vec<String> {
        let listing = self.run(&format!("llvm-nm-22 --numeric-sort --defined-only --just-symbol-name {binary}"));
        listing.stdout.lines().map(String::from).collect()
    }

    /// Checks, without our own `verify`, that `binary` is split and stands in the order of the file at `path`.
    #[track_caller]
    fn assert_follows(&self, binary: &str, path: &str) {
        let (symbols, order) = (self.symbols(binary), self.text(path));
        let wanted: Vec<_> = order.lines().filter(|&line| symbols.iter().any(|symbol| symbol == line)).collect();
        let found: Vec<_> = symbols.iter().filter(|symbol| wanted.contains(&&symbol[..])).collect();
        assert_eq!(found, wanted, "in {binary}");
        assert!(wanted.len() >= 3, "{binary} has only {wanted:?}");
        // A library's exported functions stay whole, so only its address map shows their block order.
        if binary.contains(".so") {
            let files = format!("--clusters {} --order {path} --ignore-absent", path.replace(".order", ".clusters"));
            self.run(&format!("hotblocks verify {binary} {files}"));
        } else {
            assert!(self.is_split(binary), "{binary} is not split");
        }
    }

    #[track_caller]
    fn assert_laid_out(&self, binary: &str) {
        self.assert_follows(binary, "hotblocks-layout/layout.order");
    }

    fn is_split(&self, binary: &str) -> bool {
        self.symbols(binary).iter().any(|symbol| symbol.ends_with(".cold") || symbol.contains(".__part."))
    }

    /// Checks that `program` prints what the sample should.
    #[track_caller]
    fn assert_works(&self, program: &str) {
        assert_eq!(self.run_cleanly(&format!("{program} 777")), "14375868\n1437771204 3322559211\n");
    }

    /// The name, the size and the date of each file.
    fn listing(&self) -> String {
        self.run("find . -type f -not -path './hotblocks-layout/*' -printf '%p %s %T@\\n' | sort").stdout
    }
}
