// The controls of a form, by kind. Each has a `node`, a `value` to send, and a `saved` state that a reload restores.

import { drawList, el } from "./dom.js";
import { FileBox } from "./files.js";

let serial = 0;

class Field {
  constructor(control, input, changed) {
    Object.assign(this, { control, input });
    input.id = `field-${serial++}`;
    input.addEventListener("input", () => this.edited());
    input.addEventListener("input", changed);
    const hint = control.hint && el("p.hint", { id: `${input.id}-hint` }, control.hint);
    if (hint) input.setAttribute("aria-describedby", hint.id);
    const label = el("label", { for: input.id }, control.label);
    const parts = input.type === "checkbox" ? [el("div.tick", {}, input, label)] : [label, input];
    this.node = el("div.field", {}, parts, hint);
    this.usual = this.saved;
  }

  get saved() {
    return this.input.type === "checkbox" ? this.input.checked : this.input.value;
  }

  set saved(value) {
    this.input[this.input.type === "checkbox" ? "checked" : "value"] = value;
    if (this.input.selectedIndex < 0) this.input.selectedIndex = 0;
    this.edited();
  }

  get value() {
    return this.saved;
  }

  edited() {}

  reset() {
    this.saved = this.usual;
  }

  focus() {
    this.input.focus();
  }
}

class Slider extends Field {
  constructor(control, changed) {
    const [min, max] = control.span;
    super(control, el("input", { type: "range", min, max, step: control.step, value: control.usual }), changed);
    this.node.prepend((this.shown = el("output", { "aria-hidden": "true" })));
    this.edited();
  }

  edited() {
    this.shown.value = this.input.value;
  }
}

class Ticks {
  constructor(control, changed) {
    this.control = control;
    this.inputs = control.choices.map((value) => el("input", { type: "checkbox", value, oninput: changed }));
    const ticks = this.inputs.map((input) => el("label.tick", {}, input, input.value));
    this.node = el("fieldset.field.wide", {}, el("legend", {}, control.label), el("div.ticks", {}, ticks));
  }

  get saved() {
    return this.inputs.filter((input) => input.checked).map((input) => input.value);
  }

  set saved(values) {
    for (const input of this.inputs) input.checked = values.includes(input.value);
  }

  get value() {
    return this.saved;
  }

  reset() {
    this.saved = [];
  }

  focus() {
    this.inputs[0].focus();
  }
}

/** A choice among voices or speakers, which come and go. It keeps what was `wanted`, and never swaps it unasked. */
class Picker extends Field {
  constructor(control, changed) {
    super(control, el("select"), changed);
    this.wanted = this.usual = "";
  }

  get saved() {
    return this.wanted;
  }

  set saved(wanted) {
    this.wanted = wanted;
  }

  get value() {
    return this.input.value;
  }

  edited() {
    this.wanted = this.input.value;
  }

  offer(choices) {
    drawList(this.input, choices, { key: ([value]) => value, build: ([value, label]) => new Option(label, value) });
    const chosen = choices.some(([value]) => value === this.wanted) ? this.wanted : choices[0]?.[0];
    if (this.input.value !== chosen) this.input.value = chosen;
  }
}

class VoicePicker extends Picker {
  /** A voice that cannot be read is offered too, since using it says what is wrong. */
  suits(voice) {
    return !this.control.holds || voice.task === this.control.holds || (!voice.task && this.control.is_needed);
  }

  draw(voices) {
    const fit = voices.filter((voice) => this.suits(voice));
    const { is_needed: isNeeded, empty } = this.control;
    if (isNeeded) this.wanted ||= fit[0]?.id ?? ""; // the newest
    const hasNone = !isNeeded || !fit.some((voice) => voice.id === this.wanted);
    const none = ["", empty || (fit.length ? "Choose a voice" : "There is no voice yet")];
    const choices = fit
      .map((voice) => [voice.id, voice.name])
      .sort((a, b) => a[1].localeCompare(b[1], undefined, { numeric: true }));
    this.offer(hasNone ? [none, ...choices] : choices);
  }
}

export function fieldOf(control, form, changed) {
  const typed = (tag, more) => new Field(control, el(tag, { placeholder: control.empty, ...more }), changed);
  const line = (inputmode) => typed("input", { type: "text", inputmode, autocomplete: "off", spellcheck: "false" });
  return {
    text: () => line(),
    number: () => line("decimal"),
    whole: () => line("numeric"),
    lines: () => typed("textarea", { rows: 3 }),
    switch: () => typed("input", { type: "checkbox" }),
    choice: () =>
      new Field(
        control,
        el(
          "select",
          {},
          control.choices.map((label) => new Option(label)),
        ),
        changed,
      ),
    choices: () => new Ticks(control, changed),
    slider: () => new Slider(control, changed),
    file: () => new FileBox(control, form, changed),
    files: () => new FileBox(control, form, changed),
    voice: () => new VoicePicker(control, changed),
    speaker: () => new Picker(control, changed),
  }[control.kind]();
}
