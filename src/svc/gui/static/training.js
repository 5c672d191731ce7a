// A training's card, which the Train and Voices tabs both show.

import { progress, showProgress } from "./activity.js";
import { ask, count, drawList, drawOne, el, find, reveal, setText } from "./dom.js";
import { chooseVoice, order } from "./form.js";
import { player } from "./players.js";
import { isActive } from "./server.js";

const STANDINGS = {
  running: "is training",
  stopping: "is training",
  elsewhere: "is being trained in a terminal",
  finished: "is ready",
  stopped: "is stopped",
  failed: "could not be finished",
};

/** `form` is the one beside the cards. Resuming offers to use any recordings that are in it. */
export function drawTrainings(holder, trainings, voices, form, hasSample) {
  const items = trainings.map((each) => ({ ...each, voice: voices.find((voice) => voice.id === each.id) }));
  drawList(holder, items, {
    key: (each) => each.id,
    build: ({ id }) => el("article.card.training", { "data-name": id }, el("div"), el("div"), el("div"), details()),
    shape: () => null,
    update: (node, each) => {
      const [standing, sample, actions, more] = node.children;
      const { status, message, voice } = each;
      drawOne(standing, [status, message, each.left_out], () => heading(each, form));
      showProgress(standing, each);
      drawOne(sample, hasSample && voice?.sample, (link) => player({ label: "Newest sample", link }));
      drawOne(actions, [status, voice?.task], () => el("div.row", {}, buttons(each, form)));
      more.hidden = !each.command;
      setText(find("p", more), `${each.log}\n\n${each.command}`.trim());
    },
  });
}

const details = () => el("details", {}, el("summary.hint", {}, "Details"), el("p.code"));

function heading(training, form) {
  const { id, status, message, left_out: leftOut } = training;
  return el(
    "div",
    {},
    el("h2", {}, `${id} ${STANDINGS[status]}`),
    isActive(training) && progress(`Progress of ${id}`),
    message && (status === "failed" ? form.message(message, true) : el("p", {}, message)),
    leftOut && form.message(leftOut),
  );
}

function buttons({ id, status, voice }, form) {
  const canResume = ["stopped", "failed"].includes(status);
  const use = () => {
    chooseVoice(id);
    reveal(find(`[data-form=${voice.task === "speak" ? "speak" : "convert"}]`));
  };
  const discard = async () => {
    if (
      await ask(
        `Move the training of ${id} to the trash folder? Its recordings stay.`,
        ["Move to the trash"],
        "Keep it",
      )
    ) {
      await order("discard", { training: id });
    }
  };
  return [
    status === "running" && el("button", { onclick: () => order("stop", { training: id }) }, "Stop and save"),
    canResume && el("button.main", { onclick: () => resume(id, form) }, "Resume"),
    voice &&
      !isActive({ status }) &&
      el(status === "finished" ? "button.main" : "button", { onclick: use }, "Use this voice"),
    canResume && !voice && el("button", { onclick: discard }, "Remove"),
  ];
}

async function resume(training, form) {
  if (!(await form.settled())) return;
  const { data, transcripts, separate, speaker } = form.values;
  const [adding, without] = ["Add and resume", "Resume without"];
  const question = `The box holds ${count(data.length, "new recording")}. Should ${training} learn from that too?`;
  const answer = data.length ? await ask(question, [without, adding]) : without;
  if (!answer) return;
  const added = answer === adding && { data, transcripts, speaker };
  if ((await order("resume", { training, separate, ...added })) && added) {
    form.clear("data", "transcripts");
    form.changed();
  }
}
