//! `hotblocks report`, as a browser shows it.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::{Browser, Example, Folder, Program, assert_has};

const NAMES: &str = "#function-table .rows .name";

fn opened(folder: &Folder, arguments: &str) -> Browser {
    folder.run_cleanly(&format!("hotblocks report {arguments} -q -o page.html"));
    let mut browser = Browser::start(folder);
    browser.look(1300, "light");
    browser.open(&folder.path("page.html"));
    browser
}

fn search(browser: &mut Browser, text: &str) {
    browser.click("#search");
    browser.value("byId('search').select()");
    browser.call("Input.insertText", json!({"text": text}));
}

#[test]
fn the_page_shows_what_show_does_and_can_be_explored() {
    let program = Program::new("sites.c");
    program.record();
    let mut page = opened(&program, "app exact.txt");
    let shown: Value = program.run_cleanly("hotblocks show app exact.txt --json").parse().unwrap();
    let (verdict, functions) = (&shown["binaries"][0]["verdict"], &shown["binaries"][0]["functions"]);
    assert_eq!(json!(page.texts("#advice")), json!([verdict["advice"]]));
    assert_eq!(
        json!(page.texts(".finding strong")),
        json!(["gain", "size", "samples"].map(|one| &verdict[one]["answer"]))
    );
    assert_eq!(page.texts(NAMES)[..3], [0, 1, 2].map(|rank| functions[rank]["name"].as_str().unwrap()));
    assert_has(&page.texts("#covers").concat(), &["Cache lines of 64 B", "Pages of 4 KiB", "90%", "99%", "All"]);
    assert_has(&page.texts("#dropped").concat(), &["no address map"]);

    page.click("#function-table button");
    assert_eq!(page.texts(NAMES)[..3], ["a", "always", "b"]);
    page.click("#function-table button");
    assert_eq!(page.texts(NAMES)[..2], ["tail", "table"]);
    search(&mut page, "MEGA");
    assert_eq!(page.texts(NAMES), ["skewed_mega", "mega"]);

    page.click("#function-table .rows .row:last-child");
    page.await_text("#function-name", "mega");
    assert_has(&page.texts("#site-table").concat(), &["megamorphic: f 40%, e 14%, d 13%, c 12%", "never taken"]);
    page.value("Object.assign(byId('site-type'), {value: 'indirect call'}).onchange()");
    page.click("#site-table .rows .row");
    assert_has(&page.texts("#block").concat(), &["sites.c:", "f400 · 40.0%", "other (2 targets)210 · 21.0%"]);
    page.click("#block .target a");
    page.await_text("#function-name", "f");
    page.value("history.back()");
    page.await_text("#function-name", "mega");

    page.value("location.hash = 'function=always'");
    page.await_text("#function-name", "always");
    let listing: Value = program.run_cleanly("hotblocks show app exact.txt --json --function always").parse().unwrap();
    assert_eq!(json!([page.texts("#flow-after .name")]), listing["binaries"][0]["functions"][0]["new_order"]);
    assert_eq!(page.texts("#flow-before .name"), ["0", "1"]);
    page.click("#fold");
    assert_eq!([page.texts("#flow-before .name"), page.texts("#flow-after .name")], [["0", "2", "1"], ["0", "1", "2"]]);
    assert!(page.texts("#flow-before .arcs g").len() > page.texts("#flow-after .arcs g").len());

    let mut looks = Vec::new();
    for (width, scheme) in [(1300, "light"), (800, "light"), (360, "dark")] {
        page.look(width, scheme);
        assert_eq!(page.value("document.documentElement.scrollWidth <= innerWidth"), true, "at {width}");
        looks.push(page.value("document.querySelector('#heat-after canvas').toDataURL()"));
    }
    assert!(looks[0] == looks[1] && looks[1] != looks[2], "the heat map must follow the colour scheme");
    page.assert_clean();
}

/// A conditional tail call has no block to compare offsets with, and the PLT hides how many targets a call has.
#[test]
fn sites_have_the_words_that_show_gives_them() {
    let source = "int abs(int); volatile int sink; int (*volatile pointer)(int) = abs;
        __attribute__((noinline)) void early(void) { sink = pointer(sink); }
        void late(void);
        __attribute__((noinline)) void back(int i) { if (i & 1) early(); }
        __attribute__((noinline)) void ahead(int i) { if (i & 1) late(); }
        __attribute__((noinline)) void late(void) { sink = 1; }
        int main(void) { for (int i = 0; i < 999; i++) back(i), ahead(1); }";
    let program = Program::from_text("tail.c", source).flags("-Oz");
    program.record();
    let mut page = opened(&program, "app exact.txt");
    for (function, words) in [
        ("back", &["backward to early"][..]),
        ("ahead", &["forward to late", "always taken"]),
        ("early", &["at least monomorphic"]),
    ] {
        assert_has(&program.run_cleanly(&format!("hotblocks show app exact.txt --function {function}")), words);
        page.value(&format!("location.hash = 'function={function}'"));
        page.await_text("#function-name", function);
        assert_has(&page.texts("#site-table").concat(), words);
    }
    page.assert_clean();
}

#[test]
fn names_and_paths_stay_text() {
    let program = Program::new("odd_names.c");
    program.record();
    program.run_cleanly("cp app '<img src=z>'");
    let mut page = opened(&program, "'<img src=z>'");
    assert_eq!(page.texts("#binary-name"), ["<img src=z>"]);
    assert!(page.texts(NAMES).contains(&"say \"\\N\" &lt; <!--".into()));
    search(&mut page, "</script>");
    assert_eq!(page.texts(NAMES), ["</script><img src=x>"]);
    page.click(NAMES);
    page.await_text("#function-name", "</script><img src=x>");
    assert_has(&page.texts("#block").concat(), &["<img src=y>&amp;.c:1"]);
    assert_eq!(page.texts("img").len(), 0);
    page.assert_clean();
}

#[test]
fn a_function_of_thousands_of_blocks_has_only_its_visible_rows() {
    let mut source = String::from("volatile int sink;\nint main(void) { for (int i = 0; i < 64; i++) {\n");
    (0..2000).for_each(|case| writeln!(source, "if (i % {} == 0) sink = {case};", 2 + case % 7).unwrap());
    let program = Program::from_text("long.c", &(source + "} }")).flags("-O0");
    program.record();
    let mut page = opened(&program, "app exact.txt");
    assert_has(&page.texts("#function-facts")[0], &["4,00"]);
    let first = page.texts("#flow-before .name");
    page.click("#flow-before canvas");
    let middle = page.texts("#flow-before .name");
    assert!(middle.len() < 40 && middle != first && !page.texts("#flow-before .arcs g").is_empty(), "{middle:?}");
    page.click("#flow-before .rows .row:nth-child(9)");
    for order in ["before", "after"] {
        assert_eq!(page.texts(&format!("#flow-{order} [aria-selected=true] .name")), middle[8..9]);
    }
    page.assert_clean();
}

#[test]
fn each_binary_can_be_chosen() {
    let source = "int work(int); int main(void) { for (int i = 0; i < 9999; i++) work(i); }";
    let program = Program::from_text("main.c", source).flags("-L. -lwork -Wl,-rpath,.");
    program.write("work.c", "volatile int sink; int work(int i) { if (i % 3) sink = i; return i; }");
    program.run_cleanly("clang-22 -O2 -shared -fPIC -fbasic-block-address-map -Wl,--build-id work.c -o libwork.so");
    program.record();
    let mut page = opened(&program, "app --binary libwork.so");
    assert_eq!(page.texts(NAMES), ["main"]);
    page.value("Object.assign(byId('binaries'), {selectedIndex: 1}).onchange()");
    page.await_text("#function-name", "work");
    assert_eq!(page.texts("#binary-name"), ["libwork.so"]);
    page.assert_clean();
}

#[test]
fn the_page_replaces_no_input_and_is_the_same_on_any_threads() {
    let example = Example::new();
    assert_eq!(example.run("hotblocks report wordcount --threads 1").stderr, "wrote report.html\n");
    example.run_cleanly("hotblocks report wordcount --threads 5 -q -o other.html; cmp report.html other.html");
    let recording = example.read("perf.data");
    example.expect(1, "hotblocks report wordcount -o perf.data");
    assert_eq!(example.read("perf.data"), recording);
    assert_has(&example.expect(1, "hotblocks report wordcount missing.data").stderr, &["missing.data"]);
    example.run_cleanly("cmp report.html other.html");
}
