"""Run cases through langsmith's `aevaluate`: on this machine alone, or uploaded."""

import asyncio
import io
import json
import time
import uuid
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any

from langsmith import Client, aevaluate, traceable
from langsmith.evaluation import EvaluationResult, EvaluationResults
from langsmith.schemas import Example, Run
from langsmith.utils import LangSmithError, get_api_key
from rich.progress import Progress
from rich.text import Text

from hafiz.client import Failure
from hafiz.evaluation.statistics import Scores, total
from store_config.text import printable

_CLEAN_UP_SECONDS = 600

Json = dict[str, Any]
Case = tuple[Json, Json]
"""What is asked, and the reference that the outcome is scored against."""


@dataclass(frozen=True)
class Bench:
    """What all the experiments of one evaluation share."""

    name: str
    progress: Progress
    upload: bool = False
    concurrency: int = 4
    timeout: float = 300

    def __post_init__(self) -> None:
        if self.upload and not get_api_key(None):
            raise Failure("--upload needs LANGSMITH_API_KEY.")

    def say(self, message: str) -> None:
        """Print above the progress bars."""
        self.progress.console.print(Text(printable(message)), soft_wrap=True)

    async def clean_up(self, removal: Awaitable[object], otherwise: str) -> None:
        """A removal that fails must not cost the results, or hide the error that led here."""
        try:
            await asyncio.wait_for(removal, _CLEAN_UP_SECONDS)
        except Exception as error:
            self.say(f"{otherwise} Removing it failed: {str(error) or type(error).__name__}")

    async def run(
        self,
        title: str,
        cases: Sequence[Case],
        target: Callable[[Json], Awaitable[Json]],
        score: Callable[[Json, Json], Scores],
        *,
        on_failure: Json,
        metadata: Mapping[str, Any],
    ) -> list[Json]:
        """Return each case's outcome, in order, with its `seconds`.

        A target that raises or hangs yields `on_failure` with an `error`, which is scored like
        any other outcome. Left to langsmith, it would have no scores and raise the averages.
        """
        bar = self.progress.add_task(printable(title), total=len(cases))
        attempts: list[asyncio.Future[Json]] = []

        @traceable(name=f"hafiz eval: {title}", process_inputs=lambda call: call["inputs"])
        async def attempt(inputs: Json) -> Json:
            started = time.perf_counter()
            attempts.append(asyncio.ensure_future(target(inputs)))
            try:
                outcome = await asyncio.wait_for(attempts[-1], self.timeout)
            except TimeoutError:
                outcome = on_failure | {"error": f"No reply in {self.timeout:g} seconds."}
            except Exception as error:
                outcome = on_failure | {"error": str(error) or type(error).__name__}
            self.progress.advance(bar)
            return outcome | {"seconds": time.perf_counter() - started}

        def totals(runs: Sequence[Run], examples: Sequence[Example]) -> EvaluationResults:
            pairs = zip(examples, runs, strict=True)
            return _feedback([score(e.outputs or {}, run.outputs or {}) for e, run in pairs])

        def scores(run: Run, example: Example) -> EvaluationResults:
            return totals([run], [example])

        lost: list[Exception] = []
        with _contained(attempts):
            # Given `info`, a client does not ask LangSmith for it.
            info: Json | None = None if self.upload else {}
            client = Client(
                auto_batch_tracing=self.upload, info=info, tracing_error_callback=lost.append
            )
            examples = _examples(client if self.upload else None, self.name, cases)
            results = await aevaluate(
                attempt,
                data=examples,
                evaluators=[scores],
                summary_evaluators=[totals],
                experiment_prefix=f"{self.name} {title}",
                metadata=dict(metadata),
                max_concurrency=self.concurrency,
                client=client,
                upload_runs=self.upload,
                disable_evaluator_tracing=True,
            )
        if self.upload:
            note = f"Part of the upload was lost: {lost[0]}" if lost else "Uploaded"
            where = await results.get_comparison_url() or results.experiment_name
            self.say(f"{note}: {where}")
        outcomes = {row["example"].id: row["run"].outputs or {} async for row in results}
        return [outcomes[example.id] for example in examples]


@contextmanager
def _contained(attempts: Sequence[asyncio.Future[Json]]) -> Iterator[None]:
    """Hide langsmith's banner and bar, which would break --json, and stop what Ctrl-C leaves."""
    noise = io.StringIO()
    try:
        with redirect_stdout(noise), redirect_stderr(noise), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except LangSmithError as error:
        raise Failure(f"The upload to LangSmith failed: {error}") from None
    finally:
        for attempt in attempts:
            attempt.cancel()


def _feedback(scores: Sequence[Scores]) -> EvaluationResults:
    metrics = sorted({metric for each in scores for metric in each})
    results = [EvaluationResult(key=metric, score=total(scores, metric)) for metric in metrics]
    return {"results": [result for result in results if result.score is not None]}


def _examples(client: Client | None, name: str, cases: Sequence[Case]) -> list[Example]:
    """The same cases make the same dataset, so LangSmith shows their experiments side by side."""
    dataset_id = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(cases))
    if client:
        name = f"{name} {dataset_id.hex[:8]}"
        exists = client.has_dataset(dataset_name=name)
        dataset = client.read_dataset(dataset_name=name) if exists else client.create_dataset(name)
        dataset_id = dataset.id
    examples = [
        Example(id=uuid.uuid5(dataset_id, str(n)), dataset_id=dataset_id, inputs=i, outputs=o)
        for n, (i, o) in enumerate(cases)
    ]
    if client:
        stored = {example.id for example in client.list_examples(dataset_id=dataset_id)}
        fields = {"id", "inputs", "outputs"}
        if new := [e.model_dump(include=fields) for e in examples if e.id not in stored]:
            client.create_examples(dataset_id=dataset_id, examples=new)
    return examples
