"""Points as a report draws them: on the plane of their two widest directions."""

from typing import Any

import numpy as np

SIDE, MOST_DOTS, MOST_MARKS = 1000, 3000, 500
POWER_STEPS = 6


def picture(points: np.ndarray, labels: np.ndarray, marks: np.ndarray) -> dict[str, Any]:
    """Dots by label, and marks such as centres, in whole units that are alike on both axes."""
    origin = points.mean(axis=0, dtype=float)
    dots, marks = points[:MOST_DOTS] - origin, marks[:MOST_MARKS] - origin
    plane = np.eye(points.shape[1], 2)
    if points.shape[1] > 2:
        plane = np.random.default_rng(0).normal(size=plane.shape)
        scaled = dots / (np.abs(dots).max() or 1)
        for _ in range(POWER_STEPS):
            plane = np.linalg.qr(scaled.T @ (scaled @ plane))[0]
    placed = np.concatenate([dots, marks]) @ plane
    placed -= placed.min(axis=0)
    placed = np.rint(placed * SIDE / (placed.max() or 1)).astype(int)
    return {
        "projected": points.shape[1] > 2,
        "size": placed.max(axis=0).tolist(),
        "dots": np.column_stack([placed[: len(dots)], labels[: len(dots)]]).ravel().tolist(),
        "marks": placed[len(dots) :].ravel().tolist(),
    }
