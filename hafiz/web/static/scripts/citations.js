// The marks in a reply, its list of sources, and the passage that each opens.

import { dialog, h, icon } from "./dom.js";
import { date, number, t } from "./i18n.js";
import { isolated, markdown } from "./text.js";

/** In a draft there is no citation yet, so the mark opens nothing. */
export function citationMark(n, citation) {
  // The brackets are not drawn, but they are copied with the text.
  const label = [h("span.bracket", {}, "["), number(n), h("span.bracket", {}, "]")];
  if (!citation) return h("span.mark", { dir: "ltr" }, label);
  const name = t("citation.open", { n, source: citation.source });
  return h(
    "button.mark",
    { type: "button", dir: "ltr", title: name, "aria-label": name, onclick: () => open(citation) },
    label,
  );
}

export function sourceList(citations) {
  const item = (citation) =>
    h(
      "button.source",
      { type: "button", onclick: () => open(citation) },
      h("span.mark", {}, number(citation.n)),
      isolated(citation.source),
      citation.page && h("span.where", {}, t("citation.page", { page: citation.page })),
      citation.heading && h("span.where", {}, isolated(citation.heading.split(" › ").at(-1))),
    );
  return (
    citations.length &&
    h(
      "div.sources",
      { role: "group", "aria-label": t("citation.sources") },
      citations.toSorted((a, b) => a.n - b.n).map(item),
    )
  );
}

function open({ source, heading, page, date: day, body, text }) {
  const place = [
    heading && isolated(heading),
    page && t("citation.page", { page }),
    day && date(day),
  ];
  dialog(
    [icon("file"), isolated(source)],
    h(
      "p.facts",
      {},
      place.filter(Boolean).map((each) => h("span", {}, each)),
    ),
    h("blockquote.passage", {}, markdown(body ?? [{ tag: "p", children: [text] }])),
  );
}
