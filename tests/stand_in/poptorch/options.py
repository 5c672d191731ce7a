import enum
from types import SimpleNamespace

import torch


class Error(Exception):
    pass


class OutputMode(enum.Enum):
    Final = 0
    All = 1
    Sum = 2


class ShardedExecution:
    pass


class PipelinedExecution:
    pass


class TensorLocationSettings:
    on_chip = True

    def useOnChipStorage(self, use=True):
        self.on_chip = use
        return self


class Options:
    """What was set is in `values`."""

    def __init__(self):
        self.frozen = False
        self.values = {
            "iterations": 1,
            "replicas": 1,
            "accumulation": 1,
            "output": OutputMode.Final,
            "execution": PipelinedExecution(),
            "optimizer_location": TensorLocationSettings(),
            "seed": 0,
        }
        self.deviceIterations = self._setter("iterations", int)
        self.replicationFactor = self._setter("replicas", int)
        self.outputMode = self._setter("output", OutputMode)
        self.setExecutionStrategy = self._setter("execution", (ShardedExecution, PipelinedExecution))
        self.useIpuModel = self._setter("simulator", bool)
        self.useOfflineIpuTarget = self._setter("offline", int)
        self.enableExecutableCaching = self._setter("cache", str)
        self.setAvailableMemoryProportion = self._setter("scratch", dict)
        self.Training = SimpleNamespace(gradientAccumulation=self._setter("accumulation", int))
        self.Precision = SimpleNamespace(enableStochasticRounding=self._setter("stochastic_rounding", bool))
        self.TensorLocations = SimpleNamespace(
            setOptimizerLocation=self._setter("optimizer_location", TensorLocationSettings)
        )

    def randomSeed(self, seed):
        torch.manual_seed(seed)
        return self._setter("seed", int)(seed)

    def _setter(self, name, kind):
        def set_value(value):
            if self.frozen:
                raise AttributeError("the options are frozen once an executor has them")
            if not isinstance(value, kind):
                raise TypeError(f"{name} cannot be {value!r}")
            self.values[name] = value
            return self

        return set_value

    def check(self, ipus):
        values, total = self.values, ipus * self.values["replicas"]
        if total & (total - 1):
            raise Error(f"{total} IPUs is not a power of two")
        if isinstance(values["execution"], PipelinedExecution) and values["accumulation"] < 2 * ipus - 1:
            raise Error(f"a pipeline over {ipus} IPUs needs gradient accumulation of at least {2 * ipus - 1}")
        if values.get("simulator") and ("cache" in values or "offline" in values):
            raise Error("the IPU model has no executable cache and no offline target")
        if values.get("simulator") and values["replicas"] > 1:
            raise Error("the IPU model does not replicate a graph")
