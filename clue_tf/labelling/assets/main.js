// The frame around the views: the steps, the progress and undoing.
import { accuracyView } from "./accuracy.js";
import { classesView } from "./classes.js";
import { byId, counted, percent } from "./common.js";
import { doubtedView, searchView } from "./lists.js";
import { modelView } from "./model.js";
import { act, attempt, finishWaitingAction, project, refresh, say, showProblem } from "./project.js";
import { labelView } from "./question.js";

/**
 * `open` is called when a view is shown and after an undo, and `update` when the project changes.
 * @typedef {{open?: () => any, update?: () => any, onKey?: (event: KeyboardEvent) => void}} View
 * @type {Record<string, View>}
 */
const VIEWS = {
  classes: classesView,
  label: labelView,
  search: searchView,
  doubted: doubtedView,
  accuracy: accuracyView,
  model: modelView,
};
const POLL_MILLISECONDS = 700;
/** @type {View} */
let view = {};
let assistantsProblem = "";

function showView() {
  const asked = location.hash.slice(1);
  const name = Object.keys(VIEWS).includes(asked) ? asked : "classes";
  for (const each of Object.keys(VIEWS)) byId(`${each}-view`).hidden = each !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${name}` ? "page" : null;
  }
  byId(`${name}-title`).focus();
  view = VIEWS[name];
  attempt(() => (view.open ?? view.update)?.());
}

function showFrame() {
  const { name, answered, texts, classes, progress, problem, last_action: last } = project;
  document.title = `Label ${name}`;
  byId("name").textContent = name;
  const labelled = `${answered.toLocaleString("en")} of ${counted(texts, "text")} labelled`;
  byId("counts").textContent = `${labelled}, ${counted(classes.length, "class", "classes")}`;
  byId("last").textContent = last?.[1] ?? "";
  byId("undo").hidden = !last;
  byId("progress").hidden = !progress;
  if (progress) {
    const [bar, isKnown] = [byId("progress").lastElementChild, progress.share !== null];
    byId("doing").textContent = isKnown ? `${progress.doing}: ${percent(progress.share)}` : progress.doing;
    if (isKnown) bar.value = progress.share;
    else bar.removeAttribute("value");
  }
  if (problem !== assistantsProblem) showProblem((assistantsProblem = problem));
}

async function undo() {
  if (!project.last_action) return;
  const [action, summary] = project.last_action;
  await act("undo", { action });
  say(`Undid: ${summary}`);
  await view.open?.();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  const isTyping = target.matches("input:not([type=checkbox]), textarea, select") || byId("dialog").open;
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.repeat || !byId("use-keys").checked) return;
  if (event.key === "z" || (event.code === "KeyZ" && event.key > "\x7f")) attempt(undo);
  else view.onKey?.(event);
}

addEventListener("project", () => {
  showFrame();
  attempt(() => view.update?.());
});
byId("undo").onclick = () => attempt(undo);

await attempt(finishWaitingAction);
for (let isFirst = true; ; await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS))) {
  if (!document.hidden || !project) await attempt(refresh);
  if (project && isFirst) {
    isFirst = false;
    addEventListener("hashchange", showView);
    addEventListener("keydown", onKey);
    showView();
  }
}
