// The two heat maps. They share one grid and one logarithmic scale of colour.

const MOST_COLUMNS = 128;
const MOST_ROWS_AT_FIRST = 80;
/** Browsers limit the height of a canvas. */
const MOST_ROWS = 16384;
/** Cells with less than this share of the hottest one's execution all look alike. */
const COOLEST = 1e-5;

class HeatMaps {
  constructor(choose) {
    this.choose = choose;
    this.holders = [byId("heat-before"), byId("heat-after")];
    byId("cell-size").onchange = () => this.draw();
  }

  show(binary, { line_size }) {
    const side = ({ steps, execution, ranks }) => ({ numbers: runningSums(steps), execution, ranks });
    Object.assign(this, { binary, lineSize: line_size, sides: [binary.before, binary.after].map(side), rank: -1 });
    this.lines = Math.max(binary.code_lines, ...this.sides.map(({ numbers }) => (numbers.at(-1) ?? 0) + 1));
    this.columns = Math.min(MOST_COLUMNS, Math.max(32, 2 ** Math.ceil(Math.log2(2 * this.lines) / 2)));
    const options = [];
    for (let size = 1, rows = Infinity; rows > MOST_ROWS_AT_FIRST; size *= 2) {
      rows = this.lines / size / this.columns;
      if (rows <= MOST_ROWS) options.unshift(new Option(bytes(size * line_size), size));
    }
    byId("cell-size").replaceChildren(...options);
    byId("cell-size").selectedIndex = 0;
    this.draw();
  }

  /** The cells that ran, by their numbers. Each knows the function of its hottest line. */
  cells({ numbers, execution, ranks }) {
    const [cells, all] = [new Map(), total(execution)];
    numbers.forEach((number, line) => {
      const key = Math.floor(number / this.cellLines);
      const cell = cells.get(key) ?? { share: 0, lines: 0, hottest: 0 };
      cell.share += execution[line] / all;
      cell.lines++;
      if (execution[line] > cell.hottest) Object.assign(cell, { hottest: execution[line], rank: ranks[line] });
      cells.set(key, cell);
    });
    return cells;
  }

  draw() {
    this.cellLines = Number(byId("cell-size").value);
    const [columns, count] = [this.columns, Math.ceil(this.lines / this.cellLines)];
    const rows = Math.ceil(count / columns);
    const maps = this.sides.map((side) => this.cells(side));
    const shares = maps.flatMap((cells) => Array.from(cells.values(), (cell) => cell.share));
    const hottest = largest(shares) || 1;
    const coolest = Math.max(hottest * COOLEST, shares.reduce((least, share) => Math.min(least, share), hottest / 10));
    byId("coolest").textContent = `${Number((100 * coolest).toPrecision(1))}%`;
    byId("hottest").textContent = `${Number((100 * hottest).toPrecision(2))}%`;

    const colour = heatColours();
    this.outlines = maps.map((cells, side) => {
      const canvas = element("canvas", { width: columns, height: rows, role: "img", ariaLabel: "Heat map" });
      const pen = canvas.getContext("2d");
      pen.fillStyle = themeValue("--idle");
      pen.fillRect(0, 0, columns, rows);
      pen.clearRect(count - (rows - 1) * columns, rows - 1, columns, 1);
      for (const [key, { share }] of cells) {
        pen.fillStyle = colour(Math.log(share / coolest) / Math.log(hottest / coolest));
        pen.fillRect(key % columns, Math.floor(key / columns), 1, 1);
      }
      const outline = [shape("path", { class: "halo" }), shape("path")];
      const overlay = shape("svg", { viewBox: `0 0 ${columns} ${rows}`, preserveAspectRatio: "none" }, this.mesh(rows), ...outline);
      const map = element("div", {}, canvas, overlay);
      const keyAt = ({ clientX, clientY }) => {
        const { left, top, width } = canvas.getBoundingClientRect();
        const [column, row] = [clientX - left, clientY - top].map((distance) => Math.floor((distance * columns) / width));
        return Math.max(row, 0) * columns + Math.max(0, Math.min(column, columns - 1));
      };
      map.onpointermove = (event) => showTip(event, this.describe(keyAt(event), cells.get(keyAt(event))));
      map.onpointerleave = hideTip;
      map.onclick = (event) => cells.has(keyAt(event)) && this.choose(cells.get(keyAt(event)).rank);
      this.holders[side].replaceChildren(map);
      return outline;
    });
    this.mark(this.rank);
  }

  /** Lines between the cells, where those are large enough. */
  mesh(rows) {
    const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join("");
    const d = () => lines(this.columns, (x) => `M${x} 0V${rows}`) + lines(rows, (y) => `M0 ${y}H${this.columns}`);
    return shape("path", { class: "mesh", d: this.columns < MOST_COLUMNS ? d() : "" });
  }

  describe(key, cell) {
    const size = this.cellLines * this.lineSize;
    const address = `0x${(BigInt(this.binary.code_start) + BigInt(key * size)).toString(16)}`;
    if (!cell) return `${address}: did not run`;
    const lines = this.cellLines > 1 ? `, in ${cell.lines} of ${this.cellLines} lines` : "";
    return `${address}: ${percent(cell.share, 3)} of the execution${lines}\n${this.binary.functions[cell.rank].name}`;
  }

  /** Outlines the cells of a function, or none for -1. */
  mark(rank) {
    this.rank = rank;
    byId("outlined").textContent = this.binary.functions[rank]?.name;
    byId("outlined").parentElement.hidden = rank < 0;
    this.sides.forEach(({ numbers, ranks }, side) => {
      const own = new Set(numbers.filter((_, line) => ranks[line] === rank).map((line) => Math.floor(line / this.cellLines)));
      const borders = Array.from(own, (key) => {
        const [x, y] = [key % this.columns, Math.floor(key / this.columns)];
        const border = (neighbour, path) => (own.has(neighbour) ? "" : path);
        return border(key - this.columns, `M${x} ${y}h1`) + border(key + this.columns, `M${x} ${y + 1}h1`) +
          border(key - 1, `M${x} ${y}v1`) + border(key + 1, `M${x + 1} ${y}v1`);
      });
      this.outlines[side].forEach((path) => path.setAttribute("d", borders.join("")));
    });
  }
}
