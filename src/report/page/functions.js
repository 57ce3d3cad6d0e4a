// The table of functions, and its search.

class Functions {
  constructor(choose) {
    const number = (title, field, hint, text = brief, classes = "number.minor") =>
      ({ title, hint, classes, key: (row) => row[field], text: (row) => text(row[field]) });
    const columns = [
      { title: "Function", classes: "name", key: (row) => row.name.toLowerCase(), text: (row) => row.name },
      {
        ...number("Execution", "share", "Its share of the bytes of code that ran", (share) => percent(share, 2), "number"),
        bar: (row) => row.share / this.rows[0].share,
      },
      number("Entries", "entries", "How often it was entered"),
      number("Hot", "hot_bytes", "The bytes that ran", bytes),
      number("Cold", "cold_bytes", "The bytes that move to its cold part", bytes),
      number("Taken jumps", "taken_jumps", "Between its own blocks, before the layout"),
      { ...number("Saved", "saved", "The taken jumps that the layout saves", brief, "number"), bar: (row) => row.saved / this.mostSaved },
      number("Of gain", "shareOfGain", "Its share of all that is saved", (share) => percent(share, 2)),
      number("Parts", "hot_parts", "The parts that its hot code is cut into"),
      number("Clones", "cloned_paths", "The paths that are cloned in it"),
    ];
    this.table = new Table(byId("function-table"), columns, 1, (row) => choose(row.rank));
    byId("search").oninput = () => this.filter();
  }

  show({ functions }) {
    const saved = functions.map((row) => row.saved);
    const allSaved = Math.max(1, total(saved));
    this.mostSaved = largest(saved);
    this.rows = functions.map((row, rank) =>
      ({ ...row, rank, shareOfGain: row.saved / allSaved, words: `${row.name}\n${row.symbol}`.toLowerCase() }));
    this.filter();
  }

  filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const found = this.rows.filter((row) => words.every((word) => row.words.includes(word)));
    const share = percent(Number(total(found.map((row) => row.share)).toFixed(9)));
    byId("matches").textContent = found.length === this.rows.length
      ? `${counted(found.length, "function")} ran`
      : `${whole(found.length)} of ${whole(this.rows.length)}, with ${share} of the execution`;
    this.table.show(found);
  }

  mark(rank) {
    this.table.list.mark(this.rows[rank]);
  }
}
