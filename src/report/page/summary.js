// The sections that need no choice: the verdict, the footprint and the samples.

const SAMPLE_DROPS = {
  other_code: "Wholly in other code",
  no_branch: "With no branch, beside samples that have some",
  partial_stack: "With call stacks, or only some kinds of branch",
  lost: "Lost by the kernel",
};
const BRANCH_DROPS = {
  other_code: "Both ends in other code",
  zeroed: "With a zero address",
  wrong_path: "Taken only speculatively",
  interrupt: "From an interrupt or the kernel",
  no_map: "From code with no address map, such as the PLT",
  doubled: "Recorded twice by the processor",
  interrupted: "Leaving from an instruction that is no branch",
  misfit: "Not in this binary's code",
  impossible_run: "After an impossible run; the branch itself is used",
};

function showVerdict({ path, build_id, verdict, caveat }) {
  byId("site-caveat").textContent = caveat ? `: ${caveat}` : ", as sampled";
  const name = path.split("/").at(-1);
  document.title = `${name} · hotblocks`;
  byId("binary-name").textContent = name;
  byId("advice").textContent = verdict.advice;
  byId("identity").textContent = build_id ? `${path}, build id ${build_id}` : path;
  const card = (question, { is_good, answer, reason }) =>
    element(`div.finding.${is_good ? "good" : ""}`, {}, element("h3", {}, question), element("strong", {}, answer), reason);
  byId("findings").replaceChildren(
    card("What is the forecast?", verdict.gain),
    card("Is it large enough to gain?", verdict.size),
    card("Are there enough samples?", verdict.samples),
  );
}

function showCovers({ before, after }, { line_size, page_size }) {
  const rows = (unit, noun, size) => [
    tableRow("th", `${noun} of ${bytes(size)}`, "Before", "After", "Change"),
    ...Object.entries({ p90: "90%", p99: "99%", all: "All" }).map(([key, share]) => {
      const [old, now] = [before[unit][key], after[unit][key]];
      const cell = (count) => element("span", { title: bytes(count * size) }, whole(count));
      const change = now === old ? "none" : `${now < old ? "−" : "+"}${percent(Math.abs(now / old - 1), 0)}`;
      const look = now === old ? "faint" : now < old ? "gain" : "loss";
      return tableRow("td", `${share} of the execution`, cell(old), cell(now), element(`span.${look}`, {}, change));
    }),
  ];
  byId("covers").replaceChildren(...rows("lines", "Cache lines", line_size), ...rows("pages", "Pages", page_size));
}

/** The share of the execution that the hottest lines hold, against their size on a logarithmic axis. */
function showCurve({ before, after }, { line_size, cache_size }) {
  const [left, right, top, bottom] = [56, 536, 32, 224];
  const most = Math.max(2 * cache_size, ...[before, after].map((side) => side.lines.all * line_size));
  const x = (size) => left + ((right - left) * Math.log(size / line_size)) / Math.log(most / line_size);
  const y = (share) => bottom - (bottom - top) * share;
  const label = (text, attributes) => shape("text", { "text-anchor": "end", ...attributes }, text);
  const parts = [label("Execution in the hottest cache lines, by their total size", { x: 12, y: 19, "text-anchor": "start" })];
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    parts.push(shape("path", { d: `M${left} ${y(share)}H${right}` }), label(percent(share, 0), { x: left - 6, y: y(share) + 4 }));
  }
  for (let size = line_size; size <= most; size *= 8) {
    parts.push(label(bytes(size), { x: x(size), y: bottom + 18, "text-anchor": "middle" }));
  }
  parts.push(shape("path", { class: "cache", d: `M${x(cache_size)} ${top}V${bottom}` }));
  Object.entries({ before, after }).forEach(([name, { execution }], index) => {
    const sums = runningSums([...execution].sort((one, other) => other - one));
    const held = (lines) => (sums[Math.min(lines, sums.length) - 1] ?? 0) / (sums.at(-1) || 1);
    const points = [];
    for (let lines = 1; lines * line_size <= most; lines = Math.ceil(lines * 1.05)) {
      points.push(`${x(lines * line_size)} ${y(held(lines))}`);
    }
    const text = `${name}: ${percent(held(cache_size / line_size))} fits a cache of ${bytes(cache_size)}`;
    parts.push(shape("path", { class: name, d: `M${points.join("L")}` }));
    parts.push(label(text, { class: name, x: right, y: bottom - 28 + 18 * index }));
  });
  byId("curve").replaceChildren(...parts);
}

function showSamples({ branches }, { samples, cut_short }) {
  const rows = (heading, entries) => [
    tableRow("th", heading, "Count"),
    ...(entries.length ? entries.map(([text, count]) => tableRow("td", text, whole(count))) : [tableRow("td", "None", "")]),
  ];
  const reasons = (words, ...counts) =>
    counts.flatMap(Object.entries).map(([reason, count]) => [words[reason] ?? reason.replaceAll("_", " "), count]);
  const kinds = { jumps: "Jumps", calls: "Calls", tail_calls: "Tail calls", returns: "Returns", plain_samples: "Plain samples" };
  byId("used").replaceChildren(
    ...rows("Samples used", [["In all", samples.used], ["Taken apart from each other", samples.independent]]),
    ...rows("Used in this binary", Object.keys(kinds).map((key) => [kinds[key], branches[key]]).filter(([, count]) => count)),
    ...cut_short.map((name) => tableRow("td", `${name} is cut short; what is whole of it was used`, "")),
  );
  byId("dropped").replaceChildren(
    ...rows("Samples dropped", reasons(SAMPLE_DROPS, samples.dropped)),
    ...rows("Branches dropped from the samples used", reasons(BRANCH_DROPS, samples.dropped_entries, branches.dropped)),
  );
}
