// Two files side by side, aligned as ptxlab/diagnose/diff/listing.py and display/align.py align them.
// A page cannot hold a diff for every pair of rows. A test holds the two implementations to the same lines.

const MOST_CELLS = 2 ** 30;

// Rows of two texts, with null where only the other side has a line.
function diffRows(pack, kind, old, now) {
  return pack.pairings[kind][old.outline][now.outline].flatMap((names, n) => {
    const [left, right] = [old, now].map((file, side) => names[side].flatMap(name => linesOf(pack, new Map(file.parts).get(name))));
    return [...(n && kind === "PTX" ? [["", ""]] : []), ...spelt(left, right)];
  });
}

function linesOf(pack, part) {
  const numbers = pack.parts[part], lines = [];
  for (let at = 0; at < numbers.length;) {
    const form = numbers[at++], [operation, shape, ...stems] = pack.shapes[form];
    lines.push({form, operation, shape, stems, names: numbers.slice(at, at += stems.length)});
  }
  return lines;
}

// A name on the right takes the spelling of the one on the left that it stands beside most often.
function spelt(old, now) {
  const pairs = aligned(old, now, "form"), counts = new Map(), votes = new Map(), left = new Map(), right = new Map();
  function number(lines, spelling) {
    for (const {stems, names} of lines) names.forEach((name, n) => {
      if (spelling.has(name)) return;
      const stem = stems[n], count = counts.get(stem) ?? 0;
      spelling.set(name, stem.endsWith("=") ? stem.slice(0, -1) : stem + count);
      counts.set(stem, count + 1);
    });
  }
  number(old, left);
  for (const [a, b] of pairs) {
    if (a && b && a.operation === b.operation) a.names.forEach((name, n) => {
      const pair = `${name} ${b.names[n]}`;
      if (a.stems[n] === b.stems[n]) votes.set(pair, (votes.get(pair) ?? 0) + (a.shape === b.shape ? 2 : 1));
    });
  }
  const taken = new Set();
  for (const [pair] of [...votes].sort((a, b) => b[1] - a[1])) {
    const [a, b] = pair.split(" ").map(Number);
    if (!taken.has(a) && !right.has(b)) { right.set(b, left.get(a)); taken.add(a); }
  }
  number(now, right);
  const text = (line, spelling) => line?.shape.split("\0").map((piece, n) => n ? spelling.get(line.names[n - 1]) + piece : piece).join("") ?? null;
  return pairs.map(([a, b]) => [text(a, left), text(b, right)]);
}

// Lines of the same form side by side; between them, those with the same operation; then the rest.
function aligned(old, now, key) {
  const pairs = [];
  let i = 0, j = 0;
  for (const [a, b] of [...common(old.map(line => line[key]), now.map(line => line[key])), [old.length, now.length]]) {
    if (key === "form" && a > i && b > j) for (const pair of aligned(old.slice(i, a), now.slice(j, b), "operation")) pairs.push(pair);
    else while (i < a || j < b) pairs.push([i < a ? old[i++] : null, j < b ? now[j++] : null]);
    if (a < old.length) pairs.push([old[a], now[b]]);
    [i, j] = [a + 1, b + 1];
  }
  return pairs;
}

// The longest common subsequence, as pairs of positions. A column of the usual table is one integer.
function common(old, now) {
  const shortest = Math.min(old.length, now.length), run = (count, pair) => Array.from({length: count}, (_, n) => pair(n));
  let head = 0, tail = 0;
  while (head < shortest && old[head] === now[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const inner = middle(old.slice(head, old.length - tail), now.slice(head, now.length - tail));
  return [...run(head, n => [n, n]), ...inner.map(([i, j]) => [head + i, head + j]), ...run(tail, n => [old.length - tail + n, now.length - tail + n])];
}

function middle(old, now) {
  if (old.length * now.length > MOST_CELLS) {
    const i = old.length >> 1, j = now.length >> 1;
    return [...common(old.slice(0, i), now.slice(0, j)), ...common(old.slice(i), now.slice(j)).map(([a, b]) => [i + a, j + b])];
  }
  const places = new Map(), ones = (1n << BigInt(old.length)) - 1n, columns = [ones], pairs = [];
  old.forEach((item, i) => places.set(item, (places.get(item) ?? 0n) | 1n << BigInt(i)));
  for (const item of now) {
    const column = columns.at(-1), matched = column & (places.get(item) ?? 0n);
    columns.push(((column + matched) | (column - matched)) & ones);
  }
  for (let i = old.length, j = now.length; i && j;) {
    if (old[i - 1] === now[j - 1]) pairs.push([--i, --j]);
    else if (columns[j] >> BigInt(i - 1) & 1n) i--;
    else j--;
  }
  return pairs.reverse();
}
