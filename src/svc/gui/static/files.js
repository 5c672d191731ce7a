// A box for files. Each is sent as soon as it is added, and is then either listed or refused with a reason.

import { count, drawList, drawOne, el, find } from "./dom.js";
import { Recorder } from "./recorder.js";
import { upload } from "./server.js";

const SYSTEM_FILES = /^(\.|__MACOSX$|desktop\.ini$|Thumbs\.db$)/i;
const MOST_PROBLEMS = 8;

const boxes = new WeakMap();
let serial = 0;

export class FileBox {
  #items = []; // each has a name, and an id once it has arrived
  #problems = [];
  #sending = Promise.resolve();

  /** `form` gives the `name` to send under, the `mostBytes`, and `message` to draw a text with. */
  constructor(control, form, changed) {
    Object.assign(this, { control, form, changed, takesMany: control.kind === "files" });
    const input = el("input", { type: "file", multiple: this.takesMany, hidden: true });
    input.onchange = () => {
      this.add([...input.files]);
      input.value = "";
    };
    if (control.can_record) {
      this.recorder = new Recorder(
        (file) => this.add([file], true),
        (problem) => this.#report([problem]),
      );
    }
    this.list = el("ul");
    this.choose = el("button", { onclick: () => input.click() }, this.takesMany ? "Choose files" : "Choose a file");
    this.clear = el("button", { onclick: () => this.#remove(this.#items), hidden: true });
    this.trouble = el("div");
    const actions = el(
      "div.row",
      {},
      this.choose,
      this.recorder?.button(),
      this.clear,
      el("span.hint", {}, "or drop here"),
    );
    const hint = control.hint && el("p.hint", {}, control.hint);
    const box = el("div.box", {}, this.list, actions, input);
    this.node = el("fieldset.field.wide", {}, el("legend", {}, control.label), box, hint, this.trouble);
    boxes.set(box, this);
  }

  get value() {
    const ids = this.#items.map((item) => item.id).filter(Boolean);
    return this.takesMany ? ids : (ids[0] ?? "");
  }

  get isSending() {
    return this.#items.some((item) => !item.id);
  }

  get saved() {
    return this.#items.map(({ id, name }) => ({ id, name }));
  }

  set saved(items) {
    for (const item of this.#items) item.abort?.abort();
    this.#items = items.filter((item) => item.id).map((item) => ({ ...item, key: serial++ }));
    this.#report(items.filter((item) => !item.id).map((item) => `${item.name} had not arrived yet. Add it again.`));
  }

  reset() {
    this.saved = [];
  }

  focus() {
    this.choose.focus();
  }

  /** Wait for what is being recorded or sent. Resolves to whether all of that could be used. */
  async settled() {
    const before = this.#problems.length;
    await this.recorder?.stop();
    while (this.isSending) await this.#sending;
    return this.#problems.length <= before;
  }

  add(files, isRecorded = false) {
    if (!files.length) return this.#report(["There is no file in that. Drop a file, or a folder that has some."]);
    if (!this.takesMany && files.length > 1) {
      return this.#report([`This box takes one file, and that was ${files.length}. Nothing was changed.`]);
    }
    if (!this.takesMany) this.reset();
    this.#problems = [];
    for (const file of files) {
      const item = { key: serial++, name: file.name, fraction: 0, abort: new AbortController() };
      this.#items.push(item);
      this.#sending = this.#sending.then(() => this.#send(item, file, isRecorded));
    }
    this.#draw();
    this.changed();
  }

  async #send(item, file, isRecorded) {
    if (item.abort.signal.aborted) return;
    const query = new URLSearchParams({ name: file.name, ...(isRecorded && { recorded: 1 }) });
    try {
      if (file.size > this.form.mostBytes) {
        throw new Error(
          `${file.name} is over the limit of ${this.form.mostBytes / 2 ** 30} GB. Split it, or make it smaller.`,
        );
      }
      const path = `/forms/${this.form.name}/${this.control.name}?${query}`;
      const arrived = await upload(path, file, item.abort.signal, (fraction) => {
        item.fraction = fraction;
        this.#draw();
      });
      if (this.#items.some((each) => each.id === arrived.id)) throw new Error(`${file.name} is here already.`);
      Object.assign(item, arrived, { name: arrived.name.startsWith(`${file.name}.`) ? file.name : arrived.name });
    } catch (error) {
      if (item.abort.signal.aborted) return;
      this.#items = this.#items.filter((each) => each !== item);
      this.#problems.push(isRecorded ? `${error.message} ${rescue(file)}` : error.message);
    }
    this.#draw();
    this.changed();
  }

  #remove(items) {
    for (const item of items) item.abort?.abort();
    this.#items = this.#items.filter((each) => !items.includes(each));
    this.#report([]);
    this.changed();
  }

  #report(problems) {
    this.#problems = problems;
    this.#draw();
  }

  #draw() {
    drawList(this.list, this.#items, {
      key: (item) => item.key,
      shape: (item) => item.id ?? null,
      build: (item) => this.#row(item),
      update: (row, item) => item.id || (find("progress", row).value = item.fraction),
    });
    this.clear.hidden = this.#items.length < 3;
    this.clear.textContent = `Take all ${this.#items.length} out`;
    const lines = this.#problems.slice(0, MOST_PROBLEMS);
    const more = this.#problems.length - lines.length;
    if (more) lines.push(`${count(more, "more file")} could not be used.`);
    drawOne(this.trouble, lines.join("\n"), (text) => this.form.message(text, true));
  }

  #row(item) {
    const remove = el(
      "button.quiet",
      { "aria-label": `Take out ${item.name}`, onclick: () => this.#remove([item]) },
      "✕",
    );
    const state = item.id
      ? this.control.holds === "audio" && preview(item)
      : el("progress", { "aria-label": "Sending" });
    return el("li", {}, el("span.name", {}, item.name), state, remove);
  }
}

/** There is no other copy of what was recorded here. */
function rescue(file) {
  el("a", { href: URL.createObjectURL(file), download: file.name }).click();
  return "The recording is in your browser's downloads.";
}

function preview({ id, name }) {
  const audio = el("audio", { src: `/uploads/${id}`, preload: "none", hidden: true });
  const toggle = () => (audio.paused ? audio.play().catch(() => audio.pause()) : audio.pause());
  const button = el("button.quiet", { "aria-label": `Listen to ${name}`, onclick: toggle }, "Play");
  audio.onplay = audio.onpause = () => (button.textContent = audio.paused ? "Play" : "Pause");
  return [audio, button];
}

async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader();
  const entries = [];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    entries.push(...batch.filter((each) => !SYSTEM_FILES.test(each.name)));
  }
  entries.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  return (await Promise.all(entries.map(filesIn))).flat();
}

/** A file that misses every box goes to the first one on show. The browser would leave the page to open it. */
function boxUnder(event) {
  if (!event.dataTransfer.types.includes("Files")) return null;
  event.preventDefault();
  const shown = [...document.querySelectorAll("[role=tabpanel]:not([hidden]) .box")];
  const first = shown.find((box) => !box.closest("[hidden], details:not([open])")) ?? shown.at(-1);
  return event.target.closest?.(".box") ?? first;
}

function highlight(box) {
  for (const each of document.querySelectorAll(".box")) each.classList.toggle("over", each === box);
}

document.addEventListener("dragover", (event) => highlight(boxUnder(event)));
document.addEventListener("dragleave", () => highlight(null));
document.addEventListener("drop", async (event) => {
  highlight(null);
  const node = boxUnder(event);
  if (!node) return;
  for (let each = node; (each = each.parentElement.closest("details"));) each.open = true;
  const dropped = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const found = dropped.map((item) =>
    item.webkitGetAsEntry()?.isDirectory ? filesIn(item.webkitGetAsEntry()) : item.getAsFile(),
  );
  boxes.get(node).add((await Promise.all(found).catch(() => [])).flat());
});
