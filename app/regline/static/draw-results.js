// Draws what comes out. The numbers are the service's own: the page only rounds them.

import { byId, control, element, fill, set, show, whenChanged, write } from "./dom.js";
import { messageInLines, nameRows } from "./lines.js";
import { problemInWords, verdictInWords, warningInWords } from "./wording.js";

const ASSUMPTIONS = {
  zero_conditional_mean: "Zero conditional mean",
  independence: "Independent draws",
  no_large_outliers: "No large outliers",
};
const VERDICTS = { no_evidence: "no evidence against" };
const COVARIANCES = {
  jackknife: "Jackknife",
  hc1: "HC1",
  classical: "Classical",
  newey_west: "Newey–West",
  cluster: "Cluster-robust",
};

// Codes are open sets, so one that is not known here is shown as it comes.
const named = (names, code) => names[code] ?? code.replaceAll("_", " ");
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function figure(value, digits = 6) {
  if (value === null) return "n/a";
  const rounded = Number(value.toPrecision(digits));
  const extreme = rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9);
  return extreme ? rounded.toExponential() : String(rounded);
}

/** With digits enough to tell an estimate from its limits. */
function figures(...values) {
  const known = values.filter((value) => value !== null);
  const ratio = Math.max(...known.map(Math.abs)) / (Math.max(...known) - Math.min(...known));
  const digits = Number.isFinite(ratio) ? Math.min(Math.max(6, 3 + Math.ceil(Math.log10(ratio))), 17) : 6;
  return values.map((value) => figure(value, digits));
}

function coefficientCells(c) {
  const [estimate, lower, upper] = figures(c.estimate, c.ci_lower, c.ci_upper);
  return {
    "Estimate": estimate,
    "Std. error": figure(c.std_error, 4),
    "t": figure(c.t, 4),
    "df": c.df === null ? "n/a" : String(Number(c.df.toFixed(1))),
    "p": c.p_value === 0 ? "<1e-300" : figure(c.p_value, 3),
    "95% lower": lower,
    "95% upper": upper,
  };
}

// One column a coefficient, which fits a phone.
function drawCoefficients({ fit, names, used }) {
  const { intercept, slope } = fit.coefficients;
  const regressor = used.x_transform ? `log(${names.x})` : names.x;
  const shown = [["intercept", intercept], [regressor, slope]].filter(([, c]) => c);
  const cells = shown.map(([, c]) => coefficientCells(c));
  const row = (label) => element("tr", element("th", label), ...cells.map((each) => element("td", each[label])));
  fill("coefficients", [
    element("thead", element("tr", element("td"), ...shown.map(([name]) => element("th", name)))),
    element("tbody", ...Object.keys(cells[0]).map(row)),
  ]);
  const { covariance, parts, part_count: partCount, lags } = fit.inference;
  const over = parts ? `, over ${partCount.toLocaleString("en")} ${parts}` : "";
  const lagged = lags === null ? "" : `, with ${count(lags, "lag")}`;
  write("inference", `${named(COVARIANCES, covariance)} standard errors${over}${lagged}.`);
  write("equation", fit.equation);
}

const terms = (pairs) =>
  Object.entries(pairs).map(([name, value]) => element("div", element("dt", name), element("dd", value)));

function drawDecomposition({ decomposition: sums, statistics }) {
  const uncentred = sums.centered ? "" : ", uncentred";
  fill("decomposition", terms({
    [`Total (TSS${uncentred})`]: figure(sums.tss),
    "Explained (ESS)": figure(sums.ess),
    "Residual (SSR)": figure(sums.ssr),
    [`R²${uncentred}`]: figure(statistics.r_squared, statistics.r_squared > 0.999 ? 8 : 3),
    "Correlation": figure(statistics.correlation, Math.abs(statistics.correlation) > 0.999 ? 8 : 3),
    "SER": figure(statistics.ser, 4),
  }));
}

/** A setting in the words of its control, which may be folded away. */
function settingInWords([name, value]) {
  const input = control(name);
  const label = input.closest("label").querySelector("span").textContent;
  return input.type === "checkbox" ? label : `${label}: ${input.selectedOptions?.[0]?.text ?? value}`;
}

function drawBasis({ fit, used: { x, y, ...options } }) {
  const chosen = Object.entries(options).map((option) => element("li.chosen", settingInWords(option)));
  fill("basis", [element("li", `${y} on ${x}`), element("li", `n = ${fit.n.toLocaleString("en")}`), ...chosen]);
}

function drawWarnings({ fit, assumptions, runs }) {
  const words = ({ code, message, rows }) => {
    if (code !== "rows_dropped") return rows.length ? `${message} See ${nameRows(rows, runs)}.` : message;
    const more = fit.n_dropped > rows.length ? ` and ${(fit.n_dropped - rows.length).toLocaleString("en")} more` : "";
    return `Dropped ${count(fit.n_dropped, "row")} with a missing value: ${nameRows(rows, runs)}${more}.`;
  };
  // The verdicts are far down the page, and the finding should not be read without a bad one.
  const suspect = Object.keys(assumptions).filter((name) => assumptions[name].verdict === "suspect");
  const doubts = suspect.map((name) => `The assumption “${named(ASSUMPTIONS, name)}” is suspect: see below.`);
  fill("warnings", [...fit.warnings.map(words), ...doubts].map((text) => element("li", text)));
}

function drawVerdicts({ assumptions, runs }) {
  fill("verdicts", Object.entries(assumptions).flatMap(([name, { verdict, message }]) => [
    element("dt", named(ASSUMPTIONS, name), " ", element(`span.${verdict}`, named(VERDICTS, verdict))),
    element("dd", verdictInWords(messageInLines(message, runs))),
  ]));
}

const xName = ({ names, isTime }) => (isTime ? names.x.replace(/ \(\w+ since 1970-01-01\)$/, "") : names.x);

const drawResult = whenChanged((result) => {
  show("results", result);
  if (!result) return;
  write("finding", result.finding);
  drawBasis(result);
  drawWarnings(result);
  drawCoefficients(result);
  drawDecomposition(result.fit);
  drawVerdicts(result);
  write("ask-x-label", `Predict ${result.names.y} where ${xName(result)} is`);
  write("ask-y-label", `Estimate ${xName(result)} where ${result.names.y} is`);
  byId("ask-x").placeholder = result.isTime ? "YYYY-MM-DD, or YYYY-MM-DD hh:mm" : "A number";
  byId("ask-y").placeholder = "A number";
  show("weight-field", result.used.weights);
  write("curl", result.curl.command);
  write("curl-needs", result.curl.needs);
});

const drawPlot = whenChanged((plot) => {
  const image = byId("plot");
  URL.revokeObjectURL(image.src);
  if (plot?.image) set(image, { src: URL.createObjectURL(plot.image), alt: plot.description });
  else image.removeAttribute("src");
  show("plot", plot?.image);
  byId("save-plot").disabled = !plot?.image;
  write("plot-note", plot?.problem ? `There is no plot. ${problemInWords(plot.problem)}` : "");
});

const between = (lower, upper) => (lower === "n/a" && upper === "n/a" ? "n/a" : `${lower} to ${upper}`);

function predictionTerms(answer, result) {
  const fields = ["predicted", "ci_lower", "ci_upper", "pi_lower", "pi_upper"];
  const [predicted, ...limits] = figures(...fields.map((field) => answer[field]?.[0] ?? null));
  return {
    [`${result.names.y} at ${answer.at}`]: predicted,
    // exp of the mean of a log is the typical value, and not the mean.
    [`95% interval for the ${result.used.y_transform ? "typical value" : "mean"}`]: between(...limits.slice(0, 2)),
    "95% interval for a new value": between(...limits.slice(2)),
  };
}

function moments(...times) {
  const shortened = (end) =>
    times.map((time) => (time ? time.slice(0, end).replace(/Z$/, "").replace("T", " ") : "n/a"));
  return [16, 19].map(shortened).find((texts) => new Set(texts).size === new Set(times).size) ?? shortened();
}

function calibrationTerms({ at, estimates: [found] }, result) {
  const [x, lower, upper] = result.isTime
    ? moments(found.time, found.lower_time, found.upper_time)
    : figures(found.x, found.lower, found.upper);
  const intervals = {
    bounded: between(lower, upper),
    two_rays: `up to ${lower}, or from ${upper}`,
    unbounded: "any value",
  };
  const label = `${xName(result)}${result.isTime ? " (UTC)" : ""} where ${result.names.y} is ${at}`;
  return { [label]: x, "95% interval": intervals[found.kind] ?? "n/a" };
}

const answerDrawer = (id, termsOf) => whenChanged((answer, result) => {
  if (!answer) return fill(id, []);
  const notes = answer.problem ? [problemInWords(answer.problem)] : answer.warnings.map(warningInWords);
  const list = element("ul.warnings", ...notes.map((note) => element("li", note)));
  fill(id, answer.problem ? [list] : [element("dl", ...terms(termsOf(answer, result))), list]);
});
const drawPrediction = answerDrawer("answer-x", predictionTerms);
const drawCalibration = answerDrawer("answer-y", calibrationTerms);

export function drawResults(state) {
  const { result, questions } = state;
  show("empty", !result && !state.problem);
  drawResult(result);
  drawPlot(state.plot);
  for (const radio of byId("kinds").elements) radio.checked = radio.value === state.kind;
  for (const [name, value] of Object.entries(questions)) set(byId(`ask-${name}`), { value });
  drawPrediction(state.answerX, result);
  drawCalibration(state.answerY, result);
  write("save-note", state.saveNote);
  write("copy-note", state.copyNote);
}
