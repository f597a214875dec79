// One conversation, apart from its view, so that a turn goes on while the user looks elsewhere.
// The server's thread is the truth: it is read again after every run, and each question names the
// version that it follows. What the server does not take is given back.

import { api, lines, option, request } from "./api.js";
import { toast } from "./dom.js";
import { currentLanguage } from "./i18n.js";
import { contentOf, dropFile, kept } from "./kept.js";
import { failure, isAboutInput, problemOf } from "./problems.js";

const RETRY_MS = 3000;
const TOO_FAST_MS = 60_000;
const known = new Map();

// After a reload, a problem is still true only if it is about a message that is back in its box.
for (const key of kept.keys().filter((each) => each.endsWith(".problem")))
  if (!kept.get(key).dismissed && !isAboutInput(kept.get(key))) kept.take(key);

/** Call this when a conversation has begun, changed or gone. */
export const threadsChanged = () => dispatchEvent(new Event("threadschanged"));
const redraw = () => dispatchEvent(new Event("conversationchanged"));

/** The conversation with this id or, without one, a new one. */
export const conversation = (id) => known.get(id) ?? new Conversation(id);

/** Find out what became of the messages that were on their way when the page last stopped. */
export function checkSent() {
  for (const key of kept.keys().filter((each) => each.endsWith(".sent")))
    conversation(key.split(".")[0]).refresh();
}

class Conversation {
  thread = { turns: [], pauses: [], run: null };
  /** The reply that is being written. `onframe` is called as it changes. */
  frame = {};
  onframe = null;
  #reads = 0; // Only the latest read counts.
  #following = false;
  #started = null; // settles once the server has the run, which cannot be stopped sooner

  constructor(id) {
    [this.id, this.isNew] = [id ?? newId(), !id];
    this.path = `threads/${encodeURIComponent(this.id)}`;
    if (id) known.set(id, this);
  }

  /** The name under which something of this conversation is kept. */
  key = (...names) => [this.isNew ? "new" : this.id, ...names].join(".");

  get isReady() {
    return this.isNew || "version" in this.thread || Boolean(this.thread.run);
  }

  get problem() {
    const own = kept.get(this.key("problem"));
    return own ? !own.dismissed && own : this.thread.failure;
  }

  dismiss() {
    kept.set(this.key("problem"), { dismissed: true, version: this.thread.version });
    redraw();
  }

  /** The user has gone on to something else, so a problem that was not in their message is past. */
  moveOn = () => this.#dropProblem((problem) => !isAboutInput(problem));

  draftChanged = () => this.#dropProblem(() => true);

  /** If the server is still out of reach, reading the thread says so again. */
  returned() {
    this.#dropProblem(({ status }) => status === 0);
    return this.refresh();
  }

  #dropProblem(isPast) {
    const problem = kept.get(this.key("problem"));
    if (!problem || problem.dismissed || !isPast(problem)) return;
    kept.take(this.key("problem"));
    redraw();
  }

  /** The switch holds for the whole tab, and a private turn sets it for its own conversation. */
  get isPrivate() {
    const last = this.thread.turns.at(-1);
    const isSwitchedOff = last?.id && kept.get(this.key("openAfter")) === last.id;
    return Boolean(kept.get("private") || (last?.private && !isSwitchedOff));
  }

  set isPrivate(value) {
    kept.set("private", value);
    kept.set(this.key("openAfter"), (!value && this.thread.turns.at(-1)?.id) || null);
  }

  /** `asked` has the fields of a Question in questions.py. */
  ask(asked) {
    const { turns } = this.thread;
    const sent = { files: [], seen: null, ...asked, private: asked.private || this.isPrivate };
    if (this.thread.project) sent.project = this.thread.project;
    if (this.isNew) {
      kept.take(this.key("problem"));
      history.replaceState(null, "", `#/c/${this.id}`);
      known.set(this.id, this);
      this.isNew = false;
    }
    kept.set(this.key("sent"), sent);
    const cut = turns.findIndex((turn) => turn.id === sent.replaces);
    const files = sent.files.map((file) => file.name);
    const shown = { text: sent.text, private: sent.private, files, calls: turns[cut]?.calls };
    return this.#start("ask", bodyOf(sent), [...(cut < 0 ? turns : turns.slice(0, cut)), shown]);
  }

  decide = (choices) => this.#start("resume", choices, this.thread.turns);

  async stop() {
    await this.#started;
    await api(`${this.path}/stop`, { method: "POST" });
  }

  async delete() {
    await api(this.path, { method: "DELETE" });
    this.deleted();
  }

  /** The server has it no more, so drop what is kept of it here. */
  deleted() {
    kept.get(this.key("draft"))?.files.forEach(dropFile);
    this.#leave();
  }

  /** Read the thread, and follow its run if it has one, until it is at rest. */
  async refresh() {
    if (this.isNew || this.#following) return;
    const mine = ++this.#reads;
    try {
      const thread = await api(this.path);
      if (mine !== this.#reads) return;
      this.thread = thread;
      if (!thread.run) return await this.#rest();
      redraw();
      await this.#follow(request(`${this.path}/runs/${thread.run}`));
      await this.refresh();
    } catch (error) {
      if (mine !== this.#reads) return;
      const problem = problemOf(error);
      if (problem.status === 404) return this.#startOver(problem);
      if (problem.status === 0) setTimeout(() => this.returned(), RETRY_MS);
      if (problem.status === 0 && this.thread.run) this.#show({ ...this.frame, offline: true });
      else this.thread = { ...this.thread, run: null, failure: problem };
      redraw();
    }
  }

  /** Begin a run, showing the expected `turns` at once and undoing that if the run is refused. */
  async #start(action, body, turns) {
    const before = this.thread;
    this.#reads++;
    this.thread = { ...before, turns, pauses: [], failure: null, run: true };
    kept.take(this.key("problem"));
    this.#show({});
    redraw();
    const starting = Promise.resolve(body).then((body) =>
      request(`${this.path}/${action}`, { body }),
    );
    const accepted = () => {
      kept.take(this.key("unfinished", kept.get(this.key("sent"))?.replaces));
      threadsChanged();
    };
    this.#started = starting.then(accepted, () => {});
    try {
      await this.#follow(starting);
    } catch (error) {
      this.thread = before;
      this.#fail(problemOf(error));
      if (!("version" in before)) return this.#startOver();
      this.#giveBack();
      redraw();
    }
    await this.refresh();
    threadsChanged();
  }

  async #follow(responding) {
    this.#following = true;
    try {
      for await (const frame of lines(await responding))
        frame.error ? this.#fail(frame.error) : this.#show(frame);
    } finally {
      this.#following = false;
    }
  }

  #show(frame) {
    this.frame = frame;
    this.onframe?.();
  }

  #fail(problem) {
    if (problem.status === 401) return; // The sign-in screen says so.
    kept.set(this.key("problem"), problem);
    if (problem.status === 429)
      setTimeout(() => this.#dropProblem(({ status }) => status === 429), TOO_FAST_MS);
    if (!location.hash.endsWith(this.id)) toast(problem);
  }

  /** No run is under way. Bring what this tab has kept in line with what the thread now holds. */
  async #rest() {
    const { turns, pauses, version } = this.thread;
    const [last, sent] = [turns.at(-1), kept.get(this.key("sent"))];
    if (sent?.seen === null && !last) {
      await api(this.path, { method: "DELETE" });
      return this.#startOver(this.thread.failure);
    }
    const isMissing = this.problem && last?.text.trim() !== sent?.text.trim();
    if (sent && (version === sent.seen || isMissing)) this.#giveBack();
    else kept.take(this.key("sent"))?.files.forEach(dropFile);

    if (this.frame.body?.length && last && !last.reply && !pauses.length)
      kept.set(this.key("unfinished", last.id), this.frame.body);
    this.frame = {};
    if (!pauses.length) kept.drop(this.key("pause"));
    for (const key of kept.keys(this.key("edit")))
      if (!turns.some((turn) => key === this.key("edit", turn.id)))
        addToDraft(this.key("draft"), kept.take(key));

    // A problem is shown until the conversation moves on from the version at which it arose.
    const problem = kept.take(this.key("problem"));
    if (problem && (problem.version ?? version) === version)
      kept.set(this.key("problem"), { ...problem, version });
    redraw();
  }

  /** Put the message that was sent back where it was typed. */
  #giveBack() {
    const sent = kept.take(this.key("sent"));
    const edited = sent?.replaces && this.thread.turns.find((turn) => turn.id === sent.replaces);
    if (!edited) addToDraft(this.key("draft"), sent);
    else if (edited.text !== sent.text) kept.set(this.key("edit", edited.id), { text: sent.text });
  }

  /** The thread is gone, or never began. What was typed for it moves to a new conversation. */
  #startOver(cause) {
    const [sent, problem] = [kept.get(this.key("sent")), this.problem || cause];
    if (this.isPrivate || sent?.private) kept.set("private", true);
    this.#giveBack();
    for (const key of [this.key("draft"), ...kept.keys(this.key("edit"))])
      addToDraft("new.draft", kept.get(key));
    if (problem && problem.status !== 401) kept.set("new.problem", problem);
    // It must not be sent outside its project by mistake.
    const project = sent?.project ?? this.thread.project;
    this.#leave(project ? `#/p/${encodeURIComponent(project)}` : "#/");
  }

  #leave(address = "#/") {
    kept.drop(`${this.id}.`);
    known.delete(this.id);
    this.#reads++;
    if (location.hash.endsWith(this.id)) location.replace(address);
    else redraw();
    threadsChanged();
  }
}

function addToDraft(key, { text = "", files = [] } = {}) {
  const draft = kept.get(key) ?? { text: "", files: [] };
  kept.set(key, {
    text: [text, draft.text].filter(Boolean).join("\n"),
    files: [...files, ...draft.files],
  });
}

async function bodyOf(question) {
  const files = [];
  for (const file of question.files) {
    const base64 = await contentOf(file);
    if (!base64) throw failure({ code: "lostFile", file: file.name });
    files.push({ ...file, base64 });
  }
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const language = currentLanguage();
  return { ...question, files, timezone, language, collection: option("collection") };
}

/** A version 4 UUID. crypto.randomUUID is missing on a page that is served without TLS. */
function newId() {
  const digit = () => crypto.getRandomValues(new Uint8Array(1))[0] % 16;
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => digit().toString(16));
}
