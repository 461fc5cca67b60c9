// The encodings of a .clue file's arrays, as in clue_tf's docs/reference/file-format.md.

/** @typedef {[encoding: string, count: number, base64: string]} Encoded */

/** @param {Encoded} encoded */
export function decodedArray([encoding, count, base64]) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const view = new DataView(bytes.buffer);
  const bits = Number(encoding.replace(/\D/g, ""));

  if (encoding === "ascending") {
    const lowBits = bytes[0];
    const numbers = unpacked(bytes.subarray(1), count, lowBits);
    const high = bytes.subarray(1 + Math.ceil((count * lowBits) / 8));
    for (let found = 0, bit = 0; found < count; bit++) {
      if ((high[bit >>> 3] >> (bit & 7)) & 1) numbers[found] += (bit - found++) * 2 ** lowBits;
    }
    return numbers;
  }
  if (encoding === "float32") {
    return Float64Array.from({ length: count }, (_, at) => view.getFloat32(4 * at, true));
  }
  if (encoding.startsWith("uint")) return unpacked(bytes, count, bits);
  const [lowest, step] = [view.getFloat32(0, true), view.getFloat32(4, true)];
  return unpacked(bytes.subarray(8), count, bits).map((level) => lowest + step * level);
}

/**
 * @param {Uint8Array} bytes
 * @param {number} count
 * @param {number} bits
 */
function unpacked(bytes, count, bits) {
  const numbers = new Float64Array(count);
  const limit = 2 ** bits;
  for (let at = 0, next = 0, held = 0, scale = 1; at < count; at++) {
    for (; scale < limit; scale *= 256) held += bytes[next++] * scale;
    numbers[at] = held % limit;
    held = Math.floor(held / limit);
    scale /= limit;
  }
  return numbers;
}
