"""S3 and its compatible stores, through s3fs. Credentials and the endpoint come from the usual AWS settings."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from graphres.core.errors import GraphresError

SCHEME = "s3://"
BLOCK_BYTES = 64 << 20  # that one request downloads


def is_s3(path: str) -> bool:
    return path.startswith(SCHEME)


@contextmanager
def bucket(url: str, doing: str) -> Iterator[Any]:
    """Yield an S3 file system. A failure within the block is raised as "Cannot {doing} {url}", with advice."""
    try:
        import s3fs
        from aiohttp import ClientError as TransferError
        from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError
    except ImportError:
        raise GraphresError(f"{url} needs the s3 extra. Install it with: pip install '.[s3]'") from None
    try:
        yield s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
    except (TransferError, HTTPClientError, IncompleteReadError, TimeoutError) as error:
        raise GraphresError(
            f"Cannot {doing} {url}: the transfer broke off ({type(error).__name__}). Check the network, and run again."
        ) from None
    except (OSError, BotoCoreError, ClientError) as error:
        raise GraphresError(
            f"Cannot {doing} {url}: {error}. Check the bucket, the AWS credentials and AWS_ENDPOINT_URL."
        ) from None


def download(url: str, etag: str, to: BinaryIO) -> bool:
    """Copy the version of an object that has this ETag. Return False if it has been replaced or deleted."""
    with bucket(url, "read") as remote:
        from s3fs.utils import FileExpired

        try:
            # An open file asks for each block on condition of its ETag, which `get_file` does not.
            with remote.open(url, "rb", cache_type="none") as file:
                if file.details["ETag"].strip('"') != etag.strip('"'):
                    return False
                shutil.copyfileobj(file, to, BLOCK_BYTES)
        except (FileExpired, FileNotFoundError):
            return False
    return True
