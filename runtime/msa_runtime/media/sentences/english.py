"""What the words on either side of a pause say about it. Words of other languages say nothing, and the pause decides.

People pause as long to find a word as they do between sentences, and a cut after "not" turns a score around.
"""


def _words(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


_NEEDS_MORE = _words(
    "a an the my your our their its and or but so because if than as of to for with from at into",
    "i'm i've i'll i'd it's that's he's she's we're they're you're you'll there's",
    "is are was were been am have has had would could should",
    "not never hardly don't doesn't didn't isn't wasn't aren't weren't can't couldn't won't wouldn't",
    "very really quite just oh uh um er erm",
)
_TAKES_A_CLAUSE = _words(
    "think thought say said believe feel felt know knew mean sure hope wish suppose",
    "that like what when where which while how why whether until unless although well maybe",
)
_REPLIES = _words("okay ok yeah yes yep no nope hello hi hey thanks sorry")
_OPENS = _REPLIES | _words(
    "oh well neither thank please anyway",
    "i i'm i've i'll i'd we're we've we'll he's she's they're you're",
    "it's that's there's here's let's what's who's where's how's",
)
_SUBJECTS = _words("the this that these those my our your their his her he she it we you they there everything nothing")
_LINKS = _words("and so but then")
_CARRIES_ON = _words("of to for with from about into than as by or because which who is are was were not enough")


def needs_more(word: str) -> bool:
    """A sentence seldom ends with it."""
    return _plain(word) in _NEEDS_MORE


def takes_a_clause(word: str) -> bool:
    """What seems a new sentence after it may be the rest of this one: "I don't think ... it's good"."""
    return _plain(word) in _TAKES_A_CLAUSE


def is_a_reply(word: str) -> bool:
    """It can be a whole turn."""
    return _plain(word) in _REPLIES


def opens(word: str) -> bool:
    return _plain(word) in _OPENS


def may_open(word: str) -> bool:
    """It begins subjects and objects alike."""
    return _plain(word) in _SUBJECTS


def links(word: str) -> bool:
    """It joins words, and in speech whole sentences too."""
    return _plain(word) in _LINKS


def carries_on(word: str) -> bool:
    """A sentence seldom begins with it."""
    return _plain(word) in _CARRIES_ON


def _plain(word: str) -> str:
    return word.lower().replace("’", "'").strip(",")
