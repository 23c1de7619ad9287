"""The rates to reserve at. A gateway may answer with another model than the one that was asked for."""

import datetime as dt
from collections.abc import Iterable
from functools import cache

from ...catalog import Rates
from ..budget import Quote
from ..recorder import Recorder
from .request import Request
from .response import Response


class Pricing:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._catalog = recorder, recorder.catalog
        self._rates = cache(self._catalog.rates)  # every request asks for the same few
        self._answered: dict[str, set[tuple[str, str]]] = {}  # for a model asked for: each model and speed

    def quote(self, request: Request) -> Quote:
        """The most expensive of the model asked for and those that have answered for it."""
        asked = request.choice.model
        rates = self._highest(request, [(asked, ""), *self._answered.get(asked, ())])
        if asked in self._answered or rates is None:
            return Quote(rates)
        today = dt.date.today()
        on_sale = [(name, "") for name, model in self._catalog.models.items() if not model.is_retired(today)]
        return Quote(rates, self._highest(request, [(asked, ""), *on_sale]))

    def learn(self, request: Request, response: Response) -> None:
        asked, speed = request.choice.model, str(response.reported.get("speed") or "")
        answered = self._answered.setdefault(asked, set())
        for call in response.billed_calls:
            if call.purpose == "side" or (call.model or asked, speed) in answered:
                continue
            answered.add((call.model or asked, speed))
            wanted, got = self._catalog.resolve(asked), self._catalog.resolve(call.model or asked)
            if got != wanted:
                is_priced = self._catalog.find(got) is not None
                priced = "The run is priced by what answered." if is_priced else "That model has no price."
                self._recorder.note(f"The server answered as {got:.80} when asked for {wanted}. {priced}")

    def cost_as_asked(self, request: Request, response: Response) -> float:
        """What the budget counts for a reply under a name that has no price."""
        rates = self._rates(request.choice.model, self._recorder.price_day(), geo=request.geo)
        return float(sum(rates.cost(call.usage) for call in response.billed_calls)) if rates else 0.0

    def _highest(self, request: Request, models: Iterable[tuple[str, str]]) -> Rates | None:
        # An account may be set to US-only inference, which shows only in the response.
        day, geo = self._recorder.price_day(), request.geo or "us"
        choices = {self._rates(model, day, speed=speed, geo=geo) for model, speed in models}
        usage = request.worst_case_usage._replace(output_tokens=request.max_tokens)
        return max(filter(None, choices), key=lambda rates: (rates.cost(usage), rates), default=None)
