// The Voices tab: one voice at a time, with all that can be done to it, and the ways to add another.

import { ask, count, drawList, el, find } from "./dom.js";
import { Form, chooseVoice, forms, order } from "./form.js";
import { player, withPlayersClosed } from "./players.js";
import { onState, redraw, server } from "./server.js";
import { drawTrainings } from "./training.js";

export function startVoices() {
  const outer = new Form("voice");
  const chosen = () => server.state.voices.find((voice) => voice.id === outer.values.model);
  const moving = (action) => withPlayersClosed(find("main"), action);

  new Form("sample", { outer, isMinor: true });
  const improve = new Form("improve", { outer, onDone: () => improve.clear("data", "steps", "transcripts") });
  new Form("export", { outer, place: () => find("#exports").firstElementChild });
  new Form("score", { outer, place: () => find("#scores").firstElementChild });
  const rename = new Form("rename", {
    outer,
    isMinor: true,
    around: moving,
    onDone: ({ made }) => {
      rename.clear("name");
      chooseVoice(made, outer.fields.model.saved);
    },
  });
  const importing = new Form("import", {
    onDone: ({ made }) => {
      importing.clear("files", "hub_name", "name");
      chooseVoice(made);
    },
  });

  find("#remove-voice").onclick = async () => {
    const { id, name } = chosen();
    const question = `Move ${name} to the trash folder, with its samples, exports and scores? Its takes and recordings stay.`;
    if (
      (await ask(question, ["Move to the trash"], "Keep it")) &&
      (await moving(() => order("remove", { model: id })))
    ) {
      outer.clear("model");
      redraw();
    }
  };

  onState(({ voices, trainings, strays }) => {
    const voice = chosen();
    find("#no-voices").hidden = voices.length > 0;
    find("#one-voice").hidden = !voices.length;
    find("#chosen-voice").hidden = !voice;
    find("#improving").hidden = !voice?.is_run;
    drawList(find("#about"), voice ? [voice] : [], {
      key: (each) => each.id,
      shape: (each) => ({ ...each, results: null }),
      build: about,
    });
    const own = trainings.filter((each) => each.id === voice?.id);
    drawTrainings(find("#voice-training"), own, voices, improve, false);
    for (const kind of ["exports", "scores"]) {
      const results = (voice?.results ?? []).filter((each) => each.kind === kind);
      drawResults(
        find(`#${kind}`),
        results.map((each) => ({ ...each, of: voice.name })),
      );
    }
    find("#earlier").hidden = !strays.length;
    drawResults(find("#strays"), strays);
  });
}

function about({ name, facts, speakers, problem, sample }) {
  const range = speakers.length === 1 && speakers[0].range;
  const listed = [...facts, range].filter(Boolean).map((fact) => el("span", {}, fact));
  return el(
    "div",
    {},
    el("h2", {}, name),
    problem ? el("p.message", { role: "alert" }, problem) : el("p.hint.facts", {}, listed),
    sample && player({ label: "Sample", link: sample }),
  );
}

function drawResults(holder, results) {
  drawList(holder, results, { key: (each) => `${each.kind} ${each.number}`, build: result });
}

function result({ kind, number, of, speaker, steps, notes, files, table }) {
  const noun = { samples: "Sample", exports: "Export", scores: "Scores" }[kind];
  const title = of ? `${noun} of ${of}${speaker ? `, ${speaker}` : ""}` : `${noun} ${number}`;
  if (kind === "samples") return el("div.result", {}, player({ ...files[0], label: title }));
  const links = files.map(({ name, link }) =>
    kind === "scores"
      ? el("a", { href: link, target: "_blank" }, "Open the report")
      : el("a", { href: link, download: name }, name),
  );
  const rows = table?.map((row, index) =>
    el(
      "tr",
      {},
      row.map((cell) => el(index ? "td" : "th", {}, cell)),
    ),
  );
  return el(
    "div.result",
    {},
    el("h2", {}, steps ? `${title}, after ${count(steps, "step")}` : title),
    rows && el("table", {}, rows),
    notes.map((note) => forms[kind === "scores" ? "score" : "export"].message(note, false, "p.hint")),
    el("div.row", {}, links),
  );
}
