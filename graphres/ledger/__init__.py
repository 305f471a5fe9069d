"""The store's truth: immutable Parquet files, the manifest that names them, and a journal. See docs/store.md."""
