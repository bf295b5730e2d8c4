// What the page asks of the service about a table. `post` is a client from service.js.

import { lineOf, plotInLines } from "./lines.js";
import { withQuery } from "./service.js";
import { canForecast, forColumns, forLayout, forSample, isNameless, kindOf, plotKinds, pooledColumn } from "./settings.js";
import { exact } from "./values.js";

export const listColumns = (post, bytes, settings) => post(withQuery("v1/columns/csv", forLayout(settings)), bytes);

/** The table as a fit of the chosen columns finds it, showing a line if that can be read at all. */
export async function previewOf(post, bytes, used, columns, line) {
  const table = await post(withQuery("v1/columns/csv", forColumns(used)), bytes).catch(() => columns);
  if (!line || !table.preview.length || line <= table.preview.at(-1).line) return table;
  const around = { header: String(table.header_line ?? "none"), lines: `${line - 2}-${line + 2}` };
  return listColumns(post, bytes, { ...used, ...around }).catch(() => table);
}

// To name a column "2023" tells the service that its line is the header, which is not for the
// page to say. Asked by position, the service raises any doubt that it has.
async function refuseDoubtfulHeader(post, bytes, used) {
  if (used.header || [used.x, used.y].every((name) => Number.isNaN(Number(name)))) return;
  const query = { ...forLayout(used), x: "column_1", y: "column_2", per_row: false };
  await post(withQuery("v1/fit/csv", query), bytes).catch((problem) => {
    if (problem.status !== 422 || problem.options[0] === "header") throw problem;
  });
}

function axisOf(role, used, columns) {
  // Under a format such as %Y, both columns may look like dates, and the service then reads only x so.
  const isDigits = () => columns.preview.some(({ cells }) => /^\d+$/.test(cells[columns.names.indexOf(used.y)]));
  const kind = role === "y" && kindOf(used.x, columns) === "date" && isDigits() ? "number" : kindOf(used[role], columns);
  return {
    name: isNameless(used[role]) ? role : used[role],
    kind: ["date", "clock_time", "duration"].includes(kind) ? kind : "number",
    unit: used.time_unit,
  };
}

/** The service would count a time of day "since 1970-01-01". */
const clockNames = (axes) => Object.fromEntries(
  Object.entries(axes)
    .filter(([, { kind }]) => kind === "clock_time")
    .map(([role, { name, unit }]) => [`${role}_name`, `${name} (${unit}s)`]));

const analysis = (post, bytes, query) => post(withQuery("v1/analysis/csv", query), bytes);

/** The groups that one line pools, and the slope within them. */
async function pooling(post, bytes, used, columns) {
  const column = pooledColumn(used, columns);
  if (!column) return null;
  const within = await analysis(post, bytes, { ...used, groups: column.name, missing: "drop" }).catch(() => null);
  return { ...column, within: within?.common_slope };
}

export async function analyse(post, bytes, used, columns, { kind, width }) {
  await refuseDoubtfulHeader(post, bytes, used);
  const axes = { x: axisOf("x", used, columns), y: axisOf("y", used, columns) };
  const query = { ...used, ...clockNames(axes) };
  const [{ plot, line_runs: runs, ...found }, pooled] = await Promise.all([
    analysis(post, bytes, { ...query, kind, width }),
    pooling(post, bytes, used, columns),
  ]);
  const offered = { kinds: plotKinds(used, columns), forecasts: canForecast(used, columns) };
  const result = { ...found, ...axes, ...offered, bytes, used, query, runs, pooled };
  return { result, plot: { kind, width, image: plotInLines(plot, runs) } };
}

/** `how` is the kind, the width, and for a forecast `at` and `at_y`. */
export async function plot(post, { bytes, query, runs }, how) {
  return { ...how, image: plotInLines((await analysis(post, bytes, { ...query, ...how })).plot, runs) };
}

/** The request that a terminal would make for the same fit. */
export const commandPath = ({ query }) =>
  query.groups ? withQuery("v1/table/fits", { ...query, format: "csv" }) : withQuery("v1/fit/csv", { ...query, per_row: false });

export const sampleOf = (post, { bytes, used }, more) =>
  post(withQuery("v1/sample/csv", { ...forSample(used), ...more }), bytes);

const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);

/** A CSV file with each row's line, group, x, y, predicted value and residual. */
export async function rowsTable(post, result) {
  const { bytes, used, runs, x, y } = result;
  const sample = await sampleOf(post, result);
  const fitted = await post(withQuery("v1/table/rows", { ...used, format: "csv" }), bytes, "text");
  const cell = (axis, value) => (value === null || value === "" ? "" : exact(axis, Number(value)));
  const rows = fitted.split("\n").slice(1, sample.x.length + 1).map((text, row) => {
    const [predicted, residual] = text.split(",");
    const group = used.groups ? [sample.groups[row]] : [];
    return [String(lineOf(row, runs) ?? ""), ...group, cell(x, sample.x[row]), cell(y, sample.y[row]), cell(y, predicted), residual];
  });
  const residual = used.y_transform ? "residual_of_log" : y.kind === "number" ? "residual" : `residual_in_${y.unit}s`;
  const header = ["line", ...(used.groups ? [used.groups] : []), x.name, y.name, "predicted", residual];
  return new Blob([header, ...rows].map((cells) => `${cells.map(quoted).join(",")}\n`), { type: "text/csv" });
}
