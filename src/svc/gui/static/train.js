// The Train tab: recordings, the report on them, and each training.

import { drawOne, el, find, reveal } from "./dom.js";
import { Form, chooseVoice } from "./form.js";
import { startPractice } from "./practice.js";
import { isActive, onState, redraw, send, server } from "./server.js";
import { drawTrainings } from "./training.js";

export function startTrain() {
  let checked; // what the last check was asked about
  const form = new Form("train", {
    onChange: check,
    onDone: () => {
      form.clear("data", "name", "transcripts");
      check();
      redraw();
      reveal(find("#trainings").firstElementChild);
    },
  });
  const box = form.fields.data;
  const report = el("div", { id: "report" });
  box.node.after(report);
  const checks = () => server.state.jobs.filter((job) => job.form === "check");
  const question = () => ({ data: box.value, separate: form.values.separate });
  checked = question();

  function check() {
    if (box.isSending || JSON.stringify(question()) === JSON.stringify(checked)) return;
    const earlier = checks().filter((job) => isActive(job) && String(job.recordings) === String(checked.data));
    for (const job of earlier) send(`/jobs/${job.id}/cancel`).catch(() => {});
    checked = question();
    if (box.value.length) send("/forms/check", checked).catch(() => {}); // starting the training will say the same
  }

  const clip = new Form("clip", {
    onDone: ({ made }) => {
      clip.clear("clip", "name");
      chooseVoice(made);
    },
  });

  startPractice(box.recorder);
  onState(({ trainings, voices }) => {
    const last = checks().findLast((job) => String(job.recordings) === String(box.value));
    const said = !box.isSending &&
      ["finished", "failed"].includes(last?.status) && [last.message, last.status === "failed"];
    drawOne(report, said, (each) => form.message(...each));
    drawTrainings(find("#trainings"), trainings, voices, form, true);
  });
}
