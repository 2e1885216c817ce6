"""Voice design: the closed list of traits that ``instruct`` may name."""

import re
from difflib import get_close_matches

from ...text.instructions import asked_for

HAN = re.compile(r"[\u4e00-\u9fff]")

# Each trait's English and Chinese name, by group.
_BILINGUAL = {
    "gender": {"male": "男", "female": "女"},
    "age": {
        "child": "儿童",
        "teenager": "少年",
        "young adult": "青年",
        "middle-aged": "中年",
        "elderly": "老年",
    },
    "pitch": {
        "very low pitch": "极低音调",
        "low pitch": "低音调",
        "moderate pitch": "中音调",
        "high pitch": "高音调",
        "very high pitch": "极高音调",
    },
    "style": {"whisper": "耳语"},
}
_NATIONS = "american australian british canadian chinese indian japanese korean portuguese russian"
_REGIONS = "东北 云南 四川 宁夏 桂林 河南 济南 甘肃 石家庄 贵州 陕西 青岛"
_ACCENTS = frozenset(f"{nation} accent" for nation in _NATIONS.split())
_DIALECTS = frozenset(f"{region}话" for region in _REGIONS.split())

_CHINESE = {english: chinese for names in _BILINGUAL.values() for english, chinese in names.items()}
_ENGLISH = {chinese: english for english, chinese in _CHINESE.items()}
_GROUPS = {trait: group for group, names in _BILINGUAL.items() for trait in names}
_GROUPS |= dict.fromkeys(_ACCENTS | _DIALECTS, "accent or dialect")
# The English words for each trait, where there are more than its name. They are model-chosen.
_WORDS = {
    "male": "male|man|masculine|boy",
    "female": "female|woman|feminine|girl|lady",
    "child": "child(?:like)?|kid",
    "teenager": "teen(?:age|ager)?",
    "young adult": "young (?:adult|man|woman|lady)|youthful",
    "middle-aged": "middle[- ]aged",
    "elderly": "elderly|old (?:man|woman|lady)",
    "low pitch": "(?:low|deep)[- ](?:pitch(?:ed)?|voice)",
    "high pitch": "high[- ](?:pitch(?:ed)?|voice)",
    "whisper": r"whisper\w*",
}


def parse_traits(instruct: str) -> list[str]:
    """The traits in a comma-separated list, under their English names where they have one."""
    chosen: dict[str, str] = {}
    for item in filter(None, map(str.strip, re.split("[,，]", instruct.lower()))):
        trait = _ENGLISH.get(item, item)
        if trait not in _GROUPS:
            choices = get_close_matches(trait, _GROUPS, n=1) or sorted(_GROUPS)
            raise ValueError(f"{item!r} is not a voice trait; use {', '.join(choices)}")
        group = _GROUPS[trait]
        if group in chosen:
            raise ValueError(f"{chosen[group]!r} and {item!r} both set the {group}; keep one")
        chosen[group] = trait
    return list(chosen.values())


def traits_asked_for(instructions: str | None, *, cloned: bool) -> str | None:
    """An ``instruct`` from free words. A cloned voice has settled all but the style."""
    groups: dict[str, dict[str, str]] = {}
    for trait, group in _GROUPS.items():
        if group == "style" or not cloned:
            groups.setdefault(group, {})[trait] = _WORDS.get(trait, trait)
    return ", ".join(filter(None, (asked_for(instructions, g) for g in groups.values()))) or None


def word_traits(traits: list[str], text: str) -> str:
    """Write traits in the language that the model expects beside ``text``."""
    chinese_text = HAN.search(text) and _ACCENTS.isdisjoint(traits)
    if chinese_text or not _DIALECTS.isdisjoint(traits):
        return "，".join(_CHINESE.get(trait, trait) for trait in traits)
    return ", ".join(traits)
