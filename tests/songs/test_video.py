"""A video in gives a video out."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import svc, tone

from svc import UserError
from svc.audio.takes import Destination

RATE = 48000


def write_video(name, codec="libx264", sound_start=0.0, gap=(0, 0)):
    """Two seconds of picture, with a note from 1 s on."""
    samples = np.pad(tone(220, 1, RATE), (round((1 - sound_start) * RATE), 0))
    with av.open(name, "w") as output:
        picture = output.add_stream(codec, 10, width=64, height=48)
        sound = output.add_stream("libopus" if name.endswith("webm") else "aac", RATE, layout="mono")
        for number in range(20):
            image = np.roll(np.arange(48 * 64 * 3).reshape(48, 64, 3), number, 1).astype(np.uint8)
            output.mux(picture.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), round(sound_start * RATE)
        packets = [*sound.encode(frame), *sound.encode(None)]
        output.mux([*picture.encode(None), *(x for x in packets if not gap[0] < x.pts * x.time_base < gap[1])])


def pictures(name):
    with av.open(name) as media:
        return [(frame.time, frame.to_ndarray().tobytes()) for frame in media.decode(video=0)]


def onset_seconds(name):
    """When the note starts, counted from the first picture."""
    with av.open(name) as media:
        for frame in media.decode(audio=0):
            if len(loud := np.flatnonzero(np.abs(frame.to_ndarray()[0]) > 0.03)):
                return frame.time + loud[0] / frame.sample_rate - pictures(name)[0][0]


@pytest.mark.parametrize(
    "source, codec, result, sound_start",
    [
        ("a.mp4", "libx264", "b.mp4", 0),
        ("a.mp4", "libx264", "b.mkv", 0.5),
        ("a.mkv", "libx264", "b.mp4", 0.5),
        ("a.ts", "libx264", "b.mov", 0),
        ("a.webm", "libvpx-vp9", "b.webm", 0),
    ],
)
def test_the_picture_is_copied_and_the_sound_stays_in_step(trained, source, codec, result, sound_start):
    write_video(source, codec, sound_start)
    svc("infer", source, "-m", trained, "-s", "alto", "-o", result)
    (times, images), (new_times, new_images) = (zip(*pictures(name)) for name in (source, result))
    assert images == new_images and np.diff(new_times) == pytest.approx(np.diff(times), abs=0.002)
    assert onset_seconds(result) == pytest.approx(onset_seconds(source), abs=0.02)


def test_the_sound_stays_in_step_after_a_gap_in_it(trained):
    write_video("a.mkv", gap=(0.2, 0.7))
    svc("infer", "a.mkv", "-m", trained, "-s", "alto", "-o", "b.mkv")
    assert onset_seconds("b.mkv") == pytest.approx(onset_seconds("a.mkv"), abs=0.02)


@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_an_earlier_video_is_replaced_only_if_it_is_unedited(trained, name):
    write_video("a.mp4")
    infer = "infer", "a.mp4", "-m", trained, "-s", "alto", "-o", name
    svc(*infer, "--harmony", 2, "--stems")
    assert Path(f"{name}.harmony+2.wav").exists()
    svc(*infer)
    assert len(pictures(name)) == 20
    Path(name).write_bytes(Path(name).read_bytes() + b"\0")
    assert "--force" in svc(*infer, status=1)


def test_a_format_that_cannot_hold_the_picture_is_refused_before_the_work():
    write_video("a.mp4")
    with pytest.raises(UserError, match=r"cannot hold this picture \(h264\). End the name with .mkv"):
        Destination(Path("b.webm"), True, picture=Path("a.mp4")).check()
