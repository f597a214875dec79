// Language and theme. Both follow the browser until the user chooses.

import { h, iconButton } from "./dom.js";
import { currentLanguage, LANGUAGES, loadLanguage, t } from "./i18n.js";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("hafiz.theme") ?? "";
}

/** Choosing the system's own theme goes back to following it. */
function switchTheme() {
  if (localStorage.getItem("hafiz.theme") === other(system()))
    localStorage.removeItem("hafiz.theme");
  else localStorage.setItem("hafiz.theme", other(system()));
  applyTheme();
}

const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
const other = (theme) => (theme === "dark" ? "light" : "dark");

async function chooseLanguage(event) {
  await loadLanguage(event.target.value);
  dispatchEvent(new Event("languagechosen"));
}

export function preferences(...more) {
  const choices = Object.entries(LANGUAGES).map(([code, { name }]) =>
    h("option", { value: code, lang: code, selected: code === currentLanguage() }, name),
  );
  const select = h("select", { "aria-label": t("language"), onchange: chooseLanguage }, choices);
  return h("div.preferences", {}, select, iconButton("theme", t("theme"), switchTheme), more);
}
