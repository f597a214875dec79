// For admins: adding, listing and removing the documents of a collection.

import { api, graph, option } from "./api.js";
import { button, confirmed, fill, form, h, icon, iconButton } from "./dom.js";
import { date, t } from "./i18n.js";
import { heading, longList } from "./layout.js";
import { isolated, paragraphs } from "./text.js";

const MAX_MEGABYTES = 25; // the server takes no larger request
let collection = option("collection") ?? "default";

export async function documents() {
  const list = h("section");
  const outcomes = h("ul.outcomes", { role: "status" });
  const audience = h("p.hint");
  const name = h("input", {
    id: "collection",
    list: "collections",
    value: collection,
    required: true,
    dir: "auto",
    onchange: choose,
  });
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => upload([...picker.files]),
  });

  function show({ catalog, readers }) {
    fill(
      audience,
      readers
        ? t("documents.readers", { readers: readers.join(", ") || "–" })
        : t("documents.everyone"),
    );
    fill(
      list,
      heading(t("admin.documents"), catalog.length),
      catalog.length ? longList(catalog, row) : h("p.empty", {}, t("documents.none")),
    );
  }

  async function choose() {
    collection = name.value.trim() || "default";
    fill(list);
    fill(audience);
    show(await graph("ingest", {}, { collection }));
  }

  /** One at a time, so that a bad file stops no other. */
  async function upload(files) {
    const into = collection;
    const lines = files.map((file) => h("li", {}, h("span.spinner"), isolated(file.name)));
    picker.value = "";
    fill(outcomes, lines);
    for (const [n, file] of files.entries()) {
      const tell = (glyph, ...words) =>
        fill(
          lines[n],
          icon(glyph),
          isolated(file.name),
          words.map((each) => each && h("span.hint", { dir: "auto" }, each)),
        );
      try {
        if (file.size > MAX_MEGABYTES * 1e6)
          throw new Error(t("composer.tooLarge", { name: file.name, limit: MAX_MEGABYTES }));
        const query = { collection: into, name: file.name };
        const output = await api("documents", { method: "PUT", body: file, query });
        tell(
          "check",
          t(
            `documents.${["added", "changed"].find((outcome) => output[outcome].length) ?? "unchanged"}`,
          ),
          output.warning,
        );
        if (into === collection) show(output);
      } catch (error) {
        tell("close", error.message).className = "failed";
      }
    }
  }

  function row({ source, passages, date: day }) {
    async function remove() {
      const detail = [
        h("blockquote", {}, paragraphs(source)),
        h("p", {}, t("documents.removeDetail")),
      ];
      if (await confirmed(t("documents.removeTitle"), detail, t("documents.remove")))
        show(await graph("ingest", { remove: [source] }, { collection }));
    }
    const facts = h(
      "p.facts",
      {},
      h("span", {}, t("documents.passages", { passages })),
      day && h("span", {}, date(day)),
    );
    return h(
      "li",
      {},
      icon("file"),
      h("div.grow", {}, h("p.said", {}, isolated(source)), facts),
      iconButton("delete", t("documents.remove"), remove),
    );
  }

  const ondrop = (event) => (event.preventDefault(), upload([...event.dataTransfer.files]));
  const [known] = await Promise.all([
    api("collections"),
    choose().catch((error) => fill(audience, error.message)),
  ]);
  return [
    form(
      ".collection",
      () => {},
      h("label", { for: "collection" }, t("documents.collection")),
      name,
      h(
        "datalist",
        { id: "collections" },
        known.map((value) => h("option", { value })),
      ),
      audience,
    ),
    h(
      "div.dropzone",
      { ondrop, ondragover: (event) => event.preventDefault() },
      button(t("documents.upload"), () => picker.click(), "primary", "upload"),
      h("p.hint", {}, t("documents.drop")),
      picker,
    ),
    outcomes,
    list,
  ];
}
