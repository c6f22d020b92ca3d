// A row's code, source and figures, beside any other row of its benchmark. listings.py makes their data.

const CONTEXT = 3;  // equal lines around a change
const NO_BASELINE = "none";
const PAGE_TITLE = document.title;
// What the reader has seen of the open benchmark, each with its place and its opened folds.
let seen = {pack: null, panes: new Map(), current: null};

function prepareCode() {
  byId("close").onclick = leaveCode;
  byId("code").oncancel = event => { event.preventDefault(); leaveCode(); };
  byId("against").onchange = event => go({against: event.target.value});
  byId("facts").open = matchMedia("(min-width: 901px)").matches;
}

function hideCode() {
  notePlace();
  seen.current = null;
  byId("code").close();
  document.title = PAGE_TITLE;
}

function notePlace() {
  if (seen.current) seen.current.top = byId("view").scrollTop;
}

async function showCode(row, state, isCurrent) {
  const others = [...rows.values()].filter(own => own.pack === row.pack && own !== row), keyOf = own => own.variant.key.join("/");
  const base = others.find(own => state.against ? keyOf(own) === state.against : own.place === shown.baseline.targets[row.place]);
  const judging = base && [shown.baseline, ...index.baselines].find(own => own.targets[row.place] === base.place);
  const pack = await unpack(packs.code[row.pack]), view = judging && await viewOf(judging);
  if (!isCurrent()) return;

  document.title = byId("code-title").textContent = `${row.benchmark.name}: ${described(row)}`;
  byId("against").replaceChildren(new Option("none", NO_BASELINE), ...others.map(own => new Option(described(own), keyOf(own))));
  byId("against").value = base ? keyOf(base) : NO_BASELINE;
  const pair = `${row.id} ${base?.id}`, facts = byId("facts").lastElementChild;
  if (facts.dataset.of !== pair) facts.replaceChildren(...factsOf(pack, row, base, view).filter(Boolean));
  facts.dataset.of = pair;

  const tabs = tabsOf(pack, row, base), name = tabs.has(state.tab) ? state.tab : [...tabs.keys()][0], bar = byId("tabs");
  if (bar.textContent !== [...tabs.keys()].join("")) {
    bar.replaceChildren(...[...tabs.keys()].map(tab => element("button", {onclick: () => go({tab})}, tab)));
  }
  for (const button of bar.children) button.setAttribute("aria-pressed", button.textContent === name);

  notePlace();
  if (seen.pack !== pack) seen = {pack, panes: new Map()};
  const key = `${name} ${name === "Source" ? "" : name.endsWith("diff") ? pair : row.id}`;
  if (!seen.panes.has(key)) seen.panes.set(key, {content: element("div", {}, tabs.get(name)()), top: 0});
  seen.current = seen.panes.get(key);
  byId("view").replaceChildren(seen.current.content);
  if (!byId("code").open) byId("code").showModal();
  byId("view").scrollTop = seen.current.top;
}

function described(row) {
  return row.variant.label + (row.status === "ok" ? "" : ` (${row.status})`);
}

function factsOf(pack, row, base, view) {
  const own = pack.rows[row.id], theirs = base && pack.rows[base.id], notes = new Set();
  const lines = Object.entries(pack.figures).filter(([name]) => name in own.figures || theirs?.figures[name]).map(([name, title]) => {
    const table = view?.[name], cell = table?.lines[row.pack].find(cell => cell[ROW] === row.id);
    const marks = cell?.[TEXT].match(/[?*!~^]*$/)[0] ?? "", verdict = table?.words[cell[STYLE]];
    for (const note of table?.notes ?? []) if (marks.includes(note[0])) notes.add(note);
    return element("tr", {},
      element("th", {scope: "row", className: "left"}, title),
      base && element("td", {}, theirs.figures[name] ?? "–"),
      element("td", {className: cell?.[STYLE] ?? ""}, cell?.[TEXT] ?? own.figures[name] ?? "–", verdict && ` ${verdict}`));
  });
  const headings = ["", ...(base ? ["baseline"] : []), "this row"].map(text => element("th", {scope: "col"}, text));
  return [
    paragraph(row.benchmark.description),
    lines.length && element("table", {}, element("thead", {}, element("tr", {}, headings)), element("tbody", {}, lines)),
    element("small", {}, [...notes].join(" ")),
    base && !view && paragraph("The page has no ratios to this baseline.", "faint"),
    base && own.hash && own.hash === theirs.hash && paragraph("The machine code is identical to the baseline's."),
    ...Object.entries(own.facts).map(([title, text]) => fact(title, text)),
    base && base.status !== "ok" && fact(`The baseline is ${base.status}`, theirs.facts.Detail ?? ""),
  ];
}

function fact(title, text) {
  return element("details", {open: title !== "Commands"}, element("summary", {}, title), element("pre", {}, text));
}

// Each tab's name, and what makes its content.
function tabsOf(pack, row, base) {
  const own = pack.rows[row.id], theirs = base && pack.rows[base.id], tabs = new Map();
  if (own.byLine) tabs.set("By line", () => byLine(pack, own.byLine));
  for (const [kind, name] of Object.entries(own.files)) {
    if (theirs?.files[kind]) tabs.set(`${kind} diff`, () => diffOf(pack, kind, pack.files[theirs.files[kind]], pack.files[name], base, row));
  }
  for (const [kind, name] of Object.entries(own.files)) {
    const {listing, error} = pack.files[name];
    tabs.set(kind, () => error ? paragraph(error, "failed") : coloured(pack, listing));
  }
  return tabs.set("Source", () => sources(pack.source));
}

function coloured(pack, numbers) {
  return element("pre", {innerHTML: numbers.map(n => pack.lines[n]).join("\n")});
}

function sources({files, error}) {
  if (error || !files.length) return paragraph(error ?? "The results keep no source of this benchmark.", "failed");
  return files.map(([name, text, isCut]) => {
    const lines = text.replace(/\r?\n$/, "").split(/\r\n?|\n/).map((line, n) => `${String(n + 1).padStart(4)}  ${line}`);
    return element("div", {}, element("h3", {}, isCut ? `${name} (its start only)` : name), element("pre", {}, lines.join("\n")));
  });
}

function sideBySide(headings, lines) {
  const head = element("tr", {}, headings.map(text => element("th", {scope: "col"}, text)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, lines));
}

function byLine(pack, {groups, lack}) {
  const lines = groups.flatMap(([title, ...sides]) => [
    element("tr", {}, element("td", {className: "source", colSpan: 2}, title)),
    element("tr", {}, sides.map(side => element("td", {}, coloured(pack, side)))),
  ]);
  return [lack && paragraph(lack, "warning"), groups.length && sideBySide(["PTX", "SASS"], lines)];
}

function diffOf(pack, kind, old, now, base, row) {
  if (old.error ?? now.error) return paragraph(old.error ?? now.error, "failed");
  const pairs = old === now ? [] : diffRows(pack, kind, old, now), same = pairs.map(([a, b]) => a === b), parts = [];
  if (same.every(Boolean)) return paragraph(`The same as in ${base.variant.label}${old === now ? "" : ", apart from names"}.`);
  const lines = (start, end) => pairs.slice(start, end).map(diffLine);
  for (let start = 0, end = 0; start < same.length; start = end) {
    while (end < same.length && same[end] === same[start]) end++;
    const from = start && start + CONTEXT, to = end < same.length ? end - CONTEXT : end;
    if (same[start] && to - from > 1) parts.push(lines(start, from), fold(to - from, () => lines(from, to)), lines(to, end));
    else parts.push(lines(start, end));
  }
  return [
    paragraph("Registers and labels are renamed, so that like code looks alike.", "faint"),
    sideBySide([`baseline: ${described(base)}`, `this row: ${described(row)}`], parts.flat()),
  ];
}

function fold(count, hidden) {
  const onclick = () => {
    const lines = hidden();
    for (const own of lines) line.before(own);
    line.remove();
    Object.assign(lines[0], {tabIndex: -1}).focus({preventScroll: true});
  };
  const line = element("tr", {}, element("td", {colSpan: 2}, element("button", {onclick}, `⋯ ${count} equal lines`)));
  return line;
}

function diffLine([before, after]) {
  return element("tr", {}, [[before, after, "old"], [after, before, "new"]].map(([text, other, side]) => {
    const changed = text !== null && text !== other, words = own => own.match(/[\w%$]+|./g) ?? [];
    if (!changed || other === null) return element("td", {className: changed ? side : ""}, text || " ");
    const theirs = new Set(words(other));
    return element("td", {className: side}, words(text).map(word => theirs.has(word) ? word : element("b", {}, word)));
  }));
}
