// The page's state lives in its address: the baseline, the filter, and the code that is open.
// No script computes a ratio, a mean or a verdict. views.py has done that for every baseline on offer.

const STATE = ["baseline", "filter", "code", "against", "tab"];
const CLOSED = {code: null, against: null, tab: null};
const byId = id => document.getElementById(id);
const packs = JSON.parse(byId("packs").textContent), unpacked = new Map();
let index, rows, shown = {}, routes = 0;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

const paragraph = (text, className = "") => element("p", {className}, text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function unpack(pack) {
  if (!unpacked.has(pack)) {
    const bytes = Uint8Array.from(atob(pack), letter => letter.charCodeAt(0));
    unpacked.set(pack, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json());
  }
  return unpacked.get(pack);
}

const viewOf = baseline => unpack(packs.views[index.baselines.indexOf(baseline)]);

function stateOf(hash) {
  return Object.fromEntries([...new URLSearchParams(hash.slice(1))].filter(([name]) => STATE.includes(name)));
}

function address(state) {
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  return `#${query}`.replace(/%2F|%3D|%2C|%40/g, decodeURIComponent);
}

// Opening a row's code is a step in the history, so Back closes it. Nothing else is.
function go(changes) {
  const now = stateOf(location.hash), target = address({...now, ...changes});
  if (changes.code && !now.code) history.pushState({opened: true}, "", target);
  else history.replaceState(history.state, "", target);
  return route();
}

function leaveCode() {
  if (history.state?.opened) history.back();
  else go(CLOSED);
}

async function route() {
  const turn = ++routes, state = stateOf(location.hash), filter = state.filter ?? "", isCurrent = () => turn === routes;
  const named = name => index.baselines.find(own => own.name === name);
  const baseline = named(state.baseline) ?? named(index.first);
  const row = [...rows.values()].find(own => own.name === state.code);
  document.body.ariaBusy = true;
  const view = await viewOf(baseline);
  if (!isCurrent()) return;
  if (baseline !== shown.baseline || filter !== shown.filter) {
    shown = {baseline, filter, view, match: matching(filter)};
    byId("baseline").value = baseline.name;
    if (byId("filter").value !== filter) byId("filter").value = filter;
    keepingPlace(drawTables);
  }
  const problems = [
    state.code && !row && `This page has no row ${state.code}.`,
    state.baseline && !named(state.baseline) && `This page does not offer the baseline ${state.baseline}.`,
  ];
  byId("status").textContent = [...problems, shown.match?.summary].filter(Boolean).join(" ");
  if (row) await showCode(row, state, isCurrent);
  else hideCode();
  if (isCurrent()) document.body.ariaBusy = false;
}

// What is near the top of the window stays there, although the tables above it change their height.
function keepingPlace(change) {
  const edge = document.querySelector("nav").getBoundingClientRect().bottom + innerHeight / 4;
  const anchor = [...document.querySelectorAll("main h2, main [data-table], main dl")]
    .find(part => part.getBoundingClientRect().bottom > edge);
  const before = anchor?.getBoundingClientRect().top;
  change();
  if (anchor && !anchor.hidden && scrollY) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

function followLink(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!visit(link.hash)) go(stateOf(link.hash));
}

function visit(hash) {
  const section = [...document.querySelectorAll("section")].find(own => `#${own.id}` === hash);
  section?.scrollIntoView();
  section?.focus({preventScroll: true});
  return Boolean(section);
}

async function start() {
  if (!window.DecompressionStream) {
    byId("status").textContent = "This browser is too old to unpack the tables: it has no DecompressionStream.";
    return;
  }
  index = await unpack(packs.index);
  rows = new Map(index.rows.map(([id, pack, place, status]) => {
    const benchmark = index.benchmarks[pack], variant = index.variants[place];
    return [id, {id, pack, place, status, benchmark, variant, name: [benchmark.name, ...variant.key].join("/")}];
  }));
  const bar = document.querySelector("nav");
  new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`)).observe(bar);
  byId("baseline").onchange = event => go({baseline: event.target.value});
  byId("filter").oninput = event => go({filter: event.target.value});
  addEventListener("click", followLink);
  addEventListener("popstate", route);
  prepareTables();
  prepareCode();
  const opened = location.hash;
  if (stateOf(opened).code && !history.state) {  // so that Back closes it here too
    history.replaceState(null, "", address({...stateOf(opened), ...CLOSED}));
    history.pushState({opened: true}, "", opened);
  }
  await route();
  visit(opened);
}
