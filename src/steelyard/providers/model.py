"""A suite's models, as systems and judges use them: limited, retried, priced, cached and noted in the ledger."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from steelyard.config.models import ModelOptions
from steelyard.core.calls import Call, current_ledger, may_batch, names_model
from steelyard.core.errors import SampleError, SteelyardError, suggest
from steelyard.core.hashes import digest
from steelyard.core.protocols import NOTE, Cache, Provider, Reply, Request
from steelyard.formats.parts import Tokens
from steelyard.providers.cost import Prices, at_price, estimated_call, is_mispriced
from steelyard.providers.embeddings import Cosines
from steelyard.providers.endpoints import PROVIDERS
from steelyard.providers.limits import Limiter, Retrier
from steelyard.providers.own import Echo, OwnModel
from steelyard.providers.prompt_cache import Openings
from steelyard.providers.replies import ModelReply
from steelyard.providers.served import ServedModel
from steelyard.providers.user_code import load_function

if TYPE_CHECKING:
    from steelyard.providers.batches import Batcher
    from steelyard.store.database import Database

T = TypeVar("T")


def model_source(options: ModelOptions) -> list[str | None]:
    """Names what answers, whatever it is asked."""
    return [options.provider, options.model, options.base_url]


def _price_of(options: ModelOptions) -> Prices | None:
    return Prices(*options.price.rates()) if options.price else None


class Model:
    def __init__(self, options: ModelOptions, source: ServedModel | OwnModel, cache: Cache | None) -> None:
        self.options = options
        self.price = _price_of(options)
        """The suite's own, if it gives one."""
        self._source = source
        self._cache = cache and cache.of(model_source(options))
        limiter = Limiter(options.concurrency, options.requests_per_minute)
        self._retrier = Retrier(limiter, retries=options.retries, timeout=options.timeout)
        self._stopped: SteelyardError | None = None
        self._last_to_answer: str | None = None
        self._batcher: Batcher | None = None
        self._openings = Openings() if options.provider == "anthropic" else None

    def use_batches(self, name: str, database: "Database", run_id: str) -> "Batcher":
        """From now on, the calls that are made under `batching` join batches, whose ids are kept in the database."""
        from steelyard.providers.batches import Batcher
        from steelyard.store.batches import StoredBatches

        assert isinstance(self._source, ServedModel)
        stored = StoredBatches(database, run_id, digest([name, self.cache_identity()]))
        self._batcher = Batcher(name, self.options, self._source, stored, self.cost_of)
        return self._batcher

    @property
    def this_run_only(self) -> bool:
        """Whether `cache_identity` says too little for a reply to be replayed in another run."""
        return not self._source.lasting

    def cache_identity(self) -> dict[str, Any]:
        """All about the model that could change a reply. It holds no key."""
        return self.options.identity() | self._source.identity()

    @cached_property
    def _keys(self) -> tuple[dict[str, Any], str]:
        """The identity in each reply's key, and the key of the note on which model answered last."""
        identity = self.cache_identity()
        return identity, NOTE + digest(["answered by", identity])

    def check_ready(self) -> None:
        """Raise SteelyardError if no call could succeed, as far as that can be told without making one."""
        self._source.check_ready()

    def price_is_known(self) -> bool:
        return self.prices(None) is not None

    def cost_of(self, tokens: Tokens) -> float | None:
        prices = self.prices(None)
        return prices.cost(tokens) if prices else None

    @property
    def key_source(self) -> str | None:
        return self._source.key_source if isinstance(self._source, ServedModel) else None

    async def complete(self, request: Request | Cosines, *, timeout: float | None = None) -> Reply:
        """Raises SampleError where this call failed, and SteelyardError where every call would."""
        reply, _ = await self._call(request, timeout)
        return reply

    async def ask(self, request: Request | Cosines, read: Callable[[str], T], *, opening: str | None = None) -> T:
        """The reply's text as `read` understands it, through the cache. What `read` refuses is not kept.

        `opening` is the start of a judge's question that is the same whatever is judged.
        """
        if self._cache is None:
            return read((await self._call(request, opening=opening))[0].text)
        ledger, key, (_, latest_key) = current_ledger(), self._key(request), self._keys
        # Once another model has answered to this name, the replies of the one before it are not replayed.
        if (kept := self._cache.get(key)) and self._cache.get(latest_key) in (None, kept["call"]["model"]):
            call = Call.from_json(kept["call"], replayed=True)
            with suppress(SampleError):  # a stricter reader than the one that kept it: ask again
                if not is_mispriced(call, self.price):
                    value = read(kept["text"])
                    ledger.calls.append(at_price(call, self.price))
                    return value
        reply, call = await self._call(request, opening=opening)
        value = read(reply.text)
        if call.model and call.model != self._last_to_answer:
            self._last_to_answer = call.model
            self._cache.put(latest_key, call.model, this_run_only=self.this_run_only)
        kept = {"text": reply.text, "call": call.to_json()}
        self._cache.put(key, kept, this_run_only=self.this_run_only)
        return value

    async def aclose(self) -> None:
        await self._source.aclose()

    def _key(self, request: Request | Cosines) -> str:
        """Names this request for the case and the repeat in hand."""
        ledger = current_ledger()
        asked = {name: value for name, value in vars(request).items() if value is not None or name != "tools"}
        return digest(["reply", self._keys[0], asked, ledger.case_id, ledger.repeat])

    async def _call(
        self, request: Request | Cosines, timeout: float | None = None, opening: str | None = None
    ) -> tuple[Reply, Call]:
        self._refuse_if_stopped()
        self._source.open()  # loading libraries and certificates is no part of a call's time
        sent, batched = request, None
        if isinstance(sent, Request):
            if self._openings and opening is not None:
                sent = self._openings.marked(sent, opening)
            if self._batcher and may_batch():
                batched = await self._batcher.answer(self._key(request), sent)
        if batched:
            (answer, retries), latency = batched, None  # the wait for a batch says nothing of the model's speed
        else:
            success = await self._retrier.call(lambda: self._attempt(sent), timeout)
            answer, retries, latency = success.value, success.retries, success.latency
        tokens = answer.tokens
        call = at_price(estimated_call(answer.model, tokens, self._list_prices(answer.model), answer.cost), self.price)
        call = replace(call, latency=latency, retries=retries, notes=answer.notes, batched=bool(batched))
        current_ledger().calls.append(call)
        if answer.fault:
            raise SampleError(answer.fault, answer.raw)
        reply = Reply(
            text=answer.text,
            model=answer.model,
            input_tokens=tokens.input,
            cached_tokens=tokens.cached,
            output_tokens=tokens.output,
            cost=call.cost,
            actions=answer.actions,
        )
        return reply, call

    async def _attempt(self, request: Request | Cosines) -> ModelReply:
        self._refuse_if_stopped()
        try:
            if isinstance(request, Cosines):
                assert isinstance(self._source, ServedModel)
                return await self._source.embed(request)
            return await self._source.answer(request)
        except SteelyardError as error:
            self._stopped = error
            raise

    def _refuse_if_stopped(self) -> None:
        if self._stopped:
            raise SteelyardError(str(self._stopped))

    def prices(self, answered: str | None) -> Prices | None:
        return self.price or self._list_prices(answered)

    def _list_prices(self, answered: str | None) -> Prices | None:
        """The model that answered comes first: the one asked for may be an alias or a deployment's name."""
        return (self._source.prices(answered) if answered else None) or self._source.prices(self.options.model)


class Models:
    """The models of one run, by their names in the suite. `env` is the environment with the suite's .env."""

    def __init__(
        self,
        options: Mapping[str, ModelOptions | Provider],
        *,
        env: Mapping[str, str],
        folder: Path,
        cache: Cache | None,
    ) -> None:
        self._given = options
        self._env = env
        self.folder = folder
        self.cache = cache
        self._models: dict[str, Model] = {}

    def options(self, name: str) -> ModelOptions:
        """For a Provider that was given in code, options that describe it."""
        if name not in self._given:
            raise SteelyardError(f"there is no model '{name}' under `models`. {suggest(name, self._given)}")
        given = self._given[name]
        if isinstance(given, ModelOptions):
            return given
        kind, version = type(given), getattr(given, "version", None)
        params: dict[str, Any] = {} if version is None else {"version": str(version)}
        return ModelOptions.model_construct(
            provider=f"{kind.__module__}:{kind.__qualname__}", model=kind.__name__, params=params
        )

    def get(self, name: str) -> Model:
        if name not in self._models:
            options = self.options(name)
            self._models[name] = Model(options, self._source(name, options), self.cache)
        return self._models[name]

    def price_for(self, call: Call) -> Prices | None:
        """The suite's price for a call that the user's own code made, found by the model that its reply names."""
        priced = (given for given in self._given.values() if isinstance(given, ModelOptions) and given.price)
        named = [given for given in priced if call.model and names_model(given.model, call.model)]
        return _price_of(min(named, key=lambda given: given.model != call.model)) if named else None

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.aclose()

    def _source(self, name: str, options: ModelOptions) -> ServedModel | OwnModel:
        if (given := self._given[name]) is not options:
            return OwnModel(name, lambda: given, borrowed=True)
        if options.provider in PROVIDERS:
            return ServedModel(name, options, self._env, self.folder)
        if options.provider == "echo":
            return OwnModel(name, Echo)
        if options.provider == "local":
            raise SteelyardError(
                f"model '{name}' has `provider: local`, which can check grounding but cannot chat; "
                "for a chat model on this machine, write `provider: openai` with its server's `base_url`"
            )
        return OwnModel(name, lambda: load_function(options.provider, self.folder)(options))
