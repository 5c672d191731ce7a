// A form: its controls, its button, and what became of the last time that it was sent.

import { ask, drawOne, el, find, reveal, setText } from "./dom.js";
import { fieldOf } from "./fields.js";
import { recall, remember, rememberedSet } from "./memory.js";
import { AWAY, isActive, onState, redraw, request, send, server } from "./server.js";

/** The forms by name, and the server's description of them. */
export const forms = {};
export const described = {};

/** The jobs that this tab started, until it has acted on their end. */
const started = rememberedSet("started");

export class Form {
  #refusal = null; // the server's answer, and what the voices were then
  #shownJob = null;
  #isSending = false;

  /**
   * `outer` is a form whose values are sent as well. `onDone` is given the server's answer, or the job once it has
   * finished. `around` wraps the sending, and `place` gives the element in which a finished job's result is.
   */
  constructor(name, { outer, onDone, onChange, around = (action) => action(), place, isMinor } = {}) {
    const { main, finer, button } = described.forms[name];
    Object.assign(this, { name, outer, onDone, onChange, around, place, mostBytes: described.upload_bytes });
    forms[name] = this;
    const build = (control) => fieldOf(control, this, () => this.changed());
    this.fields = Object.fromEntries([...main, ...finer].map((control) => [control.name, build(control)]));
    this.finer = finer.map((control) => this.fields[control.name]);
    this.untouched = this.finer.map((field) => JSON.stringify(field.value));

    this.node = find(`[data-form=${name}]`);
    this.node.append(...main.map((control) => this.fields[control.name].node));
    if (finer.length) {
      this.summary = el("summary");
      this.resetter = el("button", { onclick: () => this.#resetFiner() }, "Reset the finer controls");
      const fields = el(
        "div",
        {},
        this.finer.map((field) => field.node),
      );
      this.node.append(el("details.finer", {}, this.summary, this.resetter, fields));
    }
    if (button)
      this.node.append(el("div.action", {}, el(isMinor ? "button" : "button.main", { type: "submit" }, button)));
    this.node.append((this.outcome = el("div")));
    this.node.onsubmit = (event) => {
      event.preventDefault();
      if (button) this.submit();
    };
    for (const [key, saved] of Object.entries(recall(name, {}))) if (this.fields[key]) this.fields[key].saved = saved;
    onState((state) => this.#draw(state));
  }

  get values() {
    const shown = Object.entries(this.fields).filter(([, field]) => !field.node.hidden);
    return { ...this.outer?.values, ...Object.fromEntries(shown.map(([key, field]) => [key, field.value])) };
  }

  save() {
    remember(this.name, Object.fromEntries(Object.entries(this.fields).map(([key, field]) => [key, field.saved])));
  }

  clear(...names) {
    for (const name of names) this.fields[name].reset();
    this.save();
  }

  /** Whatever was said about the form as it was before no longer holds. */
  changed() {
    this.#refusal = null;
    if (this.#shownJob) {
      const { id } = this.#shownJob;
      server.state.jobs = server.state.jobs.filter((job) => job.id !== id);
      request(`/jobs/${id}/dismiss`, {}).catch(() => {}); // if the server is away, so is the job
    }
    this.save();
    this.onChange?.();
    redraw();
  }

  /** Resolves to whether every file that was on its way has arrived. */
  async settled() {
    return (await Promise.all(Object.values(this.fields).map((field) => field.settled?.() ?? true))).every(Boolean);
  }

  async submit() {
    if (this.#isSending) return;
    this.#isSending = true;
    try {
      if (!(await this.settled())) return;
      this.#refusal = null;
      const answer = await this.around(() => send(`/forms/${this.name}`, this.values));
      if (answer.job) started.add(answer.job);
      else this.onDone?.(answer);
    } catch (error) {
      this.#refusal = { text: error.message, circumstances: this.#circumstances(server.state) };
    } finally {
      this.#isSending = false;
    }
    redraw();
    if (this.#refusal) reveal(this.outcome);
  }

  /** Draw a text. Where it names a control, as “Key” or “Key: +12 semitones”, that is a button which leads there. */
  message(text, isError = false, style = "p.message") {
    const parts = text.split(/(“[^“”]+”)/).map((part, index) => (index % 2 && this.#lead(part)) || part);
    return el(style, { role: isError && "alert" }, parts);
  }

  #lead(words) {
    const [label, choice] = words.slice(1, -1).split(/: (.*)/);
    const form = [this, this.outer, ...Object.values(forms)].find((each) => each && each.#labelled(label));
    const field = form && form.#labelled(label);
    if (!field) return null;
    const follow = () => {
      const { kind, choices } = field.control;
      if (choice && (kind === "number" || (kind === "choice" && choices.includes(choice)))) {
        field.saved = choice;
        form.changed();
      }
      reveal(field.node);
      field.focus();
    };
    return el("button.inline", { onclick: follow }, words);
  }

  #labelled(label) {
    return Object.values(this.fields).find((field) => field.control.label === label);
  }

  #resetFiner() {
    for (const field of this.finer) field.reset();
    this.changed();
  }

  /** What a refusal may have been about, besides the form itself. */
  #circumstances({ server: id, voices, trainings, jobs }) {
    const busy = [...jobs, ...trainings].filter((each) => isActive(each) || each.status === "elsewhere");
    return JSON.stringify([id, voices.map((x) => x.id).sort(), busy.map((x) => x.id), this.outer?.values]);
  }

  #draw(state) {
    this.#drawPickers(state.voices);
    if (this.summary) {
      const set = this.finer.filter((field, index) => JSON.stringify(field.value) !== this.untouched[index]).length;
      setText(this.summary, set ? `Finer controls (${set} set)` : "Finer controls");
      this.resetter.hidden = !set;
    }
    const own = state.jobs.filter((job) => job.form === this.name && !isActive(job));
    for (const job of own)
      if (started.has(job.id) && started.delete(job.id) && job.status === "finished") this.onDone?.(job);

    const isBack = this.#refusal?.text === AWAY && !server.problem;
    if (isBack || this.#refusal?.circumstances !== this.#circumstances(state)) this.#refusal = null;
    const last = own.findLast((job) => !this.outer || job.voice === this.outer.values.model);
    this.#shownJob = last?.message ? last : null;
    const said = this.#refusal
      ? [this.#refusal.text, true]
      : this.#shownJob && [last.message, last.status === "failed"];
    drawOne(this.outcome, said, (each) => this.message(...each));
  }

  #drawPickers(voices) {
    const { model, speaker, blend, reader } = this.fields;
    const before = model?.saved;
    model?.draw(voices);
    if (model?.saved !== before) this.save();
    reader?.draw(voices);
    if (!speaker) return;
    const voice = voices.find((each) => each.id === model.value);
    const speakers = voice?.speakers ?? [];
    speaker.offer(speakers.map(({ name, range }) => [name, range ? `${name} (${range})` : name]));
    for (const field of [speaker, blend]) if (field) field.node.hidden = speakers.length < 2;
  }
}

/** Put a voice into every picker that it suits; or, after a renaming, into those that had the `old` one. */
export function chooseVoice(id, old) {
  const voice = server.state.voices.find((each) => each.id === id);
  for (const form of Object.values(forms)) {
    const { model, reader } = form.fields;
    for (const field of old ? [model, reader] : [model]) {
      if (voice && field?.suits(voice) && (!old || field.saved === old)) field.saved = id;
    }
    form.save();
  }
  queueMicrotask(redraw);
}

/** Send what a lone button asks for. Resolves to whether it was done; if not, a dialog has said why. */
export async function order(name, values) {
  try {
    return Boolean(await send(`/forms/${name}`, values));
  } catch (error) {
    await ask(error.message, [], "Close");
    return false;
  }
}
