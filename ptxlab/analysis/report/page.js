"use strict";
const PAGE_ROWS = 200;  // of a table at first; a browser is slow to lay out thousands
const CONTEXT = 3;
const ABSENT = -1;
const byId = id => document.getElementById(id);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), {textContent: text, className});
}

function onActivate(target, action) {
  target.addEventListener("click", action);
  target.addEventListener("keydown", event => {
    if (event.key === "Enter") { event.preventDefault(); action(event); }
  });
}

// Tables: sorting, filtering and paging.

function enliven(table) {
  const body = table.tBodies[0], rows = [...body.rows], more = element("button");
  const texts = new Map(rows.map(row => [row, [...row.cells].map(c => c.textContent).join(" ").toLowerCase()]));
  const names = new Intl.Collator("en", {numeric: true});
  let limit = PAGE_ROWS;

  function show() {
    const words = byId("filter").value.toLowerCase().split(/\s+/);
    const found = rows.filter(row => words.every(word => texts.get(row).includes(word)));
    const shown = found.slice(0, limit);
    body.replaceChildren(...shown);
    for (const cell of body.querySelectorAll("[data-row]")) cell.tabIndex = 0;
    more.hidden = shown.length === found.length;
    more.textContent = `${shown.length} of ${found.length} rows: show more`;
  }

  function sort(heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1, column = heading.cellIndex;
    for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const keys = new Map(rows.map(row => {
      const cell = row.cells[column];
      return [row, {value: Number(cell.dataset.value), text: cell.textContent}];
    }));
    rows.sort((first, second) => {
      const a = keys.get(first), b = keys.get(second);
      // What has no number stays at the end in either direction.
      return isNaN(a.value) - isNaN(b.value)
        || sign * (isNaN(a.value) ? names.compare(a.text, b.text) : a.value - b.value);
    });
    show();
  }

  for (const heading of table.tHead.rows[0].cells) {
    heading.tabIndex = 0;
    onActivate(heading, () => sort(heading));
  }
  onActivate(body, event => event.target.dataset.row && openRow(event.target.dataset.row));
  more.onclick = () => { limit *= 4; show(); };
  table.parentNode.after(more);
  byId("filter").addEventListener("input", show);
  show();
}

// A row's code. listings.py describes the packing.

let packed;

async function unpack(index) {
  packed ??= JSON.parse(byId("packed").textContent);
  const bytes = Uint8Array.from(atob(packed.packs[packed.homes[index]]), letter => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function openRow(index) {
  const pack = await unpack(index), row = pack.rows[index];
  byId("code-title").textContent = `${row.benchmark}: ${row.variant} (${row.status})`;
  byId("facts").replaceChildren(element("p", pack.description, "faint"), ...Object.entries(row.facts).map(fact));
  const buttons = Object.entries(row.tabs).map(([name, key]) => {
    const button = element("button", name);
    button.onclick = () => {
      for (const other of buttons) other.ariaPressed = other === button;
      byId("view").replaceChildren(view(pack, row, pack.views[key]));
    };
    return button;
  });
  byId("tabs").replaceChildren(...buttons);
  byId("view").replaceChildren();
  buttons[0]?.click();
  byId("code").showModal();
  byId("code").scrollTop = 0;
}

function fact([title, text]) {
  const details = element("details");
  details.open = title !== "Commands";
  details.append(element("summary", title), element("pre", text));
  return details;
}

function view(pack, row, shown) {
  if (shown.error) return element("p", shown.error, "failed");
  if (shown.listing) return coloured(pack, shown.listing);
  if (shown.files) return sources(shown.files);
  if (shown.groups) return byLine(pack, shown);
  const same = shown.old.map((line, n) => line === shown.new[n]);
  if (same.every(Boolean)) {
    return element("p", `The same as in ${row.baseline}${same.length ? ", apart from names" : ""}.`);
  }
  const table = element("table"), body = table.createTBody();
  table.createTHead().insertRow().append(element("th", row.baseline), element("th", row.variant));
  table.createCaption().textContent = "Registers and labels are renamed, so that like code looks alike.";
  const lines = (start, end) => same.slice(start, end).map((_, n) =>
    diffLine(...[shown.old, shown.new].map(side => side[start + n] === ABSENT ? null : pack.lines[side[start + n]])));
  for (let start = 0, end = 0; start < same.length; start = end) {
    while (end < same.length && same[end] === same[start]) end++;
    const from = start && start + CONTEXT, to = end < same.length ? end - CONTEXT : end;
    const folded = same[start] && to - from > 1;
    const parts = folded ? [...lines(start, from), fold(to - from, () => lines(from, to)), ...lines(to, end)]
                         : lines(start, end);
    for (const part of parts) body.append(part);
  }
  return table;
}

function coloured(pack, numbers) {
  return Object.assign(element("pre"), {innerHTML: numbers.map(n => pack.coloured[n]).join("\n")});
}

function sources(files) {
  const all = element("div");
  for (const [name, text, isCut] of files) {
    const lines = text.replace(/\r?\n$/, "").split(/\r\n?|\n/).map((line, n) => `${String(n + 1).padStart(4)}  ${line}`);
    all.append(element("h3", isCut ? `${name} (its start only)` : name), element("pre", lines.join("\n")));
  }
  return all;
}

function byLine(pack, shown) {
  const all = element("div"), table = element("table"), body = table.createTBody();
  table.createTHead().insertRow().append(element("th", "PTX"), element("th", "SASS"));
  for (const [title, ...sides] of shown.groups) {
    body.insertRow().append(Object.assign(element("td", title, "source"), {colSpan: 2}));
    const line = body.insertRow();
    for (const side of sides) line.insertCell().append(coloured(pack, side));
  }
  if (shown.lack) all.append(element("p", shown.lack, "warning"));
  if (shown.groups.length) all.append(table);
  return all;
}

function fold(count, hidden) {
  const line = element("tr"), cell = element("td", `⋯ ${count} equal lines`, "fold");
  Object.assign(cell, {colSpan: 2, tabIndex: 0});
  onActivate(cell, () => line.replaceWith(...hidden()));
  line.append(cell);
  return line;
}

function diffLine(before, after) {
  const line = element("tr");
  for (const [text, other, side] of [[before, after, "old"], [after, before, "new"]]) {
    const changed = text !== null && text !== other, cell = element("td", "", changed ? side : "");
    if (changed && other !== null) {
      const words = text.match(/[\w%$]+|./g) ?? [], theirs = new Set(other.match(/[\w%$]+|./g));
      cell.append(...words.map(word => theirs.has(word) ? word : element("b", word)));
    } else {
      cell.textContent = text || " ";
    }
    line.append(cell);
  }
  return line;
}

document.querySelectorAll("main table").forEach(enliven);
