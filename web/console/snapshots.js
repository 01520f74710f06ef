import { api, route } from "./api.js";
import { fill, h } from "./dom.js";
import { nameOf, NOTHING, size, time } from "./format.js";
import { askToCreate } from "./lifecycle.js";
import { actions, button, confirmDelete, empty, heading, table } from "./widgets.js";

export async function snapshotsPage({ me, signal }) {
  const view = h("div");

  async function remove(snapshot) {
    const submit = () => api(route`DELETE v1/snapshots/${snapshot.id}`);
    await confirmDelete(nameOf(snapshot), "Sandboxes that were made from it are unharmed.", submit);
    await draw();
  }

  const columns = {
    Name: (snapshot) => h("span.name", nameOf(snapshot)),
    Template: (snapshot) => snapshot.template ?? snapshot.image ?? NOTHING,
    Size: (snapshot) => size(snapshot.size),
    Taken: (snapshot) => time(snapshot.created_at),
    "": (snapshot) =>
      actions(
        button("New sandbox", () => askToCreate(me, { snapshot: snapshot.id }), {
          about: `from ${nameOf(snapshot)}`,
        }),
        button("Delete", () => remove(snapshot), { kind: "risky", about: nameOf(snapshot) }),
      ),
  };

  async function draw() {
    const { snapshots } = await api("GET v1/snapshots", { signal });
    fill(
      view,
      snapshots.length
        ? table(columns, snapshots.reverse())
        : empty("No snapshots yet", "Take one of any sandbox."),
    );
  }

  await draw();
  return [heading("Snapshots", "A sandbox's files, saved to make new sandboxes from"), view];
}
