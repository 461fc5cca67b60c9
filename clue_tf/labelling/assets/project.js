// Talking to the server. No action is lost or done twice, whatever happens to the connection.
import { byId } from "./common.js";

const WAITING = "waiting action"; // its key in the tab's storage, which outlives a reload
const RETRY_MILLISECONDS = 1000;
const LOST = "The connection to clue-tf label is lost. If it has stopped, start it again.";

/**
 * The server's latest overview of the project.
 * @type {any}
 */
export let project = null;
/** Whether an action is on its way. Another must wait for it. */
export let isBusy = false;
let isLost = false;

/** @type {(id: number) => string} */
export const nameOf = (id) => project.classes.find((/** @type {any} */ each) => each.id === id)?.name ?? "";
/** @type {() => any[]} */
export const classesByName = () =>
  [...project.classes].sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
/**
 * Tell a screen reader what has happened.
 * @type {(words: string) => void}
 */
export const say = (words) => void (byId("said").textContent = words);

/** @param {string} message */
export function showProblem(message) {
  if (byId("problem").textContent !== message) byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

/** The server's reason for not doing something. */
export class Refusal extends Error {}
/** The server could not write, so the project is as it was. */
export class NotSaved extends Refusal {}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options = {}) {
  const response = await fetch(`api/${path}`, options);
  const content = response.status === 500 ? { detail: "clue-tf label failed. Its terminal says why." } : await response.json();
  if (isLost && !isBusy) showProblem("");
  isLost = false;
  if (response.status === 507) throw new NotSaved(`That was not saved. Free some space, and do it again. ${content.detail}`);
  if (!response.ok) throw new Refusal(content.detail);
  return content;
}

/**
 * @param {string} path
 * @param {Record<string, any>} query
 */
export async function ask(path, query = {}) {
  try {
    return await request(`${path}?${new URLSearchParams(query)}`);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (!isBusy) showProblem(`${LOST} All your answers are saved.`);
    isLost = true;
    throw new Refusal("There is no connection.");
  }
}

/** @param {any} overview */
function take(overview) {
  if (project && overview.folder !== project.folder) return location.reload();
  // Answers may arrive out of order.
  if (project && overview.version < project.version) return;
  project = overview;
  dispatchEvent(new Event("project"));
}

export const refresh = async () => take(await ask("overview"));

/**
 * Send an action until the server has either saved it or refused it.
 * @param {string} path
 * @param {object} fields
 */
export async function act(path, fields) {
  if (isBusy) throw new Refusal(isLost ? `${LOST} Your last action is still waiting.` : "");
  // The server knows a repeat by its id. The folder keeps it from reaching another project.
  const body = JSON.stringify({ request: crypto.randomUUID(), folder: project.folder, ...fields });
  const waiting = { path, body };
  // A full storage only means that the action would not outlive a reload.
  try { sessionStorage.setItem(WAITING, JSON.stringify(waiting)); } catch {}
  await send(waiting);
}

/** Send again the action that was on its way when the page was reloaded. */
export async function finishWaitingAction() {
  const waiting = sessionStorage.getItem(WAITING);
  if (waiting) await send(JSON.parse(waiting));
}

/** @param {{path: string, body: string}} waiting */
async function send({ path, body }) {
  isBusy = true;
  try {
    for (;;) {
      try {
        const overview = await request(path, { method: "POST", body });
        showProblem("");
        return take(overview);
      } catch (error) {
        if (error instanceof Refusal) throw error;
        isLost = true;
        showProblem(`${LOST} Your last action is kept here, and will be saved then.`);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      }
    }
  } finally {
    isBusy = false;
    sessionStorage.removeItem(WAITING);
  }
}

/**
 * Do something for the user, and show the reason if it is refused.
 * @param {() => any} work
 */
export async function attempt(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.message && !isLost) showProblem(error.message);
  }
}
