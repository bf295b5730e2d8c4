// The service counts rows of data from 0. A user counts the lines of the file, from 1.

const MOST_RUNS = 10_000;

/** The line of a row, or null where it lies beyond the runs that the service lists. */
export function lineOf(row, runs) {
  let [low, high] = [0, runs.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (runs[middle].row <= row) low = middle;
    else high = middle - 1;
  }
  const run = runs[low];
  if (!run || (low === MOST_RUNS - 1 && row > run.row)) return null;
  return run.line + row - run.row;
}

export function nameRows(rows, runs) {
  const lines = rows.map((row) => lineOf(row, runs));
  const [word, numbers] = lines.includes(null) ? ["data row", rows.map((row) => row + 1)] : ["line", lines];
  return `${word}${rows.length > 1 ? "s" : ""} ${numbers.join(", ")}`;
}

// The SVG is edited as text, since the page's security policy would object to its styles once parsed.
const ROW_LABEL = /(<g id="row-(\d+)">\s*<text[^>]*>)[^<]*/g;

/** The service's plot, with the line of each row that it numbers. */
export function plotInLines(svg, runs) {
  const named = svg.replace(ROW_LABEL, (_, tags, row) => tags + nameRows([Number(row)], runs));
  return new Blob([named], { type: "image/svg+xml" });
}
