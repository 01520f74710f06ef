// Logging in, the frame around the pages, and which page is shown.

import { api, forgetLogin, hasLogin, logIn } from "./api.js";
import { auditPage } from "./audit.js";
import { fill, h } from "./dom.js";
import { pluginsPage } from "./plugins.js";
import { runnersPage } from "./runners.js";
import { sandboxPage } from "./sandbox.js";
import { sandboxesPage } from "./sandboxes.js";
import { settingsPage } from "./settings.js";
import { snapshotsPage } from "./snapshots.js";
import { templatesPage } from "./templates.js";
import { button, field, form, notice, select } from "./widgets.js";

// A page gets {me, signal, path}, and gives its content. `signal` aborts when it is left.
const PAGES = [
  {
    name: "sandboxes",
    title: "Sandboxes",
    show: (page) => (page.path[0] ? sandboxPage : sandboxesPage)(page),
  },
  { name: "snapshots", title: "Snapshots", show: snapshotsPage, forOperator: true },
  { name: "templates", title: "Templates", show: templatesPage },
  { name: "runners", title: "Runners", show: runnersPage },
  { name: "plugins", title: "Plugins", show: pluginsPage, forOperator: true },
  { name: "audit", title: "Audit log", show: auditPage },
  { name: "settings", title: "Settings", show: settingsPage, forOperator: true },
];

const app = document.getElementById("app");
const brand = () => h("div.brand", h("img", { src: "console/icon.svg", alt: "" }), "Hutch");
let visit = new AbortController();

function beginVisit() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

function showLogin(problem) {
  beginVisit();
  document.title = "Log in · Hutch";
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const enter = () => logIn(token.value).then(show);
  const advice = h("p.faint", "The operator can run ", h("code", "hutch console"), " for a link instead.");
  const content = form(field("Token", token, "It starts with hutch_"), "Log in", enter);
  fill(app, h("main.login", brand(), h("h1", "Log in"), problem && notice(problem, "bad"), content, advice));
  token.focus();
}

function applyTheme(theme = localStorage.getItem("hutch-theme") ?? "light dark") {
  localStorage.setItem("hutch-theme", theme);
  return (document.documentElement.style.colorScheme = theme);
}

function sidebar(me, pages, current) {
  const link = (page) =>
    h("a", { href: `#/${page.name}`, "aria-current": page === current && "page" }, page.title);
  const themes = [
    ["light dark", "System theme"],
    ["light", "Light"],
    ["dark", "Dark"],
  ];
  const onchange = (event) => applyTheme(event.target.value);
  return h(
    "aside",
    brand(),
    h("nav", { "aria-label": "Pages" }, pages.map(link)),
    h(
      "footer",
      h("div.who", h("strong", me.user ?? "Operator"), h("small", me.user ? me.role : location.host)),
      select(themes, { value: applyTheme(), "aria-label": "Theme", onchange }),
      button("Log out", () => api("DELETE v1/login").then(forgetLogin)),
    ),
  );
}

async function showPage(signal) {
  const me = await api("GET v1/whoami", { signal });
  me.isOperator = me.role === "operator";
  const [name, ...path] = location.hash.split("/").slice(1);
  const pages = PAGES.filter((page) => me.isOperator || !page.forOperator);
  const page = pages.find((candidate) => candidate.name === name) ?? pages[0];
  const content = await page.show({ me, signal, path }).catch((error) => notice(error.message, "bad"));
  if (signal.aborted) return;
  const main = h("main", { tabindex: -1 }, content);
  app.replaceChildren(h("div.frame", sidebar(me, pages, page), main));
  scrollTo(0, 0);
  (main.querySelector("[aria-current=page]") ?? main).focus({ preventScroll: true });
}

async function show() {
  // Never a token: with a link to theirs, anyone could put this browser into their own account.
  const code = location.hash.match(/^#code=(once-.*)/)?.[1];
  if (code) {
    history.replaceState(null, "", "#/sandboxes");
    const failure = await logIn(code).catch((error) => error);
    if (failure && !hasLogin())
      return showLogin("That link has been used, or is too old. Run `hutch console` for a new one.");
  }
  if (!hasLogin()) return showLogin();
  const signal = beginVisit();
  await showPage(signal).catch((error) => signal.aborted || showLogin(error.message));
}

addEventListener("hashchange", show);
addEventListener("logout", () => showLogin());
addEventListener("storage", (event) => event.key === "hutch-key" && show());
applyTheme();
show();
