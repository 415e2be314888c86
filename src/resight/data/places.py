"""Distances between the places of sightings."""

import math

#: The Earth's mean radius.
EARTH_RADIUS_KM = 6371.0088


def great_circle_km(a: tuple[float, float], b: tuple[float, float]) -> float:
    """Return the distance in km between two places, each a latitude and longitude in degrees.

    This is the haversine formula, which takes the Earth for a sphere and stays precise over short distances.
    """
    latitude_a, longitude_a = a
    latitude_b, longitude_b = b
    north_south = _haversine(latitude_b - latitude_a)
    east_west = _haversine(longitude_b - longitude_a)
    total = north_south + math.cos(math.radians(latitude_a)) * math.cos(math.radians(latitude_b)) * east_west
    # Rounding can push opposite points just past 1.
    return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(total, 1)))


def _haversine(degrees: float) -> float:
    return math.sin(math.radians(degrees) / 2) ** 2
