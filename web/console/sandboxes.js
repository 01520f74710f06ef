// The list of sandboxes. Its rows are changed in place, so that the focus and a selection stay.

import { api } from "./api.js";
import { fill, fillOnChange, h } from "./dom.js";
import { nameOf } from "./format.js";
import { askToCreate, lifecycleButtons, linkTo, mayCreate } from "./lifecycle.js";
import { GAUGES, sampler, USAGE_PAUSE_MS } from "./usage.js";
import { actions, badge, button, empty, heading, notice, poll, tableOf } from "./widgets.js";

const PAGE_SIZE = 25;
const LIST_PAUSE_MS_EACH = 20; // a long list is fetched more rarely

export const originOf = (sandbox) => sandbox.template ?? sandbox.image ?? sandbox.runner ?? sandbox.provider;

function matches(sandbox, words) {
  const text = [sandbox.id, sandbox.name, sandbox.holder, sandbox.session, sandbox.state, originOf(sandbox)];
  return text.join(" ").toLowerCase().includes(words.trim().toLowerCase());
}

function makeRow(me, refresh) {
  const [name, state, buttons, ...gauges] = Array.from({ length: 6 }, () => h("td"));
  const update = (sandbox, usage = {}) => {
    const facts = [originOf(sandbox), me.isOperator && sandbox.holder].filter(Boolean).join(" · ");
    fillOnChange(name, sandbox.name, () => [
      h("a.name", { href: linkTo(sandbox) }, nameOf(sandbox)),
      h("small", facts),
    ]);
    fillOnChange(state, sandbox.state, () => badge(sandbox.state));
    fillOnChange(buttons, [sandbox.name, sandbox.state], () => lifecycleButtons(me, sandbox, refresh));
    Object.values(GAUGES).forEach((show, i) => fill(gauges[i], show(usage, sandbox.limits)));
  };
  return { element: h("tr", name, state, gauges, buttons), update };
}

export async function sandboxesPage({ me, signal }) {
  const [body, pager, problem, vacancy, count] = ["tbody", "div.pager", "div", "div", "span"].map((tag) =>
    h(tag),
  );
  const list = tableOf(["Name", "State", ...Object.keys(GAUGES), ""], body);
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    oninput: () => turnTo(0),
  });
  const sample = sampler(signal);
  let [all, shown, usage, rows, first, listedAt] = [[], [], {}, new Map(), 0, 0];

  function turnTo(index) {
    first = index;
    draw();
  }

  function drawPager(total) {
    fillOnChange(
      pager,
      [first, total],
      () =>
        total > PAGE_SIZE && [
          h("span", `${first + 1}–${first + shown.length} of ${total}`),
          actions(
            first > 0 && button("Previous", () => turnTo(first - PAGE_SIZE)),
            first + PAGE_SIZE < total && button("Next", () => turnTo(first + PAGE_SIZE)),
          ),
        ],
    );
  }

  function draw() {
    for (const sandbox of all) sandbox.state = usage[sandbox.id]?.state ?? sandbox.state;
    const found = all.filter((sandbox) => matches(sandbox, search.value));
    if (first >= found.length) first = 0;
    shown = found.slice(first, first + PAGE_SIZE);
    rows = new Map(shown.map(({ id }) => [id, rows.get(id) ?? makeRow(me, refresh)]));
    for (const sandbox of shown) rows.get(sandbox.id).update(sandbox, usage[sandbox.id]);
    fillOnChange(body, [...rows.keys()], () => [...rows.values()].map((row) => row.element));
    list.hidden = !found.length;
    fill(count, `${all.filter(({ state }) => state === "running").length} running, ${all.length} in all`);
    const vacant = all.length
      ? empty("Nothing matches", "Search looks at names, ids, users, sessions, states and templates.")
      : empty("No sandboxes yet", "One appears here when an agent calls a tool, or when you make one.");
    fill(vacancy, !found.length && vacant);
    drawPager(found.length);
  }

  async function fetchList() {
    all = (await api("GET v1/sandboxes", { signal })).sandboxes.reverse();
    listedAt = Date.now();
    for (const { id, state } of all) if (usage[id]) usage[id].state = state;
    draw();
  }

  async function refresh() {
    await fetchList();
    await measure();
  }

  async function measure() {
    usage = await sample(shown.map(({ id }) => id));
    draw();
  }

  await fetchList();
  const isDue = () => Date.now() - listedAt > all.length * LIST_PAUSE_MS_EACH;
  poll(
    signal,
    () => USAGE_PAUSE_MS,
    problem,
    () => (isDue() ? refresh() : measure()),
  );
  const create = mayCreate(me) && button("New sandbox", () => askToCreate(me), { kind: "primary" });
  const limit =
    !mayCreate(me) &&
    notice(me.problem ?? "You may not run code here, so you cannot open or change a sandbox.");
  return [heading("Sandboxes", count, search, create), limit, problem, list, vacancy, pager];
}
