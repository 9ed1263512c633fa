"""One training step of the paper's PINN in PyTorch, for the problem that learning.rs wrote.

Prints the median time of a step, and how far its terms and gradient lie from those in the file.
Derivatives by position come from autograd: three passes for the strain, and six for the stress.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

WIDTH, DEPTH, SKIPS, RAW = 256, 8, (4, 6), 4
SMOOTHING = 1e-4
# Collocation points in one graph. That of 8,192 does not fit in 24 GB.
AT_ONCE = 512
# Where each number stands in a row of givens, after the unit of displacement.
CONSTANTS, VARYING = 8, 13
UPPER = ((0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (0, 2))
SYMMETRIC = torch.tensor([[0, 3, 5], [3, 1, 4], [5, 4, 2]])


class Points:
    """One of several equal parts of the given points."""

    def __init__(self, given: dict[str, Any], part: int, parts: int) -> None:
        def rows(name: str) -> Tensor:
            return torch.tensor(given[name]).reshape(len(given["places"]), -1).chunk(parts)[part]

        self.places, self.context, self.givens = rows("places"), rows("context"), rows("givens")
        self.directions = rows("directions").reshape(-1, 3, 3)


class Network:
    def __init__(self, weights: list[float], waves: Tensor, context: int) -> None:
        self.waves = waves
        self.parameters: list[Tensor] = []
        rest = torch.tensor(weights)

        def take(rows: int, columns: int = WIDTH) -> Tensor:
            nonlocal rest
            matrix, rest = rest[: rows * columns], rest[rows * columns :]
            self.parameters.append(matrix.reshape(rows, columns).clone().requires_grad_())
            return self.parameters[-1]

        self.layers: list[tuple[Tensor, tuple[Tensor | None, Tensor] | None, Tensor]] = []
        for number in range(1, DEPTH + 1):
            main = take(WIDTH if number > 1 else RAW + 2 * len(waves))
            entry = (take(RAW) if number > 1 else None, take(context)) if number in (1, *SKIPS) else None
            self.layers.append((main, entry, take(1)))
        self.last = take(WIDTH, 3), take(1, 3)

    def __call__(self, places: Tensor, context: Tensor) -> Tensor:
        around, along, through = places.unbind(1)
        position = torch.stack([around.cos() / 4, around.sin() / 4, along - 0.5, (through - 0.5) / 40], 1)
        phases, raw = position @ self.waves.T, 4 * position
        x = torch.cat([raw, torch.stack([phases.sin(), phases.cos()], 2).flatten(1)], 1)
        for main, entry, bias in self.layers:
            if entry is not None:
                bias = torch.addmm(bias, context, entry[1])
                bias = bias if entry[0] is None else torch.addmm(bias, raw, entry[0])
            x = torch.nn.functional.silu(torch.addmm(bias, x, main))
        return torch.addmm(self.last[1], x, self.last[0])


def slopes(values: Tensor, offsets: Tensor) -> Tensor:
    """By point, value and direction."""
    return torch.stack([torch.autograd.grad(v.sum(), offsets, create_graph=True)[0] for v in values.unbind(1)], 1)


def cross(a: Tensor, b: Tensor) -> Tensor:
    product: Tensor = torch.linalg.cross(a, b)
    return product


def areas(f: Tensor) -> Tensor:
    """The cofactor."""
    a, b, c = f.unbind(2)
    return torch.stack([cross(b, c), cross(c, a), cross(a, b)], 2)


def hgo(f: Tensor, constants: Tensor) -> tuple[Tensor, Tensor]:
    """Cauchy stress, and J."""
    mu, k1, k2, kappa, bulk, hoop, axial = (c[:, None, None] for c in constants.unbind(1)[:7])
    j = (f[:, :, 0] * cross(f[:, :, 1], f[:, :, 2])).sum(1)[:, None, None]
    f = f * j.clamp(min=0.05) ** (-1 / 3)
    b, eye = f @ f.mT, torch.eye(3)
    stress = mu * b
    for sign in (1, -1):
        a = hoop * f[:, :, :1] + sign * axial * f[:, :, 1:2]
        structure = kappa * b + (1 - 3 * kappa) * a * a.mT
        strain = (structure * eye).sum((1, 2), keepdim=True) - 1
        strain = (strain + (strain**2 + SMOOTHING**2).sqrt()) / 2
        stress = stress + 2 * k1 * strain * (k2 * strain**2).clamp(max=12).exp() * structure
    mean = (stress * eye).sum((1, 2), keepdim=True) / 3
    return (stress - mean * eye) / j + bulk * (j - 1) * eye, j.flatten()


def state(network: Network, points: Points) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Offsets along the frame's directions, and as functions of them: the spins, F, the stress and J."""
    offsets = torch.zeros(len(points.places), 3, requires_grad=True)
    places = points.places + (offsets[:, None] @ points.directions)[:, 0]
    u = network(places, points.context) * points.givens[:, :1]
    table = points.givens[:, 1 + CONSTANTS :].reshape(len(u), -1, VARYING)
    varying = table[:, 0] if table.shape[1] == 1 else table[:, 0] + (offsets[:, None] @ table[:, 1:])[:, 0]
    spins, rest, turned = varying[:, :6].reshape(-1, 2, 3), varying[:, 6:9], varying[:, 9:].reshape(-1, 2, 2)
    lines = slopes(u, offsets)
    within = lines[:, :, :2] @ turned.mT + cross(spins, u[:, None].expand(-1, 2, -1)).mT
    f = torch.cat([within, lines[:, :, 2:]], 2) + torch.eye(3)
    stress, j = hgo(f * rest[:, None], points.givens[:, 1 : 1 + CONSTANTS])
    return offsets, spins, f, stress, j


def terms(network: Network, batch: dict[str, Points]) -> list[Tensor]:
    """Displacement, clamps, equilibrium, traction and volume."""
    misses = [network(p.places, p.context) - p.givens for p in (batch["Data"], batch["Clamps"])]
    _, _, f, stress, _ = state(network, batch["Surfaces"])
    pressure = batch["Surfaces"].givens[:, CONSTANTS, None, None]
    traction = ((stress + pressure * torch.eye(3)) @ areas(f)[:, :, 2:])[:, :, 0]

    offsets, spins, f, stress, j = state(network, batch["Inside"])
    cofactor = areas(f)
    changes = slopes(torch.stack([stress[:, row, column] for row, column in UPPER], 1), offsets)[:, SYMMETRIC]
    faces = cofactor[:, :, :2].mT
    turning = cross(spins, faces @ stress) + cross(faces, spins) @ stress
    divergence = (changes * cofactor[:, None]).sum((2, 3)) + turning.sum(1)
    return [r.square().sum(1).mean() for r in (*misses, divergence, traction, (j - 1)[:, None])]


def main() -> None:
    problem = json.loads(Path(sys.argv[1]).read_text())
    parts = max(1, len(problem["batch"]["Inside"]["places"]) // AT_ONCE)
    batches = [{site: Points(given, part, parts) for site, given in problem["batch"].items()} for part in range(parts)]
    network = Network(problem["weights"], torch.tensor(problem["waves"]), batches[0]["Data"].context.shape[1])
    optimizer = torch.optim.AdamW(network.parameters, lr=1e-9, fused=True)
    times, report = [], {}
    for step in range(problem["repeats"] + 1):
        start = time.perf_counter()
        optimizer.zero_grad()
        found = torch.zeros(5)
        for batch in batches:
            share = torch.stack(terms(network, batch)) / parts
            torch.autograd.backward((share * torch.tensor(problem["emphasis"][1:6])).sum(), inputs=network.parameters)
            found += share.detach()
        if step == 0:
            gradient = torch.cat([p.grad.flatten() for p in network.parameters if p.grad is not None])
            report["terms"] = float((found / torch.tensor(problem["terms"][1:6]) - 1).abs().max())
            report["gradient"] = float((gradient - torch.tensor(problem["gradient"])).norm() / gradient.norm())
        torch.nn.utils.clip_grad_norm_(network.parameters, 1.0)
        optimizer.step()
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": statistics.median(times[1:]), **report}))


if __name__ == "__main__":
    main()
