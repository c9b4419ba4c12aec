"""The few of METEOR's five million paraphrases that a set of captions can use, found by the phrases' hashes."""

import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import harness

_LONGEST_PHRASE = 7
_BLOCK_BYTES = 1 << 18
_SIEVE_BITS = 24
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], dtype=np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def usable_paraphrases(
    table: Path, candidates: Sequence[str], references: Sequence[str], cache: harness.Cache
) -> bytes:
    """The entries with one phrase among the candidates and the other among the references, in the table's order."""
    pairs = _index(table, cache)
    ours, theirs = _Phrases(candidates), _Phrases(references)
    meshes = _mesh(pairs[0])
    entries: dict[int, tuple[bytes, bytes]] = {}
    for one, other in ((ours, theirs), (theirs, ours)):
        rows = np.flatnonzero(one.sieve[meshes])
        rows = rows[other.sieve[_mesh(pairs[1][rows])]]
        found = zip(rows.tolist(), one.texts(pairs[0][rows]), other.texts(pairs[1][rows]), strict=True)
        entries |= {row: (phrase, paraphrase) for row, phrase, paraphrase in found if phrase and paraphrase}
    # The program passes over an entry's first line, its probability.
    return b"".join(b"1\n%s\n%s\n" % entries[row] for row in sorted(entries))


class _Phrases:
    """Every run of up to seven words in some texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._text = "".join(text + "\n" for text in dict.fromkeys(texts)).encode("utf-8", "replace")
        codes = np.frombuffer(self._text, np.uint8)
        word_ends = np.flatnonzero((codes == ord(" ")) | (codes == ord("\n")))
        word_starts, last = np.r_[0, word_ends[:-1] + 1], np.arange(len(word_ends))
        starts, ends = [], []
        for extra in range(_LONGEST_PHRASE):
            starts.append(word_starts[last - extra])
            ends.append(word_ends[last])
            last = last[codes[word_ends[last]] == ord(" ")] + 1
        self._starts, self._ends = np.concatenate(starts), np.concatenate(ends)
        self._hashes = _hashes(self._text, self._starts, self._ends)
        self.sieve = _sieve(self._hashes)

    def texts(self, hashes: np.ndarray) -> list[bytes | None]:
        """The phrase with each hash, or None if it is not here."""
        places = np.flatnonzero(_sieve(hashes)[_mesh(self._hashes)])
        place_of = dict(zip(self._hashes[places].tolist(), places.tolist(), strict=True))
        found = map(place_of.get, hashes.tolist())
        return [None if place is None else self._text[self._starts[place] : self._ends[place]] for place in found]


def _sieve(hashes: np.ndarray) -> np.ndarray:
    """Tells at once of most other hashes that they are not among these."""
    sieve = np.zeros(1 << _SIEVE_BITS, bool)
    sieve[_mesh(hashes)] = True
    return sieve


def _mesh(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(64 - _SIEVE_BITS)).view(np.int64)


def _index(table: Path, cache: harness.Cache) -> np.ndarray:
    """Two rows: the hash of each entry's phrase, and that of its paraphrase."""
    try:
        with table.open("rb") as file:
            file.seek(-8, 2)  # gzip's checksum and length of the content
            key = f"paraphrase hashes 1 {file.read().hex()}"
        if (pairs := cache.get_array(key)) is None:
            pairs = _read_hashes(table)
            cache.put_array(key, pairs)
    except (OSError, EOFError, zlib.error) as error:
        raise harness.Unavailable(
            f"{table} cannot be read ({error}). Run: pip install --force-reinstall pycocoevalcap"
        ) from None
    return pairs


def _read_hashes(table: Path) -> np.ndarray:
    blocks, rest = [], b""
    for block in _unzipped(table):
        text = rest + block
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        lines = ends[: len(ends) // 3 * 3].reshape(-1, 3).T
        blocks.append(_hashes(text, lines[:2].ravel() + 1, lines[1:].ravel()).reshape(2, -1))
        rest = text[lines[2, -1] + 1 :] if lines.size else text
    return np.concatenate(blocks, axis=1)


def _unzipped(table: Path) -> Iterator[bytes]:
    """Unzipping takes as long as hashing, so a thread does it a block ahead."""
    stream = zlib.decompressobj(wbits=31)
    with table.open("rb") as file, ThreadPoolExecutor(1) as thread:
        ahead = thread.submit(stream.decompress, b"")
        while block := file.read(_BLOCK_BYTES):
            ready, ahead = ahead, thread.submit(stream.decompress, block)
            yield ready.result()
        yield ahead.result()
    if not stream.eof:
        raise EOFError("it is cut short")


def _hashes(text: bytes, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """64 bits for each span of the text, mixed in eight bytes at a time."""
    eights = np.ndarray(len(text) + 1, "<u8", text + bytes(8), strides=1)
    lengths = ends - starts
    hashes = _mixed(lengths.astype(np.uint64) * _ODD, eights[starts], lengths)
    unfinished, done = np.flatnonzero(lengths > 8), 8
    while len(unfinished):
        left = lengths[unfinished] - done
        hashes[unfinished] = _mixed(hashes[unfinished], eights[starts[unfinished] + done], left)
        unfinished, done = unfinished[left > 8], done + 8
    return hashes


def _mixed(hashes: np.ndarray, eights: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    hashes ^= eights & _MASKS.take(lengths, mode="clip")
    hashes *= _ODD
    hashes ^= hashes >> np.uint64(32)
    hashes *= _ODD
    return hashes
