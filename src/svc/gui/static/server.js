// Talks to svc. Everything on the page is drawn from the state that it gives.

export const AWAY = "svc is not running. Start it again with svc gui, and this page carries on.";
const BUSY_MS = 400;
const IDLE_MS = 1500;

/** `state` is the last that was given. `oldest` is the number of the oldest take to list, by kind. */
export const server = { state: null, problem: "", oldest: {} };

const listeners = [];
let asked = 0;
let answered = 0;
let timer;

export const onState = (listener) => listeners.push(listener);

export const isActive = (job) => ["waiting", "running", "cancelling", "stopping"].includes(job.status);

export async function request(path, form) {
  let response, answer;
  try {
    response = await fetch(path, form && { method: "POST", body: JSON.stringify(form) });
    answer = await response.json();
  } catch {
    throw new Error(AWAY);
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Send a form, and draw what it has changed. */
export async function send(path, form = {}) {
  try {
    return await request(path, form);
  } finally {
    await refresh();
  }
}

/** Fetch the state and draw it, and go on doing so. */
export async function refresh() {
  const turn = ++asked;
  const answer = await request(`/state?${new URLSearchParams(server.oldest)}`).then(
    (state) => ({ state, problem: "" }),
    (error) => ({ problem: error.message }),
  );
  if (turn < answered) return;
  answered = turn;
  Object.assign(server, answer);
  const { jobs = [], trainings = [] } = server.state ?? {};
  clearTimeout(timer);
  timer = setTimeout(refresh, [...jobs, ...trainings].some(isActive) ? BUSY_MS : IDLE_MS);
  redraw();
}

export function redraw() {
  if (server.state) for (const listener of listeners) listener(server.state);
}

/** Resolves to the upload's id and name. `fetch` cannot tell how far an upload has come. */
export function upload(path, file, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", path);
    call.responseType = "json";
    call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.onload = () =>
      call.status === 200 ? resolve(call.response) : reject(new Error(call.response?.error ?? AWAY));
    call.onerror = call.onabort = () =>
      reject(
        new Error(`${file.name} did not arrive. Check that svc is running and that the file opens, and add it again.`),
      );
    signal.onabort = () => call.abort();
    call.send(file);
  });
}
