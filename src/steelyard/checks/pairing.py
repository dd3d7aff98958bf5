"""Pairing what was expected with what was found, one to one: a list's items, or an agent's calls."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import cache


def paired(wanted: Sequence[Hashable], found: Sequence[Hashable], fits: Callable[[int, int], bool]) -> dict[int, int]:
    """As many pairs that fit as there can be: by the place of a wanted item, the place of a found one.

    Each item is given as a key, which must be equal for two items that fit. Only those are compared.
    """
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, key in enumerate(found):
        alike[key].append(place)
    free = {key: dict.fromkeys(places) for key, places in alike.items()}
    seats: dict[int, int] = {}
    for place, key in enumerate(wanted):
        if (given := next((each for each in free.get(key, ()) if fits(place, each)), None)) is not None:
            seats[place] = given
            del free[key][given]

    # An item can fit several, so the first that fitted may have been the only one for another item.
    @cache
    def fitting(place: int) -> list[int]:
        return [each for each in alike[wanted[place]] if fits(place, each)]

    dead_ends: dict[int, int] = {}
    for place, key in enumerate(wanted):
        if place not in seats and free.get(key) and (given := _make_room(place, fitting, seats, dead_ends)) is not None:
            del free[key][given]
            dead_ends.clear()
    return seats


def _make_room(
    place: int, fitting: Callable[[int], list[int]], seats: dict[int, int], reached_from: dict[int, int]
) -> int | None:
    """Seat this item by moving others on to seats that fit them too. Returns the free seat that this used up."""
    owners = {given: owner for owner, given in seats.items()}
    waiting = deque([place])
    while waiting:
        asking = waiting.popleft()
        for given in (each for each in fitting(asking) if each not in reached_from):
            reached_from[given] = asking
            if given in owners:
                waiting.append(owners[given])
                continue
            seat: int | None = given
            while seat is not None:
                mover = reached_from[seat]
                seats[mover], seat = seat, seats.get(mover)
            return given
    return None
