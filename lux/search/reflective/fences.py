"""Split a model's reply into prose and fenced blocks, forgiving the ways that models misuse fences."""

from __future__ import annotations

import re
from dataclasses import dataclass

from lux.search.reflective.rejection import Rejected

_FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<mark>`{3,}(?=[^`]*$)|~{3,})(?P<info>.*)")
_ONE_LINE = re.compile(r"[ \t]*(`{3,})([^`].*?)\1[ \t]*")
_FILE_TAG = re.compile(r"""[ \t]*<file\s+(?:path|name)=["']?([^"'>]+)["']?\s*>[ \t]*""")
_OPENS_LATE = re.compile(r"([^`]*[:.])[ \t]*(`{3,}[\w-]*)[ \t]*")
_CLOSES_LATE = re.compile(r"([^`]*[^`\s])[ \t]*(`{3,})[ \t]*")
_INTRODUCES = re.compile(r".*:[*_\s]*|\W*(?i:file|path)\b.*|[#*`_\s]*[\w./-]+\.[A-Za-z]\w{0,7}[*`_\s]*")
_THINKING = "think|thinking|reasoning|thought|scratchpad"


@dataclass(frozen=True, slots=True)
class Block:
    lead: str
    """The prose between the block before and this one."""
    info: str
    body: str


@dataclass(frozen=True, slots=True)
class _Fence:
    indent: str
    mark: str
    info: str

    def could_close(self, opener: _Fence) -> bool:
        return not self.info and self.mark.startswith(opener.mark)


def fenced(text: str) -> str:
    """`text` in a fence that nothing inside it can close."""
    mark = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    body = text.removesuffix("\n")
    return f"{mark}\n{body}\n{mark}"


def without_reasoning(reply: str) -> str:
    """Only reasoning that leads the reply is dropped: a prompt may well speak of `<think>` tags."""
    if opening := re.match(rf"\s*<({_THINKING})>", reply, re.IGNORECASE):
        closing = re.search(rf"</{opening[1]}>", reply, re.IGNORECASE)
        if closing is None:
            raise Rejected("cut off", "the reply ends in the middle of its reasoning.")
        return reply[closing.end() :]
    # Some chat templates open the tag themselves.
    before, found, after = reply.partition("\n</think>\n")
    return after if found and "<think>" not in before else reply


def split(reply: str) -> tuple[list[Block], str]:
    """The outermost blocks, and the prose after the last."""
    lines = reply.split("\n")
    blocks: list[Block] = []
    prose: list[str] = []
    at = 0
    while at < len(lines):
        if late := _OPENS_LATE.fullmatch(lines[at]):
            lines[at : at + 1] = late.groups()
        found = _block_at(lines, at)
        if found is None:
            prose.append(lines[at])
            at += 1
        else:
            info, body, at = found
            blocks.append(Block("\n".join(prose), info, body))
            prose = []
    return blocks, "\n".join(prose)


def _block_at(lines: list[str], at: int) -> tuple[str, str, int] | None:
    """The info string and body of the block that opens on this line, and the line after it."""
    if whole := _ONE_LINE.fullmatch(lines[at]):
        return "", whole[2].strip(), at + 1
    if tag := _FILE_TAG.fullmatch(lines[at]):
        return _tagged(lines, at, tag[1])
    if lines[at].startswith("<<<<<<<"):
        end = next((i for i in range(at, len(lines)) if lines[i].startswith(">>>>>>>")), None)
        if end is None:
            raise Rejected("cut off", "a SEARCH/REPLACE edit is never closed.")
        return "", "\n".join(lines[at : end + 1]), end + 1
    opener = _fence(lines[at])
    if opener is None:
        return None
    end = _closing_line(lines, at, opener)
    body = [line.removeprefix(opener.indent) for line in lines[at + 1 : end]]
    if len(opener.info.split()) > 2 and not re.search(r"=|\w\.\w", opener.info):
        return "", "\n".join([opener.info, *body]), end + 1  # The text began on the fence's own line.
    return opener.info, "\n".join(body), end + 1


def _tagged(lines: list[str], at: int, path: str) -> tuple[str, str, int]:
    end = next((i for i in range(at, len(lines)) if lines[i].strip() == "</file>"), None)
    if end is None:
        raise Rejected("cut off", "a <file> tag is never closed.")
    body = lines[at + 1 : end]
    if len(body) > 1 and _fence(body[0]) and _fence(body[-1]):
        body = body[1:-1]
    return f'path="{path}"', "\n".join(body), end + 1


def _fence(line: str) -> _Fence | None:
    match = _FENCE.fullmatch(line)
    return _Fence(match["indent"], match["mark"], match["info"].strip()) if match else None


def _closing_line(lines: list[str], start: int, opener: _Fence) -> int:
    """Models nest fences of equal length, so the first that could close the block may not."""
    fences = [
        (at, fence)
        for at in range(start + 1, len(lines))
        if (fence := _fence(lines[at])) and fence.mark.startswith(opener.mark)
    ]
    depth = 0
    for index, (at, fence) in enumerate(fences):
        if fence.info:
            depth += 1
        elif depth:
            depth -= 1
        elif _opens_inner_block(lines, at, fences[index + 1 :], opener):
            depth = 1
        else:
            return at
    for at in range(fences[-1][0] + 1 if fences else start + 1, len(lines)):
        if not depth and (late := _CLOSES_LATE.fullmatch(lines[at])):
            lines[at : at + 1] = late.groups()
            return at + 1
    raise Rejected("cut off", "a code fence is never closed.")


def _opens_inner_block(lines: list[str], at: int, later: list[tuple[int, _Fence]], opener: _Fence) -> bool:
    """Whether the text up to the next fence reads as code, and not as prose between two blocks."""
    if len(later) < 2 or not later[0][1].could_close(opener):
        return False
    between = lines[at + 1 : later[0][0]]
    if not between or not between[0].strip() or not between[-1].strip():
        return False
    return lines[at - 1].rstrip().endswith(":") or not _INTRODUCES.fullmatch(between[-1])
