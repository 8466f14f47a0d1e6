"""What users stored must open in every later release. The files in tests/data/format-* never change."""

import shutil
import sqlite3

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from guided_graph import create_guided_graph
from guided_graph.evaluation import RunLog, evaluate, regrade, report, write_page
from guided_graph.training import export
from tests.support import ROOT, questions

STORED = ROOT / "tests" / "data" / "format-1"


def test_a_run_log_of_format_1_opens_whole_and_resumes(server, model, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    figures = report(folder)
    [run] = figures["runs"]
    assert (run["questions"], run["unfinished_questions"], run["samples"]) == (2, 1, 4)
    assert (run["pass_at_k"]["1"]["value"], run["diversity"]["histogram"]) == (0.5, {"1": 2})
    assert "Q0" in write_page(figures, tmp_path / "page.html").read_text(encoding="utf-8")
    assert export(folder, tmp_path / "star", format="star")["questions"]["kept"] == 2
    assert sorted(entry.correct for entry in regrade(folder)) == [[False, False], [True, True]]
    prompts = RunLog(folder).setup["prompts"]
    assert (
        len(
            evaluate(
                model, questions(3), folder, method="repeated", budget=2, prompts=prompts, progress=False
            )
        )
        == 3
    )
    assert len(server.requests) == 1


def test_checkpoints_of_format_1_resume(server, model):
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.executescript((STORED / "checkpoints.sql").read_text(encoding="utf-8"))
    graph = create_guided_graph(model, checkpointer=SqliteSaver(database))
    for thread, resume in (("at-review", Command(resume=True)), ("before-generate", None)):
        server.reset()
        result = graph.invoke(resume, {"configurable": {"thread_id": thread}})
        assert (result["concepts"], len(result["candidates"]), len(server.requests)) == (["Parity"], 2, 1)
