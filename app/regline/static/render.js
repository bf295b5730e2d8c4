// Shows the service's answers. Everything goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);

const ASSUMPTIONS = {
  zero_conditional_mean: "Zero conditional mean",
  independence: "Independent draws",
  no_large_outliers: "No large outliers",
};
const VERDICTS = { no_evidence: "no evidence against", suspect: "suspect", not_checked: "not checked" };

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function figure(value, digits = 6) {
  if (value === null) return "n/a";
  const rounded = Number(value.toPrecision(digits));
  const extreme = rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9);
  return extreme ? rounded.toExponential() : String(rounded);
}

const COEFFICIENT_ROWS = [
  ["Estimate", (c) => figure(c.estimate)],
  ["Std. error", (c) => figure(c.std_error, 4)],
  ["t", (c) => figure(c.t, 4)],
  ["p", (c) => (c.p_value === 0 ? "<1e-300" : figure(c.p_value, 3))],
  ["95% lower", (c) => figure(c.ci_lower)],
  ["95% upper", (c) => figure(c.ci_upper)],
];

// One column a coefficient, which fits a phone.
function showCoefficients({ intercept, slope }, xName) {
  const terms = [["intercept", intercept], [xName, slope]].filter(([, c]) => c);
  const row = ([label, show]) =>
    element("tr", element("th", label), ...terms.map(([, c]) => element("td", show(c))));
  byId("coefficients").replaceChildren(
    element("thead", element("tr", element("td"), ...terms.map(([name]) => element("th", name)))),
    element("tbody", ...COEFFICIENT_ROWS.map(row)),
  );
}

export function showFit(fit, xName) {
  const { coefficients, decomposition: sums, statistics, inference } = fit;
  byId("equation").textContent = fit.equation;
  showCoefficients(coefficients, xName);
  byId("inference").textContent =
    `${fit.n} rows; ${inference.covariance} standard errors; t with ${inference.df} degrees of freedom.`;
  const tiles = {
    "Total (TSS)": figure(sums.tss),
    "Explained (ESS)": figure(sums.ess),
    "Residual (SSR)": figure(sums.ssr),
    "R²": figure(statistics.r_squared, 3),
    "Correlation": figure(statistics.correlation, 3),
    "SER": figure(statistics.ser, 4),
  };
  byId("decomposition").replaceChildren(
    ...Object.entries(tiles).map(([name, value]) => element("div", element("dt", name), element("dd", value))),
  );
  byId("warnings").replaceChildren(...fit.warnings.map(({ message }) => element("li", message)));
}

export function showVerdicts(assumptions) {
  byId("verdicts").replaceChildren(
    ...Object.entries(assumptions).flatMap(([name, { verdict, message }]) => {
      const badge = element("span", VERDICTS[verdict]);
      badge.className = verdict;
      return [element("dt", ASSUMPTIONS[name], " ", badge), element("dd", message)];
    }),
  );
}

export function showPlot(image, description) {
  const plot = byId("plot");
  URL.revokeObjectURL(plot.src);
  plot.src = URL.createObjectURL(image);
  plot.alt = description;
}

export function showColumns({ names, numeric }) {
  const suggested = (numeric.length > 1 ? numeric : names).slice(-2);
  const chosen = [byId("x").value, byId("y").value];
  const keep = chosen.every((name) => names.includes(name));
  ["x", "y"].forEach((id, i) => {
    byId(id).replaceChildren(...names.map((name) => new Option(name, name)));
    byId(id).value = (keep ? chosen : suggested)[i];
    byId(id).disabled = false;
  });
}
