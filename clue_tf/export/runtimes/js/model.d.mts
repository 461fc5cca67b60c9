/** What `predict` gives: one label, or a list of them if a text can have several. */
export type Answer = string;

/** The classes, in the order of `predictProba`. */
export const labels: readonly string[];

/** The text's label or, if a text can have several, its labels with the likeliest first. */
export function predict(text: string): Answer;

/** The probability of each of `labels`. */
export function predictProba(text: string): number[];

/** Why an answer may be poor: the model knows no word of the text, or did not read its end. */
export function notes(text: string): string[];

/** The tokens that the model reads. */
export function tokenize(text: string): string[];
