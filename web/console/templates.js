// The built-in templates, and their builds. A build goes on while other pages are shown.

import { api, progress } from "./api.js";
import { fill, h } from "./dom.js";
import { size } from "./format.js";
import { askToCreate, mayCreate } from "./lifecycle.js";
import { actions, badge, button, card, complain, heading, logView, notice, table } from "./widgets.js";

const builds = new Map(); // by template: {view, runs, control}
let redraw;

addEventListener(
  "beforeunload",
  (event) => [...builds.values()].some(({ runs }) => runs) && event.preventDefault(),
);
addEventListener("logout", () => {
  for (const { control } of builds.values()) control.abort();
  builds.clear();
});

async function build({ name, prepared }) {
  const [status, log, control] = [
    h("span", { role: "status" }, "Starting"),
    logView(`Build of ${name}`),
    new AbortController(),
  ];
  const line = h(
    "div.toolbar",
    h("div.actions", h("progress"), status),
    button("Cancel", () => control.abort()),
  );
  const entry = { view: card(`Build of ${name}`, null, line, log.element), runs: true, control };
  builds.set(name, entry);
  redraw().then(() => entry.view.scrollIntoView({ block: "nearest" }));
  let outcome = notice("The connection was lost.", "bad");
  try {
    const request = { body: { template: name, refresh: prepared }, signal: control.signal };
    for await (const { type, text, result } of progress("POST v1/templates/prepare", request)) {
      if (type === "step" || type === "status") fill(status, text);
      if (type === "step" || type === "output") log.add(type === "step" ? `» ${text}\n` : text);
      if (type === "done") outcome = notice(`It is ready, and takes ${size(result.size)}.`, "good");
    }
  } catch (error) {
    outcome = control.signal.aborted ? notice("The build was cancelled.") : notice(error.message, "bad");
  }
  line.replaceWith(outcome);
  entry.runs = false;
  redraw();
}

export async function templatesPage({ me, signal }) {
  const [list, logs] = [h("div"), h("div")];
  const isBuilding = ({ name }) => builds.get(name)?.runs;
  const mayUse = ({ name, prepared }) => prepared && mayCreate(me) && (me.isOperator || name !== "host");
  const columns = {
    Name: ({ name, description }) => [h("span.name", name), h("small", description)],
    State: (template) => badge(isBuilding(template) ? "building" : template.prepared ? "ready" : "not built"),
    "": (template) =>
      actions(
        mayUse(template) &&
          button("New sandbox", () => askToCreate(me, { template: template.name }), {
            about: `from ${template.name}`,
          }),
        me.isOperator &&
          template.name !== "host" &&
          !isBuilding(template) &&
          button(template.prepared ? "Rebuild" : "Build", () => build(template), { about: template.name }),
      ),
  };

  async function draw() {
    fill(list, table(columns, (await api("GET v1/templates", { signal })).templates));
    fill(logs, [...builds.values()].map(({ view }) => view).reverse());
  }

  redraw = () => draw().catch(complain);
  await draw();
  return [heading("Templates", "The software that a sandbox starts with"), logs, list];
}
