"""A root finder. Importing `scipy.optimize` takes longer than all the statistics of most runs."""

from __future__ import annotations

from collections.abc import Callable

_MOST_STEPS = 200


def crossing(
    rising: Callable[[float], float], guess: float, step: float, limits: tuple[float, float], tolerance: float
) -> float:
    """Where a rising function passes 0, or the nearer limit if it does not within them."""
    far = min(max(guess, limits[0]), limits[1])
    at_far = rising(far)
    direction, limit = (1, limits[1]) if at_far < 0 else (-1, limits[0])
    near, at_near = far, at_far
    while at_far * direction < 0:
        if far == limit:
            return limit
        near, at_near = far, at_far
        far = min(max(far + direction * step, limits[0]), limits[1])
        at_far = rising(far)
        step *= 4
    for _ in range(_MOST_STEPS):
        if at_far == 0 or abs(far - near) <= tolerance:
            break
        # False position, with the Pegasus rule to keep one end from standing still.
        point = far - at_far * (far - near) / (at_far - at_near)
        at_point = rising(point)
        if point == far:
            break
        if (at_point < 0) != (at_far < 0):
            near, at_near = far, at_far
        else:
            at_near *= at_far / (at_far + at_point)
        far, at_far = point, at_point
    return far
