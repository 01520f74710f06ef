// The output of services and background commands.

import { api, openCommand } from "./api.js";
import { fill, h } from "./dom.js";
import { pathOf } from "./lifecycle.js";
import { empty, logView, select } from "./widgets.js";

const labelOf = ({ service, argv, exit }) =>
  (service ?? argv.join(" ").slice(0, 80)) + (exit ? " (ended)" : "");

export async function logsTab(sandbox, signal) {
  const { processes } = await api(`GET ${pathOf(sandbox)}/processes`, { signal });
  const kept = processes.filter(({ service, background }) => service || background);
  if (!kept.length)
    return empty("No logs", "This sandbox has no services, and no commands in the background.");
  const choices = kept.map((process) => [process.id, labelOf(process)]);
  const choice = select(choices, { "aria-label": "Service or command", onchange: follow });
  const [status, place] = [h("span.faint"), h("div")];
  let stay = new AbortController();

  function follow() {
    stay.abort();
    stay = new AbortController();
    const log = logView("Output");
    const decoder = new TextDecoder();
    fill(place, log.element);
    fill(status, "Following");
    openCommand(
      `${pathOf(sandbox)}/processes/${choice.value}/attach`,
      AbortSignal.any([signal, stay.signal]),
      {
        onOutput: (bytes) => log.add(decoder.decode(bytes, { stream: true })),
        onEnd: (words) => fill(status, words),
      },
    );
  }

  follow();
  return [h("div.toolbar", choice, status), place];
}
