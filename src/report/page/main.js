// Unpacks the report, and passes the user's choice of binary and function to each section.

async function main() {
  const report = await unpack("summary");
  const chunks = new Map();
  let shown = {};

  /** Shows a function of the binary with this `number`. For -1 that is the hottest, with no outline to hide its heat. */
  async function show(number, chosen) {
    const [binary, rank] = [report.binaries[number], Math.max(0, chosen)];
    if (number !== shown.number) {
      binaries.selectedIndex = number;
      for (const showSection of [showVerdict, showCovers, showCurve, showSamples]) showSection(binary, report);
      maps.show(binary, report);
      functions.show(binary);
    }
    const choice = (shown = { number, rank });
    functions.mark(rank);
    maps.mark(chosen);
    const id = `detail-${number}-${Math.floor(rank / report.chunk_size)}`;
    if (!chunks.has(id)) chunks.set(id, unpack(id));
    const packed = (await chunks.get(id))[rank % report.chunk_size];
    // A later choice may have been unpacked sooner.
    if (choice === shown) flow.show(binary.functions[rank], readDetail(packed, binary.functions));
  }

  /** A choice goes into the page's address, so that it can be passed on, and undone with the back button. */
  function choose(number, rank) {
    const { address } = report.binaries[number].functions[rank];
    history.pushState(null, "", `#${new URLSearchParams({ binary: number, function: address })}`);
    show(number, rank);
  }

  function showAddress() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const number = Math.max(0, report.binaries.findIndex((_, own) => `${own}` === asked.get("binary")));
    const isAsked = (row) => [row.address, row.symbol, row.name, row.name.split("(")[0]].includes(asked.get("function"));
    return show(number, report.binaries[number].functions.findIndex(isAsked));
  }

  const [maps, functions, flow] = [HeatMaps, Functions, Flow].map((Section) => new Section((rank) => choose(shown.number, rank)));
  const binaries = Object.assign(byId("binaries"), { hidden: report.binaries.length < 2 });
  binaries.append(...report.binaries.map(({ path }) => new Option(path)));
  binaries.onchange = () => choose(binaries.selectedIndex, 0);
  // A link to a section changes the address too, and must leave the choice alone.
  onpopstate = () => byId(location.hash.slice(1)) || showAddress();
  matchMedia("(prefers-color-scheme: dark)").onchange = () => (maps.draw(), flow.orders.forEach((order) => order.list.render()));
  document.querySelector("main").hidden = false;
  await showAddress();
}

/** Settles once the page is drawn. */
const ready = main();
