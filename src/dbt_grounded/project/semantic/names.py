"""Finds the definitions that a name such as `customer__email` stands for."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dbt_grounded.project.semantic.definitions import (
    Definition,
    Element,
    Metric,
    SemanticLayer,
    SemanticModel,
)

METRIC_TIME = "metric_time"


class Member(NamedTuple):
    """An element of a semantic model, or a metric's value."""

    owner: Definition
    name: str


class Names:
    def __init__(self, layer: SemanticLayer) -> None:
        self.models = {each.name.lower(): each for each in layer.semantic_models.values()}
        self.metrics = {each.name.lower(): each for each in layer.metrics.values()}
        self.measures = {
            measure.name.lower(): (model, measure)
            for model in self.models.values()
            for measure in model.measures or ()
        }
        self._holders: dict[str, list[SemanticModel]] = {}
        self._identified_by: dict[str, list[SemanticModel]] = {}
        self._times = {METRIC_TIME}
        for model in self.models.values():
            for element in (*(model.entities or ()), *(model.dimensions or ())):
                self._holders.setdefault(element.name.lower(), []).append(model)
                if (element.type or "").lower() == "time":
                    self._times.add(element.name.lower())
            keys = (each.name for each in model.entities or () if (each.type or "").lower() != "foreign")
            for key in filter(None, (model.primary_entity, *keys)):
                self._identified_by.setdefault(key.lower(), []).append(model)

    def members(self, text: str, metrics: Sequence[Metric]) -> list[Member]:
        """What `entity__entity__element__grain` means in a query for these metrics.

        Where the joins could lead to several semantic models, it is all of them. A name that nothing defines
        is looked for in the likeliest one, so that it is reported as an unknown column there.
        """
        *links, name = text.lower().split("__")
        if links and links[-1] in self._times and name not in self._holders:
            name = links.pop()
        timelines = self.timelines(metrics)
        if name == METRIC_TIME:
            return [Member(model, time) for model, time in timelines if time]
        holders = self._holders.get(name, [])
        likely = self._identified_by.get(links[-1], []) if links else [model for model, _ in timelines]
        ids = {model.unique_id for model in likely}
        found = [model for model in holders if model.unique_id in ids] or holders
        fallback = (*likely, *(model for model, _ in timelines), *self.models.values())
        return [Member(model, name) for model in found or fallback[:1]]

    def own_measures(self, model: SemanticModel) -> list[Element]:
        """dbt 2 also lists a measure for each simple metric, which answers for it."""

        def is_a_metric(name: str) -> bool:
            parameters = self.metrics[name].type_params if name in self.metrics else None
            return bool(parameters and parameters.metric_aggregation_params and not parameters.measure)

        return [each for each in model.measures or () if not is_a_metric(each.name.lower())]

    def defines(self, text: str) -> bool:
        return any(part in self._holders or part == METRIC_TIME for part in text.lower().split("__")[-2:])

    def timelines(self, metrics: Iterable[Metric]) -> list[tuple[SemanticModel, str]]:
        """Each semantic model that these metrics aggregate, with its dimension for `metric_time`."""
        found: list[tuple[SemanticModel, str | None]] = []
        queue = list(metrics)
        seen = {metric.name.lower() for metric in queue}
        for metric in queue:
            parameters = metric.type_params
            measures = (self.measures.get(each.name.lower()) for each in parameters.input_measures())
            found += ((model, measure.agg_time_dimension) for model, measure in filter(None, measures))
            own = parameters.metric_aggregation_params
            if own and (model := self.models.get(own.semantic_model.lower())):
                found.append((model, own.agg_time_dimension))
            inputs = {each.name.lower() for each in parameters.input_metrics()} & self.metrics.keys() - seen
            seen |= inputs
            queue += (self.metrics[name] for name in sorted(inputs))
        return [
            (model, time or (model.defaults and model.defaults.agg_time_dimension) or "")
            for model, time in found
        ]
