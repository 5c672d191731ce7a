"""Has a voice that reads text say each line, and fits a subtitle into its time."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Sequence, cast

import numpy as np
import soxr
import torch

from svc.checkpoint.model_file import Voice
from svc.dsp.level import frame_rms, limit_peaks
from svc.inference.speakers import Blend
from svc.inference.speaking.passage import Line, SpeechOptions
from svc.models.text_vits import TtsVits
from svc.models.types import SynthesisOptions
from svc.utils import memory
from svc.utils.parallel import parallel_map
from svc.utils.progress import each_of

_FASTEST = 1.5  # times a subtitle's natural pace
_TRIES = 3
_OVERRUN = 0.5  # seconds that speech may go on after its subtitle, if no other follows
_CUE_PAUSE = 0.1  # between the sentences of a subtitle
_CUE_PADDING = 0.1  # of silence around one, since a converting voice hears them side by side
_SOUND_DB, _SOUND_FRAME, _MARGIN = -30, 0.005, 0.03  # where speech begins and ends, and the seconds kept beyond that


class Utterance(NamedTuple):
    line: Line
    samples: np.ndarray
    start: float | None = None  # in seconds; None for straight after the last
    overrun: float = 0.0  # the seconds by which a subtitle is too long
    silence: float = 0.0  # seconds before it, apart from any in its samples


class Reading:
    """The noise of a line depends only on the seed and its index. With `shifts_pitch`, a style's pitch is followed."""

    def __init__(
        self, voice: Voice, blends: Mapping[str | None, Blend], options: SpeechOptions, shifts_pitch: bool
    ) -> None:
        self._generator, self._audio = cast(TtsVits, voice.generator), voice.info.config.audio
        self._options, self._shifts_pitch, own = options, shifts_pitch, voice.info.config.infer
        self._synthesis = SynthesisOptions(
            own.speed * options.speed,
            own.noise_scale if options.noise_scale is None else options.noise_scale,
            own.duration_noise if options.duration_noise is None else options.duration_noise,
        )
        self._pause = (
            own.sentence_pause / self._synthesis.speed if options.sentence_pause is None else options.sentence_pause
        )
        look_up, device = self._generator.text_speaker, self._generator.device
        self._speakers = {name: blend.vector(look_up, device) for name, blend in blends.items()}

    def utterances(self, lines: Sequence[Line], parallel: bool, name: str) -> Iterator[Utterance]:
        def utterance(index: int) -> Utterance:
            line, following = lines[index], lines[index + 1] if index + 1 < len(lines) else None
            if not line.sentences:
                return Utterance(line, np.zeros(0, np.float32), line.cue and line.cue.start, silence=line.silence or 0)
            return self._cue(line, index, following) if line.cue else self._sentence(line, index, following)

        return each_of(name, (parallel_map if parallel else map)(utterance, range(len(lines))), len(lines))

    def _sentence(self, line: Line, index: int, following: Line | None) -> Utterance:
        samples = self._said(line.sentences[0], line, [index])
        samples = self._trimmed(
            samples, line.silence is not None, following is not None and following.silence is not None
        )
        if line.silence is not None:
            return Utterance(line, samples, silence=max(0, line.silence - _MARGIN * (2 if index else 1)))
        pause = self._samples(self._pause) if index else 0
        return Utterance(line, np.pad(samples, (pause, 0)), silence=line.pause / self._synthesis.speed)

    def _cue(self, line: Line, index: int, following: Line | None) -> Utterance:
        """Say a subtitle again, faster, until it fits. A sound lasts a frame at least, so it gains less than asked."""
        assert line.cue and following and following.cue
        gap = following.cue.start - line.cue.start if following.sentences else np.inf
        allowed = min(gap, line.cue.end - line.cue.start + _OVERRUN)

        def take(speed: float) -> tuple[np.ndarray, float]:
            parts = (
                self._trimmed(self._said(ids, line, [index, n], speed), True, True)
                for n, ids in enumerate(line.sentences)
            )
            pause = self._samples(_CUE_PAUSE / speed)
            samples = np.concatenate([np.pad(part, (pause, 0)) for part in parts])[pause:]
            return samples, len(samples) / self._audio.sample_rate - 2 * _MARGIN

        speed, (samples, seconds) = 1.0, take(1.0)
        room = max(allowed - _MARGIN, seconds / _FASTEST)
        for _ in range(_TRIES):
            if seconds > room:
                speed = min(speed * 1.03 * (seconds / room) ** 1.4, _FASTEST**2)
                samples, seconds = take(speed)
        padded = np.pad(samples, self._samples(_CUE_PADDING))
        return Utterance(line, padded, line.cue.start - _MARGIN - _CUE_PADDING, max(0, seconds - allowed))

    def _said(self, ids: np.ndarray, line: Line, place: list[int], speed: float = 1.0) -> np.ndarray:
        style, hop, rate = line.style, self._audio.hop, self._audio.sample_rate
        higher = 2 ** (style.semitones / 12) if self._shifts_pitch else 1.0  # said slower, and then played faster
        synthesis = self._synthesis._replace(speed=self._synthesis.speed * style.speed * speed / higher)
        random = torch.Generator().manual_seed(
            int(np.random.SeedSequence([self._options.seed, *place]).generate_state(1)[0])
        )
        with torch.inference_mode():
            tokens = torch.from_numpy(ids).long().unsqueeze(0).to(self._generator.device)
            spoken = self._generator.speak(tokens, self._speakers[style.speaker], hop, synthesis, random)
        memory.return_freed()
        samples = spoken.waveform[0].cpu().numpy()
        samples = limit_peaks(samples / max(np.abs(samples).max(), 1e-4) if self._options.normalize else samples, hop)
        return samples if higher == 1 else soxr.resample(samples, rate * higher, rate).clip(-1, 1)

    def _trimmed(self, samples: np.ndarray, start: bool, end: bool) -> np.ndarray:
        """Cut the silence at either end down to a margin of known length, which fades."""
        if not (start or end):
            return samples
        frame, margin = self._samples(_SOUND_FRAME), self._samples(_MARGIN)
        samples = np.pad(samples, (margin * start, margin * end + frame))
        levels = frame_rms(samples[margin * start :][: (len(samples) - margin * (start + end)) // frame * frame], frame)
        sound = np.flatnonzero(levels >= levels.max() * 10 ** (_SOUND_DB / 20)) * frame
        samples = samples[sound[0] * start : sound[-1] + frame + margin * (start + 1) if end else -frame]
        fade = np.linspace(0, 1, margin // 2, dtype=np.float32)
        samples[: len(fade)] *= fade if start else 1
        samples[-len(fade) :] *= fade[::-1] if end else 1
        return samples

    def _samples(self, seconds: float) -> int:
        return round(seconds * self._audio.sample_rate)
