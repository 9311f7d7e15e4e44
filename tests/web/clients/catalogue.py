"""The catalogue workflow through a client that openapi-python-client generates."""

import io
import json
import sys
from pathlib import Path

from lookalike_client import AuthenticatedClient, models
from lookalike_client.api.collections import create_collection, create_key
from lookalike_client.api.copies import duplicates_in_collection, match_in_collection, merge_duplicates_in_collection
from lookalike_client.api.images import (
    list_images_in_collection,
    patch_image_in_collection,
    put_image_in_collection,
    thumbnail_in_collection,
    upload_in_collection,
)
from lookalike_client.api.labels import annotate_in_collection, list_labels_in_collection
from lookalike_client.api.search import (
    feedback_in_collection,
    query,
    query_batch_in_collection,
    query_in_collection,
    similar_in_collection,
)
from lookalike_client.api.transfer import export_in_collection, import_in_collection
from lookalike_client.api.vectors import declare_descriptor_in_collection
from lookalike_client.types import File

NAME = "python"
URL, OWNER_KEY, *FILES = sys.argv[1:]


def picture(index):
    return File(io.BytesIO(Path(FILES[index]).read_bytes()), file_name=Path(FILES[index]).name)


def call(operation, *path, **fields):
    answer = operation.sync(NAME, *path, client=shop, **fields)
    assert answer is not None and not isinstance(answer, models.Problem), answer
    return answer


def ids_of(page):
    return [hit.id for hit in page.hits]


owner = AuthenticatedClient(URL, OWNER_KEY)
assert create_collection.sync(NAME, client=owner).images == 0
key = create_key.sync(client=owner, body=models.KeyRequest(collection=NAME, access=models.KeyAccess.WRITE)).key
shop = AuthenticatedClient(URL, key)
call(declare_descriptor_in_collection, "own", body=models.Declaration(dimensions=1, metric=models.Metric.EUCLIDEAN))

call(upload_in_collection, body=models.UploadForm([picture(0)], id="boot", labels=["a", "b"], replace=True))
call(put_image_in_collection, "clog", body=picture(1))
call(import_in_collection, body=models.ImportForm(json.dumps([{"id": "mule"}]), image=[picture(2)]))
entries = [
    models.ImportEntry.from_dict({"id": name, "metadata": {"price": 10 * index}, "vectors": {"own": [index]}})
    for index, name in enumerate(["boot", "clog", "mule"])
]
assert all(result.updated for result in call(import_in_collection, body=models.ImportRequest(entries)).images)

prices = models.FilterMetadata()
prices["price"] = models.Operators(gte=5, lt=15)
in_range = models.Filter(any_=[models.Filter(metadata=prices)])
assert ids_of(call(query_in_collection, body=models.QueryRequest(id="boot", filter_=in_range))) == ["clog"]
patch = models.Patch.from_dict({"metadata": {"price": 5}})
assert call(patch_image_in_collection, "mule", body=patch).metadata["price"] == 5
by_vector = models.QueryRequest(vector=[9.0], descriptor="own", filter_=in_range)
assert ids_of(call(query_in_collection, body=by_vector)) == ["mule", "clog"]
assert len(call(similar_in_collection, "boot", filter_=json.dumps(in_range.to_dict())).hits) == 2
assert ids_of(call(query_in_collection, body=picture(1)))[0] == "clog"
first = call(query_in_collection, body=models.QueryForm(image=picture(0), crop="[0, 0, 0.9, 0.9]", limit=1))

refined = call(feedback_in_collection, body=models.FeedbackRequest(search_id=first.search_id, relevant=["clog"]))
assert len(refined.hits) == 1
call(annotate_in_collection, body=models.AnnotateRequest(search_id=refined.search_id, add=["shoe"]))
assert [one.label for one in call(list_labels_in_collection).labels] == ["a", "b", "shoe"]
batch = models.BatchRequest([models.QueryRequest(id="boot"), models.QueryRequest(id="gone")])
assert [type(one) for one in call(query_batch_in_collection, body=batch).results] == [models.Page, models.Problem]

call(put_image_in_collection, "copy", body=picture(0))
assert call(match_in_collection, body=models.MatchRequest(id="copy")).matches[0].id == "boot"
assert call(duplicates_in_collection).groups == [["boot", "copy"]]
assert call(merge_duplicates_in_collection, body=models.MergeRequest(keep="boot", ids=["copy"])).trashed == ["copy"]

assert call(thumbnail_in_collection, "boot").payload.read(2) == b"\xff\xd8"
assert call(list_images_in_collection, sort="price").images[-1].id == "clog"
assert len(call(export_in_collection).payload.readlines()) == 3
assert query.sync(client=shop, body=models.QueryRequest(id="a")).code == models.Code.FORBIDDEN
