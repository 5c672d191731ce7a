"""Compares svc with RVC, on voices with random weights. wav2vec2 stands in for ContentVec on both sides."""

import itertools
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch

from support import processes, recordings, rvc_voices, timing
from support.recordings import RATE
from support.rvc_voices import FULL, TINY, UPSAMPLING, distance_db, spectrum_db
from support.tasks import Skip

ENCODER = "facebook/wav2vec2-base-960h"
GOLDEN = processes.BENCHMARKS.parent / "tests/importers/rvc_golden"
NETWORKS = [[version, rate, has_pitch] for version, rate in UPSAMPLING for has_pitch in (True, False)]
GOLDEN_FRAMES, GOLDEN_STEP = 14, 5  # more frames than the attention reaches; every fifth sample is kept
# Whether the index is used, and --protect.
SETTINGS = {"no index": (False, 0.33), "index": (True, 0.5), "index and `--protect 0.33`": (True, 0.33)}


def _inside(timings):
    python, checkout = processes.peer(timings.rvc, "--rvc"), timings.rvc_checkout
    if not (checkout and Path(checkout, "infer/modules/vc/pipeline.py").is_file()):
        raise Skip("it needs --rvc-checkout FOLDER, with RVC at the commit that `peers.py --help` names.")

    def call(function, *arguments):
        module = "faiss_process" if function == "index" else "rvc_process"
        return processes.call(python, f"{module}.{function}", *arguments, cwd=checkout)

    return call


def network_output(path, frames):
    """Run svc's network on the inputs that `rvc_process.networks` gives RVC's."""
    from svc.dsp.pitch import frame_phase
    from svc.importers.opening import open_model
    from svc.inference.optimise import optimise_for_inference
    from svc.models.types import Controls

    content, f0_hz, latent, source = rvc_voices.network_inputs(torch.load(path, weights_only=True), frames)
    voice = open_model(path).voice()
    network = optimise_for_inference(voice.generator, torch.device("cpu"))
    curves = (torch.from_numpy(x)[None].float() for x in (f0_hz, frame_phase(f0_hz, 100), f0_hz, f0_hz > 0, 0 * f0_hz))
    noises = torch.from_numpy(voice.info.config.infer.noise_scale * latent)[None], torch.from_numpy(source)[None]
    with torch.inference_mode():
        speaker = network.speaker(torch.tensor([1]))
        return network(torch.from_numpy(content.T)[None], Controls.plain(*curves), speaker, *noises)[0].numpy()


def converted(model, encoder, samples, rate, index, protect, semitones=0, given=None):
    """Convert with svc, and return the spectrum. The pitch and the noise that it used are saved as `given`."""
    import svc

    voice = svc.load_voice(model, encoder=encoder, device="cpu", precision="32")
    tuning = svc.Tuning(clusters=index, protect=protect, cluster_ratio=None if index else 0)
    if given:
        renderer = voice.renderer(tuning=tuning)
        curves = voice.analyser(renderer).curves([soxr.resample(samples, rate, voice.sample_rate)])
        latent, source = renderer.noises(0, len(curves.f0_hz))
        latent = latent.T / np.float32(voice.info.config.infer.noise_scale)
        np.savez(given, f0_hz=curves.f0_hz * curves.voiced, latent=latent, source=source.flatten())
    return spectrum_db(*voice.convert(samples, rate, transpose=semitones, tuning=tuning, check=False))


def _pipelines(inside, folder, encoder, cases, source, speech):
    """Convert with both programs. Yields each case and setting, with svc's spectrum and RVC's."""
    samples, rate = soundfile.read(source, dtype="float32")
    ours, jobs = {}, []
    for version in {case[0] for case in cases}:
        inside("features", encoder, speech, version, folder / f"{version}.npy")
        inside("index", folder / f"{version}.npy", folder / f"{version}.index")
    for number, (case, setting) in enumerate(itertools.product(cases, SETTINGS)):
        (has_index, protect), model, given = SETTINGS[setting], folder / f"{case[:3]}/v.pth", folder / f"{number}.npz"
        if not model.exists():
            model.parent.mkdir()
            torch.save(rvc_voices.voice(*case), model)
        index = folder / f"{case[0]}.index" if has_index else None
        ours[case, setting] = converted(model, encoder, samples, rate, index, protect, 3 * case[2], given)
        job = {"model": model, "source": source, "index": index or "", "protect": protect, "semitones": 3 * case[2]}
        jobs.append({**job, "given": given, "target": folder / f"{number}.wav"})
    inside("convert", encoder, jobs)
    for (key, spectrum), job in zip(ours.items(), jobs):
        yield *key, spectrum, spectrum_db(*soundfile.read(job["target"]))


def _write(folder, name, samples):
    soundfile.write(folder / name, samples, RATE, "FLOAT")
    return folder / name


def _speech(folder, seconds):
    return _write(
        folder, "speech.wav", np.concatenate(list(map(recordings.read, recordings.split("kathleen", seconds).training)))
    )


def rvc_match(timings):
    """Compare the networks, whole conversions and the index's neighbours, at full size (10 minutes)."""
    from svc.importers.rvc.faiss_file import read_index
    from svc.importers.rvc.packages import Member

    inside, folder = _inside(timings), timings.new_folder()
    inside("networks", NETWORKS, FULL, 50, folder / "networks.npz")
    theirs, errors = np.load(folder / "networks.npz"), []
    for case in NETWORKS:
        torch.save(rvc_voices.voice(*case, FULL), folder / "v.pth")
        errors.append(np.abs(network_output(folder / "v.pth", 50) - theirs[str(case)]).max())
    level = np.mean([each.std() for each in theirs.values()])
    yield "The networks:", [{"Voices": len(errors), "Largest difference": f"{max(errors):.1e}", "RMS": f"{level:.2f}"}]

    encoder = rvc_voices.write_encoder(folder / "encoder", ENCODER)
    source = _write(
        folder, "song.wav", recordings.read(recordings.data("singing/vocadito_s1/vocadito_1.ogg"))[RATE : 4 * RATE]
    )
    cases = [*((*each, True, FULL) for each in UPSAMPLING), ("v2", 40000, False, FULL)]
    found = {key[:2]: key[2:] for key in _pipelines(inside, folder, encoder, cases, source, _speech(folder, 60))}
    rows = []
    for case in cases:
        own, plain = {name: found[case, name] for name in SETTINGS}, found[case, "no index"][1]
        row = {"Voice": f"{case[0]}, {case[1] // 1000} kHz{', no pitch' * (not case[2])}"}
        row.update({name: f"{distance_db(*pair):.2f} dB" for name, pair in own.items()})
        rows.append({**row, "What the index changes in RVC": f"{distance_db(plain, own['index'][1]):.2f} dB"})
    yield "Three seconds of singing, with the same pitch and noise. The mean difference over 40 bands:", rows

    inside("features", encoder, source, "v2", folder / "queries.npy")
    inside("index", folder / "v2.npy", folder / "v2.index", None, 1, None, folder / "queries.npy")
    index, faiss = read_index(Member(folder / "v2.index")), np.load(folder / "v2.index.npz")
    distances, places = index.search(np.load(folder / "queries.npy"))
    same = (index.vectors.sum(1)[places] == faiss["sums"]) | (np.isinf(distances) & np.isinf(faiss["distances"]))
    yield "The index:", [{"Vectors": len(index.vectors), "Neighbours": same.size, "As faiss's": f"{same.mean():.1%}"}]


def rvc_speed(timings):
    """Convert a minute of singing with a v2 voice at 40 kHz and its index, in turns. RVC tracks pitch with Praat."""
    inside, folder = _inside(timings), timings.new_folder()
    encoder, model = rvc_voices.write_encoder(folder / "encoder", ENCODER), folder / "voice/v.pth"
    model.parent.mkdir()
    torch.save(rvc_voices.voice(sizes=FULL), model)
    inside("features", encoder, _speech(folder, 60), "v2", folder / "few.npy")
    few = np.load(folder / "few.npy")  # as many as ten minutes give
    np.save(folder / "many.npy", np.tile(few, (10, 1)) + 0.05 * rvc_voices.drawn("many", 10 * len(few), few.shape[1]))
    inside("index", folder / "many.npy", model.with_suffix(".index"))
    job = {"model": model, "source": timings.song, "index": model.with_suffix(".index"), "protect": 0.33}
    jobs = [{**job, "semitones": 0, "given": None, "target": folder / "theirs.wav"}]
    command = "-m", "support.processes", "rvc_process.convert", json.dumps([encoder, jobs], default=str)
    runners = {
        "RVC": partial(processes.timed, processes.peer(timings.rvc, "--rvc"), *command, cwd=timings.rvc_checkout)
    }
    for precision in timing.networks(timings, "precisions"):
        runners[f"svc, `{precision}`"] = partial(timings.infer, model, "--encoder", encoder, "--precision", precision)
    results = processes.in_turns(runners, timings.runs)
    theirs = results["RVC"]["seconds"]
    rows = [
        {"Program": name, **timing.cost_cells(x), "Times as fast": f"{theirs / x['seconds']:.1f}"}
        for name, x in results.items()
    ]
    yield "Whole commands:", rows


def golden_song(seed=0):
    """Give a synthetic song and its sample rate. Seed 1 is a longer one in another voice, for the index."""
    from svc.audio import synthetic

    return synthetic.sing(synthetic.BARITONE if seed else synthetic.ALTO, 2 + 3 * seed, seed).astype(
        np.float32
    ), synthetic.SAMPLE_RATE


def rvc_golden(timings):
    """Write again what tests/importers/test_rvc.py compares with: RVC's and faiss's results for tiny voices."""
    inside, folder = _inside(timings), timings.new_folder()
    GOLDEN.mkdir(exist_ok=True)
    inside("networks", NETWORKS, TINY, GOLDEN_FRAMES, folder / "networks.npz")
    np.savez(GOLDEN / "networks.npz", **{k: x[::GOLDEN_STEP] for k, x in np.load(folder / "networks.npz").items()})
    for name, seed in (("song.wav", 0), ("speech.wav", 1)):
        soundfile.write(folder / name, *golden_song(seed), "FLOAT")
    cases, encoder = (
        [("v2", 40000, True, TINY), ("v1", 32000, True, TINY)],
        rvc_voices.write_encoder(folder / "encoder"),
    )
    found = _pipelines(inside, folder, encoder, cases, folder / "song.wav", folder / "speech.wav")
    spectra = {f"{case[0]} {name}": theirs.astype(np.float16) for case, name, _, theirs in found}
    np.savez(GOLDEN / "spectra.npz", **{name: x for name, x in spectra.items() if name.startswith(("v2", "v1 no"))})
    shutil.copy(folder / "v2.index", GOLDEN / "voice.index")
    np.save(folder / "vectors.npy", rvc_voices.drawn("vectors", 200, 4))
    np.save(folder / "queries.npy", rvc_voices.drawn("queries", 30, 4))
    kinds = {
        "usual": (5, 1, None),
        "probing": (20, 3, None),
        "sparse": (40, 1, 12),
        "flat": (0, 1, 50),
        "trained": (5, 1, 0),
    }
    for name, how in kinds.items():
        inside("index", folder / "vectors.npy", GOLDEN / f"{name}.index", *how, how[2] != 0 and folder / "queries.npy")
    yield "Written:", [{"Files": len(list(GOLDEN.iterdir())), "Folder": GOLDEN.name}]
