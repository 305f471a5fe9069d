"""The TigerGraph engine. Only `client` needs pyTigerGraph, which is an extra."""
