// Turns the packed columns of one function, which detail.rs writes, into blocks, edges and sites.

const FALLTHROUGH = 0;
const INDIRECT = 2;

/** Joins `blocks` by the edges of a packed list. */
function connect(blocks, { from, to, kinds, counts }) {
  blocks.forEach((block) => Object.assign(block, { ins: [], outs: [] }));
  runningSums(from).forEach((source, index) => {
    const edge = { from: blocks[source], to: blocks[source + to[index]], kind: kinds[index], count: counts[index] };
    edge.from.outs.push(edge);
    edge.to.ins.push(edge);
  });
  blocks.forEach((block) => block.outs.sort((left, right) => right.count - left.count));
}

/** `before` is the blocks by address. `parts` are the hot parts, then the cold part; their blocks have an `origin`. */
function readDetail(packed, functions) {
  const source = (line) => line && `${packed.files[line[0]]}:${line[1]}`;
  let end = 0;
  const before = runningSums(packed.ids).map((id, index) => {
    const [offset, size] = [end + packed.gaps[index], packed.sizes[index]];
    end = offset + size;
    const block = { label: `${id}`, offset, size, count: packed.counts[index], sites: [], places: [] };
    return Object.assign(block, { origin: block, source: source(packed.sources[index]) });
  });
  connect(before, packed.edges);

  const place = (origin, copy, count) => {
    const block = { label: copy ? `${origin.label}.${copy}` : origin.label, origin, copy, size: origin.size, count, ins: [], outs: [] };
    origin.places[copy] = block;
    return block;
  };
  const after = runningSums(packed.origins).map((origin, index) =>
    place(before[origin], packed.copies[index], before[origin].count + packed.count_changes[index]));
  connect(after, packed.new_edges);
  const parts = runningSums(packed.clusters).map((last, index) =>
    ({ title: `Part ${index}`, blocks: after.slice(last - packed.clusters[index], last) }));
  const cold = before.filter((block) => !block.places[0]).map((block) => place(block, 0, block.count));
  if (cold.length) parts.push({ title: "Cold part", blocks: cold });
  parts.forEach((part) => part.blocks.forEach((block) => (block.part = part)));

  const target = ([place, count]) => {
    if (typeof place === "string") return { name: place, count };
    if (Array.isArray(place)) return { name: functions[place[0]].name, rank: place[0], count };
    return { name: `block ${before[place].label}`, block: before[place], count };
  };
  let index = 0;
  const sites = packed.sites.map(([step, offset, type, count, targets, mispredicted, extra, line]) => {
    const block = before[(index += step)];
    const site = { block, offset: block.offset + offset, type, count, mispredicted };
    if (type === "conditional") [site.direction, site.habit] = extra;
    else if (extra) [site.kind, site.other, site.otherTargets] = extra;
    block.sites.push(Object.assign(site, { targets: targets.map(target), source: source(line) }));
    return site;
  });
  return { before, parts, sites };
}
