// Requests. URLs are relative, so the page works behind a path prefix.

const LONGEST_PASTE_IN_A_COMMAND = 4000;

/** A problem document from the service, or one that the page makes in the same shape. */
export class Problem extends Error {
  constructor({ detail, status, code = "", line = null, errors = [], cures = [] }) {
    super(detail);
    const options = errors.map(({ pointer }) => pointer.split("/")[1]);
    Object.assign(this, { status, code, line, cures, options, cause: errors[0]?.detail ?? detail });
  }
}

export const withQuery = (path, fields) => `${path}?${new URLSearchParams(fields)}`;

function refuse(detail, code) {
  throw new Problem({ detail, code });
}

const unreachable = () => refuse("The service could not be reached. Press Fit to try again.");
const wrongToken = () =>
  refuse("That API token is not one of this service's. Check it, and press Fit.", "unauthorized");

/** Gives a function that posts a body, and reads the reply as "json", "text" or "blob". */
export const client = (token, signal) => async (path, body, as = "json") => {
  if (/[^ -~]/.test(token)) wrongToken(); // fetch would fail on it as if the network were down
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(path, { method: "POST", body, headers, signal }).catch(unreachable);
  if (reply.ok) return reply[as]().catch(unreachable);
  if (reply.status === 401 && token) wrongToken();
  if (reply.status === 401) refuse("This service needs an API token. Enter it, and press Fit.", "unauthorized");
  const problem = await reply.json().catch(() => null);
  if (typeof problem?.detail !== "string") refuse(`The service answered ${reply.status}.`); // a proxy's own page
  throw new Problem(problem);
};

/** A copy of the data, so that every request of one analysis sees the same bytes. */
export async function bytesOf({ text, file, copy, url, name }, signal) {
  if (url) {
    const reply = await fetch(url, { signal }).catch(unreachable);
    return reply.ok ? reply.blob() : unreachable();
  }
  if (text !== undefined) return text.trim() ? new Blob([text]) : refuse("Paste some data, or choose a file.");
  if (copy) return new Blob([copy]);
  if (!file) refuse(`${name} could not be kept while you were away. Choose or paste it again.`, "file");
  const changed = () => refuse(`${name} has changed since it was chosen, or cannot be read. Choose it again.`, "file");
  const bytes = await file.arrayBuffer().catch(changed);
  return bytes.byteLength === file.size ? new Blob([bytes]) : changed();
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// A terminal takes a tab, or another control character, for a key.
const escaped = (text) =>
  text
    .replaceAll("\\", "\\\\")
    .replaceAll("\t", "\\t")
    .replace(/[\0-\x08\x0b-\x1f\x7f]/g, (mark) => `\\0${mark.charCodeAt(0).toString(8).padStart(3, "0")}`);

/** The command for a request, and what it needs before it can run. */
export function curlCommand(path, { text, url, name }, hasToken) {
  const address = (relative) => quoted(new URL(relative, location.origin + location.pathname).href);
  const header = hasToken ? ' -H "Authorization: Bearer ${TOKEN:?set it to your API token}"' : "";
  const curl = `curl -sS${header} ${address(path)} --data-binary`;
  const needing = (command, need = "") => ({
    command,
    needs: `${need} ${hasToken ? "Set the variable TOKEN to your API token first." : ""}`.trim(),
  });
  if (url) return needing(`curl -sS ${address(url)} |\n${curl} @-`);
  if (text === undefined) return needing(`${curl} ${quoted(`@./${name}`)}`, `Run it in the folder that holds ${name}.`);
  if (text.length <= LONGEST_PASTE_IN_A_COMMAND) return needing(`printf %b ${quoted(escaped(text))} |\n${curl} @-`);
  return needing(`${curl} @data.csv`, "Save the pasted data as data.csv, and run it in that folder.");
}
