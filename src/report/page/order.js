// One order of a function's blocks: a row for each, arcs for the jumps in view, and a strip that shows the heat of all.

const MOST_ARCS = 14;
const MOST_OWN_ARCS = 6;

class Order {
  /** `choose` is told of the block that the user picks. */
  constructor(holder, choose) {
    this.arcs = shape("svg", { class: "arcs", "aria-hidden": true });
    this.strip = element("canvas", { title: "The heat of the whole function" });
    this.list = new List({
      draw: (item) => this.drawRow(item),
      choose: (item) => (item.origin ? choose(item) : this.list.mark(item)),
      drawn: (first, end) => (this.drawArcs(first, end), this.drawStrip(first, end)),
    });
    this.strip.onpointerdown = this.strip.onpointermove = ({ buttons, offsetY }) => {
      if (buttons) this.list.centre((offsetY / this.strip.clientHeight) * this.list.items.length * ROW);
    };
    this.list.view.append(this.arcs);
    holder.role = "grid";
    holder.append(this.list.view, this.strip);
  }

  /** `most` is the count of the hottest block, which sets the scale of both orders. */
  show(parts, most, isFolded) {
    const items = [];
    for (const { title, blocks } of parts) {
      if (title) items.push({ title, size: total(blocks.map((block) => block.size)) });
      for (const block of blocks) {
        if (block.count || !isFolded) items.push(block);
        else if (items.at(-1)?.folded) items.at(-1).folded.push(block);
        else items.push({ folded: [block] });
        block.row = items.length - 1;
      }
    }
    this.most = most;
    this.list.show(items);
  }

  mark(block) {
    this.list.mark(this.list.items[block.row]);
  }

  look({ from, to, kind }) {
    return kind === INDIRECT ? "indirect" : to.row > from.row ? "forward" : "backward";
  }

  drawRow(item) {
    if (item.title) return element("div.row.part", {}, element("span.span", {}, `${item.title} · ${bytes(item.size)}`));
    if (item.folded) {
      const size = bytes(total(item.folded.map((block) => block.size)));
      return element("div.row", {}, element("span.span", {}, `⋯ ${counted(item.folded.length, "block")}, ${size}`));
    }
    const [fall, jump] = [true, false].map((falls) => item.outs.find((edge) => (edge.kind === FALLTHROUGH) === falls));
    const share = jump && jump.count < item.count ? ` ${percent(jump.count / item.count, 0)}` : "";
    return element(
      `div.row.${item.count ? "" : "faint"}`,
      { title: item.origin.source ?? "" },
      element("span.name", {}, item.label),
      element("span.faint.minor.number", {}, bytes(item.size)),
      withBar(element("span.number", {}, brief(item.count)), item.count / this.most),
      element("span.falls", {}, fall ? "↓" : ""),
      jump ? element(`span.exit.${this.look(jump)}`, {}, `→${jump.to.label}${share}`) : null,
    );
  }

  drawArcs(first, end) {
    const { items, chosen } = this.list;
    const heaviest = (blocks, count) => {
      const edges = new Set(blocks.filter((block) => block?.origin).flatMap((block) => [...block.outs, ...block.ins]));
      return [...edges].filter((edge) => edge.kind !== FALLTHROUGH).sort((left, right) => right.count - left.count).slice(0, count);
    };
    const own = heaviest([chosen], MOST_OWN_ARCS);
    const others = heaviest(items.slice(first, end), MOST_ARCS).filter((edge) => !own.includes(edge));
    const [width, height] = [this.arcs.clientWidth, (end - first) * ROW];
    const arc = (edge) => {
      // An arc's depth follows from its length alone, so that it stays put while the list scrolls.
      const length = Math.abs(edge.to.row - edge.from.row);
      const x = width - 14 - ((width - 19) * Math.log(1 + length)) / Math.log(2 + items.length);
      const y = (row, inside) => Math.max(-ROW, Math.min(height + ROW, (row - first + inside) * ROW));
      const [from, to] = [y(edge.from.row, 0.72), y(edge.to.row, 0.3)];
      const bend = Math.sign(to - from) * Math.min(6, Math.abs(to - from) / 2);
      const d = `M${width} ${from}H${x + 6}Q${x} ${from} ${x} ${from + bend}V${to - bend}Q${x} ${to} ${x + 6} ${to}H${width - 6}`;
      return shape(
        "g",
        { class: own.includes(edge) ? `own ${this.look(edge)}` : this.look(edge) },
        shape("path", { d, "stroke-width": 0.7 + 4 * Math.sqrt(edge.count / this.most) }),
        shape("path", { d: `M${width} ${to}l-7 -4v8z` }),
      );
    };
    Object.assign(this.arcs.style, { top: `${first * ROW}px`, height: `${height}px` });
    this.arcs.replaceChildren(...[...others.reverse(), ...own].map(arc));
  }

  drawStrip(first, end) {
    const { items } = this.list;
    if (!items.length) return;
    const { width, height } = Object.assign(this.strip, { width: this.strip.clientWidth, height: this.strip.clientHeight });
    const [pen, colour, scale] = [this.strip.getContext("2d"), heatColours(), height / items.length];
    for (let y = 0; y < height; y++) {
      const row = Math.floor(y / scale);
      const count = largest(items.slice(row, Math.max(row + 1, Math.floor((y + 1) / scale))).map((item) => item.count ?? 0));
      pen.fillStyle = colour(Math.log(1 + count) / Math.log(1 + this.most));
      if (count) pen.fillRect(2, y, width - 4, 1);
    }
    pen.strokeStyle = themeValue("--accent");
    pen.lineWidth = 2;
    if (end - first < items.length) pen.strokeRect(1, first * scale, width - 2, Math.max(4, (end - first) * scale));
  }
}
