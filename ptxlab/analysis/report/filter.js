// The filter picks rows of the results, and each table then shows what concerns those rows.
// Words of one kind are alternatives, and words of different kinds must all hold:
// `saxpy select gcc` is GCC's rows of two benchmarks.

const KINDS = {
  benchmark: row => [row.benchmark.name],
  compiler: row => [row.variant.key[0], row.variant.compiler],
  level: row => [row.variant.key[1], `-${row.variant.key[1]}`],
  mode: row => [row.variant.key[2]],
  pass: row => row.variant.key[3].split("+"),
  status: row => [row.status],
  tag: row => row.benchmark.tags,
  reason: row => row.reasons ?? [],
};

// A whole name means itself alone, but `gcc` is every GCC. The text of a failure is searched as a last resort.
function meaning(word) {
  const names = Object.keys(KINDS).filter(kind => kind !== "reason");
  const is = name => name === word, holds = name => name.includes(word);
  const find = (kind, test) => [...rows.values()].filter(row => KINDS[kind](row).some(name => test(name.toLowerCase())));
  const exact = names.find(kind => find(kind, is).length);
  if (exact) return {kinds: [exact], found: find(exact, exact === "compiler" ? holds : is)};
  const kinds = [names, ["reason"]].map(own => own.filter(kind => find(kind, holds).length)).find(own => own.length) ?? [];
  return {kinds, found: kinds.flatMap(kind => find(kind, holds))};
}

function matching(text) {
  const words = [...new Set(text.toLowerCase().split(/[\s,]+/).filter(Boolean))];
  if (!words.length) return null;
  const groups = [], unknown = [];
  for (const word of words) {
    const {kinds, found} = meaning(word);
    if (!kinds.length) { unknown.push(`“${word}”`); continue; }
    let group = groups.find(own => own.kinds.some(kind => kinds.includes(kind)));
    if (!group) groups.push(group = {kinds, words: [], found: new Set()});
    group.words.push(word);
    for (const row of found) group.found.add(row);
  }
  const kept = unknown.length ? [] : [...rows.values()].filter(row => groups.every(group => group.found.has(row)));
  const asked = groups.map(group => `${group.kinds.join(" or ")} ${group.words.join(" or ")}`).join("; ");
  const summary = unknown.length ? `No benchmark, compiler, level, mode, pass, status, tag or failure has ${unknown.join(" or ")}.`
    : `${kept.length.toLocaleString("en")} of ${counted(rows.size, "row")} match: ${asked}.`;
  const benchmarks = new Set(kept.map(row => row.benchmark));
  return {
    rows: new Set(kept.map(row => row.id)),
    variants: new Set(kept.map(row => row.place)),
    hidesBenchmarks: benchmarks.size < index.benchmarks.length,
    summary,
  };
}
