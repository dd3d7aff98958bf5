"""Shards: writing one out, and merging a set of them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from steelyard.analysis.document import to_json
from steelyard.api.evaluate import with_warnings
from steelyard.api.gate import Gating
from steelyard.api.result import Result
from steelyard.api.run import read_options
from steelyard.config.home import Home
from steelyard.config.suite_file import SuiteLike, load_home
from steelyard.core.errors import SteelyardError
from steelyard.runner.shards import common_baseline, common_tools, latest_shards, merge_shards
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from steelyard.store.shards import Shard, read_shard, stored_shard, write_shard


def merge(names: Sequence[str] = (), *, suite: SuiteLike = ".", **baseline_options: Any) -> Result:
    """Store the shards as one run, and gate it. With no names, the store's latest set is taken. Nothing is called."""
    home, asked = load_home(suite), read_options(baseline_options)
    with Database(home.folder) as database:
        shards = [_find(database, home, name) for name in names] or latest_shards(database, home.name)
        held_to = common_baseline(shards, named=bool(asked.baseline or asked.baseline_ref))
        gating = Gating.open(home, asked.following(held_to, home.folder))
        run = merge_shards(database, home, shards, gating.held_to)
        return gating.conclude(database, with_warnings(run, common_tools(shards), database))


def export_shard(home: Home, run_id: str, file: TextIO) -> None:
    with Database(home.folder) as database:
        write_shard(file, to_json(Runs(database).document(run_id)), stored_shard(database, run_id))


def _find(database: Database, home: Home, name: str) -> Shard:
    if os.path.lexists(name):
        return read_shard(Path(name).absolute(), name)
    if not name.replace("-", "").isalnum():
        raise SteelyardError(f"there is no file {name}. Check that each shard's job wrote and uploaded its file.")
    return stored_shard(database, Runs(database).find(name, home.name))
