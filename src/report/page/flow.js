// The chosen function: its two orders side by side, and its sites. A block chosen in one is chosen in all.

class Flow {
  constructor(chooseFunction) {
    const choose = (block) => this.choose(block);
    this.orders = [byId("flow-before"), byId("flow-after")].map((holder) => new Order(holder, choose));
    this.sites = new Sites(choose, chooseFunction);
    byId("fold").onchange = () => this.draw();
  }

  show(row, detail) {
    this.detail = detail;
    const interest = (block) => (block.sites.length ? block.count : 0);
    this.block = detail.before.reduce((best, block) => (interest(block) > interest(best) ? block : best));
    this.most = largest(detail.before.map((block) => block.count)) || 1;
    Object.assign(byId("function-name"), { textContent: row.name, title: row.name });
    const facts = [
      row.symbol === row.name ? `At ${row.address}` : `${row.symbol} at ${row.address}`,
      `${percent(row.share, 2)} of the execution`,
      counted(row.block_count, "block"),
      row.is_untouched ? "it keeps the compiler's order, and is only moved" : counted(row.cloned_paths, "cloned path"),
    ];
    byId("function-facts").textContent = facts.join(" · ");
    byId("caption-before").textContent = `Before: ${counted(row.taken_jumps, "taken jump")}`;
    byId("caption-after").textContent = `After: ${counted(Math.max(0, row.taken_jumps - row.saved), "taken jump")}`;
    this.sites.show(detail.sites);
    this.draw();
  }

  draw() {
    const sides = [[{ blocks: this.detail.before }], this.detail.parts];
    this.orders.forEach((order, side) => order.show(sides[side], this.most, byId("fold").checked));
    this.choose(this.block);
  }

  /** `block` is of either order. */
  choose(block) {
    const { origin } = (this.block = block);
    this.orders[0].mark(origin);
    this.orders[1].mark(block === origin ? origin.places[0] : block);
    this.sites.table.list.mark(origin.sites.at(-1));
    this.sites.showBlock(origin);
  }
}
