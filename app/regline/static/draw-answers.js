// Draws the answers to a typed x and a typed y.

import { button, byId, element, fill, set, show, terms, whenChanged, write } from "./dom.js";
import { isTime } from "./settings.js";
import { exact, rounded } from "./values.js";
import { explain, warningInWords } from "./wording.js";

const NO_FORECAST = "This only extends the fitted line. A forecast needs a future time, 4 readings, and no weights or clusters.";
const SAID_ELSEWHERE = ["rows_dropped", "not_reached"];

const between = (lower, upper) => (lower === "n/a" && upper === "n/a" ? "n/a" : `${lower} to ${upper}`);
const firsts = (lists, ...fields) => fields.map((field) => lists[field]?.[0] ?? null);
const zone = ({ kind }) => (kind === "date" ? " (UTC)" : "");

function predictionTerms(part, at, { x, y, used }) {
  const label = `${y.name}${zone(y)} at ${exact(x, at)}`;
  if (part.forecast) {
    const [predicted, lower, upper] = rounded(y, firsts(part.forecast, "predicted", "lower", "upper"));
    return { [`Forecast of ${label}`]: predicted, "95% interval for a new reading": between(lower, upper) };
  }
  const [predicted, ...limits] = rounded(y, firsts(part, "predicted", "ci_lower", "ci_upper", "pi_lower", "pi_upper"));
  return {
    [label]: predicted,
    // exp of the mean of a log is the typical value, and not the mean.
    [`95% interval for the ${used.y_transform ? "typical value" : "mean"}`]: between(...limits.slice(0, 2)),
    "95% interval for a new value": between(...limits.slice(2)),
  };
}

function reachTerms({ reaches: [reach], level, slope }, at, { x, y }) {
  const values = [reach.x, reach.lower, reach.upper];
  const [likely, earliest, latest] = rounded(x, values).map((text) => (text === "n/a" ? "never" : text));
  return {
    [`Forecast of when ${y.name} reaches ${exact(y, at)}${zone(x)}`]: reach.x === null ? `never: it stays ${level > at ? "above" : "below"}` : likely,
    "95% interval": slope.ci_lower === null ? "n/a" : earliest === "never" ? "never" : `at the earliest ${earliest}, at the latest ${latest}`,
    "Where it stands now": rounded(y, [level])[0],
  };
}

function calibrationTerms(part, at, result) {
  if (part.reaches) return reachTerms(part, at, result);
  const { x, y } = result;
  const [found] = part.estimates;
  const [estimate, lower, upper] = rounded(x, [found.x, found.lower, found.upper]);
  const limits = {
    bounded: { "95% interval": between(lower, upper) },
    // These limits bound what is excluded, so they must never stand where an interval does.
    two_rays: {
      "95% interval": "There is none: the slope is too uncertain.",
      "All that the data rule out": `${x.name} is not between ${lower} and ${upper}. It could be anything outside that range.`,
    },
    unbounded: { "95% interval": "any value" },
  };
  return { [`${x.name}${zone(x)} where ${y.name} is ${exact(y, at)}`]: estimate, ...(limits[found.kind] ?? { "95% interval": "n/a" }) };
}

const notes = (texts) => element("ul.warnings", ...texts.map((text) => element("li", text)));

function drawnPart(part, pairs, { x }) {
  const warnings = part.warnings.filter(({ code }) => !SAID_ELSEWHERE.includes(code));
  const extended = isTime(x.kind) && warnings.some(({ code }) => code === "extrapolation");
  return [
    ...(part.key === null ? [] : [element("h3", part.key)]),
    element("dl", ...terms(pairs)),
    notes([...warnings.map(warningInWords), ...(extended ? [NO_FORECAST] : [])]),
  ];
}

const answerDrawer = (id, termsOf) => whenChanged((answer, result) => {
  if (!answer) return fill(id, []);
  const { problem, parts, at } = answer;
  if (!problem) {
    const pooled = result.pooled ? [notes([`This pools all groups of ${result.pooled.name}, and may hold for none.`])] : [];
    return fill(id, [...parts.flatMap((part) => drawnPart(part, termsOf(part, at, result), result)), ...pooled]);
  }
  const cures = (problem.cures ?? []).map(({ label, query }) => button(label, { cure: JSON.stringify(query) }));
  fill(id, [notes([explain(problem, result.used)[0]]), element("div.buttons", ...cures)]);
});
const drawPrediction = answerDrawer("answer-x", predictionTerms);
const drawCalibration = answerDrawer("answer-y", calibrationTerms);

export function drawAnswers({ result, questions, answerX, answerY }) {
  for (const [name, value] of Object.entries(questions)) set(byId(`ask-${name}`), { value });
  drawPrediction(answerX, result);
  drawCalibration(answerY, result);
  if (!result) return;
  const { x, y, used, forecasts } = result;
  write("ask-x-label", `Predict ${y.name} where ${x.name} is`);
  write("ask-y-label", forecasts ? `Estimate when ${y.name} reaches` : `Estimate ${x.name} where ${y.name} is`);
  for (const role of ["x", "y"]) set(byId(`ask-${role}`), { placeholder: `A ${result[role].kind.replace("_", " ")}, as in the table` });
  show("weight-field", used.weights);
}
