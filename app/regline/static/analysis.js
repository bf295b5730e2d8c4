// What the page asks of the service. `post` is a client from service.js.

import { plotInLines, tableInLines } from "./lines.js";
import { Problem, withQuery } from "./service.js";
import { forColumns, forFit, forLayout, forSample, inForce, method } from "./settings.js";

const listColumns = (post, bytes, query) => post(withQuery("v1/columns/csv", query), bytes);

/** The columns to choose from, and the table as a fit of the chosen ones will find it. */
export async function readTable(post, bytes, settings) {
  const columns = await listColumns(post, bytes, forLayout(settings));
  const used = forFit(inForce(settings, columns));
  // The names of x and y help to find the header, so the lines may differ once they are given.
  // If that is refused, so will the fit be, and by then there are columns to choose from.
  const table = await listColumns(post, bytes, forColumns(used)).catch((problem) => {
    if (problem.status !== 422) throw problem;
    return columns;
  });
  return { columns, used, table };
}

/** The table with a preview that holds the line, if that line can be read at all. */
export async function previewAround(post, bytes, { used, table }, line) {
  if (!line || !table.preview.length || line <= table.preview.at(-1).line) return table;
  const around = { header: String(table.header_line ?? "none"), lines: `${line - 2}-${line + 2}` };
  return listColumns(post, bytes, forLayout({ ...used, ...around })).catch(() => table);
}

// The section's paragraphs are wrapped with no gap between them. The last is about the intercept.
function findingIn(report) {
  const section = report.split("\n\n").find((each) => each.startsWith("In words\n")) ?? "";
  const lines = section.split("\n").slice(1).map((line) => line.trim());
  const intercept = lines.findLastIndex((line) => /^(The intercept|The line is held|Where) /.test(line));
  return lines.slice(0, intercept > 0 ? intercept : undefined).join(" ");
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

export async function analyse(post, bytes, { used, table }) {
  await refuseDoubtfulHeader(post, bytes, used);
  const path = withQuery("v1/fit/csv", { ...used, per_row: false });
  const fit = await post(path, bytes);
  const sample = await post(withQuery("v1/sample/csv", forSample(used)), bytes);
  const { covariance, ordered, intercept } = method(used);
  const body = new Blob([JSON.stringify({ ...sample, covariance, ordered, intercept })]);
  // As in the report and the plots, Newey–West implies a series.
  const checks = { ...sample, intercept, ordered: covariance === "newey_west" || ordered, per_row: false };
  const { assumptions } = await post("v1/diagnose", JSON.stringify(checks));
  const finding = findingIn(await post("v1/report", body, "text"));
  const isTime = Boolean(sample.time_unit);
  const names = { x: sample.x_name, y: sample.y_name };
  return { bytes, body, path, used, runs: table.line_runs, names, isTime, fit, assumptions, finding };
}

export async function plot(post, { body, runs }, kind, width) {
  const svg = await post(withQuery("v1/plot", { kind, width }), body, "text");
  return new Blob([plotInLines(svg, runs)], { type: "image/svg+xml" });
}

export async function rowsTable(post, { bytes, used, runs }) {
  const csv = await post(withQuery("v1/table/rows", { ...used, format: "csv" }), bytes, "text");
  const named = used.y_transform ? csv.replace("residual", "residual_of_log") : csv;
  return new Blob([tableInLines(named, runs)], { type: "text/csv" });
}

// Stricter than Number, which reads 0x10, and than parseFloat, which reads 1,500 as 1.
function number(text) {
  const plain = text.trim().replace("−", "-");
  if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) && Number.isFinite(Number(plain))) return Number(plain);
  throw new Problem({ detail: `“${text.trim()}” is not a number. Write it as 1234.5, with no commas.` });
}

function question({ fit, used }, values, weight) {
  const weights = used.weights && weight.trim() ? [number(weight)] : undefined;
  return JSON.stringify({ model: fit.model, ...values, weights });
}

export async function predict(post, result, { x, weight }) {
  const at = result.isTime ? x.trim() : number(x);
  const values = { [result.isTime ? "times" : "x"]: [at] };
  return { at, ...(await post("v1/predict", question(result, values, weight))) };
}

export async function calibrate(post, result, { y, weight }) {
  const at = number(y);
  return { at, ...(await post("v1/calibrate", question(result, { y: [at] }, weight))) };
}
