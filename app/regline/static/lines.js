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

export const messageInLines = (message, runs) =>
  message.replace(/\brows? (\d+(?:, \d+)*)/g, (_, rows) => nameRows(rows.split(", ").map(Number), runs));

// A point's label is known by its colour, since a column too may be called "row 3".
const ROW_LABEL = /(?<=#d9480f"[^<>]*>)row \d+(?=<)/g;

export const plotInLines = (svg, runs) => svg.replace(ROW_LABEL, (label) => messageInLines(label, runs));

/** The service's CSV of one row for each of the input, with the line in front. */
export function tableInLines(csv, runs) {
  const [header, ...rows] = csv.trimEnd().split("\n");
  return [`line,${header}`, ...rows.map((cells, row) => `${lineOf(row, runs) ?? ""},${cells}`), ""].join("\n");
}
