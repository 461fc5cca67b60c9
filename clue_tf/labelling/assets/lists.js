// The two lists of texts: the results of a search, and the labels that may be wrong.
import { byId, counted, element, labelled, listed } from "./common.js";
import { act, ask, attempt, classesByName, nameOf, project, Refusal, say } from "./project.js";

/** @typedef {{number: number, text: string, is_cut: boolean, classes?: number[], origin?: string}} Shown */

/** @type {(shown: Shown) => Node} */
const textOf = ({ text, is_cut }) => element("span", { className: "written", dir: "auto" }, is_cut ? `${text} […]` : text);
/** @type {(classes: number[]) => (Node | string)[]} */
const namesOf = (classes) => (classes.length ? listed(classes.map(nameOf)) : ["no class"]);
/** @type {() => any[]} */
const boxes = () => [...byId("results").querySelectorAll("input:enabled")];

let searches = 0;

export const searchView = {
  async open() {
    const [menu, before] = [byId("bulk-class"), byId("bulk-class").value];
    const options = classesByName().map(({ id, name }) => element("option", { value: id }, name));
    menu.replaceChildren(...options, element("option", { value: "none" }, "No class"));
    menu.multiple = project.multi_label;
    if (nameOf(Number(before))) menu.value = before;
    byId("query").focus();
    if (byId("query").value) await search();
  },
};

async function search() {
  const [query, meaning] = [byId("query").value, byId("by").value === "meaning"];
  const own = ++searches;
  const { results, count } = await ask("search", { query, meaning, unlabelled: byId("unlabelled").checked });
  if (own !== searches) return;
  const shown = count > results.length ? ` These are the first ${results.length}.` : "";
  const unread = project.progress?.share ? " Some texts have not been read yet." : "";
  byId("found").textContent = meaning
    ? `The ${counted(results.length, "text")} nearest in meaning, the nearest first.${unread}`
    : `${counted(count, "text")} with those words.${shown}`;
  byId("results").replaceChildren(...results.map(result));
  byId("bulk").hidden = !results.length;
  byId("tick-results").checked = false;
  showTicked();
}

/** @param {Shown} shown */
function result(shown) {
  // A text of the estimate keeps the label that it got without a hint.
  const box = element("input", { type: "checkbox", value: shown.number, disabled: shown.origin === "random" });
  const label = shown.classes ? ["You labelled it ", ...namesOf(shown.classes)] : [];
  return element("li", {}, element("label", {}, box, textOf(shown), element("span", { className: "note" }, ...label)));
}

function showTicked() {
  const count = boxes().filter((box) => box.checked).length;
  byId("label-ticked").textContent = `Label ${counted(count, "text")}`;
  byId("label-ticked").disabled = !count;
}

byId("search-form").onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  attempt(search);
};
byId("results").onchange = showTicked;
byId("tick-results").onchange = () => {
  for (const box of boxes()) box.checked = byId("tick-results").checked;
  showTicked();
};
byId("label-ticked").onclick = () =>
  attempt(async () => {
    const values = [...byId("bulk-class").selectedOptions].map((option) => option.value);
    if (!values.length) throw new Refusal("Choose a class first.");
    const texts = boxes().filter((box) => box.checked).map((box) => Number(box.value));
    await act("answer", { texts, classes: values.filter((x) => x !== "none").map(Number), origin: "search" });
    say(project.last_action[1]);
    await search();
  });

export const doubtedView = {
  async open() {
    byId("doubts").replaceChildren();
    byId("doubted-status").textContent = "Checking each label against a model that has not seen it…";
    try {
      const { results } = await ask("doubted");
      byId("doubts").replaceChildren(...results.map(doubt));
      byId("doubted-status").textContent = results.length
        ? "A model that had not seen these texts would label them otherwise. Often it is the model that is wrong."
        : "No label looks wrong.";
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      byId("doubted-status").textContent = error.message;
    }
  },
};

/** @param {Shown & {classes: number[], guess: number}} shown */
function doubt(shown) {
  /** @type {(words: string, classes: number[]) => Node} */
  const button = (words, classes) => element("button", { onclick: () => attempt(() => decide(classes)) }, words, ...namesOf(classes));
  /** @param {number[]} classes */
  async function decide(classes) {
    await act("answer", { texts: [shown.number], classes, origin: "doubted" });
    say(project.last_action[1]);
    (item.nextElementSibling?.querySelector("button") ?? byId("doubted-title")).focus();
    item.remove();
  }
  const buttons = [button("Keep ", shown.classes), button("Change to ", [shown.guess])];
  if (project.multi_label) buttons.push(button("Both: ", [...shown.classes, shown.guess]));
  const guess = element("span", { className: "note" }, "The model guesses ", labelled(nameOf(shown.guess)));
  const item = element("li", {}, textOf(shown), element("div", { className: "tools" }, ...buttons, guess));
  return item;
}
