//! Code that the compiler refuses to lay out is built again with less.

use super::Project;
use crate::support::assert_has;

/// Its assembly has a fixed label, which leaves no trace in the binary, in a block that is worth a clone.
const FIXED_LABEL: &str = r#"
#include <stdio.h>
#include <stdlib.h>
volatile int sink;
__attribute__((noinline)) unsigned step(unsigned x) {
  if (x & 1) { sink = 1; x = x * 3 + 1; } else { sink = 2; sink = x; x /= 5; }
  __asm__ volatile(".Lonce: addl $1, %0" : "+r"(x));
  if (x == 12345) { sink = 3; puts("rare"); }
  return x;
}
int main(int count, char **arguments) {
  unsigned x = 1;
  for (long n = atol(arguments[1]); n--;) x = step(x + n);
  printf("%u\n", x);
}
"#;

#[test]
fn a_fixed_label_costs_only_the_clones() {
    for flags in ["", "-flto=thin -fuse-ld=lld"] {
        let project = Project::new();
        project.write("label.c", FIXED_LABEL);
        let build = format!("clang-22 -O2 {flags} label.c -o app");
        let expected = project.run(&format!("{build} && ./app 99")).stdout;
        let said = project.optimize(&format!("--binary app --build '{build}' --train './app 20000000'"));
        assert_has(&said, &["again, without clones in", "'.Lonce' is already defined"]);
        assert_eq!(project.run("./app 99").stdout, expected);
        assert_has(&project.text("hotblocks-layout/layout.clusters"), &["f step\nc "]);
        // What is kept is what could be applied.
        assert!(!project.optimize(&format!("--binary app --build '{build}' --apply")).contains("again"));
    }
}

#[test]
fn a_warning_costs_only_the_function_that_it_names() {
    let project = Project::new();
    project.optimize("--binary app --build 'make CC=clang-22' --train './app 2000000' --no-cloning");
    project.run("sed -i 's/^f churn$/&\\np 0 999/' hotblocks-layout/layout.clusters");
    let said = project.optimize("--binary app --build 'make CC=clang-22' --apply");
    assert_has(&said, &["trying main.c again, without clones in 1 function", "999"]);
    project.assert_laid_out("app");
}

#[test]
fn a_clone_never_adds_to_a_table() {
    let project = Project::new();
    let entry = r#".pushsection marks,\"a\"\n.byte 1\n.popsection\naddl"#;
    project.write("table.c", FIXED_LABEL.replace(".Lonce: addl", entry));
    let said = project.optimize("--binary app --build 'clang-22 -O2 table.c -o app' --train './app 20000000'");
    assert_has(&said, &["again, without clones in", "adds to the section marks"]);
    assert_eq!(project.run("objcopy -O binary -j marks app marks && stat -c %s marks").stdout, "1\n");
}
