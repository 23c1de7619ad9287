"""One accepted request, played out on the clock."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

import msgspec

from ..catalog import Usage
from . import wire
from .blocks import Json
from .clock import VirtualClock
from .refusal import Refusal


@dataclass(slots=True)
class Billed:
    """A model call whose response began. One that was `cut` is billed for the output made until then."""

    message_id: str
    model: str
    usage: Usage
    time: float  # when it arrived, in seconds since 1970
    cut: bool = False


@dataclass(slots=True)
class Exchange:
    clock: VirtualClock
    message: Json
    bill: Billed
    streamed: bool
    wait_seconds: float  # until the response begins
    reply_seconds: float  # from then until it ends
    fault: str | None
    on_begin: Callable[[], None]

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        """The response's body. Raises ConnectionResetError where the connection breaks."""
        await self.clock.sleep(self.wait_seconds)
        whole, began = self.bill.usage, self.clock.now()
        self.bill.cut = True  # until the reply is complete
        self.on_begin()
        try:
            if self.streamed:
                yield wire.opening_event(self.message)
            if self.reply_seconds:
                await self.clock.sleep(self.reply_seconds / 2 if self.fault else self.reply_seconds)
            self.bill.cut = self.fault is not None
        finally:
            if self.bill.cut:
                share = min(1, (self.clock.now() - began) / self.reply_seconds) if self.reply_seconds else 1
                self.bill.usage = whole._replace(output_tokens=round(share * whole.output_tokens))
        if not self.streamed:
            yield msgspec.json.encode(self.message)
            return
        events = wire.content_events(self.message)
        yield b"".join(
            events[: len(events) // 2 + 1] if self.fault else events + wire.closing_events(self.message)
        )
        if self.fault == "stream_error":
            yield wire.event(Refusal("Overloaded", 529).body)
        elif self.fault == "reset":
            raise ConnectionResetError("Connection reset by peer")
