"""Letting those who can use a team's inbox, and nobody else, read its receipts."""

import os
import struct
from contextlib import suppress
from pathlib import Path

# Linux keeps an access list in this attribute: a version, then a kind, permissions and an id for each entry.
_ACCESS_LIST, _VERSION, _ENTRY = "system.posix_acl_access", struct.pack("<I", 2), struct.Struct("<HHI")
_OWNER, _NAMED_USER, _GROUP, _NAMED_GROUP, _MASK, _OTHERS = 1, 2, 4, 8, 16, 32
_NO_ID = 2**32 - 1
_READ, _WRITE, _ENTER = 4, 2, 1

_Permissions = dict[tuple[int, int], int]
"""By kind and id."""


def take_back(folder: Path) -> None:
    """Before root writes into a folder that it gave to a team, which could otherwise swap its files for links."""
    if os.name == "posix" and os.geteuid() == 0 and folder.stat().st_uid != 0:
        os.chown(folder, 0, -1)
        folder.chmod(0o700)


def copy_access(inbox: Path, target: Path) -> None:
    """Raises `OSError` where this user cannot grant it. The target is then left to its owner alone."""
    if os.name != "posix" or not inbox.is_dir():
        return
    source = inbox.stat()
    descriptor = os.open(target, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        for owner in ((-1, source.st_gid), (source.st_uid, -1)):
            with suppress(PermissionError):
                os.fchown(descriptor, *owner)
        _apply(descriptor, _to_read(_permissions_of(inbox), source, os.fstat(descriptor), target.is_dir()))
    except OSError:
        os.fchmod(descriptor, 0o700 if target.is_dir() else 0o600)
        raise
    finally:
        os.close(descriptor)


def _permissions_of(folder: Path) -> _Permissions:
    with suppress(OSError, AttributeError):
        listed = os.getxattr(folder, _ACCESS_LIST)[len(_VERSION) :]
        found = {(kind, number): bits for kind, bits, number in _ENTRY.iter_unpack(listed)}
        mask = found.pop((_MASK, _NO_ID), 7)
        return {who: bits if who[0] in (_OWNER, _OTHERS) else bits & mask for who, bits in found.items()}
    mode = folder.stat().st_mode
    return {(_OWNER, _NO_ID): mode >> 6 & 7, (_GROUP, _NO_ID): mode >> 3 & 7, (_OTHERS, _NO_ID): mode & 7}


def _to_read(inbox: _Permissions, source: os.stat_result, target: os.stat_result, is_folder: bool) -> _Permissions:
    """Only the owner may write. A user or group that the target could not be given to is named in its list."""
    if target.st_uid != source.st_uid:
        inbox[_NAMED_USER, source.st_uid] = inbox[_OWNER, _NO_ID]
    if target.st_gid != source.st_gid:
        if inbox[_GROUP, _NO_ID] & ~_WRITE != inbox[_OTHERS, _NO_ID] & ~_WRITE:
            inbox[_NAMED_GROUP, source.st_gid] = inbox[_GROUP, _NO_ID]
        inbox[_GROUP, _NO_ID] = inbox[_OTHERS, _NO_ID] & ~_WRITE
    kept = _READ | _ENTER if is_folder else _READ
    # A team may only be allowed to drop files into its inbox. That everyone may is no reason to let everyone read.
    granted = {
        who: (bits | _READ if bits & _WRITE and who[0] != _OTHERS else bits) & kept for who, bits in inbox.items()
    }
    return granted | {(_OWNER, _NO_ID): kept | _WRITE}


def _apply(descriptor: int, permissions: _Permissions) -> None:
    owner, group, others = (permissions[kind, _NO_ID] for kind in (_OWNER, _GROUP, _OTHERS))
    named = [bits for (kind, _), bits in permissions.items() if kind in (_NAMED_USER, _NAMED_GROUP)]
    if all(bits == others for bits in named):
        with suppress(OSError, AttributeError):
            os.removexattr(descriptor, _ACCESS_LIST)
        os.fchmod(descriptor, owner << 6 | group << 3 | others)
    elif hasattr(os, "setxattr"):
        entries = sorted((permissions | {(_MASK, _NO_ID): owner & ~_WRITE}).items())
        packed = b"".join(_ENTRY.pack(kind, bits, number) for (kind, number), bits in entries)
        os.setxattr(descriptor, _ACCESS_LIST, _VERSION + packed)
    else:
        raise PermissionError(0, "only root can give a file to another user")
