"""From text to words, and back."""

import re
from collections.abc import Sequence

# Chinese characters, with the punctuation that goes between them.
_CHINESE = "\u3001-\u303f\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff01-\uff0f\uff1a-\uff1f\U00020000-\U0002fa1f"
_CHARACTER = re.compile(f"[{_CHINESE}]")
_WORD = re.compile(f"[{_CHINESE}]|[^\\s{_CHINESE}]+")
_SPACE_BETWEEN_CHARACTERS = re.compile(f"(?<=[{_CHINESE}]) (?=[{_CHINESE}])")
# The marks of text that was once decoded in the wrong way, such as U+0092 for an apostrophe.
_GARBLED = re.compile("[\x80-\x9f]|â€|ðŸ|[ÂÃ][\xa0-\xbf]")


def split_on_spaces(text: str) -> list[str]:
    """What a tokenizer is given. It knows best how to cut a sentence that has no spaces."""
    return mended(text).split()


def split_words(text: str) -> list[str]:
    """The words that can each have a time, a row of features or an influence. Each Chinese character is one."""
    return text.split() if text.isascii() else _WORD.findall(mended(text))


def join_words(words: Sequence[str]) -> str:
    text = " ".join(words)
    if text.isascii() or any(len(word) > 1 and _WORD.fullmatch(word) is None for word in words):
        return text  # Chinese that came in longer runs had its spaces from the writer
    return _SPACE_BETWEEN_CHARACTERS.sub("", text)


def has_chinese(text: str) -> bool:
    return not text.isascii() and _CHARACTER.search(text) is not None


def mended(text: str) -> str:
    if text.isascii() or not _GARBLED.search(text):
        return text

    import ftfy  # slow to import, and seldom needed

    return ftfy.fix_encoding(text)
