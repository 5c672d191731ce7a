import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import soundfile
import torch
from helpers import svc

from svc.utils import parallel
from svc.utils.parallel import parallel_map

pytestmark = pytest.mark.usefixtures("two_threads")


def test_two_pieces_run_at_once_on_a_thread_each_and_come_in_order():
    both = threading.Barrier(2, timeout=60)

    def work(number):
        both.wait()
        return number, torch.get_num_threads(), torch.is_inference_mode_enabled(), list(parallel_map(abs, [-1, -2]))

    assert list(parallel_map(work, range(10))) == [(number, 1, True, [1, 2]) for number in range(10)]
    assert torch.get_num_threads() == 2


def test_starting_the_workers_leaves_the_thread_count_of_the_caller_and_its_later_threads():
    parallel._workers.cache_clear()
    list(parallel_map(abs, [1, 2]))
    with ThreadPoolExecutor(1) as later:
        assert (torch.get_num_threads(), later.submit(torch.get_num_threads).result()) == (2, 2)


def test_an_error_reaches_the_reader_and_ends_the_work():
    begun = []
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda number: begun.append(number) or 1 / number, range(-2, 100)))
    assert max(begun) <= 3


def test_a_text_sounds_as_it_does_on_one_thread(searched_run):
    for threads in (1, 2):
        torch.set_num_threads(threads)
        svc("infer", "--text", "Abc ba. Cab. Ba ba abc. Bac. Ca.", "-m", searched_run, "-s", 0, "-o", f"{threads}.wav")
    alone, paired = (soundfile.read(f"{threads}.wav")[0] for threads in (1, 2))
    assert paired == pytest.approx(alone, abs=1e-4) and alone.std() > 1e-3
