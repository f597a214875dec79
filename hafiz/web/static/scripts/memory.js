// "What Hafiz remembers": a user's view of their memory and the team's, and their say over it.

import { graph } from "./api.js";
import { button, confirmed, fill, form, h, icon, reporting } from "./dom.js";
import { ratingList } from "./feedback.js";
import { t } from "./i18n.js";
import { arrange, listSection, sectionsByName } from "./lists.js";
import { memory, memoryRow, titleOf } from "./memory-row.js";
import { erased } from "./signin.js";
import { tabbedPage } from "./tabs.js";
import { teamMemory } from "./team.js";

const [FIRST_OF_EACH, FIRST_ALONE] = [5, 25];

export const memoryPage = (...view) =>
  tabbedPage("memory", { mine: { view: ownMemory }, team: { view: teamMemory } }, ...view);

async function ownMemory(session, signal) {
  const label = t("memory.search");
  const query = h("input", {
    type: "search",
    dir: "auto",
    placeholder: label,
    "aria-label": label,
    oninput: () => query.value || search(),
  });
  const filter = h("select", { "aria-label": t("memory.filter"), onchange: () => load() });
  const row = (item) => memoryRow(item, item.scope === "user" && { memory, reload: loadAll });
  const section = sectionsByName((name) =>
    listSection(titleOf("memory", name), row, {
      fetchMore: (size) => ((sizes[name] = size), load()),
    }),
  );
  const sections = h("div.stack.wide");
  const loadAll = () => Promise.all([load(), ratings.load()]);
  const ratings = ratingList(loadAll);
  /** How many to show of each section of which the user has asked for more. */
  const sizes = {};
  let [words, latest] = ["", 0];

  function search() {
    words = query.value.trim();
    delete sizes.found;
    return load();
  }

  async function load() {
    const mine = ++latest;
    const limit = words || filter.value ? FIRST_ALONE : FIRST_OF_EACH;
    const { memories, result } = await memory("overview", { query: words, limit, sizes });
    if (mine !== latest) return;
    const groups = Object.groupBy(memories, (each) => each.section);
    filter.hidden = Boolean(words) || !memories.length;
    if (!words) offer(result.sections.map(({ name }) => name));
    const shown = result.sections
      .filter(({ name }) => filter.hidden || [name, ""].includes(filter.value))
      .map((each) => section(each.name).show(groups[each.name], each));
    const none = h("p.empty", {}, t(words ? "noMatch" : "memory.none"));
    arrange(sections, shown.length ? shown : none);
  }

  function offer(names) {
    const chosen = names.includes(filter.value) ? filter.value : "";
    const options = names.map((value) => h("option", { value }, titleOf("memory", value)));
    fill(filter, h("option", { value: "" }, t("memory.everything")), options).value = chosen;
  }

  addEventListener("returned", reporting(loadAll), { signal });
  await loadAll();
  return [
    h(
      "div.buttons",
      {},
      h("p.about", {}, t("memory.about")),
      button(t("memory.export"), download, "plain", "download"),
    ),
    form(".search", search, icon("search"), query, filter),
    sections,
    ratings,
    h(
      "footer.buttons",
      {},
      h("p.hint", {}, t("memory.eraseDetail")),
      button(t("memory.erase"), erase, "plain.warning", "delete"),
    ),
  ];
}

async function erase() {
  const detail = h("p", {}, t("memory.eraseDetail"));
  if (!(await confirmed(t("memory.eraseTitle"), detail, t("memory.erase")))) return;
  await memory("erase");
  await erased();
}

async function download() {
  const { memories, ratings, conversations } = await graph("memory", { action: "export" });
  const json = JSON.stringify({ memories, ratings, conversations }, null, 2);
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  h("a", { href, download: "hafiz-memory.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
