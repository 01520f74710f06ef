// A shell in the sandbox, which ends when the tab is left.

import { api, openCommand } from "./api.js";
import { fill, h } from "./dom.js";
import { pathOf } from "./lifecycle.js";
import { button, library } from "./widgets.js";

// A page cannot slow a WebSocket down. Past this much output that waits to be drawn, the oldest goes.
const BACKLOG_MAX = 1 << 20;

const SETTINGS = {
  fontFamily: 'ui-monospace, "Cascadia Mono", Menlo, "DejaVu Sans Mono", monospace',
  fontSize: 14,
  scrollback: 5000,
  theme: { background: "#161413", foreground: "#e9e4de", cursor: "#f0955a" },
  linkHandler: { activate() {} }, // a sandbox does not get to open pages
};

/** A screen that takes every key but F6, which leads out of it, to the line below. */
export function keyboardScreen(name) {
  const status = h("p.faint", { tabindex: -1 }, "Press ", h("kbd", "F6"), ` to leave the ${name}.`);
  const screen = h("div.screen");
  const leave = (event) => {
    if (event.key !== "F6") return;
    event.preventDefault();
    event.stopPropagation();
    status.focus();
  };
  screen.addEventListener("keydown", leave, { capture: true });
  return { screen, status };
}

function writerTo(terminal) {
  const waiting = [];
  let [backlog, isWriting, hasDropped] = [0, false, false];

  function take() {
    backlog -= waiting[0].length;
    return waiting.shift();
  }

  function drain() {
    isWriting = waiting.length > 0;
    if (hasDropped) terminal.write("\r\n[output came too fast, and some is left out]\r\n");
    hasDropped = false;
    while (waiting.length) terminal.write(take(), waiting.length ? undefined : drain);
  }

  return (bytes) => {
    for (; backlog > BACKLOG_MAX; take()) hasDropped = true;
    waiting.push(bytes);
    backlog += bytes.length;
    if (!isWriting) drain();
  };
}

function loadStyle() {
  if (document.getElementById("xterm-style")) return;
  const link = h("link", { id: "xterm-style", rel: "stylesheet", href: "console/lib/xterm/xterm.css" });
  document.head.append(link);
  return new Promise((resolve) => (link.onload = link.onerror = resolve));
}

export async function terminalTab(sandbox, signal) {
  const [{ Terminal }, { FitAddon }] = await Promise.all([
    library("xterm.js", "xterm/xterm.js"),
    library("xterm.js", "xterm/addon-fit.js"),
    loadStyle(),
  ]);
  const { screen, status } = keyboardScreen("terminal");
  const hint = [...status.childNodes];
  const terminal = new Terminal(SETTINGS);
  const fit = new FitAddon();
  const measure = () => ({ rows: terminal.rows, cols: terminal.cols });
  let socket, process;

  function resize() {
    if (process)
      api(`POST ${pathOf(sandbox)}/processes/${process}/resize`, { body: measure() }).catch(() => {});
  }

  function connect() {
    fill(status, hint);
    socket = openCommand(`${pathOf(sandbox)}/exec`, signal, {
      onStart(id) {
        process = id;
        resize();
      },
      onOutput: writerTo(terminal),
      onEnd(words) {
        process = null;
        fill(status, words, " ", button("New shell", connect));
      },
    });
    terminal.focus();
    socket.onopen = () => socket.send(JSON.stringify({ pty: measure(), env: { TERM: "xterm-256color" } }));
  }

  // It can be opened only once the screen is in the page, and has a size.
  const observer = new ResizeObserver(() => {
    if (!terminal.element) terminal.open(screen);
    fit.fit();
    if (!socket) connect();
  });
  observer.observe(screen);
  terminal.loadAddon(fit);
  terminal.onResize(resize);
  terminal.onData((text) => process && socket.send(new TextEncoder().encode(text)));
  terminal.onBinary((text) => process && socket.send(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
  signal.addEventListener("abort", () => {
    observer.disconnect();
    terminal.dispose();
  });
  return [screen, status];
}
