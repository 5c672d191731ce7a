"""Finds the files of a pretrained model, in a local folder or on the Hugging Face hub."""

from __future__ import annotations

import errno
import inspect
import io
import re
import threading
import warnings
from concurrent import futures
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Callable, Iterator, NamedTuple, Sequence, TypeVar
from urllib.parse import unquote

from tqdm import tqdm

from svc.errors import Cancelled, UserError
from svc.utils import torch_compat
from svc.utils.progress import Stage, check_cancelled, is_watched
from svc.utils.threads import in_background

T = TypeVar("T")

ANSWER_SECONDS = 4.0
REPOSITORY_NAME = r"\w[\w.-]*/\w[\w.-]*"
APPLIO_ENCODER = r"(IAHispano/Applio)/(Resources/embedders/[\w-]+)"  # several share a repository, a folder each
MODEL_NAME = f"{REPOSITORY_NAME}|{APPLIO_ENCODER}"

_LISTING_SECONDS = 30.0
_POLL_SECONDS = 0.1
# Its main branch has only a pickle, which an older torch cannot open safely. This revision adds model.safetensors.
_REVISIONS = {"lengyue233/content-vec-best": "60a4eafc5775c9ff1f813fa544c0c8d3099898f2"}
_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"


class HubError(UserError):
    """A request failed. The first line names the file and the cause, and the second the next step."""


class NoSuchFile(HubError):
    """The hub has the repository, but not the file."""


def model_file(model: str, names: Sequence[str]) -> Path:
    """Get the first of `names` that the model has. An earlier download is never replaced, and needs no network."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise UserError(f"{folder} has no {' or '.join(names)}. Give a folder in Hugging Face's format.")
    if not re.fullmatch(MODEL_NAME, model):
        raise UserError(f"{model} is neither a folder nor a hub name like owner/model. Check the path.")

    for name in names:
        if (torch_compat.unpickles_safely() or not name.endswith(".bin")) and (path := _cached(model, name)):
            return path
    for name in names:
        try:
            return HubFile(*_located(model, name), revision=_REVISIONS.get(model, "main")).download()
        except NoSuchFile:
            continue
        except HubError as error:
            raise UserError(f"{error} Or download the model elsewhere, and give its folder.") from None
    raise UserError(f"{model} has no {' or '.join(names)}. Give a model in Hugging Face's format.")


def is_downloaded(model: str) -> bool:
    """Whether this machine has fetched the model of that hub name before."""
    return _cached(model, "config.json") is not None


def _located(model: str, name: str) -> tuple[str, str]:
    """Give the repository that has a model's file, and the file's name there."""
    inner = re.fullmatch(APPLIO_ENCODER, model)
    return (inner[1], f"{inner[2]}/{name}") if inner else (model, name)


def _cached(model: str, name: str) -> Path | None:
    import huggingface_hub as hub

    found = (
        hub.try_to_load_from_cache(*_located(model, name), revision=each) for each in (_REVISIONS.get(model), "main")
    )
    return next((Path(path) for path in found if isinstance(path, str)), None)


def repository_files(repository: str, is_dataset: bool = False, revision: str = "main") -> list[str]:
    import huggingface_hub as hub

    with _explained(f"list {repository}", repository):
        describe = hub.HfApi().dataset_info if is_dataset else hub.HfApi().model_info
        ask = partial(describe, repository, revision=None if revision == "main" else revision, timeout=_LISTING_SECONDS)
        info: Any = _awaited(ask) if is_watched() else ask()
        return sorted(file.rfilename for file in info.siblings or [])


class HubFile(NamedTuple):
    repository: str
    name: str
    is_dataset: bool = False
    revision: str = "main"

    @staticmethod
    def from_link(link: str) -> HubFile:
        pattern = r"https://huggingface\.co/(datasets/)?([^/]+/[^/]+)/(?:resolve|blob)/([^/]+)/([^?]+)(\?.*)?"
        if not (match := re.fullmatch(pattern, link)):
            raise UserError(f"{link} is not a file on huggingface.co. Download it, and give its path.")
        return HubFile(match[2], unquote(match[4]), bool(match[1]), unquote(match[3]))

    def __str__(self) -> str:
        return f"{self.repository}/{self.name}"

    @property
    def _kind(self) -> str:
        return "dataset" if self.is_dataset else "model"

    @property
    def _page(self) -> str:
        return f"datasets/{self.repository}" if self.is_dataset else self.repository

    def download(self) -> Path:
        """Get the current version. The hub's client fetches only what has changed, and checks the size."""
        import huggingface_hub as hub

        with _explained(f"download {self.name} of {self.repository}", self._page), warnings.catch_warnings():
            # Windows allows links only in its Developer Mode. The client then copies, which serves as well.
            warnings.filterwarnings("ignore", ".*cache-system uses symlinks")
            fetch = partial(
                hub.hf_hub_download, self.repository, self.name, repo_type=self._kind, revision=self.revision
            )
            return Path(_watched(fetch, PurePosixPath(self.name).name) if is_watched() else fetch())

    def require_answer(self) -> None:
        """Raise unless the hub says within `ANSWER_SECONDS` whether it has the file.

        A thread asks, since a timeout covers neither looking up the host nor trying each of its addresses. It makes
        the request itself, since some releases of the client retry for half a minute.
        """
        from huggingface_hub import hf_hub_url, utils

        def ask() -> None:
            url = hf_hub_url(self.repository, self.name, repo_type=self._kind, revision=self.revision)
            response = utils.get_session().head(url, headers=utils.build_hf_headers(), timeout=2 * ANSWER_SECONDS)
            if response.status_code >= 400:
                utils.hf_raise_for_status(response)

        answer = in_background(ask)
        with suppress(NoSuchFile), _explained(f"check {self} for a newer version", self._page):
            if not futures.wait([answer], ANSWER_SECONDS).done:
                raise TimeoutError(f"no answer in {ANSWER_SECONDS:g} s")
            answer.result()

    def snapshots(self) -> list[Path]:
        """List the folders in the hub's cache that hold downloads from this repository, the newest first.

        Each upload starts another folder, so a file that was not asked for since is only in an earlier one.
        """
        from huggingface_hub import constants

        root = Path(constants.HF_HUB_CACHE, f"{self._kind}s--{self.repository.replace('/', '--')}")
        reference = root / "refs" / self.revision
        commit = reference.read_text() if reference.is_file() else self.revision
        folders = [each for each in root.glob("snapshots/*") if self.revision == "main" or each.name == commit]
        return sorted(folders, key=lambda each: (each.name == commit, each.stat().st_mtime_ns), reverse=True)


def _awaited(request: Callable[[], T], meanwhile: Callable[[], None] = lambda: None) -> T:
    """Make a request in a thread, so that it can be cancelled even while the hub is silent."""
    answer = in_background(request)
    while not futures.wait([answer], _POLL_SECONDS).done:
        meanwhile()
        check_cancelled()
    return answer.result()


def _watched(fetch: Callable[..., Any], name: str) -> Any:
    """Report a download as a stage, in place of the client's bar. An older client tells no sizes."""
    bars: list[tqdm] = []
    abandoned = threading.Event()

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **{**options, "file": io.StringIO(), "disable": False})
            self._thread = threading.current_thread()
            bars.append(self)

        def update(self, n: float | None = 1) -> None:
            if abandoned.is_set() and threading.current_thread() is self._thread:  # Xet's own threads cannot take it
                raise Cancelled
            super().update(n)

    stage = Stage(f"Downloading {name}")

    def show() -> None:
        done, total = max((bar.n for bar in bars), default=0), bars[0].total if bars else None
        stage.show(done / total if total else 0, f"{done / 1e6:.0f} of {total / 1e6:.0f} MB" if total else "")

    counted = {"tqdm_class": Bar} if "tqdm_class" in inspect.signature(fetch).parameters else {}
    try:
        return _awaited(partial(fetch, **counted), show)
    finally:
        abandoned.set()
        stage.close()


@contextmanager
def _explained(action: str, page: str) -> Iterator[None]:
    """Turn the client's errors into ours. `page` is the repository's place under huggingface.co."""
    from huggingface_hub import errors

    try:
        yield
    except Cancelled:
        raise
    except Exception as raised:  # the client's HTTP library, and so its errors, vary by release
        error: BaseException = raised
        while _status(error) is None and (inner := error.__cause__ or error.__context__) and str(inner):
            error = inner  # the outer ones say only that something failed
        status = _status(error)
        kind = HubError
        link = f"https://huggingface.co/{page}"
        if isinstance(error, errors.GatedRepoError):
            cause, advice = "the repository is gated", f"Ask for access at {link}, then {_LOG_IN}."
        elif isinstance(error, errors.RepositoryNotFoundError) or status == 401:
            cause = "the repository is private or does not exist"
            advice = f"Check the name. If it is private, get access from its owner, then {_LOG_IN}."
        elif isinstance(error, errors.EntryNotFoundError) and status == 404:
            kind, cause, advice = NoSuchFile, "there is no such file", f"Check the name at {link}."
        else:
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            is_full = getattr(error, "errno", None) == errno.ENOSPC
            advice = "Free some space, or set HF_HOME." if is_full else "Check the name and your connection."
        raise kind(f"Could not {action}: {cause}.\n{advice}") from None


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
