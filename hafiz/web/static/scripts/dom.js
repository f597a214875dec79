// Building elements. Strings only ever become text nodes, so nothing is parsed as HTML.

import { t } from "./i18n.js";
import { ICONS } from "./icons.js";
import { explain, isVague, problemOf } from "./problems.js";

const STEADY_MS = 800;

/** An element, as in h("p.note", { onclick, title }, "text", child). Empty children are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), reporting(value));
    else if (name === "value") element.value = value;
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Wrap an action, so that its failure is shown and not lost in the console. */
export function reporting(action) {
  return async (...values) => {
    try {
      return await action(...values);
    } catch (error) {
      // After a 401 the sign-in screen says why.
      if (error.name !== "AbortError" && error.problem?.status !== 401) toast(problemOf(error));
    }
  };
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export const logo = () => h("img.logo", { src: "chat/static/logo.svg", alt: "" });

export const button = (label, onclick, kind = "plain", glyph) =>
  h(`button.button.${kind}`, { type: "button", onclick }, glyph && icon(glyph), label);

export const iconButton = (glyph, label, onclick, attributes = {}) =>
  h(
    "button.icon-button",
    { type: "button", title: label, "aria-label": label, onclick, ...attributes },
    icon(glyph),
  );

/** A form that takes no second submission while the first is under way, and shows its failure. */
export function form(selector, submit, ...children) {
  const element = h(`form${selector}`, { onsubmit }, children);
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    element.querySelector(":scope > .problem")?.remove();
    try {
      await submit(event);
    } catch (error) {
      if (!element.isConnected) throw error;
      element.append(problemView(problemOf(error)));
    } finally {
      element.ariaBusy = null;
    }
  }
  return element;
}

/**
 * Take no click on an element's buttons until `until` settles or, without it, for a moment. That
 * is for one that has just come under the pointer, where a click was meant for something else.
 */
export function steady(element, until = new Promise((go) => setTimeout(go, STEADY_MS))) {
  const hold = (change) => {
    element.holds = (element.holds ?? 0) + change;
    for (const each of element.querySelectorAll(".buttons button"))
      each.ariaDisabled = element.holds > 0 || null;
  };
  const swallow = (event) => {
    if (event.type === "click" && !event.target.closest(".buttons button")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  const held = new AbortController();
  for (const name of ["click", "submit"])
    element.addEventListener(name, swallow, { capture: true, signal: held.signal });
  hold(1);
  return until.finally(() => (held.abort(), hold(-1)));
}

/** What went wrong, with the server's own words, which are folded away if they add little. */
export const explained = (problem) =>
  h(
    "div.grow",
    {},
    h("p", {}, explain(problem)),
    problem.detail &&
      h(
        "details",
        { open: isVague(problem) },
        h("summary", {}, t("error.detail")),
        h("p", { dir: "auto" }, problem.detail),
      ),
  );

export const problemView = (problem, dismiss) =>
  h(
    "div.problem",
    { role: "alert" },
    icon("info"),
    explained(problem),
    dismiss && iconButton("close", t("close"), dismiss),
  );

/** A passing note, or a problem, which stays until it is closed or `clearToasts` is called. */
export function toast(message) {
  const passes = typeof message === "string";
  const note = h(
    "div.toast",
    {},
    passes ? h("p", {}, message) : explained(message),
    iconButton("close", t("close"), () => note.remove()),
  );
  const toasts = document.getElementById("toasts");
  for (const each of [...toasts.children]) if (each.textContent === note.textContent) each.remove();
  toasts.append(note);
  if (passes) setTimeout(() => note.remove(), 5_000);
  else if (message.status === 0) addEventListener("reached", () => note.remove(), { once: true });
}

/** The user is trying again, so what went wrong before is past. */
export const clearToasts = () => fill(document.getElementById("toasts"));

/** The browser's history keeps titles after a sign-out, so none may hold a user's words. */
export const setTitle = (title) => (document.title = title ? `${title} – ${t("name")}` : t("name"));

/** Take away all that is shown or announced outside the view itself. */
export function clearOverlays() {
  for (const each of document.querySelectorAll("dialog, .toast")) each.remove();
  announce();
  setTitle();
}

/** Tell a screen reader. */
export const announce = (message) => fill(document.getElementById("announcer"), message);

/** A modal dialog. It closes on Escape or a click outside it, and gives the focus back. */
export function dialog(title, ...children) {
  const header = h(
    "header",
    {},
    h("h2", {}, title),
    iconButton("close", t("close"), () => element.close()),
  );
  const element = h(
    "dialog",
    {
      "aria-label": header.firstChild.textContent,
      onclose: () => element.remove(),
      onmousedown: (event) => event.target === element && element.close(),
    },
    h("div.sheet", {}, header, children),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** Ask before something that cannot be undone. */
export function confirmed(title, detail, label) {
  return new Promise((resolve) => {
    const cancel = button(t("cancel"), () => element.close());
    const buttons = h(
      "div.buttons",
      {},
      cancel,
      button(label, () => element.close("yes"), "danger"),
    );
    const element = dialog(title, detail, buttons);
    element.addEventListener("close", () => resolve(element.returnValue === "yes"));
    cancel.focus();
  });
}

export const loading = () => h("p.empty", {}, h("span.spinner"), t("loading"));
