// The interface's language. To add one, add its file to locales/ and a line here.

import { direction } from "./direction.js";

export const LANGUAGES = {
  en: { name: "English", dir: "ltr" },
  ar: { name: "العربية", dir: "rtl" },
  fa: { name: "فارسی", dir: "rtl" },
};

const wanted = [
  localStorage.getItem("hafiz.language"),
  new URLSearchParams(location.search).get("lang"),
  ...navigator.languages,
];
let language =
  wanted.map((tag) => tag?.split("-")[0]).find((code) => Object.hasOwn(LANGUAGES, code)) ?? "en";
let strings = {};

export const currentLanguage = () => language;

export async function loadLanguage(chosen) {
  if (chosen) localStorage.setItem("hafiz.language", (language = chosen));
  strings = await (await fetch(`chat/static/locales/${language}.json`)).json();
  Object.assign(document.documentElement, { lang: language, dir: LANGUAGES[language].dir });
}

export const isKnown = (key) => Object.hasOwn(strings, key);

/** A string, with each {name} filled in. Text is isolated, so a Latin file name keeps its place. */
export function t(key, values = {}) {
  const isolate = (text) => `${direction(text) === "rtl" ? "\u2067" : "\u2068"}${text}\u2069`;
  const spell = (value) => (typeof value === "number" ? number(value) : isolate(String(value)));
  return (strings[key] ?? key).replace(/\{(\w+)\}/g, (_, name) => spell(values[name]));
}

/** The browser's own region decides digits and calendar, if it is set to this language. */
const locale = () => navigator.languages.find((tag) => tag.split("-")[0] === language) ?? language;

export const number = (value) => value.toLocaleString(locale());

/** A time as its local day. A bare date, such as 2026-03-21, is the same day everywhere. */
export const date = (iso) =>
  new Date(iso).toLocaleDateString(locale(), {
    dateStyle: "medium",
    timeZone: iso.length === 10 ? "UTC" : undefined,
  });

export const time = (iso) =>
  new Date(iso).toLocaleString(locale(), { dateStyle: "medium", timeStyle: "short" });

/** How long ago, as in "5 minutes ago". */
export function ago(iso) {
  const minutes = Math.max(1, Math.floor((Date.now() - new Date(iso)) / 60_000));
  const [size, unit] =
    minutes < 60 ? [1, "minute"] : minutes < 48 * 60 ? [60, "hour"] : [24 * 60, "day"];
  return new Intl.RelativeTimeFormat(locale()).format(-Math.floor(minutes / size), unit);
}
