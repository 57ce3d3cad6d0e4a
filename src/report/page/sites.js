// Branch sites: the table of a function's, and the panel of a block's.

const chance = ({ habit, count, targets }) => habit ?? `taken ${percent(targets[0].count / count)}`;

function describeSite(site) {
  if (site.type === "conditional") return `${chance(site)}, ${site.direction} to ${site.targets[0].name}`;
  if (!site.kind) return site.targets[0]?.name ?? "the caller";
  const leaders = site.targets.slice(0, 4).map(({ name, count }) => `${name} ${percent(count / site.count, 0)}`);
  return site.count ? `${site.kind}: ${leaders.join(", ")}` : site.kind;
}

class Sites {
  constructor(chooseBlock, chooseFunction) {
    Object.assign(this, { chooseBlock, chooseFunction });
    const taken = (site) => (site.type === "conditional" ? site.targets[0].count : site.count);
    const missed = (site) => site.mispredicted ?? -1;
    const columns = [
      { title: "Offset", classes: "name", key: (site) => site.offset, text: (site) => offsetText(site.offset) },
      { title: "Block", classes: "name.minor", key: (site) => Number(site.block.label), text: (site) => site.block.label },
      { title: "Type", classes: "minor", key: (site) => site.type, text: (site) => site.type },
      { title: "Count", classes: "number", key: (site) => site.count, text: (site) => brief(site.count), bar: (site) => site.count / this.most },
      { title: "Taken", classes: "number.minor", key: taken, text: (site) => brief(taken(site)) },
      { title: "Mispredicted", classes: "number.minor", key: missed, text: (site) => (missed(site) < 0 ? "–" : brief(missed(site))) },
      { title: "Goes to", classes: "", key: describeSite, text: describeSite },
    ];
    this.table = new Table(byId("site-table"), columns, 3, (site) => {
      chooseBlock(site.block);
      this.table.list.mark(site);
    });
    byId("site-type").onchange = () => this.filter();
  }

  show(sites) {
    Object.assign(this, { sites, most: largest(sites.map((site) => site.count)) });
    const option = (type) => new Option(`${type} (${whole(sites.filter((site) => site.type === type).length)})`, type);
    const types = [...new Set(sites.map((site) => site.type))].sort();
    byId("site-type").replaceChildren(new Option(`all types (${whole(sites.length)})`, ""), ...types.map(option));
    this.filter();
  }

  filter() {
    const type = byId("site-type").value;
    this.table.show(this.sites.filter((site) => !type || site.type === type));
  }

  /** Fills the panel with a block of the old order. */
  showBlock(block) {
    const link = (text, onclick) => element("a", { href: "#flow", title: text, onclick: (event) => (event.preventDefault(), onclick()) }, text);
    const note = (text) => (text ? element("p.note", {}, text) : null);
    const line = (name, count, all) =>
      withBar(element("div.target", {}, name, element("span", {}, all ? `${whole(count)} · ${percent(count / all)}` : "0")), count / all);
    const target = ({ name, block, rank }) => {
      if (block) return link(name, () => this.chooseBlock(block));
      return rank === undefined ? element("span", { title: name }, name) : link(name, () => this.chooseFunction(rank));
    };
    const site = (one) => {
      const isConditional = one.type === "conditional";
      const rest = (text, count) => line(element("span", {}, text), count, one.count);
      return element(
        "div.site",
        {},
        element("b", {}, `${offsetText(one.offset)} ${one.type}`),
        note(isConditional ? `${one.direction}, ${chance(one)}` : one.kind),
        note(one.source),
        ...one.targets.map((to) => line(target(to), to.count, one.count)),
        isConditional ? rest("not taken", one.count - one.targets[0].count) : null,
        one.otherTargets ? rest(`other (${counted(one.otherTargets, "target")})`, one.other) : null,
        one.mispredicted ? rest("mispredicted", one.mispredicted) : null,
      );
    };
    const ways = [...block.ins].sort((left, right) => right.count - left.count).map(({ from, count }) =>
      line(link(`block ${from.label}`, () => this.chooseBlock(from)), count, Math.max(count, block.count)));
    const part = block.places[0].part.title.toLowerCase().replace("cold", "the cold");
    const clones = block.places.length > 1 ? `, and has ${counted(block.places.length - 1, "clone")}` : "";
    byId("block").replaceChildren(element(
      "div",
      {},
      element("h3", {}, `Block ${block.label} at ${offsetText(block.offset)}`),
      note(block.source),
      note(`${bytes(block.size)}, count ${whole(block.count)}. It moves to ${part}${clones}.`),
      ...block.sites.map(site),
      ways.length ? element("div.site", {}, element("b", {}, "Entered from"), ...ways) : null,
    ));
  }
}
