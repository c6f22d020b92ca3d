// Tables: drawing, sorting, paging, moving by the arrow keys, and their CSV files. views.py makes their data.

const PAGE_LINES = 200;  // of a table at first; a browser is slow to lay out thousands
const LONGEST_NOTES = 700;  // characters
const [TEXT, VALUE, STYLE, ROW] = [0, 1, 2, 3];  // of a cell
const STEPS = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]};
const byName = new Intl.Collator("en", {numeric: true});
const tables = [];

function prepareTables() {
  for (const {about, lines} of Object.values(index.tables)) {
    about?.forEach((ids, n) => ids.forEach(id => (rows.get(id).reasons ??= []).push(lines[n].at(-1)[TEXT])));
  }
  for (const host of document.querySelectorAll("[data-table]")) tables.push(new Table(host));
}

function drawTables() {
  for (const table of tables) table.draw();
  const isOwn = shown.baseline.name === index.own;
  for (const part of document.querySelectorAll("[data-of-own]")) part.hidden = !isOwn;
  for (const part of document.querySelectorAll("[data-of-other]")) part.hidden = isOwn;
}

class Table {
  constructor(host) {
    Object.assign(this, {host, name: host.dataset.table, limit: PAGE_LINES, order: null});
    [this.above, this.cells, this.below] = ["", "cells", ""].map(className => element("div", {className}));
    host.replaceChildren(this.above, this.cells, this.below);
    this.cells.addEventListener("keydown", event => this.step(event));
    this.cells.addEventListener("focusin", event => this.follow(event.target));
  }

  draw() {
    const data = this.data = shown.view[this.name] ?? index.tables[this.name];
    this.host.hidden = !data;
    if (!data) return;
    const columns = this.columns(), found = this.sorted(this.lines()), drawn = found.slice(0, this.limit);
    this.above.replaceChildren(element("p", {}, element("b", {}, data.title), " ", this.download()));
    if (data.warning) this.above.append(paragraph(data.warning, "warning"));
    if (shown.match && data.lines.length) this.above.append(paragraph(this.aboutFilter(found, columns), "filtered faint"));
    if (!data.lines.length) this.above.append(paragraph("None."));

    const {scrollLeft, scrollTop} = this.cells, bars = data.bars && barsOf(data.bars);
    const head = element("tr", {}, columns.map(n => this.heading(n)), bars && element("th", {className: "left"}, bars.title));
    const body = drawn.map(n => element("tr", {}, columns.map(column => this.cell(n, column)), bars?.cells[n]));
    this.cells.replaceChildren(drawn.length ? element("table", {ariaLabel: data.title}, element("thead", {}, head), element("tbody", {}, body)) : "");
    Object.assign(this.cells, {scrollLeft, scrollTop});
    this.cells.querySelector("button")?.setAttribute("tabindex", 0);
    this.cells.querySelector("a")?.setAttribute("tabindex", 0);

    const more = () => { this.limit *= 4; this.draw(); this.cells.querySelector(`tbody tr:nth-child(${drawn.length + 1}) a`)?.focus(); };
    this.below.replaceChildren(
      drawn.length < found.length ? element("button", {onclick: more}, `${drawn.length} of ${counted(found.length, "line")}: show more`) : "",
      drawn.length ? notesOf([...data.notes, ...bars ? [bars.note] : []]) : "",
    );
  }

  // The rows of the results that a line is about.
  rowsOf(n) {
    const ids = this.data.about?.[n] ?? this.data.lines[n].map(cell => cell[ROW]).filter(id => id !== null);
    return ids.filter(id => !shown.match || shown.match.rows.has(id));
  }

  lines() {
    const {lines, variants} = this.data, match = shown.match;
    return [...lines.keys()].filter(n => !match || (variants ? match.variants.has(variants[n]) : this.rowsOf(n).length));
  }

  // A variant's baseline stays beside it.
  columns() {
    const {header, columns} = this.data, kept = [...shown.match?.variants ?? []].flatMap(n => [n, shown.baseline.targets[n]]);
    return [...header.keys()].filter(n => !n || !columns || !shown.match || kept.includes(columns[n]));
  }

  aboutFilter(found, columns) {
    const {lines, header, variants} = this.data;
    if (!found.length) {
      const isBaseline = variants && [...shown.match.variants].some(n => shown.baseline.targets[n] === n);
      return `The filter matches no line of this table, which has ${lines.length}.${isBaseline ? " A baseline has no mean of its own." : ""}`;
    }
    const across = columns.length < header.length ? ` and ${columns.length - 1} of ${counted(header.length - 1, "column")}` : "";
    const means = variants && shown.match.hidesBenchmarks ? " It does not change which benchmarks a mean covers." : "";
    return `The filter leaves ${found.length} of ${counted(lines.length, "line")}${across}.${means}`;
  }

  // It names a column whatever the baseline is, so that an order outlasts a change of that.
  identity(column) {
    return this.data.header[column].replace(/\nagainst .*/, "");
  }

  sorted(lines) {
    const column = this.data.header.findIndex((_, n) => this.identity(n) === this.order?.by);
    if (column < 0) return lines;
    return lines.sort((first, second) => {
      const a = this.data.lines[first][column], b = this.data.lines[second][column];
      // What has no number stays at the end in either direction.
      return (a[VALUE] === null) - (b[VALUE] === null)
        || this.order.sign * (a[VALUE] === null ? byName.compare(a[TEXT], b[TEXT]) : a[VALUE] - b[VALUE]);
    });
  }

  heading(column) {
    const by = this.identity(column), sign = this.order?.by === by ? this.order.sign : 0;
    const onclick = () => {
      this.order = {by, sign: sign > 0 ? -1 : 1};
      this.draw();
      this.cells.querySelector("[aria-sort] button").focus({preventScroll: true});
    };
    const made = element("th", {scope: "col", className: this.side(column)}, element("button", {onclick, tabIndex: -1}, this.data.header[column]));
    if (sign) made.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    return made;
  }

  side(column) {
    return this.data.align[column] === "<" ? "left" : "";
  }

  // A mean stands out from the interval and the caveats under it.
  text(cell) {
    const [first, ...rest] = cell[TEXT].split("\n");
    if (!this.data.variants || !rest.length) return cell[TEXT];
    return element("div", {}, element("b", {}, first), element("small", {}, ["", ...rest].join("\n")));
  }

  cell(line, column) {
    const cell = this.data.lines[line][column], row = rows.get(this.data.about && !column ? this.rowsOf(line)[0] : cell[ROW]);
    const against = row && index.variants[shown.baseline.targets[row.place]];
    const link = row && element("a", {href: address({code: row.name, against: against?.key.join("/")}), tabIndex: -1}, cell[TEXT]);
    const made = element(column ? "td" : "th", {className: `${this.side(column)} ${cell[STYLE]}`}, link ?? this.text(cell));
    if (column) made.dataset.label = this.data.header[column];
    else made.scope = "row";
    if (!column && this.data.columns) made.title = index.benchmarks[line].description;
    return made;
  }

  // The file is in the page too, so the link works where the page was sent alone.
  download() {
    if (!(this.name in packs.csv)) return null;
    const own = index.baselines.find(baseline => baseline.name === index.own), file = `${this.name}.csv`;
    const onclick = async event => {
      event.preventDefault();
      const href = URL.createObjectURL(new Blob([await unpack(packs.csv[this.name])], {type: "text/csv"}));
      element("a", {href, download: file}).click();
    };
    const differs = this.name in shown.view && shown.baseline !== own;
    return element("small", {}, element("a", {href: `tables/${file}`, onclick}, file), differs && ` has the ratios to ${own.title}`);
  }

  // The headings are one stop of the Tab key and the cells another. The arrow keys move among them.
  step(event) {
    const [down, right] = STEPS[event.key] ?? [], from = event.target.closest("th, td");
    if (!from || down === undefined || event.altKey) return;
    event.preventDefault();  // at the table's edge too, where the page would scroll away from the focus
    const lines = from.closest("table").rows;
    for (let n = 1, cell; (cell = lines[from.parentNode.rowIndex + n * down]?.cells[from.cellIndex + n * right]); n++) {
      const target = cell.querySelector("a, button");
      if (target) return target.focus();
    }
  }

  // A browser would leave the focus under the headings and the first column, which stay in place.
  follow(target) {
    const cell = target.closest("th, td");
    if (!cell) return;
    for (const other of this.cells.querySelectorAll(`${target.tagName}[tabindex="0"]`)) other.tabIndex = -1;
    target.tabIndex = 0;
    if (!target.matches(":focus-visible")) return;
    const corner = this.cells.querySelector("th");
    this.cells.style.scrollPadding = `${cell.closest("thead") ? 0 : corner.offsetHeight}px 0 0 ${cell.cellIndex ? corner.offsetWidth : 0}px`;
    target.scrollIntoView({block: "nearest", inline: "nearest"});
  }
}

// Long notes are folded away, but for those that explain a mark in the table or call its figures predicted.
function notesOf(notes) {
  const isLong = notes.join(" ").length > LONGEST_NOTES, isShown = note => !isLong || /^(\W |Predicted|In paren)/.test(note);
  const small = own => element("p", {}, element("small", {}, own.join(" ")));
  const summary = element("summary", {}, element("small", {}, "What is left out, and other notes"));
  return element("div", {}, small(notes.filter(isShown)), isLong && element("details", {}, summary, small(notes.filter(note => !isShown(note)))));
}

// Each mean, its interval and the range of its ratios, whose logarithms are given, along one axis.
function barsOf(bars) {
  const all = [0, ...bars.flat().filter(value => value !== null)], low = Math.min(...all), high = Math.max(...all);
  const at = value => 100 * (value - low) / (high - low || 1);
  const mark = (className, from, to) => from !== null && to !== null
    && element("i", {className, style: `left: ${at(from)}%` + (to === undefined ? "" : `; width: ${at(to) - at(from)}%`)});
  const cells = bars.map(([least, lo, mean, hi, most]) => element("td", {ariaHidden: true}, element("div", {className: "bar"},
    mark("one", 0), mark("range", least, most), mark("interval", lo, hi), mark("mean", mean))));
  const note = "The bars are on a logarithmic axis, where the upright line is 1×. The thick bar is the mean's interval, and the thin one the range.";
  return {cells, title: "← better · worse →", note};
}
