// Finds where a list of boxes repeats itself, and where it is best divided.
const LONGEST_PERIOD = 1500;

// For each place in the list, the number of tensors that pass from the boxes before it to the others.
function crossingsOf(boxes) {
  const madeAt = new Map();
  const lastReadAt = new Map();
  boxes.forEach((box, place) => {
    for (const leaf of box.leaves) {
      for (const value of leaf.reads) if (madeAt.has(value)) lastReadAt.set(value, place);
      for (const value of leaf.makes) madeAt.set(value, place);
    }
  });
  const crossings = new Int32Array(boxes.length + 1);
  for (const [value, place] of lastReadAt) {
    ++crossings[madeAt.get(value) + 1];
    --crossings[place + 1];
  }
  for (let place = 1; place < crossings.length; ++place) crossings[place] += crossings[place - 1];
  return crossings;
}

// The first of the places from `first` to `last` that the fewest tensors cross.
function narrowestPlace(crossings, first, last) {
  let best = first;
  for (let place = first; place <= last; ++place) if (crossings[place] < crossings[best]) best = place;
  return best;
}

// Every stretch that holds some period twice or more. It covers a multiple of that period, so only those are tried.
function periodicStretches(codes) {
  const stretches = [];
  for (let period = 1; period <= Math.min(codes.length / 2, LONGEST_PERIOD); ++period) {
    for (let probe = 0; probe + period < codes.length; probe += period) {
      let start = probe;
      let end = probe;
      while (end + period < codes.length && codes[end] === codes[end + period]) ++end;
      if (end === probe) continue;
      while (start > 0 && codes[start - 1] === codes[start - 1 + period]) --start;
      if (end - start >= period) stretches.push({ start, end: end + period, period, matches: end - start });
      probe = end - (end % period);
    }
  }
  return stretches;
}

// Runs of `count` blocks of `period` boxes, which do not overlap, in order. `isWorthFolding` judges each.
function findRepeats(boxes, crossings, isWorthFolding) {
  const codeOf = new Map(boxes.map((box, place) => [box.signature, place]));
  const stretches = periodicStretches(Int32Array.from(boxes, (box) => codeOf.get(box.signature)));
  const runs = [];
  for (let { start, end, period } of stretches.sort((a, b) => b.matches - a.matches)) {
    for (const run of runs) {
      if (run.end <= start || run.start >= end) continue;
      if (run.start - start >= end - run.end) end = run.start;
      else start = run.end;
    }
    if (end - start < 2 * period) continue;
    // A block begins where the graph is narrowest, as after a residual Add, unless that leaves only one.
    const slack = Math.min(period - 1, end - start - 2 * period);
    start = narrowestPlace(crossings, start + period, start + period + slack) - period;
    const count = Math.floor((end - start) / period);
    const run = { start, end: start + count * period, period, count };
    if (isWorthFolding(run)) runs.push(run);
  }
  return runs.sort((a, b) => a.start - b.start);
}
