"""The tags of Higgs v3 that free words ask for. The words are model-chosen."""

from collections.abc import Container

from ...text.instructions import asked_for

_EMOTIONS = {
    "affection": r"affection\w*|warm\w*|tender\w*|loving\w*|[es]y?mpath\w+|flirt\w*|grateful",
    "amusement": r"amuse\w+|playful\w*|joking|comedic|humorous",
    "anger": r"anger|angr\w+|mad|furious\w*|outraged|frustrated|agitated",
    "awe": r"awed?|amazed",
    "bitterness": r"bitter\w*|envious|sarcastic\w*|ironic\w*",
    "confusion": r"confus\w+|hesitant\w*|puzzled|s[kc]eptical",
    "contemplation": r"contemplat\w+|thoughtful\w*|curious\w*|curiosity|mysterious\w*",
    "contentment": r"content(?:ed|ment)?|calm\w*|peaceful\w*|serene\w*|relaxed",
    "determination": r"determin\w+|confident\w*|firm(?:ly)?",
    "disgust": r"disgust\w*|contempt\w*",
    "elation": r"elat\w+|happ(?:y|ily)|cheer\w+|joy\w*|euphoric|positivity",
    "enthusiasm": r"enthusias\w+|excite\w+|energetic\w*|upbeat|anticipation",
    "fear": r"fear(?:ful\w*)?|afraid|scared|anxious\w*|panicked|alarmed|threatened|insecure",
    "helplessness": r"helpless\w*|resigned",
    "longing": r"longing|nostalgi\w+|wistful\w*",
    "pride": r"pride|proud\w*|triumphant\w*",
    "relief": r"relief|relieved",
    "sadness": r"sad(?:ly|ness)?|dejected|melanchol\w+|disappointed|hurt|rejected",
    "shame": r"shame|ashamed|guilty|apologetic\w*",
    "surprise": r"surprised?|astonished",
}
_STYLES = {
    "whispering": r"whisper\w*",
    "shouting": r"shout\w*|yell(?:ing)?",
    "singing": "sing(?:ing)?",
}
_PROSODY = (
    {"speed_slow": "slow(?:ly|er)?", "speed_fast": "fast(?:er)?|quick(?:ly)?|rapid(?:ly)?"},
    {
        "pitch_low": r"(?:low|deep)[- ](?:pitch\w*|voice)",
        "pitch_high": r"high[- ](?:pitch\w*|voice)",
    },
    {
        "expressive_low": r"monoton\w+|flat|bored|tired",
        "expressive_high": r"expressive\w*|dramatic\w*",
    },
)
_KINDS = (("emotion", _EMOTIONS), ("style", _STYLES), *(("prosody", kind) for kind in _PROSODY))


def tags_for(instructions: str | None, known: Container[str]) -> list[str]:
    """At most one tag of each kind, of those that the checkpoint has."""
    kinds = (
        {f"<|{kind}:{name}|>": words for name, words in table.items()} for kind, table in _KINDS
    )
    found = (
        asked_for(instructions, {t: w for t, w in kind.items() if t in known}) for kind in kinds
    )
    return [tag for tag in found if tag]
