// The file browser. A file is shown only as text, and saved only as a download.

import { api, send } from "./api.js";
import { fill, h } from "./dom.js";
import { size, time } from "./format.js";
import { pathOf } from "./lifecycle.js";
import {
  actions,
  askName,
  button,
  complain,
  confirmDelete,
  dialog,
  empty,
  notice,
  table,
  toast,
} from "./widgets.js";

const ROWS_MAX = 1000;
const PREVIEW_SIZE = 256 << 10;

const join = (folder, name) => `${folder.replace(/\/$/, "")}/${name}`;

async function download(files, path, name) {
  const bytes = await (await send(`GET ${files}`, { query: { path } })).blob();
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

async function preview(files, path, file) {
  const text = await (await send(`GET ${files}`, { query: { path, length: PREVIEW_SIZE } })).text();
  const content = text.includes("\0")
    ? notice("This file is not text. Download it to see it.")
    : [
        h("pre.log", { tabindex: 0 }, text),
        file.size > PREVIEW_SIZE && notice(`This is its first ${size(PREVIEW_SIZE)}.`),
      ];
  await dialog(file.name, content, "Close", null, { cancels: false });
}

export async function filesTab(sandbox, signal) {
  const files = `${pathOf(sandbox)}/files`;
  const view = h("div");
  let folder, entries;

  async function enter(path = folder) {
    ({ entries } = await api(`GET ${files}/list`, { query: { path }, signal }));
    entries.sort((one, other) => (other.type === "directory") - (one.type === "directory"));
    folder = path;
    const more = entries.length > ROWS_MAX && notice(`These are the first ${ROWS_MAX} of ${entries.length}.`);
    const list = entries.length ? table(columns, entries.slice(0, ROWS_MAX)) : empty("This folder is empty");
    fill(view, h("div.toolbar", crumbs(), tools()), list, more);
  }

  async function open({ name }) {
    const path = join(folder, name);
    const file = await api(`GET ${files}/stat`, { query: { path, follow: true } });
    await (file.type === "directory" ? enter(path) : preview(files, path, { ...file, name }));
  }

  async function upload(file) {
    const put = async () => {
      await api(`PUT ${files}`, { query: { path: join(folder, file.name) }, body: file });
      toast(`Uploaded ${file.name}`);
    };
    if (!entries.some(({ name }) => name === file.name)) return put();
    await dialog(`Replace ${file.name}?`, h("p", "This folder has a file of that name."), "Replace", put, {
      kind: "danger",
    });
  }

  async function uploadAll({ target }) {
    for (const file of target.files) await upload(file).catch(complain);
    await enter().catch(complain);
  }

  async function remove({ name, type }) {
    const submit = () => api(`DELETE ${files}`, { query: { path: join(folder, name), recursive: true } });
    await confirmDelete(
      name,
      type === "directory" ? "All that is in it is lost." : "This cannot be undone.",
      submit,
    );
    await enter();
  }

  function crumbs() {
    const names = folder.split("/").filter(Boolean);
    const crumb = (name, i) => button(name, () => enter(`/${names.slice(0, i).join("/")}`), { kind: "link" });
    return h("nav.crumbs", { "aria-label": "Folder" }, ["/", ...names].map(crumb));
  }

  function tools() {
    const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: uploadAll });
    const makeFolder = (name) => api(`POST ${files}/mkdir`, { query: { path: join(folder, name) } });
    return actions(
      button("Refresh", enter),
      button("New folder", () => askName("New folder", "Create", makeFolder).then(() => enter())),
      button("Upload", () => picker.click()),
      picker,
    );
  }

  const columns = {
    Name: (entry) => [
      button(entry.name + (entry.type === "directory" ? "/" : ""), () => open(entry), { kind: "link" }),
      entry.target && h("span.faint", ` → ${entry.target}`),
    ],
    Size: (entry) => size(entry.type === "file" ? entry.size : null),
    Changed: (entry) => time(entry.modified * 1000),
    "": (entry) =>
      actions(
        entry.type === "file" &&
          button("Download", () => download(files, join(folder, entry.name), entry.name), {
            about: entry.name,
          }),
        button("Delete", () => remove(entry), { kind: "risky", about: entry.name }),
      ),
  };

  await enter(sandbox.workdir);
  return view;
}
