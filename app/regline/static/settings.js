// From what the user chose to the query that is sent.

const ROLES = ["x", "y", "weights", "clusters"];
const OF_THE_TEXT = ["missing", "decimal", "date_format", "header", "lines", "separator", "missing_values"];
const OF_THE_AXES = ["time_unit", "x_transform", "y_transform"];
const OF_THE_METHOD = ["covariance", "ordered", "intercept"];

const pick = (settings, names) =>
  Object.fromEntries(names.map((name) => [name, settings[name]?.trim() && settings[name]]).filter(([, v]) => v));

export const forLayout = (settings) => pick(settings, OF_THE_TEXT);
export const forColumns = (settings) => pick(settings, [...ROLES, ...OF_THE_TEXT]);
export const forSample = (settings) => pick(settings, [...ROLES, ...OF_THE_TEXT, ...OF_THE_AXES]);
export const forFit = (settings) => ({ ...forSample(settings), ...pick(settings, OF_THE_METHOD) });

/** What was said of one table is not true of the next: a decimal comma would turn 1.250 into 1250. */
export const forNewData = (settings) =>
  pick(settings, ["x", "y", "covariance", "intercept", "x_transform", "y_transform"]);

/** The method, as the fields of a JSON body. */
export function method({ covariance, ordered, intercept }) {
  const flag = (text) => (text ? text === "true" : undefined);
  return { covariance, ordered: flag(ordered), intercept: flag(intercept) };
}

// Names and ids come first in most tables, and the response last.
function suggestedAxes({ names, numeric, dates }) {
  const numbers = numeric.filter((name) => !dates.includes(name));
  if (dates.length && numbers.length) return [dates[0], numbers.at(-1)];
  return (numeric.length > 1 ? numeric : names).slice(-2);
}

export function hasDates({ x, y, date_format: format }, columns) {
  if (format?.trim()) return format.trim().toLowerCase() !== "none";
  return [x, y].some((name) => columns?.dates.includes(name));
}

/** The settings that apply to a table with these columns. */
export function inForce(settings, columns) {
  if (!columns) return settings;
  const used = { ...settings };
  for (const role of ROLES) if (!columns.names.includes(used[role])) delete used[role];
  if (!used.x || !used.y) [used.x, used.y] = suggestedAxes(columns);
  // Beside a column of numbers, a unit would declare them to be times.
  if (!hasDates(used, columns)) delete used.time_unit;
  return used;
}

export const swapped = (used) => ({
  ...used,
  x: used.y,
  y: used.x,
  x_transform: used.y_transform,
  y_transform: used.x_transform,
});
