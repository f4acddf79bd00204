"""Bytes to text: a whole small file, or the lines of a large file or a pipe as they come."""

import codecs
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from bs4.dammit import UnicodeDammit

from svdd_opt.files import StrPath

BLOCK_BYTES = 2**22
MAX_LINE = 2**23
UNDECODED = "\N{REPLACEMENT CHARACTER}"
_PIPE_BYTES = 2**16  # what a pipe holds
_BULK_BYTES = 2**12  # a writer that sends this much at once is emptying a buffer, and more will follow
_BULK_PAUSE = 0.002


def _decoded(raw: bytes) -> UnicodeDammit:
    # A byte-order mark decides; else the first encoding that fits. Detectors that rank by prose misjudge tables.
    return UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"])


def read_text(path: StrPath) -> str:
    """A file's text, with "\\n" as its line ending."""
    raw = Path(path).read_bytes()
    return _with_plain_endings(_decoded(raw).unicode_markup or "") if raw else ""


def _with_plain_endings(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class Arrivals:
    """What a pipe has delivered so far. A thread does the waiting, since Windows cannot poll a pipe."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._chunks: queue.Queue[bytes | OSError] = queue.Queue(BLOCK_BYTES // _PIPE_BYTES)
        self._closed = self._ended = False
        # Unbuffered, so that the waiting thread holds no lock that Python needs in order to exit.
        threading.Thread(target=self._collect, args=(getattr(stream, "raw", stream),), daemon=True).start()

    def _collect(self, stream: IO[bytes]) -> None:
        try:
            while not self._closed and (chunk := stream.read(_PIPE_BYTES)):
                self._chunks.put(chunk)
            self._chunks.put(b"")
        except OSError as error:
            self._chunks.put(error)

    def take(self, wait: float | None) -> bytes | None:
        """Empty at the end of the stream; None if nothing came within `wait` seconds."""
        chunks: list[bytes] = []
        size = 0
        with suppress(queue.Empty):
            while not self._ended and size < BLOCK_BYTES:
                chunk = self._chunks.get(timeout=wait)
                if isinstance(chunk, OSError):
                    raise chunk
                chunks.append(chunk)
                self._ended, size = not chunk, size + len(chunk)
                wait = _BULK_PAUSE if len(chunk) >= _BULK_BYTES else 0
        return b"".join(chunks) if chunks or self._ended else None

    def close(self) -> None:
        self._closed = True
        self.take(0)  # frees the thread if it waits for room


class Lines:
    """A stream's text in blocks of whole lines."""

    def __init__(self, take: Callable[[float | None], bytes | None], encoding: str | None, live: bool) -> None:
        self.encoding, self.live, self.ended = encoding, live, False
        self._take, self._rest, self._after_return = take, "", False
        self._decoder: codecs.IncrementalDecoder | None = None

    def read(self, patience: float | None = None) -> str:
        """The next block. It is empty at the end, or if a pipe has been silent for `patience` seconds."""
        while not self.ended and (raw := self._take(patience)) is not None:
            self.ended = not raw
            text = self._decode(raw)
            # A pipe may deliver the two characters of a Windows line ending apart.
            split, self._after_return = self._after_return and text[:1] == "\n", text[-1:] == "\r"
            text = self._rest + _with_plain_endings(text[split:])
            end = text.rfind("\n") + 1
            self._rest = text[end:]
            if len(self._rest) > MAX_LINE:
                raise ValueError(f"A line is longer than {MAX_LINE:,} characters, so this is not a table.")
            if end or (self.ended and text):
                return text[:end] or text + "\n"
        return ""

    def _decode(self, raw: bytes) -> str:
        if self._decoder is None:
            if self.encoding is None and raw.isascii() and not self.live:  # ASCII settles nothing
                return raw.decode()
            # The block may end inside a character. Its last line feed does not, give or take the zeros of UTF-16.
            end = len(raw) if len(raw) < BLOCK_BYTES and not self.live else raw.rfind(b"\n") + 1
            whole_characters = raw[: end - end % 4 if b"\0" in raw else end] or raw or b"\n"
            self.encoding = self.encoding or _decoded(whole_characters).original_encoding
            self._decoder = codecs.getincrementaldecoder(str(self.encoding))("replace" if self.live else "strict")
            return self._decode(raw).removeprefix("\ufeff")
        try:
            return self._decoder.decode(raw, self.ended)
        except UnicodeError:
            raise ValueError(
                f"Part of the text is not {self.encoding}. Name its encoding, as in --encoding cp1252."
            ) from None
