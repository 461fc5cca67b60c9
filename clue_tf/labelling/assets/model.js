// Training the real model, and taking the labels away.
import { byId, element } from "./common.js";
import { act, attempt, project } from "./project.js";

/** @type {Record<string, string>} */
const OUTCOMES = { failed: "Training failed. Its last lines say why.", stopped: "Training was stopped." };
let [isAwaited, shown] = [false, ""];

export const modelView = {
  update() {
    const { fair, fair_needed: needed, training } = project;
    byId("model-advice").textContent =
      "The model learns from your answers, the classes' descriptions and the unlabelled texts. You can go on labelling" +
      " meanwhile. " +
      (fair < needed ? `It will have no scores and no report until you label ${needed - fair} more random texts.` : "");
    byId("folder").textContent = project.folder;
    byId("train").disabled = training.is_running;
    byId("stop").hidden = !training.is_running;
    byId("report").hidden = training.is_running || !training.has_report;
    byId("log").hidden = !(training.is_running || training.outcome === "failed");
    byId("log").textContent = training.lines.join("\n");

    const status = JSON.stringify([training.is_running, training.outcome, training.model]);
    if (status !== shown) byId("outcome").replaceChildren(...outcome(training));
    shown = status;
    if (isAwaited && !training.is_running) {
      isAwaited = false;
      // A browser may block this, and the link is there in any case.
      if (training.outcome === "finished" && training.has_report) open("report");
    }
  },
};

/** @param {any} training */
function outcome({ is_running: isRunning, outcome, model }) {
  if (isRunning) return ["Training… ", element("progress", { ariaLabel: "Training" })];
  if (outcome in OUTCOMES) return [OUTCOMES[outcome]];
  return model ? ["The model is ", element("code", {}, model), ". Give it to clue-tf predict, serve or export."] : [];
}

byId("train").onclick = () =>
  attempt(async () => {
    await act("train", { effort: byId("effort").value });
    isAwaited = true;
  });
byId("stop").onclick = () => attempt(() => act("train", { effort: "stop" }));
