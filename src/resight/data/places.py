"""Distances between places on the Earth."""

import math

EARTH_RADIUS_KM = 6371.0088


def great_circle_km(a: tuple[float, float], b: tuple[float, float]) -> float:
    """The distance between two places given as latitude and longitude in degrees."""
    north, east = (math.sin(math.radians(y - x) / 2) ** 2 for x, y in zip(a, b, strict=True))
    haversine = north + math.cos(math.radians(a[0])) * math.cos(math.radians(b[0])) * east
    return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(haversine, 1)))
