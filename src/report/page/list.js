// Lists of any length: only the rows in view exist as elements.

const ROW = parseInt(themeValue("--row"));

class List {
  /** `draw` makes the row of an item, `choose` is told of a click or an arrow key, and `drawn` of the rows in view. */
  constructor({ draw, choose, drawn = () => {} }) {
    Object.assign(this, { draw, choose, drawn, items: [], chosen: null });
    this.rows = element("div.rows");
    this.view = element("div.list", { tabIndex: 0, role: "rowgroup" }, this.rows);
    this.view.onscroll = () => this.render();
    this.view.onkeydown = (event) => this.step(event);
    new ResizeObserver(() => this.render()).observe(this.view);
  }

  show(items) {
    this.items = items;
    this.rows.style.height = `${items.length * ROW}px`;
    this.view.scrollTop = 0;
    this.render();
  }

  /** Marks an item as chosen, and scrolls to it unless it is in view. */
  mark(item) {
    this.chosen = item;
    const top = this.items.indexOf(item) * ROW;
    const { scrollTop, clientHeight } = this.view;
    if (top >= 0 && (top < scrollTop || top + ROW > scrollTop + clientHeight)) this.centre(top);
    this.render();
  }

  centre(top) {
    this.view.scrollTop = ROW * Math.round((top - this.view.clientHeight / 2) / ROW);
  }

  step(event) {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const next = by && this.items[this.items.indexOf(this.chosen) + by];
    if (!next) return;
    event.preventDefault();
    this.choose(next);
  }

  render() {
    const first = Math.floor(this.view.scrollTop / ROW);
    const shown = this.items.slice(first, first + Math.ceil(this.view.clientHeight / ROW) + 1);
    const rows = shown.map((item, index) => {
      const row = Object.assign(this.draw(item), { role: "row", ariaSelected: item === this.chosen });
      row.style.top = `${(first + index) * ROW}px`;
      row.onclick = () => this.choose(item);
      return row;
    });
    this.rows.replaceChildren(...rows);
    this.drawn(first, first + shown.length);
  }
}

/**
 * A list with headings that sort it. Each column has a `title`, a `hint`, `classes`, the `key` to sort by, its `text`,
 * and perhaps the length of a `bar`.
 */
class Table {
  constructor(holder, columns, sortedBy, choose) {
    const cell = (item) => (column) => {
      const text = column.text(item);
      const made = element(`span.${column.classes}`, { role: "gridcell", title: text }, text);
      return column.bar ? withBar(made, column.bar(item)) : made;
    };
    this.columns = columns;
    this.list = new List({ draw: (item) => element("div.row", {}, ...columns.map(cell(item))), choose });
    this.headings = columns.map(({ classes, title, hint = "" }, index) =>
      element(`button.${classes}`, { role: "columnheader", title: hint, onclick: () => this.sortBy(index) }, title));
    holder.classList.add("grid");
    holder.role = "grid";
    holder.append(element("div.row", { role: "row" }, ...this.headings), this.list.view);
    this.sortBy(sortedBy);
  }

  sortBy(index) {
    const isNumber = this.columns[index].classes.includes("number");
    this.sign = index === this.sorted ? -this.sign : isNumber ? -1 : 1;
    this.sorted = index;
    const direction = this.sign > 0 ? "ascending" : "descending";
    this.headings.forEach((heading, own) => (heading.ariaSort = own === index ? direction : null));
    this.show(this.list.items);
  }

  show(items) {
    const { key } = this.columns[this.sorted];
    const keyed = items.map((item) => [key(item), item]);
    keyed.sort(([left], [right]) => this.sign * ((left > right) - (left < right)));
    this.list.show(keyed.map(([, item]) => item));
  }
}
