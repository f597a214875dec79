"""Evaluate the `rag` graph: ingest into a collection of our own, ask, and clean up."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from hafiz.client import Connection, Failure
from hafiz.evaluation import threshold
from hafiz.evaluation.corpus import ingest
from hafiz.evaluation.experiment import Bench, Json
from hafiz.evaluation.folder import Plan
from hafiz.evaluation.metrics import score_reply
from hafiz.evaluation.questions import Question
from hafiz.evaluation.summary import compare_modes, summarise

_FAILED: Json = {
    "status": "failed",
    "answer": "",
    "passages": [],
    "citations": [],
    "confidence": 0.0,
    "rewrites": None,
    "llm_calls": None,
    "tokens": None,
}


async def evaluate_documents(
    server: Connection, bench: Bench, plan: Plan, modes: Sequence[str], model: str | None
) -> dict[str, Json]:
    """Each mode's results. The first mode is the baseline for the others."""
    collection = f"eval-{uuid.uuid4().hex[:12]}"
    server = replace(server, metadata={"evaluation": bench.name})
    # Fails before there is anything to clean up, if this caller may not change collections.
    await server.run("ingest", {"keep": []}, collection=collection)
    results = {}
    try:
        setup = await _ingest(server, bench, plan, collection)
        default_model = await _warm_up(server, plan.to_report[0], collection)
        setup["model"] = model or default_model
        for mode in modes:
            context: Json = {"collection": collection, "mode": mode, "model": model}
            if plan.to_fit:
                ungated = context | {"min_confidence": 0}
                replies = await _ask(server, bench, f"{mode}, fitting", plan.to_fit, ungated)
                if failed := sum("error" in reply for reply in replies):
                    bench.say(f"{failed} of the {len(replies)} runs to fit on failed.")
                context["min_confidence"] = threshold.fit(plan.to_fit, replies)
            replies = await _ask(server, bench, mode, plan.to_report, context)
            fitted = context.get("min_confidence")
            results[mode] = summarise(plan.to_report, replies, threshold=fitted, setup=setup)
    finally:
        await bench.clean_up(
            server.run("ingest", {"keep": []}, collection=collection),
            f"The collection {collection} may be left on the server.",
        )
    return compare_modes(results, plan.seed)


async def _ingest(server: Connection, bench: Bench, plan: Plan, collection: str) -> Json:
    bench.say(f"Using the temporary collection {collection}.")
    bar = bench.progress.add_task("ingesting", total=None)
    report = await ingest(
        server,
        [plan.corpus],
        collection=collection,
        exclude={*plan.not_documents, *plan.left_out},
        progress=lambda done, total: bench.progress.update(bar, completed=done, total=total),
    )
    for skipped in report.skipped:
        bench.say(f"Skipped {skipped['source']}: {skipped['reason']}")
    if not report.stored:
        raise Failure(f"No document in {plan.corpus} could be read.")
    return {
        "documents": len(report.stored),
        "skipped": report.skipped,
        "left_out": plan.left_out,
        "fitted_on": len(plan.to_fit),
        "seed": plan.seed,
    }


async def _warm_up(server: Connection, question: Question, collection: str) -> str | None:
    """Load the reranker and the index, or the first mode would look slower than the others.

    Returns the name of the server's own model. A fault will show again later.
    """
    context: Json = {"collection": collection, "mode": "linear"}
    with suppress(Failure):
        return (await server.run("rag", {"question": question.text}, **context)).get("model")
    return None


async def _ask(
    server: Connection, bench: Bench, title: str, questions: Sequence[Question], context: Json
) -> list[Json]:
    labels = {"evaluation": bench.name, "experiment": title}
    server = replace(server, metadata=labels)

    async def ask(inputs: Json) -> Json:
        output = await server.run("rag", inputs, human_review=False, **context)
        if "__interrupt__" in output:
            raise Failure("The run stopped for a review that this server requires.")
        if not output.get("status"):
            raise Failure("The run ended without a result.")
        return {key: output[key] for key in _FAILED}

    return await bench.run(
        title,
        [({"question": question.text}, asdict(question)) for question in questions],
        ask,
        lambda reference, reply: score_reply(Question(**reference), reply),
        on_failure=_FAILED,
        metadata=context,
    )
