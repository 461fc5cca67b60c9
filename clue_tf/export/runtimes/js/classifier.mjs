// The n-gram models of clue_tf's docs/reference/file-format.md.

import { decodedArray } from "./arrays.mjs";
import { createTokenizer } from "./tokenizer.mjs";

/**
 * @typedef {object} Confidence
 * @property {number} factor
 * @property {number[]} link
 * @property {number[]} shifts
 * @property {number[]} thresholds
 * @property {number[]} decisionWeights With skewed classes, these favour the rare ones
 */

/**
 * @typedef {object} Model
 * @property {string[]} labels
 * @property {boolean} multiLabel
 * @property {import("./tokenizer.mjs").TokenizerSettings} tokenizer
 * @property {number} buckets
 * @property {number} window
 * @property {number} width The numbers in a row of `weights` or `clusters`
 * @property {boolean} cosine Whether rows are vectors, which a cosine transform turns into scores
 * @property {Confidence} confidence
 * @property {Record<string, import("./arrays.mjs").Encoded>} arrays
 */

const UTF8 = new TextEncoder();
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

/** @param {Model} model */
export function createClassifier(model) {
  const { labels, confidence } = model;
  const tokenize = createTokenizer(model.tokenizer);
  const oneMore = createTokenizer({ ...model.tokenizer, maxLength: model.tokenizer.maxLength + 1 });
  const arrays = Object.fromEntries(
    Object.entries(model.arrays).map(([name, encoded]) => [name, decodedArray(encoded)]),
  );
  const addRow = arrays.cells ? sparseRows(arrays, model.width) : denseRows(arrays, model.width);

  /** @param {string} text */
  function predictProba(text) {
    const sum = new Float64Array(model.width);
    for (const [key, weight] of features(tokenize(text), model, arrays)) addRow(sum, key, weight);
    const { factor, link, shifts } = confidence;
    const scores = labels.map((_, label) => {
      let score = arrays.bias[label];
      score += model.cosine ? transformed(sum, label, labels.length) : sum[label];
      if (link.length) score = Math.asinh((score - link[0]) / link[1]);
      return factor * score + (shifts[label] ?? 0);
    });
    if (model.multiLabel) return scores.map((score) => 1 / (1 + Math.exp(-score)));
    const highest = Math.max(...scores);
    const odds = scores.map((score) => Math.exp(score - highest));
    const total = odds.reduce((first, second) => first + second);
    return odds.map((each) => each / total);
  }

  /** @param {string} text */
  function predict(text) {
    const probabilities = predictProba(text);
    if (!model.multiLabel) {
      const { decisionWeights } = confidence;
      const weighted = probabilities.map((each, label) => each * (decisionWeights[label] ?? 1));
      return labels[weighted.indexOf(Math.max(...weighted))];
    }
    return [...labels.keys()]
      .filter((label) => probabilities[label] >= confidence.thresholds[label])
      .sort((first, second) => probabilities[second] - probabilities[first])
      .map((label) => labels[label]);
  }

  /** @param {string} text */
  function notes(text) {
    const tokens = tokenize(text);
    const isKnown = (/** @type {string} */ token) =>
      /^[\p{L}\p{N}\p{So}]/u.test(token) && placeOf(arrays.keys, bucketOf(hashed(token), model.buckets)) >= 0;
    const { maxLength } = model.tokenizer;
    const isCut = tokens.length === maxLength && oneMore(text).length > maxLength;
    return [...(tokens.some(isKnown) ? [] : ["no known word"]), ...(isCut ? ["text was cut"] : [])];
  }

  return { labels: Object.freeze([...labels]), notes, predict, predictProba, tokenize };
}

/**
 * Each key of the text, by its place, and its weight.
 * @param {string[]} tokens
 * @param {Model} model
 * @param {Record<string, Float64Array>} arrays
 */
function features(tokens, { buckets, window }, { keys, idf }) {
  /** @type {Map<number, number>} */
  const counts = new Map();
  /** @type {number[]} */
  const stems = [];
  let previous = 0;
  tokens.forEach((token, place) => {
    const word = hashed(token);
    const hashes = [word, mixed(3 * previous + word)];
    previous = word;
    if (!idf) {
      stems.push(hashed(`${[...token.slice(0, 8)].slice(0, 4).join("")} `));
      hashes.push(stems[place]);
      for (let back = 1; back <= window; back++) {
        hashes.push(mixed((stems[place - back] ?? 0) + stems[place]));
      }
    }
    const emphasis = idf ? 1 : 1 + 2 * Math.exp(-place / 15);
    for (const hash of hashes) {
      const key = placeOf(keys, bucketOf(hash, buckets));
      if (key >= 0) counts.set(key, (counts.get(key) ?? 0) + emphasis);
    }
  });
  const weights = [...counts].map(([key, n]) => [key, (1 + Math.log(n)) * (idf ? idf[key] : 1)]);
  const squares = idf ? weights.reduce((sum, [, each]) => sum + each * each, 0) : tokens.length;
  return weights.map(([key, weight]) => [key, weight / Math.sqrt(squares)]);
}

/** @typedef {(sum: Float64Array, key: number, weight: number) => void} AddRow */

/**
 * @param {Record<string, Float64Array>} arrays
 * @param {number} width
 * @returns {AddRow}
 */
function denseRows({ weights, clusters, pointers }, width) {
  const shared = clusters ? clusters.length / width : 0;
  let own = shared;
  const rows = pointers?.map((pointer) => (pointer < shared ? pointer : own++));
  return (sum, key, weight) => {
    const row = rows ? rows[key] : key;
    const [values, start] = row < shared ? [clusters, row] : [weights, row - shared];
    for (let at = 0; at < width; at++) sum[at] += weight * values[start * width + at];
  };
}

/**
 * @param {Record<string, Float64Array>} arrays
 * @param {number} width
 * @returns {AddRow}
 */
function sparseRows({ weights, cells }, width) {
  return (sum, key, weight) => {
    for (let at = firstFrom(cells, key * width); cells[at] < (key + 1) * width; at++) {
      sum[cells[at] % width] += weight * weights[at];
    }
  };
}

/**
 * @param {Float64Array} vector It lacks its first number where the classes compete.
 * @param {number} label
 * @param {number} classes
 */
function transformed(vector, label, classes) {
  return vector.reduce((score, value, at) => {
    const row = at + classes - vector.length;
    const angle = (Math.PI * row * (label + 0.5)) / classes;
    return score + value * Math.cos(angle) * Math.sqrt((row ? 2 : 1) / classes);
  }, 0);
}

/** @param {string} text */
function hashed(text) {
  let crc = -1;
  for (const byte of UTF8.encode(text)) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ byte) & 255];
  return mixed(~crc);
}

/** @param {number} value */
function mixed(value) {
  return Math.imul(value ^ (value >>> 15), 0x9e3779b1) >>> 0;
}

/**
 * In two halves, since the product has more bits than a number holds.
 * @param {number} hash
 * @param {number} buckets
 */
function bucketOf(hash, buckets) {
  const low = Math.floor(((hash & 0xffff) * buckets) / 65536);
  return Math.floor(((hash >>> 16) * buckets + low) / 65536);
}

/**
 * @param {Float64Array} keys
 * @param {number} bucket
 */
function placeOf(keys, bucket) {
  const place = firstFrom(keys, bucket);
  return keys[place] === bucket ? place : -1;
}

/**
 * @param {Float64Array} ascending
 * @param {number} wanted
 */
function firstFrom(ascending, wanted) {
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (ascending[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}
