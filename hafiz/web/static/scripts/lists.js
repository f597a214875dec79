// Lists that change while they are read. A row that is the same stays the same element, and so
// keeps its place, its focus and whatever is open in it.

import { button, fill, h } from "./dom.js";
import { number, t } from "./i18n.js";
import { isolated, paragraphs } from "./text.js";

const PAGE = 50;
const FOLD = { characters: 500, lines: 8 };

/** A function from items to their elements, which builds only those that are new or changed. */
export function reusing(build) {
  let known = new Map();
  return (items) => {
    const before = known;
    known = new Map();
    return items.map((item) => {
      let key = JSON.stringify(item);
      while (known.has(key)) key += " again";
      return known.set(key, before.get(key) ?? build(item)).get(key);
    });
  };
}

/** Like `fill`, but children that stay are not touched. The focus goes to what replaces its row. */
export function arrange(parent, ...children) {
  const wanted = children.flat(Infinity).filter(Boolean);
  const focused = document.activeElement;
  const at = [...parent.children].findIndex((child) => child.contains(focused));
  for (const child of [...parent.children]) if (!wanted.includes(child)) child.remove();
  for (const [n, child] of wanted.entries())
    if (parent.children[n] !== child) parent.insertBefore(child, parent.children[n] ?? null);
  if (at < 0 || parent.contains(document.activeElement)) return;
  const controls = [
    ...((wanted[at] ?? wanted.at(-1))?.querySelectorAll("a, button, textarea") ?? []),
  ];
  const alike = controls.find((each) => each.ariaLabel === focused.ariaLabel);
  (alike ?? controls[0] ?? parent.closest("[tabindex]"))?.focus({ preventScroll: true });
}

/**
 * A titled list that `show(items)` fills a page at a time. While empty it says `none`, or hides.
 * If the server makes the pages, `fetchMore(size)` is called for a longer list, and `show` is also
 * told whether there are `more`, and their `total` if that is known.
 */
export function listSection(title, row, { none, fetchMore, list = h("ul.rows"), frame = list } = {}) {
  const rows = reusing(row);
  const count = h("span.count");
  const empty = h("p.empty", {}, none);
  const showMore = () =>
    fetchMore ? fetchMore(all.length + PAGE) : ((shown += PAGE), section.show(all));
  const more = button(t("more"), showMore, "quiet");
  const section = h("section", { hidden: true }, h("h2", {}, title, count), frame, empty, more);
  let [all, shown] = [[], fetchMore ? Infinity : PAGE];
  section.show = (items, rest = { total: items.length, more: items.length > shown }) => {
    all = items;
    arrange(list, rows(all.slice(0, shown)));
    fill(count, rest.total && number(rest.total));
    [frame.hidden, empty.hidden] = [!all.length, all.length > 0];
    [section.hidden, more.hidden] = [!all.length && !none, !rest.more];
    return section;
  };
  return section;
}

/** `element`, which shows `text`. If that is long, only its beginning shows until more is asked for. */
export function folded(text, element = paragraphs(text)) {
  if (text.length <= FOLD.characters && text.split("\n").length <= FOLD.lines) return element;
  const toggle = button("", () => fold(toggle.ariaExpanded === "true"), "inline.unfold");
  function fold(closed) {
    element.classList.toggle("folded", closed);
    fill(toggle, t(closed ? "unfold" : "fold")).ariaExpanded = !closed;
  }
  fold(true);
  return [element, toggle];
}

/** The sections of a list whose names are known only once it is read. Each is built once. */
export function sectionsByName(build) {
  const built = new Map();
  return (name) => built.get(name) ?? built.set(name, build(name)).get(name);
}

export const quoted = (text) => h("blockquote", {}, folded(text));

/** The text of a row. */
export const said = (text) => folded(text, h("p.said", {}, isolated(text)));
