import { api, route } from "./api.js";
import { fill, h } from "./dom.js";
import { schemaFields } from "./schema.js";
import { actions, badge, button, card, dialog, empty, form, heading, notice, toast } from "./widgets.js";

async function pluginCard(first, signal) {
  const { name } = first;
  const path = route`v1/plugins/${name}`;
  const [status, settings] = [h("div"), h("div")];
  let plugin = first;

  async function refresh() {
    const { plugins } = await api("GET v1/plugins", { signal });
    plugin = plugins.find((one) => one.name === name) ?? plugin;
    drawStatus();
    await drawSettings();
  }

  function order(verb) {
    const submit = (force) => api(`POST ${path}/${verb.toLowerCase()}`, { body: { force } });
    const warning = h("p", `That stops its running sandboxes: ${plugin.running}.`);
    const ask = () => dialog(`${verb} ${name}?`, warning, verb, () => submit(true), { kind: "danger" });
    return button(verb, () => (plugin.running ? ask() : submit(false)).finally(refresh), { about: name });
  }

  function drawStatus() {
    const orders = plugin.state === "unloaded" ? order("Load") : [order("Reload"), order("Unload")];
    const facts = h("span", badge(plugin.state), " ", h("span.faint", plugin.version));
    fill(status, h("div.toolbar", facts, actions(orders)), plugin.error && notice(plugin.error, "bad"));
  }

  function settingsForm({ schema, values, needs_reload }) {
    const { content, change } = schemaFields(schema, values);
    async function save() {
      await api(`PATCH ${path}/config`, { body: change() ?? {} });
      toast(`Saved the settings of ${name}`);
      await refresh();
    }
    if (!content.length) return h("p.faint", "It has no settings.");
    return [
      needs_reload && notice("It runs with older settings until it is reloaded.", "busy"),
      form(content, "Save", save),
    ];
  }

  async function drawSettings() {
    const answer = api(`GET ${path}/config`, { signal });
    fill(settings, await answer.then(settingsForm).catch((error) => notice(error.message, "bad")));
  }

  drawStatus();
  await drawSettings();
  return card(name, plugin.description, status, settings);
}

export async function pluginsPage({ signal }) {
  const { plugins } = await api("GET v1/plugins", { signal });
  const cards = await Promise.all(plugins.map((plugin) => pluginCard(plugin, signal)));
  return [
    heading("Plugins", "Each has the settings that its _conf_schema.json describes"),
    h("div.settings", cards),
    !cards.length && empty("No plugins", "Put one in the folder ", h("code", "plugins"), " of Hutch's home."),
  ];
}
