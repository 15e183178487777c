"""Fetching Debian's MIOpen on any Linux, with its signatures and checksums checked."""
