// The settings of config.json that decide where tools act, and for whom.

import { api } from "./api.js";
import { h } from "./dom.js";
import { card, field, form, heading, notice, select, toast, toggle } from "./widgets.js";

const RUNTIMES = [
  ["sandbox", "In a sandbox"],
  ["local", "On this host, with no isolation"],
  ["none", "Nowhere: no tools"],
];

export const providerLabel = ({ name, plugin }) => (plugin ? `${name} (plugin)` : name);

/** `choices`, with `value` among them even if it is away just now. */
export const including = (choices, value) =>
  choices.some(([known]) => known === value) ? choices : [...choices, [value, `${value} (away)`]];

// Each kind makes a control from a value, and reads the value back.
const choice = (choices) => ({
  make: (value) => select(including(choices, value), { value }),
  read: ({ value }) => value,
});
const flag = { make: (value) => toggle(value), read: ({ checked }) => checked };
const text = {
  make: (value) => h("input", { value, spellcheck: "false" }),
  read: ({ value }) => value.trim() || null,
};
const count = {
  make: (value) => h("input", { type: "number", min: 1, value }),
  read: ({ value }) => (value ? Number(value) : null),
};
export const lines = {
  make: (value) => h("textarea", { rows: 3, spellcheck: "false", value: value?.join("\n") }),
  read: ({ value }) =>
    value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean),
};

const groupsFor = (providers) => ({
  "Where tools act": [
    ["computer_use.runtime", "Runtime", choice(RUNTIMES), "Where a model's commands and files go"],
    [
      "sandbox.mode",
      "Provider",
      choice(providers.map((one) => [one.name, providerLabel(one)])),
      "Where sandboxes come from, unless a user has chosen a runner",
    ],
    ["sandbox.template", "Template", text, "A built-in's name, or the path of a file"],
  ],
  "Who may run code": [
    ["computer_use.require_admin", "Admins only", flag, "When this is off, every user counts as an admin"],
    ["computer_use.admins", "Admins", lines, "One user's id on each line"],
    ["computer_use.members_execute", "Members too, in sandboxes", flag, "They never run code on the host"],
  ],
  Budgets: [
    ["sandbox.idle_timeout", "Stop when idle for", text, "Such as 30m; 0 for never"],
    ["sandbox.max_running", "Running, in all", count, "Of sessions' sandboxes"],
    ["sandbox.max_running_per_user", "Running, for each user", count],
  ],
  Runners: [
    ["sandbox.ws_port", "Port for runners", count, "Empty for no runners"],
    ["sandbox.public_url", "Public address", text, "What a runner's join line points at"],
  ],
});

export async function settingsPage({ signal }) {
  const [config, { providers }] = await Promise.all([
    api("GET v1/config", { signal }),
    api("GET v1/providers", { signal }),
  ]);
  const entries = [];

  function settingField([path, label, kind, hint]) {
    const [section, key] = path.split(".");
    const control = kind.make(config[section][key]);
    entries.push({ section, key, read: () => kind.read(control), saved: kind.read(control) });
    return field(label, control, hint);
  }

  // Only what was changed is sent, so that the file gains no keys and nobody else's change is undone.
  async function save() {
    const changed = entries.filter(({ read, saved }) => JSON.stringify(read()) !== JSON.stringify(saved));
    const body = {};
    for (const { section, key, read } of changed) (body[section] ??= {})[key] = read();
    await api("PATCH v1/config", { body });
    for (const entry of changed) entry.saved = entry.read();
    toast("Saved the settings");
  }

  const cards = Object.entries(groupsFor(providers)).map(([title, rows]) =>
    card(title, null, rows.map(settingField)),
  );
  const isOpen = config.computer_use.runtime === "local" || config.sandbox.mode === "local";
  return [
    heading("Settings", "They are saved in config.json, and hold from the next call on"),
    isOpen && notice("Commands run on this host, with no isolation.", "busy"),
    h("div.settings", form(cards, "Save", save)),
  ];
}
