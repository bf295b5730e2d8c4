// The service words its advice for a caller of the API. This gives it in the page's terms.

const API_TERMS = /[=_]|curl|route|\/v1|\bbody\b|\bgive (separator|header|lines)/i;
const DATE_CODES = { "%d": "day", "%m": "month", "%b": "month", "%Y": "year", "%y": "year" };

function dateChoice(format) {
  if (format === "none") return "Read them as numbers";
  const words = format.replace(/%./g, (code, at) => (format[at - 2] === "%" ? " " : "") + (DATE_CODES[code] ?? code));
  return `Read the dates as ${words}`;
}

const CHOICES = {
  missing: () => "Drop rows with a missing value",
  decimal: (mark) => (mark === "," ? "The decimal mark is a comma" : "The decimal mark is a point"),
  header: (line) => (line === "none" ? "There is no header" : `Line ${line} is the header`),
  lines: (lines) => (/^\d+-$/.test(lines) ? `Read from line ${parseInt(lines)} on` : `Read only lines ${lines}`),
  missing_values: (marks) => (marks === "none" ? "The numbers are all data" : `Drop rows with “${marks}”`),
  date_format: dateChoice,
};

function causeAndCure(detail) {
  const [, cause = detail, cure = ""] = detail.match(/^(.*\.) ([A-Z].*)$/s) ?? [];
  return [cause, cure];
}

const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function problemInWords({ message, code }) {
  if (!code || code === "file" || code === "unauthorized") return message; // the page's own
  const [cause, cure] = causeAndCure(message);
  const plain = cure.replace(/\.$/, "").split(/, or | or, |; /).filter((each) => each && !API_TERMS.test(each));
  const advice = plain.length ? ` ${capital(plain.join(", or ")).replace(/^Send /, "Provide ")}.` : "";
  const words = cause
    .replace(/^row (\d+), column/, (_, row) => `line ${Number(row) + 1}, column`) // Parquet and Arrow
    .replace(/^Row 0 of \w+: /, "") // the one value of a prediction
    .replace(/^[a-z]+_[a-z]+/, (option) => option.replace("_", " "))
    .replace(': "" is', ": the empty cell is");
  return (/^[xy] /.test(words) ? words : capital(words)) + advice;
}

/** The values that a refusal proposes for an option. */
function proposed(option, cause, cure) {
  if (option === "decimal") return [".", ","];
  const rivals = cause.match(/ could be read as (%.*) or as (%.*)\.$/);
  if (option === "date_format" && rivals) return rivals.slice(1);
  const named = [...cure.matchAll(new RegExp(`\\b${option}=([^\\s…]+?)[.,;]?(?= |$)`, "g"))];
  if (named.length) return named.map(([, value]) => value.replaceAll("%25", "%"));
  const cell = cause.match(/^line \d+, column ".*?": "([^|…]+)" is not a/);
  return option === "missing_values" && cell ? [cell[1]] : [];
}

function changesFor(option, value, { missing_values: marks }) {
  if (option !== "missing_values") return { [option]: value };
  const all = { missing_values: marks ? `${marks}|${value}` : value };
  return value === "none" ? all : { ...all, missing: "drop" };
}

/** For each option that can settle a refusal, the choices that do. It may have none to propose. */
export function curesFor({ message, options = [] }, settings) {
  const [cause, cure] = causeAndCure(message);
  const mentioned = message.match(/\b([xy]_transform|covariance)\b/g) ?? [];
  return [...new Set([...options, ...mentioned])].map((option) => ({
    option,
    choices: (option in CHOICES ? proposed(option, cause, cure) : []).map((value) => ({
      label: CHOICES[option](value),
      changes: changesFor(option, value, settings),
    })),
  }));
}

export function warningInWords({ code, message }) {
  if (code === "weights_needed") return "Enter the weight of the new observation to get its interval.";
  return message.replace(/^Some (values|estimates) of x lie/, "This x lies");
}

export const verdictInWords = (message) =>
  message.replace('"ordered": true tests', "say so under Options to test");
