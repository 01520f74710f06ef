// Live CPU, memory and disk. Only the sandboxes on the screen are asked about.

import { api } from "./api.js";
import { h } from "./dom.js";
import { NOTHING, percent, size } from "./format.js";

export const USAGE_PAUSE_MS = 2000;
const SPAN_MIN_SECONDS = 0.5;

/** Gives a function that samples sandboxes by id. It adds `cpu`: the cores used since its last call. */
export function sampler(signal) {
  let last = {};
  return async (ids) => {
    const { usage } = ids.length
      ? await api("GET v1/usage", { query: { sandboxes: ids.join() }, signal })
      : { usage: {} };
    for (const [id, now] of Object.entries(usage)) {
      const then = last[id];
      if (then?.cpu_seconds == null || now.cpu_seconds == null) continue;
      const span = now.at - then.at;
      now.cpu = span < SPAN_MIN_SECONDS ? then.cpu : Math.max(now.cpu_seconds - then.cpu_seconds, 0) / span;
    }
    return (last = usage);
  };
}

function gauge(text, share) {
  const level = h("span");
  level.style.width = percent(Math.min(share, 1));
  return h("div.gauge", text, text !== NOTHING && h("div.bar", level));
}

export const GAUGES = {
  CPU: (usage, limits) => gauge(percent(usage.cpu), usage.cpu / (limits.cpu.value ?? 1)),
  Memory: (usage, limits) => gauge(size(usage.memory), usage.memory / (limits.memory.value || Infinity)),
  Disk: (usage) => h("div.gauge", size(usage.disk)),
};
