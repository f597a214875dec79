// What went wrong, in the user's language and terms. The server's own words are only the `detail`.

import { isKnown, t } from "./i18n.js";

// A graph's refusals all have the code Refused, so those that a user can act on go by their words.
const WORDINGS = {
  expired: /ExpiredSignature/,
  blocked: /^This user is blocked/,
  noImages: /cannot see images/,
  tooLong: /characters and the limit is (?<limit>[\d,]+)/,
  longMemory: /^A memory needs from 1 to (?<limit>[\d,]+)/,
  secret: /^Not saved: keys/,
  conflict: /^Conflict: /,
  tooManyFiles: /^A turn takes (?<images>\d+) images and (?<limit>[\d,]+)/,
  closed: /^The collection .* is limited/,
  noCollection: /^There is no collection/,
  spelling: /^Readers are set for '(?<name>.+?)'/,
  wrongMark: /^The edit cites (?<mark>\[\d+\])/,
  unratable: /^That reply cannot be rated/,
  decided: /^This review is no longer open/,
  wrongArgument: /^The tool does not take (?<name>[^:]+)/,
  memoryFull: /^Memory is full: .*? up to (?<limit>[\d,]+)/,
  dailyLimit: /^You have sent (?<limit>[\d,]+) MB today/,
  storeFull: /^Your part of the store is limited to (?<limit>[\d,]+)/,
  tooManyThreads: /the limit of (?<limit>[\d,]+) threads/,
  // Any other limit that the server names.
  overCharacters: /(?:limit of|up to|at most|over) (?<limit>\d[\d,]*) characters/,
  overLimit: /(?:limit of|limited to) (?<limit>\d[\d,]*) MB/,
};
// A file reader's complaint opens with its kind.
const UNREADABLE = /^(?:Cannot read (?<name>.+?): )?(?<kind>[a-z][\w -]*)[:,]/;
const FILE_FAULTS = {
  empty: "emptyFile",
  damaged: "damagedFile",
  encrypted: "lockedFile",
  scanned: "scannedFile",
  "too large": "largeFile",
  "unsupported type": "unknownFile",
  "not UTF-8": "misencodedFile",
  "not UTF-8 text": "misencodedFile",
};
const STATUSES = {
  0: "offline",
  400: "Refused",
  401: "signedOut",
  403: "forbidden",
  404: "gone",
  409: "busy",
  413: "largeRequest",
  422: "Refused",
  429: "tooFast",
};

/** An error to throw. Its `problem` is plain data, which can be kept and explained again. */
export const failure = (problem) => Object.assign(new Error(explain(problem)), { problem });

/** The problem behind anything that was thrown. */
export const problemOf = (error) => error.problem ?? { detail: String(error) };

function read({ status, code, detail = "" }) {
  const worded = Object.keys(WORDINGS).find((name) => WORDINGS[name].test(detail));
  const unreadable = UNREADABLE.exec(detail)?.groups;
  const name = [worded, FILE_FAULTS[unreadable?.kind], code, STATUSES[status], "unknown"].find(
    (each) => isKnown(`error.${each}`),
  );
  return { name, named: WORDINGS[worded]?.exec(detail).groups, inFile: unreadable?.name };
}

/** Whether only the server's own words say what to change. */
export const isVague = (problem) =>
  ["Refused", "largeRequest", "wrongArgument"].includes(read(problem).name);

/** Whether a decision came after another's, or after the request was withdrawn. */
export const isTooLate = (problem) => read(problem).name === "decided";

/** Whether memory has no record of the reply that was asked about. */
export const isUnremembered = ({ detail = "" }) => /^Memory does not hold that reply/.test(detail);

/** Whether it is about what the user sent, and so holds for as long as they leave that as it is. */
export const isAboutInput = ({ status, code }) =>
  [400, 413, 422].includes(status) || ["Refused", "lostFile"].includes(code);

/** The problem's other fields fill in the sentence. A `file` is named before it. */
export function explain(problem) {
  const { name, named, inFile } = read(problem);
  const [sentence, file] = [t(`error.${name}`, { ...problem, ...named }), problem.file ?? inFile];
  return file ? t("error.inFile", { file, problem: sentence }) : sentence;
}
