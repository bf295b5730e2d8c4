// Joins the controls to the actions, and the state to the drawing.

import * as actions from "./actions.js";
import { byId, valueOf } from "./dom.js";
import { drawAnswers } from "./draw-answers.js";
import { drawForm } from "./draw-form.js";
import { drawResults } from "./draw-results.js";
import { drawWith, remember, update } from "./state.js";

const EXAMPLE = { name: "california.csv", url: "static/california.csv" };
const LONGEST_PASTE_IN_THE_BOX = 100_000; // beyond it, a browser takes seconds to lay out the text

const on = (id, type, listener) => byId(id).addEventListener(type, listener);
const box = byId("data");
const allIsSelected = () => box.selectionEnd - box.selectionStart === box.value.length;

function useText(text, how) {
  const large = text.length > LONGEST_PASTE_IN_THE_BOX;
  actions.useSource(large ? { name: "pasted.csv", text } : { text }, how);
}

function listenForText() {
  let replacesAll = true;
  on("data", "beforeinput", () => (replacesAll = allIsSelected()));
  on("data", "input", ({ inputType }) =>
    useText(box.value, { isNew: replacesAll, typing: !inputType?.startsWith("insertFrom") }));
  on("data", "paste", (event) => {
    const pasted = event.clipboardData.getData("text/plain");
    if (!pasted.trim() || (!box.readOnly && pasted.length <= LONGEST_PASTE_IN_THE_BOX)) return;
    event.preventDefault();
    const text = box.value.slice(0, box.selectionStart) + pasted + box.value.slice(box.selectionEnd);
    useText(text, { isNew: allIsSelected() });
  });
}

function listenForFiles() {
  on("choose", "click", () => byId("file").click());
  on("example", "click", () => actions.useSource(EXAMPLE));
  on("remove", "click", () => {
    actions.useSource({ text: "" });
    box.focus();
  });
  on("file", "change", ({ target }) => {
    if (target.files[0]) actions.useFile(target.files[0]);
    target.value = ""; // so that the same file, once corrected, can be chosen again
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      byId("form").classList.toggle("dropping", type === "dragover");
      if (type === "drop" && event.dataTransfer.files[0]) actions.useFile(event.dataTransfer.files[0]);
    });
  }
}

function listenForSettings() {
  on("form", "input", ({ target }) => {
    if (target.name) actions.changeSettings({ [target.name]: valueOf(target) }, { typing: target.type === "text" });
  });
  on("token", "input", ({ target }) => update({ token: target.value.trim() }));
  on("swap", "click", actions.swap);
  on("cancel", "click", actions.cancel);
  on("form", "submit", (event) => {
    event.preventDefault();
    actions.fit();
  });
}

function selectLine(line) {
  const lines = box.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  box.focus();
  box.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  box.scrollTop = (box.scrollHeight * (line - 0.5)) / lines.length - box.clientHeight / 2;
}

function apply(changes, how) {
  byId("output").focus({ preventScroll: true }); // the control that has the focus is about to go
  actions.changeSettings(changes, how);
}

function listenForButtons() {
  on("output", "click", ({ target: { dataset } }) => {
    if (dataset.changes) apply(JSON.parse(dataset.changes));
    else if (dataset.cure) apply(JSON.parse(dataset.cure), { isCure: true });
    else if (dataset.line) selectLine(Number(dataset.line));
    else if ("choose" in dataset) byId("file").click();
  });
  on("problem", "submit", (event) => {
    event.preventDefault();
    const inputs = [...byId("cures").querySelectorAll("[name]")];
    apply(Object.fromEntries(inputs.map((input) => [input.name, valueOf(input)])));
  });
}

function listenToResults() {
  on("kinds", "change", ({ target }) => actions.choosePlot(target.value));
  on("questions", "input", ({ target }) => actions.changeQuestion(target.id.replace("ask-", ""), target.value));
  on("save-plot", "click", actions.savePlot);
  on("save-rows", "click", actions.saveRows);
  on("copy", "click", actions.copyCommand);
  new ResizeObserver(actions.fitPlotToFrame).observe(byId("output"));
}

listenForText();
listenForFiles();
listenForSettings();
listenForButtons();
listenToResults();
document.addEventListener("change", remember);
update(history.state);
drawWith((current) => {
  drawForm(current);
  drawResults(current);
  drawAnswers(current);
});
actions.refit();
