"""Vectors for questions from the suite's embedding model."""

import json
from collections.abc import Sequence
from typing import Self

import numpy as np

from steelyard.checks.similarity import Similarity
from steelyard.config.check_list import CheckList
from steelyard.config.suite_file import LoadedSuite
from steelyard.core.calls import Call, keeping_ledger
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.logs.likeness import Vectors, ends_of, unit
from steelyard.providers.embeddings import Embeddings, local_vectors
from steelyard.providers.nli import find_weights
from steelyard.runner.session import Session
from steelyard.runner.tasks import wait_for

_IN_ONE_CALL = 100


class Embedder:
    def __init__(self, loaded: LoadedSuite, name: str) -> None:
        self._loaded = loaded
        self.name = name
        self.calls: list[Call] = []

    @classmethod
    def of(cls, loaded: LoadedSuite) -> Self | None:
        """Use the model of a `similarity` check, or else the one named `embedding`. None if there is neither."""
        checks = CheckList(loaded).shared
        names = [name for check in checks if isinstance(check, Similarity) for name in check.model_names()]
        name = next((name for name in [*names, "embedding"] if name in loaded.suite.models), None)
        return cls(loaded, name) if name else None

    def __call__(self, texts: Sequence[str]) -> Vectors:
        try:
            return unit(wait_for(self._vectors([ends_of(text).strip() or "?" for text in texts])))
        except (SampleError, SteelyardError) as error:
            fix = "With --no-model, questions are compared by their letters."
            raise SteelyardError(f"model '{self.name}' gave no embeddings: {error} {fix}") from None

    async def _vectors(self, texts: list[str]) -> Vectors:
        async with Session.of(self._loaded) as session:
            options = session.models.options(self.name)
            if options.provider == "local":
                revision = options.params.get("revision")
                weights = find_weights(
                    options.model, None if revision is None else str(revision), session.models.folder
                )
                return np.array(local_vectors(weights, texts), np.float32)
            if options.provider not in ("openai", "azure"):
                raise SteelyardError(f"`provider: {options.provider}` has none.")
            model, parts = session.models.get(self.name), []
            with keeping_ledger() as ledger:
                for start in range(0, len(texts), _IN_ONE_CALL):
                    try:
                        reply = await model.complete(Embeddings(texts[start : start + _IN_ONE_CALL]))
                    except SampleError as error:  # the session masks the secrets in this kind
                        raise SteelyardError(str(error)) from None
                    parts.append(np.array(json.loads(reply.text), np.float32))
            self.calls += ledger.calls
            return np.concatenate(parts)
