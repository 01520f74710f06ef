// One sandbox: what it uses, and a tab for each way into it.

import { api } from "./api.js";
import { desktopOf, desktopTab } from "./desktop.js";
import { fill, h } from "./dom.js";
import { filesTab } from "./files.js";
import { nameOf, NOTHING, size, time } from "./format.js";
import { lifecycleButtons, linkTo, pathOf } from "./lifecycle.js";
import { logsTab } from "./logs.js";
import { originOf } from "./sandboxes.js";
import { terminalTab } from "./terminal.js";
import { GAUGES, sampler, USAGE_PAUSE_MS } from "./usage.js";
import { badge, empty, heading, notice, poll } from "./widgets.js";

async function detailsTab(sandbox) {
  const { limits, network, mounts, forwards } = sandbox;
  const facts = {
    Id: sandbox.id,
    Provider: [sandbox.provider, sandbox.runner].filter(Boolean).join(", "),
    User: sandbox.holder ?? "The operator",
    Session: sandbox.session,
    Created: time(sandbox.created_at),
    Expires: sandbox.expires_at ? time(sandbox.expires_at) : "Never",
    "Working folder": sandbox.workdir,
    Network: [network.mode, ...(network.allowed_hosts ?? [])].join(" "),
    "CPU limit": limits.cpu.value && `${limits.cpu.value} cores`,
    "Memory limit": size(limits.memory.value),
    Mounts: mounts.map(({ source, destination }) => `${source} → ${destination}`).join("\n"),
    Forwards: forwards.map(({ port, host_port }) => `${port} → 127.0.0.1:${host_port}`).join("\n"),
  };
  return h(
    "dl.card",
    Object.entries(facts).map(([name, value]) => [h("dt", name), h("dd", value || NOTHING)]),
  );
}

const TABS = [
  { name: "terminal", title: "Terminal", show: terminalTab },
  { name: "files", title: "Files", show: filesTab },
  { name: "logs", title: "Logs", show: logsTab },
  { name: "desktop", title: "Desktop", show: desktopTab, isFor: desktopOf },
  { name: "details", title: "Details", show: detailsTab, worksStopped: true },
];

function showTab(tab, sandbox, signal) {
  if (sandbox.state !== "running" && !tab.worksStopped)
    return empty(`This sandbox is ${sandbox.state}`, "Its files are kept. Start it to go on.");
  return tab.show(sandbox, signal).catch((error) => notice(error.message, "bad"));
}

export async function sandboxPage({ me, signal, path: [id, tabName] }) {
  const describe = () => api(`GET ${pathOf({ id })}`, { signal });
  let sandbox = await describe();
  const tabs = TABS.filter((tab) => tab.isFor?.(sandbox) ?? true);
  const current = tabs.find(({ name }) => name === tabName) ?? tabs[0];
  const [top, tiles, problem, panel] = ["div", "div.tiles", "div", "div.panel"].map((tag) => h(tag));
  const sample = sampler(signal);
  let stay = new AbortController();

  function drawTop() {
    const subtitle = [badge(sandbox.state), " ", originOf(sandbox)];
    fill(top, heading(nameOf(sandbox), subtitle, lifecycleButtons(me, sandbox, measure.bind(null, true))));
  }

  async function drawPanel() {
    stay.abort();
    stay = new AbortController();
    fill(panel, await showTab(current, sandbox, AbortSignal.any([signal, stay.signal])));
  }

  function drawTiles(usage) {
    const tile = (title, content) => h("div.card", h("small", title), content);
    const gauges = Object.entries(GAUGES).map(([title, show]) => tile(title, show(usage, sandbox.limits)));
    fill(tiles, gauges, tile("Processes", h("div.gauge", usage.pids ?? NOTHING)));
  }

  async function measure(hasChanged) {
    const usage = (await sample([sandbox.id]))[sandbox.id];
    if (!usage) return location.replace("#/sandboxes");
    drawTiles(usage);
    const { state } = sandbox;
    if (!hasChanged && usage.state === state) return;
    sandbox = await describe();
    drawTop();
    if (sandbox.state !== state) await drawPanel();
  }

  drawTop();
  drawTiles({});
  await drawPanel();
  poll(signal, () => USAGE_PAUSE_MS, problem, measure);
  const link = (tab) =>
    h("a", { href: `${linkTo(sandbox)}/${tab.name}`, "aria-current": tab === current && "page" }, tab.title);
  return [top, problem, tiles, h("nav.tabs", { "aria-label": "Views" }, tabs.map(link)), panel];
}
