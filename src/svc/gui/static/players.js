// Audio players. One plays at a time, and those on the same timeline take the position over from each other.

import { el } from "./dom.js";

const lastUsed = new Map(); // by timeline

// A browser opens few connections to a server, so a player loads nothing until it is seen.
const sighted = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    target.preload = "metadata";
    sighted.unobserve(target);
  }
});

/** With a `name`, the file can be downloaded too. */
export function player({ label, link, name }, timeline) {
  if (!link) return el("p.hint", {}, `${label}: its file is no longer there.`);
  const audio = el("audio", {
    controls: true,
    preload: "none",
    src: link,
    "aria-label": label,
    "data-timeline": timeline,
  });
  const failure = el("p.hint", { hidden: true }, "This could not be loaded. Reload the page to try again.");
  audio.onerror = () => (failure.hidden = false);
  sighted.observe(audio);
  const saving = name && el("a", { href: link, download: name }, "Download");
  return el("div.player", {}, el("span", {}, label), audio, saving, failure);
}

export function pauseAll(except) {
  for (const audio of document.querySelectorAll("audio")) if (audio !== except) audio.pause();
}

/** Run an action that moves the files under an element. Windows cannot move one that a player has open. */
export async function withPlayersClosed(holder, action) {
  const players = [...holder.querySelectorAll("audio[src]")].map((audio) => [audio, audio.getAttribute("src")]);
  for (const [audio] of players) {
    audio.removeAttribute("src");
    audio.load();
  }
  try {
    return await action();
  } finally {
    for (const [audio, link] of players) if (audio.isConnected) audio.src = link;
  }
}

function onPlay({ target }) {
  pauseAll(target);
  const { timeline } = target.dataset;
  const before = lastUsed.get(timeline);
  if (before && before !== target) target.currentTime = before.ended ? 0 : before.currentTime;
  onSeeking({ target });
}

function onSeeking({ target }) {
  if (target.dataset.timeline) lastUsed.set(target.dataset.timeline, target);
}

// These events do not bubble.
document.addEventListener("play", onPlay, true);
document.addEventListener("seeking", onSeeking, true);
