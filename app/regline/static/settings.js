// From what the user chose to the query that is sent.

export const ROLES = ["x", "y", "groups", "weights", "clusters"];
const OF_THE_TEXT = ["missing", "decimal", "date_format", "header", "lines", "separator", "missing_values"];
const OF_THE_AXES = ["time_unit", "x_transform", "y_transform"];
const OF_THE_METHOD = ["covariance", "ordered", "intercept"];
const USUAL_UNITS = { date: "day", clock_time: "hour", duration: "hour" };
const FEW_LABELS = 20;

const pick = (settings, names) =>
  Object.fromEntries(names.map((name) => [name, settings[name]?.trim() && settings[name]]).filter(([, v]) => v));

export const without = (settings, names) =>
  Object.fromEntries(Object.entries(settings).filter(([name]) => !names.includes(name)));

export const forLayout = (settings) => pick(settings, OF_THE_TEXT);
export const forColumns = (settings) => pick(without(settings, ["groups"]), [...ROLES, ...OF_THE_TEXT]);
export const forSample = (settings) => pick(settings, [...ROLES, ...OF_THE_TEXT, ...OF_THE_AXES]);
export const forFit = (settings) => ({ ...forSample(settings), ...pick(settings, OF_THE_METHOD) });

export const isNameless = (name) => /^column_\d+$/.test(name);

/** What was said of one table is not true of the next: a decimal comma would turn 1.250 into 1250. */
export function forNewData(settings) {
  const axes = [settings.x, settings.y].some(isNameless) ? [] : ["x", "y"];
  return pick(settings, settings.covariance === "cluster" ? axes : [...axes, "covariance"]);
}

export const kindOf = (name, columns) => columns?.kinds[columns.names.indexOf(name)];
export const isTime = (kind) => kind === "date" || kind === "clock_time";

// Names and ids come first in most tables, and the response last.
function suggestedAxes({ names, numeric, dates }) {
  const numbers = numeric.filter((name) => !dates.includes(name));
  if (dates.length && numbers.length) return [dates[0], numbers.at(-1)];
  return (numeric.length > 1 ? numeric : names).slice(-2);
}

/** The settings that apply to a table with these columns. */
export function inForce(settings, columns) {
  if (!columns) return settings;
  const used = { ...settings };
  for (const role of ROLES) if (!columns.names.includes(used[role])) delete used[role];
  if (!used.x || !used.y) [used.x, used.y] = suggestedAxes(columns);
  // Beside a column of numbers, a unit would declare them to be times.
  const unit = USUAL_UNITS[kindOf(used.x, columns)] ?? USUAL_UNITS[kindOf(used.y, columns)];
  used.time_unit = unit && (used.time_unit || unit);
  return used;
}

/** The columns that could be groups, each with its number of labels. Words come before numbers. */
export function groupings(columns) {
  const all = columns?.names.map((name, i) => ({ name, count: columns.distinct[i], kind: columns.kinds[i] })) ?? [];
  return all.filter(({ count }) => count > 1).sort((a, b) => (b.kind === "label") - (a.kind === "label"));
}

/** A column whose groups one line would hide: a few, or any number of series in time. */
export function pooledColumn(used, columns) {
  const most = isTime(kindOf(used.x, columns)) ? Infinity : FEW_LABELS;
  const isFree = (name) => ROLES.every((role) => used[role] !== name);
  return used.groups ? undefined : groupings(columns).find(({ name, count }) => count <= most && isFree(name));
}

export const canForecast = (used, columns) => isTime(kindOf(used.x, columns)) && !used.weights && !used.clusters;

export const plotKinds = (used, columns) => [
  "fit",
  ...(canForecast(used, columns) ? ["forecast"] : []),
  ...(used.groups ? [] : ["residuals", "qq", "influence"]),
];

export const swapped = (used) => ({ x: used.y, y: used.x, x_transform: used.y_transform, y_transform: used.x_transform });
