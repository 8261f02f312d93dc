"""The small moves of many unknowns that give the least weighted absolute error, on a linear model."""
from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from operator import mul

ROUNDS = 8
SMOOTH_ERROR = 0.01  # errors below this count as squares, which keeps the reweighting stable
STIFFNESS = 0.03  # the cost of a move, squared, beside errors whose weights sum to one over each target


@dataclass
class Equation:
    error: float  # with no move
    weight: float
    slopes: dict[int, float]  # by unknown

    def after(self, moves: list[float]) -> float:
        return self.error + sum(slope * moves[unknown] for unknown, slope in self.slopes.items())


def solve_symmetric(matrix: list[list[float]], right: list[float]) -> list[float]:
    """By Cholesky's factors, for a positive definite matrix."""
    lower: list[list[float]] = []
    solution: list[float] = []
    for i, row in enumerate(matrix):
        made: list[float] = []
        for j in range(i):
            made.append((row[j] - sum(map(mul, made, lower[j]))) / lower[j][j])
        made.append(sqrt(row[i] - sum(map(mul, made, made))))
        lower.append(made)
        solution.append((right[i] - sum(map(mul, made, solution))) / made[i])
    for i in reversed(range(len(matrix))):
        solution[i] /= lower[i][i]
        for j in range(i):
            solution[j] -= lower[i][j] * solution[i]
    return solution


def best_moves(equations: list[Equation], bounds: list[tuple[float, float]]) -> list[float]:
    """Reweighted least squares. An unknown that passes one of its bounds is held there from then on."""
    count = len(bounds)
    held = {unknown: low for unknown, (low, high) in enumerate(bounds) if low == high}
    moves = [held.get(unknown, 0.0) for unknown in range(count)]
    for _ in range(ROUNDS):
        matrix = [[STIFFNESS * (i == j) for j in range(count)] for i in range(count)]
        right = [0.0] * count
        for equation in equations:
            weight = equation.weight / max(abs(equation.after(moves)), SMOOTH_ERROR) / 2
            error = equation.error + sum(slope * held.get(i, 0) for i, slope in equation.slopes.items())
            free = [(i, slope) for i, slope in equation.slopes.items() if i not in held]
            for i, slope in free:
                right[i] -= weight * slope * error
                for j, other in free:
                    matrix[i][j] += weight * slope * other
        for unknown, move in enumerate(solve_symmetric(matrix, right)):
            low, high = bounds[unknown]
            if unknown not in held and not low <= move <= high:
                held[unknown] = min(max(move, low), high)
            moves[unknown] = held.get(unknown, move)
    return moves
