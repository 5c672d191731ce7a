// Builds and updates elements. Strings only ever become text nodes, so nothing that a user names is read as HTML.

export const find = (selector, within = document) => within.querySelector(selector);

/** `el("a.big", {href}, ...children)`. An attribute named `on…` is a listener. Empty children are left out. */
export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (tag === "button") node.type = "button";
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value === true) node.setAttribute(key, "");
    else if (value || value === 0) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const drawn = new WeakMap();

/**
 * Make a holder's children show `items`, touching only what has changed, so that a click or a player is not disturbed.
 * `build` makes an item's element. `update` applies whatever `shape` leaves out, such as progress.
 */
export function drawList(holder, items, { key = () => "", shape = (item) => item, build, update }) {
  const keys = items.map(key);
  const old = new Map([...holder.children].map((node) => [drawn.get(node).key, node]));
  for (const [name, node] of old) if (!keys.includes(name)) node.remove();
  let place = holder.firstElementChild;
  items.forEach((item, index) => {
    const now = { key: keys[index], shape: JSON.stringify(shape(item)) };
    let node = old.get(now.key);
    if (!node || (drawn.get(node).shape !== now.shape && !isPlaying(node))) {
      if (node && node === place) place = place.nextElementSibling;
      node?.remove();
      drawn.set((node = build(item)), now);
    }
    if (node === place) place = place.nextElementSibling;
    else holder.insertBefore(node, place);
    update?.(node, item);
  });
}

/** The same for a holder of one element, or of none. */
export const drawOne = (holder, item, build) => drawList(holder, item ? [item] : [], { build });

const isPlaying = (node) => [...node.querySelectorAll("audio")].some((audio) => !audio.paused);

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** Whether the top of an element can be seen. */
export function isInSight(node) {
  if (!node?.getClientRects().length || node.closest("details:not([open])")) return false;
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 0 && top + Math.min(bottom - top, 60) <= innerHeight;
}

/** Open whatever hides an element, and scroll to it. */
export function reveal(node) {
  const panel = node.closest("[role=tabpanel]");
  if (panel?.hidden) find(`[aria-controls=${panel.id}]`).click();
  for (let each = node; (each = each.parentElement.closest("details"));) each.open = true;
  node.scrollIntoView({ block: "nearest" });
}

/** Ask a question. Resolves to the answer that was pressed, or to nothing. */
export function ask(question, answers, refusal = "Cancel") {
  const dialog = find("dialog");
  const button = (label, value) => el("button", { onclick: () => dialog.close(value), autofocus: !value }, label);
  find("p", dialog).textContent = question;
  find(".row", dialog).replaceChildren(button(refusal, ""), ...answers.map((answer) => button(answer, answer)));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
