"""The API's side of a request: it checks it, asks the script for a reply, and bills both."""

import threading
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..catalog import Model, Usage
from ..errors import LabError
from . import rules, server_compaction, wire
from .blocks import digest
from .body import Body, BodyReader
from .cache import PromptCache
from .clock import VirtualClock
from .diagnostics import Diagnostics
from .exchange import Billed, Exchange
from .faults import CUTS, LASTING, REFUSALS, Faults
from .generation import Generation, generate
from .prompt import Prompt
from .refusal import Refusal
from .reply import Reply, Speed
from .request import Request, Script
from .scripts.summary import summarize
from .threads import Threads
from .tokens import count_tokens

KEPT_BODIES = 5_000


@dataclass
class Provider:
    script: Script
    faults: Faults
    speed: Speed
    clock: VirtualClock
    find_model: Callable[[str], Model]
    salt: str
    billed: list[Billed] = field(default_factory=list)
    bodies: deque[Body] = field(default_factory=lambda: deque(maxlen=KEPT_BODIES))
    lock: threading.Lock = field(default_factory=threading.Lock)  # for transports that have threads
    _reader: BodyReader = field(default_factory=BodyReader)
    _cache: PromptCache = field(default_factory=PromptCache)
    _diagnostics: Diagnostics = field(default_factory=Diagnostics)
    _threads: Threads = field(default_factory=Threads)
    _requests: int = 0
    _lasting_fault: str | None = None

    def count(self, content: bytes, api_version: str) -> int:
        return self._check(self._reader.read(content), api_version)[2].size

    def accept(self, content: bytes, api_version: str) -> Exchange:
        """Take a message request. Raises Refusal for an error response, and ConnectionError for none."""
        self._requests += 1
        self.bodies.append(self._reader.read(content))
        body, settings, prompt = self._check(self.bodies[-1], api_version)
        model, arrived = prompt.model, self.clock.now()
        max_tokens = rules.check_max_tokens(settings, model)
        if prompt.size > model.context:
            raise Refusal(f"prompt is too long: {prompt.size} tokens > {model.context} maximum")
        compacts = prompt.size >= server_compaction.trigger_tokens(settings, model) and max_tokens
        fault = self._apply_fault(self._lasting_fault or self.faults.of_request(self._requests), settings)
        request = Request(body, model, settings.effort_on(model), prompt.size)
        reply = self._ask(request, summarizing=request.summarizing) if max_tokens else Reply()
        fault = self._apply_fault(reply.fault, settings) or fault

        message_id = f"msg_{digest(self.salt, self._requests):014x}{digest(prompt.keys[-1], arrived):014x}"
        calls: list[Usage] = []
        summary = self._ask(request, summarizing=True).text if compacts else ""
        if summary:
            calls.append(
                self._cache.read(prompt, arrived)._replace(output_tokens=count_tokens(summary, model))
            )
            self._cache.write(prompt, arrived, arrived)
            prompt = Prompt(
                replace(body, messages=[server_compaction.summary_message(summary)]), settings, model
            )
        made = (
            generate(reply, prompt, settings, max_tokens) if max_tokens else Generation([], "max_tokens", 0)
        )
        calls.append(self._cache.read(prompt, arrived)._replace(output_tokens=made.tokens))
        bills = [Billed(message_id, model.id, usage, arrived) for usage in calls]

        def begin() -> None:
            self._cache.write(prompt, arrived, self.clock.now())
            self.billed += bills
            self._threads.hold(body, message)

        message = wire.message(message_id, prompt, settings, made, calls, summary)
        message["diagnostics"] = self._diagnostics.of(
            message_id, body, settings, prompt, calls[0].cache_read_tokens
        )
        return Exchange(
            self.clock, message, bills[-1], settings.stream, *self._timing(reply, calls), fault, begin
        )

    def _check(self, sent: Body, api_version: str) -> tuple[Body, rules.Settings, Prompt]:
        body = server_compaction.since_compaction(self._threads.whole(sent))
        settings = rules.read_settings(body.settings, api_version)
        model = self.find_model(self.faults.answers_as or settings.model)
        rules.check_settings(settings, model)
        rules.check_turns(body.messages, model)
        return body, settings, Prompt(body, settings, model)

    def _apply_fault(self, fault: str | None, settings: rules.Settings) -> str | None:
        """Fail now, or return a fault that is to cut the stream later."""
        if fault in LASTING:
            self._lasting_fault = fault
        if fault in REFUSALS:
            raise self.faults.refusal(fault)
        if fault == "unreachable" or (fault in CUTS and not settings.stream):
            raise ConnectionError("The connection failed before a response began")
        return fault

    def _ask(self, request: Request, *, summarizing: bool) -> Reply:
        answer = getattr(self.script, "summarize", summarize) if summarizing else self.script
        try:
            return Reply.of(answer(request))
        except Exception as error:
            # Raised through the SDK it would pass for a connection error, and be retried.
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if isinstance(error, LabError) else f" in {place.name}, line {place.lineno}"
            raise Refusal(f"The script failed{where}: {type(error).__name__}: {error}") from error

    def _timing(self, reply: Reply, calls: list[Usage]) -> tuple[float, float]:
        """Seconds until the response begins, and from then until it ends."""
        unread = sum(usage.context_tokens - usage.cache_read_tokens for usage in calls)
        wait = self.speed.latency_seconds + unread / self.speed.input_tokens_per_second
        if reply.seconds is None:
            return wait, sum(usage.output_tokens for usage in calls) / self.speed.output_tokens_per_second
        return min(wait, reply.seconds), max(0, reply.seconds - wait)
