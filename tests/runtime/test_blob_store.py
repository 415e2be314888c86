from resight.runtime.blob_store import BlobStore


def test_a_read_only_store_neither_lists_nor_deletes(tmp_path):
    writable = BlobStore(tmp_path, max_bytes=1e6)
    blobs = [writable.put(lambda file: file.write(b"a")), writable.put(lambda file: file.write(b"b"))]
    writable.commit("index", blobs)

    BlobStore(tmp_path, max_bytes=0, read_only=True).commit("index", blobs[:1], replaced=blobs)

    assert writable.files("index") == blobs
