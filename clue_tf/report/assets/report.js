// The report's script, which follows common.js in one module.

const { mistakes, sure, labels, counts } = JSON.parse(byId("data").textContent);
const PAGE = 50;
const severalLabels = Boolean(byId("by-label"));
const named = (label) => [label].flat().join(", ");
const describe = (pair) =>
  severalLabels ? `${pair.has ? "missed" : "false alarm"} ${pair.about}` : `${pair.label} taken for ${pair.predicted}`;
const keyOf = (pair) => JSON.stringify(severalLabels ? [pair.about, pair.has] : [pair.label, pair.predicted]);
const LONGEST_SHOWN = 2000; // characters

// Lists of mistakes.

function row(mistake, headings) {
  const words = mistake.pieces ? scoredWords(mistake.pieces) : [mistake.text.slice(0, LONGEST_SHOWN)];
  const end = mistake.text.length > LONGEST_SHOWN ? " […]" : "";
  const text = element("td", { dir: "auto", className: "written" }, ...words, end);
  if (mistake.features) text.append(element("p", { className: "note" }, ...listed(mistake.features)));
  const sureness = percent(mistake.probability, 1);
  const kind = [mistake.has ? "missed " : "false alarm ", labelled(mistake.about), ` (${sureness})`];
  const [id, ...others] = [mistake.id, mistake.label, mistake.predicted].map((names) =>
    element("td", {}, ...listed([names].flat())),
  );
  others.push(element("td", {}, ...(severalLabels ? kind : [sureness])));
  const cells = [id, text, ...others];
  cells.forEach((cell, at) => (cell.dataset.heading = headings[at])); // for a narrow screen
  return element("tr", {}, ...cells);
}

function list(id, found, shown = PAGE) {
  const headings = [...byId(id).tHead.rows[0].cells].map((cell) => cell.textContent);
  byId(id).tBodies[0].replaceChildren(...found.slice(0, shown).map((mistake) => row(mistake, headings)));
  byId(`${id}-more`).hidden = found.length <= shown;
  byId(`${id}-more`).onclick = () => list(id, found, shown + 4 * PAGE);
}

function download(found) {
  const cell = (value) => {
    const text = Array.isArray(value) ? JSON.stringify(value) : String(value);
    // A leading quote keeps a spreadsheet from running the cell as a formula.
    return `"${text.replace(/^(?=\s*[=@]|\s*[-+](?!\d+(\.\d+)?$)|[\t\r])/, "'").replaceAll('"', '""')}"`;
  };
  const header = ["id", "text", "label", "predicted", ...(severalLabels ? ["about"] : []), "probability"];
  const lines = [header, ...found.map((mistake) => header.map((key) => mistake[key]))];
  const csv = new Blob(["\ufeff", ...lines.map((line) => `${line.map(cell)}\r\n`)], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(csv), download: "likely-wrong-labels.csv" }).click();
}

// The filters. The address holds them, so that Back, a reload and a shared link all agree.

// As the tokenizer does, it ignores case, width, invisible characters and Hebrew and Arabic vowels.
const normalised = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .toUpperCase()
    .replace(/[\p{Default_Ignorable_Code_Point}\u0640]|(?=\p{Mn})[\u0591-\u06ed]/gu, "")
    .replace(/[\u2018-\u201b]/g, "'")
    .replace(/[\u201c-\u201f]/g, '"')
    .replace(/[\u2010\u2012-\u2015\u2212]/g, "-")
    .replace(/\s+/g, " ");

function matches(mistake, query) {
  const { id, text, label, predicted } = mistake;
  mistake.searched ??= [id, text, named(label), named(predicted)].map(normalised);
  return mistake.searched.some((part) => part.includes(query));
}

function showAddress() {
  const address = new URLSearchParams(location.search);
  byId("search").value = address.get("q") ?? "";
  byId("pair").value = address.get("kind") ?? "";
  byId("pair").selectedIndex = Math.max(byId("pair").selectedIndex, 0);
  const [query, key] = [normalised(byId("search").value).trim(), byId("pair").value];
  const found = mistakes.filter((mistake) => (!key || keyOf(mistake) === key) && (!query || matches(mistake, query)));
  list("mistakes", found);
  const kind = key ? `: ${byId("pair").selectedOptions[0].dataset.kind}` : "";
  byId("status").textContent = counted(found.length, "mistake") + kind;
  byId("clear").hidden = !key && !query;
  for (const button of document.querySelectorAll("button[value]")) {
    button.setAttribute("aria-pressed", button.value === key);
  }
}

function filter(q, kind, { isNewStep = true } = {}) {
  const address = new URL(location);
  address.search = new URLSearchParams(Object.entries({ q, kind }).filter(([, value]) => value));
  history[isNewStep ? "pushState" : "replaceState"](null, "", address);
  showAddress();
}

// The kinds of mistake. The menu has them all, so the keyboard need not stop at every cell.

function pairButton(pair) {
  const title = `${describe(pair)}: ${pair.count}`;
  const button = element("button", { title, value: keyOf(pair), tabIndex: -1 }, pair.count);
  button.onclick = () => {
    filter("", byId("pair").value === button.value ? "" : button.value);
    const below = byId("filters").getBoundingClientRect().top > innerHeight - 200;
    if (below) byId("filters").scrollIntoView({ block: "center" });
  };
  return button;
}

function fillMenu(pairs) {
  for (const pair of pairs.sort((first, second) => second.count - first.count)) {
    const option = element("option", { value: keyOf(pair) }, `${describe(pair)} (${pair.count})`);
    option.dataset.kind = describe(pair);
    byId("pair").append(option);
  }
}

function drawMatrix() {
  const pairs = counts.map((row, i) => row.map((count, j) => ({ label: labels[i], predicted: labels[j], count })));
  const wrong = pairs.flat().filter((pair) => pair.count && pair.label !== pair.predicted);
  fillMenu(wrong);
  const dense = labels.length > 20;
  const heading = (label, scope) => element("th", { scope, title: label }, element("div", { dir: "auto" }, label));

  function cell(pair) {
    if (!pair.count) return element("td", {});
    if (pair.label === pair.predicted) {
      return element("td", { className: "right", title: `${pair.label}: ${pair.count} right` }, dense ? "" : pair.count);
    }
    const node = element("td", {}, pairButton(pair));
    node.style.background = `rgb(213 94 0 / ${0.12 + 0.6 * (pair.count / wrong[0].count) ** 0.7})`;
    return node;
  }

  byId("matrix").classList.toggle("dense", dense);
  byId("matrix").classList.toggle("turned", labels.join("").length > 80 || dense);
  byId("matrix").append(
    element("tr", {}, element("th", {}), ...labels.map((label) => heading(label, "col"))),
    ...pairs.map((row, i) => element("tr", {}, heading(labels[i], "row"), ...row.map(cell))),
  );
}

function drawByLabel() {
  const pairs = labels.map((about, i) => counts[i].map((count, column) => ({ about, has: column === 0, count })));
  fillMenu(pairs.flat().filter((pair) => pair.count));
  const cell = (pair) => element("td", {}, pair.count ? pairButton(pair) : "0");
  for (const own of pairs) {
    const heading = element("th", { scope: "row", dir: "auto" }, own[0].about);
    byId("by-label").tBodies[0].append(element("tr", {}, heading, ...own.map(cell)));
  }
}

const surest = mistakes.filter((mistake) => mistake.sure >= sure);
list("surest", surest, 10);
byId("surest-status").textContent = `There ${surest.length === 1 ? "is" : "are"} ${counted(surest.length, "such mistake")}.`;
byId("surest").hidden = byId("download").hidden = !surest.length;
byId("download").onclick = () => download(surest);

// Typing on changes the step that the first letter began.
byId("search").oninput = () =>
  filter(byId("search").value, byId("pair").value, { isNewStep: !new URLSearchParams(location.search).has("q") });
byId("pair").onchange = () => filter("", byId("pair").value);
byId("clear").onclick = () => filter("", "");
byId("all-scores").onchange = () => document.body.classList.toggle("all-scores", byId("all-scores").checked);
addEventListener("popstate", showAddress);
(severalLabels ? drawByLabel : drawMatrix)();
showAddress();
