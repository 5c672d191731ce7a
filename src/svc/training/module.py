"""The LightningModule: one generator, one set of discriminators, manual optimisation."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, ContextManager

import lightning as L
import torch
from torch import Tensor, nn

from svc import stack
from svc.config import Config
from svc.data.batches import Batch
from svc.errors import UserError
from svc.models.build import build_discriminator
from svc.training.compiled import CompiledStrategy
from svc.training.objective import Objective, Terms, adversarial_terms, discriminator_loss
from svc.training.schedule import Plan, Progress, plan_step, rate_share
from svc.voice import ADDED_PARTS, TRAINING_ONLY, VoiceInfo

_AUTOCAST = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
# The first that a weight's name starts with is its part in `config.fine_tuning`.
_INHERITED = {
    **dict.fromkeys((*TRAINING_ONLY, *ADDED_PARTS)),
    "prior.durations.": "durations",
    "prior.": "prior",
    "flow.": "flow",
    "decoder.": "decoder",
}
_MOST_SKIPPED = 25  # updates in a row; float16 needs about 16 to find its loss scale


class VoiceModule(L.LightningModule):
    """A Lightning batch is one step: `train.accumulate` micro-batches, joined end to end.

    A `CompiledStrategy` makes the updates itself, and may take the batches of several steps at once.
    """

    def __init__(self, info: VoiceInfo, precision: str = "32") -> None:
        super().__init__()
        self.automatic_optimization = False
        self.info, self.precision = info, precision
        self.config: Config = info.config
        self.on_ipu = info.config.train.accelerator == "ipu"
        self.objective = Objective(info.config, info.build(), build_discriminator(info.config))
        self.progress = Progress()
        self.scaler = stack.grad_scaler(precision == "16-mixed" and not self.on_ipu)
        self.adam_state: dict[str, Tensor] = {}  # from a checkpoint, for `configure_optimizers` to take
        self.skipped, self.skipped_in_a_row, self.culprit = 0, 0, ""  # updates of this call, and what was not finite

    def networks(self) -> dict[str, nn.Module]:
        """By name, in the order of their optimisers."""
        return {"generator": self.objective.generator, "discriminator": self.objective.discriminator}

    def _compiled(self) -> CompiledStrategy | None:
        strategy = self.trainer.strategy
        return strategy if isinstance(strategy, CompiledStrategy) else None

    def fetch_weights(self) -> None:
        """Call this before using the networks between steps."""
        if compiled := self._compiled():
            compiled.fetch_weights()

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        if compiled := self._compiled():
            return [compiled.make_optimizer(self.objective, self.adam_state)]
        train, optimizers = self.config.train, []
        for prefix, network in self.networks().items():
            parts: dict[str | None, dict[str, nn.Parameter]] = {}
            for name, parameter in network.named_parameters():
                starts = [part for start, part in _INHERITED.items() if name.startswith(start)]
                parts.setdefault(starts[0] if starts and self.progress.fine_tuning else None, {})[name] = parameter
            optimizer = torch.optim.AdamW(
                [{"params": list(named.values()), "part": part} for part, named in parts.items()],
                train.learning_rate,
                (train.betas[0], train.betas[1]),
                weight_decay=train.weight_decay,
                fused=stack.has_fused_adamw(self.device.type) or None,
            )
            stored = {
                index: {key: self.adam_state.pop(f"{prefix}.{name}.{key}") for key in ("step", "exp_avg", "exp_avg_sq")}
                for index, name in enumerate(name for named in parts.values() for name in named)
                if f"{prefix}.{name}.step" in self.adam_state
            }
            optimizer.load_state_dict({**optimizer.state_dict(), "state": stored})
            optimizers.append(optimizer)
        return list(optimizers)

    def optimizer_tensors(self) -> dict[str, Tensor]:
        """AdamW's state by parameter name, as `adam_state` takes it."""
        if compiled := self._compiled():
            return compiled.optimizer_tensors()
        return {
            f"{prefix}.{name}.{key}": value
            for (prefix, network), optimizer in zip(self.networks().items(), self.trainer.optimizers)
            for name, parameter in network.named_parameters()
            for key, value in optimizer.state.get(parameter, {}).items()
        }

    def training_step(self, batch: Batch, _: int) -> dict[str, Any]:
        train = self.config.train
        plan = plan_step(self.progress, train)
        if compiled := self._compiled():
            terms = compiled.update(batch, plan)
            self.progress.step += compiled.steps_per_call
        else:
            parts = [self._backward(part, plan.adversarial_weight) for part in batch.split(train.accumulate)]
            terms = {name: torch.stack([part[name] for part in parts]).mean() for name in parts[0]}
            self._update(plan, terms)
            self.progress.step += 1
        return {**terms, "learning_rate": plan.generator_rate}

    def _autocast(self) -> ContextManager[Any]:
        if self.precision == "32":
            return nullcontext()
        return torch.autocast(self.device.type, _AUTOCAST[self.precision])

    def _backward(self, batch: Batch, adversarial_weight: float) -> Terms:
        """Add one micro-batch's gradients to both networks.

        Neither has moved yet, so one pass through the discriminators serves both losses; `inputs` sends
        each loss to its own network.
        """
        objective = self.objective
        with self._autocast():
            terms, real, made = objective.reconstruct(batch)
            totals = []
            if adversarial_weight:
                verdicts = objective.discriminator(real), objective.discriminator(made)
                terms.update(adversarial_terms(*verdicts))
                totals.append(discriminator_loss(*verdicts))
            totals.insert(0, objective.generator_loss(terms, adversarial_weight))
        for total, network in zip(totals, self.networks().values()):
            scaled = self.scaler.scale(total / self.config.train.accumulate)
            self.manual_backward(scaled, inputs=list(network.parameters()), retain_graph=total is not totals[-1])
        return {name: value.detach() for name, value in {**terms, **dict(zip(self.networks(), totals))}.items()}

    def _update(self, plan: Plan, terms: Terms) -> None:
        optimizers = self.trainer.optimizers[: 2 if plan.adversarial_weight else 1]
        limit = self.config.train.clip_norm or float("inf")
        norms = []
        for optimizer, rate in zip(optimizers, (plan.generator_rate, plan.discriminator_rate)):
            for group in optimizer.param_groups:
                group["lr"] = rate * rate_share(group["part"], self.progress, self.config)
            self.scaler.unscale_(optimizer)
            norms.append(
                nn.utils.clip_grad_norm_([x for group in optimizer.param_groups for x in group["params"]], limit)
            )
        if torch.stack([*norms, *terms.values()]).isfinite().all():
            self.skipped_in_a_row = 0
            for optimizer in optimizers:
                self.scaler.step(optimizer)
        else:
            self.skipped, self.skipped_in_a_row = self.skipped + 1, self.skipped_in_a_row + 1
            losses = (f"the {name} loss" for name, value in terms.items() if not value.isfinite())
            self.culprit = next(losses, "the gradient")
        self.scaler.update()
        for optimizer in optimizers:
            optimizer.zero_grad(set_to_none=True)
        if self.skipped_in_a_row >= _MOST_SKIPPED:
            raise self.failure()

    def is_failing(self) -> bool:
        """Whether the weights may be past use, and so should not take a good checkpoint's place.

        While float16 looks for its loss scale, only gradients overflow.
        """
        return self.skipped_in_a_row > 0 and not (self.scaler.is_enabled() and self.culprit == "the gradient")

    def failure(self) -> UserError:
        other_precision = "" if self.precision == "32" else "--precision 32 or "
        return UserError(
            f"Training stopped at step {self.progress.step}: {self.culprit} was not finite for "
            f"{self.skipped_in_a_row} steps in a row. Checkpoints are unharmed. "
            f"Resume with {other_precision}a lower train.learning_rate."
        )
