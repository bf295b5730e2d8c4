// A typed x or y, answered for each line: by a forecast where it concerns the future, and otherwise by the fit.

import { sampleOf } from "./analysis.js";
import { Problem } from "./service.js";

const MOST_SPANS_PLOTTED = 12;

/** A value, read as the cells of its column were. */
async function readCell(post, result, role, typed) {
  const text = typed.trim();
  const sample = await sampleOf(post, result, { [`${role}_cell`]: text }).catch((problem) => {
    if (problem.status !== 422) throw problem;
    const kind = result[role].kind.replace("_", " ");
    const cause = problem.cures.length ? "can be read in two ways" : `is not a ${kind} like those of ${result[role].name}`;
    throw new Problem({ detail: `“${text}” ${cause}.`, cures: problem.cures });
  });
  return sample[role][0];
}

// Stricter than Number, which reads 0x10, and than parseFloat, which reads 1,500 as 1.
function number(text) {
  if (/^\s*(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i.test(text) && Number.isFinite(Number(text))) return Number(text);
  throw new Problem({ detail: `“${text.trim()}” is not a weight. Write it as 1234.5, with no commas.` });
}

const linesOf = ({ groups, fit }) => (groups.length ? groups.filter((group) => group.fit) : [{ key: null, fit }]);

function askModel(post, path, { used }, model, values, weight) {
  const weights = used.weights && weight.trim() ? [number(weight)] : undefined;
  return post(path, JSON.stringify({ model, ...values, weights }));
}

/** The series that have a forecast, by their key. */
async function forecasts(post, result, asked) {
  if (!result.forecasts) return new Map();
  const body = JSON.stringify({ ...(await sampleOf(post, result)), ...asked });
  const { series } = await post("v1/forecast", body).catch((problem) => {
    if (problem.code !== "too_few_observations") throw problem;
    return { series: [] };
  });
  return new Map(series.filter(({ error }) => !error).map((each) => [each.key, each]));
}

export async function predict(post, result, { x, weight }) {
  const at = await readCell(post, result, "x", x);
  const isAhead = ({ fit }) => at > fit.model.x_max;
  const ahead = linesOf(result).some(isAhead) ? await forecasts(post, result, { at: [at] }) : new Map();
  const parts = await Promise.all(linesOf(result).map(async (line) => {
    if (isAhead(line) && ahead.has(line.key)) return ahead.get(line.key);
    return { key: line.key, ...(await askModel(post, "v1/predict", result, line.fit.model, { x: [at] }, weight)) };
  }));
  return { at, parts, plotted: parts.some((part) => part.forecast) && { at } };
}

/** Far enough to show each crossing, unless that would leave no room for the readings. */
function horizon({ x_min: first, x_max: last }, parts) {
  const ahead = Math.max(0, ...parts.map((part) => (part.reaches?.[0].x ?? last) - last));
  return last + Math.min(1.2 * ahead, MOST_SPANS_PLOTTED * (last - first));
}

export async function calibrate(post, result, { y, weight }) {
  const at = await readCell(post, result, "y", y);
  const ahead = await forecasts(post, result, { at_y: [at] });
  const parts = await Promise.all(linesOf(result).map(async ({ key, fit: { model } }) => {
    const series = ahead.get(key);
    if (series && series.reaches[0].x !== null) return series;
    const found = await askModel(post, "v1/calibrate", result, model, { y: [at] }, weight);
    const [{ x }] = found.estimates;
    const wasPassed = x !== null && model.x_min <= x && x <= model.x_max;
    return series && !wasPassed ? series : { key, ...found };
  }));
  return { at, parts, plotted: parts.some((part) => part.reaches) && { at: horizon(result.fit.model, parts), at_y: at } };
}
