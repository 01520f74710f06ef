// Making a sandbox, and the buttons that change one.

import { api, route } from "./api.js";
import { h, uniqueId } from "./dom.js";
import { nameOf } from "./format.js";
import { actions, askName, button, confirmDelete, dialog, field, select, toast } from "./widgets.js";

const NAME_HINT = "No spaces, slashes or colons";

export const pathOf = (sandbox) => route`v1/sandboxes/${sandbox.id}`;
export const linkTo = (sandbox) => route`#/sandboxes/${sandbox.id}`;
export const mayCreate = (me) => me.isOperator || me.may_execute;

async function create(me, request, options) {
  const body = Object.fromEntries(Object.entries(options).filter(([, value]) => value || value === false));
  try {
    location.hash = linkTo(await api(request, { body }));
  } catch (error) {
    if (error.code !== "not_prepared") throw error;
    const advice = me.isOperator ? "Build it on the Templates page." : "Ask the operator to build it.";
    throw new Error(`That template is not built yet. ${advice}`);
  }
}

/** `source` is {template} or {snapshot}, or else the dialog asks. */
export async function askToCreate(me, source) {
  const { templates } = await api("GET v1/templates");
  const ready = templates.filter(({ name, prepared }) => prepared && (me.isOperator || name !== "host"));
  const template = select([["", "The default"], ...ready.map(({ name }) => name)]);
  const name = h("input", { spellcheck: "false", placeholder: "Optional" });
  const cpu = h("input", { type: "number", min: 0.01, step: "any", placeholder: "No limit" });
  const memory = h("input", { placeholder: "The template's" });
  const network = select([
    ["", "The template's"],
    ["internet", "Internet"],
    ["offline", "Offline"],
  ]);
  const fields = [
    field("Name", name, NAME_HINT),
    !source && field("Template", template, "Those that are built"),
    me.isOperator && [
      field("CPU", cpu, "In cores"),
      field("Memory", memory, "Such as 4GiB"),
      field("Network", network),
    ],
  ];
  const submit = () => {
    const basics = { name: name.value.trim(), ...(source ?? { template: template.value }) };
    if (!me.isOperator) return create(me, `POST v1/sessions/console-${uniqueId()}`, basics);
    const limits = { cpu: Number(cpu.value), memory: memory.value.trim(), network: network.value };
    return create(me, "POST v1/sandboxes", { ...basics, ...limits, detached: true, prepare: false });
  };
  await dialog("New sandbox", fields, "Create", submit);
}

// A user starts one through the sessions, which keep to the budgets.
function start(sandbox, me) {
  if (!me.isOperator) return api("POST v1/sessions", { query: { sandbox: sandbox.id } });
  return api(`POST ${pathOf(sandbox)}/${sandbox.state === "paused" ? "resume" : "start"}`);
}

function rename(sandbox) {
  const submit = (name) => api(`PATCH ${pathOf(sandbox)}`, { body: { name } });
  return askName(`Rename ${nameOf(sandbox)}`, "Rename", submit, { value: sandbox.name, hint: NAME_HINT });
}

function snapshot(sandbox) {
  const submit = async (name) => {
    await api(`POST ${pathOf(sandbox)}/snapshots`, { body: { name } });
    toast(`Took the snapshot “${name}”`);
  };
  return askName(`Snapshot of ${nameOf(sandbox)}`, "Save", submit, { hint: NAME_HINT });
}

const remove = (sandbox) =>
  confirmDelete(nameOf(sandbox), "Its processes end, and its files are lost.", () =>
    api(`DELETE ${pathOf(sandbox)}`),
  );

export function lifecycleButtons(me, sandbox, refresh) {
  const offer = (text, change, kind) =>
    button(text, () => change(sandbox, me).then(refresh), { kind, about: nameOf(sandbox) });
  return actions(
    mayCreate(me) && [
      sandbox.state === "running"
        ? offer("Stop", () => api(`POST ${pathOf(sandbox)}/stop`))
        : offer("Start", start),
      offer("Rename", rename),
      me.isOperator && offer("Snapshot", snapshot),
      offer("Delete", remove, "risky"),
    ],
  );
}
