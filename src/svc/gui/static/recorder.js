// Records from the microphone.

import { clock, el } from "./dom.js";
import { pauseAll } from "./players.js";

// A browser's processing for calls would be learned as part of the voice.
const AS_IT_SOUNDS = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const LOSSLESS = "audio/webm;codecs=pcm";

export class Recorder {
  #buttons = [];
  #recorder = null;
  #ended = Promise.resolve();

  constructor(onFile, onProblem) {
    Object.assign(this, { onFile, onProblem });
    addEventListener("beforeunload", (event) => this.#recorder && event.preventDefault());
  }

  /** Make a button that starts and stops it. There may be several. */
  button() {
    this.#buttons.push(el("button", { onclick: () => (this.#recorder ? this.stop() : this.#start()) }, "Record"));
    return this.#buttons.at(-1);
  }

  /** Resolves once any recording has been handed over. */
  stop() {
    if (this.#recorder?.state === "recording") this.#recorder.stop();
    return this.#ended;
  }

  #show(label, isBusy = false) {
    for (const button of this.#buttons) {
      Object.assign(button, { textContent: label, disabled: isBusy });
      button.classList.toggle("danger", Boolean(this.#recorder));
    }
  }

  async #start() {
    let stream;
    try {
      this.#show("Record", true);
      stream = await navigator.mediaDevices.getUserMedia({ audio: AS_IT_SOUNDS });
    } catch {
      this.#show("Record");
      return this.onProblem("The microphone cannot be used. Connect one, and allow this page to use it.");
    }
    pauseAll();
    const format = MediaRecorder.isTypeSupported(LOSSLESS) ? { mimeType: LOSSLESS } : { audioBitsPerSecond: 256000 };
    const recorder = (this.#recorder = new MediaRecorder(stream, format));
    const began = new Date();
    const pieces = [];
    const showTime = () => this.#show(`Stop recording (${clock((Date.now() - began) / 1000)})`);
    const ticking = setInterval(showTime, 250);
    recorder.ondataavailable = (event) => pieces.push(event.data);
    this.#ended = new Promise((resolve) => {
      recorder.onstop = () => {
        clearInterval(ticking);
        for (const track of stream.getTracks()) track.stop();
        this.#recorder = null;
        this.#show("Record");
        const time = began.toLocaleString("sv").replaceAll(":", "."); // which is year first
        resolve(this.onFile(new File(pieces, `Recording ${time}.weba`)));
      };
    });
    recorder.start();
    showTime();
  }
}
