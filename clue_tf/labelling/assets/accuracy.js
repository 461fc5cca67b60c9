// The estimate of accuracy, and whether more labels still raise it.
import { byId, counted, element, percent } from "./common.js";
import { ask, project, Refusal } from "./project.js";

let shownVersion = -1;

export const accuracyView = {
  async update() {
    if (shownVersion === project.learned_version) return;
    shownVersion = project.learned_version;
    byId("curve").hidden = true;
    [byId("estimate").textContent, byId("trend").textContent] = ["Scoring…", ""];
    try {
      show(await ask("estimate"));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      byId("estimate").textContent = error.message;
    }
  },
};

/** @param {any} estimate */
function show({ texts, of_no_class: others, curve, trend }) {
  if (!curve.length) {
    byId("estimate").textContent = `That is not known yet. It takes ten random texts, and there are ${texts}.`;
    return;
  }
  const { accuracy, interval } = curve[curve.length - 1];
  const leftOut = others ? ` That leaves out ${counted(others, "text")} of no class.` : "";
  byId("estimate").replaceChildren(
    element("strong", {}, percent(accuracy)),
    ` of ${counted(texts, "random text")}. For all your texts it is probably between ${percent(interval[0])} and`,
    ` ${percent(interval[1])}.${leftOut}`,
  );
  byId("curve").tBodies[0].replaceChildren(...curve.map(row));
  byId("curve").hidden = false;
  if (!trend) return;
  const points = counted(Math.round(Math.abs(100 * trend.gain)), "point");
  byId("trend").textContent =
    trend.gain > 0 && trend.is_sure
      ? `More labels still help. The second half of yours added ${points}.`
      : trend.gain > 0
        ? `More labels may still help. The second half of yours added ${points}, which may be chance.`
        : "The second half of your labels added nothing on these texts. Clearer classes may help more than further labels.";
}

/** @param {{labels: number, accuracy: number, interval: number[]}} point */
function row({ labels, accuracy, interval: [low, high] }) {
  const bar = element("span");
  Object.assign(bar.style, { left: percent(low, 1), right: percent(1 - high, 1) });
  const drawn = element("div", { className: "interval", ariaHidden: "true" }, bar);
  const cells = [[labels.toLocaleString("en")], [percent(accuracy)], [`${percent(low)} to ${percent(high)}`, drawn]];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, ...cell)));
}

byId("more-random").onclick = () => {
  byId("only-random").checked = true;
  location.hash = "label";
};
