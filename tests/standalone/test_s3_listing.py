"""Listing input on an S3 server: ETags, and table logs above the input."""

from dataclasses import replace

import pytest

from minespark import MinesparkError
from minespark.runtime import listing
from minespark.runtime.listing import list_files
from minespark.runtime.options import JobOptions
from tests.scanning import list_names, scan_texts


def test_an_overwrite_with_the_same_size_and_mtime_is_detected(bucket):
    options, uri = JobOptions(), bucket.uri("in")
    stored = bucket.objects.put_object(Key="in/a.jsonl", Body=b'{"text": "one"}')
    before = list_files([uri], options)
    assert before.files[0].version == stored.e_tag
    assert scan_texts(before.files) == ["one"]
    bucket.objects.put_object(Key="in/a.jsonl", Body=b'{"text": "two"}')
    after = list_files([uri], options)
    # LastModified has a resolution of one second, so it may be equal.
    before.files = [replace(before.files[0], modified=after.files[0].modified)]
    assert after.fingerprint(options) != before.fingerprint(options)
    with pytest.raises(MinesparkError, match="changed during the run"):
        scan_texts(before.files)


def test_only_the_newest_objects_cost_a_request(bucket, monkeypatch):
    monkeypatch.setattr(listing, "MIN_ETAG_COUNT", 2)
    etags = [bucket.objects.put_object(Key=f"in/{i}.txt", Body=b"%d" % i).e_tag for i in range(4)]
    files = list_files([bucket.uri("in")], JobOptions()).files

    def read_versions(*seconds):
        aged = [replace(f, modified=s * 10**9) for f, s in zip(files, seconds, strict=True)]
        return [file.version for file in listing.attach_versions(aged)]

    assert read_versions(100, 200, 300, 400) == [None, None, *etags[2:]]
    assert read_versions(100, 399, 400, 400) == [None, *etags[1:]]


@pytest.mark.parametrize("log_key", ["t/_delta_log/0.json", "t/metadata/v1.metadata.json"])
def test_a_partition_of_a_table_is_refused(bucket, log_key):
    for key in (log_key, "t/data/day=1/a.parquet", "plain/a.parquet"):
        bucket.objects.put_object(Key=key, Body=b"")
    assert list_names(bucket.uri("plain")) == ["a.parquet"]
    with pytest.raises(MinesparkError, match=f"s3://{bucket.name}/t is a table"):
        list_names(bucket.uri("t/data/day=1"))
