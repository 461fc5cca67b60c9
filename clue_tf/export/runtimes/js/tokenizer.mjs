// clue_tf's tokenizer. The steps are numbered as in its docs/reference/tokenizer.md.

const ENTITY = /&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[Xx][0-9A-Fa-f]{1,6});/g;
const INVISIBLE = /(?!\u200b)\p{Default_Ignorable_Code_Point}/gu;
const LONG_RUN_OF_MARKS = /([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+/gu;
const OPTIONAL_MARKS =
  /[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u0610-\u061a\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed]/g;
const LINK = /(?<![\p{L}\p{N}_])(?:https?:\/\/|www\.)[!#-;=?-~]+/gu;
const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{Script=${script}}`)
  .join("");
const LETTER = `(?![${UNSPACED}\\u30fc])[\\p{L}\\p{N}]`;
const WORD =
  "<url>|\\p{Nd}+(?:[.,]\\p{Nd}+)+" + `|${LETTER}(?:${LETTER}|\\p{M})*|[\\p{L}\\p{N}]\\p{M}*`;

/**
 * @typedef {object} TokenizerSettings
 * @property {number} version
 * @property {boolean} maskNumbers
 * @property {boolean} keepPunctuation
 * @property {string[]} stopWords
 * @property {number} maxLength
 * @property {string} entities HTML's named entities, as `namedEntities` reads them
 * @property {Record<number, string>} renumbered Numeric entities that mean another character
 */

/** @param {TokenizerSettings} settings */
export function createTokenizer(settings) {
  const token = new RegExp(settings.keepPunctuation ? `${WORD}|[\\p{P}\\p{S}]` : WORD, "gu");
  const stopWords = new Set(settings.stopWords);
  const names = namedEntities(settings.entities);

  /** @param {string} text */
  return (text) => {
    if (typeof text !== "string") throw new TypeError("Expected one text, as a string.");
    text = normalised(text.replace(ENTITY, (each) => decoded(each, names, settings.renumbered)));
    if (settings.version > 1) text = text.replace(OPTIONAL_MARKS, ""); // 5
    text = text.replace(/<br ?\/?>/g, " ").replace(LINK, "<url>"); // 6 and 7
    const tokens = [];
    for (let [word] of text.matchAll(token)) {
      if (settings.maskNumbers && /^\p{Nd}[\p{Nd}.,]*$/u.test(word)) word = "<num>"; // 9
      if (!stopWords.has(word) && tokens.push(word) === settings.maxLength) break; // 10
    }
    return tokens;
  };
}

/**
 * Steps 2 to 4.
 * @param {string} text
 */
function normalised(text) {
  if (/^[\0-\x7f]*$/.test(text)) return text.toLowerCase();
  const visible = text.replace(INVISIBLE, "").replace(LONG_RUN_OF_MARKS, "$1");
  return visible
    .normalize("NFKC")
    .replace(/[A-Z]|[^\0-\x7f]/gu, folded)
    .normalize("NFKC")
    .replace(/[\u2018-\u201b]/g, "'")
    .replace(/[\u201c-\u201f]/g, '"')
    .replace(/[\u2010\u2012-\u2015\u2212]/g, "-");
}

/**
 * JavaScript has no case folding, but it differs from these mappings only for two scripts' letters.
 * @param {string} character
 */
function folded(character) {
  if (character === "\u0131") return character;
  const upper = character.toLowerCase().toUpperCase();
  return /\p{Script=Cherokee}/u.test(upper) ? upper : upper.toLowerCase();
}

/**
 * Each entry has the rise of its code point unless that is 1, any second code point after a plus,
 * and its names. One that ends in ! also counts without its semicolon.
 * @param {string} table
 */
function namedEntities(table) {
  /** @type {Map<string, string>} */
  const names = new Map();
  let code = 0;
  for (const [, rise, second, spellings] of table.matchAll(/(\d*)(\+\d+)?([^,]+),?/g)) {
    code += Number(rise || 1);
    const text = String.fromCodePoint(code, ...(second ? [Number(second)] : []));
    for (const name of spellings.split(" ")) {
      names.set(`${name.replace("!", "")};`, text);
      if (name.endsWith("!")) names.set(name.slice(0, -1), text);
    }
  }
  return names;
}

/**
 * Step 1, as HTML has it.
 * @param {string} entity
 * @param {Map<string, string>} names
 * @param {Record<number, string>} renumbered
 */
function decoded(entity, names, renumbered) {
  if (entity[1] === "#") {
    const code = Number(`0${entity.slice(2, -1)}`);
    if (code in renumbered) return renumbered[code];
    return code > 0x10ffff || (code >= 0xd800 && code < 0xe000)
      ? "\ufffd"
      : String.fromCodePoint(code);
  }
  for (let end = entity.length; end > 2; end--) {
    const text = names.get(entity.slice(1, end));
    if (text) return text + entity.slice(end);
  }
  return entity;
}
