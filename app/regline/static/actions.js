// What the user can do. A change drops all that depended on it at once, before anything is asked.

import { analyse, commandPath, listColumns, plot, previewOf, rowsTable } from "./analysis.js";
import { byId, download } from "./dom.js";
import { calibrate, predict } from "./questions.js";
import { bytesOf, client, curlCommand } from "./service.js";
import { forFit, forNewData, inForce, plotKinds, swapped, without } from "./settings.js";
import { NO_OUTCOME, NO_QUESTIONS, keepCopy, remember, run, state, stop, stopAll, update } from "./state.js";
import { explain } from "./wording.js";

const TYPING_PAUSE_MS = 500;

const poster = (signal) => client(state.token, signal);
const plotWidth = () => Math.min(Math.max(Math.floor(byId("output").clientWidth), 280), 2000);
const fileName = (ending) => `${state.source.name?.replace(/\.[^.]*$/, "") ?? "regline"}-${ending}`;

/** Waits for the keys to rest. It is a task, so the next change or Cancel ends it. */
const pause = (name, doing) =>
  run(name, doing, () => new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS, {})));

function invalidate(changes) {
  update({ ...changes, ...NO_OUTCOME }); // first, or the old text would be drawn over the caret
  stopAll();
}

async function readAndFit(signal) {
  const { source, settings, token } = state;
  const post = poster(signal);
  const bytes = await bytesOf(source, signal);
  const columns = await listColumns(post, bytes, settings);
  const used = forFit(inForce(settings, columns));
  // A forecast is drawn once a question says how far it should run.
  const kind = state.kind !== "forecast" && plotKinds(used, columns).includes(state.kind) ? state.kind : "fit";
  try {
    const { result, plot: drawn } = await analyse(post, bytes, used, columns, { kind, width: plotWidth() });
    const curl = curlCommand(commandPath(result), source, Boolean(token));
    // The names of x and y help to find the header, so the table may start elsewhere once they are given.
    const moved = result.runs[0].line !== columns.preview[0]?.line;
    const preview = moved ? await previewOf(post, bytes, used, columns) : columns;
    return { columns, preview, kind, plot: drawn, result: { ...result, curl } };
  } catch (problem) {
    return { columns, preview: await previewOf(post, bytes, used, columns, problem.line), problem };
  }
}

function reveal(problem) {
  if (problem.code === "unauthorized") byId("token").focus();
  byId("problem").scrollIntoView({ block: "nearest" });
}

/** A quiet fit follows typing, and must not take the focus or the scroll from it. */
export async function fit({ quiet = false } = {}) {
  invalidate();
  remember();
  keepCopy(state.source.file);
  const failed = (problem) => ({ problem, needsToken: state.needsToken || problem.code === "unauthorized" });
  if (!(await run("fit", "Fitting…", readAndFit, failed))) return;
  if (state.result) return Promise.all([fitPlotToFrame(), answer("x"), answer("y")]);
  update({ notice: "Not fitted." });
  if (!quiet) reveal(state.problem);
}

const hasData = () => Boolean(state.source.name || state.source.text.trim());

export async function refit({ typing = false } = {}) {
  if (!hasData()) return remember();
  if (!typing || (await pause("fit", "Out of date. Refitting…"))) fit({ quiet: typing });
}

/** An edit ends every cure, and any choice of lines: they were for other text, and could lose rows of this. */
export function useSource(source, { isNew = true, typing = false } = {}) {
  const fresh = { settings: source.url ? {} : forNewData(state.settings), questions: NO_QUESTIONS, columns: null };
  const edited = { settings: without(state.settings, [...state.cured, "lines"]) };
  invalidate({ source, cured: [], ...(isNew ? fresh : edited) });
  refit({ typing });
}

/** The file that the page asked for again is an edit of the last. */
export function useFile(file) {
  const askedAgain = state.problem?.code === "file" && file.name === state.source.name;
  useSource({ name: file.name, file }, { isNew: !askedAgain });
}

export function changeSettings(changes, { typing = false, isCure = false } = {}) {
  // To choose one axis is to accept the other as it is shown.
  const newAxes = "x" in changes || "y" in changes;
  const { x, y } = newAxes ? inForce(state.settings, state.columns) : state.settings;
  const questions = newAxes ? NO_QUESTIONS : state.questions;
  const cured = [...state.cured.filter((name) => !(name in changes)), ...(isCure ? Object.keys(changes) : [])];
  invalidate({ settings: { ...state.settings, x, y, ...changes }, questions, cured });
  refit({ typing });
}

export const swap = () => changeSettings(swapped(inForce(state.settings, state.columns)));

export function cancel() {
  stopAll();
  update({ notice: "Cancelled. Press Fit to start again." });
}

/** How far the answers reach into the future, and the value that was asked for. */
function forecastAsked() {
  const asked = [state.answerX?.plotted, state.answerY?.plotted].filter(Boolean);
  return asked.length ? { ...asked.at(-1), at: Math.max(...asked.map(({ at }) => at)) } : {};
}

function drawPlot() {
  const { result, kind } = state;
  const how = { kind, width: plotWidth(), ...(kind === "forecast" ? forecastAsked() : {}) };
  const work = async (signal) => ({ plot: await plot(poster(signal), result, how) });
  return run("plot", "Drawing…", work, (problem) => ({ plot: { ...how, problem } }));
}

export function choosePlot(kind) {
  update({ kind, plot: null });
  if (state.result) drawPlot();
}

/** A plot is laid out for its width, so that its text keeps its size. */
export async function fitPlotToFrame() {
  if (state.plot && state.plot.width !== plotWidth() && (await pause("plot", "Drawing…"))) drawPlot();
}

const ANSWERS = { x: ["answerX", predict], y: ["answerY", calibrate] };

async function answer(axis, { typing = false } = {}) {
  const [field, ask] = ANSWERS[axis];
  stop(field);
  update({ [field]: null });
  if (!state.result || !state.questions[axis].trim()) return;
  if (typing && !(await pause(field, "Predicting…"))) return;
  const work = async (signal) => ({ [field]: await ask(poster(signal), state.result, state.questions) });
  if (!(await run(field, "Predicting…", work, (problem) => ({ [field]: { problem } })))) return;
  if (!state[field].plotted) return;
  update({ kind: "forecast" }); // the last plot stays until then, so that the page does not jump
  drawPlot();
}

export function changeQuestion(name, text) {
  update({ questions: { ...state.questions, [name]: text } });
  for (const axis of name === "weight" ? ["x", "y"] : [name]) answer(axis, { typing: true });
}

export const savePlot = () => download(state.plot.image, fileName(`${state.plot.kind}.svg`));

export function saveRows() {
  const work = async (signal) => {
    const table = await rowsTable(poster(signal), state.result);
    if (!signal.aborted) download(table, fileName("predicted.csv"));
    return { saveNote: "" };
  };
  run("rows", "Preparing the download…", work, (problem) => ({ saveNote: explain(problem, state.result.used)[0] }));
}

export async function copyCommand() {
  try {
    await navigator.clipboard.writeText(state.result.curl.command);
    update({ copyNote: "Copied." });
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(byId("curl"));
    update({ copyNote: document.execCommand("copy") ? "Copied." : "It is selected: copy it with the keyboard." });
  }
}
