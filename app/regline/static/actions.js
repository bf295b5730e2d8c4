// What the user can do. A change drops all that depended on it at once, before anything is asked.

import { analyse, calibrate, plot, predict, previewAround, readTable, rowsTable } from "./analysis.js";
import { byId, download } from "./dom.js";
import { bytesOf, client, curlCommand } from "./service.js";
import { forNewData, inForce, swapped } from "./settings.js";
import { NO_OUTCOME, NO_QUESTIONS, keepCopy, remember, run, state, stop, stopAll, update } from "./state.js";
import { problemInWords } from "./wording.js";

const TYPING_PAUSE_MS = 500;

const poster = (signal) => client(state.token, signal);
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
  const read = await readTable(post, bytes, settings);
  try {
    const result = await analyse(post, bytes, read);
    const curl = curlCommand(result.path, source, Boolean(token));
    return { columns: read.columns, preview: read.table, result: { ...result, curl } };
  } catch (problem) {
    return { columns: read.columns, preview: await previewAround(post, bytes, read, problem.line), problem };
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
  if (state.result) return Promise.all([drawPlot(), answer("x"), answer("y")]);
  update({ notice: "Not fitted." });
  if (!quiet) reveal(state.problem);
}

const hasData = () => Boolean(state.source.name || state.source.text.trim());

export async function refit({ typing = false } = {}) {
  if (!hasData()) return remember();
  if (!typing || (await pause("fit", "Out of date. Refitting…"))) fit({ quiet: typing });
}

export function useSource(source, { isNew = true, typing = false } = {}) {
  const fresh = { settings: forNewData(state.settings), questions: NO_QUESTIONS, columns: null };
  invalidate({ source, ...(isNew ? fresh : {}) });
  refit({ typing });
}

/** The file that the page asked for again keeps its settings. */
export function useFile(file) {
  const askedAgain = state.problem?.code === "file" && file.name === state.source.name;
  useSource({ name: file.name, file }, { isNew: !askedAgain });
}

export function changeSettings(changes, how) {
  // To choose one axis is to accept the other as it is shown.
  const newAxes = "x" in changes || "y" in changes;
  const { x, y } = newAxes ? inForce(state.settings, state.columns) : state.settings;
  const questions = newAxes ? NO_QUESTIONS : state.questions;
  invalidate({ settings: { ...state.settings, x, y, ...changes }, questions });
  refit(how);
}

export const swap = () => changeSettings(swapped(inForce(state.settings, state.columns)));

export function cancel() {
  stopAll();
  update({ notice: "Cancelled. Press Fit to start again." });
}

const plotWidth = () => Math.min(Math.max(Math.floor(byId("frame").clientWidth), 280), 2000);

function drawPlot() {
  const { result, kind } = state;
  const width = plotWidth();
  const description = `The ${kind} plot of ${result.names.y} on ${result.names.x}`;
  const work = async (signal) => {
    const image = await plot(poster(signal), result, kind, width);
    return { plot: { kind, width, description, image } };
  };
  return run("plot", "Drawing…", work, (problem) => ({ plot: { width, problem } }));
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
  await run(field, "Predicting…", work, (problem) => ({ [field]: { problem } }));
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
  run("rows", "Preparing the download…", work, (problem) => ({ saveNote: problemInWords(problem) }));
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
