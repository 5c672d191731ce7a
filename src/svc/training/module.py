"""The LightningModule: one generator, one set of discriminators, manual optimisation."""

from __future__ import annotations

from typing import Any

import lightning as L
import torch
from torch import Tensor, nn

from svc.checkpoint.model_file import TrainingState, VoiceInfo
from svc.config import Config
from svc.data.batches import Batch
from svc.models.build import build_discriminator
from svc.models.layers.weight_norm import tune_for_cpu
from svc.training.cuda_graph import GraphedPasses
from svc.training.fine_tuning import rate_share, trained_parts
from svc.training.objective import COUNTED_BY, Objective, Terms, adversarial_terms, discriminator_loss
from svc.training.parallel.group import ProcessGroup
from svc.training.schedule import Plan, plan_step
from svc.training.skips import GRADIENT, Skips
from svc.utils import devices, torch_compat


class VoiceModule(L.LightningModule):
    """A Lightning batch is one step: `train.accumulate` micro-batches, joined end to end.

    `device_type` is where float16's loss scale is kept.
    """

    optimizer_group = "adamw"  # where a checkpoint holds the optimiser's state
    optimizer_can_grow = True  # when speakers or symbols are added

    def __init__(self, info: VoiceInfo, precision: str = "32", device_type: str = "cuda") -> None:
        super().__init__()
        self.automatic_optimization = False
        self.info, self.precision = info, precision
        self.config: Config = info.config
        self.objective = Objective(info.config, info.build(), build_discriminator(info.config))
        self.state = TrainingState()
        self.scaler = torch_compat.grad_scaler(precision == "16-mixed", device_type)
        self.optimizer_state: dict[str, Tensor] = {}  # from a checkpoint, for `configure_optimizers` to take
        self.skips, self.group = Skips(precision), ProcessGroup()
        self.graphed: GraphedPasses | None = None

    def networks(self) -> dict[str, nn.Module]:
        """Return the two networks by name, in the order of their optimisers."""
        return {"generator": self.objective.generator, "discriminator": self.objective.discriminator}

    def sync_weights(self) -> None:
        """Bring the networks up to date. A subclass that trains a copy on another device needs this."""

    def on_fit_start(self) -> None:
        train = self.config.train
        if self.device.type == "cpu":
            tune_for_cpu(self.objective.discriminator if train.compile else self.objective)
        is_static = not self.objective.generator.trains_on_whole_clips and self.group.rank.world_size == 1
        records = (train.compile or train.cuda_graph) and torch_compat.has_cuda_graphs()
        if self.device.type == "cuda" and is_static and records:
            self.graphed = GraphedPasses(self._passes, self.objective.parameters(), self.device)

    def on_fit_end(self) -> None:
        self.graphed = None

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        train, optimizers = self.config.train, []
        for prefix, network in self.networks().items():
            parts = trained_parts(network, self.state, self.config)
            optimizer = torch.optim.AdamW(
                [{"params": list(named.values()), "part": part} for part, named in parts.items()],
                train.learning_rate,
                (train.betas[0], train.betas[1]),
                weight_decay=train.weight_decay,
                fused=torch_compat.has_fused_adamw(self.device.type) or None,
            )
            stored = {
                index: {
                    key: self.optimizer_state.pop(f"{prefix}.{name}.{key}") for key in ("step", "exp_avg", "exp_avg_sq")
                }
                for index, name in enumerate(name for named in parts.values() for name in named)
                if f"{prefix}.{name}.step" in self.optimizer_state
            }
            optimizer.load_state_dict({**optimizer.state_dict(), "state": stored})
            optimizers.append(optimizer)
        return list(optimizers)

    def optimizer_tensors(self) -> dict[str, Tensor]:
        """AdamW's state by parameter name, as `optimizer_state` takes it."""
        return {
            f"{prefix}.{name}.{key}": value
            for (prefix, network), optimizer in zip(self.networks().items(), self.trainer.optimizers)
            for name, parameter in network.named_parameters()
            for key, value in optimizer.state.get(parameter, {}).items()
        }

    def training_step(self, batch: Batch, _: int) -> dict[str, Any]:
        plan = plan_step(self.state, self.config.train)
        weight = plan.adversarial_weight
        parts = self.graphed(batch, weight) if self.graphed else self._passes(batch, weight or None)
        means = torch.stack([value for part in parts for value in part.values()]).reshape(len(parts), -1).mean(0)
        terms = dict(zip(parts[0], self.group.start_averaging([means])()[0]))
        self._update(plan, terms)
        self.state.step += 1
        return {**terms, "learning_rate": plan.generator_rate}

    def _passes(self, batch: Batch, adversarial_weight: Tensor | float | None) -> list[Terms]:
        """Run each micro-batch forward and backward. With no weight, the discriminators are left out."""
        micro_batches = batch.split(self.config.train.accumulate)
        return [self._backward(each, adversarial_weight, each is micro_batches[-1]) for each in micro_batches]

    def _backward(self, batch: Batch, adversarial_weight: Tensor | float | None, is_last: bool = True) -> Terms:
        """Add one micro-batch's gradients to both networks. After the last, average them over the processes.

        Neither has moved yet, so one pass through the discriminators serves both losses; `inputs` sends
        each loss to its own network.
        """
        objective = self.objective
        with devices.autocast(self.precision, self.device):
            terms, real, generated = objective.reconstruct(batch)
            terms, totals = self._as_share_of_all(terms, batch), []
            if adversarial_weight is not None:
                outputs = objective.discriminator(real), objective.discriminator(generated)
                terms.update(adversarial_terms(*outputs))
                totals.append(discriminator_loss(*outputs))
            totals.insert(0, objective.generator_loss(terms, 0.0 if adversarial_weight is None else adversarial_weight))
        under_way = []  # the generator's gradients travel while the discriminators' are computed
        for total, network in zip(totals, self.networks().values()):
            parts = self.config.train.accumulate
            scaled = self.scaler.scale(total / parts if parts > 1 else total)
            trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
            self.manual_backward(scaled, inputs=trained, retain_graph=total is not totals[-1])
            if is_last and self.group.rank.world_size > 1:
                gradients = _gradients(network)
                under_way.append((gradients, self.group.start_averaging(gradients)))
        for gradients, means in under_way:
            for gradient, mean in zip(gradients, means()):
                gradient.copy_(mean)
        return {name: value.detach() for name, value in {**terms, **dict(zip(self.networks(), totals))}.items()}

    def _as_share_of_all(self, terms: Terms, batch: Batch) -> Terms:
        """Weight the losses by this process's unpadded frames, so that their average is that of the joined batch."""
        if self.group.rank.world_size == 1:
            return terms
        counts = self.objective.counts(batch)
        shares = counts / self.group.start_averaging([counts])()[0]
        return {name: x * shares[COUNTED_BY[name]] if name in COUNTED_BY else x for name, x in terms.items()}

    def _update(self, plan: Plan, terms: Terms) -> None:
        """Step both optimisers, or neither if anything is not finite. They share one loss scale."""
        optimizers, limit = self.trainer.optimizers[: 2 if plan.adversarial_weight else 1], self.config.train.clip_norm
        rates, norms = (plan.generator_rate, plan.discriminator_rate), []
        for optimizer, network, rate in zip(optimizers, self.networks().values(), rates):
            for weights in optimizer.param_groups:
                weights["lr"] = rate * rate_share(weights["part"], self.state, self.config)
            self.scaler.unscale_(optimizer)
            if limit:
                norms.append(nn.utils.clip_grad_norm_(network.parameters(), limit))
            else:
                norms.append(torch.stack(torch._foreach_norm(_gradients(network))).norm())
        finite = torch.stack([*terms.values(), *norms]).isfinite()
        skipped = 1 - finite.all().float()
        for optimizer in optimizers:
            if optimizer.defaults["fused"]:  # its kernel reads this flag, so the host need not wait for it
                vars(optimizer).update(found_inf=skipped)
            if optimizer.defaults["fused"] or not skipped:
                optimizer.step()
            optimizer.zero_grad(set_to_none=True)
        self.scaler.update()
        if self.group.is_first:
            names = [*(f"the {name} loss" for name in terms), *[GRADIENT] * len(norms)]
            self.skips.record(self.state.step, names, finite)


def _gradients(network: nn.Module) -> list[Tensor]:
    return [parameter.grad for parameter in network.parameters() if parameter.grad is not None]
