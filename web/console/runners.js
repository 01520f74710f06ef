// A user's own machines, and the choice of where their tools act.

import { api, route } from "./api.js";
import { fill, fillOnChange, h } from "./dom.js";
import { NOTHING } from "./format.js";
import { including, providerLabel } from "./settings.js";
import {
  actions,
  askName,
  badge,
  button,
  card,
  complain,
  confirmDelete,
  dialog,
  empty,
  field,
  form,
  heading,
  notice,
  poll,
  select,
  table,
  toast,
  toggle,
} from "./widgets.js";

const PAUSE_MS = 3000;

function showJoinLine({ name, join }) {
  const line = h("textarea.join", { readonly: true, rows: 4, value: join, "aria-label": "Join line" });
  async function copy() {
    line.select();
    await navigator.clipboard?.writeText(join);
    toast(navigator.clipboard ? "Copied" : "It is selected; copy it with the keyboard");
  }
  const advice = h("p", "Run this on that machine. It holds the runner's token, and cannot be shown again.");
  return dialog(`Join ${name}`, [advice, line, button("Copy", copy)], "Done", null, { cancels: false });
}

export async function runnersPage({ me, signal }) {
  const [list, choice, whereabouts, problem] = [h("div"), h("div"), h("div"), h("div")];
  const onchange = () => draw().catch(complain);
  const whose = h("input", {
    type: "search",
    placeholder: "Act for a user",
    "aria-label": "Act for a user",
    onchange,
  });
  const user = () => whose.value.trim() || me.user;
  const call = (request, body) => api(request, { query: { user: user() }, body, signal });
  const { providers } = await api("GET v1/providers", { signal });

  async function add() {
    let added;
    await askName("New runner", "Add", async (name) => (added = await call("POST v1/runners", { name })));
    await draw();
    if (added) await showJoinLine(added);
  }

  const change = (method, runner, body) =>
    api(route`${method} v1/runners/${runner.name}`, { query: { user: runner.user }, body });

  function syncSwitch(runner) {
    const flip = ({ target }) =>
      change("PATCH", runner, { sync: target.checked }).catch((error) => {
        target.checked = !target.checked;
        complain(error);
      });
    return toggle(runner.sync, { "aria-label": `Sync ${runner.name}`, onchange: flip });
  }

  const remove = (runner) =>
    confirmDelete(runner.name, "Its token is revoked, and it is cut off.", () =>
      change("DELETE", runner),
    ).then(draw);

  const columns = {
    Name: (runner) => [
      h("span.name", runner.name),
      me.isOperator && h("small", runner.user ?? "the operator's"),
    ],
    Status: (runner) => badge(runner.connected ? "connected" : "away"),
    Workspace: (runner) => runner.workspace ?? NOTHING,
    Model: (runner) => runner.llm_model ?? NOTHING,
    Sync: syncSwitch,
    "": (runner) => actions(button("Delete", () => remove(runner), { kind: "risky", about: runner.name })),
  };

  function choiceForm(names, active) {
    const others = providers.filter(({ name }) => name !== "remote" && (me.isOperator || name !== "local"));
    const choices = [
      ["", "Automatic"],
      ...names.map((name) => [name, `Runner: ${name}`]),
      ...others.map((one) => [
        one.name === "docker" ? "__docker__" : one.name,
        `Provider: ${providerLabel(one)}`,
      ]),
    ];
    const value = active === "docker" ? "__docker__" : (active ?? "");
    const control = select(including(choices, value), { value });
    async function save() {
      await call("PUT v1/routing", { active_runner: control.value || null });
      toast("Saved the active runner");
      await draw();
    }
    return form(
      field("Active runner", control, "Automatic takes a connected runner, or else the default provider"),
      "Save",
      save,
    );
  }

  async function draw() {
    const [{ runners }, routing] = await Promise.all([call("GET v1/runners"), call("GET v1/routing")]);
    const own = runners.filter((runner) => runner.user === user()).map(({ name }) => name);
    const vacant = empty("No runners yet", "A runner lets tools act on a machine of your own.");
    fillOnChange(list, runners, () => (runners.length ? table(columns, runners) : vacant));
    fillOnChange(choice, [user(), own, routing.active_runner], () => choiceForm(own, routing.active_runner));
    const place = routing.runner
      ? `on the runner ${routing.runner}`
      : `through the provider ${routing.provider}`;
    const words =
      routing.problem ?? (routing.provider ? `Tools now act ${place}.` : "Tools are switched off.");
    fill(whereabouts, notice(words, routing.problem ? "busy" : "calm"));
  }

  await draw();
  poll(signal, () => PAUSE_MS, problem, draw);
  return [
    heading(
      "Runners",
      "Machines that join from elsewhere",
      me.isOperator && whose,
      button("New runner", add, { kind: "primary" }),
    ),
    problem,
    list,
    h("div.settings", card("Where tools act", null, whereabouts, choice)),
  ];
}
