"""A multipart body as a stream of events. Starlette's own reader would spool files to disk."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from scarpwatch_api.receiving import body_chunks


@dataclass(frozen=True)
class PartStart:
    name: str
    filename: bytes | None


class PartEnd:
    pass


Event = PartStart | bytes | PartEnd


async def form_events(request: Request) -> AsyncIterator[Event]:
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    if media_type.lower() != b"multipart/form-data" or not parameters.get(b"boundary"):
        raise HTTPException(415, "Send multipart/form-data, with the image in the field `file`.")
    try:
        reader = _Reader(parameters[b"boundary"])
        async for chunk in body_chunks(request):
            for event in reader.feed(chunk):
                yield event
    except FormParserError as error:
        raise HTTPException(400, "The multipart body is malformed.") from error
    if not reader.complete:
        raise HTTPException(400, "The multipart body is cut off before its closing boundary.")


class _Reader:
    def __init__(self, boundary: bytes) -> None:
        self.complete = False
        self._events: list[Event] = []
        self._header_name = bytearray()
        self._disposition = bytearray()
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._disposition.clear,
                "on_header_field": lambda data, a, b: self._header_name.extend(data[a:b]),
                "on_header_value": self._on_header_value,
                "on_header_end": self._header_name.clear,
                "on_headers_finished": self._on_headers_finished,
                "on_part_data": lambda data, a, b: self._events.append(data[a:b]),
                "on_part_end": lambda: self._events.append(PartEnd()),
                "on_end": self._on_end,
            },
        )

    def feed(self, chunk: bytes) -> list[Event]:
        self._events = []
        self._parser.write(chunk)
        return self._events

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition += data[start:end]

    def _on_headers_finished(self) -> None:
        _, parameters = parse_options_header(bytes(self._disposition))
        name = parameters.get(b"name", b"").decode(errors="replace")
        self._events.append(PartStart(name, parameters.get(b"filename")))

    def _on_end(self) -> None:
        self.complete = True
