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

function fillTable(id, heads, rows) {
  const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  byId(id).replaceChildren(
    element("thead", row("th", heads)),
    element("tbody", ...rows.map((cells) => row("td", cells))),
  );
}

export function showFit(fit, xName) {
  const { coefficients, decomposition: sums, statistics, inference } = fit;
  byId("equation").textContent = fit.equation;
  fillTable(
    "coefficients",
    ["Term", "Estimate", "Std. error", "t", "p", "95% lower", "95% upper"],
    [["intercept", coefficients.intercept], [xName, coefficients.slope]]
      .filter(([, c]) => c)
      .map(([name, c]) => [
        name, figure(c.estimate), figure(c.std_error, 4), figure(c.t, 4),
        c.p_value === 0 ? "<1e-300" : figure(c.p_value, 3), figure(c.ci_lower), figure(c.ci_upper),
      ]),
  );
  byId("inference").textContent =
    `${fit.n} rows; ${inference.covariance} standard errors; t with ${inference.df} degrees of freedom.`;
  fillTable("decomposition", ["Total (TSS)", "= Explained (ESS)", "+ Residual (SSR)", "R²", "r", "SER"], [[
    figure(sums.tss), figure(sums.ess), figure(sums.ssr),
    figure(statistics.r_squared, 3), figure(statistics.correlation, 3), figure(statistics.ser, 4),
  ]]);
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
