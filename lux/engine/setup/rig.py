"""The live parts of a campaign: its drivers, models, grader and optimisers. Making them spends nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from lux.core.errors import InputError, Location, Problems
from lux.core.hooks import Hook
from lux.drivers.driver import Driver, DriverSetting
from lux.engine.running.judging import GradedCheckpoints, GradingTools
from lux.engine.running.observer import Notices
from lux.engine.running.workspaces import Workspaces
from lux.engine.setup.fitting import check_fit
from lux.engine.setup.inputs import Inputs
from lux.grading.grader import Grader
from lux.ledger.prices import dearer_params
from lux.models.metered import Meter
from lux.models.model import Model
from lux.models.provider import Setting
from lux.search.workbench import Optimizer
from lux.spec.agent import AgentProfile
from lux.spec.cli_agents import CliProfile
from lux.spec.grader import JudgeProfile
from lux.spec.model import ModelSpec
from lux.spec.optimizer import DemosSpec, OptimizerSpec, ReflectiveSpec
from lux.spec.profile import ChatProfile, Profile

if TYPE_CHECKING:
    from lux.drivers.agent_driver import AgentDriver

_LEAST_PROPOSAL_TOKENS = 4096


@dataclass(frozen=True)
class Stage:
    """One optimiser in the campaign's list."""

    type: str
    optimizer: Optimizer
    proposer: Model | None
    where: Location


class Rig:
    def __init__(
        self,
        inputs: Inputs,
        notify: Notices,
        problems: Problems,
        assertion_places: Mapping[int, Location] | None = None,
        broken: frozenset[str] = frozenset(),
    ) -> None:
        """Faults go to `problems`. The campaign's `broken` keys were reported already, and are skipped."""
        self.inputs = inputs
        self.notify = notify
        self.drivers: dict[str, Driver] = {}
        self.agents: dict[str, AgentDriver] = {}
        """The drivers that have workspaces."""
        self.stages: list[Stage] = []
        self._models: dict[str, tuple[Model, Location]] = {}
        self._hook = cache(lambda name, depends_on: Hook(name, inputs.folder, depends_on))
        skip_judge = bool(inputs.scope and inputs.scope.skip_judge)
        self.grader = Grader(
            GradingTools(self._hook, self.judge, skip_judge, Workspaces(inputs, self._setting))
        )
        for name, profile in inputs.spec.profiles.items() if "profiles" not in broken else ():
            where = inputs.locate(("profiles", name, "function" if profile.driver == "python" else "model"))
            with problems.collect(where):
                self.drivers[name] = self._driver(name, profile)
        if "judge" not in broken:
            self._prepare_grading(problems, assertion_places or {})
        check_fit(inputs, self.drivers, assertion_places or {}, problems, notify)
        for index, spec in enumerate(inputs.spec.optimizer if not broken & {"optimizer", "profiles"} else ()):
            with problems.collect(where := inputs.locate(("optimizer", index))):
                self.stages.append(self._stage(spec, where))

    def _model(self, spec: ModelSpec, where: Location) -> Model:
        key = spec.model_dump_json()
        if key not in self._models:
            self._models[key] = Model(spec, Setting(self.inputs.folder, self.notify)), where
        return self._models[key][0]

    def _setting(self, name: str) -> DriverSetting:
        inputs = self.inputs
        return DriverSetting(
            profile=name,
            folder=inputs.folder,
            subject=inputs.subject,
            system_file=inputs.system_files.get(name, ""),
            notify=self.notify,
            model=partial(self._model, where=inputs.locate(("profiles", name, "model"))),
            hook=self._hook,
            checkpoints=GradedCheckpoints(self.grader),
        )

    def _driver(self, name: str, profile: Profile) -> Driver:
        driver: Driver = resolve_name(profile.builder)(profile, self._setting(name))
        if isinstance(profile, AgentProfile):
            from lux.drivers.agent_driver import AgentDriver

            if isinstance(driver, AgentDriver):
                self.agents[name] = driver
        return driver

    def judge(self, spec: ModelSpec | None) -> Model:
        judge = self.inputs.spec.judge
        if (chosen := spec or (judge.model if judge else None)) is None:
            raise InputError("A rubric needs a judge. Add `judge: {model: provider/name}` to the campaign.")
        return self._model(chosen, self.inputs.locate(("defaults", "assertions") if spec else ("judge",)))

    def _prepare_grading(self, problems: Problems, places: Mapping[int, Location]) -> None:
        found = len(problems.found)
        for assertion in self.inputs.assertions:
            with problems.collect(places.get(id(assertion))):
                self.grader.prepare(assertion)
        for case in self.inputs.cases if not found and not problems.found else ():
            with problems.collect(places.get(id(case.assertions[0]))):
                self.grader.check(case)

    def _stage(self, spec: OptimizerSpec, where: Location) -> Stage:
        if isinstance(spec, DemosSpec):
            from lux.search.demos.optimizer import DemosOptimizer

            return Stage(spec.type, DemosOptimizer(spec), None, where)
        from lux.search.reflective.optimizer import ReflectiveOptimizer

        return Stage(spec.type, ReflectiveOptimizer(spec), self._model(self._proposer(spec), where), where)

    def _proposer(self, spec: ReflectiveSpec) -> ModelSpec:
        if spec.function:
            return ModelSpec(provider="python", function=spec.function)
        if spec.model:
            return spec.model
        for profile in self.inputs.spec.profiles.values():
            if isinstance(profile, ChatProfile | JudgeProfile):
                # A limit that suits a one-word answer would cut off every proposal.
                limit = max(profile.model.max_output_tokens, _LEAST_PROPOSAL_TOKENS)
                return profile.model.model_copy(update={"max_output_tokens": limit})
        for profile in self.inputs.spec.profiles.values():
            if isinstance(profile, CliProfile):
                return profile.as_model()
        raise InputError("The `reflective` optimiser needs a proposer. Give it `model: provider/name`.")

    def meters(self) -> Iterator[tuple[Meter, Location]]:
        for model, where in self._models.values():
            yield model.meter, where
        for name, driver in self.drivers.items():
            if all(driver.meter is not model.meter for model, _ in self._models.values()):
                yield driver.meter, self.inputs.locate(("profiles", name))

    @property
    def models(self) -> list[tuple[Model, Location]]:
        return list(self._models.values())

    def check_prices(self, problems: Problems) -> None:
        """Refuse a dollar cap that has nothing to go by, and say where a cap can only be kept roughly."""
        budget = self.inputs.spec.budget
        for model, where in self.models:
            bounded = model.meter.tariff or model.meter.hook or model.meter.call_limit
            if budget.max_cost_usd is not None and not bounded:
                dearer = "".join(f" with `{name}` set" for name in dearer_params(model.spec)[:1])
                problems.add(
                    where,
                    f"`budget.max_cost_usd` cannot be kept: {model.spec.label} has no known price{dearer}. "
                    "Give the model `price: {input: …, output: …}`, in dollars for a million tokens.",
                )
        agents = [agent.meter for agent in self.agents.values()]
        for meter, _ in self.meters():
            for assumption in meter.tariff.assumptions if meter.tariff else ():
                self.notify(assumption)
            blind_cost = budget.max_cost_usd is not None and meter.call_limit is None
            if (
                meter.hook
                and (not meter.tariff or meter in agents)
                and (blind_cost or budget.max_tokens is not None)
            ):
                self.notify(
                    f"{meter.label} reports its use only after a call, so the budget cannot be enforced "
                    "exactly. Each call reserves the most seen so far, and only calls in flight can overrun."
                )

    def check_ready(self) -> None:
        """Refuse now whatever would stop the calls later, such as a missing key."""
        problems = Problems()
        self.check_prices(problems)
        for model, where in self.models:
            with problems.collect(where):
                model.check()
        for name, driver in self.drivers.items():
            with problems.collect(self.inputs.locate(("profiles", name, "sandbox"))):
                driver.check()
        problems.raise_any()

    async def close(self) -> None:
        for model, _ in self.models:
            await model.close()
