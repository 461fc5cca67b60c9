// Users' texts and labels reach the page only as text nodes and attribute values.
"use strict";

const byId = (id) => document.getElementById(id);
const { mistakes, labels, counts } = JSON.parse(byId("data").textContent);
const PAGE = 50;
const filter = { pair: null, shown: PAGE };
const cellButtons = [];
const severalLabels = Boolean(byId("by-label"));
const named = (label) => [label].flat().join(", ");
const describe = (pair) =>
  severalLabels ? `${pair.has ? "missed" : "false alarm"} ${pair.about}` : `${pair.label} taken for ${pair.predicted}`;
const isOf = (pair, mistake) => Object.keys(pair).every((key) => key === "count" || pair[key] === mistake[key]);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function scoredWords({ tokens, scores }) {
  const largest = Math.max(1, ...scores.map(Math.abs));
  return tokens.flatMap((token, at) => {
    const strength = Math.abs(scores[at]) / largest;
    const word = element("span", { title: scores[at].toFixed(2) }, token);
    word.style.background = `rgb(${scores[at] > 0 ? "0 114 178" : "213 94 0"} / ${0.6 * strength})`;
    word.classList.toggle("against", scores[at] < 0 && strength > 0.2);
    return [word, " "];
  });
}

// Labels such as card_not_working have no space to wrap at.
const breakable = (label) => label.split(/(?<=_)/).flatMap((part) => [part, element("wbr", {})]);

function row(mistake) {
  const text = element("td", {}, ...(mistake.tokens?.length ? scoredWords(mistake) : [mistake.text]));
  if (mistake.tokens?.length) {
    text.append(element("details", { className: "note" }, element("summary", {}, "as written"), mistake.text));
  }
  const percent = `${(100 * mistake.probability).toFixed(1)}%`;
  const last = severalLabels ? `${describe(mistake)} (${percent})` : percent;
  const others = [named(mistake.label), named(mistake.predicted), last];
  return element("tr", {}, text, ...others.map((value) => element("td", {}, ...breakable(value))));
}

function show() {
  const query = byId("search").value.trim().toLowerCase();
  const { pair } = filter;
  const found = mistakes.filter(
    (mistake) =>
      (!pair || isOf(pair, mistake)) &&
      [mistake.text, mistake.label, mistake.predicted].some((part) => named(part).toLowerCase().includes(query)),
  );
  byId("mistakes").tBodies[0].replaceChildren(...found.slice(0, filter.shown).map(row));
  const of = pair ? `: ${describe(pair)}` : "";
  byId("status").textContent = `${found.length.toLocaleString("en")} mistake${found.length === 1 ? "" : "s"}${of}`;
  byId("clear").hidden = !pair && !query;
  byId("more").hidden = found.length <= filter.shown;
  for (const [button, own] of cellButtons) button.setAttribute("aria-pressed", own === pair);
}

function choose(pair) {
  Object.assign(filter, { pair, shown: PAGE });
  show();
}

function pairButton(pair, text) {
  const title = `${describe(pair)}: ${pair.count}`;
  const button = element("button", { title }, text);
  button.onclick = () => {
    choose(filter.pair === pair ? null : pair);
    const below = byId("filters").getBoundingClientRect().top > innerHeight - 200;
    if (below) byId("filters").scrollIntoView({ block: "center" });
  };
  cellButtons.push([button, pair]);
  return button;
}

function drawMatrix() {
  const pairs = counts.map((row, i) => row.map((count, j) => ({ label: labels[i], predicted: labels[j], count })));
  const wrong = pairs.flat().filter((pair) => pair.count && pair.label !== pair.predicted);
  wrong.sort((first, second) => second.count - first.count);
  const dense = labels.length > 20;
  const heading = (label, scope) => element("th", { scope, title: label }, element("div", {}, label));

  function cell(pair) {
    if (!pair.count) return element("td", {});
    if (pair.label === pair.predicted) {
      return element("td", { className: "right", title: `${pair.label}: ${pair.count} right` }, dense ? "" : pair.count);
    }
    const node = element("td", {}, pairButton(pair, pair.count));
    node.style.background = `rgb(213 94 0 / ${0.12 + 0.6 * (pair.count / wrong[0].count) ** 0.7})`;
    return node;
  }

  byId("matrix").classList.toggle("dense", dense);
  byId("matrix").classList.toggle("turned", labels.join("").length > 80 || dense);
  byId("matrix").append(
    element("tr", {}, element("th", {}), ...labels.map((label) => heading(label, "col"))),
    ...pairs.map((row, i) => element("tr", {}, heading(labels[i], "row"), ...row.map(cell))),
  );
  if (dense) {
    const button = (pair) => pairButton(pair, `${pair.label} → ${pair.predicted} (${pair.count})`);
    byId("commonest").append("The commonest: ", ...wrong.slice(0, 8).map(button));
  }
}

function drawByLabel() {
  const cell = (pair) => element("td", {}, pair.count ? pairButton(pair, pair.count) : "0");
  const rows = labels.map((about, i) => {
    const cells = counts[i].map((count, column) => cell({ about, has: column === 0, count }));
    return element("tr", {}, element("th", { scope: "row" }, about), ...cells);
  });
  byId("by-label").tBodies[0].append(...rows);
}

const surest = mistakes.slice(0, 10).filter((mistake) => mistake.sure >= 0.8);
byId("surest").tBodies[0].append(...surest.map(row));
if (!surest.length) byId("surest").replaceWith(element("p", { className: "note" }, "There are none."));
byId("search").oninput = () => choose(filter.pair);
byId("clear").onclick = () => {
  byId("search").value = "";
  choose(null);
};
byId("more").onclick = () => {
  filter.shown += 4 * PAGE;
  show();
};
(severalLabels ? drawByLabel : drawMatrix)();
show();
