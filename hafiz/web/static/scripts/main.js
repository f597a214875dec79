// Start here. Signs in, draws the frame, and shows the view that the address names.

import { adminPage } from "./admin.js";
import { chatPage } from "./chat.js";
import { checkSent } from "./conversation.js";
import { button, clearOverlays, fill, h, iconButton, problemView } from "./dom.js";
import { loadLanguage, t } from "./i18n.js";
import { memoryPage } from "./memory.js";
import { applyTheme } from "./preferences.js";
import { problemOf } from "./problems.js";
import { projectIn } from "./projects.js";
import { mayReview, watchReviews } from "./reviews.js";
import { sidebar } from "./sidebar.js";
import { signIn } from "./signin.js";

const app = document.getElementById("app");
let running = new AbortController();

async function start() {
  running.abort();
  const { signal } = (running = new AbortController());
  clearOverlays();
  try {
    const session = await signIn(app);
    if (!signal.aborted) frame(session, signal);
  } catch (error) {
    fill(
      app,
      h("main.gate", {}, problemView(problemOf(error)), button(t("retry"), start, "primary")),
    );
  }
}

function frame(session, signal) {
  const main = h("main", { tabindex: -1 });
  const menu = iconButton("menu", t("menu"), () => drawer(true), { "aria-expanded": false });
  const title = h("span.title", {}, t("name"));
  const bar = h("header.bar", {}, menu, title, iconButton("add", t("chat.new"), newConversation));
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
    clearOverlays();
    const [, name, part] = location.hash.split("/");
    const mayAdminister = session.admin || mayReview(session);
    const page = { memory: memoryPage, admin: mayAdminister && adminPage }[name] || chatPage;
    const [id, project] = name === "p" ? [undefined, projectIn(part ?? "")] : [part || undefined];
    fill(main, page(session, id, AbortSignal.any([signal, viewing.signal]), project));
    main.focus(); // The keyboard goes on from the new view, and not through the rest of the sidebar.
  }

  function onkeydown(event) {
    if (event.key === "Escape") drawer(false);
    // By the key's place, since an Arabic or Persian keyboard has no O.
    if (event.code === "KeyO" && event.shiftKey && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      newConversation();
    }
  }

  nav.addEventListener("click", (event) => event.target.closest("a") && drawer(false));
  addEventListener("keydown", onkeydown, { signal });
  matchMedia("(min-width: 48rem)").addEventListener("change", () => drawer(false), { signal });
  addEventListener("hashchange", show, { signal });
  addEventListener("signedout", start, { signal });
  fill(app, shell);
  show();
  checkSent();
  if (mayReview(session)) watchReviews(signal);
}

const newConversation = () => (location.hash = "#/");

// Another tab or device may have changed things meanwhile, so each view reads them again.
const returned = () => document.hidden || dispatchEvent(new Event("returned"));
document.addEventListener("visibilitychange", returned);
addEventListener("focus", returned);
addEventListener("online", returned);

// A browser would leave the page to open a file that is dropped beside its target.
for (const name of ["dragover", "drop"])
  addEventListener(
    name,
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );

applyTheme();
addEventListener("languagechosen", start);
await loadLanguage();
start();
