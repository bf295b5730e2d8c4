// Sends the data to the service. URLs are relative, so the page works behind a path prefix.

import { byId, showColumns, showFit, showPlot, showVerdicts } from "./render.js";

const EXAMPLE = "static/california.csv";
const LONGEST_PASTE_IN_A_COMMAND = 2000;

let file = null; // sent as its own bytes, so that the service reads its encoding
let isExample = false;
let columnsAreStale = true;
let analysed = null; // the JSON sample and options behind the results on show
let running = new AbortController();

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const token = () => byId("token").value.trim();
const present = (fields) => Object.fromEntries(Object.entries(fields).filter(([, v]) => v !== ""));
const query = (fields) => new URLSearchParams(present(fields));

async function post(path, body, signal) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  const reply = await fetch(path, { method: "POST", body, headers, signal }).catch(() => {
    throw new Error("The service could not be reached.");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({ detail: `The service answered ${reply.status}.` }));
  if (problem.code === "unauthorized") {
    byId("token-field").hidden = false;
    byId("token").focus();
    throw new Error("This service needs a valid API token. Enter it above.");
  }
  if (/missing=drop|decimal=|date_format/.test(problem.detail)) byId("options").open = true;
  throw new Error(problem.detail);
}

const ask = async (...request) => (await post(...request)).json();

function curlCommand(path) {
  const url = (relative) => quoted(new URL(relative, location.href).href);
  const curl = `curl${token() ? ' -H "Authorization: Bearer $TOKEN"' : ""} ${url(path)} --data-binary`;
  const pasted = byId("data").value;
  if (isExample) return `curl -s ${url(EXAMPLE)} |\n${curl} @-`;
  if (file) return `${curl} ${quoted(`@./${file.name}`)}`;
  if (pasted.length > LONGEST_PASTE_IN_A_COMMAND) return `# Save the data as data.csv, then:\n${curl} @data.csv`;
  return `printf %s ${quoted(pasted)} |\n${curl} @-`;
}

async function draw(signal) {
  byId("status").textContent = "Drawing…";
  const kind = byId("kinds").querySelector(":checked").value;
  const image = await (await post(`v1/plot?kind=${kind}`, JSON.stringify(analysed), signal)).blob();
  showPlot(image, `The ${kind} plot of ${analysed.y_name} on ${analysed.x_name}`);
}

async function analyse(signal) {
  const data = file ?? byId("data").value;
  if (!file && !data.trim()) throw new Error("Paste some data, or choose a file.");
  if (columnsAreStale) {
    byId("status").textContent = "Reading the columns…";
    showColumns(await ask("v1/columns/csv", data, signal));
    columnsAreStale = false;
  }
  byId("status").textContent = "Fitting…";
  const reading = {
    x: byId("x").value,
    y: byId("y").value,
    missing: byId("drop").checked ? "drop" : "",
    decimal: byId("decimal").value,
    date_format: byId("date-format").value.trim(),
  };
  const intercept = byId("origin").checked ? false : "";
  const covariance = byId("covariance").value;
  const fitPath = `v1/fit/csv?${query({ ...reading, intercept, covariance, per_row: false })}`;
  const fit = await ask(fitPath, data, signal);
  const sample = { ...(await ask(`v1/sample/csv?${query(reading)}`, data, signal)), ...present({ intercept }) };
  const checks = { ...sample, per_row: false, ordered: covariance === "newey_west" };
  const diagnosis = await ask("v1/diagnose", JSON.stringify(checks), signal);
  analysed = { ...sample, ...present({ covariance }) };
  await draw(signal);
  showFit(fit, sample.x_name);
  showVerdicts(diagnosis.assumptions);
  byId("curl").textContent = curlCommand(fitPath);
}

// Runs one task at a time, and never leaves old results beside a new error.
async function run(task) {
  running.abort();
  const { signal } = (running = new AbortController());
  byId("error").hidden = true;
  byId("results").ariaBusy = "true";
  const error = await task(signal).catch((failure) => failure);
  if (signal.aborted) return;
  byId("status").textContent = error ? "" : "Done.";
  byId("error").textContent = error?.message ?? "";
  byId("error").hidden = byId("empty").hidden = !error;
  byId("results").hidden = Boolean(error);
  byId("results").ariaBusy = "false";
}

function useFile(chosen, example = false) {
  [file, isExample, columnsAreStale, analysed] = [chosen, example, true, null];
  byId("data").value = "";
  byId("data").placeholder = `Using ${chosen.name}.\nPaste here to replace it.`;
  run(analyse);
}

function refit() {
  analysed = null;
  run(analyse);
}

byId("data").addEventListener("input", () => {
  [file, isExample, columnsAreStale] = [null, false, true];
  byId("data").placeholder = "";
});
byId("data").addEventListener("paste", () => setTimeout(refit));
byId("choose").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  if (target.files[0]) useFile(target.files[0]);
  target.value = ""; // so that the same file, once corrected, can be chosen again
});
byId("example").addEventListener("click", () =>
  run(async (signal) => useFile(new File([await (await fetch(EXAMPLE, { signal })).blob()], "california.csv"), true)),
);
for (const id of ["x", "y", "options"]) {
  byId(id).addEventListener("change", () => (file || byId("data").value) && refit());
}
byId("kinds").addEventListener("change", () => run(analysed ? draw : analyse));
byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  refit();
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("form").classList.toggle("dropping", type === "dragover");
    if (type === "drop" && event.dataTransfer.files[0]) useFile(event.dataTransfer.files[0]);
  });
}
