"""Which of the files in a directory or glob are data, and in which format.

A file with a data extension is skipped only if it is known to describe or repeat other files.
Where that is ambiguous, the run stops and names the file.
"""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pyarrow.fs import FileInfo

from minespark.errors import MinesparkError
from minespark.runtime.formats import EXTENSIONS, FIELD_EXTENSIONS, VECTOR_EXTENSIONS
from minespark.runtime.formats.compression import COMPRESSIONS
from minespark.runtime.options import JobOptions
from minespark.runtime.places import Place

UNSUPPORTED_COMPRESSIONS = {"7z", "br", "deflate", "lz4", "lzma", "lzo", "snappy", "z", "zip"}
# Written by Hugging Face, Kaggle and Croissant.
DATASET_METADATA = {
    "dataset_info.json",
    "dataset_infos.json",
    "dataset_dict.json",
    "dataset-metadata.json",
    "croissant.json",
}
# Most of these count only in upper case, since `citation.txt` may be an edge list.
DOCUMENTATION = re.compile(
    r"(?i:readme([-_.][a-z]{2}([-_][a-z]{2})?)?|licen[cs]e|.*(md5|sha\d*|check)sums?)\.\w+"
    r"|(AUTHORS|CHANGE(S|LOG)|CITATION|CONTRIBUTING|COPYING|NOTICE|LICEN[CS]E[-_.].*)\.\w+"
)
# Documentation too, but only beside files of another format.
NOTES = re.compile(r"(changelog|notes|notice|requirements)\.(md|txt)", re.IGNORECASE)
WEB_ARCHIVE = re.compile(
    r"(?P<stem>.*?)(\.warc|(?P<wet>(\.warc)?\.wet))(\.(?!wet$)\w+)?", re.IGNORECASE
)


def get_extensions(options: JobOptions) -> dict[str, str]:
    """Return the format of each extension that the job reads."""
    if options.reads_vectors:
        return VECTOR_EXTENSIONS
    return FIELD_EXTENSIONS if options.reads_fields else EXTENSIONS


def infer_format(name: str, options: JobOptions) -> tuple[str | None, str | None]:
    """Return a file's format and compression, by its extensions."""
    _, *extensions = name.lower().split(".")
    # Parquet compresses its own pages, whatever a name such as `a.parquet.snappy` says.
    if extensions[-2:-1] == ["parquet"] and extensions[-1] in {*COMPRESSIONS, "snappy", "lz4"}:
        return "parquet", None
    compression = COMPRESSIONS.get(extensions[-1]) if extensions else None
    if compression:
        extensions.pop()
    file_format = get_extensions(options).get(extensions[-1]) if extensions else None
    return file_format, None if file_format == "parquet" else compression


def select_data_files(base: Place, found: list[FileInfo], options: JobOptions) -> list[FileInfo]:
    """Return the data files among those `found` under `base`."""

    def matches(info: FileInfo, patterns: Sequence[str]) -> bool:
        names = info.base_name, info.path[len(base.path) :].lstrip("/")
        return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)

    candidates = [info for info in found if not matches(info, options.exclude)]
    if options.include:
        return [info for info in candidates if matches(info, options.include)]
    paths = {info.path for info in found}
    texts, others = list[FileInfo](), list[FileInfo]()
    for info in candidates:
        file_format, _ = infer_format(info.base_name, options)
        if file_format is None:
            _refuse_unsupported_compression(base.at(info.path), paths, options)
        elif not _is_dataset_metadata(info, paths):
            (texts if file_format == "text" else others).append(info)
    if others:
        _refuse_mixed_formats(base, texts, others)
        return _drop_extracted_archives(others, options)
    if options.reads_fields:  # text files are tables, which documentation describes
        return [info for info in texts if not DOCUMENTATION.fullmatch(info.base_name)] or texts
    return _drop_dataset_card(base, texts)


def _drop_dataset_card(base: Place, texts: list[FileInfo]) -> list[FileInfo]:
    """Drop the top-level README.md, unless other Markdown files show that it is a document."""
    documents = [info for info in texts if info.path != (base / "README.md").path]
    markdown = [info for info in documents if ".md" in info.base_name.lower()]
    has_markdown_sibling = any(base.at(info.path).parent == base for info in markdown)
    return texts if has_markdown_sibling or 2 * len(markdown) >= len(documents) else documents


def _is_dataset_metadata(info: FileInfo, paths: set[str]) -> bool:
    if info.base_name == "state.json":  # of `Dataset.save_to_disk`
        return posixpath.join(posixpath.dirname(info.path), "dataset_info.json") in paths
    return info.base_name.lower() in DATASET_METADATA


def _refuse_unsupported_compression(file: Place, paths: set[str], options: JobOptions) -> None:
    """Refuse a file such as `a.jsonl.lz4`, unless `a.jsonl` is beside it."""
    stem, extension = posixpath.splitext(file.path)
    if (
        extension[1:].lower() in UNSUPPORTED_COMPRESSIONS
        and infer_format(posixpath.basename(stem), options)[0]
        and stem not in paths
    ):
        raise MinesparkError(
            f"{file}: {extension} compression is not supported, only gz, zst, bz2 and xz. "
            f"Decompress the file, or pass --exclude '*{extension}'."
        )


def _refuse_mixed_formats(base: Place, texts: list[FileInfo], others: list[FileInfo]) -> None:
    """Refuse text files that may be the data which `others` describe, such as a metadata table."""
    directories: set[str] = set()  # that hold one of `others`, at any depth
    for info in others:
        directory = info.path
        while (directory := posixpath.dirname(directory)) not in directories:
            directories.add(directory)
    documents = [
        info
        for info in texts
        if posixpath.dirname(info.path) not in directories
        or not (DOCUMENTATION.fullmatch(info.base_name) or NOTES.fullmatch(info.base_name))
    ]
    if not documents:
        return
    text, other = (min(info.path for info in infos) for infos in (documents, others))
    text_pattern, other_pattern = map(_create_extension_pattern, (text, other))
    raise MinesparkError(
        f"{base} has text files, such as {base.at(text)}, and files of another format, such as "
        f"{base.at(other)}. Select the data with a glob, or with --include '{text_pattern}', "
        f"--include '{other_pattern}' or both."
    )


def _create_extension_pattern(path: str) -> str:
    """Return `*.csv.gz` for `a.b.csv.gz`."""
    stem, extension = posixpath.splitext(path)
    inner_extension = posixpath.splitext(stem)[1] if extension[1:].lower() in COMPRESSIONS else ""
    return f"*{inner_extension}{extension}"


def _drop_extracted_archives(files: list[FileInfo], options: JobOptions) -> list[FileInfo]:
    """Drop each WARC file whose text is in a WET file: `a.warc.gz` for `a.warc.wet.gz`."""
    stems = {
        info.path: WEB_ARCHIVE.fullmatch(info.base_name)
        for info in files
        if infer_format(info.base_name, options)[0] == "warc"
    }
    extracted = {match["stem"] for match in stems.values() if match and match["wet"]}
    return [
        info
        for info in files
        if not ((match := stems.get(info.path)) and not match["wet"] and match["stem"] in extracted)
    ]
