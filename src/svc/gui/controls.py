"""Every form on the page, with its controls."""

from __future__ import annotations

from svc import limits
from svc.gui.forms import Control, Form

_SEMITONES = {f"{step:+d} semitone{'s' * (abs(step) != 1)}": step for step in (24, *range(12, -13, -1), -24)}
_OCTAVES = {"Into the voice's range, by octaves": "octave"}
_NOTES = "C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"
_SCALES = {note + name: note + mark for name, mark in ((" major", ""), (" minor", "m")) for note in _NOTES}
_INTERVALS = {"Third": 2, "Fourth": 3, "Fifth": 4, "Sixth": 5, "Octave": 7}
_SIDES = {"above": 1, "below": -1}
HARMONIES = {f"{name} {side}": sign * steps for side, sign in _SIDES.items() for name, steps in _INTERVALS.items()}
_OWN = "The voice's own"
_SIZE = f"up to {limits.UPLOAD_BYTES >> 30} GB"

_VOICE = Control("model", "Voice", "voice", is_needed=True)
_SINGER = _VOICE._replace(holds="convert")
_SPEAKER = Control("speaker", "Speaker", "speaker")
_BLEND = Control("blend", "Blend of speakers", "text", "Such as alto:0.7, bass:0.3")
_SEED = Control("seed", "Seed", "whole", "Another number gives another take", "0")
_VARIATION = Control("noise_scale", "Variation", "number", "0 is steadiest", _OWN, span=(0, 10))
_CONTRAST = Control(
    "contrast", "Contrast", "number", "Higher is crisper", _OWN, span=(limits.LOWEST_CONTRAST, limits.HIGHEST_CONTRAST)
)
_FORMANTS = -limits.FORMANT_SEMITONES, limits.FORMANT_SEMITONES
_FORMANT = Control("formant", "Formant", "slider", "Above 0 the singer sounds smaller", span=_FORMANTS, step=0.5)
_AUTOTUNE = Control("autotune", "Autotune", "choice", choices={"Off": None, "Nearest semitone": "chromatic", **_SCALES})
_ADDED = (
    Control("harmony", "Harmony", "choices", choices=HARMONIES),
    Control("double", "Double the vocal", "switch"),
    Control("stems", "Also give each track", "switch"),
    Control("backing", "Backing track", "file", "A band to mix the vocal over", holds="audio"),
)
_SEPARATE = Control(
    "separate", "Separate the vocal", "choice", choices={"If a band is heard": None, "Always": True, "Never": False}
)
_LANGUAGE = Control("language", "Language", "text", "Such as de or en-gb", _OWN)
_READING = (
    _LANGUAGE,
    Control("reader", "Reader", "voice", "To add one, import a Piper voice", "The usual one", holds="speak"),
    Control("lexicon", "Pronunciations", "file", "A text file with lines such as: Nguyen = win", holds="text"),
)
_INDEX = (
    Control("cluster_ratio", "Index share", "number", "For an RVC voice: from 0 to 1", _OWN, span=(0, 1)),
    Control("clusters", "Index", "file", "An RVC .index, or a file of clusters"),
)
_RECORDINGS = Control("data", "Recordings", "files", f"Files or a folder, each file {_SIZE}", holds="audio")
_NEW_RECORDINGS = _RECORDINGS._replace(can_record=True)
_TRANSCRIPTS = Control(
    "transcripts", "Transcripts", "files", "For a voice that reads text: a .txt each, or a metadata.csv", holds="text"
)
_NAME = Control("name", "Name", "text", is_needed=True)
_CALL_IT = Control("name", "Call it", "text", empty="As its file is called")
_TRAINING = Control("training", "Training", "text", is_needed=True)


def _key(usual: str, automatic: dict[str, str]) -> Control:
    return Control("transpose", "Key", "choice", choices={usual: None, **automatic, **_SEMITONES})


FORMS = {
    "convert": Form(
        "Convert",
        "Convert",
        [
            Control("source", "Vocal or song", "file", f"Audio or video, {_SIZE}", holds="audio", is_needed=True),
            _SINGER,
            _SPEAKER,
            _key("As it is, or by octaves for a cover", {**_OCTAVES, "To the voice's usual pitch, for speech": "auto"}),
        ],
        [
            _AUTOTUNE,
            Control("autotune_strength", "Autotune strength", "slider", span=(0, 1), usual=1),
            *_ADDED,
            Control("start", "Convert from", "text", "Such as 1:23.5", "The start"),
            Control("end", "Convert up to", "text", "The rest stays as it is", "The end"),
            _FORMANT,
            _SEPARATE,
            _VARIATION,
            _CONTRAST,
            _SEED,
            _BLEND,
            Control("max_chunk_seconds", "Seconds at a time", "number", "Fewer need less memory", "10", span=(1, 60)),
            *_INDEX,
            Control("predict_pitch", "Predict the pitch", "switch", "For speech in a so-vits-svc voice"),
        ],
    ),
    "sing": Form(
        "Sing",
        "Sing",
        [
            Control("score", "Score", "file", "MIDI, MusicXML or an OpenUtau project", holds="score", is_needed=True),
            Control("text", "Lyrics", "lines", "A syllable for each note. _ holds one longer", "The score's own"),
            _SINGER,
            _SPEAKER,
            _key("As it is written", _OCTAVES),
        ],
        [
            Control("track", "Part", "text", "Its number or its name", "The one with lyrics"),
            Control("vibrato", "Vibrato", "slider", span=(0, limits.VIBRATO), usual=1, step=0.1),
            *_ADDED,
            _AUTOTUNE,
            _FORMANT,
            *_READING,
            _CONTRAST,
            _SEED,
            _BLEND,
            *_INDEX,
        ],
    ),
    "speak": Form(
        "Speak",
        "Speak",
        [
            Control("text", "Text", "lines", empty="Type or paste anything, with its numbers and lists"),
            Control("text_file", "Document", "file", "Or read a text file, web page, EPUB or subtitles", holds="text"),
            _VOICE,
            _SPEAKER,
        ],
        [
            Control("speed", "Speed", "slider", span=(0.5, 2), usual=1),
            _key(_OWN, {}),
            *_READING,
            _SEED,
            _BLEND,
            *_INDEX,
        ],
    ),
    "train": Form(
        "Train",
        "Start training",
        [_NEW_RECORDINGS._replace(is_needed=True), _NAME._replace(empty="my voice")],
        [
            Control(
                "config",
                "Kind of voice",
                "choice",
                choices={"Sings and speaks: a few minutes": None, "Reads text in Piper: about half an hour": "tts"},
            ),
            Control("max_steps", "Steps", "whole", empty="As many as the recordings need", span=(1, 10**9)),
            _SEPARATE,
            _TRANSCRIPTS,
        ],
    ),
    "check": Form("Train", "", given=[_RECORDINGS._replace(is_needed=True), _SEPARATE]),
    "stop": Form("Train", "", given=[_TRAINING]),
    "resume": Form("Train", "", given=[_TRAINING, _RECORDINGS, _SPEAKER, _SEPARATE, _TRANSCRIPTS]),
    "discard": Form("Train", "", given=[_TRAINING]),
    "voice": Form("Voices", "", [_VOICE, _SPEAKER]),
    "sample": Form("Voices", "Make a sample", given=[_VOICE, _SPEAKER]),
    "improve": Form(
        "Voices",
        "Train further",
        [
            _NEW_RECORDINGS._replace(label="More recordings", hint="With none, it trains longer on those that it has"),
            Control("steps", "More steps", "whole", empty="As many as the recordings need", span=(1, 10**9)),
        ],
        [_SEPARATE, _TRANSCRIPTS],
        given=[_VOICE, _SPEAKER],
    ),
    "export": Form(
        "Voices",
        "Export the voice",
        [Control("suffix", "Format", "choice", choices={"For svc": None, "ONNX, for Piper or onnxruntime": ".onnx"})],
        given=[_VOICE],
    ),
    "score": Form(
        "Voices",
        "Score the voice",
        [_RECORDINGS._replace(label="Test recordings", hint="Other people's recordings make a harder test")],
        [
            _RECORDINGS._replace(name="recordings", label="The speaker's recordings", hint="For an imported voice"),
            Control("clips", "Most clips", "whole", empty="20", span=(1, 1000)),
            _LANGUAGE._replace(empty="As Whisper hears it"),
            _TRANSCRIPTS,
        ],
        given=[_VOICE, _SPEAKER],
    ),
    "rename": Form("Voices", "Rename the voice", [_NAME._replace(label="New name")], given=[_VOICE]),
    "remove": Form("Voices", "", given=[_VOICE]),
    "clip": Form(
        "Train",
        "Make the voice",
        [
            Control("clip", "Clip", "file", "One voice alone", holds="audio", is_needed=True, can_record=True),
            _CALL_IT,
        ],
    ),
    "import": Form(
        "Voices",
        "Import the voice",
        [
            Control(
                "files",
                "Model",
                "files",
                "An RVC .zip, or an svc, RVC, so-vits-svc or Piper model with its .json or .index",
                holds="model",
            ),
            Control("hub_name", "Or its name on Hugging Face", "text", "owner/repository, or en_US-ljspeech-medium"),
            _CALL_IT,
        ],
    ),
    "remove_take": Form("Convert", "", given=[Control("take", "Take", "whole", is_needed=True)]),
}
