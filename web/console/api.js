// The REST API of docs/openapi.yaml. Paths are relative, so that a proxy may add a prefix.

// Half of a login; the other half is a cookie. See src/access/logins.h.
const KEY = "hutch-key";

export const hasLogin = () => localStorage.getItem(KEY) !== null;

export function forgetLogin() {
  localStorage.removeItem(KEY);
  dispatchEvent(new Event("logout"));
}

export async function logIn(secret) {
  localStorage.setItem(KEY, (await api("POST v1/login", { body: { secret } })).key);
}

/** A template tag that escapes what is put into a path. */
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export const failure = ({ code, message }) => Object.assign(new Error(message), { code });

function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length ? `${path}?${given.map(([key, value]) => route`${key}=${value}`).join("&")}` : path;
}

/** `request` is "METHOD path". `body` is a Blob, or goes as JSON. Gives the Response, if it is good. */
export async function send(request, { query, body, signal } = {}) {
  const [method, path] = request.split(" ");
  const key = localStorage.getItem(KEY);
  const response = await fetch(withQuery(path, query), {
    method,
    headers: { "Hutch-Key": key ?? "" },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("hutchd does not answer; is it still running?");
  });
  if (response.ok) return response;
  const isRejected = response.status === 401 && request !== "POST v1/login";
  if (isRejected && key === localStorage.getItem(KEY)) forgetLogin();
  const answer = await response.json().catch(() => ({}));
  throw failure(answer.error ?? { message: `the server answered ${response.status}` });
}

export async function api(request, options) {
  const response = await send(request, options);
  return response.status === 204 ? null : response.json();
}

/** Yields the events of a progress stream, and throws its error. */
export async function* progress(request, options) {
  const reader = (await send(request, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const event of lines.filter(Boolean).map((line) => JSON.parse(line))) {
      if (event.type === "error") throw failure(event.error);
      yield event;
    }
  }
}

/** A WebSocket that is closed when `signal` aborts. */
export function openSocket(path, signal) {
  const url = new URL(path, document.baseURI).href.replace(/^http/, "ws");
  const socket = new WebSocket(url, ["hutch", localStorage.getItem(KEY)]);
  socket.binaryType = "arraybuffer";
  signal.addEventListener("abort", () => socket.close());
  return socket;
}

/** A command stream. `onEnd` gets a sentence that says how it ended. */
export function openCommand(path, signal, { onStart, onOutput, onEnd }) {
  const socket = openSocket(path, signal);
  let ending = "The connection was lost.";
  socket.onmessage = ({ data }) => {
    if (data instanceof ArrayBuffer) return onOutput(new Uint8Array(data, 1));
    const event = JSON.parse(data);
    if (event.type === "started") onStart?.(event.process);
    if (event.type === "exit") ending = `It exited with status ${event.returncode}.`;
    if (event.type === "error") ending = event.error.message;
  };
  socket.onclose = () => signal.aborted || onEnd(ending);
  return socket;
}
