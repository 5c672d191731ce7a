// Starts the page, and switches between its tabs.

import { startActivity } from "./activity.js";
import { find } from "./dom.js";
import { described } from "./form.js";
import { recall, remember } from "./memory.js";
import { isActive, onState, redraw, refresh, request } from "./server.js";
import { startTakes } from "./takes.js";
import { startTrain } from "./train.js";
import { startVoices } from "./voices.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));

function show(name) {
  for (const tab of tabs) {
    const isShown = panelOf(tab).id === name;
    tab.setAttribute("aria-selected", isShown);
    tab.tabIndex = isShown ? 0 : -1;
    panelOf(tab).hidden = !isShown;
  }
  remember("tab", name);
}

tabs.forEach((tab, index) => {
  tab.onclick = () => {
    show(panelOf(tab).id);
    redraw();
  };
  tab.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = tabs.at((index + step) % tabs.length);
    next.focus();
    next.click();
  };
});

// The second click of a double click would repeat an order, or land on whatever has taken the first button's place.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

let isFirst = true;
onState(({ voices, trainings }) => {
  if (!isFirst) return;
  isFirst = false;
  find("#practice").open = !voices.length && !trainings.length;
  find("#importing").open = !voices.length;
  show(recall("tab", voices.length && !trainings.some(isActive) ? "convert" : "train"));
});

Object.assign(described, await request("/forms"));
["convert", "sing", "speak"].forEach(startTakes);
startTrain();
startVoices();
startActivity();
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
