// For admins: choosing a collection, and adding, listing and removing its documents.

import { graph, option } from "./api.js";
import { button, confirmed, dialog, fill, h, icon, iconButton, reporting } from "./dom.js";
import { editor } from "./editor.js";
import { date, t } from "./i18n.js";
import { kept } from "./kept.js";
import { arrange, listSection, quoted, reusing, said } from "./lists.js";
import { isolated } from "./text.js";
import { upload, uploadList } from "./uploads.js";

export async function documents(session, signal) {
  let collection = kept.get("collection") ?? option("collection") ?? "default";
  let latest = 0;
  let currentReaders = null;
  const choices = h("div.collections", {
    role: "radiogroup",
    "aria-label": t("documents.collection"),
  });
  const choicesOf = reusing(choice);
  const list = listSection(t("admin.documents"), row, { none: t("documents.none") });
  const target = h("p.hint");
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => (upload([...picker.files], collection), (picker.value = "")),
  });

  async function load() {
    const [mine, name] = [++latest, collection];
    fill(target, t("documents.drop", { collection }));
    const { collections, readers, limited_to, catalog } = await graph("ingest", {}, { collection });
    if (mine !== latest) return;
    currentReaders = readers;
    // A new collection is listed only once it has a document.
    const isListed = collections.some((each) => each.name === name);
    arrange(choices, choicesOf(isListed ? collections : [...collections, { name, readers, limited_to }]));
    for (const each of choices.querySelectorAll("input")) each.checked = each.value === name;
    list.show(catalog);
  }

  function choose(name) {
    kept.set("collection", (collection = name));
    list.hidden = true;
    return load();
  }

  function choice({ name, readers, limited_to }) {
    const limit = limited_to?.length ? "limitedTo" : "closed";
    const audience = !readers ? "everyone" : readers.length ? "readers" : "admins";
    return h(
      "label.card",
      {},
      h("input", { type: "radio", name: "collection", value: name, onchange: () => choose(name) }),
      h(
        "span.grow",
        {},
        h("b", {}, isolated(name)),
        h("span.hint", {}, t(`documents.${audience}`, { readers: readers?.join(", ") })),
        limited_to && h("span.hint", {}, t(`documents.${limit}`, { readers: limited_to.join(", ") })),
      ),
    );
  }

  function create() {
    const form = editor({
      key: "newCollection",
      fields: { name: { label: t("documents.name"), required: true, maxlength: 100 } },
      labelled: true,
      submit: ({ name }) => Boolean(name.trim()) && choose(name.trim().replace(/\s+/g, " ")),
      close: () => shown.close(),
      action: t("documents.create"),
    });
    const shown = dialog(t("documents.new"), h("p", {}, t("documents.newDetail")), form);
    form.querySelector("textarea").focus();
  }

  function setReaders() {
    const [name, who] = [collection, !currentReaders ? "everyone" : currentReaders.length ? "named" : "admins"];
    const options = Object.fromEntries(
      ["everyone", "named", "admins"].map((each) => [each, t(`readers.${each}`)]),
    );
    async function submit({ who, names }) {
      const named = names.split(/[\n,،]/).filter((each) => each.trim());
      const set_readers = { everyone: ["*"], named, admins: [] }[who];
      await graph("ingest", { set_readers }, { collection: name });
      dispatchEvent(new Event("documentschanged"));
    }
    const key = `readers.${name}`;
    kept.take(key); // What was typed before may be older than the list.
    const form = editor({
      key,
      fields: {
        who: { label: t("readers.who"), options, value: who },
        names: { label: t("readers.names"), value: currentReaders?.join(", ") ?? "" },
      },
      labelled: true,
      submit,
      close: () => shown.close(),
    });
    // Whoever types a name means to limit the collection.
    form.querySelector("textarea").addEventListener("input", () => {
      form.querySelector("select").value = "named";
    });
    const shown = dialog(t("readers.title", { collection: name }), h("p", {}, t("readers.about")), form);
  }

  function row({ source, passages, date: day }) {
    async function remove() {
      const detail = [quoted(source), h("p", {}, t("documents.removeDetail"))];
      if (!(await confirmed(t("documents.removeTitle"), detail, t("documents.remove")))) return;
      await graph("ingest", { remove: [source] }, { collection });
      dispatchEvent(new Event("documentschanged"));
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
      h("div.grow", {}, said(source), facts),
      iconButton("delete", t("documents.remove"), remove),
    );
  }

  const ondrop = (event) => upload([...event.dataTransfer.files], collection);
  for (const name of ["documentschanged", "returned"])
    addEventListener(name, reporting(load), { signal });
  await load();
  return [
    h(
      "section.stack",
      {},
      h("h2", {}, t("documents.collection"), button(t("documents.new"), create, "quiet", "add")),
      choices,
      h("div", {}, button(t("readers.set"), setReaders, "quiet", "lock")),
    ),
    h(
      "div.dropzone",
      { ondrop },
      button(t("documents.upload"), () => picker.click(), "primary", "upload"),
      target,
      picker,
    ),
    uploadList(signal),
    list,
  ];
}
