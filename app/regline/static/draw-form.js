// Draws what goes in: the form, the table as it was read, and a refusal with its cures.

import { button, byId, control, element, fill, set, show, valueOf, whenChanged, write } from "./dom.js";
import { ROLES, groupings, inForce } from "./settings.js";
import { explain } from "./wording.js";

const PLACEHOLDER = "hours,score\n1,52\n2,61\n4,70";

// While a file is in use the box takes a paste but no typing, so a stray key cannot drop the file.
function drawSource({ name, text, copy }) {
  set(byId("data"), {
    value: name ? "" : text,
    readOnly: Boolean(name),
    rows: name ? 2 : 6,
    placeholder: name ? `Using ${copy ? "a kept copy of " : ""}${name}.\nPaste here to replace it.` : PLACEHOLDER,
  });
  show("remove", name);
}

const drawMenus = whenChanged((listed) => {
  const [names, groups] = JSON.parse(listed);
  for (const role of ROLES) {
    const none = role === "x" || role === "y" ? [] : [new Option("None", "")];
    fill(role, [...none, ...(role === "groups" ? groups : names).map((name) => new Option(name, name))]);
    byId(role).disabled = !names.length;
  }
  byId("swap").disabled = names.length < 2;
  show("groups-field", groups.length);
});

function setControl(input, value = "") {
  set(input, input.type === "checkbox" ? { checked: value === input.value } : { value });
}

function drawSettings({ settings, columns }) {
  const used = inForce(settings, columns);
  const groups = new Set([...groupings(columns).map(({ name }) => name), used.groups].filter(Boolean));
  drawMenus(JSON.stringify([columns?.names ?? [], [...groups]]));
  for (const input of byId("form").querySelectorAll("[name]")) setControl(input, used[input.name]);
  show("unit-field", used.time_unit);
}

function drawProgress({ running, notice, result }) {
  const [task] = Object.values(running);
  write("status", task?.doing ?? (notice || (result ? "Done." : "")));
  if (!task && document.activeElement === byId("cancel")) byId("fit").focus({ preventScroll: true });
  show("cancel", task);
}

function copyOfField(option) {
  const field = control(option).closest("label").cloneNode(true);
  const input = field.querySelector("[name]");
  for (const node of [field, input]) node.removeAttribute("id");
  setControl(input, valueOf(control(option)));
  field.hidden = false;
  return field;
}

function cureControls({ cures = [], line, code }, options, source) {
  const fields = [...new Set(options)].filter(control).map(copyOfField);
  return [
    ...cures.map(({ label, query }) => button(label, { cure: JSON.stringify(query) })),
    ...(line && !source.name ? [button(`Edit line ${line}`, { line })] : []),
    ...(code === "file" ? [button("Choose the file again", { choose: "" })] : []),
    ...(fields.length ? [element("div.fields", ...fields, element("button", "Apply"))] : []),
  ];
}

const drawProblem = whenChanged((problem, state) => {
  const { settings, columns, source } = state;
  const [words, ...options] = problem ? explain(problem, inForce(settings, columns), columns) : [""];
  show("problem", problem);
  byId("main").classList.toggle("refused", Boolean(problem));
  write("error", words);
  fill("cures", problem ? cureControls(problem, options, source) : []);
});

function tableNote({ preview, header_line: header }) {
  const headless = header ? "" : "No line was read as a header. ";
  return preview.length ? `${headless}Lines ${preview[0].line} to ${preview.at(-1).line} are shown.` : headless;
}

const drawPreview = whenChanged((table, faultyLine) => {
  show("table", table);
  if (!table) return fill("preview", []);
  const row = (line, tag, cells) => {
    const faulty = line && line === faultyLine;
    const number = element("th", faulty ? element("mark", String(line)) : String(line ?? ""));
    return element(faulty ? "tr.faulty" : "tr", number, ...cells.map((cell) => element(tag, cell)));
  };
  fill("preview", [
    element("thead", row(table.header_line, "th", table.names)),
    element("tbody", ...table.preview.map(({ line, cells }) => row(line, "td", cells))),
  ]);
  write("table-note", tableNote(table));
  const top = byId("preview").querySelector(".faulty")?.offsetTop ?? 0;
  byId("scroller").scrollTop = top - byId("scroller").clientHeight / 2;
});

export function drawForm(state) {
  drawSource(state.source);
  drawSettings(state);
  show("token-field", state.needsToken);
  drawProgress(state);
  drawProblem(state.problem, state);
  drawPreview(state.preview, state.problem?.line);
}
