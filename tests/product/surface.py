"""The documented interface of minespark, as sets of strings that a later release must still have.

`surface.json` is the snapshot of the last release. To extend it at a release, run
`python -m tests.product.surface`. An entry is removed only with an upgrade step in the changelog.
"""

import inspect
import json
import re
import tempfile
from functools import cache, reduce
from importlib import import_module
from pathlib import Path

import pyarrow.parquet as pq
from pyspark.ml.param import Params

import minespark
from minespark.cli.app import app, main
from minespark.sketches import HyperLogLog
from tests.commands import COMMANDS, arguments_of, write_inputs

ROOT = Path(__file__).parents[2]
SNAPSHOT_PATH = Path(__file__).with_name("surface.json")
MODULES = "", ".cost", ".joins", ".ml", ".sketches", ".sketches.frames", ".sketches.functions"
NOT_CONSTRUCTED_BY_USERS = "Error", "Result", "Recommender", "Model"
MLLIB_NAME = re.compile(r"(?![gs]et)[a-z]+(?:[A-Z][a-z]*)+")
# Undocumented members whose names the docs use for something else.
HOMONYMS = re.compile(
    r"(model|index)\.(size|table|inputs|files)|Estimate\.(columns|count|index)|\w+\.(name|seed)"
)
# Each command, and the options that add tables, columns or manifest keys to its output.
COMMAND_VARIANTS = [
    *COMMANDS,
    "dedup --linkage components",
    "decontaminate --action cut",
    "resolve --threshold 0.9",
    "als --holdout random",
    "bpr --holdout random",
    "kmeans -k 2",
    "sketch distinct --group-by item",
]
# Each Python function's input file and required arguments. Values with a dot are input files.
PYTHON_CALLS = {
    "dedup": ("articles.jsonl", {}),
    "decontaminate": ("articles.jsonl", {"against": "tests.jsonl"}),
    "dedup_spans": ("articles.jsonl", {}),
    "dedup_semantic": ("articles.jsonl", {}),
    "pipeline": ("articles.jsonl", {"steps": [{"command": "dedup"}]}),
    "plan_dedup": ("articles.jsonl", {}),
    "join": ("articles.jsonl", {"threshold": 0.8}),
    "neighbors": ("points.csv", {}),
    "resolve": ("customers.csv", {}),
    "trustrank": ("edges.csv", {"trusted": "trusted.csv"}),
    **dict.fromkeys(["pagerank", "hits", "components", "triangles"], ("edges.csv", {})),
    "itemsets": ("groceries.jsonl", {"min_support": 0.1, "min_confidence": 0.3}),
    **dict.fromkeys(["als", "sgd", "bpr", "two_tower"], ("plays.csv", {"iterations": 1})),
    **dict.fromkeys(["item_knn", "user_knn", "split_ratings"], ("plays.csv", {})),
    "content_based": ("plays.csv", {"items": "films.csv"}),
    **dict.fromkeys(["kmeans", "coreset", "bfr", "cure"], ("points.csv", {"k": 3})),
    **dict.fromkeys(["svd", "pca", "cur"], ("points.csv", {"rank": 2})),
    "random_projection": ("points.csv", {"dimensions": 2}),
    "select": ("groceries.jsonl", {"k": 3}),
    "allocate": ("queries.csv", {"bids": "bids.csv", "budgets": "budgets.csv"}),
    "sketch": ("plays.csv", {"users": HyperLogLog().of("user")}),
    "joins.natural_join": ("edges.csv", {}),
    "joins.all_pairs": ("trusted.csv", {}),
}


def list_commands(parent=app, prefix=()):
    for name in (name for name in parent if not name.startswith("-")):
        if parent[name].default_command:
            yield " ".join([*prefix, name])
        yield from list_commands(parent[name], (*prefix, name))


def describe_flags(command):
    """Return each flag with its default and choices, and the positional arguments' indices."""
    entries, required_names = set(), []
    for argument in reduce(lambda a, n: a[n], command.split(), app).assemble_argument_collection():
        if argument.children or not argument.parse:
            continue
        name, default = argument.name, argument.field_info.default
        entries.update(flag for flag in argument.names if re.match("-(?!-empty-)", flag))
        entries.update(f"{name} accepts {choice}" for choice in argument.get_choices() or ())
        if argument.index is not None:
            entries.add(f"position {argument.index}")
        if argument.required:
            required_names.append(name)
        elif default is not inspect.Parameter.empty:
            entries.add(f"{name}={default!r}")
    return entries | {f"requires {sorted(required_names)}"}


def describe_signature(name, function):
    """Return each parameter's position and default, and the set of required parameters."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {
        f"{name}(requires {sorted(p.name for p in named if p.default is p.empty)})",
        *(f"{name}({i}: {p.name})" for i, p in enumerate(named) if p.kind is not p.KEYWORD_ONLY),
        *(f"{name}({p.name}={p.default!r})" for p in named if p.default is not p.empty),
    }


def describe_members(owner, prefix=""):
    """Return the public names of a module, class or instance, and the signatures of functions."""
    entries = set()
    for name in getattr(owner, "__all__", None) or dir(owner):
        if name.startswith("_") or hasattr(Params, name):  # those are PySpark's to keep
            continue
        is_module = inspect.ismodule(owner)
        member = getattr(owner, name) if is_module else inspect.getattr_static(owner, name)
        member = getattr(member, "__func__", member)
        origin = getattr(member, "__module__", None) or ""
        if is_module and not hasattr(owner, "__all__") and origin != owner.__name__:
            continue
        entries.add(prefix + name)
        is_ours = origin.startswith("minespark")
        is_constructed = inspect.isclass(member) and not name.endswith(NOT_CONSTRUCTED_BY_USERS)
        if is_ours and (inspect.isfunction(member) or is_constructed):
            entries |= describe_signature(prefix + name, member)
        if is_module and is_ours and inspect.isclass(member):
            entries |= describe_members(member, f"{name}.")
    return entries


def describe_module(suffix):
    return describe_members(import_module(f"minespark{suffix}"))


def call_function(name, inputs, **options):
    source, required = PYTHON_CALLS[name]
    paths = {k: inputs / v for k, v in required.items() if isinstance(v, str) and "." in v}
    source = [inputs / source] * 2 if name == "joins.natural_join" else inputs / source
    return reduce(getattr, name.split("."), minespark)(source, **options | required | paths)


def is_available(result, name):
    """Result classes are shared by jobs, and raise an error for another job's table."""
    try:
        getattr(result, name)
    except minespark.MinesparkError:
        return False
    return True


def describe_result(result):
    """Return the members of a Python function's result, its model and its index, and close it."""
    entries = {e for e in describe_members(result) if is_available(result, e.partition("(")[0])}
    for name in entries & {"model", "index"}:
        entries |= describe_members(getattr(result, name), f"{name}.")
    if "close" in entries:
        result.close()
    return entries


def list_key_paths(value, prefix=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            if prefix + key not in ("report", "versions"):  # their contents are not documented
                yield from list_key_paths(item, f"{prefix}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from list_key_paths(item, prefix)


def describe_output(directory):
    """Return a result's top-level files, its tables' typed columns and the keys of `run.json`."""
    manifest = json.loads((directory / "run.json").read_text())
    entries = {f"run.json: {path}" for path in list_key_paths(manifest)}
    entries |= {name.partition("/")[0] for name in manifest["files"]}
    for path in directory.glob("*/part-*.parquet"):
        for field in pq.read_schema(path):
            data_type = re.sub(r"large_|fixed_size_|\[\d+\]|(element|item): ", "", str(field.type))
            entries.add(f"{path.parent.name}/{field.name}: {data_type}")
    return entries


def create_command_runner(inputs, parent_directory):
    """Return a function that runs a command variant once, and returns its output directory."""

    @cache
    def run_variant(variant):
        command, dash, flags = variant.partition(" -")
        arguments = [*arguments_of(command, inputs, run_variant), *(dash + flags).split()]
        directory = Path(tempfile.mkdtemp(dir=parent_directory)) / "out"
        assert main([*map(str, arguments), "-o", str(directory)]) == 0
        return directory

    return run_variant


def read_user_docs():
    pages = set(ROOT.glob("docs/*.md")) - {
        ROOT / "docs/architecture.md",
        ROOT / "docs/compatibility.md",
        ROOT / "docs/benchmarks.md",
    }
    return "".join(page.read_text() for page in [ROOT / "README.md", *sorted(pages)])


def select_documented(entries):
    """Return the entries whose names the user docs show as code, or that are public by convention.

    Those are the functions that run jobs, and the names that `minespark.ml` shares with MLlib.
    """
    code = re.findall(r"(?s)```python\n(.*?)```|`([^`\n]+)`", read_user_docs())
    pattern = r"(?:^|\.|import (?:\w+, )*)(\w+)(?![\w=/-])|(\w+)\("
    names = {n for texts in code for pair in re.findall(pattern, "".join(texts)) for n in pair}
    names |= {*filter(str.islower, minespark.__all__), *minespark.ml.__all__}
    paths = {entry: entry.partition("(")[0] for entry in entries}
    return {
        entry
        for entry, path in paths.items()
        if all(name in names or MLLIB_NAME.fullmatch(name) for name in path.split("."))
        and not HOMONYMS.fullmatch(path)
    }


def write_snapshot():
    sections = {f"flags {command}": describe_flags(command) for command in list_commands()}
    sections |= {f"module minespark{s}": select_documented(describe_module(s)) for s in MODULES}
    sections["scripts"] = set(re.findall(r"jobs/\w+\.py", read_user_docs()))
    keywords = {}
    with tempfile.TemporaryDirectory() as scratch:
        inputs = write_inputs(Path(scratch, "inputs"))
        for name in PYTHON_CALLS:
            result = call_function(name, inputs)
            options = vars(result.options) if hasattr(result, "options") else {}
            excluded = {*PYTHON_CALLS[name][1], *["seed"] * (name == "sketch")}  # it takes no seed
            keywords[f"keywords {name}"] = {k: v for k, v in options.items() if k not in excluded}
            sections[f"result {name}"] = select_documented(describe_result(result))
        run_variant = create_command_runner(inputs, scratch)
        sections |= {f"output {v}": describe_output(run_variant(v)) for v in COMMAND_VARIANTS}
    snapshot = json.loads(SNAPSHOT_PATH.read_text()) if SNAPSHOT_PATH.exists() else {}
    for name, entries in sections.items():
        snapshot[name] = sorted(entries.union(snapshot.get(name, ())))
    for name, options in keywords.items():
        snapshot[name] = options | snapshot.get(name, {})
    lines = [f" {json.dumps(name)}: {json.dumps(snapshot[name])}" for name in sorted(snapshot)]
    SNAPSHOT_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_snapshot()
