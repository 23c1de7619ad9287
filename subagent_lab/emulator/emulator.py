"""The emulator as its users see it."""

import datetime as dt
from dataclasses import replace
from typing import TYPE_CHECKING

from ..catalog import Catalog, Day, Model, Prices
from ..errors import LabError, unknown
from .blocks import Json
from .clock import VirtualClock
from .exchange import Billed, Exchange
from .faults import Faults
from .provider import Provider
from .refusal import Refusal
from .reply import Speed
from .request import Script
from .scripts.reader import Reader

if TYPE_CHECKING:
    from anthropic import Anthropic, AsyncAnthropic


class Emulator:
    """The Messages API in this process, on a virtual clock that starts on the price date.

    `script` plays the model: a function, or "reader". Without one, every reply is "Done.".
    `salt` goes into message ids, so give each run its own.
    `any_model` serves models that the catalog lacks, which are otherwise a 404.

    `client()` and `sync_client()` give SDK clients that open no socket. They serve plain and streamed
    messages, threads and `count_tokens`, and refuse what the API would refuse. There are no server tools,
    batches, files or structured output. Of server-side context management, there is only compaction at a
    threshold and the setting that keeps all thinking. Retired models are still served, and one run is played
    at a time. `billed` lists every billed call, `bodies` the latest 5,000 requests, and
    `clock.advance(seconds)` moves the time.

    The emulator answers a compaction call itself, with a summary of 8% of the context and at most 4,000
    tokens, unless the script has a `summarize` attribute. A script's `assumes` attribute is shown with the
    results.

    Under "reader", each agent lists the folder, reads the README, and then reads up to 20 files that its
    subtask names, 500 lines of each. The main agent first reads those that the prompt names. Put a name with
    spaces in quotes.
    """

    def __init__(
        self,
        script: Script | str | None = None,
        *,
        faults: Faults | None = None,
        speed: Speed | None = None,
        pace: float | None = None,
        prices: Prices = None,
        prices_on: Day = None,
        salt: str | int = "",
        any_model: bool = False,
    ) -> None:
        if not isinstance(faults, Faults | None) or not isinstance(speed, Speed | None):
            raise LabError("faults takes a Faults(...), and speed a Speed(...).")
        self.catalog = Catalog.of(prices)
        self.prices_on = self.catalog.day(prices_on)
        self.any_model = any_model
        self.clock = VirtualClock(dt.datetime.combine(self.prices_on, dt.time(), dt.UTC).timestamp(), pace)
        faults = faults or Faults()
        if faults.answers_as:
            faults = replace(faults, answers_as=self.catalog.require(faults.answers_as).id)
        self._provider = Provider(
            _script(script), faults, speed or Speed(), self.clock, self._model, str(salt)
        )

    def client(self) -> "AsyncAnthropic":
        """An SDK client that reaches this emulator and nothing else. It does not retry."""
        from .transport import connect  # the SDK takes a second to import

        return connect(self._provider, self)

    def sync_client(self) -> "Anthropic":
        """Like `client`, for synchronous code. Requests from several threads are answered one at a time."""
        from .transport import connect_sync

        return connect_sync(self._provider, self)

    @staticmethod
    def behind(client: object) -> "Emulator | None":
        """The emulator that answers a client, or None if the client is live."""
        emulator = getattr(client, "emulator", None)
        return emulator if isinstance(emulator, Emulator) else None

    @property
    def script(self) -> Script:
        return self._provider.script

    @property
    def assumes(self) -> str:
        return str(getattr(self.script, "assumes", ""))

    @property
    def billed(self) -> list[Billed]:
        return self._provider.billed

    @property
    def bodies(self) -> list[Json]:
        """The latest 5,000 message requests as sent, failed ones included."""
        return [body.as_sent() for body in self._provider.bodies]

    def accept(self, body: bytes, api_version: str) -> Exchange:
        """Take a message request from a transport."""
        return self._provider.accept(body, api_version)

    def count(self, body: bytes, api_version: str) -> int:
        """Take a count_tokens request from a transport."""
        return self._provider.count(body, api_version)

    def __repr__(self) -> str:
        return f"<Emulator: {len(self.billed)} requests billed in {self.clock.elapsed:,.1f} virtual seconds>"

    def _model(self, name: str) -> Model:
        model = self.catalog.find(name, self.prices_on)
        if model and model.id not in self.catalog.models and not self.any_model:
            raise Refusal(f"model: {name}. The emulator has Anthropic's cache rules only.", 404)
        # The catalog also knows short names such as "sonnet", which the API does not.
        if model and (name == model.id or ("claude-" in name and not name.endswith("]"))):
            return model
        if self.any_model:
            return Model(name, input=0, output=0, read=0, cache=self.catalog.caches["anthropic"])
        raise Refusal(f"model: {name}", 404)


def _script(given: Script | str | None) -> Script:
    if given is None:
        return lambda request: "Done."
    if callable(given):
        return given
    if not isinstance(given, str):
        raise LabError(f"A script is a function of the request, not {given!r:.60}.")
    if given.lower() != "reader":
        raise unknown("script", given, ["reader"])
    return Reader()
