// The service words its advice for a caller of the API. Where that would not do, the page has its own
// words, which it chooses by a reply's codes and fields.

import { nameRows } from "./lines.js";
import { kindOf } from "./settings.js";
import { count, figure, figures } from "./values.js";

/** Why an option was refused, and the controls that can settle it. */
const RULES = {
  clusters: ["Clusters go with the jackknife or with errors that are robust within clusters, which need them.", "clusters", "covariance"],
  ordered: ["Newey–West errors are for a time series, and the rows are said to be independent.", "ordered", "covariance"],
  x_transform: ["A time has no zero, so it has no log.", "x_transform"],
  date_format: ["That date format cannot be used here. One looks like %d/%m/%Y.", "date_format"],
  groups: ["The page takes up to 100 groups.", "groups"],
};

function ownWords({ code, options: [option], line, cures }, used, columns) {
  const column = `${line ? `Line ${line}, column` : "The column"} "${used[option]}"`;
  if (code === "invalid_request") return RULES[option];
  if (code === "too_few_observations") return ["There are too few complete rows."];
  if (code === "too_few_clusters") return ["All rows are in one cluster, and at least two are needed.", "clusters"];
  if (code === "constant_x") return [`${used.x} is ${used.intercept ? "0" : "the same"} in every row, so there is no slope.`, "x"];
  const log = option === "at_y" ? "y_transform" : `${option}_transform`;
  if (code === "out_of_range" && used[log]) return [`${line ? `${column}: a` : "A"} value that is not positive has no log.`, log];
  if (code !== "unreadable_table" || cures.length) return undefined;
  if (["x", "y"].includes(option) && kindOf(used[option], columns) === "label") {
    const words = `The column "${used[option]}" holds labels, and ${option} needs numbers or times.`;
    return [`${words} Choose another column or, if these are dates, give their format.`, option, "date_format"];
  }
  if (option === "separator" && !line) return ["The table has one column, and a line needs two. What separates them?", option];
  if (option === "date_format") return [`${line ? `Line ${line}: the` : "The"} dates cannot be read. Give their format.`, option];
  return undefined;
}

/** A problem in words, followed by the options whose controls can settle it. */
export function explain(problem, used, columns) {
  const { message, cause, options = [], cures = [] } = problem;
  // Parquet and Arrow have no lines, so a place in them has no field, and is given as a row from 0.
  const words = (cures.length ? cause : message).replace(/^row (\d+),/, (_, row) => `line ${Number(row) + 1},`);
  const plain = [words.replace(/^line/, "Line"), ...(cures.length ? [] : options)];
  return (problem.status && ownWords(problem, used, columns)) || plain;
}

const WARNINGS = {
  weights_needed: "Enter the weight of the new observation to get its interval.",
  extrapolation: "This x lies outside the range of the data, where the line may not hold.",
  few_clusters: "With fewer than 30 clusters, these standard errors tend to be too small. The jackknife allows for that.",
  strong_autocorrelation: "The residuals move in long swings, which may be a random walk, a cycle or a curve. "
    + "The intervals allow for a random walk. If the rows are independent and merely sorted, say so under Options.",
};

export const warningInWords = ({ code, message }) => WARNINGS[code] ?? message;

const evidence = (name, test) => (test ? ` The ${name} test has p = ${figure(test.p_value, 2)}.` : "");

function independence({ verdict }, { diagnosis, used }) {
  const tested = evidence("Breusch–Godfrey", diagnosis.tests.breusch_godfrey);
  if (verdict === "no_evidence") return `Neighbouring residuals show no correlation.${tested}`;
  if (verdict === "suspect") {
    return "Neighbouring residuals are correlated, so an interval that takes the rows to be independent is too narrow."
      + `${tested} If they are independent and merely sorted, say so under Options.`;
  }
  if (diagnosis.ordered) return "There are too few rows, or there is too little scatter, for a test.";
  if (used.clusters) return "Rows of one cluster may be correlated. The clusters must be independent.";
  return "Independence follows from how the rows were drawn. If they are in time order, say so under Options to test it.";
}

function outliers({ verdict, rows }, { diagnosis, runs }) {
  if (!rows.length && verdict === "not_checked") return "There are too few rows, or there is too little scatter, for a test.";
  const tested = evidence("outlier", diagnosis.tests.outlier);
  if (!rows.length) return `${verdict === "no_evidence" ? "No" : "A"} residual is unusually large.${tested}`;
  return verdict === "suspect"
    ? `Check ${nameRows(rows, runs)}, far from the line that the other rows follow, or alone in setting the slope.`
    : `Look at ${nameRows(rows, runs)}, with an extreme x or a large residual. The data cannot tell whether that is a mistake.`;
}

export function verdictInWords(name, assumption, result) {
  return { independence, no_large_outliers: outliers }[name]?.(assumption, result) ?? assumption.message;
}

/** What each kind of standard error is called, and what it allows for. */
const ERRORS = {
  rows: ["Jackknife", "unequal scatter"],
  stretches: ["Jackknife", "unequal scatter and for correlation between neighbours"],
  clusters: ["Jackknife", "unequal scatter and for correlation within a cluster"],
  random_walk: ["Widened jackknife", "errors that wander as a random walk does"],
  rare_events: ["Widened jackknife", "events so rare that some x may show none"],
  hc1: ["Robust (HC1)", "unequal scatter"],
  newey_west: ["Newey–West", "unequal scatter and for correlation between neighbours"],
  cluster: ["Cluster-robust", "unequal scatter and for correlation within a cluster"],
};

export function errorsInWords({ inference, coefficients: { slope } }) {
  const { covariance, parts, part_count: partCount, lags, widened_for: widened } = inference;
  if (covariance === "classical") {
    return "Classical standard errors, as in Excel and textbooks, assume equal scatter and independent rows. "
      + "The margin is critical t × std. error.";
  }
  const [name, allowance] = ERRORS[widened ?? parts ?? covariance];
  const how = parts ? `, from leaving out each of ${partCount.toLocaleString("en")} ${parts} in turn,` : "";
  const lagged = lags === null ? "" : `, with ${count(lags, "lag")},`;
  const theirs = slope.classical_std_error === null ? "" : ` (${figure(slope.classical_std_error, 4)} for the slope)`;
  return `${name} standard errors${how}${lagged} allow for ${allowance}, unlike those of Excel and textbooks${theirs}. `
    + `The margin is critical t × std. error${covariance === "jackknife" ? " ÷ scale" : ""}.`;
}

export const term = ({ used, ...axes }, role) => (used[`${role}_transform`] ? `log(${axes[role].name})` : axes[role].name);

export function groupsInWords(result) {
  const { groups, common_slope: common, used, x } = result;
  const slopes = groups.filter(({ fit }) => fit).map(({ fit }) => fit.coefficients.slope.estimate);
  if (!slopes.length) return `No group of ${used.groups} has a line.`;
  const per = x.kind === "number" ? "" : ` ${x.unit === "hour" ? "an" : "a"} ${x.unit}`;
  const [least, most] = [Math.min, Math.max].map((extreme) => figure(extreme(...slopes), 4));
  const range = least === most ? `is ${least}` : `runs from ${least} to ${most}`;
  const each = `In ${count(slopes.length, "group")} of ${used.groups}, the slope of ${term(result, "y")} on ${term(result, "x")} ${range}${per}.`;
  if (!common) return each;
  const [estimate, lower, upper] = figures([common.estimate, common.ci_lower, common.ci_upper], 4);
  return `${each} The common slope is ${estimate}${common.ci_lower === null ? "" : ` (95% interval: ${lower} to ${upper})`}.`;
}

/** Simpson's paradox, if it shows. */
export function reversalInWords({ coefficients: { slope } }, within) {
  if (!(slope.estimate * within?.estimate < 0)) return "";
  return `The pooled slope, ${figure(slope.estimate, 4)}, has the other sign than the slope within the groups, `
    + `${figure(within.estimate, 4)}. It reflects how the groups differ, and not what happens within one.`;
}
