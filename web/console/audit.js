import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { time } from "./format.js";
import { badge, button, complain, empty, heading, select, table } from "./widgets.js";

const SUMMARY_LENGTH = 120;

function detail(entry) {
  const gist =
    entry.error?.message ?? JSON.stringify(entry.arguments ?? entry.changes ?? entry.subject) ?? entry.peer;
  return h(
    "details",
    h("summary", (gist ?? "More").slice(0, SUMMARY_LENGTH)),
    h("pre", JSON.stringify(entry, null, 2)),
  );
}

const COLUMNS = {
  Time: (entry) => h("time", time(entry.time)),
  User: (entry) => entry.user ?? h("span.faint", entry.anonymous ? "nobody" : "operator"),
  What: (entry) => entry.tool ?? entry.request ?? [entry.event, entry.action].join(" "),
  Outcome: (entry) => badge(entry.outcome ?? "ok"),
  Detail: detail,
};

export async function auditPage({ me, signal }) {
  const view = h("div.audit");
  const onchange = () => draw().catch(complain);
  const choose = (label, choices) => select(choices, { "aria-label": label, onchange });
  const filters = {
    user:
      me.isOperator && h("input", { type: "search", placeholder: "User", "aria-label": "User", onchange }),
    event: choose("Event", [
      ["", "Any event"],
      ..."tool request login token runner plugin listener settings".split(" "),
    ]),
    outcome: choose("Outcome", [["", "Any outcome"], "ok", "failed", "refused", "cancelled"]),
    since: choose("Period", [
      ["", "Any time"],
      ["1h", "Last hour"],
      ["24h", "Last day"],
      ["7d", "Last week"],
    ]),
    limit: choose("Entries", [
      [100, "Newest 100"],
      [1000, "Newest 1000"],
    ]),
  };

  async function draw() {
    const query = Object.fromEntries(
      Object.entries(filters).map(([key, control]) => [key, control.value?.trim()]),
    );
    const { entries } = await api("GET v1/audit", { query, signal });
    fill(
      view,
      entries.length
        ? table(COLUMNS, entries.reverse())
        : empty("No entries", "Nothing matches these filters."),
    );
  }

  await draw();
  return [
    heading("Audit log", "Tool calls, refusals and changes of access", button("Refresh", draw)),
    h("div.toolbar", h("div.actions", Object.values(filters))),
    view,
  ];
}
