// The bar at the foot of the window: each job and training that is under way, and the end of any that is out of sight.

import { clock, drawList, drawOne, el, find, isInSight, reveal, setText } from "./dom.js";
import { chooseVoice, forms, order } from "./form.js";
import { rememberedSet } from "./memory.js";
import { isActive, onState, redraw, send, server } from "./server.js";

const WAITS = { waiting: "Waiting for its turn", cancelling: "Cancelling", stopping: "Stopping and saving" };
const RESTARTED = "svc was restarted, so the work that was under way has stopped. Start it again.";

const followed = rememberedSet("followed"); // seen at work, and not yet seen to end
const noticed = rememberedSet("noticed"); // failures that were seen
let last = { server: null, wasBusy: false };
let wasCutOff = false;

/** A bar with its words. `showProgress` fills both in. */
export const progress = (title) => [el("p.hint.stage"), el("progress", { "aria-label": title })];

export function showProgress(node, { status, stage, fraction, detail, seconds_left: left }) {
  const bar = find("progress", node);
  if (!bar) return;
  const isCounted = Boolean(stage) && !WAITS[status];
  const parts = [`${stage}: ${Math.floor(100 * fraction)}%`, left && `${clock(left)} left`, detail];
  setText(find(".stage", node), isCounted ? parts.filter(Boolean).join(", ") : (WAITS[status] ?? "Working"));
  bar.value = fraction; // never a moving bar with no value: drawing it would take a core from the job
}

function activeRow({ id, title, status, isTraining }) {
  const stop = () => (isTraining ? order("stop", { training: id }) : send(`/jobs/${id}/cancel`).catch(() => {}));
  const button = el("button", { onclick: stop, disabled: ["cancelling", "stopping"].includes(status) });
  button.append(isTraining ? "Stop and save" : "Cancel");
  return el("div.job", {}, el("div.doing", {}, el("b", {}, title), progress(title)), button);
}

function endedRow(job) {
  const close = () => {
    markSeen(job);
    redraw();
  };
  const show = () => {
    if (forms[job.form]?.outer) chooseVoice(job.voice, forms.voice.fields.model.saved);
    close();
    const place = placeOf(job);
    if (place) reveal(place);
  };
  const words = el("span.doing", {}, `${job.title}: ${job.status}.`);
  const dismiss = el("button.quiet", { onclick: close, "aria-label": "Dismiss" }, "✕");
  return el("div.ended", { role: "status" }, words, el("button", { onclick: show }, "Show"), dismiss);
}

function placeOf(job) {
  if (job.isTraining) {
    const cards = [...document.querySelectorAll(".training")].filter((card) => card.dataset.name === job.id);
    return cards.find(isInSight) ?? cards[0];
  }
  const form = forms[job.form];
  if (form.outer && form.outer.values.model !== job.voice) return null;
  return (job.status === "finished" && form.place?.()) || form.outcome;
}

function markSeen(job) {
  followed.delete(job.id);
  if (job.status === "failed") noticed.add(job.id);
}

function isNews(job) {
  // A check has its report in its form, and a sample that nobody asked for is no news unless it fails.
  const isQuiet = job.form === "check" || (job.form === "sample" && job.status === "finished");
  const isMissed = !job.isTraining && job.status === "failed" && !noticed.has(job.id);
  if (isQuiet || !["finished", "failed"].includes(job.status) || !(followed.has(job.id) || isMissed)) return false;
  const isSeen = !document.hidden && isInSight(placeOf(job));
  if (isSeen) markSeen(job);
  return !isSeen;
}

function draw({ server: id, jobs, trainings }) {
  const active = jobs.filter(isActive);
  const all = [...trainings.map((each) => ({ ...each, title: `Training ${each.id}`, isTraining: true })), ...jobs];
  for (const job of all.filter(isActive)) if (!followed.has(job.id)) followed.add(job.id);
  if (last.server && last.server !== id) wasCutOff = last.wasBusy;
  if (active.length) wasCutOff = false;
  last = { server: id, wasBusy: active.length > 0 };

  const close = el("button.quiet", { onclick: () => ((wasCutOff = false), redraw()), "aria-label": "Dismiss" }, "✕");
  const notice = server.problem || (wasCutOff && RESTARTED);
  drawOne(find("#notice"), notice, (text) => el("div", {}, el("b.doing", {}, text), !server.problem && close));

  const rows = server.problem ? [] : [...all.filter(isNews), ...all.filter(isActive)];
  drawList(find("#jobs"), rows, {
    key: (row) => row.id,
    shape: (row) => ["waiting", "running"].includes(row.status) || row.status,
    build: (row) => (isActive(row) ? activeRow(row) : endedRow(row)),
    update: showProgress,
  });
}

export function startActivity() {
  const bar = find("#activity");
  new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`)).observe(bar);
  onState(draw);
}
