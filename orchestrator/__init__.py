"""What to run and what it means. The names here are d2tctl's Python interface: docs/python.md.

Each is imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.corpora.fetch import fetch_corpus as fetch_corpus
    from orchestrator.execution.plan import plan_resumption as plan_resumption
    from orchestrator.execution.plan import plan_study as plan_study
    from orchestrator.execution.runner import run_plan as run_plan
    from orchestrator.report import load_report as load_report
    from orchestrator.report import render_report as render_report
    from orchestrator.report import save_figures as save_figures
    from orchestrator.report.export import export_run as export_run
    from orchestrator.report.export import export_search as export_search
    from orchestrator.runs.garbage import collect_garbage as collect_garbage
    from orchestrator.runs.registry import remove_run as remove_run
    from orchestrator.runs.verify import verify_store as verify_store
    from orchestrator.status.reading import run_status as run_status
    from orchestrator.tools.audit import audit_corpus as audit_corpus
    from orchestrator.tools.compare import compare_systems as compare_systems
    from orchestrator.tools.compare import render_comparison as render_comparison
    from orchestrator.tools.data import corpus_stats as corpus_stats
    from orchestrator.tools.data import import_corpus as import_corpus
    from orchestrator.tools.data import simulate_corpus as simulate_corpus
    from orchestrator.tools.generate import generate_comments as generate_comments
    from orchestrator.tools.humaneval.draw import export_humaneval as export_humaneval
    from orchestrator.tools.humaneval.tally import tally_humaneval as tally_humaneval
    from orchestrator.tools.model_export import export_model as export_model
    from orchestrator.tools.preview import show_corpus as show_corpus
    from orchestrator.tools.rules.coverage import describe_rules as describe_rules
    from orchestrator.tools.rules.mining import mine_rules as mine_rules
    from orchestrator.tools.score import score_file as score_file
    from orchestrator.tools.starter import init_study as init_study
    from trainable.errors import D2TError as D2TError
    from trainable.errors import InputError as InputError

_HOMES = {
    "audit_corpus": "orchestrator.tools.audit",
    "corpus_stats": "orchestrator.tools.data",
    "show_corpus": "orchestrator.tools.preview",
    "import_corpus": "orchestrator.tools.data",
    "simulate_corpus": "orchestrator.tools.data",
    "export_run": "orchestrator.report.export",
    "export_search": "orchestrator.report.export",
    "collect_garbage": "orchestrator.runs.garbage",
    "export_humaneval": "orchestrator.tools.humaneval.draw",
    "tally_humaneval": "orchestrator.tools.humaneval.tally",
    "export_model": "orchestrator.tools.generate",
    "generate_comments": "orchestrator.tools.generate",
    "save_figures": "orchestrator.report",
    "plan_resumption": "orchestrator.execution.plan",
    "plan_study": "orchestrator.execution.plan",
    "load_report": "orchestrator.report",
    "render_report": "orchestrator.report",
    "describe_rules": "orchestrator.tools.rules.coverage",
    "mine_rules": "orchestrator.tools.rules.mining",
    "init_study": "orchestrator.tools.starter",
    "run_plan": "orchestrator.execution.runner",
    "score_file": "orchestrator.tools.score",
    "compare_systems": "orchestrator.tools.compare",
    "render_comparison": "orchestrator.tools.compare",
    "remove_run": "orchestrator.runs.registry",
    "run_status": "orchestrator.status.reading",
    "verify_store": "orchestrator.runs.verify",
    "fetch_corpus": "orchestrator.corpora.fetch",
    "D2TError": "trainable.errors",
    "InputError": "trainable.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
