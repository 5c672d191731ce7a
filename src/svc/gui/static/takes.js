// The tabs that make takes: Convert, Sing and Speak.

import { ask, drawList, el, find } from "./dom.js";
import { Form, order } from "./form.js";
import { player, withPlayersClosed } from "./players.js";
import { onState, refresh, server } from "./server.js";

export function startTakes(kind) {
  const list = find(`#${kind} .takes`);
  const older = find(`#${kind} .older`);
  const form = new Form(kind, { place: () => list.firstElementChild });
  older.onclick = () => {
    server.oldest[kind] = server.state.takes[kind].older;
    refresh();
  };
  onState(({ takes: { [kind]: takes } }) => {
    // Once a take is listed, new ones do not push it off the end.
    if (takes.shown.length) server.oldest[kind] = Math.min(takes.shown.at(-1).number, server.oldest[kind] ?? Infinity);
    older.hidden = !takes.older;
    drawList(list, takes.shown, { key: (take) => take.number, build: (take) => card(take, form) });
  });
}

function card({ number, title, text, settings, notes, command, source, timeline, tracks }, form) {
  const remove = async () => {
    if (await ask(`Move take ${number}, ${title}, to the trash folder?`, ["Move to the trash"], "Keep it")) {
      await withPlayersClosed(node, () => order("remove_take", { take: String(number) }));
    }
  };
  const [first, ...others] = tracks.map((track) => player(track, timeline));
  const more = timeline ? "Each track" : `The other chapters (${others.length})`;
  const node = el(
    "article.card",
    {},
    el("div.spread", {}, el("h2", {}, `${number}. ${title}`), el("button.quiet", { onclick: remove }, "Remove")),
    text && el("p", {}, text),
    settings && el("p.hint", {}, settings),
    notes.map((note) => form.message(note, false, "p.hint")),
    source && player({ label: "Source", link: source }, timeline),
    first,
    others.length && el("details", {}, el("summary", {}, more), others),
    el("details", {}, el("summary.hint", {}, "Command"), el("p.code", {}, command)),
  );
  return node;
}
