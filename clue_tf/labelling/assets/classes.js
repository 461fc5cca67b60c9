// Shaping the classes: naming, describing, adding, merging, splitting and removing them.
import { byId, counted, element, labelled, percent } from "./common.js";
import { act, ask, attempt, nameOf, project, Refusal, say } from "./project.js";

/** @typedef {{name: string, description: string}} Named */

/** @type {Set<number>} */
const ticked = new Set();
/**
 * Each class's card. They stay in place while the counts change.
 * @type {Map<number, any>}
 */
let cards = new Map();
let drawn = "";

export const classesView = {
  update() {
    const { classes, progress } = project;
    const shape = JSON.stringify(classes.map((/** @type {any} */ x) => [x.id, x.name, x.description]));
    if (shape !== drawn) {
      const hadFocus = byId("class-list").contains(document.activeElement);
      [drawn, cards] = [shape, new Map(classes.map((/** @type {any} */ each) => [each.id, card(each)]))];
      byId("class-list").replaceChildren(...cards.values());
      if (hadFocus) byId("classes-title").focus({ preventScroll: true });
    }
    for (const id of ticked) if (!cards.has(id)) ticked.delete(id);
    const filter = byId("class-filter").value.toLowerCase();
    for (const { id, name, description, labelled, guessed_share: share } of classes) {
      const guessed = share === null ? "" : `, guessed for ${percent(share, share < 0.1 ? 1 : 0)}`;
      cards.get(id).querySelector(".tools span").textContent = `${labelled} labelled${guessed}`;
      cards.get(id).querySelector("input").checked = ticked.has(id);
      cards.get(id).hidden = !`${name} ${description}`.toLowerCase().includes(filter);
    }
    byId("classes-advice").textContent = classes.length
      ? "Rename, merge, split or remove these until they are the classes that you need. You can come back at any time."
      : progress
        ? "The texts are being read, and their groups will appear here. If you know your classes, add them now instead."
        : "Add at least two classes.";
    byId("start").disabled = classes.length < 2;
    byId("merge").disabled = ticked.size < 2;
    byId("remove").disabled = !ticked.size;
    byId("tick-classes").checked &&= ticked.size > 0;
  },
};

/** @param {Named & {id: number}} each */
function card(each) {
  const box = element("input", { type: "checkbox", onchange: () => tick([each.id], box.checked) });
  /** @type {(words: string, onclick: () => any) => Node} */
  const button = (words, onclick) => element("button", { onclick, ariaLabel: `${words} ${each.name}` }, words);
  return element(
    "li",
    { className: "card" },
    element("label", {}, box, " ", labelled(each.name)),
    element("p", { className: "note", dir: "auto" }, each.description),
    element(
      "div",
      { className: "tools" },
      element("span"),
      button("Edit", () => edit("Edit the class", "", [each], ([named]) => act("describe", { id: each.id, ...named }))),
      button("Split", () => attempt(() => split(each))),
    ),
  );
}

/** @type {(ids: number[], isOn: boolean) => void} */
function tick(ids, isOn) {
  for (const id of ids) isOn ? ticked.add(id) : ticked.delete(id);
  classesView.update();
}

/** @param {Named & {id: number, labelled?: number}} each */
async function split({ id, name }) {
  const proposed = project.learned_version === null ? [] : (await ask("halves", { id })).parts;
  const parts = [proposed[0] ?? { name, description: "" }, proposed[1] ?? { name: "", description: "" }];
  const note = "Any texts that you gave this class will be asked again.";
  edit(`Split ${name} in two`, note, parts, (parts) => act("split", { id, parts }));
}

/**
 * Open the dialog, with a name for each part, and a description for those that have one.
 * @param {string} title
 * @param {string} note
 * @param {{name: string, description?: string}[]} parts
 * @param {(parts: Named[]) => Promise<void>} save
 */
function edit(title, note, parts, save) {
  const fields = parts.map(({ name, description }) => ({
    name: element("input", { value: name, required: true, maxLength: 200, dir: "auto" }),
    description: element("textarea", { value: description ?? "", rows: 3, dir: "auto" }),
    isDescribed: description !== undefined,
  }));
  byId("fields").replaceChildren(
    ...fields.flatMap(({ name, description, isDescribed }, place) => [
      element("label", {}, parts.length > 1 ? `Name of part ${place + 1}` : "Name", name),
      element("label", { hidden: !isDescribed }, "Description or examples, which guide the suggestions", description),
    ]),
  );
  [byId("dialog-title").textContent, byId("dialog-note").textContent, byId("dialog-problem").textContent] = [title, note, ""];
  byId("dialog-form").onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    try {
      await save(fields.map((each) => ({ name: each.name.value, description: each.description.value })));
      byId("dialog").close();
      say(project.last_action[1]);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      byId("dialog-problem").textContent = error.message;
    }
  };
  byId("dialog").showModal();
  fields[0].name.select();
}

/** @param {string} name */
export const addClass = (name = "") => edit("Add a class", "", [{ name, description: "" }], ([named]) => act("add", named));

byId("add").onclick = () => addClass();
byId("merge").onclick = () => {
  const ids = [...ticked];
  edit(`Merge ${counted(ids.length, "class", "classes")}`, "", [{ name: nameOf(ids[0]) }], async ([{ name }]) => {
    await act("merge", { ids, name });
    tick(ids, false);
  });
};
byId("remove").onclick = () => attempt(() => act("remove", { ids: [...ticked] }).then(() => say(project.last_action[1])));
byId("tick-classes").onchange = () =>
  tick([...cards.keys()].filter((id) => !cards.get(id).hidden), byId("tick-classes").checked);
byId("class-filter").oninput = classesView.update;
byId("cancel").onclick = () => byId("dialog").close();
byId("start").onclick = () => (location.hash = "label");
