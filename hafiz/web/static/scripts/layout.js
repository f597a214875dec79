// Parts that the memory and admin pages share.

import { button, h } from "./dom.js";
import { number, t } from "./i18n.js";

const PAGE = 50;

export const heading = (title, count) =>
  h("h2", {}, title, count > 0 && h("span.count", {}, number(count)));

/** A list that draws its rows a page at a time. */
export function longList(items, row, list = h("ul.rows"), frame = list) {
  const more = button(t("more"), extend, "quiet");
  function extend() {
    list.append(...items.slice(list.children.length, list.children.length + PAGE).map(row));
    more.hidden = list.children.length === items.length;
  }
  extend();
  return [frame, more];
}
