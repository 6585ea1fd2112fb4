"""What to run and what it means. The names here are d2tctl's Python interface: docs/python.md.

Each is imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.audit import audit_corpus as audit_corpus
    from orchestrator.data import corpus_stats as corpus_stats
    from orchestrator.data import import_corpus as import_corpus
    from orchestrator.data import simulate_corpus as simulate_corpus
    from orchestrator.export import export_run as export_run
    from orchestrator.export import export_search as export_search
    from orchestrator.garbage import collect_garbage as collect_garbage
    from orchestrator.humaneval.draw import export_humaneval as export_humaneval
    from orchestrator.humaneval.tally import tally_humaneval as tally_humaneval
    from orchestrator.models import export_model as export_model
    from orchestrator.models import generate_comments as generate_comments
    from orchestrator.plan import plan_resumption as plan_resumption
    from orchestrator.plan import plan_study as plan_study
    from orchestrator.report import load_report as load_report
    from orchestrator.report import render_report as render_report
    from orchestrator.report import save_figures as save_figures
    from orchestrator.rules.coverage import describe_rules as describe_rules
    from orchestrator.rules.mining import mine_rules as mine_rules
    from orchestrator.runner import run_plan as run_plan
    from orchestrator.scoring import score_file as score_file
    from orchestrator.starter import init_study as init_study
    from orchestrator.status import remove_run as remove_run
    from orchestrator.status import run_status as run_status
    from orchestrator.verify import verify_store as verify_store
    from trainable.corpus.fetch import fetch_corpus as fetch_corpus
    from trainable.errors import D2TError as D2TError
    from trainable.errors import InputError as InputError

_HOMES = {
    "audit_corpus": "orchestrator.audit",
    "corpus_stats": "orchestrator.data",
    "import_corpus": "orchestrator.data",
    "simulate_corpus": "orchestrator.data",
    "export_run": "orchestrator.export",
    "export_search": "orchestrator.export",
    "collect_garbage": "orchestrator.garbage",
    "export_humaneval": "orchestrator.humaneval.draw",
    "tally_humaneval": "orchestrator.humaneval.tally",
    "export_model": "orchestrator.models",
    "generate_comments": "orchestrator.models",
    "save_figures": "orchestrator.report",
    "plan_resumption": "orchestrator.plan",
    "plan_study": "orchestrator.plan",
    "load_report": "orchestrator.report",
    "render_report": "orchestrator.report",
    "describe_rules": "orchestrator.rules.coverage",
    "mine_rules": "orchestrator.rules.mining",
    "init_study": "orchestrator.starter",
    "run_plan": "orchestrator.runner",
    "score_file": "orchestrator.scoring",
    "remove_run": "orchestrator.status",
    "run_status": "orchestrator.status",
    "verify_store": "orchestrator.verify",
    "fetch_corpus": "trainable.corpus.fetch",
    "D2TError": "trainable.errors",
    "InputError": "trainable.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
