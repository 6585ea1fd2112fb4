"""The loss, the metric, the model and the study of docs/plugins.md, as a user's files."""

import re

from tests.support import ROOT, TINY_STUDY

PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", PAGE, re.DOTALL))


def write_examples(folder, corpus_folder):
    """With small.toml, which is that study at a tiny size."""
    for name, text in EXAMPLES.items():
        (folder / name).write_text(text)
    settings = TINY_STUDY.partition("[[grid]]")[0]
    text = f'extends = "plugins"\n[data]\nsource = "{corpus_folder}"\n{settings}'
    (folder / "small.toml").write_text(text)
    return folder
