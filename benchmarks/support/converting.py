"""Scores converted speech and singing."""

import numpy as np
import soundfile

import svc
from support import praat, recordings
from support.judge import cells
from support.speaking import READERS, require_speech
from support.studio import ALL, DEFAULT_VOICES, MINUTE, described


def spoken_sources(studio):
    """Give a folder of 20 clips by six other speakers, and their transcripts."""
    folder = recordings.data("sources")
    return studio.gathered("sources", recordings.clips(folder)), folder / "metadata.csv"


def _converted_speech(studio, run, speaker, **loading):
    sources, transcripts = spoken_sources(studio)
    output = studio.place(", ".join([run.name, "speech", *loading.values()]))
    studio.converted(svc.load_voice(run, **loading), sources, output, "auto")
    return output, studio.speech_cells(output, speaker, transcripts)


def speech(studio):
    """Convert speech into a minute of kathleen, a minute of bdl, and pjs."""
    (sources, transcripts), rows = spoken_sources(studio), []
    for number, speaker in enumerate(DEFAULT_VOICES):
        if number == 0:
            unconverted = studio.speech_cells(sources, speaker, transcripts)
        else:  # only its likeness depends on the voice
            unconverted = cells(studio.judge(sources, "--quick", *studio.likeness(speaker)), "identity")
        run, name = studio.run_of(speaker), {"Voice": f"`{speaker}`"}
        rows.append({**name, "Audio": "The input", **unconverted})
        rows.append({**name, "Audio": f"Converted ({described(run)})", **_converted_speech(studio, run, speaker)[1]})
        if speaker != "pjs":  # who only sang
            rows.append({**name, "Audio": "Their own recordings", **studio.own_cells(speaker)})
    yield f"{len(recordings.clips(sources))} clips of other speakers, converted with `-t auto`:", rows


def amounts(studio):
    """Convert speech into voices from 10 s, a minute and all of kathleen and bdl (20 more minutes)."""
    rows = []
    for speaker in ("kathleen", "bdl"):
        name = {"Voice": f"`{speaker}`"}
        for seconds in (10, MINUTE, ALL):
            run = studio.run_of(speaker, seconds)
            rows.append({**name, "From": described(run), **_converted_speech(studio, run, speaker)[1]})
        rows.append({**name, "From": "Their own recordings", **studio.own_cells(speaker)})
    yield "Other speakers' clips, converted with `-t auto`:", rows


def patient(studio):
    """Convert speech into a minute of kathleen, and of bdl, trained with `-c sing-patient`."""
    rows = []
    for speaker in ("kathleen", "bdl"):
        data = recordings.copied(recordings.split(speaker, MINUTE).training, studio.place(speaker))
        run = studio.train(f"{speaker}-patient", data, "-c", "sing-patient")
        rows.append({"Voice": f"`{speaker}`", **_converted_speech(studio, run, speaker)[1]})
    yield "Other speakers' clips, converted with `-t auto`:", rows


def clips(studio):
    """Convert speech into the voices that `-m` makes of ten seconds of kathleen, and of bdl."""
    rows = []
    for speaker in ("kathleen", "bdl"):
        clip = recordings.write_clip(studio.place(f"{speaker}, clip") / f"{speaker}.wav", speaker)
        rows.append({"Voice": f"`{speaker}`", **_converted_speech(studio, clip, speaker)[1]})
    yield "Other speakers' clips, converted with `-t auto`:", rows


def _sung_clip(studio, voice, clip, folder):
    """Convert one clip on its own, since each singer needs their own octave. Returns its scores and its row."""
    result = folder / clip.stem / f"{clip.stem}.wav"
    semitones = studio.converted(voice, clip, result, "octave")
    scores = studio.judge(result.parent, "--quick", "--sources", clip.parent, "--transpose", str(semitones))
    before, after = recordings.read(clip), recordings.read(result)
    held = praat.steadiest(before)
    row = {"Clip": f"`{clip.stem}`", "Semitones": f"{semitones:+.0f}"}
    row.update(cells(scores, "wander", "effort", "within_50_cents"))
    row["Harmonics to noise, dB"] = " to ".join(f"{praat.harmonics_to_noise_db(x[held]):.0f}" for x in (before, after))
    if soundfile.info(clip).samplerate >= 32000:
        row["12 to 16 kHz, dB"] = " to ".join(f"{praat.band_db(x, 12000, 16000):.0f}" for x in (before, after))
    return scores, row


def singing(studio):
    """Convert six clips by five other singers into the same three voices."""
    praat.require_praat()
    sung, rows, details = recordings.sung_clips()[: studio.clips], [], []
    sources = studio.gathered("singers", sung)

    def overall(folder, speaker, music=True):
        scores = studio.judge(folder, "--quick", *studio.likeness(speaker), *["--music"] * music)
        return cells(scores, "identity", "production")

    for number, speaker in enumerate(DEFAULT_VOICES):
        name = {"Voice": f"`{speaker}`"}
        rows.append({**name, "Audio": "The input", **overall(sources, speaker, music=number == 0)})
        voice, folder = studio.voice(speaker), studio.place(f"{speaker}, singing")
        scores, own_rows = zip(*(_sung_clip(studio, voice, clip, folder) for clip in sung))
        details += [{**name, **row} for row in own_rows]
        found = {key: [each[key] for each in scores if key in each] for key in ("wander", "effort", "within_50_cents")}
        means = {key: np.mean(values) for key, values in found.items() if values}
        worst = {"Worst wander": f"{max(found['wander']):.2f}"} if found["wander"] else {}
        rows.append({**name, "Audio": "Converted", **overall(folder, speaker), **cells(means), **worst})
    rows.append({"Voice": "`pjs`", "Audio": "Their own recordings", **overall(studio.own("pjs"), "pjs")})
    yield f"{len(sung)} sung clips, each converted with `-t octave`; means over the clips:", rows
    yield "Each clip. Wander and effort need half a second of held notes. A pair is the input and the result:", details


def _difference(folder, wanted):
    ours, theirs = (recordings.joined(recordings.clips(each)).astype(float) for each in (folder, wanted))
    return "" if folder == wanted else f"{10 * np.log10(np.sum((ours - theirs) ** 2) / np.sum(theirs**2)):.0f} dB"


def precision(studio):
    """Compare bfloat16 with float32, in training, converting and speaking."""
    require_speech()
    _, transcripts = spoken_sources(studio)
    texts, rows, plain = dict(list(recordings.texts(transcripts).items())[: studio.clips]), [], {}

    def add(work, precision, folder, scores):
        difference = _difference(folder, plain.setdefault(work, folder)) if work != "Training" else ""
        rows.append({"Work": work, "Precision": f"`{precision}`", "Difference": difference, **scores})

    for each in ("32", "bf16-mixed"):
        run = studio.run_of("kathleen", precision=each)
        add("Training", each, *_converted_speech(studio, run, "kathleen", precision="32"))
    for each in ("32", "bf16-mixed"):
        run = studio.run_of("kathleen", precision="32")
        add("Converting", each, *_converted_speech(studio, run, "kathleen", precision=each))
    for each in ("32", "bf16-mixed"):
        folder = studio.spoken(f"{READERS[0]}, {each}", svc.load_voice(READERS[0], precision=each), texts)
        add("Speaking", each, folder, cells(studio.judge(folder, "--transcripts", transcripts)))
    yield f"A minute of `kathleen`, and `{READERS[0]}`. The difference is from float32, against the signal:", rows
