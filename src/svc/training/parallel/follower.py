"""A whole call of `svc train` in a process that does not lead."""

from __future__ import annotations

from svc import memory, runtime
from svc.errors import UserError
from svc.training.fit import fit_beside, memory_advice, sampler_for
from svc.training.parallel.job import receive_job
from svc.training.parallel.place import Place
from svc.training.parallel.team import joined


def follow(place: Place) -> None:
    try:
        with joined(place) as team:
            while job := receive_job(team):
                device = runtime.local_device(job.device_type, place.local_rank)
                team.use(device)
                runtime.keep_freed_memory()
                with memory.reported("training", memory_advice(job.info.config)):
                    fit_beside(job.module(team), sampler_for(job.examples, job.info.config), device)
    except UserError as error:
        error.args = (f"Process {place.rank}: {error}",)
        raise
