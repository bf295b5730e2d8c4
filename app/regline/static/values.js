// Numbers and times as text. An axis is a column's name and kind, and the unit that its times are counted in.

const SECONDS = { second: 1, minute: 60, hour: 3600, day: 86_400, week: 604_800, year: 31_557_600 };
const HOUR_MS = 3_600_000;

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function figure(value, digits = 6) {
  if (value === null) return "n/a";
  const rounded = Number(value.toPrecision(digits));
  const extreme = rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9);
  return extreme ? rounded.toExponential() : String(rounded);
}

/** With digits enough to tell an estimate from its limits. */
export function figures(values, least = 6) {
  const known = values.filter((value) => value !== null);
  const ratio = Math.max(...known.map(Math.abs)) / (Math.max(...known) - Math.min(...known));
  const digits = Number.isFinite(ratio) ? Math.min(Math.max(least, 3 + Math.ceil(Math.log10(ratio))), 17) : least;
  return values.map((value) => figure(value, digits));
}

/** A time in its column's form, to the millisecond, less so many characters of its end. */
function time({ kind, unit }, value, cut) {
  const ms = Math.round(value * SECONDS[unit] * 1000);
  const stamp = new Date(kind === "duration" ? Math.abs(ms) : ms).toJSON();
  if (value === null || stamp?.length !== 24) return "n/a"; // or beyond the year 9999
  const end = 23 - cut;
  if (kind === "date") return stamp.slice(0, end).replace("T", " ");
  // A duration keeps its seconds, since 1:30 could be hours or minutes.
  if (kind === "duration") return `${ms < 0 ? "-" : ""}${Math.floor(Math.abs(ms) / HOUR_MS)}${stamp.slice(13, Math.max(end, 19))}`;
  const days = Math.floor(ms / (24 * HOUR_MS));
  return stamp.slice(11, Math.max(end, 16)) + (days ? ` (${count(Math.abs(days), "day")} ${days > 0 ? "later" : "earlier"})` : "");
}

const CUTS = { day: 13, minute: 7, second: 4 };

/** An estimate and its limits, as briefly as tells them apart. */
export function rounded(axis, values) {
  if (axis.kind === "number") return figures(values);
  const cutBy = (cut) => values.map((value) => time(axis, value, cut));
  return [CUTS.minute, CUTS.second].map(cutBy).find((texts) => new Set(texts).size === new Set(values).size) ?? cutBy(0);
}

/** A value that the user gave, with all that it holds. */
export function exact(axis, value) {
  if (axis.kind === "number") return String(value);
  const ms = Math.round(value * SECONDS[axis.unit] * 1000);
  const whole = Object.keys(CUTS).find((unit) => ms % (SECONDS[unit] * 1000) === 0);
  return time(axis, value, CUTS[whole] ?? 0);
}
