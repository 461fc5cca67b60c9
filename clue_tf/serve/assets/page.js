// The page on which to try the served model.
import { byId, element, labelled, listed, percent, scoredWords } from "./common.js";

const LABELS_AT_FIRST = 5;
const MOST_LABELS = 5000;
const LONGEST_TEXT = 1_000_000; // characters, which stay under the limit of a request
const LONGEST_EXPLAINED = 10_000;
const PATIENCE_SECONDS = 60;

/** @typedef {{label: string, probability: number}} Ranked */

/** Only the latest request's answer is shown, in whatever order they come back. */
let latest = new AbortController();

/**
 * @param {string} route
 * @param {object} body
 */
async function post(route, body) {
  latest.abort();
  const own = (latest = new AbortController());
  const tooLate = new Error(`The service gave no answer within ${PATIENCE_SECONDS} seconds.`);
  const timer = setTimeout(() => own.abort(tooLate), 1000 * PATIENCE_SECONDS);
  const token = String.fromCharCode(...new TextEncoder().encode(byId("token").value));
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  let response, answer;
  try {
    response = await fetch(route, { method: "POST", headers, body: JSON.stringify(body), signal: own.signal });
    answer = await response.json();
  } catch (error) {
    if (own.signal.aborted) throw error;
    throw new Error("The service does not answer. Check that it is running, and try again.");
  } finally {
    clearTimeout(timer);
  }
  if (response.status === 401) {
    byId("guard").hidden = false;
    byId("token").focus();
    throw new Error(token ? "That token is wrong." : "Enter the token.");
  }
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/**
 * Do something, and show why if it fails.
 * @param {() => Promise<void>} work
 */
function attempt(work) {
  byId("problem").textContent = "";
  work().catch((error) => {
    if (error.name === "AbortError") return; // a later request has taken its place
    byId("problem").textContent = error.message;
    byId("explanation").hidden = true;
  });
}

/** What the user has typed for each of the model's feature columns. */
const features = () =>
  Object.fromEntries([...byId("features").querySelectorAll("input")].map((input) => [input.name, input.value]));

async function askForFeatures() {
  /** @type {string[]} */
  const names = (await (await fetch("health")).json()).feature_columns;
  const inputs = names.map((name) => element("label", {}, labelled(name), " ", element("input", { name }), " "));
  byId("features").replaceChildren(...inputs);
}

async function classify() {
  const text = byId("text").value;
  latest.abort();
  byId("status").replaceChildren();
  byId("labels").replaceChildren();
  byId("explanation").hidden = byId("more").hidden = true;
  if (!text.trim()) throw new Error("Type a text first.");
  if (text.length > LONGEST_TEXT) throw new Error("This page takes texts of up to a million characters.");

  const [answer] = (await post("predict", { texts: [text], features: [features()], top_k: MOST_LABELS })).predictions;
  /** @type {string[]} */
  const given = answer.labels ?? [answer.label];
  byId("status").replaceChildren(...(given.length ? listed(given) : ["No label applies"]));
  if (answer.note) byId("status").append(` (${answer.note})`);
  const items = answer.top.map(labelItem.bind(null, text));
  const first = items.filter((/** @type {any} */ _, /** @type {number} */ place) =>
    place < LABELS_AT_FIRST || given.includes(answer.top[place].label));
  byId("labels").replaceChildren(...first);
  byId("more").hidden = first.length === items.length;
  byId("more").onclick = () => {
    byId("labels").replaceChildren(...items);
    byId("more").hidden = true;
  };
  await explain(text, answer.top[0].label);
}

/**
 * @param {string} text
 * @param {Ranked} ranked
 */
function labelItem(text, { label, probability }) {
  const meter = element("meter", { value: probability, ariaHidden: "true" });
  const properties = { value: label, onclick: () => attempt(() => explain(text, label)) };
  return element("li", {}, element("button", properties, labelled(label), meter, element("span", {}, percent(probability, 1))));
}

/**
 * @param {string} text
 * @param {string} label
 */
async function explain(text, label) {
  if (text.length > LONGEST_EXPLAINED) throw new Error("A text of over 10,000 characters is labelled, but not explained.");
  byId("explained").textContent = label;
  byId("words").replaceChildren(element("progress", { ariaLabel: "Scoring the words" }));
  byId("explanation").hidden = false;
  for (const button of byId("labels").querySelectorAll("button")) button.ariaPressed = String(button.value === label);
  byId("feature-scores").replaceChildren();
  const found = await post("explain", { text, label, features: features(), pieces: true });
  byId("words").replaceChildren(...scoredWords(found.pieces));
  const columns = Object.entries(found.features ?? {}).flatMap((column) => [column, " "]);
  byId("feature-scores").replaceChildren(...scoredWords(columns));
}

attempt(askForFeatures);
byId("form").addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  attempt(classify);
});
byId("text").addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    attempt(classify);
  }
});
