// The live desktop: noVNC, through a WebSocket to the VNC server's port in the sandbox.

import { api, openSocket, route } from "./api.js";
import { fill } from "./dom.js";
import { pathOf } from "./lifecycle.js";
import { keyboardScreen } from "./terminal.js";
import { button, library } from "./widgets.js";

/** The name of its control that has a VNC server, or "". */
export const desktopOf = ({ controls }) => Object.keys(controls).find((name) => controls[name].vnc) ?? "";

export async function desktopTab(sandbox, signal) {
  const { default: RFB } = await library("noVNC", "novnc/core/rfb.js");
  const { screen, status } = keyboardScreen("desktop");
  const hint = [...status.childNodes];

  async function connect() {
    const request = `POST ${pathOf(sandbox)}/${route`controls/${desktopOf(sandbox)}/vnc`}`;
    const { port, password } = (await api(request, { body: { forward: false }, signal })).result;
    const view = new RFB(screen, openSocket(`${pathOf(sandbox)}/ports/${port}`, signal), {
      credentials: { password },
    });
    view.scaleViewport = true;
    view.background = "none";
    view.addEventListener("connect", () => {
      screen.querySelector("canvas").tabIndex = 0;
      fill(status, hint);
    });
    view.addEventListener("disconnect", () =>
      fill(status, "The connection has ended. ", button("Connect", connect)),
    );
    fill(status, "Connecting…");
  }

  await connect();
  return [screen, status];
}
