// Signing in: not at all on an open server, else through OpenID Connect or with a pasted token.

import { api, tokens } from "./api.js";
import { button, fill, form, h, logo, problemView } from "./dom.js";
import { t } from "./i18n.js";
import { kept, startAfresh } from "./kept.js";
import { preferences } from "./preferences.js";
import { failure, problemOf } from "./problems.js";

const redirect_uri = location.origin + location.pathname;

/** The session: `user`, `admin` and the server's `graphs`. It waits for as long as that takes. */
export async function signIn(app) {
  const methods = await api("sign-in");
  let problem = await finishOidc().catch(problemOf);
  if (hasSignedOutElsewhere()) await leave();
  for (;;) {
    if (!methods.required || tokens.get().token) {
      try {
        const session = await api("session");
        if ((kept.get("user") ?? session.user) !== session.user) await startAfresh("#/");
        kept.set("user", session.user);
        kept.set("signOuts", localStorage.getItem(signOutsOf(session.user)));
        return { ...session, canSignOut: methods.required };
      } catch (error) {
        problem = problemOf(error);
        if (![401, 403].includes(problem.status)) throw error;
        tokens.clear();
      }
    }
    await new Promise((resolve) =>
      fill(app, gate(methods, problem, resolve))
        .querySelector(".primary, input")
        .focus(),
    );
  }
}

/** Signs the user out of every tab: at once, or when one that is asleep or elsewhere comes back. */
export function signOut() {
  localStorage.setItem(signOutsOf(kept.get("user")), Date.now());
  return leave();
}

function leave() {
  tokens.clear();
  return startAfresh(redirect_uri);
}

/** Where the time of a user's last sign-out is kept. The next user can read it, so it has no name. */
function signOutsOf(user) {
  const hash = [...user].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 2 ** 24, 0);
  return `hafiz.signedOut.${hash}`;
}

function hasSignedOutElsewhere() {
  const last = kept.get("user") && localStorage.getItem(signOutsOf(kept.get("user")));
  return Boolean(last) && last !== kept.get("signOuts");
}

for (const name of ["storage", "pageshow", "returned"])
  addEventListener(name, () => hasSignedOutElsewhere() && leave());

// A user who erases everything may have the page open in other tabs too.
const erasures = new BroadcastChannel("hafiz.erased");
erasures.onmessage = ({ data: user }) => user === kept.get("user") && startAfresh("#/");

export function erased() {
  erasures.postMessage(kept.get("user"));
  return startAfresh("#/memory");
}

function gate(methods, problem, done) {
  const field = h("input", {
    type: "password",
    id: "token",
    dir: "ltr",
    required: true,
    autocomplete: "off",
  });
  const submit = () => {
    // A paste may bring line breaks, quotes, direction marks or the word Bearer along.
    tokens.set({ token: field.value.replace(/^\W*bearer\s/i, "").replace(/[^\w.~+/=-]/g, "") });
    done();
  };
  const paste = form(
    ".stack",
    submit,
    h("label", { for: "token" }, t("signIn.token")),
    field,
    h(`button.button.${methods.oidc ? "plain" : "primary"}`, {}, t("signIn.submit")),
    h("p.hint", {}, t("signIn.hint")),
  );
  const card = h(
    "div.card.stack",
    {},
    logo(),
    h("h1", {}, t("signIn.title")),
    problem && problemView(problem),
    methods.oidc && button(t("signIn.oidc"), beginOidc, "primary"),
    methods.oidc ? h("details", {}, h("summary", {}, t("signIn.withToken")), paste) : paste,
  );
  return h("main.gate", {}, card, preferences());
}

async function beginOidc() {
  const { url, ...secrets } = await api("sign-in", { body: { redirect_uri } });
  sessionStorage.setItem("hafiz.flow", JSON.stringify({ ...secrets, back: location.href }));
  location.assign(url);
}

/** If the provider has just sent the browser back, trade its code for tokens. */
async function finishOidc() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return;
  const { back, state, ...secrets } = JSON.parse(sessionStorage.getItem("hafiz.flow")) ?? {};
  sessionStorage.removeItem("hafiz.flow");
  history.replaceState(null, "", back ?? redirect_uri);
  if (answer.get("state") !== state) throw failure({ code: "otherTab" });
  if (answer.has("error"))
    throw failure({
      code: "provider",
      detail: answer.get("error_description") ?? answer.get("error"),
    });
  tokens.set(
    await api("sign-in", { body: { ...secrets, redirect_uri, code: answer.get("code") } }),
  );
}
