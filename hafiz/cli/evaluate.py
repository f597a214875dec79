"""`hafiz eval` and `hafiz eval-memory`."""

import signal
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hafiz.cli.common import AsJson, Token, Url, User, print_json, progress_bars, synchronous
from hafiz.client import DEFAULT_URL, Failure, connect

app = typer.Typer()


class _Mode(StrEnum):
    LINEAR = "linear"
    AGENTIC = "agentic"
    ADAPTIVE = "adaptive"


def _writable(path: Path) -> Path:
    """Checked first, so that a mistyped path does not cost a long run."""
    if path.is_dir() or not path.parent.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise Failure(f"--report {path} is not an .html file in a folder that exists.")
    return path


def _savable(path: Path | None) -> Path | None:
    if path and (path.is_dir() or not path.parent.is_dir() or path.suffix.lower() != ".json"):
        raise Failure(f"--save {path} is not a .json file in a folder that exists.")
    return path


def _stop_gently() -> None:
    """Treat `kill`, or a cancelled CI job, as Ctrl-C, so that the server is cleaned up."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


_Report = Annotated[Path, typer.Option(callback=_writable, help="The HTML report to write.")]
_Save = Annotated[
    Path | None, typer.Option(callback=_savable, help="Write the run's JSON, for --against.")
]
_Against = Annotated[Path | None, typer.Option(help="A saved run to compare this one with.")]
_Model = Annotated[str | None, typer.Option(help="provider:model, instead of the server's own.")]
_Seed = Annotated[int, typer.Option(min=0, help="Decides every random choice.")]
_Upload = Annotated[bool, typer.Option("--upload", help="Send the experiments to LangSmith.")]
_Concurrency = Annotated[int, typer.Option(min=1, max=64, help="Questions asked at once.")]
_Timeout = Annotated[
    int, typer.Option("--timeout", min=1, help="Seconds after which a question has failed.")
]


@app.command("eval")
@synchronous
async def evaluate(
    folder: Annotated[
        Path,
        typer.Argument(help="Documents, with questions.jsonl or .csv, or conversations.jsonl."),
    ],
    mode: Annotated[
        list[_Mode] | None,
        typer.Option(
            case_sensitive=False,
            show_default="adaptive",
            help="Repeat it to compare modes with the first.",
        ),
    ] = None,
    questions: Annotated[Path | None, typer.Option(help="Another question file.")] = None,
    translation: Annotated[
        Path | None, typer.Option(help="The same question ids in another language, to ask instead.")
    ] = None,
    leave_out: Annotated[
        float,
        typer.Option(min=0, max=0.9, help="Share of documents to withhold, to test abstention."),
    ] = 0,
    fit: Annotated[
        float,
        typer.Option(min=0, max=0.9, help="Share of questions to fit the abstention threshold on."),
    ] = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="Ask this many, at random.")] = None,
    seed: _Seed = 0,
    model: _Model = None,
    report: _Report = Path("hafiz-eval.html"),
    save: _Save = None,
    against: _Against = None,
    upload: _Upload = False,
    concurrency: _Concurrency = 4,
    seconds: _Timeout = 300,
    url: Url = DEFAULT_URL,
    token: Token = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Measure the quality and cost of answers on your own documents and questions."""
    from hafiz.evaluation import chat, conversations, output, saved
    from hafiz.evaluation.documents import evaluate_documents
    from hafiz.evaluation.experiment import Bench
    from hafiz.evaluation.folder import read_plan
    from hafiz.evaluation.questions import sample
    from hafiz.evaluation.report import document_report
    from hafiz.evaluation.tables import document_tables

    _stop_gently()
    if not questions and (file := conversations.find_conversations(folder)):
        if mode or translation or leave_out or fit:
            raise Failure("--mode, --translation, --leave-out and --fit are for --questions.")
        corpus = conversations.corpus_beside(file)
        talks = sample(conversations.read_conversations(file), limit, seed)
        ids = [{"id": each.id} for each in talks]
        earlier = saved.read_saved(against, saved.CONVERSATIONS, ids) if against else None
        with progress_bars() as bars:
            bench = Bench(file.resolve().parent.name, bars, upload, concurrency, seconds)
            async with connect(url, token, user) as server:
                result = await chat.evaluate_conversations(server, bench, corpus, talks, model)
        if earlier:
            result["against"] = earlier.against(result["results"], seed)
        print_json(result) if as_json else output.print_tables(chat.conversation_tables(result))
        output.save(save, result)
        output.tell_failures(result["results"])
        return

    plan = read_plan(
        folder,
        questions=questions,
        translation=translation,
        results=[report, save, against],
        limit=limit,
        share_left_out=leave_out,
        share_fitted=fit,
        seed=seed,
    )
    is_among_documents = save and save.resolve().is_relative_to(plan.corpus.resolve())
    if save and is_among_documents and not save.name.startswith("hafiz-eval"):
        raise Failure(f"A later run would take {save} for a document. Name it hafiz-eval-….json.")
    modes = [each.value for each in dict.fromkeys(mode or [_Mode.ADAPTIVE])]
    asked = [{"question": each.text, "answers": each.answers} for each in plan.to_report]
    runs = {m: saved.read_saved(against, saved.QUESTIONS, asked, m) for m in modes if against}
    with progress_bars() as bars:
        bench = Bench(folder.resolve().name, bars, upload, concurrency, seconds)
        async with connect(url, token, user) as server:
            results = await evaluate_documents(server, bench, plan, modes, model)
    for name, run in runs.items():
        results[name]["against"] = run.against(results[name]["results"], seed)
    if as_json:
        print_json(results)
    else:
        output.print_tables(document_tables(results))
    output.save(save, results)
    output.write_report(report, document_report(bench.name, results))
    output.tell_failures([row for result in results.values() for row in result["results"]])


@app.command("eval-memory")
@synchronous
async def evaluate_memory(
    file: Annotated[Path, typer.Argument(help="Conversations and questions in LoCoMo's format.")],
    answers: Annotated[
        bool, typer.Option("--answers", help="Also score the assistant's replies (a real model).")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Ask this many of each conversation, at random.")
    ] = None,
    seed: _Seed = 0,
    model: _Model = None,
    report: _Report = Path("hafiz-eval-memory.html"),
    save: _Save = None,
    against: _Against = None,
    upload: _Upload = False,
    concurrency: _Concurrency = 4,
    seconds: _Timeout = 300,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Measure what memory recalls of long conversations, under throwaway users."""
    from hafiz.evaluation import memory, output, saved
    from hafiz.evaluation.experiment import Bench
    from hafiz.evaluation.locomo import read_conversations
    from hafiz.evaluation.questions import sample
    from hafiz.evaluation.report import memory_report
    from hafiz.evaluation.tables import memory_tables

    talks = [replace(c, probes=sample(c.probes, limit, seed)) for c in read_conversations(file)]
    asked = [{"question": p.text, "conversation": c.name} for c in talks for p in c.probes]
    earlier = saved.read_saved(against, saved.MEMORY, asked) if against else None
    _stop_gently()
    with progress_bars() as bars:
        bench = Bench(file.stem, bars, upload, concurrency, seconds)
        result = await memory.evaluate_memory(url, bench, talks, answers or bool(model), model)
    if earlier:
        result["against"] = earlier.against(result["results"], seed)
    if as_json:
        print_json(result)
    else:
        output.print_tables(memory_tables(result))
    output.save(save, result)
    output.write_report(report, memory_report(bench.name, result, model))
    output.tell_failures(result["results"])
