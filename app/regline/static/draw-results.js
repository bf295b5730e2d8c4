// Draws what comes out. The numbers are the service's own: the page only rounds them.

import { button, byId, control, element, fill, set, show, terms, whenChanged, write } from "./dom.js";
import { nameRows } from "./lines.js";
import { count, figure, figures } from "./values.js";
import { errorsInWords, explain, groupsInWords, reversalInWords, term, verdictInWords, warningInWords } from "./wording.js";

const ASSUMPTIONS = {
  zero_conditional_mean: "Zero conditional mean",
  independence: "Independent draws",
  no_large_outliers: "No large outliers",
};
const GROUP_ERRORS = { too_few_observations: "too few rows", constant_x: "x does not vary" };
const VERDICTS = { no_evidence: "no evidence against" };

// Codes are open sets, so one that is not known here is shown as it comes.
const named = (names, code) => names[code] ?? code.replaceAll("_", " ");

function coefficientCells(c, isScaled) {
  const [estimate, lower, upper] = figures([c.estimate, c.ci_lower, c.ci_upper]);
  const margin = c.ci_upper === null ? null : (c.ci_upper - c.ci_lower) / 2;
  return {
    "Estimate": estimate,
    "Std. error": figure(c.std_error, 4),
    "t statistic": figure(c.t, 4),
    "df": c.df === null ? "n/a" : String(Number(c.df.toFixed(2))),
    "p": c.p_value === 0 ? "<1e-300" : figure(c.p_value, 3),
    "Critical t": figure(margin && (margin * c.scale) / c.std_error, 4),
    ...(isScaled ? { Scale: figure(c.scale, 4) } : {}),
    "Margin": figure(margin, 4),
    "95% lower": lower,
    "95% upper": upper,
  };
}

const row = (label, cells, tag = "td") => element("tr", element("th", label), ...cells.map((cell) => element(tag, cell)));

// One column a coefficient, which fits a phone.
function drawCoefficients(result) {
  const { coefficients: { intercept, slope }, inference, equation } = result.fit;
  const shown = [["intercept", intercept], [term(result, "x"), slope]].filter(([, c]) => c);
  const cells = shown.map(([, c]) => coefficientCells(c, inference.covariance === "jackknife"));
  fill("coefficients", [
    element("thead", row("", shown.map(([name]) => name), "th")),
    element("tbody", ...Object.keys(cells[0]).map((label) => row(label, cells.map((each) => each[label])))),
  ]);
  write("inference", errorsInWords(result.fit));
  write("equation", equation);
}

function slopeCells(slope) {
  const [estimate, lower, upper] = figures([slope.estimate, slope.ci_lower, slope.ci_upper], 4);
  return [estimate, slope.ci_lower === null ? "n/a" : `${lower} to ${upper}`, figure(slope.std_error, 4)];
}

function groupRow({ key, fit, error }) {
  if (!fit) return row(key, [`no line: ${named(GROUP_ERRORS, error.code)}`]);
  const { slope, intercept } = fit.coefficients;
  return row(key, [...slopeCells(slope), figure(intercept?.estimate ?? 0), fit.n.toLocaleString("en")]);
}

function drawGroups({ groups, common_slope: common, fit, used }) {
  fill("group-lines", [
    element("thead", row(used.groups ?? "", ["Slope", "95% interval", "Std. error", "Intercept", "n"], "th")),
    element("tbody", ...groups.map(groupRow)),
    element("tfoot", ...(common ? [row("Common slope", slopeCells(common))] : [])),
  ]);
  const own = control("covariance").selectedOptions[0].text;
  const differ = fit.inference.covariance === "classical" ? "" : ", and its interval is wide where their slopes differ";
  write("groups-note", `Standard errors: ${own}. ${common ? `The common slope leaves each group its own intercept${differ}.` : ""}`);
}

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

function droppedInWords({ fit, runs }) {
  const rows = fit.warnings.find(({ code }) => code === "rows_dropped")?.rows;
  if (!rows) return "";
  const more = fit.n_dropped > rows.length ? ` and ${(fit.n_dropped - rows.length).toLocaleString("en")} more` : "";
  return `Dropped ${count(fit.n_dropped, "row")} with a missing value: ${nameRows(rows, runs)}${more}.`;
}

const warningsOf = (fit, runs) => fit.warnings
  .filter(({ code }) => code !== "rows_dropped")
  .map((each) => warningInWords(each) + (each.rows.length ? ` See ${nameRows(each.rows, runs)}.` : ""));

function warningsOfGroups({ groups, fit, common_slope: common, runs }) {
  const all = groups.flatMap(({ key, fit: own }) => (own ? warningsOf(own, runs) : []).map((text) => ({ key, text })));
  const alike = [...Map.groupBy(all, ({ text }) => text)];
  return [reversalInWords(fit, common), ...alike.map(([text, found]) => `${found.map(({ key }) => key).join(", ")}: ${text}`)];
}

function warningsOfOneLine({ fit, diagnosis: { assumptions }, runs }) {
  // The verdicts are far down the page, and the finding should not be read without a bad one.
  const suspect = Object.keys(assumptions).filter((name) => assumptions[name].verdict === "suspect");
  return [...warningsOf(fit, runs), ...suspect.map((name) => `The assumption “${named(ASSUMPTIONS, name)}” is suspect: see below.`)];
}

function drawWarnings(result) {
  const texts = [droppedInWords(result), ...(result.used.groups ? warningsOfGroups : warningsOfOneLine)(result)];
  fill("warnings", texts.filter(Boolean).map((text) => element("li", text)));
}

function drawPooling({ pooled, fit }) {
  show("pooled", pooled);
  if (!pooled) return;
  fill("pooled", [
    element("p", `One line pools the ${pooled.count} groups of ${pooled.name}. ${reversalInWords(fit, pooled.within)}`),
    button(`Fit a line for each ${pooled.name}`, { changes: JSON.stringify({ groups: pooled.name }) }),
  ]);
}

function drawVerdicts(result) {
  fill("verdicts", Object.entries(result.diagnosis.assumptions).flatMap(([name, found]) => [
    element("dt", named(ASSUMPTIONS, name), " ", element(`span.${found.verdict}`, named(VERDICTS, found.verdict))),
    element("dd", verdictInWords(name, found, result)),
  ]));
}

const drawResult = whenChanged((result) => {
  show("results", result);
  if (!result) return;
  const { used, fit, kinds, curl } = result;
  show("one-line", !used.groups);
  show("each-group", used.groups);
  write("finding", used.groups ? groupsInWords(result) : result.finding);
  drawPooling(result);
  drawBasis(result);
  drawWarnings(result);
  drawGroups(result);
  drawCoefficients(result);
  drawDecomposition(fit);
  drawVerdicts(result);
  for (const radio of byId("kinds").elements) radio.parentNode.hidden = !kinds.includes(radio.value);
  for (const each of document.querySelectorAll(".classical")) each.hidden = fit.inference.covariance === "classical";
  write("curl", curl.command);
  write("curl-needs", curl.needs);
});

const drawPlot = whenChanged((plot, result) => {
  const image = byId("plot");
  URL.revokeObjectURL(image.src);
  if (plot?.image) set(image, { src: URL.createObjectURL(plot.image), alt: `The ${plot.kind} plot of ${result.y.name} on ${result.x.name}` });
  else image.removeAttribute("src");
  show("plot", plot?.image);
  byId("save-plot").disabled = !plot?.image;
  write("plot-note", plot?.problem ? `There is no plot. ${explain(plot.problem, result.used)[0]}` : "");
});

export function drawResults(state) {
  const { result } = state;
  show("empty", !result && !state.problem);
  drawResult(result);
  drawPlot(state.plot, result);
  for (const radio of byId("kinds").elements) radio.checked = radio.value === state.kind;
  write("save-note", state.saveNote);
  write("copy-note", state.copyNote);
}
