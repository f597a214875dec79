// Start here. Signs in, draws the frame, and shows the view that the address names.

import { adminPage } from "./admin.js";
import { chatPage } from "./chat.js";
import { button, fill, h, iconButton } from "./dom.js";
import { loadLanguage, t } from "./i18n.js";
import { memoryPage } from "./memory.js";
import { applyTheme } from "./preferences.js";
import { sidebar } from "./sidebar.js";
import { signIn } from "./signin.js";

const app = document.getElementById("app");
let running = new AbortController();

async function start() {
  running.abort();
  const { signal } = (running = new AbortController());
  try {
    frame(await signIn(app), signal);
  } catch (error) {
    fill(
      app,
      h(
        "main.gate",
        {},
        h("p", { dir: "auto" }, error.message),
        button(t("retry"), start, "primary"),
      ),
    );
  }
}

function frame(session, signal) {
  const main = h("main", { tabindex: -1 });
  const menu = iconButton("menu", t("menu"), () => drawer(true), { "aria-expanded": false });
  const title = h("span.title", {}, t("name"));
  const bar = h(
    "header.bar",
    {},
    menu,
    title,
    iconButton("add", t("chat.new"), () => (location.hash = "#/")),
  );
  const nav = sidebar(session, signal);
  const content = h("div.content", {}, bar, main);
  const shell = h("div.shell", {}, nav, h("div.scrim", { onclick: () => drawer(false) }), content);
  let viewing = new AbortController();

  /** On a phone, the sidebar slides over the page. */
  function drawer(open) {
    const was = shell.classList.contains("open");
    shell.classList.toggle("open", (menu.ariaExpanded = content.inert = open));
    if (open !== was) (open ? nav.querySelector("a") : menu).focus();
  }

  function show() {
    viewing.abort();
    viewing = new AbortController();
    drawer(false);
    const [, name, part] = location.hash.split("/");
    const page = { memory: memoryPage, admin: session.admin && adminPage }[name] || chatPage;
    fill(main, page(session, part, AbortSignal.any([signal, viewing.signal])));
    main.focus(); // The keyboard goes on from the new view, and not through the rest of the sidebar.
  }

  nav.addEventListener("click", (event) => event.target.closest("a") && drawer(false));
  addEventListener("keydown", (event) => event.key === "Escape" && drawer(false), { signal });
  matchMedia("(min-width: 48rem)").addEventListener("change", () => drawer(false), { signal });
  addEventListener("hashchange", show, { signal });
  addEventListener("signedout", start, { signal });
  fill(app, shell);
  show();
}

applyTheme();
addEventListener("languagechosen", start);
await loadLanguage();
start();
