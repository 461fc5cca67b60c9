// Texts and labels only ever become `textContent`, so none can be taken for markup.

const FOR = [0, 114, 178];
const AGAINST = [213, 94, 0];
const LABELS_SHOWN = 5;

/** @typedef {{label: string, probability: number}} Ranked */

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** Only the latest request's answer is shown, in whatever order they come back. */
let latest = new AbortController();

/**
 * @param {string} route
 * @param {object} body
 */
async function post(route, body) {
  latest.abort();
  latest = new AbortController();
  const token = String.fromCharCode(...new TextEncoder().encode(byId("token").value));
  const response = await fetch(route, {
    method: "POST",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: JSON.stringify(body),
    signal: latest.signal,
  });
  if (response.status === 401) {
    byId("guard").hidden = false;
    byId("token").focus();
    throw new Error(token ? "That token is wrong." : "Enter the token.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/** @param {Error} error */
function report(error) {
  if (error.name !== "AbortError") byId("status").append(` ${error.message}`);
}

/**
 * @param {string} tag
 * @param {string} text
 */
function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

async function classify() {
  const text = byId("text").value;
  byId("status").replaceChildren();
  byId("labels").replaceChildren();
  byId("explanation").hidden = true;
  const [answer] = (await post("predict", { texts: [text], top_k: LABELS_SHOWN })).predictions;
  /** @type {string[]} */
  const given = answer.labels ?? [answer.label];
  const names = given.flatMap((label) => [", ", element("bdi", label)]).slice(1);
  byId("status").replaceChildren(...(names.length ? names : ["No label applies"]));
  if (answer.note) byId("status").append(` (${answer.note})`);
  byId("labels").replaceChildren(...answer.top.map(labelItem.bind(null, text)));
  await explain(text, answer.top[0].label);
}

/**
 * @param {string} text
 * @param {Ranked} ranked
 */
function labelItem(text, { label, probability }) {
  const [item, button] = [element("li"), element("button")];
  const meter = Object.assign(element("meter"), { value: probability, ariaHidden: "true" });
  button.append(element("bdi", label), meter, element("span", `${(100 * probability).toFixed(1)}%`));
  button.addEventListener("click", () => explain(text, label).catch(report));
  item.append(button);
  return item;
}

/**
 * @param {string} text
 * @param {string} label
 */
async function explain(text, label) {
  /** @type {{tokens: string[], scores: number[]}} */
  const { tokens, scores } = await post("explain", { text, label });
  // Scores well under 1 stay pale, even if there is no larger one.
  const largest = Math.max(1, ...scores.map(Math.abs));
  const words = tokens.map((token, place) => {
    const [word, score] = [element("span", token), scores[place]];
    const strength = (0.6 * Math.abs(score)) / largest;
    const colour = (score > 0 ? FOR : AGAINST).map((part) => 255 + strength * (part - 255));
    word.className = "word";
    word.dataset.score = `${score < 0 ? "" : "+"}${score.toFixed(2)}`;
    word.style.background = `rgb(${colour})`;
    return word;
  });
  for (const button of document.querySelectorAll("#labels button")) {
    button.setAttribute("aria-pressed", String(button.firstChild?.textContent === label));
  }
  byId("explained").textContent = label;
  byId("words").replaceChildren(...words);
  byId("explanation").hidden = false;
}

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  classify().catch(report);
});
byId("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    classify().catch(report);
  }
});
