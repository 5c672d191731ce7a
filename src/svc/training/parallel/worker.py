"""A whole call of `svc train` in a process that does not lead."""

from __future__ import annotations

from svc.errors import UserError
from svc.training.fit import fit_beside, memory_advice, sampler_for
from svc.training.parallel.group import joined
from svc.training.parallel.rank import Rank
from svc.training.parallel.worker_state import receive_job
from svc.utils import devices, memory


def follow(place: Rank) -> None:
    try:
        with joined(place) as team:
            while job := receive_job(team):
                device = devices.local_device(job.device_type, place.local_rank)
                team.use(device)
                memory.keep_freed_memory()
                with memory.reported("training", memory_advice(job.info.config)):
                    fit_beside(job.module(team), sampler_for(job.examples, job.info.config), device)
    except UserError as error:
        error.args = (f"Process {place.rank}: {error}",)
        raise
