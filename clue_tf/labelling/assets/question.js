// One text at a time. Every key lies under the left hand.
import { addClass } from "./classes.js";
import { byId, element, labelled, percent, scoredWords } from "./common.js";
import { act, ask, attempt, classesByName, isBusy, nameOf, NotSaved, project, Refusal, say } from "./project.js";

// Each class has a code of these letters. Two of them are enough for 196 classes.
const LETTERS = "qwertyadfghcvb";

/**
 * The text on the screen, or null.
 * @type {any}
 */
let question = null;
/**
 * With several labels to a text, those that are chosen so far.
 * @type {Set<number>}
 */
let chosen = new Set();
/** @type {Map<string, any>} */
let buttonOfCode = new Map();
let [typed, drawnClasses, askedAt, isAnswering, isExhausted] = ["", "", -1, false, false];

export const labelView = {
  open: () => showNext(),
  async update() {
    drawClasses();
    showAdvice();
    // A text stays while the user reads it, even if the model has learned more meanwhile.
    if (!question && !isAnswering && (askedAt !== project.version || !isExhausted)) await showNext();
  },
  /** @param {KeyboardEvent} event */
  onKey(event) {
    // With a keyboard of another script, a key counts by its place.
    const isLatin = /^[a-z]$/i.test(event.key);
    const key = isLatin ? event.key.toLowerCase() : (event.code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase() ?? event.key);
    const hasOwnSpace = /** @type {HTMLElement} */ (event.target).matches("button, input");
    if (!question || (key === " " && hasOwnSpace)) return;
    const buttons = {
      " ": project.multi_label ? byId("confirm") : byId("suggestions").querySelector("button"),
      x: byId("none"),
      s: byId("skip"),
      ...Object.fromEntries([...byId("suggestions").querySelectorAll("button")].map((each, n) => [n + 1, each])),
    };
    if (key === "/") byId("find").focus();
    else if (key in buttons) buttons[/** @type {"x"} */ (key)]?.click();
    else if (key !== "Escape" && !(key.length === 1 && LETTERS.includes(key))) return;
    event.preventDefault();
    typeLetter(key.length === 1 && LETTERS.includes(key) ? typed + key : "");
  },
};

async function showNext() {
  const isReady = project.classes.length > 1 && (project.learned_version !== null || !project.progress);
  const random = byId("only-random").checked;
  [question, askedAt, isExhausted] = [null, project.version, false];
  const found = isReady ? (await ask("question", { random })).question : null;
  [question, chosen, isExhausted] = [found, new Set(), isReady && !found];
  byId("question").hidden = !question;
  byId("no-question").hidden = Boolean(question);
  byId("no-question").textContent = isReady
    ? "Every text is labelled or skipped. Train the model next."
    : project.classes.length > 1
      ? "The first text will appear here in a moment."
      : "Labelling needs at least two classes.";
  if (!question) return;

  byId("why-asked").textContent = question.is_random
    ? "Drawn at random to measure the accuracy, so there are no suggestions."
    : "Chosen because its label will teach the most.";
  byId("text").textContent = question.text;
  byId("text").scrollTop = 0;
  byId("text-note").textContent = question.is_cut ? "The text goes on." : "";
  byId("confirm").hidden = !project.multi_label;
  byId("suggestions").replaceChildren(
    ...question.suggestions.map((/** @type {any} */ { id, share }, /** @type {number} */ place) =>
      element("li", {}, choice(id, `${place + 1}`, element("span", { className: "note" }, percent(share)))),
    ),
  );
  byId("find").value = "";
  drawClasses();
  showChosen();
  showAdvice();
  // The keys keep working, and a screen reader reads the new text.
  if (byId("label-view").contains(document.activeElement) || document.activeElement === document.body) {
    byId("text").focus({ preventScroll: true });
  }
  if (byId("text").getBoundingClientRect().top < 0) scrollTo(0, 0);
  const first = question.suggestions[0];
  say(`${question.text.slice(0, 500)}. ${first ? `Suggested: ${nameOf(first.id)}.` : "No suggestions."}`);
  if (first) showWords(question, first.id).catch(() => {}); // the text is of use without them
}

/** @type {(asked: any, id: number) => Promise<void>} */
async function showWords(asked, id) {
  const { pieces } = await ask("words", { text: asked.number, id });
  if (asked !== question) return;
  byId("text").replaceChildren(...scoredWords(pieces));
  const cut = asked.is_cut ? " The text goes on." : "";
  byId("text-note").replaceChildren("Blue words speak for ", labelled(nameOf(id)), `, and orange ones against it.${cut}`);
}

/** @type {(id: number, key: string, ...more: Node[]) => any} */
function choice(id, key, ...more) {
  const properties = { className: "choice", value: id, onclick: () => choose(id) };
  return element("button", properties, element("kbd", {}, key), labelled(nameOf(id)), ...more);
}

function drawClasses() {
  const classes = classesByName();
  const shape = JSON.stringify(classes.map((each) => [each.id, each.name]));
  if (shape !== drawnClasses) {
    let codes = [...LETTERS];
    while (codes.length < classes.length) codes = codes.flatMap((code) => [...LETTERS].map((letter) => code + letter));
    [drawnClasses, buttonOfCode] = [shape, new Map(classes.map((each, n) => [codes[n], choice(each.id, codes[n])]))];
    const add = element("button", { id: "add-here", className: "choice note" }, "Add a class…");
    add.onclick = () => addClass(byId("find").value);
    byId("all-classes").replaceChildren(...[...buttonOfCode.values(), add].map((each) => element("li", {}, each)));
    showChosen();
  }
  const words = byId("find").value.toLowerCase().split(/[\s_]+/);
  for (const button of buttonOfCode.values()) {
    const name = button.querySelector("bdi").textContent.toLowerCase();
    button.parentNode.hidden = !words.every((/** @type {string} */ word) => name.includes(word));
  }
}

/** @param {string} letters The start of a class's code. */
function typeLetter(letters) {
  buttonOfCode.get(letters)?.click();
  const reachable = [...buttonOfCode.keys()].filter((code) => code !== letters && code.startsWith(letters));
  typed = reachable.length ? letters : "";
  for (const [code, button] of buttonOfCode) button.classList.toggle("unreachable", !code.startsWith(typed));
  if (typed) buttonOfCode.get(reachable[reachable.length - 1]).scrollIntoView({ block: "nearest" });
}

/** @param {number} id */
function choose(id) {
  if (!project.multi_label) return answer({ classes: [id] });
  if (!chosen.delete(id)) chosen.add(id);
  showChosen();
  say(`${chosen.has(id) ? "Chose" : "Dropped"} ${nameOf(id)}`);
  byId("text").focus({ preventScroll: true }); // so that the space bar saves
}

function showChosen() {
  for (const button of byId("question").querySelectorAll(".choice[value]")) {
    button.ariaPressed = project.multi_label ? String(chosen.has(Number(button.value))) : null;
  }
  byId("confirm").disabled = !chosen.size;
}

/**
 * The page moves on only once the answer is on disk.
 * @param {object} fields
 */
function answer(fields) {
  if (!question || isAnswering || isBusy) return;
  isAnswering = true;
  const origin = question.is_random ? "random" : "suggested";
  attempt(async () => {
    try {
      await act("answer", { texts: [question.number], origin, ...fields });
      await showNext();
    } catch (error) {
      // After a full disk the text stays. After another tab's answer, it is done with.
      if (error instanceof Refusal && !(error instanceof NotSaved)) await showNext();
      throw error;
    } finally {
      isAnswering = false;
    }
  });
}

function showAdvice() {
  const { answered, fair, fair_needed: needed, classes } = project;
  const without = classes.filter((/** @type {any} */ each) => !each.labelled).length;
  byId("advice").textContent =
    answered < 30 || without > classes.length / 5
      ? `Keep going. Classes that have a label so far: ${classes.length - without} of ${classes.length}.`
      : fair < needed
        ? `${needed - fair} more random texts, and the model will get a report.`
        : "Look at the accuracy. If it is enough, train the model.";
}

byId("confirm").onclick = () => answer({ classes: [...chosen] });
byId("none").onclick = () => answer({ classes: [] });
byId("skip").onclick = () => answer({ status: "skipped" });
byId("only-random").onchange = () => attempt(showNext);
byId("find").oninput = drawClasses;
byId("find").onkeydown = (/** @type {KeyboardEvent} */ event) => {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Enter") byId("all-classes").querySelector("li:not([hidden]) button").click();
  byId("find").value = "";
  drawClasses();
  if (!byId("dialog").open) byId("text").focus({ preventScroll: true });
};
