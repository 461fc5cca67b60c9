// What every page's script uses. Users' texts and labels only ever become text nodes.

/** @typedef {string | [string, number]} Piece A part of a text, with its score if it has one. */

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

/**
 * @param {string} tag
 * @param {object} properties
 * @param {...(Node | string)} children
 * @returns {any}
 */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @type {(count: number, noun: string, plural?: string) => string} */
export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** @type {(share: number, digits?: number) => string} */
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

/**
 * A label whose direction leaves its surroundings alone. It may wrap after an underscore.
 * @param {string} label
 */
export const labelled = (label) =>
  element("bdi", {}, ...label.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]));

/** @type {(labels: string[]) => (Node | string)[]} */
export const listed = (labels) => labels.flatMap((label) => [", ", labelled(label)]).slice(1);

/**
 * A text whose words are shaded by their scores. Touching a word shows its score.
 * @param {Piece[]} pieces
 */
export function scoredWords(pieces) {
  // Scores well under 1 stay pale, even if there is no larger one.
  const largest = Math.max(1, ...pieces.map((piece) => (Array.isArray(piece) ? Math.abs(piece[1]) : 0)));
  return pieces.map((piece) => {
    if (!Array.isArray(piece)) return piece;
    const [text, score] = piece;
    const word = element("span", { className: "word", title: `${score < 0 ? "" : "+"}${score.toFixed(2)}` }, text);
    const strength = Math.abs(score) / largest;
    if (strength > 0.1) word.classList.add(score > 0 ? "for" : "against");
    word.style.setProperty("--strength", strength);
    word.onclick = () => word.classList.toggle("scored");
    return word;
  });
}
