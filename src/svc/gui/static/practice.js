// Something to record, for someone who has nothing yet: the text is in the page, and this plays the scale.

import { find } from "./dom.js";
import { pauseAll } from "./players.js";

const MAJOR = [0, 2, 4, 5, 7, 9, 11, 12];
const NOTE_SECONDS = 0.6;

let stop = () => {};

export function startPractice(recorder) {
  find("#practice-recorder").append(recorder.button());
  for (const button of document.querySelectorAll("[data-first-note]")) {
    button.onclick = () => playScale(Number(button.dataset.firstNote));
  }
  document.addEventListener("play", () => stop(), true);
}

/** Up and down from a MIDI note. */
function playScale(first) {
  stop();
  pauseAll();
  const sound = new AudioContext();
  const names = [...find("#scale").children];
  const mark = (degree) => names.forEach((name, each) => name.classList.toggle("sounding", each === degree));
  const degrees = [...MAJOR.keys(), ...[...MAJOR.keys()].reverse().slice(1)];
  degrees.forEach((degree, place) => {
    const start = sound.currentTime + place * NOTE_SECONDS;
    const tone = new OscillatorNode(sound, {
      type: "triangle",
      frequency: 440 * 2 ** ((first + MAJOR[degree] - 69) / 12),
    });
    const level = new GainNode(sound, { gain: 0 });
    level.gain.setTargetAtTime(0.3, start, 0.01).setTargetAtTime(0, start + 0.8 * NOTE_SECONDS, 0.02);
    tone.connect(level).connect(sound.destination);
    tone.onended = () => (place + 1 < degrees.length ? mark(degrees[place + 1]) : stop());
    tone.start(start);
    tone.stop(start + NOTE_SECONDS);
  });
  mark(0);
  stop = () => {
    stop = () => {};
    sound.close();
    mark(null);
  };
}
