import asyncio
import gc

import pytest
from langsmith.utils import get_env_var

from hafiz.cli.common import progress_bars
from hafiz.client import Failure
from hafiz.evaluation.experiment import Bench
from tests.support.langsmith_mock import LangSmithMock

CASES = [({"n": n}, {"double": 2 * n}) for n in range(5)]


@pytest.fixture
def langsmith(monkeypatch):
    with LangSmithMock() as mock:
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        get_env_var.cache_clear()
        yield mock
        gc.collect()  # Ends the clients' threads while the mock still answers
    get_env_var.cache_clear()


async def double(inputs):
    if inputs["n"] == 3:
        raise RuntimeError("Three is broken.")
    await asyncio.sleep(0.05 * (5 - inputs["n"]))  # So that they finish out of order
    return {"double": 2 * inputs["n"]}


async def run(target=double, title="linear", **options):
    return await Bench("demo", progress_bars(), **options).run(
        title,
        CASES,
        target,
        lambda reference, outcome: {"right": (reference["double"] == outcome["double"], 1)},
        on_failure={"double": None},
        metadata={"mode": title},
    )


@pytest.mark.parametrize("env", [{}, {"LANGSMITH_TRACING": "true"}, {"LANGSMITH_API_KEY": ""}])
async def test_by_default_nothing_is_sent_or_printed(langsmith, monkeypatch, capsys, env):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    outcomes = await run()
    assert [outcome["double"] for outcome in outcomes] == [0, 2, 4, None, 8]
    assert outcomes[3]["error"] == "Three is broken."
    assert langsmith.requests == []
    assert capsys.readouterr() == ("", "")


async def test_a_run_that_hangs_is_a_failure(langsmith):
    outcomes = await run(lambda inputs: asyncio.Event().wait(), timeout=0.01)
    assert [outcome["error"] for outcome in outcomes] == ["No reply in 0.01 seconds."] * 5


async def test_an_interrupted_experiment_leaves_no_run_going(langsmith):
    started = asyncio.Queue()

    async def hang(inputs):
        started.put_nowait(asyncio.current_task())
        await asyncio.Event().wait()

    experiment = asyncio.create_task(run(hang, concurrency=2))
    runs = [await started.get(), await started.get()]
    experiment.cancel()
    _, pending = await asyncio.wait([experiment, *runs], timeout=30)
    assert not pending
    assert started.empty()


async def test_uploads_are_experiments_on_one_dataset_with_failures_scored(langsmith, capsys):
    await run(upload=True)
    await run(upload=True, title="agentic")
    [dataset], sessions = langsmith.all("datasets"), langsmith.all("sessions")
    assert [example["inputs"] for example in langsmith.all("examples")] == [c[0] for c in CASES]
    assert [s["reference_dataset_id"] for s in sessions] == [dataset["id"]] * 2
    assert [s["extra"]["metadata"]["mode"] for s in sessions] == ["linear", "agentic"]
    runs = [run for run in langsmith.all("runs") if run["name"] == "hafiz eval: linear"]
    assert {run["reference_example_id"] for run in runs} == langsmith.stored["examples"].keys()
    by_run = {each.get("run_id"): each["score"] for each in langsmith.all("feedback")}
    assert {r["inputs"]["n"]: by_run[r["id"]] for r in runs} == {0: 1, 1: 1, 2: 1, 3: 0, 4: 1}
    assert by_run[None] == 0.8
    assert f"datasets/{dataset['id']}/compare" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("key", "message"), [("", "needs LANGSMITH_API_KEY"), ("bad", "Invalid token")]
)
async def test_an_upload_without_a_valid_key_says_so(langsmith, monkeypatch, key, message):
    monkeypatch.setenv("LANGSMITH_API_KEY", key)
    with pytest.raises(Failure, match=message):
        await run(upload=True)
