// The one piece of state, and the tasks that may change it.

const MOST_BYTES_KEPT = 4_000_000;

/** All that follows from the data and the settings. It is dropped whenever either changes. */
export const NO_OUTCOME = {
  preview: null,
  problem: null,
  result: null,
  plot: null,
  answerX: null,
  answerY: null,
  saveNote: "",
  copyNote: "",
  notice: "",
};
export const NO_QUESTIONS = { x: "", y: "", weight: "" };

export const state = {
  source: { text: "" }, // or, with a name, one of: text (a large paste), file, copy, url
  settings: {}, // query options, as the user chose them
  cured: [], // the names of those that a cure has set
  kind: "fit",
  questions: NO_QUESTIONS,
  token: "",
  needsToken: false,
  columns: null, // outlives an edit, so that the menus keep their place and the focus
  running: {},
  ...NO_OUTCOME,
};

let draw = () => {};

export function drawWith(drawer) {
  draw = drawer;
  draw(state);
}

export function update(changes) {
  draw(Object.assign(state, changes));
}

export function stop(...names) {
  const running = { ...state.running };
  for (const name of names) {
    running[name]?.controller.abort();
    delete running[name];
  }
  update({ running });
}

export const stopAll = () => stop(...Object.keys(state.running));

/** Applies the changes that `work` or `failed` gives, unless the task was stopped or replaced. */
export async function run(name, doing, work, failed) {
  stop(name);
  const controller = new AbortController();
  update({ notice: "", running: { ...state.running, [name]: { doing, controller } } });
  const changes = await work(controller.signal).catch(failed);
  if (controller.signal.aborted) return false;
  update(changes);
  stop(name);
  return true;
}

// A browser's history cannot hold a File, so a copy of its bytes stands in for it.
const copies = new WeakMap();

export async function keepCopy(file) {
  if (!file || file.size > MOST_BYTES_KEPT) return;
  copies.set(file, await file.arrayBuffer().catch(() => null));
  remember();
}

/** Keeps what the user gave, but for the token, so that Back and Reload can work it out again. */
export function remember() {
  const { source, settings, cured, kind, questions } = state;
  const { name, file, text } = source;
  const kept = file || text?.length > MOST_BYTES_KEPT ? { name, copy: copies.get(file) } : source;
  history.replaceState({ source: kept, settings, cured, kind, questions }, "");
}
