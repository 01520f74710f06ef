// The pieces that pages are made of.

import { fill, h, uniqueId } from "./dom.js";
import { plain } from "./format.js";

const TOAST_MS = 6000;
const LOG_LENGTH_MAX = 300_000;

export function toast(text, kind = "good") {
  const element = h(`div.toast.${kind}`, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), kind === "good" ? TOAST_MS / 2 : TOAST_MS * 2);
}

export const complain = (error) => error.name === "AbortError" || toast(error.message, "bad");

/** Runs `action` unless it still runs for this element, which shows that meanwhile. */
export async function whileBusy(element, action, onFailure = complain) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    onFailure(error);
  }
  element.ariaBusy = null;
}

/** `about` tells a screen reader which row's button this is. */
export function button(text, action, { kind = "plain", about } = {}) {
  const element = h(`button.${kind}`, { type: "button", "aria-label": about && `${text} ${about}` }, text);
  element.onclick = () => whileBusy(element, action);
  return element;
}

const TONES = {
  good: ["running", "ok", "connected", "loaded", "ready"],
  bad: ["failed", "refused", "crashed"],
  busy: ["paused", "building", "loading", "cancelled"],
};

export const badge = (word) =>
  h(`span.badge.${Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "calm"}`, word);

export const notice = (text, kind = "calm") =>
  h(`p.notice.${kind}`, { role: kind === "bad" && "alert" }, text);

export const empty = (title, ...advice) => h("div.empty", h("strong", title), h("p", advice));

export const actions = (...buttons) => h("div.actions", buttons);

export function heading(title, subtitle, ...tools) {
  document.title = `${title} · Hutch`;
  return h("header.heading", h("div", h("h1", title), h("p", subtitle)), actions(tools));
}

export const card = (title, subtitle, ...content) =>
  h(
    "section.card",
    { "aria-label": title },
    h("header", h("h2", title), subtitle && h("p", subtitle)),
    content,
  );

export function tableOf(titles, body) {
  const cells = titles.map((title) => h("th", { scope: "col" }, title || h("span.unseen", "Actions")));
  return h("div.table", h("table", h("thead", h("tr", cells)), body));
}

/** `columns` maps each title to what gives an item's cell. */
export function table(columns, items) {
  const row = (item) =>
    h(
      "tr",
      Object.values(columns).map((cell) => h("td", cell(item))),
    );
  return tableOf(Object.keys(columns), h("tbody", items.map(row)));
}

/** `choices` are values, or pairs of a value and its label. */
export function select(choices, attributes) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h(
    "select",
    attributes,
    pairs.map(([value, label]) => h("option", { value }, label)),
  );
}

export const toggle = (checked, attributes) =>
  h("input", { type: "checkbox", role: "switch", checked, ...attributes });

export function field(label, control, hint) {
  control.id = uniqueId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const help = hint && h("small", { id: `${control.id}-hint` }, hint);
  return h("div.field", h("div", h("label", { for: control.id }, label), help), control);
}

/** A failure of `submit` is shown in the form, which keeps what was typed. */
export function form(content, verb, submit, { kind = "primary", beside } = {}) {
  const problem = h("div");
  const go = h(`button.${kind}`, verb);
  const onsubmit = (event) => {
    event.preventDefault();
    fill(problem);
    whileBusy(go, submit, (error) =>
      fill(problem, notice(error.message, "bad")).scrollIntoView({ block: "center" }),
    );
  };
  return h("form", { onsubmit }, content, problem, actions(beside, go));
}

/** A modal form. Resolves once it is closed. */
export function dialog(title, content, verb, submit, { kind, cancels = true } = {}) {
  const element = h("dialog", { "aria-label": title }, h("h2", title));
  const finish = async () => {
    await submit?.();
    element.close();
  };
  element.append(
    form(content, verb, finish, { kind, beside: cancels && button("Cancel", () => element.close()) }),
  );
  document.getElementById("app").append(element);
  element.showModal();
  return new Promise((resolve) => (element.onclose = () => resolve(element.remove())));
}

export const confirmDelete = (name, consequence, submit) =>
  dialog(`Delete ${name}?`, h("p", consequence), "Delete", submit, { kind: "danger" });

export function askName(title, verb, submit, { value, hint } = {}) {
  const input = h("input", { value, required: true, spellcheck: "false" });
  const closed = dialog(title, field("Name", input, hint), verb, () => submit(input.value.trim()));
  input.select();
  return closed;
}

/** A program's output, which follows the end unless the reader has scrolled up. */
export function logView(label) {
  const element = h("pre.log", { tabindex: 0, role: "region", "aria-label": label });
  let waiting = "";
  const show = () => {
    const follows = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
    element.textContent = (element.textContent + plain(waiting)).slice(-LOG_LENGTH_MAX);
    waiting = "";
    if (follows) element.scrollTop = element.scrollHeight;
  };
  const add = (text) => {
    if (!waiting) requestAnimationFrame(show);
    waiting = (waiting + text).slice(-LOG_LENGTH_MAX);
  };
  return { element, add };
}

/** Calls `work` now, and after each pause while the tab is seen. `problem` shows a failure. */
export async function poll(signal, pause, problem, work) {
  for (let first = true; !signal.aborted; first = false) {
    try {
      if (first || !document.hidden) await work();
      fill(problem);
    } catch (error) {
      if (problem.textContent !== error.message) fill(problem, notice(error.message, "bad"));
    }
    await new Promise((resolve) => setTimeout(resolve, pause()));
  }
}

/** A library that is fetched when Hutch is built. */
export const library = (name, path) =>
  import(`./lib/${path}`).catch(() => {
    throw new Error(`This installation has no ${name}. Install npm, then build and install Hutch again.`);
  });
