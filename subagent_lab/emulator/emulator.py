"""The provider: it checks each request, asks the script for a reply, and bills both."""

import datetime as dt
import traceback
from collections import deque
from typing import TYPE_CHECKING

from ..catalog import Catalog, Day, Model, Prices, Usage
from ..errors import LabError
from . import rules, wire
from .blocks import Json, digest
from .body import Body, BodyReader
from .cache import PromptCache
from .clock import VirtualClock
from .exchange import Billed, Exchange
from .faults import CUTS, REFUSALS, Faults
from .generation import Generation, generate
from .prompt import Prompt
from .refusal import Refusal
from .reply import Reply, Script, Speed
from .request import Request
from .summary import summarize

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic

__all__ = ["Billed", "Emulator"]

KEPT_BODIES = 5_000


class Emulator:
    """The Messages API in this process, on a virtual clock that starts on the price date.

    `script` plays the model; without one, every reply is "Done.". `salt` goes into message ids, so give
    each run its own. `any_model` serves models that the catalog lacks, which are otherwise a 404.
    """

    def __init__(
        self,
        script: Script | None = None,
        *,
        faults: Faults | None = None,
        speed: Speed | None = None,
        pace: float | None = None,
        prices: Prices = None,
        prices_on: Day = None,
        salt: str | int = "",
        any_model: bool = False,
    ) -> None:
        if script is not None and not callable(script):
            raise LabError(f"A script is a function of the request, not {script!r:.60}.")
        if pace is not None and not pace > 0:
            raise LabError(f"pace is virtual seconds per real second, and must be above 0, not {pace!r}.")
        self.script = script
        self.faults = faults or Faults()
        self.speed = speed or Speed()
        self.catalog = Catalog.of(prices)
        self.prices_on = self.catalog.day(prices_on)
        self.salt = salt
        self.any_model = any_model
        self.clock = VirtualClock(dt.datetime.combine(self.prices_on, dt.time(), dt.UTC).timestamp(), pace)
        self.billed: list[Billed] = []
        self._bodies: deque[Body] = deque(maxlen=KEPT_BODIES)
        self._reader = BodyReader()
        self._cache = PromptCache()
        self._requests = 0
        self._capped = False

    def client(self) -> "AsyncAnthropic":
        """An SDK client that reaches this emulator and nothing else. It does not retry."""
        from .transport import connect  # the SDK takes a second to import

        return connect(self)

    @staticmethod
    def behind(client: object) -> "Emulator | None":
        """The emulator that answers a client, or None if the client is live."""
        emulator = getattr(getattr(client, "_client", None), "emulator", None)
        return emulator if isinstance(emulator, Emulator) else None

    @property
    def assumes(self) -> str:
        return str(getattr(self.script, "assumes", ""))

    @property
    def bodies(self) -> list[Json]:
        """The latest 5,000 message requests as sent, failed ones included."""
        return [body.as_sent() for body in self._bodies]

    def __repr__(self) -> str:
        return f"<Emulator: {len(self.billed)} requests billed in {self.clock.elapsed:,.1f} virtual seconds>"

    def count(self, content: bytes, api_version: str) -> int:
        """Answer count_tokens."""
        return self._prompt(self._reader.read(content), api_version)[1].size

    def accept(self, content: bytes, api_version: str) -> Exchange:
        """Take a message request. Raises Refusal for an error response, and ConnectionError for none."""
        self._requests += 1
        body = self._reader.read(content)
        self._bodies.append(body)
        settings, prompt = self._prompt(body, api_version)
        model, arrived = prompt.model, self.clock.now()
        max_tokens = rules.check_max_tokens(settings, model)
        if prompt.size > model.context:
            raise Refusal(f"prompt is too long: {prompt.size} tokens > {model.context} maximum")
        fault = self._strike(
            "spend_cap" if self._capped else self.faults.of_request(self._requests), settings
        )
        reply, made = Reply(), Generation([], "max_tokens", 0)
        if max_tokens:
            reply = self._ask(Request(body, model, settings.effort_on(model), prompt.size))
            fault = self._strike(reply.fault, settings) or fault
            made = generate(reply, prompt, settings, max_tokens)
        usage = self._cache.read(prompt, arrived)._replace(output_tokens=made.tokens)
        message_id = f"msg_{digest(self.salt, self._requests):014x}{digest(prompt.keys[-1], arrived):014x}"
        bill = Billed(message_id, model.id, usage, arrived)

        def begin() -> None:
            self._cache.write(prompt, arrived)
            self.billed.append(bill)

        message = _message(bill, made, settings, prompt)
        return Exchange(self.clock, message, bill, settings.stream, *self._timing(reply, usage), fault, begin)

    def _prompt(self, body: Body, api_version: str) -> tuple[rules.Settings, Prompt]:
        settings = rules.read_settings(body.settings, api_version)
        model = self._model(settings.model)
        rules.check_settings(settings, model)
        rules.check_turns(body.messages, model)
        return settings, Prompt(body, settings, model)

    def _model(self, name: str) -> Model:
        model = self.catalog.find(name, self.prices_on)
        # The catalog also knows short names such as "sonnet", which the API does not.
        if model and (name == model.id or ("claude-" in name and not name.endswith("]"))):
            return model
        if self.any_model:
            return Model(name, input=0, output=0, read=0)
        raise Refusal(f"model: {name}", 404)

    def _strike(self, fault: str | None, settings: rules.Settings) -> str | None:
        """Fail now, or return a fault that is to cut the stream later."""
        self._capped |= fault == "spend_cap"
        if fault in REFUSALS:
            raise self.faults.refusal(fault)
        if fault == "unreachable" or (fault in CUTS and not settings.stream):
            raise ConnectionError("The connection failed before a response began")
        return fault

    def _ask(self, request: Request) -> Reply:
        answer = getattr(self.script, "summarize", summarize) if request.summarizing else self.script
        try:
            return Reply.of(answer(request)) if answer else Reply("Done.")
        except Exception as error:
            # Raised through the SDK it would pass for a connection error, and be retried.
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if isinstance(error, LabError) else f" in {place.name}, line {place.lineno}"
            raise Refusal(f"The script failed{where}: {type(error).__name__}: {error}") from error

    def _timing(self, reply: Reply, usage: Usage) -> tuple[float, float]:
        unread = usage.context_tokens - usage.cache_read_tokens
        wait = self.speed.latency_seconds + unread / self.speed.input_tokens_per_second
        if reply.seconds is None:
            return wait, usage.output_tokens / self.speed.output_tokens_per_second
        return min(wait, reply.seconds), max(0, reply.seconds - wait)


def _message(bill: Billed, made: Generation, settings: rules.Settings, prompt: Prompt) -> Json:
    usage = wire.usage_fields(bill.usage) | {
        "output_tokens_details": {"thinking_tokens": made.thinking_tokens},
        "service_tier": "standard",
        "speed": settings.speed or "standard",
        "inference_geo": settings.inference_geo or "global",
    }
    return {
        "id": bill.message_id,
        "type": "message",
        "role": "assistant",
        "model": bill.model,
        "content": made.content,
        "stop_reason": made.stop_reason,
        "stop_sequence": made.stop_sequence,
        "usage": usage,
        **({"input_transformations": prompt.dropped} if prompt.dropped else {}),
    }
